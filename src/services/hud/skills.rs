//! Which skills there are to fire.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Kind;
use crate::base::machine::Machine;
use crate::clients::formats::native::SKILL_FOLDERS;

const FILE: &str = "SKILL.md";

/// The skill that a client loads by reading this file.
pub(crate) fn defined_by(file: &str) -> Option<&str> {
    let file = Utf8Path::new(file);
    file.parent().filter(|_| file.ends_with(FILE))?.file_name()
}

/// The skill or rule that a client loads by reading a file, for want of a tool for skills or of scoped rules.
pub(crate) fn loaded_by(file: &str) -> Option<(Kind, &str)> {
    defined_by(file).map(|skill| (Kind::Skill, skill)).or_else(|| {
        let is_rule = Utf8Path::new(file).iter().any(|part| ["rules", "instructions"].contains(&part));
        (is_rule && file.ends_with(".md")).then_some((Kind::Instructions, file))
    })
}

/// The user's own, and those of the project if there is one.
pub(crate) fn installed(machine: &Machine, project: Option<&Utf8Path>) -> BTreeSet<String> {
    let at_home = SKILL_FOLDERS.map(|folder| machine.in_home(folder));
    let in_project = project.into_iter().flat_map(|root| SKILL_FOLDERS.map(|folder| root.join(folder)));
    let entries = |folder: Utf8PathBuf| folder.read_dir_utf8().into_iter().flatten().flatten();
    let skills = at_home.into_iter().chain(in_project).flat_map(entries);
    skills
        .filter(|skill| skill.path().join(FILE).is_file())
        .map(|skill| skill.file_name().to_owned())
        .collect()
}
