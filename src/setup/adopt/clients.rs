//! Finds a home's agent setup in the places that the clients' descriptions name, so that runtime
//! state, which is in none of them, is never looked at.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Adoption, SHARED};
use crate::base::diagnostic::{Failure, Result};
use crate::base::machine::{Machine, below_tilde};
use crate::base::paths;
use crate::clients::{Client, Kind, Place, client_folder};

/// Several clients read it, so it is no sign of any one.
pub(super) const COMMON_FOLDER: &str = "~/.agents";

/// One place that a client reads.
pub(super) struct ClientPath<'c> {
    pub client: &'c Client,
    pub kind: Kind,
    pub about: &'c Place,
    /// Up to the name of an item.
    pub written: &'c str,
    /// What follows that name, such as `.agent.md`.
    pub ending: &'c str,
    pub path: Utf8PathBuf,
}

/// The clients' folders, and the places in them.
pub(super) struct Searched {
    pub folders: Vec<Utf8PathBuf>,
    pub places: Vec<Utf8PathBuf>,
}

pub(super) fn children(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let entries = paths::if_present(fs_err::read_dir(folder))?.into_iter().flatten();
    let mut found = entries.map(|entry| paths::utf8(entry?.path())).collect::<Result<Vec<_>>>()?;
    // Codex keeps its own skills in `.system`.
    found.retain(|path| !path.file_name().unwrap_or_default().starts_with('.'));
    found.sort();
    Ok(found)
}

/// Every place in the home that a client reads, its own and other clients'.
pub(super) fn places_of<'c>(client: &'c Client, machine: &Machine) -> Vec<ClientPath<'c>> {
    let place = |kind, about, written: &'c str, pattern: &'c str| {
        let written = written.split("/*").next().unwrap_or(written);
        let (ending, path) = (
            pattern.rsplit_once('*').unwrap_or_default().1,
            machine.in_home(below_tilde(written).unwrap_or(written)),
        );
        ClientPath { client, kind, about, written, ending, path }
    };
    let usual = Kind::all().flat_map(|kind| client.paths(kind, false));
    let mut places: Vec<_> =
        usual.map(|(about, written)| place(about.kind, about, written, written)).collect();
    for (kind, written) in &client.adopt.other_places {
        let own = |kind| client.paths(kind, false).find(|(about, _)| !about.is_foreign);
        let first = own(*kind).or_else(|| Kind::all().find_map(own));
        places.extend(first.map(|(about, pattern)| place(*kind, about, written, pattern)));
    }
    places.retain(|place| place.about.key.is_none() || place.kind != Kind::Instructions);
    places
}

impl Adoption<'_> {
    pub(super) fn at_home(&self, written: &str) -> Utf8PathBuf {
        self.machine.in_home(below_tilde(written).unwrap_or(written))
    }

    fn is_declared(&self, client: &Client) -> bool {
        self.declaration.catalogue.views.iter().any(|view| view.client.name() == client.name())
    }

    pub(super) fn agent_setup(&mut self) -> Result<Searched, Failure> {
        let mut clients = self.clients.clone();
        // A place that several read counts for one that the manifest has chosen already.
        clients.sort_by_key(|client| !self.is_declared(client));
        let mut seen = HashSet::new();
        let mut places: Vec<_> = clients.iter().flat_map(|client| places_of(client, &self.machine)).collect();
        places.retain(|place| {
            !place.about.is_foreign && seen.insert((place.kind.min(Kind::Hook), place.written))
        });
        let mut present: Vec<_> = places.iter().filter(|place| place.path.exists()).collect();
        // The others are compared with what is in the sources' own format.
        present.sort_by_key(|place| !place.client.is_native());
        self.attempt(|adoption| adoption.skills(&present))?;
        self.attempt(|adoption| adoption.instructions_above(&places))?;
        for of_client in present.chunk_by(|a, b| a.client.name() == b.client.name()) {
            self.attempt(|adoption| adoption.match_hooks(of_client))?;
            of_client.iter().try_for_each(|place| self.attempt(|adoption| adoption.place(place, &places)))?;
        }
        let extras = self.extras();
        for written in &extras {
            if self.at_home(written).exists() && self.is_wanted(&self.at_home(written)) {
                self.attempt(|adoption| adoption.dotfile(written))?;
            }
        }
        self.attempt(Self::mentions)?;
        let folders: BTreeSet<_> = places.iter().map(|place| client_folder(place.written)).collect();
        let folders: Vec<_> = folders.into_iter().map(|folder| self.at_home(folder)).collect();
        self.attempt(|adoption| adoption.trees(&folders, &places))?;
        self.attempt(Self::named_trees)?;

        let mut names = self.clients_in_use(&clients, &places);
        for client in clients
            .iter()
            .filter(|client| self.is_declared(client) || names.contains(&client.name()))
            .collect::<Vec<_>>()
        {
            self.attempt(|adoption| Ok(adoption.match_plugin_hooks(client)?))?;
        }
        self.declare_exceptions();
        let shared = self.root().join(SHARED);
        if self.taken.iter().any(|taken| paths::is_within(&taken.to, &shared))
            || !self.fanout_children.is_empty()
        {
            let has_none = names.is_empty() && self.declaration.catalogue.views.is_empty();
            let common = places.iter().find(|place| client_folder(place.written) == COMMON_FOLDER);
            names.extend(common.filter(|_| has_none).map(|place| place.client.name()));
            self.declare_fanout(&names)?;
        }
        let extras = extras.iter().map(|written| self.at_home(written));
        Ok(Searched {
            folders,
            places: places.iter().map(|place| place.path.clone()).chain(extras).collect(),
        })
    }

    fn place(&mut self, place: &ClientPath, places: &[ClientPath]) -> Result<(), Failure> {
        match place.kind {
            Kind::Rule | Kind::Command | Kind::Agent => self.texts(place),
            _ if !self.is_wanted(&place.path) || self.is_managed(&place.path) => Ok(()),
            Kind::Instructions => self.instructions(place, places),
            Kind::Server => self.servers(place),
            Kind::Hook | Kind::Permission | Kind::Setting => self.settings(place, places),
            Kind::Skill => Ok(()),
        }
    }

    /// The clients that have given something, from a place that is theirs alone.
    fn clients_in_use<'c>(&self, clients: &'c [Arc<Client>], places: &[ClientPath]) -> Vec<&'c str> {
        let is_taken = |path: &Utf8Path| self.taken.iter().any(|taken| paths::is_within(&taken.from, path));
        let has_given = |client: &&Arc<Client>| {
            let mut own = places.iter().filter(|place| place.client.name() == client.name());
            self.in_use.contains(client.name())
                || own.any(|place| client_folder(place.written) != COMMON_FOLDER && is_taken(&place.path))
        };
        clients.iter().filter(has_given).map(|client| client.name()).collect()
    }

    /// What people write for one client, and fan-out does not.
    pub(super) fn extras(&self) -> BTreeSet<String> {
        self.clients.iter().flat_map(|client| client.adopt.extras.clone()).collect()
    }
}
