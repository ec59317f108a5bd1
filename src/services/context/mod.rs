//! What a folder is about: its stack, its customer, and the instructions that go with them.
//!
//! Hooks and every `cd` come through here, so nothing reads the manifest or starts a process, and
//! a broken file costs a warning, never the rest of the answer.

mod customer;
mod detect;
mod instructions;
mod scaffold;
pub(crate) mod shell;
mod table;
mod worktree;

use camino::{Utf8Path, Utf8PathBuf};

pub(crate) use customer::Customer;
pub(crate) use detect::{Detection, detect};
pub(crate) use scaffold::NewCustomer;

use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::digest::plain_text;
use crate::base::machine::Machine;
use crate::base::paths;
use crate::services::secrets;

const MOST_FILE_BYTES: u64 = 1 << 20;

/// All that applies in one folder. It is worked out each time, so terminals share nothing.
pub(crate) struct FolderContext {
    pub stack: Detection,
    pub customer: Option<Customer>,
    pub problems: Vec<Diagnostic>,
}

impl FolderContext {
    pub fn at(machine: &Machine, dotfiles: &Utf8Path, folder: &Utf8Path) -> Self {
        let mut stack = detect(machine, folder);
        let mut problems = std::mem::take(&mut stack.problems);
        let customer = Customer::at(machine, dotfiles, folder, &mut problems);
        Self { stack, customer, problems }
    }

    /// What the shell exports. `None` unsets.
    pub fn variables(&self) -> [(&'static str, Option<String>); 4] {
        let customer = self.customer.as_ref();
        let slug = customer.map(|customer| customer.slug.clone());
        [
            ("ACTIVE_CONTEXTS", Some(self.stack.names.join(","))),
            ("ACTIVE_CUSTOMER", slug.clone()),
            // The name that ctrl+shft's users have in their prompts and scripts.
            ("ACTIVE_CLIENT", slug),
            ("ACTIVE_PROJECT", customer.and_then(|customer| customer.project.clone())),
        ]
    }
}

/// What the start hook adds to a conversation in `folder`. Empty if nothing applies.
pub(crate) fn start_text(machine: &Machine, folder: &Utf8Path) -> String {
    FolderContext::at(machine, &secrets::dotfiles(machine), folder).text(machine)
}

/// The slug of the customer whose project `folder` is.
pub(crate) fn customer_of(machine: &Machine, folder: &Utf8Path) -> Option<String> {
    Customer::at(machine, &secrets::dotfiles(machine), folder, &mut Vec::new()).map(|customer| customer.slug)
}

pub(crate) fn has_customers(machine: &Machine) -> bool {
    customer::all(&secrets::dotfiles(machine)).next().is_some()
}

/// Where modules install their contexts.
fn installed(machine: &Machine) -> Utf8PathBuf {
    machine.in_home(".config/ctrl/contexts")
}

/// The names in a folder, sorted, without hidden ones.
fn names_in(folder: &Utf8Path) -> Vec<String> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort_unstable();
    names
}

fn read_text(machine: &Machine, path: &Utf8Path) -> Result<Option<String>> {
    let bytes = paths::read_limited(path, MOST_FILE_BYTES)?;
    bytes.map(|bytes| Ok(plain_text(&paths::decode(bytes, machine.abbreviate(path))?))).transpose()
}

/// The value, or else a warning in `problems`.
fn or_warn<T>(result: Result<T>, problems: &mut Vec<Diagnostic>) -> Option<T> {
    result.map_err(|problem| problems.push(Diagnostic { severity: Severity::Warning, ..problem })).ok()
}

/// A name that is safe in a path and in a comma list.
fn is_slug(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}
