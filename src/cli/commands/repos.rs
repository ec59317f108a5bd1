//! `ctrl repos`

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::policy::PolicyFlags;
use crate::base::diagnostic::{Diagnostic, Failure, Severity};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::style::{count, strip_control, table};
use crate::base::{codes, git, paths};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::model::Violation;
use crate::engine::report;
use crate::engine::workspace::{Options, Policing};
use crate::setup::repos::{self, Done, Pack, Standing, Update, Updated};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Show each repository's packs, drift and violations, and fail on any drift, violation or error
    Status(StatusArgs),
    /// Update each repository's packs on a branch, without touching its working tree
    Update(UpdateArgs),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Repositories {
    /// The folders that hold a ctrl.kdl
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<String>,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(clap::Args)]
pub(in crate::cli) struct StatusArgs {
    #[command(flatten)]
    repositories: Repositories,
    /// Fail on warnings
    #[arg(long)]
    strict: bool,
    /// Fetch nothing
    #[arg(long)]
    offline: bool,
}

#[derive(clap::Args)]
pub(in crate::cli) struct UpdateArgs {
    #[command(flatten)]
    repositories: Repositories,
    /// Only this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Make the source follow this branch, tag or commit from now on
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Make it follow the tags in this range of versions from now on
    #[arg(long, value_name = "RANGE", conflicts_with = "reference")]
    range: Option<String>,
    /// The branch to commit to
    #[arg(long, value_name = "NAME", default_value = "ctrl/update")]
    branch: String,
    /// Push the branch to origin, and open a pull request unless one is open
    #[arg(long)]
    pr: bool,
    /// Allow the hooks and servers that the update brings; the commit lists them
    #[arg(long)]
    trust: bool,
    /// Show what would be updated, and create no branch
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Status(args) => status(&args, context),
        Command::Update(args) => update(&args, context),
    }
}

impl Repositories {
    /// Each once, however often and under whichever name it is given.
    fn named(&self, machine: &Machine) -> Vec<String> {
        let mut seen = HashSet::new();
        self.folders.iter().filter(|folder| seen.insert(real(machine, folder))).cloned().collect()
    }

    fn options(&self, context: &Context, offline: bool) -> Result<Options, Failure> {
        let policing = Policing { given: self.policy.load(context, offline)?, ..Policing::default() };
        Ok(Options { policing, offline, ..Options::default() })
    }
}

fn real(machine: &Machine, folder: &str) -> Utf8PathBuf {
    let path = machine.absolute(folder);
    paths::resolve(&path).unwrap_or(path)
}

/// Says which repository a diagnostic is about. It quotes no file, since it stands among those of many.
fn about(folder: &str, diagnostic: &Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{folder}: {diagnostic}"), labels: Vec::new(), ..diagnostic.clone() }
}

fn rendered<const N: usize>(heading: [&str; N], rows: Vec<[String; N]>, redactor: &Redactor) -> String {
    let cell =
        |text: String| if text.is_empty() { "-".to_owned() } else { strip_control(&redactor.text(&text)) };
    table(heading, rows.into_iter().map(|row| row.map(cell).into()))
}

fn repositories(number: usize) -> String {
    if number == 1 { "1 repository".to_owned() } else { format!("{number} repositories") }
}

fn errors_json(errors: &[Diagnostic], redactor: &Redactor) -> Vec<Value> {
    errors.iter().map(|error| report::diagnostic::json(error, redactor)).collect()
}

fn status(args: &StatusArgs, context: &Context) -> Outcome {
    let mut options = Options { strict: args.strict, ..args.repositories.options(context, args.offline)? };
    options.policing.judges_disk = true;
    options.finds_nested = true;
    let machine = &context.machine;
    let standings = |folders: &[String]| {
        repos::each(folders, |folder| repos::standing(machine, &real(machine, folder), &options))
    };
    let mut folders = args.repositories.named(machine);
    let (mut all, mut seen) =
        (standings(&folders)?, HashSet::<_>::from_iter(folders.iter().map(|folder| real(machine, folder))));
    let mut inside = Vec::new();
    for (folder, one) in folders.iter().zip(&all) {
        let new = one.nested.iter().filter(|inner| seen.insert((*inner).clone()));
        let below = new.filter_map(|inner| paths::below(inner, &real(machine, folder)));
        inside.extend(below.map(|below| Utf8Path::new(folder).join(below).into_string()));
    }
    all.extend(standings(&inside)?);
    folders.extend(inside);

    let least = if args.strict { Severity::Warning } else { Severity::Error };
    let has_drift = |one: &Standing| one.drift.as_ref().is_some_and(|files| !files.is_empty());
    let violates = |one: &Standing| one.violations.iter().any(|violation| violation.severity <= least);
    let has_error = |one: &Standing| !one.errors.is_empty();
    let is_fine = |one: &Standing| !has_drift(one) && !violates(one) && !has_error(one);
    let redactor = context.redactor();
    let (mut rows, mut fields, mut diagnostics) = (Vec::new(), Vec::new(), Vec::new());
    for (folder, one) in folders.iter().zip(&all) {
        let packs = one.packs.iter().map(|Pack { name, version, .. }| format!("{name} {version}"));
        let drift = match &one.drift {
            Some(files) if files.is_empty() => "none".to_owned(),
            Some(files) => count(files.len(), "file"),
            None => "error".to_owned(),
        };
        let violations = super::policy::tally(&one.violations).unwrap_or_else(|| "none".to_owned());
        rows.push([folder.clone(), Vec::from_iter(packs).join(", "), drift, violations]);
        fields.push(json!({
            "path": folder,
            "ok": is_fine(one),
            "packs": one.packs,
            "drift": one.drift,
            "violations": report::json::violations(&one.violations, &redactor),
            "errors": errors_json(&one.errors, &redactor),
        }));
        let found = one.violations.iter().map(Violation::diagnostic).chain(one.errors.iter().cloned());
        diagnostics.extend(found.map(|diagnostic| about(folder, &diagnostic)));
    }
    let with = |test: &dyn Fn(&Standing) -> bool| all.iter().filter(|one| test(one)).count();
    let text = format!(
        "{}\n{}: {} with drift, {} with violations, {} with errors.\n",
        rendered(["repository", "packs", "drift", "policy"], rows, &redactor),
        repositories(all.len()),
        with(&has_drift),
        with(&violates),
        with(&has_error)
    );
    Ok(Reply::report(text)
        .field("repositories", fields)
        .diagnostics(diagnostics)
        .failing_if(!all.iter().all(is_fine)))
}

fn word(result: &Result<Updated, Failure>) -> &'static str {
    match result.as_ref().map(|updated| updated.done) {
        Ok(Done::UpToDate) => "up to date",
        Ok(Done::WouldUpdate) => "would update",
        Ok(Done::Updated) => "updated",
        Ok(Done::Unchanged) => "already updated",
        Ok(Done::Declined) => "declined",
        Err(_) => "failed",
    }
}

fn update(args: &UpdateArgs, context: &Context) -> Outcome {
    let machine = &context.machine;
    let named = args.repositories.named(machine);
    let checked =
        git::output(machine, &machine.cwd, &["check-ref-format", &format!("refs/heads/{}", args.branch)]);
    if checked.is_err() || args.branch.starts_with('-') {
        return Err(Diagnostic::error(
            codes::USAGE,
            format!("{:?} cannot be the name of a branch", args.branch),
        )
        .into());
    }
    let update = Update {
        machine,
        options: args.repositories.options(context, false)?,
        source: args.source.as_deref(),
        follows: [args.reference.as_deref(), args.range.as_deref()],
        branch: &args.branch,
        trusts: args.trust,
        opens_pull: args.pr,
        is_dry: args.dry_run,
        redactor: context.redactor(),
    };
    let done = update.run(&Vec::from_iter(named.iter().map(|folder| machine.absolute(folder))))?;
    let name = |at: usize, below: &str| match below {
        "" => named[at].clone(),
        _ => Utf8Path::new(&named[at]).join(below).into_string(),
    };
    let (folders, all): (Vec<_>, Vec<_>) =
        done.into_iter().map(|row| (name(row.at, &row.below), row.result)).unzip();

    let (mut rows, mut fields, mut diagnostics) = (Vec::new(), Vec::new(), Vec::new());
    let (mut tally, mut newer) =
        (std::collections::BTreeMap::<_, usize>::new(), std::collections::BTreeSet::new());
    let nothing = Updated::default();
    for (folder, result) in folders.iter().zip(&all) {
        let updated = result.as_ref().unwrap_or(&nothing);
        let mut errors = result.as_ref().err().map(|failure| failure.diagnostics.clone()).unwrap_or_default();
        errors.retain(Diagnostic::is_error);
        let branch = updated.commit.as_ref().map(|_| &args.branch);
        let place = updated.pull.as_ref().or(branch).cloned().unwrap_or_default();
        rows.push([folder.clone(), word(result).to_owned(), updated.summary(), place]);
        fields.push(json!({
            "path": folder,
            "ok": result.is_ok(),
            "result": word(result),
            "packs": Vec::from_iter(updated.moved.iter().map(|(from, to)| json!({"name": to.name, "from": from, "to": to}))),
            "trusted": updated.trusted,
            "branch": branch,
            "commit": updated.commit,
            "pull_request": updated.pull,
            "errors": errors_json(&errors, &update.redactor),
        }));
        diagnostics.extend(errors.iter().map(|error| about(folder, error)));
        *tally.entry(word(result)).or_default() += 1;
        newer.extend(&updated.newer);
    }
    let tally =
        Vec::from_iter(tally.iter().rev().map(|(word, number)| format!("{number} {word}"))).join(", ");
    let heading = ["repository", "result", "packs", if args.pr { "pull request" } else { "branch" }];
    let mut text =
        format!("{}\n{}: {tally}.\n", rendered(heading, rows, &update.redactor), repositories(all.len()));
    for (name, tag) in newer {
        text +=
            &strip_control(&format!("{name} has a later tag. `--source {name} --ref {tag}` moves to it.\n"));
    }
    let is_used =
        |result: &Result<Updated, Failure>| result.as_ref().map_or(true, |updated| updated.has_source);
    if let Some(name) = args.source.as_ref().filter(|_| !all.iter().any(is_used)) {
        diagnostics.push(Diagnostic::error(
            codes::SOURCE_UNKNOWN,
            format!("no repository has a source named `{name}`"),
        ));
    }
    let has_failed = !diagnostics.is_empty();
    Ok(Reply::report(text).field("repositories", fields).diagnostics(diagnostics).failing_if(has_failed))
}
