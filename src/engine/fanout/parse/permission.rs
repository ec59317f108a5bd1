//! `deny` and `ask` rules. What a client allows stays with it, since elsewhere the same words may allow more.

use super::{Parsed, native_server_tool, native_tools};
use crate::clients::place::CommandRules;
use crate::clients::{Client, Format, Kind, Place};
use crate::syntax::document::Value;

/// A decision and a rule, or else why a rule cannot be read.
type Rule = Result<Parsed<(&'static str, String)>, String>;

/// The words of all formats for the two decisions.
fn decision(word: &Value) -> Option<&'static str> {
    match word.as_str()? {
        "deny" | "forbidden" => Some("deny"),
        "ask" | "ask_user" | "prompt" => Some("ask"),
        _ => None,
    }
}

fn rule(decision: &'static str, tool: &str, subject: &str) -> Rule {
    let rule = if subject == "*" { tool.to_owned() } else { format!("{tool}({subject})") };
    Ok(Parsed::new(Kind::Permission, (decision, rule)))
}

/// `file` is the parsed form of `text`, where the format has one.
pub(in crate::engine::fanout) fn permissions(
    client: &Client,
    place: &Place,
    text: &str,
    file: &Value,
) -> Vec<Rule> {
    let mut rules = match place.format {
        Format::Lists => listed(place, file),
        Format::Patterns => patterns(client, file),
        Format::Policy => {
            file["rule"].as_array().into_iter().flatten().flat_map(|entry| policy(client, entry)).collect()
        }
        Format::PrefixRules => prefix_rules(text),
        _ => Vec::new(),
    };
    // That gives the client what others do by default. There it would outrank every `allow` rule.
    rules.retain(|rule| !matches!(rule, Ok(Parsed { value: ("ask", rule), .. }) if !rule.contains('(') && !rule.starts_with("mcp__")));
    rules
}

fn native_tool(client: &Client, own: &str) -> Result<String, String> {
    let built_in = native_tools(client, own).first().map(|tool| (*tool).to_owned());
    built_in
        .or_else(|| native_server_tool(client, own, "*"))
        .ok_or_else(|| format!("other clients have no tool `{own}`"))
}

/// The source format's name for the tool in a rule of this form.
fn server_tool(form: &str, written: &str) -> Option<String> {
    let (before, rest) = form.split_once("{server}")?;
    let (between, after) = rest.split_once("{tool}")?;
    let (server, tool) = written.strip_prefix(before)?.strip_suffix(after)?.split_once(between)?;
    Some(format!("mcp__{server}__{tool}"))
}

fn listed(place: &Place, file: &Value) -> Vec<Rule> {
    let about = &place.permissions;
    let read = |decision, written: &str| {
        if let Some(tool) = about.server_form.as_deref().and_then(|form| server_tool(form, written)) {
            return rule(decision, &tool, "*");
        }
        let mut forms = about.forms.iter();
        let known = forms.find_map(|(tool, before, after)| {
            Some((*tool, written.strip_prefix(before)?.strip_suffix(after)?))
        });
        let (tool, subject) = known
            .filter(|(_, subject)| !subject.starts_with("regex:"))
            .ok_or_else(|| format!("other clients have no rule like `{written}`"))?;
        let subject = match tool {
            _ if subject == "*" => subject.to_owned(),
            "Bash" => {
                let has_arguments = about.commands == CommandRules::Arguments;
                let command = if has_arguments { subject.replacen(':', " ", 1) } else { subject.to_owned() };
                if command.ends_with('*') { command } else { command + " *" }
            }
            "WebFetch" => format!("domain:{subject}"),
            _ if subject.starts_with('/') && !subject.starts_with("//") => format!("/{subject}"),
            _ => subject.to_owned(),
        };
        rule(decision, tool, &subject)
    };
    let rules = |decision: &'static str| {
        let written =
            file["permissions"][decision].as_array().into_iter().flatten().filter_map(Value::as_str);
        written.map(move |written| read(decision, written))
    };
    ["deny", "ask"].into_iter().flat_map(rules).collect()
}

/// The last pattern that matches wins there, so a rule with an exception after it has no equal elsewhere.
fn patterns(client: &Client, file: &Value) -> Vec<Rule> {
    let mut found = Vec::new();
    for (key, value) in file["permission"].as_object().into_iter().flatten() {
        let whole = serde_json::Map::from_iter([("*".to_owned(), value.clone())]);
        let patterns = value.as_object().unwrap_or(&whole);
        let last_exception = patterns.values().rposition(|word| word == "allow");
        for (at, (pattern, word)) in patterns.iter().enumerate() {
            let Some(decision) = decision(word) else { continue };
            let own =
                key.strip_suffix('*').filter(|own| !native_tools(client, own).is_empty()).unwrap_or(key);
            found.push(native_tool(client, own).and_then(|tool| {
                match (tool.as_str(), pattern.strip_prefix("*://")) {
                    _ if decision == "deny"
                        && last_exception.is_some_and(|last| last > at && pattern == "*") =>
                    {
                        Err(format!("other clients cannot make exceptions from a rule on all of `{key}`"))
                    }
                    ("WebFetch", Some(host)) => {
                        rule(decision, &tool, &format!("domain:{}", host.trim_end_matches(['/', ':', '*'])))
                    }
                    ("Read" | "Edit", _) => {
                        rule(decision, &tool, pattern.strip_prefix("*/").unwrap_or(pattern))
                    }
                    _ => rule(decision, &tool, pattern),
                }
            }));
        }
    }
    found
}

fn texts(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

fn policy(client: &Client, entry: &Value) -> Vec<Rule> {
    let Some(decision) = decision(&entry["decision"]) else { return Vec::new() };
    if let Some(key) =
        ["commandRegex", "argsPattern", "modes"].into_iter().find(|key| entry.get(key).is_some())
    {
        return vec![Err(format!("other clients have no rule with `{key}`"))];
    }
    match texts(&entry["commandPrefix"])[..] {
        [] => texts(&entry["toolName"])
            .iter()
            .map(|own| rule(decision, &native_tool(client, own)?, "*"))
            .collect(),
        ref starts => {
            starts.iter().map(|start| rule(decision, "Bash", &format!("{} *", start.trim_end()))).collect()
        }
    }
}

/// Calls of `prefix_rule(pattern=[…], decision="…")`, whose values are written as in JSON.
fn prefix_rules(text: &str) -> Vec<Rule> {
    let code: String =
        text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();
    let argument = |call: &str, name: &str| {
        let values = call.split(name).skip(1).filter_map(|rest| rest.trim_start().strip_prefix('='));
        values
            .into_iter()
            .find_map(|value| serde_json::Deserializer::from_str(value).into_iter::<Value>().next()?.ok())
    };
    let mut found = Vec::new();
    for call in code.split("prefix_rule(").skip(1) {
        let Some(decision) = argument(call, "decision").as_ref().and_then(decision) else { continue };
        let words =
            argument(call, "pattern").and_then(|words| serde_json::from_value::<Vec<String>>(words).ok());
        found.push(match words.filter(|words| !words.is_empty()) {
            Some(words) if words.iter().all(|word| word == "*") => rule(decision, "Bash", "*"),
            Some(words) => rule(decision, "Bash", &format!("{} *", words.join(" ").trim_end_matches(" *"))),
            None => Err("the `pattern` of a rule is not a plain list of words".to_owned()),
        });
    }
    found
}
