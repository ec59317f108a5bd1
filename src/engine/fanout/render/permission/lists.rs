//! Rules as lists like Claude Code's, with other words for the tools.

use crate::engine::fanout::permission_rule::{Anchor, Rule, Subject, prefix};
use crate::engine::fanout::render::{Job, Write};
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;

pub(super) fn members(_: &Job, rule: &Rule, place: &ClientPath) -> Option<Vec<Write>> {
    let argument = match &rule.subject {
        Subject::Tool => "*".to_owned(),
        Subject::Command(glob) => prefix(glob).or((rule.decision != "allow").then_some(glob))?.to_owned(),
        Subject::Domain(host) => host.clone(),
        Subject::Path(path) if !path.is_exception && rule.decision != "allow" => {
            let anchor = match path.anchor {
                Anchor::Root => "/",
                Anchor::Home => "~/",
                Anchor::Project => "",
            };
            [anchor, if path.at_any_depth { "**/" } else { "" }, path.glob].concat()
        }
        _ => return None,
    };
    let about = &place.about.permissions;
    let tool = if matches!(rule.tool.as_str(), "Write" | "MultiEdit") { "Edit" } else { &rule.tool };
    let (_, word) = about
        .words
        .iter()
        .find(|(known, _)| *known == tool)
        .filter(|_| rule.decision != "ask" || about.can_ask)?;
    Some(vec![Write::part(
        place,
        &["permissions", rule.decision],
        DesiredValue::Member(format!("{word}({argument})").into()),
    )])
}
