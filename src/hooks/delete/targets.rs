//! What a command names for removal.

use camino::Utf8PathBuf;

use crate::engine::guard_rules::Effect;
use crate::hooks::case::Case;
use crate::hooks::secret::inline_code;
use crate::hooks::shell::{Command, Output, Word, listed, resolve};

/// Calls that remove a tree in a one-line script.
const INLINE_CALLS: [&str; 5] = ["rmtree(", "rmSync(", "rmdirSync(", "rm_rf(", "rm_r("];

pub(super) struct Target {
    /// Absolute. It may be a pattern.
    pub path: Utf8PathBuf,
    pub is_recursive: bool,
    /// Whether a final slash leads through a link.
    pub follows_link: bool,
    /// The variable at its start, if that is not set.
    pub unset: Option<String>,
}

pub(super) fn removed_by(case: &Case) -> Vec<Target> {
    let command = case.command;
    let mut named: Vec<(&str, bool)> = Vec::new();
    // `npm rm` removes a package.
    for form in command.forms().filter(|form| form.program != "rm" || command.program == "rm") {
        let Some(row) = form.rows(case.rules, Effect::Deletes).next() else { continue };
        let args = form.args(row.clause("valued"));
        let is_recursive = row.is("trees") || args.has("-r -R --recursive");
        let subcommands = row.command.split(' ').count() - 1;
        let spared = if row.is("last") { args.operands.len().saturating_sub(1) } else { subcommands };
        let is_elsewhere = |name: &&str| row.is("last") && name.contains(':');
        named.extend(
            args.texts().skip(spared).filter(|name| !is_elsewhere(name)).map(|name| (name, is_recursive)),
        );
        if args.operands.iter().any(|word| lists_own_files(case, word)) {
            named.push(("*", true));
        }
        if row.is("last") && args.texts().take(spared).any(|source| !source.ends_with(['/', '.'])) {
            // Without a final slash, rsync works in a folder of the source's name.
            named.clear();
        }
    }
    named.extend(in_inline_script(command).map(|name| (name, true)));
    if let Output::File(file) = &command.stdout
        && prints_nothing(command)
    {
        named.push((file.as_str(), false));
    }
    named.into_iter().filter_map(|(name, is_recursive)| target(case, name, is_recursive)).collect()
}

/// Whether the word is git's unfiltered list of tracked, changed or new files.
fn lists_own_files(case: &Case, word: &Word) -> bool {
    case.earlier.iter().any(|earlier| {
        let args = earlier.args("");
        matches!(earlier.stdout, Output::Channel(channel) if word.channels.contains(&channel))
            && earlier.starts_with("git ls-files|diff")
            && args.operands.len() == 1
            && !args.has("-d --deleted")
    })
}

/// `> file` and its like.
fn prints_nothing(command: &Command) -> bool {
    listed(": true cat echo printf", &command.program)
        && !command.appends
        && command.stdin.is_none()
        && command.args.iter().all(|arg| arg.text.is_empty() || listed("-n /dev/null", &arg.text))
}

fn in_inline_script(command: &Command) -> impl Iterator<Item = &str> {
    let code = inline_code(command);
    let calls = INLINE_CALLS
        .iter()
        .flat_map(move |call| code.match_indices(call).map(move |(at, _)| &code[at + call.len()..]));
    calls.take(16).filter_map(|rest| {
        let rest = rest.trim_start_matches("os.path.expanduser(");
        if ["Path.home())", "pathlib.Path.home())", "os.homedir(),"].iter().any(|home| rest.starts_with(home))
        {
            return Some("${HOME}");
        }
        let name = rest.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?;
        Some(if name == "~" { "${HOME}" } else { name })
    })
}

/// What `name` would delete. `None` if that cannot be known, as after `$(mktemp -d)`.
fn target(case: &Case, name: &str, is_recursive: bool) -> Option<Target> {
    let text = with_variables(case, name)?;
    let variable =
        name.strip_prefix("${").and_then(|rest| rest.split_once('}')).map(|(variable, _)| variable);
    let unset = variable.filter(|variable| value(case, variable).is_none()).map(str::to_owned);
    let dir =
        if text.starts_with('/') { String::new() } else { with_variables(case, case.command.dir.as_str())? };
    let follows_link = text.ends_with('/');
    (!text.is_empty()).then(|| Target {
        path: resolve(dir.as_str().into(), &text),
        is_recursive,
        follows_link,
        unset,
    })
}

fn value<'a>(case: &Case<'a>, variable: &str) -> Option<&'a str> {
    if variable == "HOME" { Some(case.machine.home.as_str()) } else { case.machine.var(variable) }
}

/// The agent's shell has the client's environment, as this hook has. What is not set there is empty.
fn with_variables(case: &Case, text: &str) -> Option<String> {
    let mut pieces = text.split("${");
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (variable, rest) = piece.split_once('}')?;
        let cannot_be_empty = || {
            let stops_there = |command: &Command| command.program == "set" && command.args("-o").has("-u");
            variable.starts_with("__")
                || listed("RANDOM $ UID", variable)
                || case.earlier.iter().any(stops_there)
        };
        match value(case, variable.trim_start_matches("__set_")) {
            // `cd "$TMPDIR"` was taken for a relative path.
            Some(path) if path.starts_with('/') && whole.starts_with(case.machine.cwd.as_str()) => {
                whole = path.to_owned()
            }
            Some(value) => whole += value,
            None if cannot_be_empty() => return None,
            None => {}
        }
        whole += rest;
    }
    Some(whole)
}
