//! The project that notes, messages and conversations belong to.

mod history;
mod lineage;
mod register;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

pub(crate) use history::{History, Owner};
pub(crate) use lineage::Lineage;

use super::context;
use super::hud::projects;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{codes, git, paths};
use register::{Place, Register};

/// In the home. The register is kept with the notes, which it finds.
pub(crate) const DATA: &str = ".local/share/ctrl";

/// One checkout can hold the folders of several customers, and each is then a project of its own.
#[derive(Clone, Debug)]
pub(crate) struct Project {
    /// With links resolved. Worktrees have that of their main checkout.
    pub root: Utf8PathBuf,
    /// What its notes and messages are kept under. It outlasts a rename.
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
    pub fn at(machine: &Machine, folder: &Utf8Path) -> Result<Self> {
        Self::found(machine, folder, true)
    }

    fn found(machine: &Machine, folder: &Utf8Path, adds: bool) -> Result<Self> {
        let folder = paths::resolve(folder).unwrap_or_else(|_| folder.to_owned());
        let (root, customer) = (root_of(machine, &folder), context::customer_of(machine, &folder));
        let register = match Register::open(machine) {
            // A client's sandbox may let nothing be written.
            Err(problem) if problem.code == codes::IO => {
                return Ok(Self { key: machine.abbreviate(&root), root, customer });
            }
            register => register?,
        };
        let known = register.key_at(&root)?;
        let key = known.clone().map_or_else(|| register.new_key(&root), Ok)?;
        let project = Self { root, key, customer };
        if known.is_some() || (adds && register.settle(&project.key, &project.root).is_ok()) {
            let _ = project.note_places(machine, &register, &folder);
        }
        Ok(project)
    }

    /// Notes the checkout around `folder`, and the customer's own folder in that.
    fn note_places(&self, machine: &Machine, register: &Register, folder: &Utf8Path) -> Result<()> {
        let top = checkout_of(machine, folder).unwrap_or(&self.root);
        let inside = folder.ancestors().take_while(|above| *above != top && above.starts_with(top));
        let of_top = if folder == top { self.customer.clone() } else { context::customer_of(machine, top) };
        let is_own = |above: &&Utf8Path| {
            of_top != self.customer && context::customer_of(machine, above) == self.customer
        };
        let own = inside.take_while(is_own).last().map(|own| (own, self.customer.clone()));
        for (folder, customer) in
            [(top, of_top.clone())].into_iter().chain(own).filter(|(folder, _)| folder.is_dir())
        {
            let is_worktree = git::Folders::of(top).is_some_and(|folders| folders.main.is_some());
            let within = paths::below(folder, if is_worktree { top } else { &self.root })
                .unwrap_or_default()
                .to_owned();
            register.note(folder, &Place { key: self.key.clone(), customer, within, is_worktree })?;
        }
        Ok(())
    }
}

/// Where the project with this key is now, or was last.
pub(crate) fn root_for(machine: &Machine, key: &str) -> Utf8PathBuf {
    let root = Register::open(machine).and_then(|register| register.root_of(key));
    root.ok().flatten().unwrap_or_else(|| machine.expand(key))
}

/// As [`root_of`], for a folder that may have been renamed, or a worktree that may have been removed.
pub(crate) fn root_today(machine: &Machine, folder: &Utf8Path) -> Utf8PathBuf {
    let earlier =
        (!folder.is_dir()).then(|| History::of(machine, folder).ok()?.owner_at(machine.now)).flatten();
    earlier.map_or_else(|| root_of(machine, folder), |owner| owner.project.root)
}

/// A home that is kept in git is no project's checkout.
fn checkout_of<'a>(machine: &Machine, folder: &'a Utf8Path) -> Option<&'a Utf8Path> {
    git::root_of(folder).filter(|top| !paths::is_within(&machine.home, top))
}

fn born(folder: &Utf8Path) -> Option<Timestamp> {
    folder.metadata().ok()?.created().ok()?.try_into().ok()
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
