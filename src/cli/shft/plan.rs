//! `shft plan`

use serde::Serialize;

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::style::strip_control;
use crate::base::{codes, paths};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::cli::terminal;
use crate::shft::{PLAN_FILE, Project};

/// Show, edit or clear .shft/plan.md, which goes into every prompt
#[derive(clap::Args)]
pub(super) struct Args {
    /// `edit` opens $VISUAL or $EDITOR, and `clear` keeps a copy
    #[arg(value_enum, default_value_t = Action::View)]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    View,
    Edit,
    Clear,
}

/// Counts checkboxes.
#[derive(Serialize)]
pub(super) struct Progress {
    #[serde(rename = "done_count")]
    pub done: usize,
    #[serde(rename = "step_count")]
    pub steps: usize,
}

impl Progress {
    pub fn of(project: &Project) -> Result<Option<Self>> {
        let Some(plan) = project.read(PLAN_FILE)? else { return Ok(None) };
        let is_marker = |c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+.)".contains(c);
        let starting = |boxes: &[&str]| {
            let items = plan.lines().map(|line| line.trim_start_matches(is_marker));
            items.filter(|item| boxes.iter().any(|start| item.starts_with(start))).count()
        };
        let done = starting(&["[x]", "[X]"]);
        Ok(Some(Self { done, steps: done + starting(&["[ ]"]) }))
    }
}

#[expect(clippy::disallowed_methods, reason = "shft's plan file, copied before it is cleared")]
pub(super) fn run(args: &Args, project: &Project, context: &Context) -> Outcome {
    let path = project.inside(PLAN_FILE)?;
    let none = || Reply::report(format!("There is no plan. `shft plan edit` starts {PLAN_FILE}.\n"));
    let reply = match args.action {
        Action::View => match project.read(PLAN_FILE)?.map(|plan| context.redactor().text(&plan)) {
            Some(plan) => Reply::data(strip_control(&plan)).field("text", plan),
            None => none(),
        },
        Action::Edit => {
            fs_err::create_dir_all(paths::parent(&path))?;
            edit(path.as_str(), context).map(|()| Reply::default())?
        }
        Action::Clear if !path.exists() => none(),
        Action::Clear => {
            let name = project.now().strftime("%Y%m%d-%H%M%S-%N.md").to_string();
            let copy = project.state_folder("plans")?.join(name);
            fs_err::copy(&path, &copy)?;
            fs_err::remove_file(project.root.join(PLAN_FILE))?;
            let text = format!("Cleared the plan. A copy is in {}.\n", context.machine.abbreviate(&copy));
            Reply::report(text).field("copy", copy)
        }
    };
    Ok(reply.field("plan", Progress::of(project)?))
}

fn edit(path: &str, context: &Context) -> Result<()> {
    let machine = &context.machine;
    let refusal = |cause: String| {
        Diagnostic::error(codes::SHFT_EDITOR, cause).hint(format!("set EDITOR, or open {path}"))
    };
    let editor =
        machine.var("VISUAL").or(machine.var("EDITOR")).or(terminal::is_interactive().then_some("vi"));
    let words = editor.and_then(shlex::split).unwrap_or_default();
    let (program, args) = words.split_first().ok_or_else(|| refusal("there is no editor".to_owned()))?;
    match machine.command(program).args(args).arg(path).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(refusal(format!("{program} ended with {status}"))),
        Err(error) => Err(refusal(format!("cannot start {program}: {error}"))),
    }
}
