//! `ctrl cat`

use crate::base::diagnostic::Diagnostic;
use crate::base::redact::Redactor;
use crate::base::{codes, limits};
use crate::cli::context::Context;
use crate::cli::planning::PlanFlags;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::model::Desired;
use crate::engine::plan::clash;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A file that ctrl writes
    path: String,
    /// Show secrets as they are
    #[arg(long, conflicts_with = "json")]
    unmasked: bool,
    #[command(flatten)]
    flags: PlanFlags,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.workspace()?;
    let declaration = workspace.plan_in_full(&args.flags.options())?.declaration;
    let path = context.destination(&args.path, &workspace, &declaration)?;
    let mut claims: Vec<_> = declaration.claims().filter(|claim| claim.path == path).collect();
    clash::settle(&mut claims);
    let spelled = workspace.scope.display_path(&path);
    let bytes = match claims.first().map(|claim| &claim.desired) {
        Some(Desired::File(content)) => content.data.read(limits::TEXT_BYTES)?,
        Some(Desired::Link(target)) => format!("{target}\n").into(),
        Some(desired) if desired.is_shared() => workspace.preview(&path, &claims)?.unwrap_or_default().into(),
        _ => {
            let problem =
                Diagnostic::error(codes::PLAN_UNDECLARED, format!("the manifest declares no file {spelled}"));
            return Ok(Reply::default()
                .diagnostics([problem.hint("`ctrl explain FOLDER` lists what it declares")])
                .failing_if(true));
        }
    };
    Ok(match String::from_utf8(bytes) {
        Ok(text) => {
            // Any value in an env file may be a secret, whatever its name.
            let is_env = path.file_name().is_some_and(|name| name.starts_with(".env"));
            let values =
                text.lines().filter(|_| is_env).filter_map(|line| Some(line.split_once('=')?.1.to_owned()));
            let redactor = Redactor::new(values.chain(context.secret_values()));
            let text = if args.unmasked { text } else { redactor.text(&text) };
            Reply::data(text.clone()).field("path", spelled).field("content", text)
        }
        Err(binary) => Reply::data(binary.into_bytes()).field("path", spelled).field("content", ()),
    })
}
