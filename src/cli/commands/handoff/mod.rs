//! `ctrl handoff`

mod remote;

use std::io::{Seek, Write};

use camino::Utf8Path;
use serde_json::json;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::redact::Redactor;
use crate::base::style::table;
use crate::cli::common::conversations::{client, local_time, readable};
use crate::cli::common::exec;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::{output, terminal};
use crate::services::handoff::{self, Brief};
use crate::services::project::{Owner, Project};
use crate::services::transcripts::{Catalogue, LATEST, Named, session_variables};

const LISTED_TITLE_CHARS: usize = 60;

/// Carry a conversation on in another client, or on another machine
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(in crate::cli) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Choice {
    /// `latest`, an id or its start, or words of a title
    #[arg(default_value = LATEST)]
    query: String,
    #[command(flatten)]
    among: Among,
}

#[derive(clap::Args)]
struct Among {
    /// Look only at this client's conversations
    #[arg(long, value_name = "CLIENT")]
    from: Option<String>,
    /// Look in every project, and not only in this one
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
struct Target {
    /// Start this client with the brief, in place of printing it
    #[arg(long, value_name = "CLIENT")]
    to: Option<String>,
    /// More arguments for that client
    #[arg(last = true, value_name = "ARG", requires = "to")]
    args: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the conversations of every client, the latest first
    List {
        #[command(flatten)]
        among: Among,
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    Push(remote::Push),
    Pull(remote::Pull),
}

pub(super) fn run(args: Args, context: &Context) -> Outcome {
    match args.command {
        None => {
            let made = Made::of(&args.choice, context)?;
            let folder = made.owner.and_then(|owner| owner.folder);
            args.target.deliver(made.brief, folder.as_deref(), made.problems, context)
        }
        Some(Command::List { among, limit }) => {
            let mut catalogue = among.catalogue(context)?;
            let listed = catalogue.list(limit, &context.redactor()).into_iter().map(|(place, named)| {
                let conversation = catalogue.get(place);
                let folder = conversation.folder.as_ref().map(|folder| context.machine.abbreviate(folder));
                (named, conversation.updated().as_second(), folder.unwrap_or_default())
            });
            Ok(listing(&listed.collect::<Vec<_>>()).diagnostics(catalogue.problems))
        }
        Some(Command::Push(args)) => remote::push(&args, context),
        Some(Command::Pull(args)) => remote::pull(&args, context),
    }
}

/// Each conversation comes with its last activity and its project.
fn listing(conversations: &[(Named, i64, String)]) -> Reply {
    let rows = conversations.iter().map(|(named, updated, project)| {
        let title = named.title.chars().take(LISTED_TITLE_CHARS).collect();
        vec![named.id.clone(), named.client.clone(), local_time(*updated), project.clone(), title]
    });
    let text = if conversations.is_empty() {
        "No conversations.\n".to_owned()
    } else {
        table(["id", "client", "last active", "project", "title"], rows)
    };
    let entries = conversations.iter().map(|(Named { id, client, title, .. }, updated, project)| {
        json!({"id": id, "client": client, "updated": updated, "project": project, "title": title})
    });
    Reply::report(text).field("conversations", entries.collect::<Vec<_>>())
}

impl Among {
    fn catalogue<'a>(&self, context: &'a Context) -> Result<Catalogue<'a>, Failure> {
        let machine = &context.machine;
        let project = Some(Project::at(machine, &machine.cwd)?).filter(|_| !self.all);
        Ok(Catalogue::new(machine, project, readable(self.from.as_deref())?))
    }
}

/// The brief of a conversation on this machine.
struct Made {
    brief: Brief,
    /// `None` if nothing tells whose it was.
    owner: Option<Owner>,
    redactor: Redactor,
    problems: Vec<Diagnostic>,
}

impl Made {
    fn of(choice: &Choice, context: &Context) -> Result<Self, Failure> {
        let redactor = context.redactor();
        let mut catalogue = choice.among.catalogue(context)?;
        let place = catalogue.find(&choice.query, None, &redactor)?;
        let redactor = catalogue.get(place).redactor(&context.machine, &redactor);
        let owner = catalogue.get(place).owner.clone();
        // One that could not be read may be later than this one.
        let mut problems =
            if choice.query == LATEST { std::mem::take(&mut catalogue.problems) } else { Vec::new() };
        let (brief, flaws) = Brief::of(&context.machine, &catalogue, place, &redactor)?;
        problems.extend(flaws);
        problems.extend(handoff::unread_secrets(&context.machine));
        Ok(Self { brief, owner, redactor, problems })
    }
}

impl Target {
    /// Prints the brief, or becomes the client. That starts in `folder` if it is still there.
    fn deliver(
        &self,
        brief: Brief,
        folder: Option<&Utf8Path>,
        problems: Vec<Diagnostic>,
        context: &Context,
    ) -> Outcome {
        let machine = &context.machine;
        let Some(name) = &self.to else {
            return Ok(Reply::data(brief.text.as_str()).field("brief", brief).diagnostics(problems));
        };
        let client = client(name, |client| client.starts.arguments(true, false, &[], "").is_some(), "start")?;
        let mut programs = client.commands().filter_map(|name| machine.find_command(name));
        let program = programs.find(|program| client.may_be(program.as_std_path())).ok_or_else(|| {
            Diagnostic::error(codes::EXEC, format!("{} is not on your PATH", client.title()))
                .hint("install it, or leave out --to and paste the brief")
        })?;
        let prompt = brief.as_prompt();
        let (arguments, reads_input) = client
            .starts
            .arguments(terminal::is_interactive(), !terminal::has_piped_input(), &self.args, &prompt)
            .ok_or_else(|| Diagnostic::error(codes::EXEC, format!("{} needs a terminal", client.title())))?;
        let mut command = machine.command(program);
        command.args(arguments);
        if reads_input {
            command.stdin(nameless_file(&prompt).map_err(|error| {
                Diagnostic::error(codes::IO, format!("cannot put the brief in a temporary file: {error}"))
            })?);
        }
        if let Some(folder) = folder.filter(|folder| folder.is_dir()) {
            command.current_dir(folder).env("PWD", folder);
        }
        // The new conversation is not the one that ran this.
        for (_, variable) in session_variables() {
            command.env_remove(variable);
        }
        output::diagnostics(&problems, &context.globals, &context.redactor());
        Ok(exec::to(command))
    }
}

/// Unlike an argument, no other account can see it.
fn nameless_file(text: &str) -> std::io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}
