//! What `git-guard`'s rows ask of the checkout: the branch, and what a command would lose.

use camino::Utf8Path;

use super::case::{Case, Condition};
use super::delete;
use super::shell::{Args, Command, fits, fits_any, listed};
use super::state::Change;
use super::writes::{self, TAR_VALUED};
use crate::engine::guard_rules::Effect;

pub(super) const CONDITIONS: &[(&str, Condition)] = &[
    ("protected-branch", protected_branch),
    ("unsaved", |case, _| unsaved(case, &[], false)),
    ("unsaved-or-unpushed", |case, args| unsaved(case, &[], false).or_else(|| unpushed(case, args))),
    ("unsaved-paths", unsaved_paths),
    ("unsaved-worktree", unsaved_worktree),
    ("reversed-changes", reversed_changes),
    ("unpacked-over-changes", unpacked_over_changes),
    ("untracked", untracked),
    ("unmerged", unmerged),
    ("moved-branch", moved_branch),
    ("replaced-branch", replaced_branch),
    ("stashed", stashed),
    ("no-hooks-there", no_hooks_there),
];

/// Where git cannot be asked, the worst is assumed.
const ANY_CHANGES: &str = "any uncommitted changes";
const WHOLE_TREE: &str = ". ./ :/ *";

/// The git commands before this one in the same folder, latest first.
fn before<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Command> {
    let dir = &case.command.dir;
    case.earlier.iter().rev().filter(move |command| command.program == "git" && command.dir == *dir)
}

/// The branch that will be checked out when the command runs.
fn branch(case: &Case) -> Option<String> {
    let switched =
        before(case).filter(|command| command.starts_with("git checkout|switch")).find_map(|command| {
            let args = command.args("-b -B -c -C");
            let is_about_files = command.args.iter().any(|arg| arg.text == "--");
            args.value("-b -B -c -C").or(args.texts().nth(1).filter(|name| *name != "." && !is_about_files))
        });
    match switched {
        Some("-") => case.git.output(case.checkout()?, &["rev-parse", "--abbrev-ref", "@{-1}"]),
        Some(name) => Some(name.to_owned()),
        None => case.git.branch(case.checkout()?),
    }
}

fn is_protected(case: &Case, name: &str) -> bool {
    let rows = case.rules.rows.iter().filter(|row| row.effect == Effect::Protects);
    let is_remotes_default = || {
        let default =
            case.git.output(case.checkout()?, &["symbolic-ref", "-q", "refs/remotes/origin/HEAD"])?;
        Some(default.strip_prefix("refs/remotes/origin/")? == name)
    };
    name.contains('*')
        || rows.flat_map(|row| row.command.split('|')).any(|pattern| fits(pattern, name))
        || is_remotes_default() == Some(true)
}

fn protected_branch(case: &Case, args: &Args) -> Option<String> {
    if args.has("--all --branches") {
        return Some("every branch".to_owned());
    }
    let mut targets: Vec<String> = Vec::new();
    for refspec in args.texts().skip(2) {
        match refspec.rsplit(':').next().unwrap_or_default().trim_start_matches('+') {
            name if listed("HEAD @", name) || name.contains("${") => targets.extend(branch(case)),
            name => targets.push(name.trim_start_matches("refs/heads/").to_owned()),
        }
    }
    if args.operands.len() <= 2 {
        let current = branch(case)?;
        // With `push.default=upstream`, a branch goes to one of another name.
        let destination = ["for-each-ref", "--format=%(push:lstrip=3)", &format!("refs/heads/{current}")];
        targets.extend(case.checkout().and_then(|root| case.git.output(root, &destination)));
        targets.push(current);
    }
    targets.into_iter().find(|name| is_protected(case, name))
}

/// The `git stash` earlier in the call whose changes are still put away.
fn stash<'a>(case: &Case<'a>) -> Option<Args<'a>> {
    let args = before(case)
        .find(|command| command.starts_with("git stash") && !command.starts_with("git stash list|show"))?;
    let args = args.args("-m --message");
    let is_whole = match args.texts().nth(1) {
        None => true,
        Some(action) => action == "save" || (action == "push" && args.operands.len() == 2),
    };
    Some(args).filter(|args| is_whole && !args.has("-p -k --keep-index --staged"))
}

/// Whether the call has stashed or committed every change by now.
pub(super) fn is_put_away(case: &Case) -> bool {
    let commits_all =
        |command: &Command| command.starts_with("git commit") && command.args("-m").has("-a --all");
    let adds_all = |command: &Command| {
        command.starts_with("git add .")
            || (command.starts_with("git add") && command.args("").has("-A -u --all"))
    };
    let is_committed = before(case).any(commits_all)
        || before(case).skip_while(|command| !command.starts_with("git commit")).any(adds_all);
    is_committed || stash(case).is_some()
}

pub(super) fn unsaved(case: &Case, pathspecs: &[&str], only_unstaged: bool) -> Option<String> {
    if is_put_away(case) {
        return None;
    }
    let status = case.checkout().and_then(|_| case.git.status(&case.command.dir, &["-uno"], pathspecs));
    let Some(entries) = status else { return Some(ANY_CHANGES.to_owned()) };
    let is_lost = |change| !only_unstaged || matches!(change, Change::Edited { is_unstaged: true, .. });
    let lost: Vec<_> =
        entries.iter().filter(|entry| is_lost(entry.change)).map(|entry| &*entry.path).collect();
    Some(format!("the uncommitted changes in {}", some_of(case, &lost)?))
}

/// Names the first of `paths`, and counts the others.
pub(super) fn some_of(case: &Case, paths: &[&Utf8Path]) -> Option<String> {
    let (first, others) = paths.split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    Some(case.display_path(first) + &others)
}

fn unsaved_paths(case: &Case, args: &Args) -> Option<String> {
    let is_checkout = case.command.starts_with("git checkout");
    let dashes = case.command.args.iter().position(|arg| arg.text == "--");
    let mut paths: Vec<&str> = match dashes {
        Some(at) => case.command.args[at + 1..].iter().map(|arg| arg.text.as_str()).collect(),
        None => args.texts().skip(1).collect(),
    };
    if is_checkout && dashes.is_none() {
        // `git checkout docs` means the branch if there is one.
        paths.retain(|path| {
            path.contains('*') || case.command.path(path).exists() || listed(WHOLE_TREE, path)
        });
        let is_revision =
            |name| case.git.output(&case.command.dir, &["rev-parse", "-q", "--verify", name]).is_some();
        if args.operands.len() == 2 && paths.first().is_some_and(|name| is_revision(name)) {
            return None;
        }
    }
    paths.iter_mut().filter(|path| path.contains("${")).for_each(|path| *path = ".");
    if paths.is_empty() || (case.checkout().is_none() && !paths.iter().any(|path| listed(WHOLE_TREE, path))) {
        return None;
    }
    // What is staged survives a copy from the index.
    let from_index =
        args.operands.len() == paths.len() + 1 && !args.has("-s --source -S --staged -f --force");
    unsaved(case, &paths, from_index)
}

/// `git diff | git apply -R` and its like. A patch that is also saved to a file loses nothing.
fn reversed_changes(case: &Case, args: &Args) -> Option<String> {
    let feeders = case.feeders();
    let command = *feeders.iter().find(|feeder| feeder.starts_with("git diff|diff-files|diff-index"))?;
    let diff = command.args("");
    let is_path = |name: &&str| name.contains('*') || name.starts_with(':') || command.path(name).exists();
    let dashes = command.args.iter().position(|arg| arg.text == "--");
    let after_dashes = dashes.map_or(0, |at| command.args.len() - at - 1);
    let operands: Vec<&str> = diff.texts().skip(1).collect();
    let (leading, trailing) = operands.split_at(operands.len().saturating_sub(after_dashes));
    let (mut paths, revisions): (Vec<&str>, Vec<&str>) = leading.iter().copied().partition(is_path);
    paths.extend(trailing);
    paths.iter_mut().filter(|path| path.contains("${")).for_each(|path| *path = ".");
    let is_between_commits =
        revisions.len() > 1 || revisions.iter().any(|name| name.contains("..") || name.ends_with("^!"));
    let clears_index = args.has("--index -3 --3way");
    if args.has("-R --reverse") == diff.has("-R")
        || is_between_commits
        || (diff.has("--cached --staged") && !clears_index)
        || feeders.iter().any(|feeder| !writes::written_by(feeder).is_empty())
    {
        return None;
    }
    let is_elsewhere =
        crate::base::git::root_of(&command.dir) != crate::base::git::root_of(&case.command.dir);
    (!is_elsewhere).then(|| unsaved(&Case { command, ..*case }, &paths, !clears_index))?
}

/// `git archive HEAD | tar x`, in the folder that was packed.
fn unpacked_over_changes(case: &Case, _: &Args) -> Option<String> {
    let command = case.feeders().into_iter().find(|feeder| feeder.starts_with("git archive"))?;
    let (archive, words) = (command.args("--format --prefix -o --output"), writes::tar_words(case.command));
    let tar = Args::parse(&words, TAR_VALUED);
    let overwrites = tar.has("-x --extract")
        && !tar.has("-O --to-stdout -k --keep-old-files --skip-old-files")
        && !archive.has("--prefix")
        && case.command.path(tar.value("-C --directory").unwrap_or(".")) == command.dir;
    let paths: Vec<&str> = archive.texts().skip(2).chain(tar.texts()).collect();
    overwrites.then(|| unsaved(case, &paths, true))?
}

fn unsaved_worktree(case: &Case, args: &Args) -> Option<String> {
    let folder = case.command.path(args.texts().nth(2)?);
    let Some(entries) = case.git.status(&folder, &[], &[]) else { return Some(ANY_CHANGES.to_owned()) };
    let lost: Vec<_> = entries.iter().map(|entry| &*entry.path).collect();
    Some(format!("the uncommitted changes in {}", some_of(case, &lost)?))
}

fn untracked(case: &Case, args: &Args) -> Option<String> {
    let mut paths: Vec<&str> = args.texts().skip(1).collect();
    if paths.is_empty() || paths.iter().any(|path| path.contains("${")) {
        paths = vec!["."];
    }
    let listing = |root| Some((root, case.git.status(&case.command.dir, delete::EVERY_FILE, &paths)?));
    let Some((root, entries)) = case.checkout().and_then(listing) else {
        return Some("untracked files".to_owned());
    };
    let is_stashed = stash(case).is_some_and(|stash| stash.has("-u --include-untracked -a --all"));
    let is_removed = |change| match change {
        Change::Untracked => !args.has("-X") && !is_stashed,
        Change::Ignored => args.has("-x -X"),
        Change::Edited { .. } => false,
    };
    let is_spared = |path: &Utf8Path| {
        path.iter().any(|name| args.values("-e --exclude").any(|pattern| fits(pattern, name)))
    };
    let lost = entries
        .iter()
        .filter(|entry| is_removed(entry.change) && !is_spared(&entry.path) && delete::is_loss(entry, root));
    some_of(case, &lost.map(|entry| &*entry.path).collect::<Vec<_>>())
}

/// Whether `tips` have commits that neither `kept`, a tag, a remote nor a branch outside `names` has.
fn has_own_commits(case: &Case, tips: &[&str], names: &[&str], kept: &[&str]) -> bool {
    let excluded: Vec<String> = names.iter().map(|name| format!("--exclude={name}")).collect();
    let excluded: Vec<&str> = excluded.iter().map(String::as_str).collect();
    let start = ["rev-list", "-n1", "--ignore-missing"];
    let args =
        [&start, tips, &["--not"], kept, &excluded, &["--branches", "--remotes", "--tags", "--"]].concat();
    case.checkout().is_some_and(|root| case.git.output(root, &args).is_none_or(|commit| !commit.is_empty()))
}

fn unpushed(case: &Case, args: &Args) -> Option<String> {
    let target = args.texts().nth(1).filter(|target| !target.starts_with('-'))?;
    let name = branch(case).unwrap_or_else(|| "HEAD".to_owned());
    has_own_commits(case, &[&name], &[&name], &[target]).then(|| format!("commits that only {name} has"))
}

fn unmerged(case: &Case, args: &Args) -> Option<String> {
    let mut names: Vec<&str> =
        args.texts().skip(1).map(|name| name.trim_start_matches("refs/heads/")).collect();
    if names.iter().any(|name| name.contains("${")) {
        let lists_merged = before(case).any(|command| command.args("").has("--merged"));
        let is_any_unmerged = !lists_merged && has_own_commits(case, &["--branches"], &["*"], &["HEAD"]);
        return is_any_unmerged.then(|| "branches that are neither merged nor pushed".to_owned());
    }
    names.retain(|name| !name.starts_with('-'));
    let is_at_stake = |name: &&&str| {
        **name == "HEAD"
            || is_protected(case, name)
            || has_own_commits(case, &[&format!("refs/heads/{name}")], &names, &[])
    };
    names.iter().find(is_at_stake).map(|name| format!("{name}, which is protected or has commits of its own"))
}

fn moved_branch(case: &Case, args: &Args) -> Option<String> {
    let (name, start) = (args.texts().nth(1)?, args.texts().nth(2).filter(|start| !start.starts_with('-')));
    has_own_commits(case, &[&format!("refs/heads/{name}")], &[name], &[start.unwrap_or("HEAD")])
        .then(|| format!("commits that only {name} has"))
}

fn replaced_branch(case: &Case, args: &Args) -> Option<String> {
    let name = args.texts().skip(1).last()?;
    has_own_commits(case, &[&format!("refs/heads/{name}")], &[name], &["HEAD"])
        .then(|| format!("commits that only {name} has"))
}

/// Whether `core.hooksPath` is set to something that neither holds hooks nor is named for them.
fn no_hooks_there(case: &Case, args: &Args) -> Option<String> {
    let is_setting = |name: &str| name.eq_ignore_ascii_case("core.hooksPath");
    let for_one_command =
        case.command.env.iter().rfind(|(name, _)| is_setting(name)).map(|(_, value)| value.as_str());
    let value = for_one_command.or_else(|| args.texts().skip_while(|name| !is_setting(name)).nth(1))?;
    let has_hooks = ["pre-commit", "pre-push", "commit-msg"]
        .iter()
        .any(|hook| case.command.path(value).join(hook).is_file());
    let is_for_hooks =
        fits_any("*hook* *husky*", value) && !fits_any("*no?hook* *nohook* *empty* /tmp/*", value);
    (!has_hooks && !is_for_hooks).then(String::new)
}

fn stashed(case: &Case, _: &Args) -> Option<String> {
    let has_one = || {
        case.checkout()
            .is_some_and(|root| case.git.output(root, &["stash", "list"]).is_none_or(|list| !list.is_empty()))
    };
    let is_applied = before(case).any(|command| command.starts_with("git stash apply|pop"));
    (!is_applied && (stash(case).is_some() || has_one())).then(|| "stashed changes".to_owned())
}
