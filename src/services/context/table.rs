//! The definitions of contexts: the built-in ones, extended by the files that modules install.

use camino::Utf8Path;
use serde::Deserialize;

use super::{installed, is_slug, names_in, or_warn, read_text};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::syntax::document::{Document, Format};

const VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Definition {
    pub name: String,
    #[serde(default)]
    pub always: bool,
    /// Paths below a project's folder. The last part may be a glob.
    #[serde(default)]
    pub files: Vec<String>,
    /// Dependencies in `package.json`.
    #[serde(default)]
    pub packages: Vec<String>,
    /// Contexts that switch this one off.
    #[serde(default)]
    pub unless: Vec<String>,
    /// Contexts whose instructions come with this one's.
    #[serde(default)]
    pub instructions: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    contexts: Vec<Definition>,
}

/// Loads the definitions, in the order of `ACTIVE_CONTEXTS`. A name that is defined again gains the new signals.
pub(super) fn load(machine: &Machine, problems: &mut Vec<Diagnostic>) -> Vec<Definition> {
    let builtin: Table =
        serde_json::from_str(include_str!("builtin.json")).expect("the built-in table is valid");
    let mut table = builtin.contexts;
    let folder = installed(machine);
    for name in names_in(&folder) {
        let Some(format) = Format::from_file_name(&name) else { continue };
        for added in or_warn(read(machine, &folder.join(name), format), problems).unwrap_or_default() {
            match table.iter_mut().find(|known| known.name == added.name) {
                Some(known) => known.extend(added),
                None => table.push(added),
            }
        }
    }
    table
}

fn read(machine: &Machine, path: &Utf8Path, format: Format) -> Result<Vec<Definition>> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(codes::CONTEXT_TABLE, format!("{} is ignored: {cause}", machine.abbreviate(path)))
            .hint(r#"for example: {"version": 1, "contexts": [{"name": "terraform", "files": ["*.tf"]}]}"#)
    };
    let text = read_text(machine, path)?.unwrap_or_default();
    let document = Document::parse(format, &text).map_err(|error| invalid(&error))?;
    if document.value()["version"].as_u64() != Some(VERSION) {
        return Err(invalid(&format_args!("this ctrl reads only `version` {VERSION}")));
    }
    let table = Table::deserialize(document.value()).map_err(|error| invalid(&error))?;
    for definition in &table.contexts {
        if !is_slug(&definition.name) {
            return Err(invalid(&format_args!("{:?} cannot be the name of a context", definition.name)));
        }
        for pattern in &definition.files {
            globset::Glob::new(pattern).map_err(|error| invalid(&error))?;
        }
    }
    Ok(table.contexts)
}

impl Definition {
    fn extend(&mut self, other: Self) {
        self.always |= other.always;
        self.files.extend(other.files);
        self.packages.extend(other.packages);
        self.unless.extend(other.unless);
        self.instructions.extend(other.instructions);
    }
}
