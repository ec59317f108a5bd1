//! The files of a commit by name, and the choice among them. Submodules and links are followed as far as the choice needs.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::rc::Rc;

use camino::Utf8Path;

use super::Address;
use super::repository::{Repository, read_objects};
use super::tree::MOST_BYTES;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, limits, paths, platform};

pub(super) const LINK_MODE: &str = "120000";
pub(super) const EXECUTABLE_MODE: &str = "100755";
const SUBMODULE_MODE: &str = "160000";
pub(super) const LONGEST_LINK: u64 = 4096;
const MOST_FILES: usize = 100_000;
const MOST_SUBMODULES: usize = 100;
const MOST_LINKS_IN_A_ROW: usize = 16;

#[derive(Clone)]
pub(super) struct Entry {
    pub mode: String,
    object: String,
    /// Which of the listing's commits holds it.
    commit: usize,
    has_valid_name: bool,
}

/// A file or link of a source, by its path below the source's top.
pub(super) struct Blob {
    pub path: String,
    pub entry: Entry,
}

/// The source's own commit, or that of a submodule.
struct Commit<'a> {
    repository: Rc<Repository<'a>>,
    hash: String,
    folder: String,
}

pub(super) struct Listing<'a> {
    commits: Vec<Commit<'a>>,
    /// By path from the repository's top.
    entries: BTreeMap<String, Entry>,
    /// The folder that is the source.
    top: String,
    /// Where each link leads, by its object.
    targets: HashMap<String, String>,
    /// The submodules and LFS files to pass over. `None` passes over all, and follows no link either.
    pub skipped: Option<Vec<String>>,
    /// The submodules and LFS files that could not be fetched.
    pub failures: Vec<(String, Diagnostic)>,
}

pub(super) fn too_large(name: &str) -> Diagnostic {
    let message = format!("`{name}` has more than {MOST_FILES} files or {} GiB", MOST_BYTES >> 30);
    Diagnostic::error(codes::LIMIT, message).hint("take one folder of it with `path=`")
}

/// `folder/path` as git spells it.
fn joined(folder: &str, path: &str) -> String {
    let names = folder.split('/').chain(path.split('/')).filter(|name| !["", "."].contains(name));
    names.collect::<Vec<_>>().join("/")
}

/// What follows `folder` in `path`, if it is there or below.
fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// A submodule's URL. One that starts with a dot is relative to that of its repository.
fn submodule_url(mut written: &str, parent: &str) -> String {
    if !written.starts_with("./") && !written.starts_with("../") {
        return written.to_owned();
    }
    let mut base = format!("{}/", parent.trim_end_matches('/'));
    while let Some((step @ ("." | ".."), rest)) = written.split_once('/') {
        if step == ".." {
            base.pop();
            base.truncate(base.rfind(['/', ':']).map_or(0, |at| at + 1));
        }
        written = rest;
    }
    base + written
}

impl<'a> Listing<'a> {
    pub fn of(repository: Rc<Repository<'a>>, commit: &str, address: &Address) -> Result<Self> {
        let (commits, entries, targets, failures) = Default::default();
        let top = joined(address.path.as_deref().unwrap_or_default(), "");
        let mut listing = Self { commits, entries, top, targets, skipped: Some(Vec::new()), failures };
        listing.add(repository, commit, "")?;
        Ok(listing)
    }

    pub fn name(&self) -> String {
        self.commits[0].repository.name.clone()
    }

    pub fn repository_of(&self, blob: &Blob) -> &Repository<'a> {
        &self.commits[blob.entry.commit].repository
    }

    /// Whether to fetch the submodule or LFS file at this path of the source.
    pub fn follows(&self, path: &str) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| skipped.iter().all(|known| known != path))
    }

    fn unusable(&self, what: String) -> Diagnostic {
        Diagnostic::error(codes::SOURCE_CONTENT, format!("`{}` {what}", self.name()))
    }

    fn add(&mut self, repository: Rc<Repository<'a>>, commit: &str, folder: &str) -> Result<()> {
        let hash = repository.require(commit)?;
        let records = repository.git(&["ls-tree", "-r", "-z", &hash]);
        for record in records.map_err(|cause| Diagnostic::error(codes::GIT, cause))?.split(|byte| *byte == 0)
        {
            let text = String::from_utf8_lossy(record);
            let (facts, path) = text.split_once('\t').unwrap_or_default();
            let [mode, _, object] = facts.split(' ').collect::<Vec<_>>()[..] else { continue };
            let (mode, object, has_valid_name) =
                (mode.to_owned(), object.to_owned(), str::from_utf8(record).is_ok());
            let path = if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") };
            self.entries.insert(path, Entry { mode, object, commit: self.commits.len(), has_valid_name });
        }
        self.commits.push(Commit { repository, hash, folder: folder.to_owned() });
        Ok(())
    }

    fn within<'s>(&'s self, folder: &'s str) -> impl Iterator<Item = (&'s String, &'s Entry)> {
        let near =
            self.entries.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder));
        near.filter(move |(path, _)| below(path, folder).is_some())
    }

    /// Puts the files of each submodule at, above or below `place` in the submodule's stead.
    fn enter_submodules(&mut self, place: &str) {
        let is_met = |(path, entry): &(&String, &Entry)| {
            entry.mode == SUBMODULE_MODE && below(path, place).or(below(place, path)).is_some()
        };
        while let Some(path) = self.entries.iter().find(is_met).map(|(path, _)| path.clone()) {
            let shown = below(&path, &self.top).unwrap_or_default().to_owned();
            if let Some(entry) = self.entries.remove(&path).filter(|_| self.follows(&shown))
                && let Err(problem) = self.enter(&path, &entry)
            {
                self.failures.push((shown, problem));
            }
        }
    }

    fn enter(&mut self, path: &str, entry: &Entry) -> Result<()> {
        let Commit { repository: parent, hash, folder } = &self.commits[entry.commit];
        let unnamed = || self.unusable("gives no URL for it".to_owned());
        let list = self.entries.get(&joined(folder, ".gitmodules")).ok_or_else(unnamed)?;
        parent.require_files(hash, &[&list.object])?;
        let settings = parent.git(&["config", "--no-includes", "--blob", &list.object, "--list", "-z"]);
        let settings = String::from_utf8_lossy(&settings.map_err(|_| unnamed())?).into_owned();
        let settings = || settings.split('\0').filter_map(|setting| setting.split_once('\n'));
        let mut named = settings().filter(|(_, value)| joined(folder, value) == path);
        let section = named.find_map(|(key, _)| key.strip_suffix(".path")).ok_or_else(unnamed)?;
        let (_, url) =
            settings().find(|(key, _)| key.strip_suffix(".url") == Some(section)).ok_or_else(unnamed)?;
        let url = submodule_url(url, &parent.url);
        Address::of_url(&url).check()?;
        if self.commits.len() > MOST_SUBMODULES {
            return Err(self.unusable(format!("has more than {MOST_SUBMODULES} submodules")));
        }
        // A second opening would wait for the first for ever.
        let repository = match self.commits.iter().find(|commit| commit.repository.url == url) {
            Some(open) => open.repository.clone(),
            None => Rc::new(parent.submodule(&url)?),
        };
        self.add(repository, &entry.object, path)
    }

    /// Hands the content of each of `blobs` to `sink`. It fetches those that the cache lacks.
    pub fn read(
        &self,
        blobs: &[Blob],
        mut sink: impl FnMut(&Blob, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        for (number, Commit { repository, hash, .. }) in self.commits.iter().enumerate() {
            let own: Vec<_> = blobs.iter().filter(|blob| blob.entry.commit == number).collect();
            let objects: Vec<_> = own.iter().map(|blob| &*blob.entry.object).collect();
            if !objects.is_empty() {
                repository.require_files(hash, &objects)?;
                read_objects(repository.command(), objects.into_iter(), |at, content| {
                    sink(own[at], content)
                })?;
            }
        }
        Ok(())
    }

    /// Where a link leads. The first call reads all links, which takes one fetch.
    fn target(&mut self, object: &str) -> Result<String> {
        if !self.targets.contains_key(object) {
            let links = self.entries.values().filter(|entry| entry.mode == LINK_MODE);
            let links: Vec<_> =
                links.map(|entry| Blob { path: String::new(), entry: entry.clone() }).collect();
            let mut targets = HashMap::new();
            self.read(&links, |link, content| {
                let target = std::io::read_to_string(content.take(LONGEST_LINK)).unwrap_or_default();
                targets.insert(link.entry.object.clone(), target);
                Ok(())
            })?;
            self.targets = targets;
        }
        Ok(self.targets.get(object).cloned().unwrap_or_default())
    }

    /// `path` with each link followed. `None` if it leaves the repository or goes round in a circle.
    fn real(&mut self, path: &str) -> Result<Option<String>> {
        let mut ahead: Vec<_> = path.rsplit('/').map(str::to_owned).collect();
        let (mut real, mut links) = (String::new(), 0);
        while let Some(name) = ahead.pop() {
            if name == ".." && real.is_empty() {
                return Ok(None);
            } else if name == ".." {
                real.truncate(real.rfind('/').unwrap_or(0));
                continue;
            }
            let next = joined(&real, &name);
            match self.entries.get(&next).cloned() {
                Some(link) if link.mode == LINK_MODE => {
                    let target = self.target(&link.object)?;
                    links += 1;
                    if target.is_empty() || target.starts_with('/') || links > MOST_LINKS_IN_A_ROW {
                        return Ok(None);
                    }
                    ahead.extend(target.rsplit('/').map(str::to_owned));
                    continue;
                }
                Some(entry) if entry.mode == SUBMODULE_MODE => self.enter_submodules(&next),
                _ => {}
            }
            real = next;
        }
        Ok(Some(real))
    }

    /// The paths of the source's files. Those in submodules are among them only `with_submodules`.
    pub fn paths(&mut self, with_submodules: bool) -> Result<Vec<String>> {
        let top = self.top.clone();
        if with_submodules || self.within(&top).all(|(path, _)| *path == top) {
            self.enter_submodules(&top);
        }
        let inside = self.within(&top).filter_map(|(path, _)| below(path, &top));
        let paths: Vec<_> = inside.filter(|path| !path.is_empty()).map(str::to_owned).collect();
        if paths.is_empty() && !top.is_empty() {
            return Err(
                self.unusable(format!("has no folder {top:?} in commit {:.12}", self.commits[0].hash))
            );
        }
        Ok(paths)
    }

    /// The text of one of the source's files.
    pub fn text(&mut self, path: &str) -> Result<Option<String>> {
        let real = self.real(&joined(&self.top, path))?;
        let Some(entry) = real.and_then(|real| self.entries.get(&real).cloned()) else { return Ok(None) };
        let mut bytes = Vec::new();
        self.read(&[Blob { path: path.to_owned(), entry }], |_, content| {
            Ok(content.take(limits::TEXT_BYTES).read_to_end(&mut bytes).map(drop)?)
        })?;
        paths::decode(bytes, format!("@{}/{path}", self.name())).map(Some)
    }

    /// The source's files and links, or those at or below `only`. A link to something else in the repository
    /// gives way to what it leads to.
    pub fn select(&mut self, only: &[String]) -> Result<Vec<Blob>> {
        self.paths(false)?;
        let top = self.top.clone();
        let mut places: Vec<_> = only.iter().map(|path| joined(&top, path)).collect();
        places.extend(only.is_empty().then(|| top.clone()));
        let mut chosen = BTreeMap::new();
        for place in &places {
            self.enter_submodules(place);
            chosen.extend(
                self.within(place)
                    .filter_map(|(path, _)| Some((below(path, &top)?.to_owned(), path.clone()))),
            );
        }
        let follows_links = self.skipped.is_some() && !places.contains(&String::new());
        let mut ahead: Vec<_> = chosen.into_iter().map(|(path, from)| (path, from, 0)).collect();
        let mut blobs = Vec::new();
        while let Some((path, from, links)) = ahead.pop() {
            let Some(entry) = self.entries.get(&from).cloned() else { continue };
            if entry.mode == LINK_MODE
                && follows_links
                && links < MOST_LINKS_IN_A_ROW
                && let Some(real) = self.real(&from)?.filter(|real| below(&from, real).is_none())
            {
                let as_written =
                    paths::normalize(&paths::parent(path.as_ref()).join(self.target(&entry.object)?));
                let holds = places.iter().any(|place| below(&real, place).is_some())
                    && below(&real, &top).map(Utf8Path::new) == Some(&as_written);
                self.enter_submodules(&real);
                if !holds && self.within(&real).next().is_some() {
                    let inside = self.within(&real).filter_map(|(file, _)| Some((below(file, &real)?, file)));
                    let placed =
                        |rest: &str| if rest.is_empty() { path.clone() } else { format!("{path}/{rest}") };
                    ahead.extend(inside.map(|(rest, file)| (placed(rest), file.clone(), links + 1)));
                    continue;
                }
            }
            let leads_away = |part: &str| ["", ".", "..", ".git"].contains(&&*part.to_ascii_lowercase());
            if path.split(['/', '\\']).any(leads_away) || (platform::HAS_DRIVES && path.contains(':')) {
                return Err(self.unusable(format!("holds the path {path:?}, which leads out of it")));
            } else if !entry.has_valid_name {
                return Err(self.unusable(format!("holds the path {path:?}, which is not UTF-8")));
            } else if blobs.len() + ahead.len() >= MOST_FILES {
                return Err(too_large(&self.name()));
            }
            blobs.push(Blob { path, entry });
        }
        Ok(blobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodules_url_may_be_relative_to_its_repositorys() {
        for (written, parent, url) in [
            ("../b.git", "https://example.com/team/a.git", "https://example.com/team/b.git"),
            ("../../other/b", "git@example.com:team/a.git", "git@example.com:other/b"),
            ("./b", "https://example.com/a/", "https://example.com/a/b"),
            ("https://example.org/b", "https://example.com/a", "https://example.org/b"),
        ] {
            assert_eq!(submodule_url(written, parent), url);
        }
    }
}
