//! `deny` and `ask` rules, by the client's own mechanism where it has one, and else by a generated hook.
//! `allow` rules are never translated: elsewhere they can mean more, such as lifting a sandbox.

use serde_json::{Map, json};

use super::{Job, ROWS, Rendered, Write, current_tool, hook, mcp_tool, shell_word, toml_file};
use crate::clients::{Format, Place};
use crate::engine::fanout::item::{Hook, Kind, Permission};
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;

const GUARD: (&str, &str) = ("ctrl-deny.sh", include_str!("../scripts/deny.sh"));
const HEADER: &str = "# Written by ctrl from the permissions in a settings.json. Change them there.\n";

/// What a rule is about.
enum Subject<'a> {
    Tool,
    /// A glob for a shell command. A final ` *` also matches the bare command.
    Command(String),
    /// A gitignore-style pattern, read or edited.
    Path(&'a str),
    Domain(&'a str),
    Other(&'a str),
}

struct Rule<'a> {
    is_deny: bool,
    /// Claude's name for it.
    tool: &'a str,
    subject: Subject<'a>,
    written: &'a str,
}

pub(super) fn render(job: &Job, permission: &Permission, place: &ClientPath) -> Result<Rendered, String> {
    let mut rendered = Rendered::default();
    let (tool, pattern) = (current_tool(&permission.tool), permission.pattern.as_deref());
    if place.about.format == Format::Native {
        let member = |rule: String| {
            Write::part(place, &["permissions", permission.decision], DesiredValue::Member(rule.into()))
        };
        rendered.shared.push(member(job.item.name.clone()));
        rendered.shared.extend(effective(permission, job.scope.is_project).map(member));
        return Ok(rendered);
    }
    if permission.decision == "allow" {
        return Err("ctrl adds no permission".to_owned());
    }
    let (tool, subject) = match (tool, pattern) {
        (_, None) => (tool, Subject::Tool),
        ("Bash", Some(glob)) => (
            tool,
            Subject::Command(
                glob.strip_suffix(":*")
                    .map_or_else(|| glob.to_owned(), |start| format!("{} *", start.trim_end())),
            ),
        ),
        ("Read", Some(glob)) => (tool, Subject::Path(glob)),
        ("Edit" | "Write", Some(glob)) => ("Edit", Subject::Path(glob)),
        (_, Some(other)) => {
            (tool, other.strip_prefix("domain:").map_or(Subject::Other(other), Subject::Domain))
        }
    };
    let rule = Rule { is_deny: permission.decision == "deny", tool, subject, written: &job.item.name };
    let own = match place.about.format {
        Format::PrefixRules => prefix_rule(&rule, place, &mut rendered.losses),
        Format::Policy => policy(job, &rule, place),
        Format::Patterns => patterns(job, &rule, place),
        Format::Lists => listed(&rule, place),
        _ => None,
    };
    // A client's own rule for a file does not see the shell reach for it.
    let needs_guard =
        own.is_none() || (matches!(rule.subject, Subject::Path(_)) && place.about.format == Format::Patterns);
    let is_essential =
        matches!(rule.subject, Subject::Tool) && ["Bash", "Read", "Edit", "Write"].contains(&tool);
    if own.is_none() && is_essential && !rule.is_deny {
        rendered.gains = Some("its hooks cannot ask, so it would refuse every use of the tool".to_owned());
    }
    rendered.shared = own.unwrap_or_default();
    if needs_guard {
        rendered.shared.extend(guard(job, &rule).ok_or("the client has no way to enforce it")?);
    }
    Ok(rendered)
}

/// The spelling of a file rule that Claude Code enforces, where it would pass over the one written:
/// it checks paths against `Edit` and not `Write`, and in a home only `//` starts an absolute path.
fn effective(permission: &Permission, in_project: bool) -> Option<String> {
    let glob = permission.pattern.as_deref().filter(|_| permission.decision != "allow")?;
    let tool = match permission.tool.as_str() {
        "Read" => "Read",
        "Edit" | "Write" => "Edit",
        _ => return None,
    };
    let slash = if !in_project && glob.starts_with('/') && !glob.starts_with("//") { "/" } else { "" };
    (tool != permission.tool || !slash.is_empty()).then(|| format!("{tool}({slash}{glob})"))
}

/// The words that a command must start with, if that is all the glob says.
fn prefix(glob: &str) -> Option<&str> {
    glob.strip_suffix(" *").filter(|start| !start.contains('*'))
}

fn row(place: &ClientPath, row: String) -> Vec<Write> {
    vec![Write::Row { path: place.path.clone(), frame: format!("{HEADER}{ROWS}\n"), row }]
}

fn prefix_rule(rule: &Rule, place: &ClientPath, losses: &mut Vec<String>) -> Option<Vec<Write>> {
    let Subject::Command(glob) = &rule.subject else { return None };
    let words = shlex::split(prefix(glob).unwrap_or(glob)).filter(|words| !words.is_empty())?;
    if words.iter().any(|word| word.contains(['*', '|', '&', ';', '<', '>', '$'])) {
        return None;
    }
    if prefix(glob).is_none() {
        losses.push("it also holds for longer commands that start so".to_owned());
    }
    let (decision, reason) =
        (if rule.is_deny { "forbidden" } else { "prompt" }, json!(format!("the rule {}", rule.written)));
    Some(row(
        place,
        format!("prefix_rule(pattern={}, decision=\"{decision}\", justification={reason})\n", json!(words)),
    ))
}

/// The client's tools that a rule covers. As in Claude Code, one on `Edit` covers writing too.
fn tools(job: &Job, rule: &Rule) -> Vec<String> {
    let covered = job
        .target
        .client
        .tools()
        .filter(|(native, _)| *native == rule.tool || (rule.tool, *native) == ("Edit", "Write"));
    let mut tools: Vec<_> =
        covered.map(|(_, own)| own.to_owned()).chain(mcp_tool(job.target, rule.tool, "*")).collect();
    tools.sort();
    tools.dedup();
    tools
}

fn policy(job: &Job, rule: &Rule, place: &ClientPath) -> Option<Vec<Write>> {
    let condition = match &rule.subject {
        Subject::Tool => None,
        Subject::Command(glob) => Some(match prefix(glob) {
            Some(start) => ("commandPrefix", start.to_owned()),
            // The pattern is matched against the command as a JSON string, from its opening quote on.
            None => ("commandRegex", command_regex(&glob.replace('\\', r"\\").replace('"', "\\\"")) + "\""),
        }),
        _ => return None,
    };
    // An `ask` has the lowest rank, so that it never loosens one of the user's own rules.
    let (decision, priority) = if rule.is_deny { ("deny", 999) } else { ("ask_user", 0) };
    let entry = |tool: &String| {
        let fields = [("toolName", tool.as_str()), ("decision", decision)].into_iter();
        let fields = toml_file(fields.chain(condition.as_ref().map(|(key, text)| (*key, text.as_str()))));
        format!("\n[[rule]]\n{fields}priority = {priority}\n")
    };
    Some(tools(job, rule).iter().map(entry).collect::<String>())
        .filter(|rows| !rows.is_empty())
        .map(|rows| row(place, rows))
}

/// The last key that matches wins. Each is `tool*` and not `tool`, which would replace the user's
/// own setting for that tool, a blanket `deny` included.
fn patterns(job: &Job, rule: &Rule, place: &ClientPath) -> Option<Vec<Write>> {
    let globs = match &rule.subject {
        Subject::Tool => vec!["*".to_owned()],
        Subject::Command(glob) => vec![glob.clone()],
        Subject::Other(name) => vec![(*name).to_owned()],
        Subject::Domain(domain) => ["", "/*", ":*"].map(|rest| format!("*://{domain}{rest}")).into(),
        Subject::Path(glob) => {
            let tail = glob.trim_start_matches("./").trim_start_matches(['~', '/']).trim_start_matches("**/");
            let tail = tail.trim_end_matches('/').replace("/**/", "*").replace("**", "*");
            vec![tail.clone(), format!("*/{tail}")]
        }
    };
    if globs.iter().any(|glob| glob.contains("{env:") || glob.contains("{file:")) {
        return None;
    }
    let decision = if rule.is_deny { "deny" } else { "ask" };
    // Every tool that changes files asks under the name of the one for edits.
    let mut tools = tools(job, rule);
    if ["Edit", "Write"].contains(&rule.tool) {
        tools = job.target.client.tool("Edit")?.split(' ').take(1).map(str::to_owned).collect();
    }
    let key = |tool: &String| format!("{}*", tool.trim_end_matches('*'));
    let writes = tools.iter().flat_map(|tool| {
        globs.iter().map(move |glob| {
            Write::part(place, &["permission", &key(tool), glob], DesiredValue::Value(decision.into()))
        })
    });
    Some(writes.collect::<Vec<_>>()).filter(|writes| !writes.is_empty())
}

/// Lists like Claude's, with other words for the tools.
fn listed(rule: &Rule, place: &ClientPath) -> Option<Vec<Write>> {
    let argument = match &rule.subject {
        Subject::Tool => "*",
        Subject::Command(glob) => prefix(glob).unwrap_or(glob),
        Subject::Path(text) | Subject::Domain(text) | Subject::Other(text) => text,
    };
    let about = &place.about.permissions;
    let (_, word) =
        about.words.iter().find(|(tool, _)| *tool == rule.tool).filter(|_| rule.is_deny || about.can_ask)?;
    let list = if rule.is_deny { "deny" } else { "ask" };
    Some(vec![Write::part(
        place,
        &["permissions", list],
        DesiredValue::Member(format!("{word}({argument})").into()),
    )])
}

/// Whether hooks at this place get Claude's protocol, which the guard speaks.
fn runs_guard(place: &Place) -> bool {
    place.format == Format::Plugin || place.hooks.adapts("PreToolUse")
}

/// A line of the generated guard, and the hook that runs it.
fn guard(job: &Job, rule: &Rule) -> Option<Vec<Write>> {
    let place = job.target.own_place(Kind::Hook).filter(|place| runs_guard(place.about))?;
    let known = |tool| job.target.client.tool(tool).map(|_| tool);
    let (kind, regex) = match &rule.subject {
        Subject::Tool if rule.tool == "Edit" => ("tool", "Edit|Write".to_owned()),
        Subject::Tool => (
            "tool",
            command_regex(&mcp_tool(job.target, rule.tool, "*").or(known(rule.tool).map(str::to_owned))?),
        ),
        Subject::Command(glob) => ("command", command_regex(glob)),
        Subject::Path(glob) => {
            (if rule.tool == "Read" { "read" } else { "edit" }, path_regex(glob, job.scope.is_project))
        }
        Subject::Domain(domain) => known("WebFetch").map(|_| ("domain", command_regex(domain)))?,
        Subject::Other(_) => return None,
    };
    let path = hook::script_path(place, GUARD.0);
    let decision = if rule.is_deny { "deny" } else { "ask" };
    let row = format!("rule {decision} {kind} {} {}\n", shell_word(&regex), shell_word(rule.written));
    // The adapter and the plugin both set this variable to their own folder.
    let command = format!("sh \"${{CTRL_HOOKS}}/{}\"", GUARD.0);
    let handler = Map::from_iter([("command".to_owned(), command.into())]);
    let mut writes =
        hook::render(job, &Hook { event: "PreToolUse".to_owned(), matcher: None, handler }, place)
            .ok()?
            .shared;
    writes.push(Write::Row { path, frame: GUARD.1.to_owned(), row });
    Some(writes)
}

fn escaped(c: char) -> String {
    if r"\.^$|?*+()[]{}".contains(c) { format!("\\{c}") } else { c.to_string() }
}

fn command_regex(glob: &str) -> String {
    let (start, end) = glob.strip_suffix(" *").map_or((glob, ""), |start| (start, "( .*)?"));
    start.chars().map(|c| if c == '*' { ".*".to_owned() } else { escaped(c) }).collect::<String>() + end
}

/// The guard tries each path as `/absolute`, `~/in-home` and `./in-project`, with a `/` after it.
fn path_regex(glob: &str, in_project: bool) -> String {
    let glob = glob.trim_end_matches('/');
    let anchored = match glob.strip_prefix('/') {
        Some(absolute) if absolute.starts_with('/') => absolute.to_owned(),
        Some(rest) if in_project => format!("./{rest}"),
        Some(_) => glob.to_owned(),
        None if glob.starts_with("~/") || glob.starts_with("./") || glob.starts_with("**/") => {
            glob.to_owned()
        }
        None => format!("**/{glob}"),
    };
    let segment = |segment: &str| {
        let character = |c| match c {
            '*' => "[^/]*".to_owned(),
            '?' => "[^/]".to_owned(),
            other => escaped(other),
        };
        if segment == "**" {
            "(.*/)?".to_owned()
        } else {
            segment.chars().map(character).collect::<String>() + "/"
        }
    };
    anchored.split('/').map(segment).collect::<String>() + ".*"
}
