//! `database-guard`: commands and SQL that erase data, and migrations of a deployed database.

mod sql;
mod target;

use super::case::{self, Case, Condition};
use super::shell::{Command, Output, listed};
use super::state::read_text;
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::engine::guard_rules::Effect;
use target::Target;

pub(super) const CONDITIONS: &[(&str, Condition)] = &[
    ("real-data", |case, _| (Target::named_by(case) != Target::Disposable).then(String::new)),
    ("not-local", |case, _| {
        (!matches!(Target::configured_for(case), Target::Local | Target::Disposable)).then(String::new)
    }),
    ("production", |case, _| (Target::named_by(case) == Target::Production).then(String::new)),
];

const MOST_FILES: usize = 16;

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    case::judge("database-guard", event, machine, |case| {
        let (row, what) = case.forms().find_map(|case| migration(&case).or_else(|| statement(&case)))?;
        Some(Verdict::by(case.rules.named(row)?, &what))
    })
}

fn migration(case: &Case) -> Option<(&'static str, String)> {
    case.command.rows(case.rules, Effect::Migrates).next()?;
    Some(("production-migration", Target::configured_for(case).deployed()?))
}

fn statement(case: &Case) -> Option<(&'static str, String)> {
    let command = case.command;
    command.rows(case.rules, Effect::RunsSql).next()?;
    let target = Target::named_by(case);
    if target == Target::Disposable {
        return None;
    }
    let files: Vec<_> = sql_files(case).take(MOST_FILES).map(|file| read_text(&file)).collect();
    let inline = command.args.iter().map(|arg| match arg.text.split_once('=') {
        Some((option, value)) if option.starts_with("--") => value,
        _ => arg.text.trim_start_matches("-c").trim_start_matches("-e"),
    });
    let texts = inline.chain(command.input.as_deref()).chain(files.iter().flatten().map(String::as_str));
    let statements: Vec<_> = texts.flat_map(sql::statements).filter(|words| words.len() > 1).collect();
    if let Some(what) = statements.iter().find_map(|words| sql::destruction(words)) {
        return Some(("destructive-sql", what));
    }
    let changes = files.contains(&None) || statements.iter().any(|words| sql::changes_data(words));
    Some(("production-sql", target.deployed().filter(|_| changes && target == Target::Production)?))
}

/// The SQL files in the arguments, and those that `< file` or `cat file |` feed it.
fn sql_files<'a>(case: &'a Case) -> impl Iterator<Item = camino::Utf8PathBuf> + 'a {
    let feeds = |earlier: &&Command| {
        listed("cat zcat gunzip", &earlier.program)
            && matches!(earlier.stdout, Output::Channel(channel) if case.command.stdin == Some(channel))
    };
    case.earlier.iter().filter(feeds).chain([case.command]).flat_map(|command| {
        let names = command.args.iter().filter_map(|arg| arg.text.rsplit(['=', ' ']).next());
        names
            .filter(|name| name.ends_with(".sql") || name.ends_with(".sql.gz"))
            .map(|name| command.path(name))
    })
}
