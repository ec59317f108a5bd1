//! `pins`: one minimum age for packages, in each tool's own file, key and unit.

use std::sync::Arc;

use camino::Utf8PathBuf;
use jiff::{Span, SpanRelativeTo, Timestamp, Unit};

use super::{Holds, Lowering, Occasion, Want};
use crate::diagnostic::{Diagnostic, Result};
use crate::document::{Format, Value};
use crate::manifest::{Node, Spec, Type};
use crate::surroundings::Surroundings;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
const MOST_DAYS: f64 = 3650.0;

#[derive(Clone, Copy)]
enum Spelling {
    /// A number of units of this many seconds.
    Count(u64),
    /// `7 days`
    Words,
    /// `P7D`
    Iso,
}

struct Tool {
    name: &'static str,
    format: Format,
    key: &'static [&'static str],
    spelling: Spelling,
    /// Under the home, on Linux, macOS and Windows.
    user_files: [&'static str; 3],
    /// A variable that moves the user's file, and the file's name in there if it names a folder.
    moved_by: &'static [(&'static str, &'static str)],
    project_file: Option<&'static str>,
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "npm",
        format: Format::Ini,
        key: &["min-release-age"],
        spelling: Spelling::Count(DAY),
        user_files: [".npmrc"; 3],
        moved_by: &[("NPM_CONFIG_USERCONFIG", "")],
        project_file: Some(".npmrc"),
    },
    Tool {
        name: "uv",
        format: Format::Toml,
        key: &["exclude-newer"],
        spelling: Spelling::Words,
        user_files: [".config/uv/uv.toml", ".config/uv/uv.toml", "AppData/Roaming/uv/uv.toml"],
        moved_by: &[("UV_CONFIG_FILE", "")],
        project_file: Some("uv.toml"),
    },
    Tool {
        name: "pnpm",
        format: Format::Yaml,
        key: &["minimumReleaseAge"],
        spelling: Spelling::Count(MINUTE),
        user_files: [
            ".config/pnpm/config.yaml",
            "Library/Preferences/pnpm/config.yaml",
            "AppData/Local/pnpm/config/config.yaml",
        ],
        moved_by: &[("XDG_CONFIG_HOME", "pnpm/config.yaml")],
        project_file: Some("pnpm-workspace.yaml"),
    },
    Tool {
        name: "yarn",
        format: Format::Yaml,
        key: &["npmMinimalAgeGate"],
        spelling: Spelling::Count(MINUTE),
        user_files: [".yarnrc.yml"; 3],
        moved_by: &[],
        project_file: Some(".yarnrc.yml"),
    },
    Tool {
        name: "bun",
        format: Format::Toml,
        key: &["install", "minimumReleaseAge"],
        spelling: Spelling::Count(1),
        user_files: [".bunfig.toml"; 3],
        moved_by: &[("XDG_CONFIG_HOME", ".bunfig.toml")],
        project_file: Some("bunfig.toml"),
    },
    Tool {
        name: "pip",
        format: Format::Ini,
        key: &["global", "uploaded-prior-to"],
        spelling: Spelling::Iso,
        user_files: [".config/pip/pip.conf", ".config/pip/pip.conf", "AppData/Roaming/pip/pip.ini"],
        moved_by: &[("PIP_CONFIG_FILE", "")],
        project_file: None,
    },
];

const DEFAULT_TOOLS: &[&str] = &["npm", "uv"];

const TOOL_SPECS: [Spec; TOOLS.len()] = {
    let mut specs = [Spec::new("", "pins days=7 { npm; uv }"); TOOLS.len()];
    let mut index = 0;
    while index < specs.len() {
        specs[index].name = TOOLS[index].name;
        index += 1;
    }
    specs
};

pub(super) const SPEC: Spec = Spec::new("pins", "pins days=7 { npm; uv }")
    .props(&[("days", Type::Number)])
    .requires(&[&["days"]])
    .children(&TOOL_SPECS)
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let days = node.prop("days").and_then(|days| days.value.as_f64()).unwrap_or_default();
    if days > MOST_DAYS {
        return Err(Diagnostic::error("ctrl::manifest::value", format!("`days` may be {MOST_DAYS} at most")));
    }
    let seconds = (days * DAY as f64).round() as u64;
    let is_chosen = |tool: &&Tool| match node.children.as_slice() {
        [] => DEFAULT_TOOLS.contains(&tool.name),
        children => children.iter().any(|child| child.name == tool.name),
    };
    for tool in TOOLS.iter().filter(is_chosen) {
        let Some((path, key)) = tool.place(cx)? else {
            let message = format!("{} reads no file of a project, so it is not pinned", tool.name);
            let warning = Diagnostic::warning("ctrl::pins::no_project_file", message);
            cx.report(warning.hint("pin it in a home manifest").at(&node.origin));
            continue;
        };
        let mut want = cx.part(tool.format, key, Holds::Value(tool.spelling.write(seconds)))?;
        if let Want::Part(part) = &mut want {
            let (spelling, now) = (tool.spelling, cx.surroundings.machine.now);
            let is_npm = tool.name == "npm";
            part.accepts = Some(Arc::new(move |value| {
                // npm refuses to install with `7d`, however strict it looks.
                (!is_npm || count(value).is_some())
                    && spelling.age(value, now).is_some_and(|age| age >= seconds as f64)
            }));
        }
        let remark = tool.remark(cx.scope.is_project);
        let claim = cx.claim(node, path, want);
        if let Some((when, diagnostic)) = remark {
            claim.remark(when, diagnostic);
        }
    }
    Ok(())
}

impl Tool {
    fn place(&self, cx: &Lowering) -> Result<Option<(Utf8PathBuf, Vec<String>)>> {
        let key = |table: &[&str]| table.iter().chain(self.key).map(ToString::to_string).collect();
        if !cx.scope.is_project {
            let moved = self.moved_by.iter().find_map(|(variable, inside)| {
                Some(crate::paths::join(&cx.surroundings.folder_var(variable)?, inside))
            });
            return Ok(Some((moved.unwrap_or_else(|| self.user_file(cx.surroundings)), key(&[]))));
        }
        let Some(file) = self.project_file.map(|file| cx.scope.root.join(file)) else { return Ok(None) };
        // A new uv.toml would hide all of `[tool.uv]`.
        if self.name == "uv" && cx.sources.reader.kind(&file)?.is_none() {
            return Ok(Some((cx.scope.root.join("pyproject.toml"), key(&["tool", "uv"]))));
        }
        Ok(Some((file, key(&[]))))
    }

    fn user_file(&self, around: &Surroundings) -> Utf8PathBuf {
        let [linux, macos, windows] = self.user_files;
        match around.machine.os {
            // There pip prefers a folder in the Library if that exists, and ignores XDG_CONFIG_HOME.
            "macos" if self.name == "pip" => {
                let folder = around.machine.home.join("Library/Application Support/pip");
                if around.has_path(&folder) {
                    folder.join("pip.conf")
                } else {
                    around.machine.home.join(macos)
                }
            }
            "macos" => around.in_home(macos),
            "windows" => around.in_home(windows),
            _ => around.in_home(linux),
        }
    }

    fn remark(&self, is_project: bool) -> Option<(Occasion, Diagnostic)> {
        match self.name {
            "npm" => Some((
                Occasion::KeyPresent(vec!["before".to_owned()]),
                Diagnostic::warning("ctrl::pins::npm_before", "`before` in .npmrc defeats npm's pin")
                    .hint("remove `before`: some versions of npm let it win, and others refuse to run with both"),
            )),
            "uv" => Some((
                Occasion::FirstWrite,
                Diagnostic::note("ctrl::pins::uv_lock", "uv's pin enters uv.lock files").hint(if is_project {
                    "run `uv lock` and commit the result, or `uv lock --locked` will fail"
                } else {
                    "`uv lock --locked` then fails for anyone without the pin; in a shared project, pin it in ctrl.kdl too"
                }),
            )),
            _ => None,
        }
    }
}

fn count(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|count: &f64| count.is_finite())
}

impl Spelling {
    /// Rounds up, so that no tool is laxer than declared.
    fn write(self, seconds: u64) -> Value {
        let whole_days = seconds.is_multiple_of(DAY);
        match self {
            Self::Count(DAY) if !whole_days => (seconds as f64 / DAY as f64).into(),
            Self::Count(unit) => seconds.div_ceil(unit).into(),
            Self::Words if whole_days => format!("{} days", seconds / DAY).into(),
            Self::Words => format!("{} hours", seconds.div_ceil(HOUR)).into(),
            Self::Iso => format!("P{}D", seconds.div_ceil(DAY)).into(),
        }
    }

    /// The age in seconds that a value of the user's demands. A fixed date only grows stricter.
    fn age(self, value: &Value, now: Timestamp) -> Option<f64> {
        if let (Self::Count(unit), Some(count)) = (self, count(value)) {
            return Some(count * unit as f64);
        }
        let text = value.as_str()?;
        if let Ok(span) = text.parse::<Span>() {
            return span.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok();
        }
        let cutoff = text.parse().or_else(|_| format!("{text}T23:59:59Z").parse::<Timestamp>()).ok()?;
        Some(now.duration_since(cutoff).as_secs_f64())
    }
}
