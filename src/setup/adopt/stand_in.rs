//! The repository as it will be, in a temporary folder.

use std::collections::BTreeSet;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::scope::Scope;
use crate::base::{paths, platform};
use crate::engine::workspace::Workspace;
use crate::engine::workspace::edits::Edits;
use crate::services::secrets;
use crate::syntax::dotenv;

/// A folder that stands for the repository with some edits made. What they do not touch is linked.
pub(super) struct StandIn {
    pub workspace: Workspace,
    _folder: tempfile::TempDir,
}

#[expect(clippy::disallowed_methods, reason = "a temporary folder of ctrl's own")]
fn mirror(from: &Utf8Path, to: &Utf8Path, root: &Utf8Path, edits: &Edits) -> Result<()> {
    fs_err::create_dir(to)?;
    let on_disk = paths::if_present(fs_err::read_dir(from))?.into_iter().flatten().flatten();
    let mut names: BTreeSet<String> =
        on_disk.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let touched: Vec<_> = edits
        .paths()
        .chain(edits.removed())
        .filter(|path| paths::is_within(path, root))
        .chain([root])
        .filter(|path| paths::is_within(path, from))
        .collect();
    names.extend(
        touched.iter().filter_map(|path| Some(path.strip_prefix(from).ok()?.iter().next()?.to_owned())),
    );
    for name in names.iter().filter(|name| *name != ".git") {
        let (real, copy) = (from.join(name), to.join(name));
        if edits.removed().any(|removed| removed == real) {
        } else if real == root.join(secrets::FOLDER).join(secrets::SECRETS_FILE) {
            // Only the names count for a plan.
            let names = dotenv::parse(&edits.text(&real)?).filled_names();
            paths::write_private(
                &copy,
                names.iter().map(|name| format!("{name}=stand-in\n")).collect::<String>(),
            )?;
        } else if let Some((bytes, mode)) = edits.get(&real) {
            fs_err::write(&copy, bytes)?;
            let bits = real.metadata().ok().map(|found| platform::mode(&found) & 0o777);
            platform::set_mode(&copy, mode.map(|mode| mode.bits(bits, 0o022)).or(bits).unwrap_or(0o644))?;
        } else if touched.iter().any(|path| paths::is_within(path, &real)) {
            mirror(&real, &copy, root, edits)?;
        } else if paths::parent(&real) == root && real.extension() == Some("kdl") && real.is_file() {
            // The manifest's paths start at its own folder.
            fs_err::copy(&real, &copy)?;
        } else if platform::create_link(&real, &copy).is_err() && paths::is_within(&real, root) {
            if real.is_dir() {
                mirror(&real, &copy, root, edits)?
            } else {
                fs_err::copy(&real, &copy).map(drop)?
            }
        }
    }
    Ok(())
}

impl StandIn {
    #[expect(clippy::disallowed_methods, reason = "a temporary folder of ctrl's own")]
    pub fn of(real: &Workspace, edits: &Edits) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let top = paths::resolve(&paths::utf8(folder.path().to_owned())?)?;
        platform::set_mode(&top, 0o700)?;
        // The manifest may name a source beside its folder.
        let (above, root) = (top.join("above"), &real.scope.root);
        mirror(paths::parent(root), &above, root, edits)?;
        let root = above.join(root.file_name().unwrap_or_default());
        let manifest = root.join(real.scope.manifest.file_name().unwrap_or_default());
        let mut workspace =
            Workspace { scope: Scope { root, manifest, ..real.scope.clone() }, ..real.clone() };
        workspace.store.stamps = top.join("stamps");
        Ok(Self { workspace, _folder: folder })
    }

    /// A problem, with the paths that the user knows.
    pub fn respelled(&self, mut problem: Diagnostic, real: &Workspace) -> Diagnostic {
        let [from, to] =
            [&self.workspace, real].map(|workspace| workspace.scope.display_path(&workspace.scope.root));
        problem.message = problem.message.replace(&from, &to);
        problem
    }
}
