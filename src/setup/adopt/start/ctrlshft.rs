//! A ctrl+shft dotfiles repository, whose content stays where it is.

use camino::Utf8Path;

use super::Start;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{git, paths, platform};
use crate::clients::formats::native;
use crate::clients::formats::other_tools::ctrlshft::{CLIENTS, INSTRUCTIONS as BASE};
use crate::engine::model::Mode;
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::{block, line};

const GLOBAL: &str = "global.instructions.md";
const HOOKS: &str = "hooks/settings-hooks.json";
const GIT_HOOKS: &str = "git-hooks";
/// Where git finds those, wherever a machine keeps the repository.
const GIT_HOOKS_LINK: &str = "~/.ctrl-git-hooks";
/// The folders that the manifest, or ctrl itself, reads where they are. Hooks load `lib`.
const CARRIED: &str = "agents clients commands git-hooks hooks lib rules secrets skills working";
const MODULES: [&str; 4] = ["secrets", "shell", "contexts", "supply-chain"];

/// What has no equal in a manifest, and what takes its place.
const REPLACED: &[(&str, &str)] = &[
    (
        "bin",
        "ctrl has these commands built in; remove the links ~/.local/bin/ctrl and shft, \
         and the `dotfiles/load-secrets` block of your shell's start-up file",
    ),
    ("hud", "`ctrl hud` is built in"),
    ("shft", "`shft` comes with ctrl"),
    (
        "instructions",
        "`builtin:contexts` brings its own text for each stack; \
         yours load only where {base} imports them, or from instructions/_local/",
    ),
];

/// The manifest's nodes, if `root` is such a repository.
pub(super) fn convert(
    root: &Utf8Path,
    machine: Option<&Machine>,
    start: &mut Start,
) -> Result<Option<String>> {
    let Some(base) = read_text(&root.join(BASE))? else { return Ok(None) };
    let has = |name: &str| root.join(name).exists();
    start.converted.push("ctrl+shft");
    let global = (has(GLOBAL) && !base.contains(GLOBAL)).then_some(GLOBAL);
    let mut children = vec![
        line("instructions", [BASE].into_iter().chain(global)),
        line("refs", ["instructions/_local/*.instructions.md"]),
        line("overlay", [crate::setup::sync::OVERLAY]),
        // With no path this keeps `settings.json`, which here is VS Code's, from the clients.
        line("settings", has(HOOKS).then_some(HOOKS)),
    ];
    children
        .extend((has("rules/README.md") || has("commands/README.md")).then(|| line("exclude", ["README"])));

    let mut lines = vec![String::new(), line("clients", CLIENTS), String::new()];
    lines.extend(MODULES.map(|name| line("use", [format!("builtin:{name}")])));
    lines.extend([String::new(), block("fanout from=\".\"", &children)]);
    if has(HOOKS) {
        lines.push(
            "// `use \"builtin:guards\"` can take the place of these scripts and of `settings` above."
                .to_owned(),
        );
    }
    if has("hooks") {
        lines
            .push("// A link, since a hook finds the code that it loads from where it really is.".to_owned());
        lines.push(format!("link \"~/{}/hooks\" from=\"hooks\"", native::FOLDER));
    }
    lines.extend(
        machine.filter(|_| has(GIT_HOOKS)).map(|machine| git_hooks(root, machine, start)).unwrap_or_default(),
    );
    lines.extend(has("settings.json").then(|| "merge \"vscode:settings\" from=\"settings.json\"".to_owned()));
    make_executable(root, start)?;
    for (folder, instead) in REPLACED.iter().filter(|(folder, _)| has(folder)) {
        start.lose(format!("{folder}/"), &instead.replace("{base}", BASE));
    }
    let is_known = |name: &str| {
        CARRIED
            .split_whitespace()
            .chain(REPLACED.iter().map(|(folder, _)| *folder))
            .any(|known| known == name)
    };
    let folders = root.read_dir_utf8().into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let names = folders
        .map(|entry| entry.file_name().to_owned())
        .filter(|name| !name.starts_with('.') && !is_known(name));
    let mut others: Vec<_> = names.map(|name| name + "/").collect();
    others.sort();
    if !others.is_empty() {
        start.lose(
            others.join(", "),
            "these stay in the repository, where hooks can still load them, and nothing installs them",
        );
    }
    if base.contains("active-client.md") {
        start.note(
            "ctrl's start hook gives each customer's notes to that customer's folders only",
            format!("remove the line about active-client.md from {BASE}; ctrl does not follow it"),
        );
    }
    start.note(
        "the links that ctrl+shft made in this home are conflicts",
        "`ctrl apply --force` replaces them, and never touches what they lead to",
    );
    Ok(Some(lines.join("\n") + "\n"))
}

/// The nodes that have git run the repository's hooks. As in ctrl+shft, a machine's own choice of hooks stays.
fn git_hooks(root: &Utf8Path, machine: &Machine, start: &mut Start) -> Vec<String> {
    let chosen =
        git::output(machine, &machine.home, &["config", "--global", "--includes", "--get", "core.hooksPath"]);
    let is_other = |path: &String| {
        paths::resolve(&machine.absolute(path)).is_ok_and(|real| real != root.join(GIT_HOOKS))
    };
    if let Some(path) = chosen.ok().filter(is_other) {
        start.lose(
            format!("{GIT_HOOKS}/"),
            &format!("git's core.hooksPath is {path} here, so they were not in use"),
        );
        return Vec::new();
    }
    vec![
        format!("{} from=\"{GIT_HOOKS}\"", line("link", [GIT_HOOKS_LINK])),
        block("merge \"~/.gitconfig\"", &[line("default", ["core", "hooksPath", GIT_HOOKS_LINK])]),
    ]
}

/// Gives the hooks' scripts the execute bit, which the old installer set on each machine and git now carries.
fn make_executable(root: &Utf8Path, start: &mut Start) -> Result<()> {
    let settings = read_text(&root.join(HOOKS))?.unwrap_or_default();
    let scripts = |folder| root.join(folder).read_dir_utf8().into_iter().flatten().flatten();
    let named = scripts("hooks").filter(|script| settings.contains(script.file_name()));
    for script in named.chain(scripts(GIT_HOOKS)) {
        let is_plain =
            script.metadata().is_ok_and(|found| found.is_file() && platform::mode(&found) & 0o100 == 0);
        if is_plain
            && let Some(bytes) = start.edits.bytes(script.path())?.filter(|bytes| bytes.starts_with(b"#!"))
        {
            start.edits.put(script.into_path(), bytes, Some(Mode::executable_if(true)));
        }
    }
    Ok(())
}
