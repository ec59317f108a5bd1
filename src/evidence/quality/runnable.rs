//! The lines that a test could run, in a file of which no coverage tool has said so.

use camino::Utf8Path;

use super::source;
use crate::base::paths;
use crate::services::checks::Language;

const COMMENTS: [&str; 4] = ["//", "/*", "*", "#"];
/// How TypeScript starts a statement that leaves nothing to run, after any `export`.
const DECLARATIONS: [&str; 7] =
    ["import ", "type ", "interface ", "declare ", "* ", "{", "default interface "];
/// Ends of names with which Go builds a file for one system or processor alone.
const GO_TARGETS: [&str; 12] = [
    "linux", "darwin", "windows", "freebsd", "openbsd", "netbsd", "plan9", "js", "wasm", "amd64", "arm64",
    "386",
];

/// The languages that one coverage tool measures together.
pub(super) fn family(file: &Utf8Path) -> Option<&'static str> {
    Language::of(file)
        .map(|language| if language.name == "TypeScript" { "JavaScript" } else { language.name })
}

/// None in a file that has only declarations, or that is built for some systems alone.
pub(super) fn lines(file: &Utf8Path) -> Vec<usize> {
    let text = source::read(file).unwrap_or_default();
    let is_code = |line: &str| {
        line.contains(char::is_alphanumeric)
            && !COMMENTS.iter().any(|start| line.trim_start().starts_with(start))
    };
    let code: Vec<_> = (1..).zip(text.lines()).filter(|(_, line)| is_code(line)).collect();
    let any = |test: &dyn Fn(&str) -> bool| code.iter().any(|(_, line)| test(line));
    let stem = file.file_stem().unwrap_or_default();
    let runs = match Language::of(file).map_or("", |language| language.name) {
        "TypeScript" => !stem.ends_with(".d") && any(&is_statement),
        "JavaScript" => any(&is_statement),
        "Python" => file.extension() != Some("pyi") && !is_docstring(&text),
        "Go" => {
            let is_constrained =
                text.lines().any(|line| line.starts_with("//go:build") || line.starts_with("// +build"));
            let is_for_one = stem.rsplit_once('_').is_some_and(|(_, end)| GO_TARGETS.contains(&end));
            !is_constrained && !is_for_one && any(&|line| line.starts_with("func "))
        }
        // Every function that is compiled is in the report, so one that is declared and left out is behind a `cfg`.
        "Rust" => !is_declared(file) && any(&|line| line.contains("fn ") && !line.ends_with(';')),
        "C and C++" => !matches!(file.extension(), Some("h" | "hpp")),
        _ => true,
    };
    code.iter().map(|(number, _)| *number).filter(|_| runs).collect()
}

/// A line that starts a statement at the top of a module, other than a type, an import or a re-export.
fn is_statement(line: &str) -> bool {
    let rest = line.strip_prefix("export ").unwrap_or(line);
    !line.starts_with([' ', '\t', '}', '>', ')', ']'])
        && !DECLARATIONS.iter().any(|start| rest.starts_with(start))
}

fn is_docstring(text: &str) -> bool {
    let text: String = text.lines().filter(|line| !line.starts_with('#')).collect();
    text.starts_with("\"\"\"") && text.split("\"\"\"").skip(2).all(|rest| rest.trim().is_empty())
}

/// Whether cargo, or a module beside or above it, names a Rust file.
fn is_declared(file: &Utf8Path) -> bool {
    let folder = paths::parent(file);
    let (name, folder) = match file.file_stem().unwrap_or_default() {
        "lib" | "main" | "build" => return true,
        "mod" => (folder.file_name().unwrap_or_default(), paths::parent(folder)),
        stem => (stem, folder),
    };
    let parents = ["lib.rs", "main.rs", "mod.rs"].map(|parent| folder.join(parent));
    let names_it =
        |text: String| text.contains(&format!("mod {name};")) || text.contains(&format!("{name}.rs\""));
    parents
        .into_iter()
        .chain([folder.with_extension("rs")])
        .any(|parent| source::read(&parent).is_ok_and(names_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_could_run_here_counts() {
        let cases: &[(&str, &str, &[usize])] = &[
            ("a.js", "// why\nexports.a = () => {\n  return 1;\n};\n", &[2, 3]),
            ("a.ts", "import {\n  B,\n} from 'b';\nexport type A =\n  | B;\nexport * from 'c';\n", &[]),
            ("a.ts", "export type A = 1;\nexport const a = 1;\n", &[1, 2]),
            ("a.d.ts", "export const a: 1;\n", &[]),
            ("a.py", "\"\"\"About.\n\nMore.\n\"\"\"\n", &[]),
            ("a.py", "\"\"\"About.\n\"\"\"\nA = 1\n", &[1, 3]),
            ("a.go", "package a\nfunc A() {}\n", &[1, 2]),
            ("a.go", "package a\nconst A = 1\n", &[]),
            ("a.go", "//go:build js\npackage a\nfunc A() {}\n", &[]),
            ("a_windows.go", "package a\nfunc A() {}\n", &[]),
            ("stray.rs", "fn a() {}\n", &[1]),
            ("windows.rs", "fn a() {}\n", &[]),
        ];
        let scratch = tempfile::tempdir().unwrap();
        let folder = Utf8Path::from_path(scratch.path()).unwrap();
        std::fs::write(folder.join("lib.rs"), "#[cfg(windows)]\nmod windows;").unwrap();
        for (name, text, expected) in cases {
            std::fs::write(folder.join(name), text).unwrap();
            assert_eq!(lines(&folder.join(name)), *expected, "{text}");
        }
    }
}
