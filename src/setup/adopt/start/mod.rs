//! A first manifest, for what a project or a dotfiles repository holds already.

mod ctrlshft;
mod dotbabel;
mod drift_check;
mod skills_lock;

use std::collections::HashSet;

use camino::Utf8Path;

use super::{SHARED, ranked_clients};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::scope::Scope;
use crate::base::{codes, paths};
use crate::clients::formats::native::{FOLDER, INSTRUCTIONS};
use crate::clients::{Kind, client_folder};
use crate::engine::workspace::edits::{Edits, read_text};
use crate::engine::workspace::manifest_draft::{block, line};
use crate::syntax::document::{Document, Format, Value};

/// Git keeps no empty folder.
pub(super) const KEEP: &str = ".gitkeep";
const PRIVATE_PATHS: &[&str] =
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
}

/// The clients that ctrl has been run against.
fn usual_clients() -> Vec<String> {
    ranked_clients(&[])
        .iter()
        .filter(|client| client.checked().is_some())
        .map(|client| client.name().to_owned())
        .collect()
}

/// The files in which a project usually keeps its instructions for the other clients, such as `AGENTS.md`.
fn other_instructions() -> Vec<String> {
    let mut names = Vec::new();
    for client in ranked_clients(&[]).iter().filter(|client| !client.is_native()) {
        for (place, written) in client.paths(Kind::Instructions, true) {
            if place.instructions.is_usual && !names.iter().any(|name| name == written) {
                names.push(written.to_owned());
            }
        }
    }
    names
}

/// The clients that have left a file in a project. Claude Code alone leaves nothing to fan out to.
fn clients_in(root: &Utf8Path) -> Vec<String> {
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for client in ranked_clients(&[]) {
        let places =
            Kind::all().flat_map(|kind| client.paths(kind, true)).filter(|(place, _)| !place.is_foreign);
        let own = places
            .map(|(_, written)| client_folder(written).to_owned())
            .filter(|sign| seen.insert(sign.clone()));
        // `any` would stop early, and leave this client's other places to count for a later one.
        if own.filter(|sign| root.join(sign).exists()).count() > 0 || client.is_native() {
            found.push(client.name().to_owned());
        }
    }
    if found.len() > 1 { found } else { usual_clients() }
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
        self.remarks.push(warning.hint(hint));
    }

    fn note(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.remarks.push(Diagnostic::note(codes::INIT_NEXT, message).hint(hint));
    }

    /// A home manifest; with `defaults`, on the built-in modules.
    pub fn home(scope: &Scope, defaults: bool) -> Result<Self> {
        let (mut start, root) = (Self::default(), &scope.root);
        let mut text = "// `ctrl plan` previews this file, and `ctrl apply` makes it so.\n".to_owned();
        if let Some(converted) = ctrlshft::convert(root, &mut start)? {
            text += &converted;
        } else if defaults {
            text += &format!(
                "\n{} installed-only=#true\n\nuse \"builtin:defaults\"\n\n\
                 // Your own {INSTRUCTIONS}, rules/, skills/, commands/, agents/, .mcp.json and settings.json.\n\
                 fanout from=\"{SHARED}\"\n",
                line("clients", usual_clients())
            );
            if !root.join(SHARED).exists() {
                start.edits.put(root.join(SHARED).join(KEEP), "", None);
            }
        }
        let is_bare = start.converted.is_empty() && !defaults;
        let locked = if is_bare { String::new() } else { skills_lock::convert(root, &mut start)? };
        start.edits.put(
            scope.manifest.clone(),
            text + &locked + LOCAL_MODULE + if is_bare { "\n" } else { "" },
            None,
        );
        start.edits.ensure_lines(&root.join(".gitignore"), PRIVATE_PATHS)?;
        Ok(start)
    }

    pub fn project(scope: &Scope) -> Result<Self> {
        let (mut start, root) = (Self::default(), &scope.root);
        let (clients, children) =
            dotbabel::convert(root, &mut start)?.unwrap_or_else(|| (clients_in(root), Vec::new()));
        let has = |name: &str| root.join(name).exists();
        let has_source =
            has(INSTRUCTIONS) || has(&format!("{FOLDER}/{INSTRUCTIONS}")) || !start.converted.is_empty();
        if let Some(other) = other_instructions().into_iter().find(|name| !has_source && has(name)) {
            // Imported, it is a source and stays as it is.
            start.edits.put(root.join(INSTRUCTIONS), format!("@{other}\n"), None);
        }
        if has_source && start.converted.is_empty() {
            start.report_existing_instructions(root)?;
        }
        let text = format!(
            "// `ctrl apply` writes each client's files from {INSTRUCTIONS}, {FOLDER}/ and .mcp.json.\n\
             // Commit them with .ctrl/, and let `ctrl drift` check them.\n\n{}\n{}\n{}",
            line("clients", clients),
            block("fanout", &children),
            skills_lock::convert(root, &mut start)?
        );
        start.edits.put(scope.manifest.clone(), text, None);
        // A link that leads nowhere yet would be written through.
        start.edits.paths().try_for_each(|path| scope.confine(&paths::resolve(path)?, path))?;
        Ok(start)
    }

    /// Says what to do about instructions written by hand in a file that `apply` would write.
    fn report_existing_instructions(&mut self, root: &Utf8Path) -> Result<()> {
        let source = read_text(&root.join(INSTRUCTIONS))?.unwrap_or_default();
        for name in other_instructions() {
            let text = read_text(&root.join(&name))?.unwrap_or_default();
            if !source.contains(&format!("@{name}")) && !source.contains(text.trim()) {
                self.note(
                    format!("{name} has text of its own, and ctrl would write it from {INSTRUCTIONS}"),
                    format!("to keep it as it is, add the line @{name} to {INSTRUCTIONS}; or move its text there and delete it"),
                );
            }
        }
        Ok(())
    }
}
