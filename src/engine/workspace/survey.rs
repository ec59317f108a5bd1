//! Looks in a project for what a plan would pass over: agents' files that nothing reads, outputs that git ignores,
//! and versions of one item that have drifted apart.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::declare::is_fanout;
use super::edits::read_text;
use super::{Declaration, Options, PlanContext, Workspace};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::scope::{PROJECT_MANIFEST, Scope};
use crate::base::skipped::{self, Skipped};
use crate::base::style::some_of;
use crate::base::{codes, paths, platform};
use crate::clients::formats::native;
use crate::clients::{Kind, in_scope, words};
use crate::engine::fanout::unread::{self, AgentFile};
use crate::engine::fanout::{Item, SHARED_LAYOUT};
use crate::engine::state::Ledger;

/// The codes of what a survey finds.
pub(crate) const SURVEY_CODES: [&str; 3] =
    [codes::FANOUT_UNREAD, codes::FANOUT_TWINS, codes::PROJECT_IGNORED_OUTPUT];

/// A project that has no manifest yet. Git lists it once, for all that is asked here.
pub(crate) struct Unstarted<'a> {
    context: PlanContext<'a>,
    ledger: Ledger,
    pub agent_files: Vec<AgentFile>,
}

/// What a manifest would come to.
pub(crate) struct Trial {
    pub declaration: Declaration,
    pub problems: Vec<Diagnostic>,
    /// A remark on each sort of file that it would not read.
    pub unread: Vec<Diagnostic>,
    /// A warning for each private file that would hide a source from a client.
    pub hidden: Vec<Diagnostic>,
    pub ignored_outputs: Vec<Utf8PathBuf>,
}

impl Workspace {
    pub(crate) fn unstarted(&self) -> Result<Unstarted<'_>> {
        let (loaded, context) = self.prepare()?;
        Ok(Unstarted {
            agent_files: context.agent_files(&Declaration::default())?,
            ledger: loaded.ledger,
            context,
        })
    }
}

impl Unstarted<'_> {
    /// Declares a manifest of this text, and fetches nothing.
    pub fn try_out(&mut self, manifest: &str) -> Result<Trial> {
        self.context.draft = Some(manifest.to_owned());
        let (context, mut problems) = (&self.context, Vec::new());
        let request = Options { offline: true, ..Options::default() }.request();
        let declaration =
            context.declare(&self.ledger, &self.ledger.about, Default::default(), request, &mut problems);
        let unread = context.unread(&declaration, &self.ledger, self.agent_files.clone());
        Ok(Trial {
            hidden: context.hidden_here(&declaration),
            ignored_outputs: context.ignored_outputs(&declaration)?,
            declaration,
            problems,
            unread,
        })
    }

    pub fn is_git_ignored(&self, path: &Utf8Path) -> bool {
        let ignored = self
            .context
            .checkout
            .as_ref()
            .and_then(|checkout| checkout.ignored_among([path].into_iter()).ok());
        ignored.is_some_and(|ignored| !ignored.is_empty())
    }
}

impl PlanContext<'_> {
    /// What a project's plan should say beside its changes. Only a `thorough` one looks through the whole project,
    /// unless fan-out has found nothing.
    pub(super) fn survey(
        &self,
        declaration: &Declaration,
        ledger: &Ledger,
        thorough: bool,
    ) -> Result<Vec<Diagnostic>> {
        let (scope, items) = (&self.workspace.scope, &declaration.catalogue.items);
        let mut remarks = Vec::from_iter(ignored_warning(&self.ignored_outputs(declaration)?, scope));
        if thorough || (items.is_empty() && !declaration.catalogue.views.is_empty()) {
            remarks.extend(self.unread(declaration, ledger, self.agent_files(declaration)?));
            remarks.extend(self.hidden_here(declaration));
            remarks.extend(twins_note(items.iter(), scope));
        }
        Ok(remarks)
    }

    /// Without those of the projects inside this one.
    fn agent_files(&self, declaration: &Declaration) -> Result<Vec<AgentFile>> {
        let root = &self.workspace.scope.root;
        let mut found = match &self.checkout {
            Some(checkout) => unread::agent_files(checkout.files()?, &declaration.catalogue.defined),
            None => {
                let is_searched = |entry: &walkdir::DirEntry| {
                    !skipped::is_any(entry.file_name(), &[Skipped::Git, Skipped::Installed])
                };
                let entries = walkdir::WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
                let spelled = |entry: walkdir::DirEntry| {
                    Some(
                        platform::with_slashes(paths::below(Utf8Path::from_path(entry.path())?, root)?)
                            .to_string(),
                    )
                };
                let files: Vec<_> =
                    entries.filter(|entry| !entry.file_type().is_dir()).filter_map(spelled).collect();
                unread::agent_files(files.iter().map(String::as_str), &declaration.catalogue.defined)
            }
        };
        let is_project = |folder: &Utf8Path| {
            !folder.as_str().is_empty() && root.join(folder).join(PROJECT_MANIFEST).exists()
        };
        found.retain(|file| !Utf8Path::new(&file.path).ancestors().skip(1).any(is_project));
        let has_key = |file: &AgentFile, key: &str| {
            read_text(&root.join(&file.path)).ok().flatten().is_some_and(|text| text.contains(key))
        };
        found.retain(|file| file.key.as_deref().is_none_or(|key| has_key(file, key)));
        Ok(found)
    }

    fn unread(
        &self,
        declaration: &Declaration,
        ledger: &Ledger,
        mut files: Vec<AgentFile>,
    ) -> Vec<Diagnostic> {
        let root = &self.workspace.scope.root;
        let claimed: HashSet<_> = declaration.claims().flat_map(|claim| claim.path.ancestors()).collect();
        files.retain(|file| {
            let path = root.join(&file.path);
            let in_real_folder = paths::resolve(paths::parent(&path))
                .map(|above| above.join(path.file_name().unwrap_or_default()));
            let is_read = [in_real_folder, paths::resolve(&path)]
                .iter()
                .flatten()
                .any(|real| declaration.inputs.contains(real));
            let is_managed = claimed.contains(path.as_path())
                || !ledger.at(&file.path).is_empty()
                || ledger.reaches_into(&file.path);
            path.exists() && !is_read && !is_managed
        });
        let nodes =
            declaration.units.iter().flat_map(|unit| &unit.nodes).filter(|node| node.name == "fanout");
        let named = nodes.flat_map(|node| words(node, "layout"));
        unread::report(&files, &named.chain([native::CLIENT, SHARED_LAYOUT]).collect::<Vec<_>>())
    }

    /// Warns of each file that git ignores, and that keeps a client on this machine from the file that it relies on.
    fn hidden_here(&self, declaration: &Declaration) -> Vec<Diagnostic> {
        let (root, mut warnings) = (&self.workspace.scope.root, Vec::new());
        for view in &declaration.catalogue.views {
            for (place, written) in view.client.paths(Kind::Instructions, true) {
                let is_relied_on = view.deliveries.iter().any(|delivery| delivery.via == root.join(written));
                let hides = |name: &&str| {
                    let text = read_text(&root.join(name)).ok().flatten();
                    text.is_some_and(|text| !text.contains(&format!("@{written}")))
                        && self.checkout.as_ref().is_some_and(|checkout| checkout.hides(&root.join(name)))
                };
                for name in
                    in_scope(&place.instructions.hidden_by, true).filter(|_| is_relied_on).filter(hides)
                {
                    let message = format!(
                        "on this machine, {name} keeps {} from reading {written}",
                        view.client.title()
                    );
                    let hint = if place.imports.is_some() {
                        format!("add the line `@{written}` to it")
                    } else {
                        "delete it".to_owned()
                    };
                    warnings.push(
                        Diagnostic::warning(codes::FANOUT_UNREAD, message)
                            .hint(hint + ", unless you mean it so"),
                    );
                }
            }
        }
        warnings
    }

    /// The outputs of fan-out that git ignores, unless the project means them to be each person's own.
    fn ignored_outputs(&self, declaration: &Declaration) -> Result<Vec<Utf8PathBuf>> {
        let unit = declaration.units.iter().find(|unit| unit.nodes.iter().any(is_fanout));
        let Some((checkout, unit)) = self.checkout.as_ref().zip(unit) else { return Ok(Vec::new()) };
        let is_private = unit.nodes.iter().any(|node| {
            node.prop("committed").is_some_and(|prop| prop.value == false)
                || (self.draft.is_none() && checkout.hides(&node.origin.file.path))
        });
        if is_private || unit.lowered.reads.git_ignored.is_some() {
            return Ok(Vec::new());
        }
        let mut claimed: Vec<_> = unit.lowered.claims.iter().map(|claim| claim.path.as_path()).collect();
        claimed.dedup_by(|a, b| a.as_str() == b.as_str());
        // Git refuses to judge a path below a link.
        let is_plain = |path: &&Utf8Path| {
            paths::resolve(paths::parent(path)).is_ok_and(|real| real == paths::parent(path))
        };
        checkout.ignored_among(claimed.into_iter().filter(|path| checkout.hides(path)).filter(is_plain))
    }
}

pub(crate) fn ignored_warning(ignored: &[Utf8PathBuf], scope: &Scope) -> Option<Diagnostic> {
    ignored.first()?;
    let (listed, details) = some_of(&Vec::from_iter(ignored.iter().map(|path| scope.display_path(path))));
    let warning = Diagnostic::warning(
        codes::PROJECT_IGNORED_OUTPUT,
        format!("teammates will not get what git ignores: {listed}"),
    );
    let hint = "change .gitignore; or if everyone runs `ctrl apply`, say so with `fanout committed=#false`";
    Some(warning.hint(hint).details(details))
}

/// Names the versions of an item that say different things.
pub(crate) fn twins_note<'i>(items: impl Iterator<Item = &'i Item>, scope: &Scope) -> Option<Diagnostic> {
    let pairs = items.flat_map(|item| {
        let differing = item.found.twins.iter().filter(|twin| !twin.agrees);
        differing.map(|twin| format!("{} in {}", item.label(), scope.display_path(&twin.source)))
    });
    let (listed, details) = some_of(&Some(Vec::from_iter(pairs)).filter(|pairs| !pairs.is_empty())?);
    let note = Diagnostic::note(
        codes::FANOUT_TWINS,
        format!("some clients keep a version that differs from the shared one: {listed}"),
    );
    Some(note.hint("delete such a version, and ctrl writes the shared one in its place").details(details))
}
