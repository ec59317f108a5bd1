//! `when` and `unless`.

use super::load::Facts;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::syntax::kdl::{Node, NodeEntry, Spec, Type};

const TESTS: &[(&str, Type)] = &[
    ("os", Type::Choice(&["linux", "macos", "windows", "freebsd", "netbsd", "openbsd"])),
    ("scope", Type::Choice(&["home", "project"])),
    ("arch", Type::Text),
    ("host", Type::Text),
    ("user", Type::Text),
    ("profile", Type::Text),
    ("command", Type::Text),
    ("env", Type::Text),
    ("exists", Type::Text),
];

pub(super) const WHEN: Spec = Spec::new("when", r#"when os="macos" { … }"#).props(TESTS).top_level_children();
pub(super) const UNLESS: Spec =
    Spec::new("unless", r#"unless command="code" { … }"#).props(TESTS).top_level_children();

/// Whether the children of a `when` or `unless` apply.
pub(super) fn applies(node: &Node, facts: &Facts) -> Result<bool> {
    if node.props.is_empty() {
        let problem = Diagnostic::error(codes::MANIFEST_ARGUMENTS, format!("`{}` tests nothing", node.name));
        return Err(problem.hint(format!("for example: {}", WHEN.example)).at(&node.origin));
    }
    // The other tests are for a home, so a pack can put them beside this one.
    if node.text("scope").is_some_and(|scope| scope != facts.scope.name()) {
        return Ok(node.name != WHEN.name);
    }
    // Every test is asked, so that every answer is on record.
    let mut all_hold = true;
    for test in node.props.iter().filter(|test| test.name.as_deref() != Some("scope")) {
        all_hold &= holds(test, facts).map_err(|problem| problem.at(&test.origin))?;
    }
    Ok(all_hold == (node.name == WHEN.name))
}

fn holds(test: &NodeEntry, facts: &Facts) -> Result<bool> {
    let (name, wanted) = (test.name.as_deref().unwrap_or_default(), test.text());
    facts.scope.require_home(&format!("`{name}=`"))?;
    let actual = || facts.get(name).unwrap_or_default();
    Ok(match name {
        "command" => facts.conditions.has_command(wanted),
        "env" => facts.conditions.has_env(wanted),
        "exists" => {
            let folder = crate::base::paths::parent(&test.origin.file.path);
            facts.conditions.has_path(&folder.join(facts.conditions.machine.expand(wanted)))
        }
        "arch" => rust_arch(wanted) == rust_arch(&actual()),
        "host" => {
            let glob = crate::engine::source::glob(&wanted.to_lowercase())?.compile_matcher();
            let host = actual().to_lowercase();
            // macOS adds `.local`, and servers their domain.
            glob.is_match(&host) || host.split_once('.').is_some_and(|(short, _)| glob.is_match(short))
        }
        _ => actual() == wanted,
    })
}

fn rust_arch(name: &str) -> &str {
    match name {
        "amd64" | "x64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    }
}
