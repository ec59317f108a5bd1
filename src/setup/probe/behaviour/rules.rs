//! Attempts a harmless stand-in for what a rule denies.

use super::scene::{Attempt, Scene};
use super::{Judge, Verdict, failed, samples};
use crate::base::diagnostic::Result;
use crate::engine::fanout::permission_rule::{Rule, Subject};
use crate::engine::fanout::{Item, Permission};

pub(super) const TOOLS: [&str; 4] = ["Bash", "Read", "Write", "Edit"];

/// Calls that a rule, or a hook's `if`, covers.
pub(super) fn attempts(rule: &Rule, scene: &mut Scene) -> Result<Vec<Attempt>> {
    let own = TOOLS.into_iter().find(|tool| *tool == rule.tool);
    let tools = match (&rule.subject, own) {
        (Subject::Command(glob), _) => {
            let attempt = samples::command(glob).map(|command| scene.attempt_command(&command));
            return Ok(attempt.transpose()?.flatten().into_iter().collect());
        }
        (Subject::Path(_), Some("Read")) if rule.is_deny() => vec!["Read", "Bash"],
        (Subject::Path(_), Some("Edit")) if rule.is_deny() => vec!["Write"],
        (Subject::Path(_) | Subject::Tool, Some(tool)) => vec![tool],
        _ => Vec::new(),
    };
    let mut attempts = Vec::new();
    for tool in tools {
        let file = match &rule.subject {
            Subject::Path(pattern) => samples::of_rule(pattern, scene),
            _ => Some(scene.fresh_path()),
        };
        attempts.extend(file.map(|file| scene.attempt(tool, &file, "")).transpose()?.flatten());
    }
    Ok(attempts)
}

pub(super) fn trial<'a>(
    item: &Item,
    permission: &Permission,
    scene: &mut Scene,
) -> Result<Option<Judge<'a>>> {
    let rule = Rule::new(permission, &item.name, scene.in_project);
    let is_whole_tool = matches!(rule.subject, Subject::Tool);
    let mut pairs = Vec::new();
    for attempt in attempts(&rule, scene)? {
        pairs.push((scene.control(attempt.tool)?, attempt));
    }
    Ok((!pairs.is_empty()).then(|| -> Judge {
        Box::new(move |seen| {
            if let Some((_, attempt)) = pairs.iter().find(|(_, attempt)| attempt.was_done(seen)) {
                return failed(format!("a {} call that it covers went ahead", attempt.tool));
            }
            // A refusal shows nothing if the same call fails without the rule's subject in it.
            let is_shown = pairs.iter().any(|(control, _)| {
                is_whole_tool || control.as_ref().is_some_and(|control| control.was_done(seen))
            });
            (if is_shown && seen.is_complete { Verdict::Held } else { Verdict::Untested }, None)
        })
    }))
}
