//! Which project a folder belongs to.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::machine::Machine;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{git, paths};

/// Names the project of a clone that `shft run` has made.
pub(crate) const VARIABLE: &str = "SHFT_PROJECT";

/// The root of the project that holds `folder`, if a checkout does.
///
/// A worktree belongs to its main checkout. A checkout inside another belongs to the outer one, unless it has a
/// manifest of its own. A home that is kept in git takes in no other checkout.
pub(crate) fn root_of(folder: &Utf8Path, machine: &Machine) -> Option<Utf8PathBuf> {
    let mut root = None;
    for checkout in folder.ancestors().filter(|folder| git::is_checkout(folder)) {
        if root.is_some() && paths::is_within(&machine.home, checkout) {
            break;
        }
        if let Some(main) = git::Folders::of(checkout).and_then(|folders| folders.main) {
            // A bare repository has no checkout around it, unless it hides in a folder of worktrees.
            return Some(if is_hidden(main.file_name()?) { paths::parent(&main).to_owned() } else { main });
        }
        root = Some(checkout.to_owned());
        if checkout.join(PROJECT_MANIFEST).exists() {
            break;
        }
    }
    let is_clone = |root: &Utf8PathBuf| paths::is_within(root, &machine.state_folder());
    root.map(|root| machine.folder_var(VARIABLE).filter(|_| is_clone(&root)).unwrap_or(root))
}

/// The project for which reading a file counts, if not the conversation's.
///
/// Tools keep checkouts in the home's hidden folders, such as `~/.cargo`. Those are nobody's projects.
pub(crate) fn owner_of(file: &Utf8Path, machine: &Machine) -> Option<Utf8PathBuf> {
    root_of(paths::parent(file), machine).filter(|root| {
        !paths::below(root, &machine.home).is_some_and(|rest| rest.is_empty() || is_hidden(rest))
    })
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}
