//! The files of a project as git sees them.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::{Unsettled, failed, ignored, index, is_checkout, output, root_of};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{letter_case, paths, skipped};

type Listing = HashSet<String, foldhash::fast::RandomState>;

/// The files of a project that git tracks or would track.
pub(crate) struct Checkout<'a> {
    machine: &'a Machine,
    root: &'a Utf8Path,
    /// Each with its execute bit. A submodule is listed, and its files are not.
    tracked: HashMap<String, bool, foldhash::fast::RandomState>,
    /// The folders with tracked files below them.
    folders: Listing,
    /// Each submodule, with what it tracks and the folders above that. They are listed once it is asked about.
    submodules: HashMap<String, OnceLock<Option<Listing>>>,
    /// The thread that lists untracked files. Git must walk the project for them, so ctrl goes on meanwhile.
    scan: Mutex<Option<JoinHandle<Result<Listing>>>>,
    untracked: OnceLock<Result<Listing>>,
    /// The untracked files whose path starts with a dot. They are listed only once such a file is asked about.
    untracked_hidden: OnceLock<Result<Listing>>,
    /// Every listed file in lower case, or none if the disk tells cases apart.
    in_lower_case: OnceLock<Listing>,
    tracks_modes: OnceLock<bool>,
    listable: Mutex<Listing>,
    pub unsettled: Unsettled,
}

fn untracked(machine: &Machine, root: &Utf8Path, limit: &str) -> Result<Listing> {
    let listing = output(machine, root, &["ls-files", "-z", "--others", "--exclude-standard", limit])?;
    // A nested checkout is listed as a folder.
    Ok(listing.split_terminator('\0').map(|path| path.trim_end_matches('/').to_owned()).collect())
}

/// `path`, and each folder above it.
fn places(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.rmatch_indices('/').map(|(end, _)| &path[..end]))
}

impl<'a> Checkout<'a> {
    /// Opens the checkout at `root`. `None` if that is in no repository, or in a wholly ignored corner of one.
    pub fn open(machine: &'a Machine, root: &'a Utf8Path) -> Result<Option<Self>> {
        let Some(top) = root_of(root) else { return Ok(None) };
        // Git takes the pattern from the top of the checkout.
        let limit = if top == root { "--exclude=/.*/" } else { "." };
        let owned = (machine.clone(), root.to_owned());
        let scan = Mutex::new(Some(std::thread::spawn(move || untracked(&owned.0, &owned.1, limit))));
        let index = index::list(machine, root)?;
        let mut unsettled = Unsettled::default();
        let (mut tracked, mut folders) = (HashMap::default(), Listing::default());
        tracked.reserve(memchr::memchr_iter(0, index.as_bytes()).count());
        let mut submodules = HashMap::new();
        for record in index::records(&index) {
            let path = record.path;
            submodules.extend(record.has_mode("160000").then(|| (path.to_owned(), OnceLock::new())));
            tracked.insert(path.to_owned(), record.has_mode("100755"));
            unsettled.note(root, &record);
            let new: Vec<_> = places(path).skip(1).take_while(|folder| !folders.contains(*folder)).collect();
            folders.extend(new.into_iter().map(str::to_owned));
        }
        let (untracked, untracked_hidden, in_lower_case, tracks_modes, listable) = Default::default();
        let checkout = Self {
            machine,
            root,
            tracked,
            folders,
            submodules,
            scan,
            untracked,
            untracked_hidden,
            in_lower_case,
            tracks_modes,
            listable,
            unsettled,
        };
        let has_files = !checkout.tracked.is_empty()
            || !checkout.untracked()?.is_empty()
            || !checkout.untracked_hidden()?.is_empty();
        Ok(has_files.then_some(checkout))
    }

    fn untracked(&self) -> Result<&Listing> {
        let joined = self.untracked.get_or_init(|| {
            let scan = self.scan.lock().ok().and_then(|mut scan| scan.take()?.join().ok());
            scan.unwrap_or_else(|| Err(failed("ls-files", "its listing was lost")))
        });
        joined.as_ref().map_err(Clone::clone)
    }

    fn untracked_hidden(&self) -> Result<&Listing> {
        let listed = self.untracked_hidden.get_or_init(|| untracked(self.machine, self.root, ".*"));
        listed.as_ref().map_err(Clone::clone)
    }

    /// An error if some answer so far was given without git's listing.
    pub fn check(&self) -> Result<()> {
        let mut asked = [&self.untracked, &self.untracked_hidden].into_iter().filter_map(OnceLock::get);
        asked.try_for_each(|listed| listed.as_ref().map(drop).map_err(Clone::clone))
    }

    pub fn tracked(&self) -> impl Iterator<Item = &str> {
        self.tracked.keys().map(String::as_str)
    }

    pub fn tracks(&self, file: &Utf8Path) -> bool {
        paths::below(file, self.root)
            .is_some_and(|inside| places(inside).any(|place| self.tracked.contains_key(place)))
    }

    /// Whether git ignores a file that exists.
    pub fn hides(&self, file: &Utf8Path) -> bool {
        let Some(inside) = paths::below(file, self.root) else { return false };
        let untracked = || if inside.starts_with('.') { self.untracked_hidden() } else { self.untracked() };
        // Below a link or a nested checkout, git lists that and not the file.
        !self.folders.contains(inside)
            && !places(inside).any(|place| self.tracked.contains_key(place))
            && untracked().is_ok_and(|untracked| !places(inside).any(|place| untracked.contains(place)))
            && !self.lists_in_another_case(inside)
            && (self.is_listable(paths::parent(file))
                || ignored(self.machine, self.root, &[inside]).is_ok_and(|found| !found.is_empty()))
    }

    /// Whether git lists this very file under another spelling.
    fn lists_in_another_case(&self, inside: &str) -> bool {
        let listed = self.in_lower_case.get_or_init(|| {
            let files = letter_case::is_ignored_in(self.root).then(|| self.files().ok()).flatten();
            files.into_iter().flatten().map(str::to_lowercase).collect()
        });
        !listed.is_empty() && places(&inside.to_lowercase()).any(|place| listed.contains(place))
    }

    /// Whether git may list `folder`. What is in one that it may not is unlisted without being ignored.
    fn is_listable(&self, folder: &Utf8Path) -> bool {
        let known = || self.listable.lock().unwrap_or_else(PoisonError::into_inner);
        if !paths::is_within(folder, self.root) || known().contains(folder.as_str()) {
            return true;
        }
        let is_denied = folder.read_dir().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let is_listable = !is_denied && folder.parent().is_none_or(|above| self.is_listable(above));
        known().extend(is_listable.then(|| folder.to_string()));
        is_listable
    }

    /// Those of `files`, which need not exist, that git ignores.
    pub fn ignored_among<'p>(&self, files: impl Iterator<Item = &'p Utf8Path>) -> Result<Vec<Utf8PathBuf>> {
        let unlisted: Vec<_> =
            files.filter(|file| self.hides(file)).filter_map(|file| paths::below(file, self.root)).collect();
        Ok(ignored(self.machine, self.root, &unlisted)?.iter().map(|path| self.root.join(path)).collect())
    }

    /// Every listed file with this name, outside the hidden folders that tools keep at the top.
    pub fn named(&self, name: &str) -> Result<Vec<Utf8PathBuf>> {
        let listed = self.tracked.keys().chain(self.untracked()?);
        let listed = listed.filter(|path| !path.starts_with('.') && path.rsplit('/').next() == Some(name));
        // To look into these few is quicker than to have git list all hidden folders.
        let walks =
            skipped::OWN_HIDDEN.map(|(own, levels)| WalkDir::new(self.root.join(own)).max_depth(levels));
        let hidden = walks.into_iter().flatten().flatten().filter(|entry| entry.file_name() == name);
        let hidden = hidden.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        Ok(listed.map(|path| self.root.join(path)).chain(hidden.filter(|path| !self.hides(path))).collect())
    }

    /// Every listed folder with this name, outside the hidden folders at the top.
    pub fn folders_named(&self, name: &str) -> Result<Vec<Utf8PathBuf>> {
        let untracked = self.untracked()?.iter().flat_map(|path| places(path).skip(1));
        let listed = self.folders.iter().map(String::as_str).chain(untracked);
        let named = listed.filter(|path| !path.starts_with('.') && path.rsplit('/').next() == Some(name));
        Ok(named.map(|path| self.root.join(path)).collect())
    }

    /// Every file that git tracks or would track, by its path from the root.
    pub fn files(&self) -> Result<impl Iterator<Item = &str>> {
        Ok(self.tracked.keys().chain(self.untracked()?).chain(self.untracked_hidden()?).map(String::as_str))
    }

    /// For a submodule or a path in one: whether it is part of what the submodule tracks.
    pub fn is_in_submodule(&self, path: &Utf8Path) -> Option<bool> {
        let inside = paths::below(path, self.root).filter(|_| !self.submodules.is_empty())?;
        let (top, listing) = places(inside).find_map(|place| self.submodules.get_key_value(place))?;
        let list = || {
            let folder = Some(self.root.join(top)).filter(|folder| is_checkout(folder))?;
            let files = output(self.machine, &folder, &["ls-files", "-z", "--recurse-submodules"]).ok()?;
            Some(
                files.split_terminator('\0').flat_map(places).map(|place| format!("{top}/{place}")).collect(),
            )
        };
        Some(inside == top || listing.get_or_init(list).as_ref().is_none_or(|listed| listed.contains(inside)))
    }

    /// Whether `file` is as git left it when `other` last changed: in the same commit, or in a merge under way.
    pub fn is_unchanged_since_change_of(&self, file: &Utf8Path, other: &Utf8Path) -> bool {
        let git = |args: &[&str], path: &Utf8Path| {
            output(
                self.machine,
                self.root,
                &[&["--literal-pathspecs"], args, &["--", path.as_str()]].concat(),
            )
        };
        let is_as_in = |commit: &[&str], path| {
            git(&[&["diff", "--quiet", "--no-ext-diff"], commit].concat(), path).is_ok()
        };
        if !paths::below(file, self.root).is_some_and(|inside| self.tracked.contains_key(inside)) {
            return false;
        }
        if !is_as_in(&["HEAD"], other) {
            return is_as_in(&[], file);
        }
        git(&["rev-list", "-1", "HEAD"], other).is_ok_and(|commit| is_as_in(&[&commit], file))
    }

    /// The execute bit of a file: the index's on a disk that git does not trust with it.
    pub fn is_executable(&self, file: &Utf8Path, on_disk: bool) -> bool {
        let tracks_modes = || {
            let setting = output(self.machine, self.root, &["config", "--bool", "core.fileMode"]);
            !setting.is_ok_and(|value| value == "false")
        };
        match paths::below(file, self.root).and_then(|inside| self.tracked.get(inside)) {
            Some(&indexed) if indexed != on_disk && !self.tracks_modes.get_or_init(tracks_modes) => indexed,
            _ => on_disk,
        }
    }
}

/// Whether a folder of a project is a checkout of its own. One in which git tracks files is not.
pub(crate) fn is_nested_checkout(folder: &Utf8Path, outer: Option<&Checkout>) -> bool {
    let is_tracked = |outer: &Checkout| {
        paths::below(folder, outer.root).is_some_and(|inside| outer.folders.contains(inside))
    };
    !outer.is_some_and(is_tracked) && is_checkout(folder)
}
