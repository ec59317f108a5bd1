//! Whether npm's release-age pin has any effect.

use super::{Findings, Subject};
use crate::diagnostic::{Diagnostic, Result};

const KEY: &str = "min-release-age";
/// Older versions print the setting back, and install new releases all the same.
const FIRST_VERSION: (u64, u64) = (11, 10);

pub(super) fn check(subject: &Subject) -> Result<Findings> {
    let machine = subject.machine;
    let moved = machine.folder_var("NPM_CONFIG_USERCONFIG").map(|path| vec![path]);
    let files = [moved.unwrap_or_else(|| subject.locate("~/.npmrc")), subject.locate(".npmrc")].concat();
    let is_pinned = files.iter().any(|path| subject.value(path).get(KEY).is_some());
    let Some(npm) = machine.find_command("npm").filter(|_| is_pinned) else { return Ok(None) };

    // Not in the project, whose files could choose what a version manager runs.
    let output = machine.command(npm).arg("--version").current_dir(&machine.home).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let printed = printed.trim().lines().last().unwrap_or_default();
    let mut numbers = printed.split('.').map_while(|number| number.parse::<u64>().ok());
    let (major, minor) = FIRST_VERSION;
    let mut findings = match numbers.next().zip(numbers.next()) {
        Some(version) if version >= FIRST_VERSION => Vec::new(),
        Some(_) => vec![
            Diagnostic::error(
                "ctrl::doctor::old_npm",
                format!("npm {printed} ignores {KEY}, and installs new releases"),
            )
            .hint(format!("upgrade to {major}.{minor} or later: `npm install --global npm@{major}`")),
        ],
        None => vec![
            Diagnostic::warning("ctrl::doctor::old_npm", "npm does not tell its version")
                .hint(format!("check that `npm --version` works and prints {major}.{minor} or later")),
        ],
    };
    let overrides = ["npm_config_min_release_age", "NPM_CONFIG_MIN_RELEASE_AGE"].into_iter();
    findings.extend(overrides.filter(|name| machine.var(name).is_some()).map(|name| {
        Diagnostic::warning("ctrl::doctor::npm_override", format!("{name} overrides the pin in .npmrc"))
            .hint("unset it")
    }));
    Ok(Some(findings))
}
