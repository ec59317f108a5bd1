//! Brings what a person already has under a manifest.
//!
//! It only copies into the repository. The apply that follows takes the originals over.

mod clients;
mod dialect;
mod documents;
mod dotfile;
mod instructions;
mod plugins;
mod servers;
pub(crate) mod start;

use std::collections::HashSet;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::base::skipped::{self, Skipped};
use crate::base::{codes, git, limits, paths, platform};
use crate::clients::{Client, Kind, embedded, homes_of};
use crate::engine::fanout;
use crate::engine::model::{Mode, Slot};
use crate::engine::plan::Change;
use crate::engine::source::customer_notes;
use crate::engine::state::{Grant, Ledger};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::{Draft, line, prop};
use crate::engine::workspace::{AdoptedItem, Declaration, Workspace};
use crate::services::secrets::{self, file_scan};

/// The repository's folder for what every client shares, in Claude Code's layout.
const SHARED: &str = "agent";
/// Its folder for what stays in its own format and place.
const VERBATIM: &str = "home";
/// What tools make, and make again.
const LITTER: &[Skipped] = &[Skipped::Git, Skipped::Installed, Skipped::Litter];

pub(crate) struct Adoption<'a> {
    workspace: &'a Workspace,
    declaration: &'a Declaration,
    clients: Vec<Arc<Client>>,
    /// The workspace's, on which the folders of defined clients move too.
    machine: Machine,
    ledger: Ledger,
    /// The paths that the user named. None means all of the agent setup.
    wanted: Vec<Utf8PathBuf>,
    known_secrets: Vec<String>,
    draft: Draft,
    /// What fan-out will write, by kind and name.
    shared: HashSet<(Kind, String)>,
    /// Children for the `fanout` of the shared folder.
    fanout_children: Vec<String>,
    needs_override: bool,
    /// The manifest is on a remote, so other machines may follow it.
    has_followers: bool,
    /// This machine got the repository from there.
    is_follower: bool,
    /// The places in documents that were copied, by spelled path.
    parts: HashSet<(String, Slot)>,
    /// The settings of the plugins that have become sources.
    switched_off: Vec<Vec<String>>,
    /// What those plugins were running already.
    pub grants: Vec<Grant>,
    pub edits: Edits,
    /// What is written first, and kept out of the history.
    pub unrecorded: Edits,
    pub taken: Vec<AdoptedItem>,
    pub remarks: Vec<Diagnostic>,
}

/// A file below the top of what is being copied; the name is empty for the top itself.
struct Original {
    name: String,
    bytes: Vec<u8>,
    mode: Mode,
}

/// The built-in clients and then the defined ones. Those that ctrl was run against come first, and get the places
/// that several read.
fn ranked_clients(defined: &[Arc<Client>]) -> Vec<Arc<Client>> {
    let mut clients = fanout::known(defined);
    clients.sort_by_cached_key(|client| {
        let builtin = embedded::client(client.name());
        let is_checked = builtin.as_ref().unwrap_or(client).checked().is_some();
        (builtin.is_none(), !is_checked, builtin.and_then(|client| client.rank), client.name().to_owned())
    });
    clients
}

/// Whether the repository began as a clone that held the manifest.
fn is_clone(Workspace { machine, scope, .. }: &Workspace) -> bool {
    let log = git::output(machine, &scope.root, &["reflog", "--format=%gs", "HEAD"]).unwrap_or_default();
    log.lines().last().is_some_and(|first| first.starts_with("clone:"))
}

impl<'a> Adoption<'a> {
    /// Works out all that adopting would write. `edits` may hold a new manifest.
    pub fn prepare(
        workspace: &'a Workspace,
        declaration: &'a Declaration,
        edits: Edits,
        wanted: Vec<Utf8PathBuf>,
    ) -> Result<Self, Failure> {
        let manifest = &workspace.scope.manifest;
        let pushed = git::output(
            &workspace.machine,
            &workspace.scope.root,
            &["rev-list", "-1", "--remotes", "--", manifest.as_str()],
        );
        let has_followers = pushed.is_ok_and(|commit| !commit.is_empty());
        let mut adoption = Self {
            workspace,
            declaration,
            clients: ranked_clients(&declaration.catalogue.defined),
            machine: workspace.machine.with_homes(homes_of(&declaration.catalogue.defined)),
            ledger: Ledger::load(&workspace.store, &workspace.scope)?.ledger,
            wanted,
            known_secrets: secrets::known_values(&workspace.machine),
            draft: Draft::new(manifest.clone(), edits.text(manifest)?)?,
            shared: declaration.catalogue.items.iter().map(|item| (item.kind, item.name.clone())).collect(),
            fanout_children: Vec::new(),
            needs_override: false,
            has_followers,
            is_follower: has_followers && is_clone(workspace),
            parts: HashSet::new(),
            switched_off: Vec::new(),
            grants: Vec::new(),
            edits,
            unrecorded: Edits::default(),
            taken: Vec::new(),
            remarks: Vec::new(),
        };
        adoption.plugins()?;
        let places = adoption.agent_setup()?;
        let plugins = adoption.plugins_folder();
        for path in adoption.wanted.clone().into_iter().filter(|path| *path != plugins) {
            adoption.named_path(&path, &places)?;
        }
        if adoption.draft.text != adoption.edits.text(manifest)? {
            adoption.edits.put(manifest.clone(), adoption.draft.text.clone(), None);
        }
        adoption.keep_secrets_from_history()?;
        Ok(adoption)
    }

    /// Whether a conflict is only between an original and what was made of it.
    pub fn covers(&self, change: &Change) -> bool {
        if change.slot.is_shared() {
            return self.parts.contains(&(change.path.clone(), change.slot.clone()));
        }
        let path = self.workspace.scope.stored_path(&change.path);
        let is_link_above = |taken: &AdoptedItem| path.is_symlink() && paths::is_within(&taken.from, &path);
        self.taken.iter().any(|taken| paths::is_within(&path, &taken.from) || is_link_above(taken))
    }

    fn root(&self) -> &'a Utf8Path {
        &self.workspace.scope.root
    }

    fn display_path(&self, path: &Utf8Path) -> String {
        self.workspace.scope.display_path(path)
    }

    fn is_wanted(&self, path: &Utf8Path) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|wanted| paths::is_within(path, wanted))
    }

    /// Whether ctrl has written this whole file, or a link above it.
    fn is_managed(&self, path: &Utf8Path) -> bool {
        let is_whole =
            |path| self.ledger.at(&self.display_path(path)).iter().any(|entry| entry.slot == Slot::Whole);
        path.ancestors().any(is_whole)
    }

    fn leave(&mut self, what: impl std::fmt::Display, reason: impl std::fmt::Display) {
        self.remarks
            .push(Diagnostic::warning(codes::ADOPT_LEFT, format!("{what} is left where it is: {reason}")));
    }

    fn took(&mut self, from: &Utf8Path, key: &[String], to: &Utf8Path) {
        self.taken.push(AdoptedItem { from: from.to_owned(), key: key.to_vec(), to: to.to_owned() });
    }

    /// The files at or below `top` that are not ctrl's, with links followed. `None`, with a remark,
    /// if any cannot be copied: half a skill is of no use.
    fn read(&mut self, top: &Utf8Path) -> Result<Option<Vec<Original>>> {
        if paths::is_within(&paths::resolve(top)?, self.root()) {
            if !self.is_managed(top) && !self.declaration.uses(&paths::resolve(top)?) {
                self.leave(
                    self.display_path(top),
                    "it leads into the repository already; name it in the manifest",
                );
            }
            return Ok(None);
        }
        let (mut files, mut total) = (Vec::new(), 0);
        let walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !skipped::is_any(entry.file_name(), LITTER)) {
            let original =
                entry.map_err(|error| error.to_string()).and_then(|entry| self.original(top, entry));
            total += original.iter().flatten().map(|file| file.bytes.len() as u64).sum::<u64>();
            let too_large = || format!("it is larger than {} MiB", limits::TEXT_BYTES >> 20);
            match original
                .and_then(|file| if total > limits::TEXT_BYTES { Err(too_large()) } else { Ok(file) })
            {
                Ok(file) => files.extend(file),
                Err(reason) => {
                    self.leave(self.display_path(top), reason);
                    return Ok(None);
                }
            }
        }
        Ok(Some(files).filter(|files| !files.is_empty()))
    }

    fn original(&self, top: &Utf8Path, entry: walkdir::DirEntry) -> Result<Option<Original>, String> {
        let (is_file, bits) =
            (entry.file_type().is_file(), entry.path().metadata().map_or(0, |found| platform::mode(&found)));
        let path = paths::utf8(entry.into_path()).map_err(|problem| problem.message)?;
        let has_own_keys = path != top && !self.ledger.at(&self.display_path(&path)).is_empty();
        if !is_file || has_own_keys || self.is_managed(&path) {
            return Ok(None);
        }
        let bytes = paths::read_limited(&path, limits::TEXT_BYTES)
            .map_err(|problem| problem.message)?
            .unwrap_or_default();
        let name = paths::below(&path, top).unwrap_or_default().to_owned();
        let is_linked = paths::resolve(&path).is_ok_and(|real| real != path);
        let notes =
            (is_linked && customer_notes::leads_to_customers(&path)).then(|| "is a customer's".to_owned());
        if let Some(reason) = notes.or_else(|| file_scan::secret_in(&path, &bytes, &self.known_secrets)) {
            return Err(format!("{} {reason}", if name.is_empty() { "it" } else { &name }));
        }
        Ok(Some(Original {
            name,
            bytes,
            mode: Mode::Like { executable: bits & 0o100 != 0, private: bits & 0o077 == 0 },
        }))
    }

    /// Copies `files` from `from` to `to`, unless the repository has other content there.
    fn copy(&mut self, from: &Utf8Path, to: &Utf8Path, files: Vec<Original>) -> Result<bool> {
        let mut new = Vec::new();
        for file in files {
            let path = paths::join(to, &file.name);
            match self.edits.bytes(&path)? {
                None => new.push((path, file)),
                Some(bytes) if bytes == file.bytes => {}
                Some(_) => {
                    self.leave(
                        self.display_path(from),
                        format!("it differs from {}", self.workspace.scope.display_source(&path)),
                    );
                    return Ok(false);
                }
            }
        }
        new.into_iter().for_each(|(path, file)| self.edits.put(path, file.bytes, Some(file.mode)));
        self.took(from, &[], to);
        Ok(true)
    }

    /// Where a file of the home goes in the repository. Without its dot, `.gitignore` does not act there.
    fn verbatim(&self, written: &str) -> String {
        let rest = crate::base::machine::below_tilde(written).unwrap_or(written);
        format!("{VERBATIM}/{}", rest.trim_start_matches(['/', '.']))
    }

    /// Adds `kind "written" from="…"` to the manifest, unless it is there.
    fn declare(&mut self, kind: &str, written: &str, from: &str, more: &str) -> Result<(), Failure> {
        let is_same = |node: &&crate::syntax::kdl::Node| {
            (&*node.name, node.arg(0), node.text("from")) == (kind, written, Some(from))
        };
        if !self.draft.all().iter().any(is_same) {
            self.draft.append(&[&line(kind, [written]), &prop("from", from), more].concat())?;
        }
        Ok(())
    }

    /// Notes an item for fan-out. The user's own wins over a module's of the same name.
    fn share(&mut self, kind: Kind, name: &str) {
        let own = self.root().join(SHARED);
        let mut items = self.declaration.catalogue.items.iter();
        self.needs_override |= items.any(|item| {
            item.kind == kind && item.name.eq_ignore_ascii_case(name) && !paths::is_within(&item.source, &own)
        });
        self.shared.insert((kind, name.to_owned()));
    }

    /// Whether adopting an item would change what other machines get under its name. It is then left, with a remark.
    /// `to` is the file or folder of its own that the repository would keep it in.
    fn is_taken_elsewhere(&mut self, kind: Kind, name: &str, from: &Utf8Path, to: Option<&Utf8Path>) -> bool {
        let mut items = self
            .declaration
            .catalogue
            .items
            .iter()
            .filter(|item| item.kind == kind && item.name.eq_ignore_ascii_case(name));
        let is_taken =
            self.has_followers && !to.is_some_and(|to| self.edits.occupies(to)) && items.next().is_some();
        if is_taken {
            let what = format!("the {} `{name}` of {}", kind.noun(), self.display_path(from));
            self.leave(what, "the repository has another of that name, which your other machines use");
        }
        is_taken
    }

    /// Keeps fan-out's item of this name from a client that has its own.
    fn keep_apart(&mut self, kind: Kind, name: &str, client: &Client) {
        if self.shared.contains(&(kind, name.to_owned())) {
            self.fanout_children
                .push(line("exclude", [format!("{}:{name}", kind.noun())]) + &prop("for", client.name()));
        }
    }

    /// Makes sure of a `fanout` of the shared folder, for these clients.
    fn declare_fanout(&mut self, clients: &[&str]) -> Result<(), Failure> {
        let is_chosen =
            |name: &&str| self.declaration.catalogue.views.iter().any(|got| got.client.name() == *name);
        let missing: Vec<_> = clients.iter().copied().filter(|name| !is_chosen(name)).collect();
        if !missing.is_empty() {
            self.draft.append(&line("clients", missing))?;
        }
        let find = |draft: &Draft| {
            draft
                .nodes
                .iter()
                .find(|node| node.name == "fanout" && node.text("from") == Some(SHARED))
                .cloned()
        };
        if find(&self.draft).is_none() {
            self.draft.append(&format!("fanout{}", prop("from", SHARED)))?;
        }
        if !self.edits.occupies(&self.root().join(SHARED)) {
            self.edits.put(self.root().join(SHARED).join(start::KEEP), "", None);
        }
        if let Some(node) =
            find(&self.draft).filter(|node| self.needs_override && node.prop("override").is_none())
        {
            self.draft.extend(&node, "override=#true")?;
        }
        for child in std::mem::take(&mut self.fanout_children) {
            if let Some(node) = find(&self.draft).filter(|node| !node.written().contains(&child)) {
                self.draft.add_child(&node, &child)?;
            }
        }
        Ok(())
    }
}
