//! Git sources: resolved once, locked by commit and content hash, and verified at each use.

mod address;
mod lock;
mod patched_sections;
mod repository;
mod sweep;
mod tree;
pub(crate) mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

pub(crate) use address::{Address, SPEC, check_name, is_local};
pub(crate) use lock::{Lock, Locked};
pub(crate) use patched_sections::ChangedSection;
pub(crate) use repository::read_objects;
pub(crate) use tree::{Tree, display_path};

use crate::base::diagnostic::{Diagnostic, Origin, Result, did_you_mean};
use crate::base::digest::Digest;
use crate::base::machine::Machine;
use crate::base::scope::Scope;
use crate::base::{codes, paths};
use crate::engine::state::{Grant, Revision, Trust};
use crate::syntax::kdl::Node;
use repository::Repository;

/// What a command allows and asks of the sources.
#[derive(Clone, Default)]
pub(crate) struct Request {
    pub locked: bool,
    pub offline: bool,
    /// Resolves these again, or with no names, all.
    pub refresh: Option<Vec<String>>,
    /// Records the text that patches replace as it is now.
    pub accepts_patches: bool,
    /// The user has just typed the address, so a local one needs no trust.
    pub is_typed: bool,
    /// Uses these revisions in the place of the locked ones, and leaves the lock as it is.
    pub held: BTreeMap<String, Revision>,
}

/// A source whose content is in the cache, as the lock has it.
pub(crate) struct Mount {
    pub name: String,
    pub origin: Origin,
    pub locked: Locked,
    pub tree: Tree,
    accepts_hidden: bool,
}

impl Mount {
    /// Warns of hidden characters in the files that are used.
    pub fn hidden_text(&self, is_used: impl Fn(&Utf8Path) -> bool) -> Option<Diagnostic> {
        if self.accepts_hidden {
            return None;
        }
        let found = self.tree.hidden().into_iter().filter(|(file, _)| is_used(&self.tree.top.join(file)));
        let found: Vec<_> = found.map(|(file, place)| format!("@{}/{file}:{place}", self.name)).collect();
        let more = if found.len() > 1 { format!(", and {} more", found.len() - 1) } else { String::new() };
        let warning = Diagnostic::warning(
            codes::SOURCE_HIDDEN_UNICODE,
            format!("a model reads what you cannot see in {}{more}", found.first()?),
        );
        let hint = "look at the bytes; if they are harmless, give the source accept-hidden=#true";
        Some(warning.hint(hint).details(found).at(&self.origin))
    }
}

/// All that loading a manifest has found out about its sources.
#[derive(Default)]
pub(crate) struct Resolved {
    pub mounts: Vec<Arc<Mount>>,
    /// Local sources of a project, which are not read until they are trusted.
    pub withheld: Vec<(String, Origin)>,
    pub grants: Vec<Grant>,
    /// Sections that have changed under a patch.
    pub moved: Vec<ChangedSection>,
    /// The lock as it is and as it should be, if it was needed.
    locks: Option<(Lock, Lock)>,
    declared: BTreeMap<String, (Address, Origin)>,
    /// For each source, the grants that hold.
    pub allowed: BTreeMap<String, BTreeSet<Digest>>,
    /// The sources with something that is not trusted.
    pub denied: BTreeSet<String>,
}

impl Resolved {
    pub fn mount(&self, name: &str) -> Option<&Arc<Mount>> {
        self.mounts.iter().find(|mount| mount.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    pub fn lock_before(&self) -> Option<&Lock> {
        self.locks.as_ref().map(|(before, _)| before)
    }

    /// The lock as it should be, if it is not.
    pub fn changed_lock(&self) -> Option<&Lock> {
        self.locks.as_ref().filter(|(before, after)| before != after).map(|(_, after)| after)
    }
}

/// The sources of one loading of a manifest. Until one is declared, it touches nothing.
pub(crate) struct Remotes<'a> {
    machine: &'a Machine,
    scope: &'a Scope,
    pub request: Request,
    cache: OnceLock<Utf8PathBuf>,
    trust: OnceLock<Result<Option<Trust>>>,
    resolved: Mutex<Resolved>,
}

impl<'a> Remotes<'a> {
    pub fn new(machine: &'a Machine, scope: &'a Scope) -> Self {
        let (cache, trust) = (OnceLock::new(), OnceLock::new());
        Self { machine, scope, request: Request::default(), cache, trust, resolved: Mutex::default() }
    }

    fn resolved(&self) -> MutexGuard<'_, Resolved> {
        self.resolved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cache(&self) -> &Utf8Path {
        self.cache.get_or_init(|| {
            let folder = self.machine.cache_folder().join(tree::SOURCES);
            paths::resolve(&folder).unwrap_or(folder)
        })
    }

    /// Goes by `lock`, and not by the one on disk.
    pub fn assume_lock(&self, lock: Lock) {
        self.resolved().locks = Some((lock.clone(), lock));
    }

    fn with_lock<T>(&self, work: impl FnOnce(&mut Lock) -> T) -> Result<T> {
        let mut resolved = self.resolved();
        let locks = match resolved.locks.take() {
            Some(locks) => locks,
            None => Lock::load(self.scope).map(|lock| (lock.clone(), lock))?,
        };
        Ok(work(&mut resolved.locks.insert(locks).1))
    }

    /// Makes a `source` node's content available, fetching it if need be.
    pub fn declare(&self, node: &Node) -> Result<()> {
        let name = node.arg(0);
        check_name(name)?;
        if self.top_of(&node.origin.file.path).is_some() {
            return Err(Diagnostic::error(codes::SOURCE_NESTED, "a source cannot declare sources")
                .hint("copy this line to your own manifest, and use only the other modules of the source"));
        }
        let address = Address::of(node);
        let earlier =
            self.resolved().declared.insert(name.to_owned(), (address.clone(), node.origin.clone()));
        match earlier {
            Some((same, _)) if same == address => return Ok(()),
            Some((_, first)) => {
                let message = format!("the source `{name}` is declared twice");
                let problem = Diagnostic::error(codes::SOURCE_NAME, message).hint("rename one");
                return Err(problem.label(&first, "first").label(&node.origin, "again"));
            }
            None => address.check()?,
        }
        let needs_trust = self.scope.is_project && !self.request.is_typed && is_local(&address.git);
        if needs_trust && !self.allows_local(name, &address, node)? {
            self.resolved().withheld.push((name.to_owned(), node.origin.clone()));
            return Ok(());
        }
        let (mut locked, mut tree) = self.obtain(name, address, node)?;
        self.with_lock(|lock| lock.sources.insert(name.to_owned(), locked.clone()))?;
        if let Some(Revision { commit, hash }) = self.request.held.get(name).cloned() {
            locked = Locked { commit, hash, ..locked };
            let url = locked.address().url(self.machine, paths::parent(&node.origin.file.path));
            tree = self.tree(name, &locked, || {
                Repository::open(self.machine, self.cache(), name, &url, self.request.offline)
            })?;
        }
        sweep::mark(&tree.top, self.machine);
        let (origin, accepts_hidden) = (node.origin.clone(), node.flag("accept-hidden"));
        let mount = Mount { name: name.to_owned(), origin, locked, tree, accepts_hidden };
        self.resolved().mounts.push(Arc::new(mount));
        Ok(())
    }

    fn obtain(&self, name: &str, address: Address, node: &Node) -> Result<(Locked, Tree)> {
        let url = address.url(self.machine, paths::parent(&node.origin.file.path));
        let open = || Repository::open(self.machine, self.cache(), name, &url, self.request.offline);
        let is_refreshed = (self.request.refresh.as_ref())
            .is_some_and(|names| names.is_empty() || names.iter().any(|wanted| wanted == name));
        let lock_name = self.scope.display_source(&Lock::path(self.scope));
        match self.with_lock(|lock| lock.sources.get(name).cloned())? {
            Some(locked) if !is_refreshed && locked.address() != address => {
                let message = format!("{lock_name} has `{name}` from {}", locked.address());
                Err(Diagnostic::error(codes::LOCK_MISMATCH, message)
                    .hint(format!("`ctrl update {name}` moves the lock to what the manifest says now")))
            }
            Some(locked) if !is_refreshed => {
                let tree = self.tree(name, &locked, open)?;
                Ok((locked, tree))
            }
            None if self.request.locked || self.request.offline => {
                let message = format!("the source `{name}` is not in {lock_name}");
                Err(Diagnostic::error(codes::LOCK_MISSING, message)
                    .hint("run `ctrl apply` without --locked and --offline, and commit the lock"))
            }
            earlier => {
                let repository = open()?;
                let days = node.prop("min-age-days").and_then(|days| days.value.as_f64());
                let current = earlier.as_ref().filter(|earlier| earlier.address() == address);
                let commit = repository.resolve(&address, days, current.map(|locked| &*locked.commit))?;
                let tree = Tree::extract(&repository, &commit, &address, self.cache(), name)?;
                let mut locked = Locked::new(address, commit, tree.hash);
                if let Some(earlier) = earlier.filter(|earlier| !earlier.trusted.is_empty()) {
                    let revision = earlier.trusted_at.clone().unwrap_or_else(|| earlier.revision());
                    locked.trusted_at = Some(revision).filter(|revision| revision.hash != locked.hash);
                    locked.trusted = earlier.trusted;
                }
                Ok((locked, tree))
            }
        }
    }

    fn tree(
        &self,
        name: &str,
        locked: &Locked,
        open: impl FnOnce() -> Result<Repository<'a>>,
    ) -> Result<Tree> {
        if let Some(tree) = Tree::cached(self.cache(), name, locked.hash)? {
            return Ok(tree);
        }
        let repository = open()?;
        repository.require(&locked.commit)?;
        let tree = Tree::extract(&repository, &locked.commit, &locked.address(), self.cache(), name)?;
        if tree.hash != locked.hash {
            let message = format!("commit {:.12} of `{name}` does not have the locked hash", locked.commit);
            return Err(Diagnostic::error(codes::LOCK_HASH, message)
                .hint(format!("restore the lock from git, or read what `ctrl update {name}` brings")));
        }
        Ok(tree)
    }

    /// The content of an earlier lock entry of a mounted source.
    pub fn earlier_tree(machine: &Machine, scope: &Scope, mount: &Mount, locked: &Locked) -> Result<Tree> {
        let remotes = Remotes::new(machine, scope);
        locked.address().check()?;
        let url = locked.address().url(machine, paths::parent(&mount.origin.file.path));
        // An address that only the lock names is not one to contact.
        let is_offline = locked.git != mount.locked.git;
        remotes.tree(&mount.name, locked, || {
            Repository::open(machine, remotes.cache(), &mount.name, &url, is_offline)
        })
    }

    /// The folder that `@name` stands for.
    pub fn folder(&self, name: &str) -> Result<Utf8PathBuf> {
        let resolved = self.resolved();
        if let Some(mount) = resolved.mount(name) {
            return Ok(mount.tree.top.clone());
        }
        if resolved.declared.contains_key(name) {
            return Err(Diagnostic::error(
                codes::SOURCE_UNAVAILABLE,
                format!("the source `{name}` is not available"),
            ));
        }
        let usual = "declare it with `source`; write `./@…` for a file whose name starts with @";
        Err(Diagnostic::error(codes::SOURCE_UNKNOWN, format!("there is no source named `{name}`"))
            .hint(did_you_mean(name, resolved.names().chain(["root"])).unwrap_or_else(|| usual.to_owned())))
    }

    /// The top of the source that holds `path`, if one does.
    pub fn top_of<'p>(&self, path: &'p Utf8Path) -> Option<&'p Utf8Path> {
        paths::below(path, self.cache.get()?)?;
        tree::top_of(path)
    }

    pub fn mount_of(&self, path: &Utf8Path) -> Option<Arc<Mount>> {
        let name = self.top_of(path)?.file_name()?;
        self.resolved().mount(name).cloned()
    }

    pub fn finish(&self) -> Resolved {
        let mut resolved = std::mem::take(&mut *self.resolved());
        // `add` and `update` are rare, and it is they that leave trees behind.
        if self.request.refresh.is_some() {
            sweep::sweep(self.cache(), self.machine);
        }
        if let (Some((_, lock)), true) = (&mut resolved.locks, self.scope.is_project) {
            let is_whole = resolved.withheld.is_empty();
            for name in resolved.mounts.iter().filter(|_| is_whole).map(|mount| &mount.name) {
                let Some(locked) = lock.sources.get_mut(name) else { continue };
                // Whether an update may drop what was trusted is for the apply after it to decide.
                let has_lost =
                    self.request.refresh.is_some() && resolved.allowed.get(name) != Some(&locked.trusted);
                let is_waiting =
                    has_lost || resolved.denied.contains(name) || self.request.held.contains_key(name);
                if !is_waiting || locked.trusted_at.is_none() {
                    (locked.trusted, locked.trusted_at) = Default::default();
                }
                locked.trusted.extend(resolved.allowed.get(name).into_iter().flatten());
            }
        }
        resolved
    }
}
