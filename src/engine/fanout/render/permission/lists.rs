//! Rules as lists like Claude Code's, with other words for the tools and less to say about their subjects.

use crate::clients::place::{CommandRules, PathRules, Permissions};
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Rule, Subject, prefix};
use crate::engine::fanout::render::Write;
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;

pub(super) fn members(rule: &Rule, place: &ClientPath) -> Option<Vec<Write>> {
    let about = &place.about.permissions;
    if rule.decision == "ask" && !about.can_ask {
        return None;
    }
    let member =
        |text: String| Write::part(place, &["permissions", rule.decision], DesiredValue::Member(text.into()));
    if let Some(name) = rule.tool.strip_prefix("mcp__") {
        return of_server(rule, name, about).map(|text| vec![member(text)]);
    }
    let subjects = match &rule.subject {
        Subject::Tool if !about.any.is_empty() => vec![about.any.clone()],
        Subject::Command(glob) => commands(glob, rule, about.commands)?,
        Subject::Domain(host) => vec![host.clone()],
        Subject::Path(path) if !path.is_exception && rule.decision != "allow" => paths(path, about.paths)?,
        _ => return None,
    };
    let tool = if matches!(rule.tool.as_str(), "Write" | "MultiEdit") { "Edit" } else { &rule.tool };
    let (_, before, after) = about.forms.iter().find(|(known, ..)| *known == tool)?;
    Some(subjects.iter().map(|subject| member(format!("{before}{subject}{after}"))).collect())
}

/// One tool of a server, or all of them.
fn of_server(rule: &Rule, name: &str, about: &Permissions) -> Option<String> {
    let (server, tool) = name.split_once("__").filter(|_| matches!(rule.subject, Subject::Tool))?;
    let form = about
        .server_form
        .as_ref()
        .filter(|_| !server.contains('*') && (tool == "*" || !tool.contains('*')))?;
    Some(form.replace("{server}", server).replace("{tool}", tool))
}

fn commands(glob: &str, rule: &Rule, style: CommandRules) -> Option<Vec<String>> {
    let start = prefix(glob);
    if style != CommandRules::Arguments || start.is_some_and(|start| !start.contains([' ', ':'])) {
        let may_glob = style == CommandRules::Globs && rule.decision != "allow";
        return Some(vec![start.or(may_glob.then_some(glob))?.to_owned()]);
    }
    let (program, rest) = glob.split_once(' ').filter(|(program, _)| !program.contains(['*', ':']))?;
    // A final ` *` also matches the command without more arguments.
    let arguments = rest.strip_suffix(" *").into_iter().chain([rest]);
    Some(arguments.map(|arguments| format!("{program}:{arguments}")).collect())
}

fn paths(path: &PathPattern, style: PathRules) -> Option<Vec<String>> {
    let anchor = match path.anchor {
        Anchor::Root => "/",
        Anchor::Home => "~/",
        Anchor::Project => "",
    };
    let glob = [anchor, if path.at_any_depth { "**/" } else { "" }, path.glob].concat();
    match style {
        PathRules::Globs => Some(vec![glob]),
        PathRules::Files if path.anchor == Anchor::Home || glob.contains(['[', '{', '\\']) => None,
        PathRules::Files => Some(vec![format!("{glob}/**"), glob]),
        PathRules::Prefixes if path.anchor != Anchor::Root || glob.contains(['*', '?', '[', '\\']) => None,
        PathRules::Prefixes => Some(vec![glob]),
    }
}
