//! Holds this machine's compilers and runtimes to the versions that CI pins.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use camino::Utf8Path;

use super::Config;
use super::environment::Environment;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::process::{self, Ending};
use crate::services::checks::project::{self, bad_value};
use crate::syntax::kdl::Node;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// A name, and the program and argument that print its version.
const TOOLCHAINS: [(&str, &str, &str); 7] = [
    ("node", "node", "--version"),
    ("bun", "bun", "--version"),
    ("python", "python3", "--version"),
    ("go", "go", "version"),
    ("rust", "rustc", "--version"),
    ("ruby", "ruby", "--version"),
    ("java", "java", "--version"),
];

pub(super) const NAMES: [&str; TOOLCHAINS.len()] = {
    let (mut names, mut index) = ([""; TOOLCHAINS.len()], 0);
    while index < names.len() {
        names[index] = TOOLCHAINS[index].0;
        index += 1;
    }
    names
};

/// The version of each pinned toolchain, if all match.
pub(super) fn check(
    config: &Config,
    environment: &Environment,
    interrupted: &AtomicBool,
) -> Result<BTreeMap<String, String>> {
    let mut versions = BTreeMap::new();
    for node in config.named("toolchain") {
        let (name, wanted) = (node.arg(0), wanted(node, &environment.checkout.folder)?);
        let found = installed(name, environment, interrupted)?;
        let Some(version) =
            found.clone().filter(|found| format!("{found}.").starts_with(&format!("{wanted}.")))
        else {
            let message = format!(
                "CI uses {name} {wanted}, and this machine has {}",
                found.as_deref().unwrap_or("none")
            );
            return Err(
                Diagnostic::error(codes::ATTEST_TOOLCHAIN, message).hint("put that version first on PATH")
            );
        };
        versions.insert(name.to_owned(), version);
    }
    Ok(versions)
}

fn wanted(node: &Node, root: &Utf8Path) -> Result<String> {
    let version = match node.text("from") {
        Some(file) => project::read(&root.join(file), file)?.and_then(|file| in_file(&file.text)),
        None => node.text("version").and_then(pin),
    };
    version.ok_or_else(|| bad_value("this gives no version such as 22 or 1.24.3").at(&node.origin))
}

/// `22`, `v22.1` or `22.x` as its numbers. A range or an alias is not a pin.
pub(super) fn pin(text: &str) -> Option<String> {
    let version = text.trim().trim_start_matches('v').trim_end_matches(".x");
    version.split('.').all(|part| part.parse::<u32>().is_ok()).then(|| version.to_owned())
}

/// A line that is a version, or the `go` line of `go.mod`, or the `channel` of `rust-toolchain.toml`.
pub(super) fn in_file(text: &str) -> Option<String> {
    text.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let line = line.split(['#', '/']).next()?.trim();
        let value = ["go ", "channel"].iter().find_map(|key| line.strip_prefix(key)).unwrap_or(line);
        pin(value.trim_matches([' ', '=', '"', '\'']))
    })
}

fn installed(name: &str, environment: &Environment, interrupted: &AtomicBool) -> Result<Option<String>> {
    let Some((_, program, argument)) = TOOLCHAINS.iter().find(|(known, ..)| *known == name) else {
        return Ok(None);
    };
    let mut command = environment.command(program);
    command.arg(argument);
    let [printed, noise] = [tempfile::tempfile()?, tempfile::tempfile()?];
    if !matches!(process::run(command, [&printed, &noise], TIME_LIMIT, interrupted), Ok(Ending::Exited(0))) {
        return Ok(None);
    }
    Ok(process::excerpt(&printed)?.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(pin))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_files_give_their_pin_or_nothing() {
        let table = [
            ("\u{feff}# 20\r\nv22.1\r\n", Some("22.1")),
            ("module example.com/v2\n\ngo 1.24.3 // why\n", Some("1.24.3")),
            ("[toolchain]\nchannel = \"1.95\"", Some("1.95")),
            ("lts/*", None),
            ("[toolchain]\nchannel = \"stable\"", None),
        ];
        for (text, expected) in table {
            assert_eq!(in_file(text).as_deref(), expected, "{text}");
        }
    }
}
