//! Tells which files are one customer's notes, which no shared output may take in.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::paths;

/// The second name in each is ctrl+shft's.
pub(crate) const FOLDERS: [&str; 2] = ["customers", "clients"];
pub(crate) const INSTRUCTION_FILES: [&str; 2] = ["customer.instructions.md", "client.instructions.md"];
pub(crate) const PROJECT_LIST: &str = ".projects";
const POINTER: &str = "active-client.md";
const MOST_LINKS: usize = 40;

/// Whether a file is one customer's, or is the one with which ctrl+shft points at the current customer.
pub(crate) fn is_customers(path: &Utf8Path) -> bool {
    let is_customer = |folder: &Utf8Path| {
        paths::parent(folder).file_name().is_some_and(|name| FOLDERS.contains(&name))
            && INSTRUCTION_FILES.iter().chain(&[PROJECT_LIST]).any(|name| folder.join(name).exists())
    };
    // A customer's folder may be a link to one with any name.
    let is_notes = path.as_str().ends_with(".instructions.md")
        && path.ancestors().skip(1).take(3).any(|folder| folder.join(PROJECT_LIST).is_file());
    path.file_name() == Some(POINTER) || is_notes || path.ancestors().skip(1).any(is_customer)
}

/// As [`is_customers`], for `path` and for each link on the way from it to its file.
pub(crate) fn leads_to_customers(path: &Utf8Path) -> bool {
    let folder = |path: &Utf8Path| paths::resolve(paths::parent(path)).ok();
    let next = |link: &Utf8PathBuf| Some(paths::normalize(&folder(link)?.join(link.read_link_utf8().ok()?)));
    let mut steps = std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS);
    steps.any(|step| is_customers(&step)) || paths::resolve(path).is_ok_and(|real| is_customers(&real))
}
