//! Subagents. Only listed keys are written, since a foreign one can stop a client from starting.

mod guard;

use super::{Job, Rendered, current_tool, mcp_tool, toml_file};
use crate::clients::Format;
use crate::clients::place::ToolLimits;
use crate::engine::fanout::item::Kind;
use crate::engine::fanout::target::{ClientPath, Target};
use crate::syntax::markdown::frontmatter::{Value, flow_list, quoted, scalar};
use crate::syntax::markdown::text::{Markdown, with_head};

const TRANSLATED: [&str; 4] = ["name", "description", "tools", "disallowedTools"];
const EDITING: [&str; 2] = ["Edit", "Write"];

/// The tools that an agent may use, by Claude's names.
#[derive(Clone)]
struct ToolAccess {
    /// `None` is every tool.
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
}

impl ToolAccess {
    fn of(text: &Markdown) -> Self {
        let current =
            |tools: Vec<String>| tools.iter().map(|tool| current_tool(tool).to_owned()).collect::<Vec<_>>();
        let mut allowed = text.head.list("tools").filter(|tools| tools != &["*"]).map(current);
        let mut denied = current(text.head.list("disallowedTools").unwrap_or_default());
        // A map, as OpenCode writes it, would give Claude Code's agent every tool.
        if let Some(Value::Nested(serde_json::Value::Object(map))) = text.head.get("tools") {
            let set_to = |wanted: bool| {
                let names =
                    map.iter().filter(move |(_, value)| **value == wanted).map(|(name, _)| name.chars());
                names.map(|mut name| {
                    name.next().into_iter().flat_map(char::to_uppercase).chain(name).collect::<String>()
                })
            };
            denied.extend(set_to(false));
            allowed = Some(set_to(true).collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
        }
        Self { allowed, denied }
    }

    fn is_limited(&self) -> bool {
        self.allowed.is_some() || !self.denied.is_empty()
    }

    /// A tool that is allowed or denied only in part, as in `Bash(git *)`, is not granted.
    fn grants(&self, tool: &str) -> bool {
        let is_denied = self.denied.iter().any(|denied| denied.split('(').next() == Some(tool));
        !is_denied
            && self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(|allowed| allowed == tool))
    }

    /// The client's tools that it may use. One that does the work of several needs all of them.
    fn granted<'t>(&self, target: &'t Target) -> Vec<&'t str> {
        let tools = || target.client.tools();
        let mut granted: Vec<&str> = Vec::new();
        for (_, own) in tools() {
            if !granted.contains(&own) && tools().all(|(native, other)| other != own || self.grants(native)) {
                granted.push(own);
            }
        }
        granted
    }
}

pub(super) fn render(job: &Job, text: &Markdown, place: &ClientPath) -> Rendered {
    let mut rendered = Rendered::named(&job.item.name);
    let mut access = ToolAccess::of(text);
    if place.about.format == Format::Native {
        let mut changes = Vec::new();
        if matches!(text.head.get("tools"), Some(Value::Nested(_))) {
            changes.push(("tools", access.allowed.map_or_else(|| quoted("*"), |tools| flow_list(&tools))));
            changes.push(("disallowedTools", flow_list(&access.denied)));
        }
        rendered.files.push(("", text.strictly(&changes)));
        return rendered;
    }
    rendered.is_mended = job.item.markdown().is_some_and(|source| !source.head.strict);
    if place.about.has_plain_names {
        rendered.name_legally(&job.item.name.to_lowercase());
    }
    rendered.is_mended |= rendered.give_way(place);
    let only_plans = text.head.text("permissionMode") == Some("plan");
    if only_plans {
        access.denied.extend(["Edit", "Write", "Bash"].map(str::to_owned));
    }

    let mut fields = Vec::new();
    let about = &place.about.agents;
    for (native, own) in &about.keys {
        let value = if native == "name" { Some(rendered.name.as_str()) } else { text.head.text(native) };
        let is_sound = |value: &&str| native != "maxTurns" || value.parse::<std::num::NonZeroU32>().is_ok();
        fields.extend(value.filter(is_sound).map(|value| (own.as_str(), value.to_owned())));
    }
    fields.extend(job.model.filter(|model| !model.is_empty()).map(|model| ("model", model.to_owned())));
    let is_read_only = EDITING.iter().all(|tool| !access.grants(tool));
    let fixed = about.fixed.iter().chain(about.read_only.iter().filter(|_| is_read_only));
    let fixed: Vec<_> = fixed.map(|(key, value)| (key.as_str(), value.as_str())).collect();
    let is_carried = |key: &str| match key {
        "model" if job.model.is_some() => true,
        "permissionMode" if only_plans => true,
        _ => TRANSLATED.contains(&key) || about.keys.iter().any(|(native, _)| native == key),
    };
    rendered.drop_keys(text, |key| !is_carried(key));
    let limits = tool_limits(job, &access, place, &mut rendered);
    if text.head.get("hooks").is_some() {
        rendered.gains = Some("its `hooks` would not run".to_owned());
    }

    let mut body =
        Some(text.body()).filter(|body| !body.trim().is_empty()).unwrap_or(text.description()).to_owned();
    if about.tools == Some(ToolLimits::Hook) && access.is_limited() {
        body = guard::with_limits(&body, &access);
    }
    if about.is_templated && body.contains("${") {
        body = without_variables(&body, &mut rendered.losses);
    }
    let file = if place.about.format == Format::Toml {
        let fields = fields.iter().map(|(key, value)| (*key, value.as_str()));
        toml_file(fields.chain(fixed).chain([("developer_instructions", body.as_str())]))
    } else {
        let is_text = |key: &str| key == "name" || key == "description";
        let as_yaml = |(key, value): &(&str, String)| match value.parse::<u32>() {
            Ok(number) if !is_text(key) => format!("{key}: {number}\n"),
            _ => format!("{key}: {}\n", scalar(value)),
        };
        let head =
            fields.iter().map(as_yaml).chain(fixed.iter().map(|(key, value)| format!("{key}: {value}\n")));
        with_head(&(head.collect::<String>() + &limits), &body)
    };
    rendered.files.push(("", file));
    // A copy hides the source from a client that reads both only if their files have one name.
    if job.target.places(Kind::Agent).any(|other| !other.is_own && other.finds(&job.item.source)) {
        rendered.name = job.item.source.file_stem().unwrap_or_default().to_owned();
    }
    rendered
}

/// The lines of frontmatter that hold the agent to its tools.
fn tool_limits(job: &Job, access: &ToolAccess, place: &ClientPath, rendered: &mut Rendered) -> String {
    if !access.is_limited() {
        return String::new();
    }
    let target = job.target;
    let in_part = access.denied.iter().filter_map(|denied| Some(denied.split_once('(')?.0));
    rendered.losses.extend(in_part.map(|tool| format!("it cannot use `{tool}` at all")));
    let style = match place.about.agents.tools {
        Some(ToolLimits::Hook) if guard::render(job, access, place, rendered).is_some() => {
            return String::new();
        }
        Some(ToolLimits::Hook) | None => {
            rendered.gains = Some("its tools cannot be limited".to_owned());
            return String::new();
        }
        Some(style) => style,
    };
    let granted = access.granted(target);
    let allowed = access.allowed.iter().flatten();
    let from_server = |tool: &String| {
        mcp_tool(target, tool, "*").filter(|_| style == ToolLimits::List && access.grants(tool))
    };
    let is_kept = |tool: &&String| target.client.tool(tool).is_some() || from_server(tool).is_some();
    rendered.lose_tools(allowed.clone().filter(|tool| !is_kept(tool)));
    if style == ToolLimits::List {
        if access.allowed.is_none() {
            rendered.losses.push("`disallowedTools` becomes a list of the other built-in tools".to_owned());
        }
        let tools: Vec<_> =
            granted.iter().map(|tool| (*tool).to_owned()).chain(allowed.filter_map(from_server)).collect();
        return format!("tools: {}\n", flow_list(&tools));
    }
    // An `allow` here would outrank the user's own denials, so only denials are written.
    let mut denied: Vec<_> = target
        .client
        .tools()
        .map(|(_, own)| own.to_owned())
        .filter(|own| !granted.contains(&own.as_str()))
        .collect();
    denied.extend(access.denied.iter().filter_map(|tool| mcp_tool(target, tool, "*")));
    denied.extend(access.allowed.as_ref().and_then(|_| mcp_tool(target, "mcp__*", "*")));
    denied.sort();
    denied.dedup();
    if denied.is_empty() {
        return String::new();
    }
    denied
        .iter()
        .fold("permission:\n".to_owned(), |lines, tool| lines + &format!("  {}: deny\n", scalar(tool)))
}

/// `${NAME}` as `$NAME`, for a client that fails on a variable it does not know.
fn without_variables(body: &str, losses: &mut Vec<String>) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut pieces = body.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| !name.is_empty() && name.chars().all(is_word)) {
            Some((name, rest)) if !rest.starts_with(is_word) => text.extend(["$", name, rest]),
            Some(_) => text.extend(["$ {", piece]),
            None => text.extend(["${", piece]),
        }
    }
    if text != body {
        losses.push("`${NAME}` is written `$NAME`".to_owned());
    }
    text
}
