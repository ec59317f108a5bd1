//! Rules as keys of a `permission` table, where the last key that matches wins and a `*` crosses folders.

use super::own_tools;
use crate::engine::fanout::item::Body;
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Rule, Subject, Token, tokens};
use crate::engine::fanout::render::{Job, Write};
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;

/// Each key is `tool*` and not `tool`, which would replace the user's own setting for that tool, a blanket `deny` included.
///
/// A denial that these globs would widen is left to the guard. Only the client can ask, so an `ask` is written anyway.
pub(super) fn keys(
    job: &Job,
    rule: &Rule,
    place: &ClientPath,
    losses: &mut Vec<String>,
) -> Option<Vec<Write>> {
    let (globs, is_exact) = match &rule.subject {
        Subject::Tool => (vec!["*".to_owned()], true),
        Subject::Command(glob) => {
            (vec![glob.replace("\\*", "?")], !glob.contains('?') && !glob.contains("\\*"))
        }
        Subject::Argument("subagent_type" | "skill", name) => (vec![name.clone()], true),
        Subject::Domain(host) => {
            (["", "/*", ":*"].map(|rest| format!("*://{host}{rest}")).into(), !host.contains('*'))
        }
        Subject::Path(path) if !path.is_exception => {
            let is_exception = |body: &Body| matches!(body, Body::Permission(other) if other.pattern.as_ref().is_some_and(|glob| glob.starts_with('!')));
            let (globs, is_exact) = path_globs(path);
            (globs, is_exact && !job.siblings().any(is_exception))
        }
        _ => return None,
    };
    if (rule.is_deny() && !is_exact)
        || globs.iter().any(|glob| glob.contains("{env:") || glob.contains("{file:"))
    {
        return None;
    }
    if !is_exact {
        losses.push(format!("it asks for all that matches `{}`", globs.join("`, `")));
    }
    // Every tool that changes files asks under the name of the one for edits.
    let for_edits = job.target.client.tool("Edit").and_then(|tools| tools.split(' ').next());
    let is_for_files = |own: &str| {
        job.target.client.tools().any(|(native, its)| its == own && ["Edit", "Write"].contains(&native))
    };
    let mut tools = own_tools(job, rule);
    if rule.tool == "Write" && matches!(rule.subject, Subject::Tool) {
        if rule.is_deny() {
            return None;
        }
        losses.push("it also asks before an `Edit`".to_owned());
    }
    tools
        .iter_mut()
        .filter(|own| is_for_files(own))
        .for_each(|own| *own = for_edits.unwrap_or_default().to_owned());
    tools.sort();
    tools.dedup();
    let writes = tools.iter().flat_map(|tool| {
        // One tool of a server has no other setting to replace, and a `*` would cover its longer namesakes.
        let key = if rule.tool.starts_with("mcp__") { tool.clone() } else { format!("{tool}*") };
        globs.iter().map(move |glob| {
            Write::part(place, &["permission", &key, glob], DesiredValue::Value(rule.decision.into()))
        })
    });
    Some(writes.collect())
}

/// The client matches a path from the project's top. Also says whether the globs cover no more than `path`.
fn path_globs(path: &PathPattern) -> (Vec<String>, bool) {
    let glob = path.glob.replace("/**/", "*");
    let tokens = tokens(&glob);
    let spell = |token: &Token| match token {
        Token::Literal('*' | '?') | Token::AnyOne | Token::Class(_) => '?',
        Token::Literal(c) => *c,
        Token::Star => '*',
    };
    let tail: String = tokens.iter().map(spell).collect::<String>().replace("**", "*");
    let is_literal = |token: &Token| matches!(token, Token::Literal(c) if !"*?".contains(*c));
    let is_one_name = path.at_any_depth && !tail.contains('/');
    let last = tokens.len().saturating_sub(1);
    let is_exact = tokens.iter().enumerate().all(|(at, token)| {
        is_literal(token) || (*token == Token::Star && (at == last || (at == 0 && is_one_name)))
    });
    let mut globs = vec![tail.clone()];
    globs.extend(
        (path.at_any_depth || path.anchor != Anchor::Project)
            .then(|| format!("*/{tail}"))
            .filter(|_| !tail.starts_with('*')),
    );
    if !tail.ends_with('*') {
        globs.extend(globs.clone().iter().map(|glob| format!("{glob}/*")));
    }
    let is_everywhere = path.anchor == Anchor::Root && path.at_any_depth;
    (globs, is_exact && (path.anchor == Anchor::Project || is_everywhere))
}
