//! `guards`: which guards judge a tool call, and rows that extend or trim their tables.

use serde_json::{Value, json};

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::base::style::one_line;
use crate::base::{codes, limits, paths};
use crate::clients::{Client, Kind, embedded};
use crate::engine::guard_rules::{
    self, CLAUSE_SEPARATOR, CUSTOM_GUARD, DEFAULT_GUARDS, Effect, OPTIONAL_GUARDS, Row, SETTINGS_FILE,
};
use crate::engine::model::DesiredValue;
use crate::syntax::document::{Document, Format};
use crate::syntax::kdl::Type::{Choice, Text};
use crate::syntax::kdl::{MANY, Node, Spec};

/// The module that installs the hook, without which nothing reads these nodes.
const HOOK_MODULE: &str = "hook.kdl";

/// A row that takes a command, the clauses that narrow it, and these properties.
macro_rules! row {
    ($name:literal, $example:literal $(, $prop:literal: $type:expr)*) => {
        Spec::new($name, $example).args(1, 1).props(&[("with", Text), ("without", Text), ("valued", Text), $(($prop, $type)),*])
    };
}

const WHEN: &[&str] = &["production", "real-data"];

pub(super) const SPEC: Spec = Spec::new("guards", r#"guards { off "terraform-auto-approve" }"#).children(&[
    Spec::new("on", r#"on "migration-guard""#).args(1, MANY),
    Spec::new("off", r#"off "terraform-auto-approve""#).args(1, MANY),
    row!("deny", r#"deny "acme wipe" reason="It erases the cluster.""#, "reason": Text, "when": Choice(WHEN), "says": Text, "env": Text),
    row!("ask", r#"ask "acme deploy" with="--force""#, "reason": Text, "when": Choice(WHEN), "says": Text, "env": Text),
    row!("allow", r#"allow "docker compose down""#),
    row!("prints-secret", r#"prints-secret "acme token""#),
    row!("prints-files", r#"prints-files "glow""#),
    row!("prints-arguments", r#"prints-arguments "figlet""#),
    row!("uploads", r#"uploads "pastebinit""#),
    row!("deletes", r#"deletes "wipe""#, "how": Choice(&["trees"])),
    row!("migrates", r#"migrates "acme db up""#),
    row!("runs-sql", r#"runs-sql "acme db shell""#),
    Spec::new("wraps", r#"wraps "with-env" valued="-f""#).args(1, 1).props(&[("valued", Text), ("how", Choice(&["joins", "remote", "joins remote"]))]),
    row!("launches", r#"launches "mise""#),
    Spec::new("protects", r#"protects "staging""#).args(1, 1),
]);

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.place(&format!("~/{SETTINGS_FILE}"))?;
    if !cx.manifest.files.iter().any(|file| file.file_name() == Some(HOOK_MODULE)) {
        return Err(Diagnostic::error(
            codes::MANIFEST_VALUE,
            "`guards` has no effect, because no guard is installed",
        )
        .hint(r#"add `use "builtin:guards"`"#));
    }
    let version =
        cx.part(Format::Json, vec!["version".to_owned()], DesiredValue::Value(guard_rules::VERSION.into()))?;
    cx.claim(node, path.clone(), version);
    for file in cx.defined_clients().iter().flat_map(|client| &client.private_files) {
        let desired =
            cx.part(Format::Json, vec!["private_files".to_owned()], DesiredValue::Member(json!(file)))?;
        cx.claim(node, path.clone(), desired);
    }
    let reviewing =
        embedded::names().filter(|name| embedded::child_text(name, "hook-protocol", "reviewed-in").is_some());
    let reviewing: Vec<_> = reviewing.filter_map(embedded::client).collect();
    for child in &node.children {
        let Some((key, members)) = cx.attempt(&child.origin, members(child)) else { continue };
        for member in members {
            let desired = cx.part(Format::Json, vec![key.to_owned()], DesiredValue::Member(member))?;
            cx.claim_at(node, &child.origin, path.clone(), desired);
        }
        if key == "on" {
            for client in &reviewing {
                child.texts().try_for_each(|guard| keep_reviewed_hook(client, guard, node, cx))?;
            }
        }
    }
    Ok(())
}

/// The list of the settings file that a child adds to, and what it adds.
fn members(child: &Node) -> Result<(&str, Vec<Value>)> {
    let Some(effect) = Effect::named(&child.name) else {
        let rows = if child.name == "off" { guard_rules::shipped() } else { Vec::new() };
        let known =
            || DEFAULT_GUARDS.into_iter().chain(OPTIONAL_GUARDS).chain(rows.iter().map(|row| &*row.name));
        if let Some(unknown) = child.args.iter().find(|arg| !known().any(|name| name == arg.text())) {
            let hint = did_you_mean(unknown.text(), known())
                .unwrap_or_else(|| "`ctrl guards` lists them".to_owned());
            let message = format!("there is no guard or row named {:?}", unknown.text());
            return Err(Diagnostic::error(codes::MANIFEST_VALUE, message).hint(hint).at(&unknown.origin));
        }
        return Ok((&child.name, child.texts().map(Value::from).collect()));
    };
    Ok(("rows", vec![json!(row(child, effect)?)]))
}

fn row(child: &Node, effect: Effect) -> Result<Row> {
    let command = one_line(child.arg(0));
    let props = || child.props.iter().filter(|prop| prop.name.as_deref() != Some("reason"));
    let is_program =
        effect == Effect::Protects || command.split(' ').next().is_some_and(|program| !program.contains('/'));
    if command.is_empty()
        || !is_program
        || props().any(|prop| prop.text().contains(';') || prop.text().trim().is_empty())
    {
        return Err(Diagnostic::error(codes::MANIFEST_VALUE, "no command could match this row")
            .hint("name the program without its folder, and give each property words with no `;`"));
    }
    let clauses: Vec<_> =
        props().map(|prop| format!("{} {}", prop.name.as_deref().unwrap_or_default(), prop.text())).collect();
    let usual = match effect {
        Effect::PrintsSecret => format!("`{command}` would print a secret."),
        _ => format!("the manifest has a rule about `{command}`."),
    };
    Ok(Row {
        name: format!("{} {command}", child.name).into(),
        guard: CUSTOM_GUARD.into(),
        effect,
        command: command.to_lowercase().into(),
        clauses: clauses.join(CLAUSE_SEPARATOR).into(),
        reason: child.text("reason").map_or(usual, str::to_owned).into(),
    })
}

/// Keeps a client's reviewed hook for this guard alone.
///
/// Such a client runs a hook only once the user has reviewed its text and its place in the list. Taking it away would
/// leave the client unguarded until the next review.
fn keep_reviewed_hook(client: &Client, guard: &str, node: &Node, cx: &mut Lowering) -> Result<()> {
    let read = |written: &str| {
        let path = cx.place(written).ok()?;
        let text = String::from_utf8(paths::read_limited(&path, limits::MANIFEST_BYTES).ok()??).ok()?;
        Some((path, text))
    };
    let command = format!(r#""$HOME/.local/libexec/ctrl-hook" {guard} --client "{}""#, client.name());
    let key = ["hooks", "PreToolUse"].map(str::to_owned).to_vec();
    let reviewed = || {
        let (path, text) =
            read(client.paths(Kind::Hook, false).next()?.1).filter(|(_, text)| text.contains(guard))?;
        let document = Document::parse(Format::Json, &text).ok()?;
        let mut groups = document.members(&key)?.iter().enumerate();
        let (at, group) = groups.find(|(_, group)| group["hooks"][0]["command"] == *command)?;
        let own = json!({"matcher": group["matcher"], "hooks": [group["hooks"][0]]});
        read(client.hooks_reviewed_in.as_deref()?)?
            .1
            .contains(&format!("hooks.json:pre_tool_use:{at}:0"))
            .then_some((path, own))
    };
    if let Some((path, group)) = reviewed() {
        let desired = cx.part(Format::Json, key, DesiredValue::Member(group))?;
        cx.claim(node, path, desired);
    }
    Ok(())
}
