//! What the lowest layer must know of the clients: which variables move their folders, and which of their files are
//! private. `build.rs` takes it from `clients/`, so a hook pays nothing to know it of every client.

use std::sync::{PoisonError, RwLock};

use serde::{Deserialize, Serialize};

use crate::base::machine::{Machine, Movable, below_tilde, movable};

pub(crate) struct Shipped {
    pub homes: &'static [Movable],
    /// Other variables that lead a client out of the home.
    pub config_variables: &'static [&'static str],
    files: &'static [(Class, &'static str)],
}

pub(crate) static SHIPPED: Shipped = include!(concat!(env!("OUT_DIR"), "/client_files.rs"));

/// The private files of the clients that manifests define, and those that a variable has moved.
///
/// This is global because the question is asked of a bare path, from everywhere. It only ever grows, so one
/// manifest cannot make another's files less private.
static DEFINED: RwLock<Vec<(Class, String)>> = RwLock::new(Vec::new());

/// Why a client's file is private.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Class {
    Credentials,
    /// Settings in which people also keep credentials.
    PrivateSettings,
    /// The client's own notes, with accounts and tokens among them.
    RuntimeState,
}

/// Makes the files of a defined client private for the rest of this process.
pub(crate) fn add(files: &[(Class, String)]) {
    let mut defined = DEFINED.write().unwrap_or_else(PoisonError::into_inner);
    for file in files {
        if !defined.contains(file) {
            defined.push(file.clone());
        }
    }
}

/// Makes the clients' files private also where this machine's variables have moved them.
pub(crate) fn add_moved(machine: &Machine) {
    if machine.movable().all(|home| machine.var(&home.variable).is_none()) {
        return;
    }
    let defined = DEFINED.read().unwrap_or_else(PoisonError::into_inner).clone();
    let files =
        SHIPPED.files.iter().copied().chain(defined.iter().map(|(class, written)| (*class, &**written)));
    let moved = |(class, written)| {
        let rest = below_tilde(written)?;
        let path = machine.in_home(rest);
        (path != machine.home.join(rest)).then(|| (class, path.iter().collect::<Vec<_>>().join("/")))
    };
    add(&files.filter_map(moved).collect::<Vec<_>>());
}

/// Whether `holds` for any file of this class, as a client's file spells it.
pub(crate) fn any(class: Class, holds: impl Fn(&str) -> bool) -> bool {
    let defined = DEFINED.read().unwrap_or_else(PoisonError::into_inner);
    let defined = defined.iter().map(|(class, written)| (*class, written.as_str()));
    SHIPPED.files.iter().copied().chain(defined).any(|(other, written)| other == class && holds(written))
}

/// Whether a file of this class has this name, in a folder of this name.
///
/// A file that is listed with no folder but `~` counts in any. A folder's leading dot is ignored, since a dotfiles
/// repository drops it.
pub(crate) fn has(class: Class, name: &str, folder: &str) -> bool {
    let is_folder = |own: &str| {
        own == "~" || own.trim_start_matches('.').eq_ignore_ascii_case(folder.trim_start_matches('.'))
    };
    any(class, |written| {
        let mut upward = written.rsplit('/');
        upward.next().is_some_and(|own| own.eq_ignore_ascii_case(name)) && upward.next().is_none_or(is_folder)
    })
}
