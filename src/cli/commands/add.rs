//! `ctrl add`

use super::update::about_sources;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::is_literal_secret;
use crate::cli::common::home::listed;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::apply::Unobserved;
use crate::engine::source::git::{self, Address, Lock, Remotes, Request};
use crate::engine::workspace::Workspace;
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::manifest_draft::Draft;
use crate::setup::sync::subscribe;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A git URL, a local repository, or OWNER/NAME on GitHub
    url: String,
    /// Call it this [default: the repository's name]
    #[arg(long)]
    name: Option<String>,
    /// Follow this branch, tag or commit
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Take only this folder of the repository
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// Take only this skill; may be repeated
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// Take no commit younger than this
    #[arg(long, value_name = "DAYS")]
    min_age_days: Option<u32>,
    /// Show the manifest's change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let workspace = context.workspace()?;
    let Workspace { machine, scope, .. } = &workspace;
    let address = Address {
        git: url(&args.url, &workspace)?,
        reference: args.reference.clone(),
        path: args.path.clone(),
    };
    let name = args.name.clone().unwrap_or_else(|| subscribe::name_for(&address.git));
    git::check_name(&name)?;
    let may_be_done = workspace.was_killed_when_done("add")?;
    let mut session = workspace.session("add", &Unobserved);
    if !args.dry_run {
        session.begin_editing()?;
    }
    let mut edits = Edits::default();
    let mut draft = Draft::new(scope.manifest.clone(), edits.text(&scope.manifest)?)?;
    if may_be_done && draft.text.contains(&subscribe::source_line(&name, &address)) {
        return Ok(Reply::report(format!("`{name}` was added by the run that was interrupted.\n"))
            .field("name", &name));
    }
    if draft.all().iter().any(|node| node.name == git::SPEC.name && node.arg(0) == name) {
        let problem =
            Diagnostic::error(codes::SOURCE_NAME, format!("there is a source named `{name}` already"));
        return Err(problem
            .hint(format!("choose another with --name, or move it with `ctrl update {name}`"))
            .into());
    }

    let age = args.min_age_days.map(|days| format!(" min-age-days={days}")).unwrap_or_default();
    let source = subscribe::source_line(&name, &address) + &age;
    let request = Request { refresh: Some(vec![name.clone()]), is_typed: true, ..Request::default() };
    let mut remotes = Remotes::new(machine, scope);
    remotes.request = request;
    Draft::new(scope.manifest.clone(), source.clone())?
        .nodes
        .iter()
        .try_for_each(|node| remotes.declare(node))
        .map_err(|problem| Diagnostic { labels: Vec::new(), ..problem })?;
    let fetched = remotes.finish();
    let mut lines = vec![source];
    for mount in &fetched.mounts {
        lines.push(subscribe::usage(&name, &mount.tree, &args.skills)?);
    }
    let commit = fetched.mount(&name).map(|mount| mount.locked.commit.clone()).unwrap_or_default();
    let reply = |verb: &str, closing: &str| {
        let text = format!(
            "{verb} {}, at commit {commit:.12}:\n{}{closing}",
            scope.display_source(&scope.manifest),
            listed(&lines)
        );
        Reply::report(text).field("name", &name).field("commit", &commit).field("lines", &lines)
    };
    if args.dry_run {
        return Ok(reply("Would add to", ""));
    }

    draft.append(&lines.join("\n"))?;
    edits.put(scope.manifest.clone(), draft.text, None);
    if let Some(lock) = fetched.changed_lock() {
        edits.put(Lock::path(scope), lock.text(), None);
    }
    let check = || about_sources(workspace.declare_with(Request::default())?.1);
    let warnings = edits.commit(&mut session, check).map_err(|mut failure| {
        let note = Diagnostic::note(codes::SOURCE_NOT_ADDED, format!("`{name}` was not added"));
        failure
            .diagnostics
            .push(note.hint("--skill takes single skills; --dry-run prints the lines, to adjust by hand"));
        failure
    })?;
    Ok(reply("Added to", "`ctrl plan` shows what it brings, and `ctrl apply` installs it.\n")
        .diagnostics(warnings))
}

/// The URL as the manifest should hold it.
fn url(typed: &str, Workspace { machine, scope, .. }: &Workspace) -> Result<String> {
    let address = Address::of_url(typed);
    address.check()?;
    if is_literal_secret("", typed) {
        return Err(Diagnostic::error(
            codes::SOURCE_ADDRESS,
            "this URL holds a secret, which the manifest would commit",
        )
        .hint("leave it out, and let git's credential helper supply it"));
    }
    let path = machine.absolute(typed);
    Ok(match subscribe::github_url(typed) {
        Some(url) if !path.exists() => url,
        _ if address.url(machine, &machine.cwd) != path => typed.to_owned(),
        _ if scope.is_project => pathdiff::diff_paths(&path, &scope.root)
            .map_or(path.to_string(), |path| path.display().to_string()),
        _ => machine.abbreviate(&path),
    })
}
