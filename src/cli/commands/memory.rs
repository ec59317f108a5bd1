//! `ctrl memory`

use crate::base::codes;
use crate::base::diagnostic::Diagnostic;
use crate::base::style::{count, strip_control};
use crate::cli::common::conversations::{project_redactor, text_or_stdin};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::memory::{Memory, Note, Scope};
use crate::services::project::Project;

/// Keep notes that every client gets at the start of a conversation
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Work on your own notes, which count in every project
    #[arg(long, global = true)]
    user: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Keep a note for this project
    Add {
        /// The note, in quotes, or `-` to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Show the notes that have all of these words, the best first
    Search {
        /// Plain words, or the starts of words
        #[arg(required = true)]
        words: Vec<String>,
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Show this project's notes and your own, the latest first
    List {
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
    /// Delete notes
    Forget {
        /// As `list` and `search` show it
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Build the search index anew from the files
    Reindex,
}

pub(super) fn run(args: Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let project =
        (!args.user && !context.globals.global).then(|| Project::at(machine, &machine.cwd)).transpose()?;
    let mut memory = Memory::open(machine, project.as_ref())?;
    let reply = match args.command {
        Command::Add { text } => add(&memory, &text, context)?,
        Command::Search { words, limit } => {
            let (notes, total) = memory.search(&words.join(" "), limit)?;
            found(&masked(notes, context), total).failing_if(total == 0)
        }
        Command::List { limit } => {
            let (notes, total) = memory.list(limit)?;
            found(&masked(notes, context), total)
        }
        Command::Forget { ids } => {
            let notes = masked(memory.forget(&ids)?, context);
            Reply::report(format!("Forgot {}:\n{}", count(notes.len(), "note"), lines(&notes)))
                .field("notes", notes)
        }
        Command::Reindex => {
            let total = memory.reindex()?;
            Reply::report(format!("Indexed {}.\n", count(total, "note"))).field("total", total)
        }
    };
    Ok(reply.diagnostics(memory.problems))
}

fn add(memory: &Memory, typed: &str, context: &Context) -> Outcome {
    let typed = text_or_stdin(typed)?;
    let text = project_redactor(context).prose(&typed);
    let (note, is_new) = memory.add(&text)?;
    let verb = if is_new { "Kept" } else { "Already kept" };
    let reach = if note.scope == Scope::User { "every project" } else { "this project" };
    let report =
        format!("{verb} note {} for {reach}, in {}.\n", note.id, context.machine.abbreviate(&note.path));
    let masked =
        (text != typed).then(|| Diagnostic::warning(codes::TEXT_MASKED, "a secret in the note was masked"));
    Ok(Reply::report(strip_control(&report)).field("note", note).diagnostics(masked))
}

/// A file that was written by hand may hold a secret.
fn masked(mut notes: Vec<Note>, context: &Context) -> Vec<Note> {
    let redactor = project_redactor(context);
    notes.iter_mut().for_each(|note| note.text = redactor.prose(&note.text));
    notes
}

fn lines(notes: &[Note]) -> String {
    let line = |note: &Note| {
        format!("{:8}  {:7}  {}\n", note.id, note.scope.name(), note.text.replace('\n', "\n    "))
    };
    strip_control(&notes.iter().map(line).collect::<String>())
}

fn found(notes: &[Note], total: usize) -> Reply {
    let end = match total.saturating_sub(notes.len()) {
        _ if total == 0 => "No notes.\n".to_owned(),
        0 => String::new(),
        rest => format!("… and {rest} more (--limit shows them)\n"),
    };
    Reply::data(lines(notes) + &end).field("notes", notes).field("total", total)
}
