//! The headings under which `ctrl help` lists its commands.

use clap::Command;

const CTRL: &[(&str, &[&str])] = &[
    ("Converge", &["plan", "apply", "drift", "watch", "capture", "trust"]),
    ("Go back", &["history", "rollback", "uninstall"]),
    ("Start", &["init", "bootstrap", "adopt"]),
    ("Inspect", &["explain", "cat", "graph", "clients", "probe", "doctor", "hud"]),
    ("Sources and machines", &["add", "remove", "update", "audit", "sync", "status", "repos"]),
    ("Skills, rules, commands and agents", &["list", "search", "show", "lint", "budget", "new", "export"]),
    ("Secrets and context", &["secrets", "shell", "verify-token", "context"]),
    ("Evidence of work", &["quality", "attest"]),
    ("For clients and shells", &["hook", "guards", "statusline", "shell-init", "completions", "man-pages"]),
];

/// The visible subcommands by heading. Those that no group names come last.
pub(super) fn of(program: &Command) -> Vec<(&'static str, Vec<&Command>)> {
    let named = if program.get_name() == "ctrl" { CTRL } else { &[] };
    let mut rest: Vec<_> = program.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let mut groups = Vec::new();
    for (heading, names) in named {
        let take = |name| Some(rest.remove(rest.iter().position(|command| command.get_name() == name)?));
        groups.push((*heading, names.iter().copied().filter_map(take).collect()));
    }
    if !rest.is_empty() {
        groups.push((if named.is_empty() { "Commands" } else { "Other" }, rest));
    }
    groups
}
