//! The ctrl that hooks, shells and servers start, through the link in the state folder.

use camino::{Utf8Path, Utf8PathBuf};

use super::Store;
use crate::base::digest::Digest;
use crate::base::machine::Machine;
use crate::base::{paths, platform};

/// Package managers keep programs below folders of these names, and delete them on an upgrade or a clean-up.
const PACKAGE_STORES: [&str; 5] = ["node_modules", "Cellar", "site-packages", "installs", "store"];

/// The folder for a copy of a program that may not last.
pub(crate) fn copies(machine: &Machine) -> Utf8PathBuf {
    Store::of_home(machine).executable().with_file_name("copies")
}

/// Where the link is to lead: to the running program if that will last, and otherwise to a copy of it.
pub(crate) fn lasting(machine: &Machine) -> Option<Utf8PathBuf> {
    let (running, copies) = (machine.executable.as_ref()?, copies(machine));
    let is_copy = paths::resolve(&copies).is_ok_and(|copies| running.starts_with(copies));
    if is_copy || machine.os == "windows" || is_installed(machine, running) {
        return Some(running.clone());
    }
    let platform::Stamp { inode, size, modified, .. } = platform::stamp(&running.metadata().ok()?);
    Some(copies.join(format!("ctrl-{}", Digest::of(format!("{running} {inode} {size} {modified}")).short())))
}

/// Whether it is on `PATH`, at a place where an upgrade puts the next version.
fn is_installed(machine: &Machine, running: &Utf8Path) -> bool {
    let is_in_python_environment = paths::parent(running).with_file_name("pyvenv.cfg").exists();
    let found = machine.find_command("ctrl").and_then(|found| paths::resolve(&found).ok());
    found.is_some_and(|found| found == running)
        && !is_in_python_environment
        && !running.starts_with(paths::parent(&machine.cache_folder()))
        && !running.iter().any(|folder| PACKAGE_STORES.contains(&folder))
}
