//! Which folder holds `secrets/` and `customers/`: that of the home's manifest.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::machine::Machine;
use crate::base::paths;
use crate::base::scope::{HOME_MANIFEST, Scope};
use crate::engine::state::{Ledger, Store};

/// The dotfiles folder for what runs unasked. It ignores the working folder, since a shell that starts in a stranger's
/// checkout must not load its files.
pub(crate) fn dotfiles(machine: &Machine) -> Utf8PathBuf {
    chosen(machine)
        .or_else(|| machine.folder_var("DOTFILES"))
        .unwrap_or_else(|| machine.home.join("dotfiles"))
}

/// The dotfiles folder for a typed command. Until the home follows a manifest, the one here counts.
pub(crate) fn typed_dotfiles(machine: &Machine) -> Utf8PathBuf {
    let named = machine.var("CTRL_MANIFEST").and_then(|path| dotfiles_of(machine, &machine.absolute(path)));
    let here = || dotfiles_of(machine, &machine.cwd);
    named.or_else(|| chosen(machine)).or_else(here).unwrap_or_else(|| dotfiles(machine))
}

/// The folder of a home manifest that exists, given as the file or as its folder.
fn dotfiles_of(machine: &Machine, named: &Utf8Path) -> Option<Utf8PathBuf> {
    let manifest = if named.is_dir() { named.join(HOME_MANIFEST) } else { named.to_owned() };
    let scope = Scope::of(&manifest, machine).ok()?;
    (!scope.is_project && manifest.exists()).then_some(scope.root)
}

fn chosen(machine: &Machine) -> Option<Utf8PathBuf> {
    let followed = || {
        let manifest = Ledger::about(&Store::of_home(machine)).ok()?.follows?.manifest;
        Some(paths::parent(&manifest).to_owned()).filter(|folder| folder.is_dir())
    };
    machine.folder_var("CTRL_MANIFEST").and_then(|path| dotfiles_of(machine, &path)).or_else(followed)
}
