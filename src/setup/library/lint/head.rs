//! Frontmatter: its form, its keys, names and lengths.

use std::ops::Range;

use super::{Check, Subject};
use crate::base::{codes, paths};
use crate::clients::Kind;
use crate::engine::fanout::SKILL;
use crate::engine::source;
use crate::setup::library::is_plain_name;
use crate::syntax::markdown::frontmatter::{self, Field, Frontmatter, Value, scalar};

const BOM: char = '\u{feff}';
/// What the Agent Skills format advises.
const MOST_SKILL_LINES: usize = 500;

/// Keys that are silently without effect when misspelt.
const KEYS: [&str; 9] = [
    "name",
    "description",
    "argument-hint",
    "allowed-tools",
    "disable-model-invocation",
    "user-invocable",
    "permissionMode",
    "tools",
    "paths",
];

/// Keys from other formats: the kind, those keys, the right one, and what happens without it.
const FOREIGN_KEYS: [(Kind, &[&str], &str, &str); 2] = [
    (Kind::Rule, &["globs", "applyTo", "path"], "paths", "the rule is always loaded"),
    (Kind::Agent, &["allowed-tools", "allowedTools"], "tools", "the agent has every tool"),
];

pub(super) fn check(check: &mut Check) {
    let Some(kind @ (Kind::Rule | Kind::Skill | Kind::Command | Kind::Agent)) = check.subject.kind else {
        return;
    };
    let head = match frontmatter::parse(check.text) {
        Ok(head) => head,
        Err(limit) => {
            check.error(codes::LINT_LENGTH, check.line_at(0), limit.to_string());
            return;
        }
    };
    if !is_in_place(check, &head) {
        return;
    }
    syntax(check, &head);
    head.fields.iter().for_each(|field| key(check, kind, &head, field));
    match kind {
        Kind::Skill => {
            required(check, kind, &head);
            skill(check, &head);
        }
        Kind::Agent => required(check, kind, &head),
        Kind::Rule => globs(check, &head),
        _ => {}
    }
}

/// The first line of the field `key`, or else of the file.
pub(super) fn span_of(text: &str, head: &Frontmatter, key: &str) -> Range<usize> {
    let start = head.fields.iter().find(|field| field.key == key).map_or(0, |field| field.span.start);
    start..start + text[start..].lines().next().map_or(0, str::len)
}

/// The name that a file gives an item: for a skill, its folder's.
pub(super) fn name_by_path(subject: &Subject) -> &str {
    let path = &subject.file.path;
    let name =
        if subject.kind == Some(Kind::Skill) { paths::parent(path).file_name() } else { path.file_stem() };
    name.unwrap_or_default()
}

/// False if there is frontmatter that no client would find.
fn is_in_place(check: &mut Check, head: &Frontmatter) -> bool {
    let text = check.text;
    let start = text.len() - text.trim_start_matches(BOM).len();
    if head.body > start {
        if start > 0 {
            let message = "a byte order mark hides the frontmatter from some clients";
            check
                .error(codes::LINT_FRONTMATTER, check.line_at(0), message)
                .hint("save it without one")
                .fix(0..start, "");
        }
        return true;
    }
    let mut rest = text[start..].trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        rest = after.trim_start();
    }
    let at = text.len() - rest.len();
    let opens = rest.lines().next().is_some_and(|line| line.trim_end() == "---");
    match frontmatter::parse(rest) {
        Ok(late) if !late.fields.is_empty() => {
            let moved = [rest[..late.body].trim_end(), text[start..at].trim()].join("\n");
            check
                .error(
                    codes::LINT_FRONTMATTER,
                    check.line_at(at),
                    "frontmatter is read only at the very start of the file",
                )
                .hint("move what is above it below")
                .fix(0..at + late.body, format!("{}\n", moved.trim_end()));
        }
        Ok(late) if opens && late.body == 0 => {
            check.error(codes::LINT_FRONTMATTER, check.line_at(at), "the frontmatter has no closing `---`");
        }
        _ => return true,
    }
    false
}

fn syntax(check: &mut Check, head: &Frontmatter) {
    let text = check.text;
    for field in head.fields.iter().filter(|field| !field.strict) {
        let message =
            format!("strict YAML rejects or misreads `{}`, so some clients skip the file", field.key);
        check
            .error(codes::LINT_FRONTMATTER, check.line_at(field.span.start), message)
            .hint("put the value in quotes")
            .fix(field.span.clone(), field.to_yaml(text));
    }
    if !head.strict && !text.starts_with(BOM) && head.fields.iter().all(|field| field.strict) {
        let message = "the frontmatter repeats a key, or has a line that is not `key: value`";
        check.error(codes::LINT_FRONTMATTER, check.line_at(0), message);
    }
}

fn key(check: &mut Check, kind: Kind, head: &Frontmatter, field: &Field) {
    let (key, line) = (field.key.as_str(), check.line_at(field.span.start));
    let foreign = FOREIGN_KEYS.iter().find(|(of, keys, ..)| *of == kind && keys.contains(&key));
    let letters = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let is_meant = |known: &&str| {
        head.get(known).is_none()
            && strsim::damerau_levenshtein(&letters(key), &letters(known)) <= usize::from(known.len() > 4)
    };
    if let Some((_, _, right, effect)) = foreign.filter(|(_, _, right, _)| head.get(right).is_none()) {
        let written = check.text[line.clone()].find(':').unwrap_or_default();
        let finding =
            check.error(codes::LINT_KEY, line.clone(), format!("`{key}` is not read here, so {effect}"));
        finding.hint(format!("write `{right}`")).fix(line.start..line.start + written, *right);
    } else if let Some(known) = KEYS.into_iter().find(is_meant) {
        check
            .warn(codes::LINT_KEY, line, format!("no client reads `{key}`"))
            .hint(format!("did you mean `{known}`?"));
    } else if kind == Kind::Agent && key == "tools" && matches!(field.value, Value::Nested(_)) {
        check
            .error(codes::LINT_KEY, line, "`tools` as a map gives the agent every tool")
            .hint("list the tools: Read, Grep");
    }
}

fn required(check: &mut Check, kind: Kind, head: &Frontmatter) {
    let text = check.text;
    for key in ["name", "description"].into_iter().filter(|key| head.text(key).is_none()) {
        let message = format!("the {} has no `{key}`, so some clients skip it", kind.noun());
        let line = format!("name: {}\n", scalar(name_by_path(check.subject)));
        let finding = check.error(codes::LINT_FRONTMATTER, span_of(text, head, key), message);
        finding.hint(format!("put `{key}: …` between two `---` lines at the top"));
        if let (Some(first), "name", None) = (head.fields.first(), key, head.get(key)) {
            finding.fix(first.span.start..first.span.start, line);
        }
    }
    if let Some(name) = head.text("name").filter(|name| !is_plain_name(name)) {
        let message = format!("some clients refuse or change the name {name:?}");
        check
            .warn(codes::LINT_NAME, span_of(text, head, "name"), message)
            .hint("use lower-case letters, digits and dashes");
    }
}

fn skill(check: &mut Check, head: &Frontmatter) {
    let (text, folder) = (check.text, name_by_path(check.subject));
    if check.subject.file.path.file_name() != Some(SKILL) {
        check
            .error(codes::LINT_NAME, check.line_at(0), format!("clients read only the spelling {SKILL}"))
            .hint("rename the file");
    }
    if let Some(name) = head.text("name").filter(|name| *name != folder) {
        let message =
            format!("the skill is `{name}` to some clients, and `{folder}`, after its folder, to others");
        check.warn(codes::LINT_NAME, span_of(text, head, "name"), message).hint("give both the same name");
    }
    for key in ["name", "description"] {
        // Clients count in UTF-16 units, as JavaScript does.
        let length = head.text(key).unwrap_or_default().encode_utf16().count();
        let of_clients = check.inputs.clients.iter().flat_map(|client| {
            let skills = &client.skills;
            let limits = if key == "name" {
                [skills.max_name, None]
            } else {
                [skills.max_description, skills.shown_description]
            };
            limits.into_iter().flatten().map(|limit| (limit, client.title()))
        });
        if let Some((limit, client)) = of_clients.min().filter(|(limit, _)| length > *limit) {
            let message = format!("the {key} has {length} characters, and {client} takes {limit}");
            check.error(codes::LINT_LENGTH, span_of(text, head, key), message);
        }
    }
    let lines = text[head.body..].lines().count();
    if lines > MOST_SKILL_LINES {
        check
            .warn(
                codes::LINT_LENGTH,
                check.line_at(0),
                format!("the skill has {lines} lines, which are all loaded at once"),
            )
            .hint(format!("keep to {MOST_SKILL_LINES}, and link to files beside it for the rest"));
    }
}

fn globs(check: &mut Check, head: &Frontmatter) {
    for problem in head.list("paths").into_iter().flatten().filter_map(|glob| source::glob(&glob).err()) {
        check.error(codes::LINT_GLOB, span_of(check.text, head, "paths"), problem.message);
    }
}
