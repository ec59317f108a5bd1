//! Installed clients of a major version that their description was never checked against.

use super::{Findings, Subject};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::clients::Client;
use crate::engine::resource::pins::Version;
use crate::setup::client_version;

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let machine = subject.machine;
    // A defined client's command is a manifest's word, which a check does not run.
    let clients =
        subject.clients.own.iter().filter(|client| !client.is_defined && client.checked().is_some());
    // Some take seconds to answer.
    let installed: Vec<_> = std::thread::scope(|scope| {
        let asked: Vec<_> = clients.map(|client| scope.spawn(move || installed(client, machine))).collect();
        asked.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    });
    Ok((!installed.is_empty()).then(|| installed.into_iter().filter_map(unchecked).collect()))
}

fn installed<'a>(client: &'a Client, machine: &Machine) -> Option<(&'a Client, Version)> {
    // A relative folder on PATH would let any project supply the program.
    let folders = std::env::split_paths(machine.var("PATH")?).filter(|folder| folder.is_absolute());
    let search = std::env::join_paths(folders).ok()?;
    let program =
        client.commands().find_map(|name| which::which_in(name, Some(&search), &machine.home).ok())?;
    if !client.may_be(&program) && !client.traces(machine).any(|path| path.exists()) {
        return None;
    }
    let cache = machine.cache_folder().join("probe");
    Some((client, client_version::of(&program, Some(&search), cache.as_ref())?))
}

fn unchecked((client, installed): (&Client, Version)) -> Option<Diagnostic> {
    let checked: Vec<_> = client.checked()?.split_whitespace().collect();
    let mut versions = checked.iter().filter_map(|text| Version::printed(client.name(), text));
    if versions.any(|version| version.major() == installed.major()) {
        return None;
    }
    let (title, checked) = (client.title(), checked.join(" and "));
    let message = format!("{title} {installed} is installed, and ctrl was run only with {checked}");
    let hint = format!("see what reaches it with `ctrl probe {}`, and look for a newer ctrl", client.name());
    Some(Diagnostic::warning(codes::DOCTOR_UNCHECKED_VERSION, message).hint(hint))
}
