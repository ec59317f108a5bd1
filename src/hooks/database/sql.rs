//! Finds the statements of an SQL text that destroy or change data. It reads words, and parses nothing.

use super::target::is_disposable;
use crate::hooks::shell::listed;

const CONTAINERS: &str = "database schema table keyspace owned";
const CHANGES: &str = "insert update delete alter drop truncate create grant revoke replace merge";

/// Each statement as its words in lower case, without comments and quoted text.
pub(super) fn statements(sql: &str) -> Vec<Vec<String>> {
    let (mut code, mut rest) = (String::new(), sql);
    while let Some(next) = rest.chars().next() {
        let skipped = [("'", "'"), ("--", "\n"), ("/*", "*/"), ("$$", "$$"), ("\\", "\n")].iter().find_map(
            |(start, end)| Some(rest.strip_prefix(start)?.split_once(end).map_or("", |(_, after)| after)),
        );
        code.push(if skipped.is_some() { ' ' } else { next });
        rest = skipped.unwrap_or(&rest[next.len_utf8()..]);
    }
    let words = |statement: &str| {
        let words = statement.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    code.split(';').map(words).collect()
}

pub(super) fn changes_data(statement: &[String]) -> bool {
    statement.first().is_some_and(|verb| listed(CHANGES, verb))
}

/// What the statement would do, if it destroys data wholesale.
pub(super) fn destruction(statement: &[String]) -> Option<String> {
    let words: Vec<&str> =
        statement.iter().map(String::as_str).filter(|word| !listed("if exists only", word)).collect();
    let is_unbounded = || {
        let condition = words.iter().position(|word| *word == "where").map(|at| &words[at + 1..]);
        condition.is_none_or(|condition| matches!(condition, ["1"] | ["1", "1"] | ["true"]))
    };
    let (what, name) = match words[..] {
        ["drop", kind, name, ..] if listed(CONTAINERS, kind) => (format!("drop the {kind}"), name),
        ["truncate", "table", name, ..] | ["truncate", name, ..] => ("empty".to_owned(), name),
        ["delete", "from", name, ..] if is_unbounded() => ("delete every row of".to_owned(), name),
        ["update", name, ..] if words.contains(&"set") && is_unbounded() => {
            ("change every row of".to_owned(), name)
        }
        ["alter", "table", name, "drop", kind, ..]
            if !listed("constraint index key foreign primary check", kind) =>
        {
            ("drop a column of".to_owned(), name)
        }
        _ => return None,
    };
    (!is_disposable(name)).then(|| format!("{what} {name}"))
}
