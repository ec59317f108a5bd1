//! The files that a project has told its coverage tool to measure.

use camino::Utf8Path;

use super::project::Globs;
use super::signs::{read_config, read_value};
use super::{Job, language};
use crate::syntax::document::Format;

/// Files, and the text with which their settings for coverage start.
const JAVASCRIPT_TEXTS: &[(&str, &str)] = &[
    (".c8rc .c8rc.json .nycrc .nycrc.json", ""),
    ("jest.config.js jest.config.cjs jest.config.mjs jest.config.ts jest.config.json", ""),
    (
        "vitest.config.ts vitest.config.mts vitest.config.js vitest.config.mjs vite.config.ts vite.config.js",
        "coverage",
    ),
];
const PYTHON_TEXTS: &[(&str, &str)] = &[(".coveragerc", ""), ("setup.cfg tox.ini", "[coverage:")];
const PACKAGE_PARTS: &[&str] = &["/c8", "/nyc", "/jest", "/scripts/coverage", "/scripts/test:coverage"];
const PYPROJECT_PARTS: &[&str] = &["/tool/coverage/run", "/tool/coverage/report"];

/// Keys and options, also as the end of one such as `--test-coverage-include`.
const INCLUDING: [&str; 4] = ["include", "collectCoverageFrom", "source", "source_pkgs"];
const EXCLUDING: [&str; 3] = ["exclude", "omit", "coveragePathIgnorePatterns"];

pub(crate) struct CoverageScope {
    /// `None` for everything.
    included: Option<Globs>,
    excluded: Globs,
}

impl CoverageScope {
    /// For the files of the language of `file`. Settings in code are read as text, and never run.
    pub fn of(job: &Job, file: &Utf8Path) -> Self {
        let (texts, manifest, format, parts) = if language::has_extension(file, language::PYTHON) {
            (PYTHON_TEXTS, "pyproject.toml", Format::Toml, PYPROJECT_PARTS)
        } else if language::has_extension(file, language::JAVASCRIPT) {
            (JAVASCRIPT_TEXTS, "package.json", Format::Json, PACKAGE_PARTS)
        } else {
            return Self::in_texts(&[]);
        };
        let manifest = read_value(&job.folder.join(manifest), format).unwrap_or_default();
        let mut settings: Vec<_> =
            parts.iter().filter_map(|part| Some(manifest.pointer(part)?.to_string())).collect();
        for (files, start) in texts {
            let found = files.split(' ').filter_map(|file| read_config(&job.folder.join(file)));
            settings
                .extend(found.filter_map(|text| Some(section(&text[text.find(start)?..], start).to_owned())));
        }
        settings.push(job.command.join(" "));
        Self::in_texts(&settings)
    }

    fn in_texts(settings: &[String]) -> Self {
        let all = |keys: &[&str]| -> Vec<&str> {
            settings
                .iter()
                .flat_map(|text| keys.iter().flat_map(|key| values(text, key)).collect::<Vec<_>>())
                .collect()
        };
        let (negated, included): (Vec<_>, Vec<_>) =
            all(&INCLUDING).into_iter().partition(|value| value.starts_with('!'));
        let is_limited = !included.is_empty() && !included.contains(&".");
        Self {
            included: is_limited.then(|| globs(&included)).flatten(),
            excluded: globs(&[negated, all(&EXCLUDING)].concat()).unwrap_or_default(),
        }
    }

    /// `name` starts at the job's folder.
    pub fn has(&self, name: &str) -> bool {
        self.included.as_ref().is_none_or(|globs| globs.covers(name)) && !self.excluded.covers(name)
    }
}

/// Vitest has the same keys for tests as for coverage, so only the object that follows that word counts.
fn section<'a>(text: &'a str, start: &str) -> &'a str {
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '}' && depth <= 0
    };
    if start == "coverage" { text.split(closes).next().unwrap_or(text) } else { text }
}

/// What `key` is set to: a list in brackets, the word after an option, or the lines of an INI value.
fn values<'a>(text: &'a str, key: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (at, _) in text.match_indices(key) {
        let (before, after) = (&text[..at], &text[at + key.len()..]);
        let value = after.trim_start_matches(['"', '\'', '\\', ' ', ':', '=']);
        if value.len() == after.len() || before.ends_with(char::is_alphanumeric) {
            continue;
        } else if let Some(list) = value.strip_prefix('[') {
            let list = list.split(']').next().unwrap_or(list);
            values.extend(list.split(['"', '\'']).skip(1).step_by(2));
        } else if before.ends_with('-') || after.starts_with(['"', ':']) {
            values.extend(value.split([' ', '"', '\'', '\\']).next());
        } else if after.trim_start().starts_with('=') {
            let lines = value
                .lines()
                .enumerate()
                .take_while(|(nth, line)| *nth == 0 || line.starts_with([' ', '\t']));
            values.extend(lines.flat_map(|(_, line)| line.split(',')).map(str::trim));
        }
    }
    values.retain(|value| !value.is_empty());
    values
}

/// The tools differ in where a pattern starts, so each may start in any folder.
fn globs(values: &[&str]) -> Option<Globs> {
    let pattern = |value: &&str| {
        let value = value.trim_start_matches('!').trim_start_matches("<rootDir>").trim_start_matches("./");
        format!("**/{}", value.trim_start_matches("*/").trim_matches('/'))
    };
    let patterns: Vec<_> = values.iter().map(pattern).collect();
    Globs::new(patterns.iter().map(String::as_str)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_limit_coverage_is_read() {
        let vitest = "coverage: { include: ['src/**/*.{js,ts}'] }, exclude: ['src'] }";
        for text in [
            r#"{"include": ["src/*.js"]}"#,
            r#"{"collectCoverageFrom": ["**/*.js", "!tools/**"]}"#,
            r#"coveragePathIgnorePatterns: ["<rootDir>/tools/"]"#,
            r#""node --test --test-coverage-exclude='tools/**' --test-reporter=lcov""#,
            "c8 --include src npm test",
            "[run]\nomit =\n    other/*\n    */tools/*\n[report]\nexclude_lines =\n    src",
            section(vitest, "coverage"),
        ] {
            let scope = CoverageScope::in_texts(&[text.to_owned()]);
            assert!(scope.has("src/a.js") && !scope.has("tools/a.js"), "{text}");
        }
        assert!(CoverageScope::in_texts(&["[run]\nsource = .".to_owned()]).has("tools/a.js"));
    }
}
