//! Holds that a client is data: Rust outside `src/clients/formats/` names none.

use std::path::Path;

use crate::layers::modules;
use crate::support::REPOSITORY;

/// A keyword of Rust and the shell, and the editor whose settings `merge "vscode:…"` reaches.
const OTHER_MEANINGS: [&str; 2] = ["continue", "vscode"];

/// What precedes a text that is only shown to the user: a hint, or the example of a node.
fn is_help(code_before: &str) -> bool {
    let code: String = code_before.chars().rev().filter(|c| !c.is_whitespace()).take(20).collect();
    let code: String = code.chars().rev().collect();
    code.ends_with(".hint(") || code.ends_with("Spec::new(\"\",")
}

/// The length of the string or character literal at the start of `rest`, if there is one.
fn literal(rest: &str) -> Option<usize> {
    if let Some(raw) = rest.strip_prefix("r#\"") {
        return Some(raw.find("\"#")? + 5);
    } else if let Some(raw) = rest.strip_prefix("r\"") {
        return Some(raw.find('"')? + 3);
    } else if let Some(quote) = ["'\"'", "'\\\"'"].into_iter().find(|quote| rest.starts_with(quote)) {
        return Some(quote.len());
    }
    let mut is_escaped = false;
    let is_end = |c| {
        !std::mem::replace(&mut is_escaped, false)
            && (c == '"' || std::mem::replace(&mut is_escaped, c == '\\'))
    };
    Some(rest.strip_prefix('"')?.find(is_end)? + 2)
}

/// The code and the literals of a module, without its comments and help text.
fn without_prose(mut rest: &str) -> String {
    let (mut code, mut literals) = (String::new(), String::new());
    while let Some(next) = rest.chars().next() {
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(length) = literal(rest) {
            if !is_help(&code) {
                literals.extend([&rest[..length], "\n"]);
            }
            code += "\"\"";
            length
        } else {
            code.push(next);
            next.len_utf8()
        };
        rest = &rest[length..];
    }
    // The standard library has a type of that name.
    code.replace("io::Cursor", "").replace("Cursor::new", "") + &literals
}

/// Those of `names` that start a word or a part of an identifier, in any letter case.
fn named<'a>(text: &str, names: &'a [String]) -> Vec<&'a str> {
    let text = without_prose(text);
    let lower = text.to_ascii_lowercase();
    let starts_word = |at: usize| {
        let (before, first) = (text[..at].chars().next_back().unwrap_or(' '), text.as_bytes()[at]);
        // As in perl's `-pi`.
        let is_option = text[..at].ends_with("\"-");
        (!before.is_alphabetic() && !is_option) || (before.is_lowercase() && first.is_ascii_uppercase())
    };
    // A short name begins many ordinary words.
    let ends_word = |end: usize| {
        let is_capital = text.as_bytes()[end - 1].is_ascii_uppercase();
        !text[end..].starts_with(|c: char| c.is_lowercase() || (is_capital && c.is_uppercase()))
    };
    names
        .iter()
        .map(String::as_str)
        .filter(|name| {
            lower
                .match_indices(name)
                .any(|(at, _)| starts_word(at) && (name.len() > 4 || ends_word(at + name.len())))
        })
        .collect()
}

fn clients() -> Vec<String> {
    let files = std::fs::read_dir(Path::new(REPOSITORY).join("clients")).unwrap();
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned())
        .filter(|name| !OTHER_MEANINGS.contains(&name.as_str()))
        .collect()
}

#[test]
fn no_client_is_named_outside_the_formats() {
    let clients = clients();
    let mut found: Vec<_> =
        modules().into_iter().map(|(module, text)| (module, named(&text, &clients))).collect();
    found.retain(|(_, names)| !names.is_empty());
    let (formats, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(module, _)| module.starts_with("clients::formats"));
    assert!(others.is_empty(), "move these facts to the clients' files: {others:#?}");
    assert!(!formats.is_empty());
}

#[test]
fn a_name_is_found_however_it_is_written() {
    for (text, count) in [
        (r#"if name == "codex" {}"#, 1),
        ("let is_gemini = CLAUDE_HOME; struct ForOpenCode;", 3),
        (r#"let url = "https://x/.cursor"; let quote = '"'; let path = "a\"b/.cline";"#, 2),
        (r##"Spec::new("claude", r#"x "codex""#)"##, 1),
        (r#"problem.hint("start codex"); decline(io::Cursor::new(x)); // as Claude does"#, 0),
    ] {
        assert_eq!(named(text, &clients()).len(), count, "{text}");
    }
}
