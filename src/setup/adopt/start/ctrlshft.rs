//! A ctrl+shft dotfiles repository, whose content stays where it is.

use camino::Utf8Path;

use super::Start;
use crate::base::diagnostic::Result;
use crate::clients::formats::native;
use crate::clients::formats::other_tools::ctrlshft::{CLIENTS, INSTRUCTIONS as BASE};
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::{block, line};

const GLOBAL: &str = "global.instructions.md";
const HOOKS: &str = "hooks/settings-hooks.json";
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
pub(super) fn convert(root: &Utf8Path, start: &mut Start) -> Result<Option<String>> {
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
        let ignored = [line("ignore", ["settings-hooks.json", "README.md"])];
        lines.push(block(&format!("tree \"~/{}/hooks\" from=\"hooks\"", native::FOLDER), &ignored));
    }
    lines.extend(has("settings.json").then(|| "merge \"vscode:settings\" from=\"settings.json\"".to_owned()));
    for (folder, instead) in REPLACED.iter().filter(|(folder, _)| has(folder)) {
        start.lose(format!("{folder}/"), &instead.replace("{base}", BASE));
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
