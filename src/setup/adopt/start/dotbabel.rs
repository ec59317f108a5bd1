//! A project that dotbabel keeps in step: `.dotbabel.json`, and the markers in its instructions.

use std::collections::{BTreeSet, HashSet};

use camino::Utf8Path;
use serde_json::json;

use super::{Start, ranked_clients, read_json};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::clients::formats::native::CLIENT as NATIVE;
use crate::clients::formats::other_tools::dotbabel::{SOURCES, TARGETS};
use crate::engine::workspace::manifest_draft::{line, prop};
use crate::syntax::document::Value;
use crate::syntax::markdown::structure::fenced_lines;

const CONFIG: &str = ".dotbabel.json";
const FLOOR_BEGIN: &str = "<!-- dotbabel:rule-floor:begin -->";
const FLOOR_END: &str = "<!-- dotbabel:rule-floor:end -->";
const END: &str = "<!-- ctrl:end -->";

const OTHER_KEYS: [&str; 6] =
    ["$schema", "version", "fan_out", "targets", "cli_excluded", "cli_substitutions"];

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// The clients, and the children of `fanout`, if dotbabel is in use here. Of `layouts` it then keeps those with text
/// of their own, since the rest hold dotbabel's outputs.
pub(super) fn convert(
    root: &Utf8Path,
    layouts: &mut BTreeSet<String>,
    start: &mut Start,
) -> Result<Option<(Vec<String>, Vec<String>)>> {
    let config = read_json(root, CONFIG)?;
    let source =
        config.as_ref().and_then(|config| config[SOURCES[0].0].as_str()).unwrap_or(SOURCES[0].2).to_owned();
    let path = crate::base::paths::resolve(&root.join(&source))?;
    if !crate::base::paths::is_within(&path, root) {
        return Err(Diagnostic::error(codes::PROJECT_OUTSIDE, format!("{source} is outside the project")));
    }
    let text = start.edits.text(&path)?;
    let known: Vec<_> = ranked_clients(&[]).iter().map(|client| client.name().to_owned()).collect();
    let translated = markers(&text, &source, &known)?;
    if config.is_none() && translated == text {
        return Ok(None);
    }
    start.converted.push("dotbabel");
    if translated != text {
        start.edits.put(path, translated, None);
    }

    let config = config.unwrap_or_default();
    let wanted = config.get("fan_out").cloned().unwrap_or(json!(TARGETS.map(|(.., client)| client)));
    let (others, unknown): (Vec<_>, Vec<_>) = texts(&wanted)
        .filter(|name| *name != NATIVE)
        .partition(|name| known.iter().any(|known| known == name));
    unknown
        .iter()
        .for_each(|name| start.lose(format!("the client `{name}`"), "describe it with a `client` node"));
    let mut children = Vec::new();
    for (key, child, usual) in SOURCES {
        children.extend(
            config[key]
                .as_str()
                .filter(|path| *path != usual)
                .map(|path| line(child, [path]) + " optional=#true"),
        );
    }
    for (client, names) in entries(&config["cli_excluded"])
        .filter(|(client, names)| others.contains(&client.as_str()) && texts(names).count() > 0)
    {
        children.push(line("exclude", texts(names)) + &prop("for", client.as_str()));
    }
    if config["targets"] == json!([]) && !others.is_empty() {
        children.push(line("exclude", ["instructions:*"]) + &prop("for", &*others.join(" ")));
    }
    children.extend(substitutions(&config, &others, start));
    leftovers(&config, start);
    *layouts = remove_outputs(root, start)?;
    Ok(Some(([NATIVE].into_iter().chain(others).map(str::to_owned).collect(), children)))
}

fn substitutions(config: &Value, others: &[&str], start: &mut Start) -> Vec<String> {
    let mut maps: Vec<_> = entries(&config["cli_substitutions"]).collect();
    maps.sort_by_key(|(key, _)| *key != "_default_");
    let mut lines = Vec::new();
    for (key, map) in maps {
        let targets = config["targets"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|target| target["substitutionKey"] == **key);
        let mut readers: HashSet<_> = targets.flat_map(|target| texts(&target["cliSet"])).collect();
        if readers.is_empty() {
            readers
                .insert(TARGETS.iter().find(|(_, usual, _)| usual == key).map_or(key, |(.., client)| client));
        }
        let clients: Vec<_> =
            others.iter().copied().filter(|client| key == "_default_" || readers.contains(client)).collect();
        if clients.is_empty() {
            start.lose(format!("the substitutions for `{key}`"), "no chosen client has that name");
            continue;
        }
        let mut pairs: Vec<_> =
            entries(map).filter_map(|(from, to)| Some((from.as_str(), to.as_str()?))).collect();
        pairs.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        lines.extend(
            pairs.iter().map(|(from, to)| line("substitute", [from, to]) + &prop("for", &*clients.join(" "))),
        );
    }
    lines
}

fn leftovers(config: &Value, start: &mut Start) {
    for (key, _) in entries(config) {
        if !OTHER_KEYS.contains(&key.as_str()) && SOURCES.iter().all(|(known, ..)| known != key) {
            start.lose(
                format!("`{key}` of {CONFIG}"),
                "ctrl has no such setting: it writes real files, the same on every machine",
            );
        }
    }
    for path in config["targets"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|target| target["relativeOutputPath"].as_str())
    {
        if TARGETS.iter().all(|(usual, ..)| *usual != path) {
            start.lose(
                format!("the target {path}"),
                "write it with `generate`, or describe its reader with a `client` node",
            );
        }
    }
    let hint = format!(
        "if one is in the way, `ctrl apply --force` replaces it; then delete {CONFIG} and the other links"
    );
    start.note("the links that dotbabel made stay as they are", hint);
}

/// Takes dotbabel's copy of the shared text out of each output. Returns the layouts of those that say more.
fn remove_outputs(root: &Utf8Path, start: &mut Start) -> Result<BTreeSet<String>> {
    let mut layouts = BTreeSet::new();
    for (name, layout, _) in TARGETS {
        let path = root.join(name);
        let text = if path.is_symlink() { String::new() } else { start.edits.text(&path)? };
        let Some((before, (_, after))) = text
            .split_once(FLOOR_BEGIN)
            .and_then(|(before, rest)| Some((before, rest.split_once(FLOOR_END)?)))
        else {
            continue;
        };
        let own = [before, after.trim_start_matches(['\r', '\n'])].concat();
        if own.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("<!--")) {
            start.edits.remove(path);
        } else {
            start.edits.put(path, own, None);
            layouts.insert(layout.to_owned());
        }
    }
    Ok(layouts)
}

/// `text` with ctrl's markers for dotbabel's. Claude Code read the whole file, and still gets it all.
fn markers(text: &str, name: &str, known: &[String]) -> Result<String> {
    let lines: Vec<_> = fenced_lines(text)
        .map(|(line, is_fenced)| {
            (line, if is_fenced { "" } else { line.trim_start_matches('\u{feff}').trim_end() })
        })
        .collect();
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let only = |names: &[&str]| format!("<!-- ctrl:only {} -->{newline}", names.join(" "));
    let mut is_shared = lines.iter().all(|(_, marker)| *marker != FLOOR_BEGIN);
    let (mut out, mut private, mut is_open) = (String::new(), String::new(), false);
    let flush = |out: &mut String, private: &mut String| {
        let text = std::mem::take(private);
        *out += &if text.trim().is_empty() {
            text
        } else {
            format!("{}{}{newline}{END}{newline}", only(&[NATIVE]), text.trim_end())
        };
    };
    for (number, (line, marker)) in (1..).zip(lines) {
        let span = marker.strip_prefix("<!-- dotbabel:cli ").and_then(|rest| rest.strip_suffix("-->"));
        let is_end = marker == "<!-- dotbabel:end -->";
        let is_floor = [FLOOR_BEGIN, FLOOR_END].contains(&marker);
        if (is_open && (span.is_some() || is_floor)) || (!is_open && is_end) {
            return Err(unbalanced(&format!("{name}:{number}")));
        }
        is_open = span.is_some() || (is_open && !is_end);
        match span {
            _ if is_floor => {
                flush(&mut out, &mut private);
                is_shared = marker == FLOOR_BEGIN;
            }
            _ if !is_shared => private += if span.is_some() || is_end { "" } else { line },
            Some(names) => {
                let names = names
                    .split_whitespace()
                    .filter(|name| *name != NATIVE && known.iter().any(|known| known == name));
                out += &only(&[NATIVE].into_iter().chain(names).collect::<Vec<_>>());
            }
            None if is_end => out += &[END, newline].concat(),
            None => out += line,
        }
    }
    flush(&mut out, &mut private);
    if is_open { Err(unbalanced(name)) } else { Ok(out) }
}

fn unbalanced(place: &str) -> Diagnostic {
    Diagnostic::error(codes::INIT_MARKER, format!("{place}: dotbabel's markers are nested or not closed"))
        .hint("mend them first")
}
