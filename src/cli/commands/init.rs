//! `ctrl init`

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::scope::{HOME_MANIFEST, PROJECT_MANIFEST};
use crate::base::style::some_of;
use crate::base::{codes, git};
use crate::cli::common::home::listed;
use crate::cli::context::Context;
use crate::cli::progress::Progress;
use crate::cli::reply::{Outcome, Reply};
use crate::clients::formats::other_tools::ctrlshft;
use crate::engine::apply::Unobserved;
use crate::engine::workspace::{Options, Workspace};
use crate::setup::adopt::start::{Start, chezmoi, gains};

#[derive(clap::Args, Default)]
pub(in crate::cli) struct Args {
    /// Add a GitHub workflow that runs `ctrl drift`
    #[arg(long)]
    pub ci: bool,
    /// Add a pre-commit hook that runs `ctrl drift`
    #[arg(long)]
    pub hook: bool,
    /// List the files, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let (machine, globals) = (&context.machine, &context.globals);
    let here = git::root_of(&machine.cwd).filter(|root| **root != machine.home).unwrap_or(&machine.cwd);
    let workspace = match &globals.manifest {
        Some(named) if named.ends_with(PROJECT_MANIFEST) => {
            Workspace::at(machine.clone(), &machine.absolute(&named.to_string_lossy()))?
        }
        Some(_) => context.future_workspace()?,
        None if here.join(ctrlshft::INSTRUCTIONS).exists()
            || (*here != machine.home
                && !here.join(PROJECT_MANIFEST).exists()
                && chezmoi::is_source(here)) =>
        {
            Workspace::at(machine.clone(), &here.join(HOME_MANIFEST))?
        }
        None if globals.global => context.future_workspace()?,
        None if *here == machine.home => {
            let problem = Diagnostic::error(codes::INIT_HOME, "the home is not a project");
            let source = machine.in_home(chezmoi::USUAL_SOURCE);
            let hint = match chezmoi::is_source(&source) {
                true => format!("to move from chezmoi, run `ctrl init` in {}", machine.abbreviate(&source)),
                false => "`ctrl init --global` starts a dotfiles repository".to_owned(),
            };
            return Err(problem.hint(hint).into());
        }
        None => Workspace::at(machine.clone(), &here.join(PROJECT_MANIFEST))?,
    };
    let next = match workspace.scope.is_project {
        true => "`ctrl plan` shows each file, and `ctrl apply` writes them.\n",
        false if chezmoi::is_source(&workspace.scope.root) => {
            "In this folder, `ctrl plan` compares it with the home and `ctrl apply` takes over. Then stop running chezmoi.\n"
        }
        false => "`ctrl adopt` brings in the setup that you have, and `ctrl plan` previews the rest.\n",
    };
    let mut reply = init(&workspace, args, context)?;
    if !args.dry_run {
        let plan = || workspace.plan_in_full(&Options { offline: true, ..Options::default() });
        let is_done =
            workspace.scope.is_project && plan().is_ok_and(|planned| planned.plan.changes().is_empty());
        let next = if is_done {
            "The clients need no other files, so there is nothing to apply yet.\n"
        } else {
            next
        };
        reply.text.extend(next.bytes());
    }
    Ok(reply)
}

pub(super) fn init(workspace: &Workspace, args: &Args, context: &Context) -> Outcome {
    let Workspace { machine, scope, .. } = workspace;
    let has_extras = args.ci || args.hook;
    let is_done = workspace.was_killed_when_done("init")?;
    if !args.dry_run {
        workspace.session("init", &Unobserved).recover()?;
    }
    let mut start = match (scope.manifest.exists(), scope.is_project) {
        (_, false) if has_extras => {
            return Err(Diagnostic::error(codes::USAGE, "--ci and --hook are for a project").into());
        }
        (true, _) if has_extras || is_done => Start::default(),
        (true, _) => {
            let problem = Diagnostic::error(
                codes::INIT_EXISTS,
                format!("{} exists", machine.abbreviate(&scope.manifest)),
            );
            return Err(problem.hint("edit it, or see what it does with `ctrl plan`").into());
        }
        (false, true) => Start::project(workspace)?,
        (false, false) => Start::home(scope, Some(&workspace.machine))?,
    };
    let offers = scope.is_project
        && !has_extras
        && !args.dry_run
        && context.can_ask()
        && git::root_of(&scope.root).is_some();
    if args.ci || (offers && context.confirm("Add a GitHub workflow that checks for drift?")) {
        start.workflow(scope)?;
    }
    if args.hook || (offers && context.confirm("Add a pre-commit hook that checks for drift?")) {
        start.hook(scope, machine)?;
    }
    if !args.dry_run {
        ensure_repository(workspace)?;
        start.edits.commit(&mut workspace.session("init", &Progress::new(context)), || Ok(()))?;
    }
    let gains = start.gains(workspace, !args.dry_run)?;
    let files = context.written(&start.edits);
    let from = if start.converted.is_empty() {
        String::new()
    } else {
        format!(", from {}", start.converted.join(" and "))
    };
    let mut text = match (files.is_empty(), args.dry_run) {
        (true, _) => "Nothing to write.\n".to_owned(),
        (_, true) => format!("Would write{from}:\n{}", listed(&files)),
        (_, false) => format!("Wrote{from}:\n{}", listed(&files)),
    };
    let removed: Vec<_> = start.edits.removed().map(|path| scope.display_path(path)).collect();
    if !removed.is_empty() {
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        let (some, all) = some_of(&removed);
        let lines = if context.globals.verbose && !all.is_empty() { all } else { vec![some] };
        text += &format!(
            "{verb} copies of the sources, which `ctrl apply` writes anew where they are needed:\n{}",
            listed(&lines)
        );
    }
    if !removed.is_empty()
        && !args.dry_run
        && let Some(last) = workspace.generations()?.pop()
    {
        text +=
            &format!("Their backup is in {}\n", machine.abbreviate(&workspace.store.backup(last.number, "")));
    }
    let reply =
        Reply::report(text + &gains::table(&gains)).field("manifest", &scope.manifest).field("files", files);
    let reply = reply.field("removed", removed).field("clients", &gains);
    Ok(reply.field("converted", start.converted).diagnostics(start.remarks))
}

/// Makes a home's manifest folder a git repository, unless it is in one or there is no git.
pub(super) fn ensure_repository(Workspace { machine, scope, .. }: &Workspace) -> Result<()> {
    let own = scope.root.join(".git");
    let is_half_made = own.is_dir() && !["HEAD", "objects"].iter().all(|name| own.join(name).exists());
    let is_in_one = !is_half_made && git::root_of(&scope.root).is_some_and(|top| *top != machine.home);
    if !scope.is_project && !is_in_one && machine.find_command("git").is_some() {
        git::output(machine, &machine.home, &["init", "--quiet", scope.root.as_str()])?;
    }
    Ok(())
}
