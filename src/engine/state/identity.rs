//! Which private state belongs to a project's checkout.
//!
//! A path cannot tell: checkouts are renamed, and another repository may come to stand in the same place. So
//! each checkout gets a mark of random names in its git folder, and an index in the state folder leads from the
//! mark to the state. Nobody can guess a mark, so a stranger's repository cannot pose as a trusted one.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::store::{Store, read_versioned};
use super::{Ledger, history};
use crate::base::diagnostic::Result;
use crate::base::digest::{Comparison, Digest};
use crate::base::git::{self, Folders};
use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{paths, platform};

const VERSION: u64 = 1;
/// The name of the mark's file in a git folder.
const MARK: &str = "ctrl-checkout.json";
/// A file that is put in a project's state folder once the index leads there.
const TAKEN: &str = "taken";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mark {
    version: u64,
    /// The same in all worktrees.
    repository: String,
    checkout: String,
}

/// One file of the index.
#[derive(PartialEq, Serialize, Deserialize)]
struct Owner {
    version: u64,
    /// The state folder, below the top.
    name: String,
    /// Where the project was last seen.
    root: Utf8PathBuf,
    /// That path, below the top of its checkout.
    inside: String,
}

impl Mark {
    fn read(git_folder: &Utf8Path) -> Option<Self> {
        read_versioned(&git_folder.join(MARK), VERSION).ok()?
    }

    fn create(git_folder: &Utf8Path, repository: Option<String>) -> Option<Self> {
        let random = || {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes).ok().map(|()| Digest(bytes).to_string())
        };
        let mark = Self { version: VERSION, repository: repository.or_else(random)?, checkout: random()? };
        let mut file = tempfile::NamedTempFile::new_in(git_folder).ok()?;
        serde_json::to_writer(&mut file, &mark).ok()?;
        // Other accounts that share the checkout go by the same mark.
        platform::set_mode(Utf8Path::from_path(file.path())?, 0o644).ok()?;
        file.persist_noclobber(git_folder.join(MARK)).map_or_else(|_| Self::read(git_folder), |_| Some(mark))
    }
}

/// A project in a git checkout.
pub(super) struct Identity<'a> {
    top: &'a Utf8Path,
    root: &'a Utf8Path,
    /// The project's path in the checkout, which may hold several.
    inside: &'a str,
    git: Folders,
}

impl<'a> Identity<'a> {
    pub fn of(top: &'a Utf8Path, root: &'a Utf8Path) -> Option<Self> {
        let checkout = git::root_of(root)?;
        Some(Self { top, root, inside: paths::below(root, checkout)?, git: Folders::of(checkout)? })
    }

    fn index(&self, mark: &Mark) -> Utf8PathBuf {
        self.top.join("checkouts").join(Digest::of(&mark.repository).short())
    }

    fn owner_file(&self, mark: &Mark, inside: &str) -> Utf8PathBuf {
        self.index(mark).join(Digest::of_parts([&mark.checkout, inside]).short()).with_extension("json")
    }

    /// The index entries of every project in every worktree of the repository.
    fn owners(&self, mark: &Mark) -> impl Iterator<Item = (Utf8PathBuf, Owner)> + use<> {
        let files = self.index(mark).read_dir_utf8().into_iter().flatten().flatten();
        files.filter_map(|file| Some((file.path().to_owned(), read_versioned(file.path(), VERSION).ok()??)))
    }

    fn owner(&self, mark: &Mark) -> Option<Owner> {
        read_versioned(&self.owner_file(mark, self.inside), VERSION)
            .ok()?
            .or_else(|| self.before_renaming(mark))
    }

    /// The owner of a project that is gone from its folder of this checkout, and whose ledger is here now.
    fn before_renaming(&self, mark: &Mark) -> Option<Owner> {
        let checkout = git::root_of(self.root)?;
        let has_this_ledger = |owner: &Owner| {
            let ledger = paths::read_limited(&Ledger::committed_path(self.root), u64::MAX).ok()??;
            let store = Store::at(self.top.to_owned(), &owner.name);
            let last =
                history::summary(&history::path(&store, history::numbers(&store).ok()?.pop()?)).ok()?;
            Some(last.ledger_after? == Comparison::Text.of_bytes(&ledger))
        };
        let is_gone = |(file, owner): &(Utf8PathBuf, Owner)| {
            *file == self.owner_file(mark, &owner.inside)
                && !checkout.join(&owner.inside).join(PROJECT_MANIFEST).exists()
        };
        self.owners(mark)
            .filter(is_gone)
            .map(|(_, owner)| owner)
            .find(|owner| has_this_ledger(owner) == Some(true))
    }

    /// Whether the mark was copied here, from a checkout that is still in its place.
    fn is_copy(&self, mark: &Mark, owner: &Owner) -> bool {
        let file_id = |folder: &Utf8Path| folder.metadata().ok().map(|found| platform::file_id(&found));
        let mark_there = || Mark::read(&Identity::of(self.top, &owner.root)?.git.own);
        owner.root != self.root
            && owner.inside == self.inside
            && mark_there().as_ref() == Some(mark)
            && file_id(&owner.root) != file_id(self.root)
    }

    /// The name of its state folder, if it has taken one, and those of the repository's other worktrees.
    pub fn folders(&self) -> (Option<String>, Vec<String>) {
        let mark = Mark::read(&self.git.own);
        let owner = mark.as_ref().and_then(|mark| self.owner(mark));
        if mark.as_ref().zip(owner.as_ref()).is_some_and(|(mark, owner)| self.is_copy(mark, owner)) {
            return (None, Vec::new());
        }
        if let Some(owner) = owner.as_ref().filter(|owner| owner.root != self.root) {
            // It has moved, and from now on a copy of it can be told apart. A reader may not be allowed to write.
            let _ = self.take(&owner.name);
        }
        let name = owner.map(|owner| owner.name);
        let Some(mark) = mark.or_else(|| Mark::read(self.git.main.as_ref()?)) else {
            return (name, Vec::new());
        };
        let owners = self.owners(&mark).map(|(_, owner)| owner).filter(|owner| owner.inside == self.inside);
        let mut others: Vec<_> =
            owners.map(|owner| owner.name).filter(|other| Some(other) != name.as_ref()).collect();
        others.sort();
        (name, others)
    }

    /// The checkout's own mark, made if need be. `None` where the git folder cannot be written.
    fn own_mark(&self) -> Option<Mark> {
        match Mark::read(&self.git.own) {
            Some(mark) if !self.owner(&mark).is_some_and(|owner| self.is_copy(&mark, &owner)) => {
                return Some(mark);
            }
            // The copy of a worktree still uses the git folder of the original.
            Some(_) if !self.git.own.starts_with(git::root_of(self.root)?) => return None,
            Some(_) => fs_err::remove_file(self.git.own.join(MARK)).ok()?,
            None => {}
        }
        let of_main =
            self.git.main.as_ref().and_then(|main| Mark::read(main).or_else(|| Mark::create(main, None)));
        Mark::create(&self.git.own, of_main.map(|mark| mark.repository))
    }

    /// Makes the state folder `name`, which exists, this checkout's.
    pub fn take(&self, name: &str) -> Result<()> {
        let Some(mark) = self.own_mark() else { return Ok(()) };
        let (root, inside) = (self.root.to_owned(), self.inside.to_owned());
        let (owner, earlier) =
            (Owner { version: VERSION, name: name.to_owned(), root, inside }, self.owner(&mark));
        if earlier.as_ref() != Some(&owner) {
            fs_err::create_dir_all(self.index(&mark))?;
            paths::write_private(
                &self.owner_file(&mark, self.inside),
                serde_json::to_vec(&owner).unwrap_or_default(),
            )?;
        }
        if let Some(renamed) = earlier.filter(|earlier| earlier.inside != self.inside) {
            fs_err::remove_file(self.owner_file(&mark, &renamed.inside))?;
        }
        let taken = self.top.join(name).join(TAKEN);
        if !taken.exists() {
            paths::write_private(&taken, "")?;
        }
        Ok(())
    }
}

/// Whether a project that has taken no state folder may use this one, which is named for its path. It may not if
/// the state is from before the checkout, unless the repository has the commit that was last applied.
pub(super) fn is_free(store: &Store, machine: &Machine, root: &Utf8Path) -> bool {
    let Ok(last_used) = store.folder.metadata().and_then(|found| found.modified()) else { return true };
    if store.folder.join(TAKEN).exists() {
        return false;
    }
    let is_newer = |path: &Utf8Path| {
        path.metadata().and_then(|found| found.created()).is_ok_and(|born| born > last_used)
    };
    if !is_newer(root) && !git::root_of(root).is_some_and(|checkout| is_newer(&checkout.join(".git"))) {
        return true;
    }
    let last = history::numbers(store).unwrap_or_default().pop();
    match last.and_then(|number| history::summary(&history::path(store, number)).ok()?.commit) {
        Some(commit) => git::output(machine, root, &["cat-file", "-e", &commit]).is_ok(),
        None => !is_newer(root),
    }
}
