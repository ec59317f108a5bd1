//! The project that notes, messages and conversations belong to.

mod lineage;
mod register;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

pub(crate) use lineage::Lineage;

use super::context;
use super::hud::projects;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{git, paths, platform};
use register::{Place, Register};

/// One checkout can hold the folders of several customers, and each is then a project of its own.
#[derive(Clone, Debug)]
pub(crate) struct Project {
    /// With links resolved. Worktrees have that of their main checkout.
    pub root: Utf8PathBuf,
    /// What its messages and review notes are kept under. It outlasts a rename.
    pub key: String,
    pub customer: Option<String>,
}

impl PartialEq for Project {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.customer) == (&other.key, &other.customer)
    }
}

impl Project {
    /// The project that is worked in, which is remembered.
    pub fn at(machine: &Machine, folder: &Utf8Path) -> Self {
        Self::found(machine, folder, true)
    }

    fn found(machine: &Machine, folder: &Utf8Path, adds: bool) -> Self {
        let folder = paths::resolve(folder).unwrap_or_else(|_| folder.to_owned());
        let root = root_of(machine, &folder);
        let key = || -> Result<String> {
            let register = Register::open(machine)?;
            let known = register.key_at(&root)?;
            let key = known.clone().map_or_else(|| register.new_key(&root), Ok)?;
            if known.is_none() && adds {
                register.settle(&key, &root)?;
            }
            let top = git::root_of(&folder).filter(|top| !paths::is_within(&machine.home, top));
            if let Some(top) = top.filter(|_| known.is_some() || adds) {
                let customer = context::customer_of(machine, top);
                let _ = register.note(&Place { folder: top.to_owned(), key: key.clone(), customer });
            }
            Ok(key)
        };
        // A client's sandbox may let nothing be written.
        let key = key().unwrap_or_else(|_| root.to_string());
        Self { root, key, customer: context::customer_of(machine, &folder) }
    }

    /// The project that had `folder` at a time. `None` if that folder is gone, and was never seen.
    pub fn that_had(machine: &Machine, folder: &Utf8Path, when: Timestamp) -> Option<Self> {
        let checkout = git::root_of(folder).filter(|top| !paths::is_within(&machine.home, top));
        let present = (folder.is_dir() || checkout.is_some()).then(|| Self::found(machine, folder, false));
        if is_older(folder, when) {
            return present;
        }
        let earlier = || {
            let register = Register::open(machine).ok()?;
            let place = register.place_around(&paths::resolve(folder).ok()?, when).ok()??;
            let root = register.root_of(&place.key).ok()?.unwrap_or_else(|| place.folder.clone());
            let moved = root.join(paths::below(folder, &place.folder).unwrap_or_default());
            let now = Some(Self::found(machine, &moved, false)).filter(|now| now.key == place.key);
            Some(Self { root, key: place.key, customer: now.and_then(|now| now.customer).or(place.customer) })
        };
        earlier().or(present)
    }
}

/// Where the project with this key is now, or was last.
pub(crate) fn root_for(machine: &Machine, key: &str) -> Utf8PathBuf {
    Register::open(machine)
        .and_then(|register| register.root_of(key))
        .ok()
        .flatten()
        .unwrap_or_else(|| key.into())
}

/// Whether a folder is there, and its checkout has been since `when`.
pub(crate) fn is_older(folder: &Utf8Path, when: Timestamp) -> bool {
    folder.is_dir() && born(git::root_of(folder).unwrap_or(folder)).is_none_or(|born| born <= when)
}

/// As [`root_of`], for a folder that may have been renamed, or a worktree that may have been removed.
pub(crate) fn root_today(machine: &Machine, folder: &Utf8Path) -> Utf8PathBuf {
    let earlier = (!folder.is_dir()).then(|| Project::that_had(machine, folder, machine.now)).flatten();
    earlier.map_or_else(|| root_of(machine, folder), |project| project.root)
}

fn born(folder: &Utf8Path) -> Option<Timestamp> {
    folder.metadata().ok()?.created().ok()?.try_into().ok()
}

/// What a folder keeps when it is renamed. Its number can be used again, but not with the same time of birth.
pub(crate) fn identity(folder: &Utf8Path) -> Option<String> {
    Some(format!("{} {}", platform::file_id(&folder.metadata().ok()?).1, born(folder)?.as_nanosecond()))
}

/// The checkout, or else the nearest folder with a manifest, or else the folder itself. A home that is kept in git
/// does not make one project of all that is in it.
fn root_of(machine: &Machine, folder: &Utf8Path) -> Utf8PathBuf {
    let is_project = |root: &Utf8Path| !paths::is_within(&machine.home, root);
    // A clone inside another checkout is a project of its own, unless shft has made it.
    let is_clone =
        |root: &&Utf8Path| root.join(".git").is_dir() && !paths::is_within(root, &machine.state_folder());
    let clone = git::root_of(folder).filter(is_clone).map(Utf8Path::to_owned);
    clone.or_else(|| projects::root_of(folder, machine)).filter(|root| is_project(root)).unwrap_or_else(
        || {
            let mut above = folder.ancestors().take_while(|root| is_project(root));
            above.find(|root| root.join(PROJECT_MANIFEST).is_file()).unwrap_or(folder).to_owned()
        },
    )
}
