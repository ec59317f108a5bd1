//! `secret-guard`: objects where a secret would reach the agent's eyes, be overwritten or be committed, and
//! where a download would be run.

mod archives;
mod copies;
mod downloads;
mod files;
mod flow;
mod inline;
mod keeping;
mod names;
mod printers;
mod search;
mod selection;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::case::{self, Condition};
use super::event::Tool;
use super::state::{Git, read_text};
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::redact;
use crate::engine::guard_rules::{Row, Rules};
use crate::services::secrets;
use files::Content;
use search::{Search, Searched};
use selection::{Pattern, Selection, Syntax};

pub(super) use files::holds_secrets;
pub(super) use inline::code as inline_code;

pub(super) const CONDITIONS: &[(&str, Condition)] = &[
    ("adds-secret", keeping::added),
    ("commits-secret", keeping::committed),
    ("secret-in-git-config", |case, _| {
        let config = read_text(&case.checkout()?.join(".git/config"))?;
        (!redact::secret_lines(&config).is_empty()).then(String::new)
    }),
    ("secret-in-env-file", |case, _| {
        let file = case.command.path(".env");
        (file.is_file() && holds_secrets(&file)).then(String::new)
    }),
];

#[derive(Clone)]
enum Secret {
    File(Utf8PathBuf),
    /// A file that a search comes upon.
    Found(Utf8PathBuf),
    Variable(String),
    Environment,
    /// What the program prints, by this row.
    Stored(String, Row),
    /// An archive of folders, which may hold none. Only [`Secret::settled`] looks.
    Packed(archives::Archive),
}

fn is_env_file(path: &Utf8Path) -> bool {
    path.file_name().is_some_and(|name| name.contains(".env") || name.starts_with(".dev.vars"))
}

impl Secret {
    /// The secret, once an archive's folders have been searched for one.
    fn settled(self) -> Option<Self> {
        match self {
            Self::Packed(archive) => archive.secret_in_folders().map(Self::File),
            other => Some(other),
        }
    }

    fn is_certain(&self) -> bool {
        !matches!(self, Self::Packed(_))
    }

    /// Whether it is made of `NAME=value` lines.
    fn has_names(&self) -> bool {
        match self {
            Self::File(path) | Self::Found(path) => is_env_file(path),
            other => matches!(other, Self::Environment),
        }
    }

    fn describe(&self, machine: &Machine) -> String {
        match self {
            Self::File(path) | Self::Found(path) => machine.abbreviate(path),
            Self::Variable(name) => format!("${name}"),
            Self::Packed(_) => "an archive".to_owned(),
            Self::Environment => "the environment".to_owned(),
            Self::Stored(program, _) => format!("the secret that `{program}` gives"),
        }
    }

    fn objection(&self, rules: &Rules, machine: &Machine) -> Option<Verdict> {
        let what = self.describe(machine);
        let (row, what) = match self {
            Self::File(path) => {
                ("secret-file", format!("{what}, which holds secrets. {}", instead_of_reading(path)))
            }
            Self::Packed(_) => return self.clone().settled()?.objection(rules, machine),
            Self::Found(_) => ("secret-search", what),
            Self::Variable(name) => (
                "secret-variable",
                format!(
                    "{what}, which looks like a secret. To see whether it is set, run `echo \"${{{name}:+set}}\"`."
                ),
            ),
            Self::Environment => ("secret-environment", what),
            Self::Stored(program, row) => return Some(Verdict::by(row, program)),
        };
        Some(Verdict::by(rules.named(row)?, &what))
    }
}

/// The advice gives a program no secret but those that the agent was after.
fn instead_of_reading(file: &Utf8Path) -> String {
    const NAMES: &str = "To list its names, run `grep -o '^[A-Z0-9_]*=' FILE`.";
    if file.file_name() == Some(secrets::SECRETS_FILE) {
        format!("{NAMES} To give one to a program, run `ctrl secrets run --only NAME -- COMMAND`.")
    } else if is_env_file(file) {
        format!("{NAMES} A harmless line may be read, as in `grep '^PORT=' FILE`.")
    } else {
        "Let the program that needs it read it, or ask the user.".to_owned()
    }
}

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let rules = event.rules();
    let shown = match event.tool() {
        Some(Tool::Read) => read_by_tool(event, machine),
        Some(Tool::Search) => found_by_tool(event, machine),
        Some(Tool::Edit | Tool::Write) => {
            let git = Git::new(machine);
            let lost =
                event.replaced_files(machine).into_iter().find(|file| keeping::is_irreplaceable(file, &git));
            let objection = lost.zip(rules.named("overwrite-secrets"));
            return Ok(
                objection.map_or(Verdict::Pass, |(file, row)| Verdict::by(row, &machine.abbreviate(&file)))
            );
        }
        Some(Tool::Shell) | None => {
            let mut flow = flow::Flow::default();
            return case::judge("secret-guard", event, machine, |case| {
                let overwrites =
                    || Some(Verdict::by(rules.named("overwrite-secrets")?, &keeping::overwritten(case)?));
                flow.step(case).or_else(overwrites)
            });
        }
    };
    Ok(shown.and_then(|secret| secret.objection(rules, machine)).unwrap_or(Verdict::Pass))
}

/// The secret that printing `selection` of the file would show. A link counts as what it leads to.
fn shown_of(file: &Utf8Path, selection: &Selection) -> Option<Secret> {
    let real = file.is_symlink().then(|| file.canonicalize_utf8().ok()).flatten();
    let path = real.as_deref().filter(|real| files::is_candidate(real)).unwrap_or(file);
    let shows = match files::is_candidate(path).then(|| Content::of(path)).flatten() {
        Some(content) => selection.secret_in(&content).is_some(),
        None => files::is_named_secret(path) && !path.is_dir(),
    };
    shows.then(|| Secret::File(file.to_owned()))
}

fn read_by_tool(event: &Event, machine: &Machine) -> Option<Secret> {
    let number =
        |keys| event.argument(keys).and_then(Value::as_u64).and_then(|count| usize::try_from(count).ok());
    let from = number("offset startLine start_line");
    // Some clients count `offset` from 0 and some from 1, so one line more is taken to be read.
    let by_count = || Some(number("limit")?.saturating_add(from.unwrap_or(0)));
    let selection = number("endLine end_line")
        .or_else(by_count)
        .map_or(Selection::All, |to| Selection::Lines(from.unwrap_or(1), to));
    event.files(machine).iter().find_map(|file| shown_of(file, &selection))
}

fn found_by_tool(event: &Event, machine: &Machine) -> Option<Secret> {
    if event.argument("output_mode").is_some_and(|mode| mode != "content") {
        return None;
    }
    let is_set = |keys| event.argument(keys).is_some_and(|value| value == true);
    let around = ["-A", "-B", "-C", "context", "before", "after"]
        .iter()
        .filter_map(|key| event.argument(key)?.as_u64())
        .max();
    let around = around.and_then(|lines| usize::try_from(lines).ok()).unwrap_or(0);
    let is_fixed = is_set("fixed_strings") || event.argument("isRegexp").is_some_and(|value| value == false);
    let syntax = if is_fixed { Syntax::Fixed } else { Syntax::Extended };
    let source = event.argument("pattern query").and_then(Value::as_str);
    // Gemini CLI and VS Code ignore letter case unless told not to.
    let selection = Selection::Matching(Pattern::new(source.as_slice(), syntax, true, (around, around)));
    let search = Search {
        reach: if is_set("includeIgnoredFiles no_ignore") {
            Searched::Everything
        } else {
            Searched::NotIgnored
        },
        reads_hidden: true,
        globs: event.globs().map(str::to_owned).collect(),
        types: event.argument("type").and_then(Value::as_str).into_iter().collect(),
    };
    let (git, named) = (Git::new(machine), event.files(machine));
    let mut tops = named.iter().chain(event.has_no_path().then_some(&event.cwd));
    tops.find_map(|top| {
        if top.is_dir() {
            search.leak(top, &selection, &git).map(Secret::Found)
        } else {
            shown_of(top, &selection)
        }
    })
}
