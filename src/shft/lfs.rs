//! Carries the content of Git LFS files, which no bundle or push holds: into a clone, out of it, and to the remote.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader};

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use super::host_repo::{HostRepo, Remote};
use crate::base::diagnostic::Result;
use crate::base::{git, paths};

const OID: &str = "oid sha256:";
/// The most files to name on one command line.
const MOST_ARGUMENTS: usize = 200;

pub(super) struct Lfs<'a> {
    pub host_repo: &'a HostRepo<'a>,
    /// Where the commits are: the host repository, or a new clone's submodule.
    pub repository: &'a Utf8Path,
    /// The user's checkout of the same.
    pub checkout: &'a Utf8Path,
}

/// Where a store keeps an object.
fn place(store: &Utf8Path, oid: &str) -> Utf8PathBuf {
    store
        .join("objects")
        .join(oid.get(..2).unwrap_or_default())
        .join(oid.get(2..4).unwrap_or_default())
        .join(oid)
}

/// Whole or not at all.
fn copy_object(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    fs_err::create_dir_all(paths::parent(to))?;
    let copy = tempfile::NamedTempFile::new_in(paths::parent(to))?;
    fs_err::copy(from, &copy)?;
    Ok(copy.persist(to).map(drop).map_err(io::Error::from)?)
}

fn oid_of(file: &Utf8Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::new(fs_err::File::open(file)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Lfs<'_> {
    /// The paths of a commit that are pointers, each with the id of its content.
    fn pointers(&self, commit: &str) -> BTreeMap<String, String> {
        // Git exits 1 if nothing matches.
        let grep = |args: &[&str]| {
            self.host_repo.in_clone(self.repository, &[&["grep", "-azn"], args].concat()).unwrap_or_default()
        };
        if grep(&["filter=lfs", commit, "--", "*.gitattributes"]).is_empty() {
            return BTreeMap::new();
        }
        let pointer = |line: &str| {
            let (path, oid) =
                line.strip_prefix(commit)?.strip_prefix(':')?.split_once(&format!("\u{0}2\0{OID}"))?;
            Some((path.to_owned(), oid.to_owned()))
        };
        grep(&["-E", &format!("^{OID}[0-9a-f]{{64}}$"), commit]).lines().filter_map(pointer).collect()
    }

    /// The host repository's store, and then the checkout's.
    fn stores(&self) -> Result<[Utf8PathBuf; 2]> {
        let git_folder = self.checkout.join(git::output(
            self.host_repo.machine,
            self.checkout,
            &["rev-parse", "--git-common-dir"],
        )?);
        let own =
            git::output(self.host_repo.machine, self.checkout, &["config", "--type=path", "lfs.storage"]);
        Ok([self.host_repo.path.join("lfs"), git_folder.join(own.as_deref().unwrap_or("lfs"))])
    }

    /// Each pointer of a commit, with its content's id, and the file that holds that if there is one.
    fn contents(&self, commit: &str) -> Result<Vec<(String, String, Option<Utf8PathBuf>)>> {
        let pointers = self.pointers(commit);
        let stores = if pointers.is_empty() { Vec::new() } else { self.stores()?.to_vec() };
        let find = |oid: &str| stores.iter().map(|store| place(store, oid)).find(|file| file.is_file());
        Ok(pointers.into_iter().map(|(path, oid)| (path, oid.clone(), find(&oid))).collect())
    }

    /// The user's settings for the filter. With none, their own checkout has pointers too.
    fn filter(&self) -> String {
        git::output(
            self.host_repo.machine,
            self.checkout,
            &["config", "-z", "--get-regexp", r"^filter\.lfs\."],
        )
        .unwrap_or_default()
    }

    /// Fetches what a commit needs from a server, unless the checkout has it all.
    pub fn download(&self, remote: &Remote, commit: &str) -> Result<()> {
        if remote.token.is_some()
            && self.contents(commit)?.iter().any(|(.., file)| file.is_none())
            && !self.filter().is_empty()
        {
            self.host_repo.run(&["lfs", "fetch", &remote.url, commit], Some(remote))?;
        }
        Ok(())
    }

    /// Replaces the pointers of a new clone with their content, and gives it the user's filter.
    pub fn fill(&self, clone: &Utf8Path, commit: &str) -> Result<()> {
        let git = |args: &[&str]| self.host_repo.in_clone(clone, args);
        let filter = self.filter();
        if filter.is_empty() {
            return Ok(());
        }
        for (name, value) in filter.split('\0').filter_map(|entry| entry.split_once('\n')) {
            git(&["config", name, value])?;
        }
        let filtered = git(&["ls-files", "-z", ":(attr:filter=lfs)"])?;
        let (filtered, inside): (BTreeSet<_>, _) = (filtered.split('\0').collect(), paths::resolve(clone)?);
        let mut filled = Vec::new();
        for (path, _, content) in self.contents(commit)? {
            let file = paths::resolve(&clone.join(&path))?;
            if let Some(content) =
                content.filter(|_| filtered.contains(&*path) && paths::is_within(&file, &inside))
            {
                io::copy(&mut fs_err::File::open(content)?, &mut fs_err::File::create(file)?)?;
                filled.push(path);
            }
        }
        // The filter then stores each in the clone, and git sees no change.
        for paths in filled.chunks(MOST_ARGUMENTS) {
            git(&["update-index", "--"]
                .into_iter()
                .chain(paths.iter().map(String::as_str))
                .collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Copies the content that an agent has added to `records/lfs` and to the host repository. Gives the copies.
    pub fn take(&self, clone: &Utf8Path, base: &str, records: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let found = walkdir::WalkDir::new(clone.join(".git/lfs/objects")).max_depth(3).into_iter().flatten();
        let found = found.filter(|entry| entry.file_type().is_file());
        let found: Vec<_> = found.filter_map(|entry| paths::utf8(entry.into_path()).ok()).collect();
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let (known, mut taken): (BTreeSet<_>, _) = (self.pointers(base).into_values().collect(), Vec::new());
        for file in found {
            let oid = file.file_name().unwrap_or_default();
            // What does not hash to its name is corrupt, or a link to a file of the host.
            if !known.contains(oid) && oid_of(&file)? == oid {
                let kept = place(&records.join("lfs"), oid);
                copy_object(&file, &kept)?;
                copy_object(&kept, &place(&self.host_repo.path.join("lfs"), oid))?;
                taken.push(kept);
            }
        }
        Ok(taken)
    }

    /// Whether `tip` adds a pointer whose content is nowhere.
    pub fn lacks_content(&self, base: &str, tip: &str) -> Result<bool> {
        let lacking: Vec<_> = self.contents(tip)?.into_iter().filter(|(.., file)| file.is_none()).collect();
        let known: BTreeSet<_> =
            lacking.iter().take(1).flat_map(|_| self.pointers(base).into_values()).collect();
        Ok(lacking.iter().any(|(_, oid, _)| !known.contains(oid)))
    }

    /// Gives the remote what [`Self::take`] took.
    pub fn send(&self, remote: &Remote, objects: &[Utf8PathBuf]) -> Result<()> {
        for objects in objects.chunks(MOST_ARGUMENTS) {
            let oids: Vec<_> = objects.iter().filter_map(|file| file.file_name()).collect();
            if remote.token.is_some() {
                self.host_repo
                    .run(&[&["lfs", "push", "--object-id", &remote.url], &oids[..]].concat(), Some(remote))?;
                continue;
            }
            let [_, own] = self.stores()?;
            for (file, oid) in objects.iter().zip(oids).filter(|(_, oid)| !place(&own, oid).exists()) {
                copy_object(file, &place(&own, oid))?;
            }
        }
        Ok(())
    }
}
