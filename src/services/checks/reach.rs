//! Which jobs a change can affect, also in the components that depend on the changed one.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::signs::{read_config, read_value, upward};
use super::{Job, Role, language, layout};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, log, paths};
use crate::syntax::document::Format;

/// Each manifest that makes its folder a package, and where it has the package's name.
const MANIFESTS: [(&str, Format, &[&str]); 4] = [
    ("package.json", Format::Json, &["/name"]),
    ("composer.json", Format::Json, &["/name"]),
    ("Cargo.toml", Format::Toml, &["/package/name"]),
    ("pyproject.toml", Format::Toml, &["/project/name", "/tool/poetry/name"]),
];

pub(crate) struct Reach<'a> {
    root: &'a Utf8Path,
    /// The changed files of each component, and the components that name it or one that does.
    changes: Vec<(&'a Utf8Path, Vec<&'a Utf8Path>, BTreeSet<Utf8PathBuf>)>,
}

impl<'a> Reach<'a> {
    pub fn of(
        machine: &Machine,
        root: &'a Utf8Path,
        jobs: &[Job],
        changed: impl Iterator<Item = &'a Utf8PathBuf>,
    ) -> Result<Self> {
        let followers: BTreeSet<_> =
            jobs.iter().filter(|job| follows_others(job)).map(|job| &*job.folder).collect();
        let components = Components { machine, root, followers };
        let mut by_folder: BTreeMap<_, Vec<_>> = BTreeMap::new();
        changed.for_each(|file| by_folder.entry(paths::parent(file)).or_default().push(file.as_path()));
        let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
        by_folder
            .into_iter()
            .for_each(|(folder, files)| by_owner.entry(components.owner(folder)).or_default().extend(files));
        // If every job has a changed file of its own, nothing is left to find.
        let is_open = |folder: &&Utf8Path| !by_owner.keys().any(|owner| owner == folder);
        let needs_search = components.followers.iter().any(is_open);
        let (mut changes, mut searched) = (Vec::new(), BTreeMap::new());
        for (owner, files) in by_owner {
            let (mut users, mut next) =
                (BTreeSet::new(), Vec::from_iter(needs_search.then(|| owner.to_owned())));
            while let Some(used) = next.pop() {
                if !searched.contains_key(&used) {
                    searched.insert(used.clone(), components.users(&used)?);
                }
                let found = searched.get(&used).into_iter().flatten();
                next.extend(found.filter(|user| users.insert((*user).clone())).cloned());
            }
            changes.push((owner, files, users));
        }
        Ok(Self { root, changes })
    }

    /// Whether a file that the job could read has changed in its own folder.
    pub fn touches(&self, job: &Job) -> bool {
        let mut files = self.changes.iter().flat_map(|(_, files, _)| files);
        files.any(|file| paths::is_within(file, &job.folder) && job.may_read(file))
    }

    pub fn affects(&self, job: &Job) -> bool {
        let follows = follows_others(job) && !layout::is_sample(&job.folder, self.root);
        let matters = |file: &&Utf8Path| {
            job.may_read(file)
                && (job.roles.contains(&Role::Tests) || !language::has_extension(file, language::PROSE))
        };
        let is_nested =
            |user: &Utf8PathBuf| paths::is_within(user, &job.folder) || paths::is_within(&job.folder, user);
        let is_used = |owner: &Utf8Path, users: &BTreeSet<Utf8PathBuf>| {
            paths::is_within(&job.folder, owner) || users.iter().any(is_nested)
        };
        self.touches(job)
            || (follows
                && self
                    .changes
                    .iter()
                    .any(|(owner, files, users)| is_used(owner, users) && files.iter().any(matters)))
    }
}

/// Whether a change outside its folder can make it fail.
fn follows_others(job: &Job) -> bool {
    job.roles.iter().any(|role| matches!(role, Role::Tests | Role::Compile | Role::Types))
}

struct Components<'a> {
    machine: &'a Machine,
    root: &'a Utf8Path,
    followers: BTreeSet<&'a Utf8Path>,
}

impl Components<'_> {
    /// The nearest folder with a manifest or a job, or else the root.
    fn owner<'f>(&self, folder: &'f Utf8Path) -> &'f Utf8Path {
        let is_component = |folder: &&Utf8Path| {
            *folder == self.root || self.followers.contains(folder) || layout::is_package(folder)
        };
        upward(folder, self.root).find(is_component).unwrap_or(folder)
    }

    /// The components beside `folder` in which some file has its name or its package's, as a dependency, an import
    /// or a path would. Those around it list all their parts, which shows no use.
    fn users(&self, folder: &Utf8Path) -> Result<BTreeSet<Utf8PathBuf>> {
        if folder == self.root {
            return Ok(BTreeSet::new());
        }
        let mut search = git::command(self.machine, self.root);
        search.args([
            "grep",
            "--untracked",
            "--no-recurse-submodules",
            "--no-full-name",
            "--no-color",
            "-lzwiIF",
        ]);
        for name in names(folder) {
            search.args(["-e", &name.replace('-', "_"), "-e", &name.replace('_', "-"), "-e", &name]);
        }
        let found = log::command(&mut search).output()?;
        if !matches!(found.status.code(), Some(0 | 1)) {
            let cause = String::from_utf8_lossy(&found.stderr);
            return Err(Diagnostic::error(codes::GIT, format!("git grep failed: {}", cause.trim())));
        }
        let listing = String::from_utf8_lossy(&found.stdout);
        let parents: BTreeSet<_> = listing
            .split_terminator('\0')
            .map(|name| paths::parent(&self.root.join(name)).to_owned())
            .collect();
        let owners = parents.iter().map(|parent| self.owner(parent));
        Ok(owners.filter(|owner| !paths::is_within(folder, owner)).map(Utf8Path::to_owned).collect())
    }
}

fn names(folder: &Utf8Path) -> Vec<String> {
    let mut names = Vec::from_iter(folder.file_name().map(str::to_owned));
    for (file, format, pointers) in MANIFESTS {
        let manifest = read_value(&folder.join(file), format).unwrap_or_default();
        names.extend(
            pointers.iter().filter_map(|pointer| manifest.pointer(pointer)?.as_str().map(str::to_owned)),
        );
    }
    let module = read_config(&folder.join("go.mod")).unwrap_or_default();
    names.extend(
        module
            .lines()
            .filter_map(|line| line.strip_prefix("module ")?.split_whitespace().next().map(str::to_owned)),
    );
    names.retain(|name| !name.is_empty());
    names
}
