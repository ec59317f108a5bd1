//! The Python files that a project keeps from its own tools, as it does with templates.

use camino::Utf8Path;
use regex_automata::meta::Regex;

use super::project::Globs;
use super::signs::{read_value, upward};
use crate::base::paths;
use crate::syntax::document::{Format, Value};

type Matcher = fn(&str, &str) -> bool;

const KEYS: [&str; 4] = ["exclude", "extend-exclude", "force-exclude", "lint/exclude"];
/// A file, the table of a tool in it, and how that tool reads a pattern.
const TABLES: [(&str, &str, Matcher); 6] = [
    ("ruff.toml", "", is_glob_for),
    (".ruff.toml", "", is_glob_for),
    ("pyproject.toml", "/tool/ruff", is_glob_for),
    ("pyproject.toml", "/tool/pyright", is_glob_for),
    ("pyproject.toml", "/tool/black", is_expression_for),
    ("pyproject.toml", "/tool/mypy", is_expression_for),
];

pub(super) fn excludes(file: &Utf8Path, root: &Utf8Path) -> bool {
    upward(paths::parent(file), root).any(|folder| {
        let name = paths::below(file, folder).unwrap_or_default();
        TABLES.iter().any(|(settings, table, matches)| {
            let settings = read_value(&folder.join(settings), Format::Toml).unwrap_or_default();
            let set = KEYS.iter().filter_map(|key| settings.pointer(&format!("{table}/{key}")));
            let patterns =
                set.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            patterns.filter_map(Value::as_str).any(|pattern| matches(pattern, name))
        })
    })
}

fn is_glob_for(pattern: &str, name: &str) -> bool {
    let anywhere = (!pattern.trim_end_matches('/').contains('/')).then(|| format!("**/{pattern}"));
    Globs::new([anywhere.as_deref().unwrap_or(pattern)]).is_ok_and(|glob| glob.covers(name))
}

/// Black matches a path with a slash before it, and mypy one without.
fn is_expression_for(pattern: &str, name: &str) -> bool {
    let flags = if pattern.contains('\n') { "(?x)" } else { "" };
    let matches = |found: Regex| found.is_match(name) || found.is_match(&format!("/{name}"));
    !pattern.is_empty() && Regex::new(&format!("{flags}{pattern}")).is_ok_and(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_has_its_way_to_leave_a_file_out() {
        for (file, text) in [
            ("ruff.toml", "extend-exclude = ['template']"),
            ("pyproject.toml", "[tool.ruff.lint]\nexclude = ['app/template/*.py']"),
            ("pyproject.toml", "[tool.black]\nexclude = \"\"\"\n/( a\n | template )/\n\"\"\""),
            ("pyproject.toml", "[tool.mypy]\nexclude = ['^app/template/']"),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let root = Utf8Path::from_path(scratch.path()).unwrap();
            std::fs::write(root.join(file), text).unwrap();
            let found = ["app/template/a.py", "app/a.py"].map(|name| excludes(&root.join(name), root));
            assert_eq!(found, [true, false], "{text}");
        }
    }
}
