//! The text that a conversation starts with.

use camino::Utf8PathBuf;

use super::{Customer, FolderContext, installed, names_in, or_warn, read_text};
use crate::base::codes;
use crate::base::machine::Machine;
use crate::engine::source::customer_notes::PROJECT_LIST;
use crate::syntax::markdown::frontmatter;

/// The most text to print. Past 10,000 characters Claude Code shows the model only the start of a hook's output.
const BUDGET_BYTES: usize = 9_000;
const MOST_PROBLEMS: usize = 3;

impl FolderContext {
    /// The instruction files that apply. The customer's come first, so that they are the last to be left out for size.
    pub fn instruction_files(&self, machine: &Machine) -> Vec<Utf8PathBuf> {
        let folder = installed(machine).join("instructions");
        let names = names_in(&folder);
        let mut files: Vec<_> = self.customer.iter().flat_map(Customer::instruction_files).collect();
        for topic in &self.stack.topics {
            // `rust.md`, then what other modules add as `rust.NAME.md`.
            let (own, prefix) = (format!("{topic}.md"), format!("{topic}."));
            let added = names
                .iter()
                .filter(|name| **name != own && name.starts_with(&prefix) && name.ends_with(".md"));
            files.extend(std::iter::once(&own).chain(added).map(|name| folder.join(name)));
        }
        files.retain(|file| file.exists());
        files
    }

    /// Joins the instruction files. One that does not fit is only named, since a client would cut it anywhere.
    pub fn text(&self, machine: &Machine) -> String {
        let mut problems = self.problems.clone();
        let mut sections = Vec::new();
        let mut left_out = Vec::new();
        let mut room = BUDGET_BYTES;
        for file in self.instruction_files(machine) {
            let text = or_warn(read_text(machine, &file), &mut problems).flatten().unwrap_or_default();
            let body = text[frontmatter::parse(&text).map_or(0, |header| header.body)..].trim();
            match room.checked_sub(body.len()) {
                Some(rest) => {
                    room = rest;
                    if !body.is_empty() {
                        sections.push(body.to_owned());
                    }
                }
                None => left_out.push(format!("\n- {file}")),
            }
        }
        if !left_out.is_empty() {
            sections.push(format!(
                "These instructions apply too. Read them before you start:{}",
                left_out.concat()
            ));
        }
        // A stranger's package.json must not put words into the conversation.
        let own_problems = problems.iter().filter(|problem| problem.code != codes::CONTEXT_PACKAGE);
        let notices = own_problems.take(MOST_PROBLEMS);
        sections.extend(notices.map(|problem| {
            match problem.message.contains(PROJECT_LIST) {
                // Its path would name another customer.
                true => {
                    "Tell the user that a customer's list of folders has a fault, which `ctrl doctor` shows."
                        .to_owned()
                }
                false => format!("Tell the user that ctrl reports: {problem}"),
            }
        }));
        sections.dedup();
        if sections.is_empty() {
            return String::new();
        }
        format!("{}\n\n{}\n", self.heading(), sections.join("\n\n"))
    }

    fn heading(&self) -> String {
        let mut heading = format!("Active contexts: {}.", self.stack.names.join(", "));
        if let Some(Customer { slug, project, .. }) = &self.customer {
            heading += &format!(" Customer: {slug}.");
            heading.extend(project.iter().map(|project| format!(" Project: {project}.")));
        }
        heading
    }
}
