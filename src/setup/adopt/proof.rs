//! Tries an adoption out on a stand-in for the repository, before anything is written.
//!
//! The dry run and the real run both start here, and so they agree.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::census::Census;
use super::{Adoption, Request};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::scope::Scope;
use crate::base::{codes, paths, platform};
use crate::clients::{Client, Kind};
use crate::engine::plan::Change;
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Options, Planned, Workspace};
use crate::services::secrets;
use crate::syntax::dotenv;

/// One item for one client.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Delivery {
    pub client: String,
    pub kind: Kind,
    pub name: String,
}

impl Delivery {
    pub fn new(client: &Client, kind: Kind, name: &str) -> Self {
        Self { client: client.name().to_owned(), kind, name: name.to_owned() }
    }
}

/// What an earlier try has shown.
#[derive(Default)]
pub(crate) struct Lessons {
    /// Fan-out cannot deliver these, so the originals stay.
    pub(super) broken: BTreeSet<Delivery>,
    /// The client has these already, with the very loss for which fan-out would leave them out.
    pub(super) accepted: BTreeSet<Delivery>,
}

/// What an adoption will come to.
pub(crate) struct Proof {
    pub before: Census,
    pub after: Census,
    /// The conflicts that are no part of it, and stay.
    pub conflicts: Vec<Change>,
    pub warnings: Vec<Diagnostic>,
}

/// A folder that stands for the repository with some edits made. What they do not touch is linked.
struct StandIn {
    workspace: Workspace,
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
    fn of(real: &Workspace, edits: &Edits) -> Result<Self> {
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
    fn respelled(&self, mut problem: Diagnostic, real: &Workspace) -> Diagnostic {
        let [from, to] =
            [&self.workspace, real].map(|workspace| workspace.scope.display_path(&workspace.scope.root));
        problem.message = problem.message.replace(&from, &to);
        problem
    }
}

impl Adoption<'_> {
    /// The options of the apply that takes the originals over.
    pub fn options(&self, options: &Options) -> Options {
        Options {
            adopted: self.taken.clone(),
            originals: self.originals.clone(),
            skip_conflicts: true,
            ..options.clone()
        }
    }

    /// Has `options` overwrite each original that is in the way of what was made of it.
    pub fn force_originals(&self, planned: &Planned, options: &mut Options) {
        let conflicts = planned.plan.changes.iter().filter(|change| change.conflict && self.covers(change));
        options.forced.extend(conflicts.map(|change| (change.path.clone(), change.slot.clone())));
        super::news::force_preferences(self.workspace, planned, options);
    }

    /// `None` if this repository does not load from another folder.
    fn rehearse(&self, options: &Options) -> Result<Option<(Proof, Lessons)>, Failure> {
        let (real, about) = (self.workspace, &self.ledger.about);
        let stand_in = StandIn::of(real, &self.edits)?;
        let mut options = Options { switch: true, ..self.options(options) };
        options.profile.get_or_insert_with(|| about.profile.clone());
        let remembered = about.vars.clone().into_iter().filter(|_| !options.reset_vars);
        options.vars = remembered.chain(options.vars.clone()).collect();
        let first = match stand_in.workspace.plan_in_full(&options) {
            Ok(planned) => planned,
            Err(_)
                if real.scope.manifest.exists()
                    && StandIn::of(real, &Edits::default())?.workspace.plan(&options).is_err()
                    && real.plan(&options).is_ok() =>
            {
                return Ok(None);
            }
            Err(failure) => {
                let problems =
                    failure.diagnostics.into_iter().map(|problem| stand_in.respelled(problem, real));
                return Err(Failure { diagnostics: problems.collect() });
            }
        };
        self.force_originals(&first, &mut options);
        let Planned { plan, declaration, .. } = stand_in.workspace.plan_in_full(&options)?;
        let (items, views) = (&declaration.catalogue.items, &declaration.catalogue.views);
        let clients: Vec<_> = views.iter().map(|view| view.client.clone()).collect();
        let before = Census::take(&real.machine, &clients, &[]);

        let mut lessons = Lessons::default();
        let mut delivered = BTreeSet::new();
        for view in views {
            let delivery = |at: usize| Delivery::new(&view.client, items[at].kind, &items[at].name);
            delivered.extend(view.deliveries.iter().map(|got| delivery(got.item)));
            let is_had = |had: &Delivery| {
                self.newly_shared.contains(&(had.kind, had.name.clone()))
                    && before.has(&had.client, had.kind, &had.name)
            };
            lessons.accepted.extend(view.would_gain.iter().map(|at| delivery(*at)).filter(is_had));
        }
        let is_broken =
            |promise: &&Delivery| !delivered.contains(promise) && !lessons.accepted.contains(promise);
        lessons.broken = self.promises.iter().filter(is_broken).cloned().collect();

        let is_in_repository = |change: &Change| {
            let path: Utf8PathBuf = real.scope.stored_path(&change.path);
            [real, &stand_in.workspace].iter().any(|workspace| paths::is_within(&path, &workspace.scope.root))
        };
        let is_limit = |problem: &Diagnostic| {
            problem.code.starts_with("ctrl::fanout::") && problem.code != codes::FANOUT_REVIEW
        };
        let proof = Proof {
            after: Census::take(&real.machine, &clients, &plan.writes),
            before,
            conflicts: plan
                .changes
                .into_iter()
                .filter(|change| change.conflict && !is_in_repository(change))
                .collect(),
            warnings: plan
                .diagnostics
                .into_iter()
                .filter(is_limit)
                .map(|problem| stand_in.respelled(problem, real))
                .collect(),
        };
        Ok(Some((proof, lessons)))
    }
}

/// Works out an adoption in which no client loses anything, and hands it to `then`. `start` gives the edits to begin with.
pub(crate) fn proven<T>(
    request: &Request,
    options: &Options,
    start: &dyn Fn() -> Result<Edits, Failure>,
    then: impl FnOnce(&Adoption, Option<Proof>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut lessons = Lessons::default();
    loop {
        let adoption = Adoption::prepare(request, &lessons, start()?)?;
        let rehearsed =
            if adoption.taken.is_empty() { None } else { adoption.rehearse(options).map_err(undone)? };
        match rehearsed {
            Some((_, new))
                if !new.broken.is_subset(&lessons.broken) || !new.accepted.is_subset(&lessons.accepted) =>
            {
                lessons.broken.extend(new.broken);
                lessons.accepted.extend(new.accepted);
            }
            rehearsed => return then(&adoption, rehearsed.map(|(proof, _)| proof)),
        }
    }
}

pub(crate) fn undone(mut failure: Failure) -> Failure {
    let note = Diagnostic::note(codes::ADOPT_UNDONE, "nothing was adopted");
    failure.diagnostics.push(note.hint("mend the original, or adopt the other paths one by one"));
    failure
}
