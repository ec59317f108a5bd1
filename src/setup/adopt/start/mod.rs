//! A first manifest, for what a project or a dotfiles repository holds already.

pub(crate) mod chezmoi;
mod ctrlshft;
mod dotbabel;
mod drift_check;
pub(crate) mod gains;
mod old_entries;
mod old_outputs;
mod project;
mod reconcile;
mod skills_lock;

use camino::Utf8Path;

use super::{SHARED, ranked_clients};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::scope::Scope;
use crate::clients::formats::native::INSTRUCTIONS;
use crate::engine::workspace::edits::{Edits, read_text};
use crate::engine::workspace::manifest_draft::line;
use crate::syntax::document::{Document, Format, Value};

/// Git keeps no empty folder.
pub(super) const KEEP: &str = ".gitkeep";
pub(crate) const PRIVATE_PATHS: &[&str] =
    &["/local.kdl", "/secrets/", "/working/", "/skills/_local/", "/instructions/_local/"];
const LOCAL_MODULE: &str =
    "\n// What belongs to one machine only. Git ignores it.\nuse \"local.kdl\" optional=#true\n";

/// The files to write, and what the user should know.
#[derive(Default)]
pub(crate) struct Start {
    pub edits: Edits,
    /// The other tools whose setup was read.
    pub converted: Vec<&'static str>,
    pub remarks: Vec<Diagnostic>,
    /// What each client of a project has, and will have.
    gains: Vec<gains::Gain>,
    /// The manifest to try out again, if the edits change its sources.
    retrial: Option<String>,
}

/// The `clients` node of a new home.
pub(crate) fn clients_line(machine: &Machine) -> String {
    let all = ranked_clients(&[]);
    let usual = all.iter().filter(|client| client.is_usual_on(machine));
    format!("{} installed-only=#true", line("clients", usual.map(|client| client.name())))
}

/// Another tool's JSON file, if it is there.
fn read_json(root: &Utf8Path, name: &str) -> Result<Option<Value>> {
    let parse = |text: String| {
        Document::parse(Format::Json, &text).map(|document| document.value().clone()).map_err(|error| {
            Diagnostic::error(codes::INIT_UNPARSABLE, format!("{name} cannot be read: {error}"))
                .hint("mend it, or move it away")
        })
    };
    read_text(&root.join(name))?.map(parse).transpose()
}

impl Start {
    fn lose(&mut self, what: impl std::fmt::Display, hint: &str) {
        let warning = Diagnostic::warning(codes::INIT_NOT_CARRIED, format!("not carried over: {what}"));
        // Several clients may read one file.
        if self.remarks.iter().all(|earlier| earlier.message != warning.message) {
            self.remarks.push(warning.hint(hint));
        }
    }

    fn note(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.remarks.push(Diagnostic::note(codes::INIT_NEXT, message).hint(hint));
    }

    /// A home manifest that declares nothing. It refuses a folder that another tool's setup is in.
    pub fn bare_home(scope: &Scope) -> Result<Self> {
        let start = Self::home(scope, None)?;
        let Some(tool) = start.converted.first().or(chezmoi::is_source(&scope.root).then_some(&"chezmoi"))
        else {
            return Ok(start);
        };
        let message = format!("{} holds a setup of {tool}, and no manifest yet", scope.root);
        Err(Diagnostic::error(codes::MANIFEST_NOT_FOUND, message)
            .hint("convert it first, with `ctrl init --global`"))
    }

    /// A home manifest; with `defaults`, on the built-in modules and for that machine's clients.
    pub fn home(scope: &Scope, defaults: Option<&Machine>) -> Result<Self> {
        let (mut start, root) = (Self::default(), &scope.root);
        let mut text = "// `ctrl plan` previews this file, and `ctrl apply` makes it so.\n".to_owned();
        if let Some(converted) = ctrlshft::convert(root, defaults, &mut start)? {
            text += &converted;
        } else if let Some(converted) =
            defaults.map(|machine| chezmoi::convert(root, machine, &mut start)).transpose()?.flatten()
        {
            text += &converted;
        } else if let Some(machine) = defaults {
            text += &format!(
                "\n{}\n\nuse \"builtin:defaults\"\n\n\
                 // Your own {INSTRUCTIONS}, rules/, skills/, commands/, agents/, .mcp.json and settings.json.\n\
                 fanout from=\"{SHARED}\"\n",
                clients_line(machine)
            );
            if !root.join(SHARED).exists() {
                start.edits.put(root.join(SHARED).join(KEEP), "", None);
            }
        }
        let is_bare = start.converted.is_empty() && defaults.is_none();
        let locked =
            if is_bare { String::new() } else { skills_lock::convert(root, &mut start, &|_| false)? };
        start.edits.put(
            scope.manifest.clone(),
            text + &locked + LOCAL_MODULE + if is_bare { "\n" } else { "" },
            None,
        );
        // In chezmoi's source, a folder of such a name is one of the home's.
        let is_chezmois =
            |path: &&str| start.converted == ["chezmoi"] && root.join(path.trim_matches('/')).is_dir();
        let private: Vec<_> = PRIVATE_PATHS.iter().copied().filter(|path| !is_chezmois(path)).collect();
        start.edits.ensure_lines(&root.join(".gitignore"), &private)?;
        Ok(start)
    }
}
