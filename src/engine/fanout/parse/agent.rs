//! Subagents. A limit that the sources cannot express becomes a tighter one, never a wider.

use super::{Parsed, keys, native_server_tool, native_tools};
use crate::clients::place::ToolLimits;
use crate::clients::{Client, Kind, Place};
use crate::syntax::document::Value;
use crate::syntax::markdown::frontmatter::{self, flow_list, scalar};
use crate::syntax::markdown::text::{Markdown, with_head};

const BODY: &str = "developer_instructions";
const EDITING: [&str; 3] = ["Edit", "Write", "NotebookEdit"];

/// The names that editors give tools and sets of tools in an agent's list, with what each stands for.
const TOOL_SETS: [(&str, &[&str]); 7] = [
    ("read readFile read_file read/readFile view", &["Read"]),
    (
        "search codebase semantic_search grep_search file_search search/codebase search/textSearch",
        &["Grep", "Glob"],
    ),
    ("edit editFiles edit/editFiles edit/createFile", &["Edit", "Write"]),
    ("execute shell runCommands runInTerminal run_in_terminal execute/runInTerminal", &["Bash"]),
    ("web fetch web/fetch", &["WebFetch"]),
    ("agent runSubagent agent/runSubagent", &["Agent"]),
    ("todo todos", &["TodoWrite"]),
];

pub(super) fn from_toml(client: &Client, place: &Place, name: &str, table: &Value) -> Parsed<String> {
    agent(client, place, name, table, table[BODY].as_str().unwrap_or_default())
}

pub(super) fn from_markdown(client: &Client, place: &Place, name: &str, text: &Markdown) -> Parsed<String> {
    let value = |field: &frontmatter::Field| match &field.value {
        frontmatter::Value::Nested(value) => value.clone(),
        _ if field.key == "tools" => text.head.list("tools").into(),
        frontmatter::Value::Text(text) => text.trim().into(),
        frontmatter::Value::List(items) => items.clone().into(),
    };
    let mut table: serde_json::Map<_, _> =
        text.head.fields.iter().map(|field| (field.key.clone(), value(field))).collect();
    table.entry("description").or_insert_with(|| text.description().into());
    agent(client, place, name, &table.into(), text.body())
}

fn agent(client: &Client, place: &Place, name: &str, table: &Value, body: &str) -> Parsed<String> {
    let about = &place.agents;
    let text = |key: &str| {
        table.get(key).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    // Some clients show a title here, and go by the file's name.
    let is_plain =
        |name: &String| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '/');
    let name = text("name").filter(is_plain).unwrap_or_else(|| name.to_owned());
    let description = text("description").filter(|text| !text.is_empty()).unwrap_or_else(|| name.clone());
    let mut head = format!("name: {}\ndescription: {}\n", scalar(&name), scalar(&description));
    for (native, own) in about.keys.iter().filter(|(native, _)| native != "name" && native != "description") {
        let spelled =
            |value: String| if value.parse::<u32>().is_ok() { value } else { scalar(&value).into_owned() };
        head.extend(text(own).map(|value| format!("{native}: {}\n", spelled(value))));
    }

    let mut parsed = Parsed::new(Kind::Agent, String::new());
    let holds = |(key, value): &(String, String)| text(key).as_ref() == Some(value);
    let mut denied: Vec<String> = Vec::new();
    if !about.read_only.is_empty() && about.read_only.iter().all(holds) {
        denied.extend(EDITING.map(str::to_owned));
    }
    match (about.tools, &table["tools"]) {
        (Some(ToolLimits::Denials), _) => denied.extend(denials(client, table, &mut parsed.losses)),
        (_, Value::Array(tools)) if !tools.contains(&"*".into()) => {
            head += &format!("tools: {}\n", flow_list(&allowed(client, tools, &mut parsed)));
        }
        _ => {}
    }
    denied.sort();
    denied.dedup();
    if !denied.is_empty() {
        head += &format!("disallowedTools: {}\n", flow_list(&denied));
    }
    parsed.value = with_head(&head, body);
    let is_read = |key: &&str| {
        ["name", "description", "tools", "permission", BODY].contains(key)
            || about.keys.iter().any(|(_, own)| own == key)
            || about.fixed.iter().chain(&about.read_only).any(|pair| pair.0 == *key && holds(pair))
            || table[*key] == "inherit"
    };
    parsed.without(keys(table).filter(|key| !is_read(key)))
}

fn allowed(client: &Client, tools: &[Value], parsed: &mut Parsed<String>) -> Vec<String> {
    let (mut allowed, mut unknown) = (Vec::new(), Vec::new());
    for own in tools.iter().filter_map(Value::as_str) {
        let sets = TOOL_SETS.iter().filter(|(names, _)| names.split(' ').any(|name| name == own));
        let mut found: Vec<_> = sets.flat_map(|(_, tools)| tools.iter().copied()).collect();
        if !native_tools(client, own).is_empty() && !own.starts_with("edit") {
            found = native_tools(client, own);
        }
        let mut found: Vec<_> = found.into_iter().map(str::to_owned).collect();
        if found.is_empty() && !own.contains('/') {
            found.extend(native_server_tool(client, own, "*"));
        }
        unknown.extend(found.is_empty().then_some(own));
        found.retain(|tool| !allowed.contains(tool));
        allowed.extend(found);
    }
    if !unknown.is_empty() {
        parsed.losses.push(format!("it cannot use `{}`", unknown.join("`, `")));
        parsed.doubt = allowed.is_empty().then(|| "it would have no tools".to_owned());
    }
    allowed
}

/// The tools that `permission` and a `tools` map hold back, even in part.
fn denials(client: &Client, table: &Value, losses: &mut Vec<String>) -> Vec<String> {
    let is_open = |value: &Value| *value == true || *value == "allow";
    let mut denied = Vec::new();
    for (key, value) in ["permission", "tools"].iter().flat_map(|map| table[map].as_object()).flatten() {
        if value.as_object().map_or(is_open(value), |patterns| patterns.values().all(is_open)) {
            continue;
        }
        let mut tools: Vec<_> = match key.as_str() {
            "*" => client.tools().map(|(native, _)| native.to_owned()).collect(),
            _ => native_tools(client, key).into_iter().map(str::to_owned).collect(),
        };
        if key == "*" {
            let is_reopened = |native: &String| {
                let mut own = client.tool(native).unwrap_or_default().split(' ');
                own.any(|own| is_open(&table["permission"][own]) || is_open(&table["tools"][own]))
            };
            tools.retain(|native| !is_reopened(native));
        } else if tools.iter().any(|tool| tool == "Edit") {
            tools.extend(EDITING.map(str::to_owned));
        } else if tools.is_empty() {
            tools.extend(native_server_tool(client, key, "*"));
        }
        if *value != false && *value != "deny" {
            losses.push(format!("it cannot use `{key}` at all"));
        }
        denied.extend(tools);
    }
    denied
}
