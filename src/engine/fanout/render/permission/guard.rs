//! The generated hook that holds a client to the rules, and judges the `if` of other hooks.

use std::sync::LazyLock;

use super::covers;
use crate::clients::Format;
use crate::clients::formats::events::{BEFORE_TOOL, Effect, Event};
use crate::engine::fanout::item::{Kind, Permission};
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Rule, Subject, Token, tokens};
use crate::engine::fanout::render::hook;
use crate::engine::fanout::render::{Job, Write, shell_word};
use crate::engine::fanout::target::ClientPath;

pub(in crate::engine::fanout) const NAME: &str = "ctrl-deny.sh";
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    hook::script(include_str!("../../scripts/deny.sh"), include_str!("../../scripts/rules.awk"))
});

/// The client's place for hooks, if they get the source format's protocol there.
fn place<'a>(job: &Job<'a>) -> Option<&'a ClientPath<'a>> {
    let place = job.target.own_place(Kind::Hook).filter(|_| job.target.client.event(BEFORE_TOOL).is_some());
    place.filter(|place| place.about.format == Format::Plugin || place.about.hooks.adapts(BEFORE_TOOL))
}

pub(super) fn can_ask(job: &Job) -> bool {
    place(job)
        .zip(Event::named(BEFORE_TOOL))
        .is_some_and(|(place, event)| hook::can(job, place, event, Effect::Ask))
}

/// A row of the guard, and the hook that runs it. `asked_by` is the format of the client's own rule, if that asks.
pub(super) fn writes(job: &Job, rule: &Rule, asked_by: Option<Format>) -> Option<Vec<Write>> {
    let decision = match &rule.subject {
        Subject::Command(_) if asked_by == Some(Format::PrefixRules) => "ask-unless-plain".to_owned(),
        Subject::Command(_) if asked_by.is_some() => "ask-if-hidden".to_owned(),
        // Its refusal would come before the client's question.
        _ if asked_by.is_some() && !can_ask(job) => return None,
        Subject::Path(path) if path.is_exception => format!("not-{}", rule.decision),
        _ => rule.decision.to_owned(),
    };
    let row = row(job, rule, &decision, rule.written)?;
    Some([hook::before_each_call(job, place(job)?, NAME)?, vec![row]].concat())
}

/// The row that the adapter asks about before it runs a hook with this `if`.
pub(in crate::engine::fanout::render) fn condition(
    job: &Job,
    condition: &Permission,
    written: &str,
) -> Option<Write> {
    row(job, &Rule::new(condition, written, job.scope.is_project), "if", &format!("if {written}"))
}

fn row(job: &Job, rule: &Rule, decision: &str, name: &str) -> Option<Write> {
    let place = place(job)?;
    let mut built_in: Vec<_> =
        hook::tools(job).map(|(native, _)| native).filter(|tool| covers(rule, tool)).collect();
    built_in.dedup();
    let is_of_servers = job.target.client.server_tools().is_some()
        && (rule.tool.starts_with("mcp__") || rule.tool.starts_with('*'));
    let of_servers = is_of_servers.then(|| hook::server_names(place, &command_regex(&rule.tool)));
    let tools =
        built_in.iter().map(|tool| (*tool).to_owned()).chain(of_servers).collect::<Vec<_>>().join("|");
    let (kind, regex) = match &rule.subject {
        Subject::Path(path) if decision == "if" => (rule.tool.as_str(), path_regex(path)),
        Subject::Path(path) => (if rule.tool == "Read" { "read" } else { "edit" }, path_regex(path)),
        Subject::Unknown => return None,
        _ if tools.is_empty() => return None,
        // Without such a tool the client reads through its shell, which the rule does not cover.
        Subject::Tool if rule.tool == "Read" && !built_in.contains(&"Read") => return None,
        Subject::Tool => ("tool", tools),
        Subject::Command(glob) => ("command", command_regex(glob)),
        Subject::Argument(name, value) => ("argument", format!("({tools}) {name}:{}", command_regex(value))),
        Subject::Domain(host) => {
            let (any, host) = host.strip_prefix("*.").map_or(("", &host[..]), |host| (r".+\.", host));
            ("domain", any.to_owned() + &command_regex(host).replace(".*", "[^.]*"))
        }
    };
    let [regex, name] = [regex.as_str(), name].map(|text| shell_word(&text.replace(char::is_control, " ")));
    Some(Write::Row {
        path: hook::script_path(place, NAME),
        frame: &SCRIPT,
        row: format!("rule {decision} {kind} {regex} {name}\n"),
    })
}

fn escaped(c: char) -> String {
    if r"\.^$|?*+()[]{}".contains(c) { format!("\\{c}") } else { c.to_string() }
}

pub(super) fn command_regex(glob: &str) -> String {
    let (start, end) = glob.strip_suffix(" *").map_or((glob, ""), |start| (start, "( .*)?"));
    let piece = |piece: &str| {
        piece.chars().map(|c| if c == '*' { ".*".to_owned() } else { escaped(c) }).collect::<String>()
    };
    start.split("\\*").map(piece).collect::<Vec<_>>().join("\\*") + end
}

/// The guard tries a path and each folder above it as `/absolute/`, `~/in-home/` and `./in-project/`, in bytes and
/// with ASCII in lower case.
fn path_regex(path: &PathPattern) -> String {
    const ONE: &str = r"[^/\200-\277][\200-\277]*";
    let is_plain = |class: &str| {
        class.is_ascii() && !class.contains(['\\', '[']) && regress::Regex::new(&format!("[{class}]")).is_ok()
    };
    let token = |token: Token| match token {
        Token::Literal(c) if !c.is_ascii() && (c.is_lowercase() || c.is_uppercase()) => {
            format!("({}|{})", c.to_lowercase(), c.to_uppercase())
        }
        Token::Literal(c) => escaped(c),
        Token::Star => "[^/]*".to_owned(),
        Token::Class(class) if is_plain(class) && !class.starts_with('!') && class != "^" => {
            format!("[{class}]")
        }
        Token::AnyOne | Token::Class(_) => ONE.to_owned(),
    };
    let segment = |segment: &str| match segment {
        "" | "." => String::new(),
        "**" => "(.*/)?".to_owned(),
        _ => tokens(segment).into_iter().map(token).collect::<String>() + "/",
    };
    let anchor = match path.anchor {
        Anchor::Root => "/",
        Anchor::Home => "~/",
        Anchor::Project => r"\./",
    };
    let segments: String = path.glob.to_ascii_lowercase().split('/').map(segment).collect();
    [anchor, if path.at_any_depth { "(.*/)?" } else { "" }, &segments].concat()
}
