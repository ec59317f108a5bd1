//! `migration-guard`: schema changes, unless the command shows that its database is a test one.

use super::shell::{Command, listed};
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::engine::guard_rules::Effect;

const DATABASE_VARIABLES: &str = "DATABASE_URL DB_URL DB_DATABASE DB_NAME PGDATABASE";
const STAGE_VARIABLES: &str = "NODE_ENV APP_ENV RAILS_ENV RACK_ENV MIX_ENV FLASK_ENV DJANGO_SETTINGS_MODULE";

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let migrates = |command: &&Command| {
        command.rows(event.rules(), Effect::Migrates).any(|row| !row.is("seeds"))
            && !command.args.iter().any(|arg| listed("-h --version", &arg.text))
    };
    let mut migrations = event.commands(machine)?.iter().flat_map(Command::forms).filter(migrates);
    let found = migrations.find(|command| !aims_at_test_database(command, machine));
    let objection = found.map(|command| {
        format!(
            "`{}` would change a database that is not marked as a test one. Put `DATABASE_URL=…/NAME_test` before \
             the command, or ask the user to run it.",
            command.program
        )
    });
    Ok(objection.into())
}

/// The most specific sign decides, so that `NODE_ENV=test` does not excuse a production address.
fn aims_at_test_database(command: &Command, machine: &Machine) -> bool {
    let args = command.args("--url --database-url --database --env -e --environment --settings");
    let set = |names| {
        command.env.iter().rev().find(|(name, _)| listed(names, name)).map(|(_, value)| value.as_str())
    };
    let settings_file = command.wrappers.iter().map(String::as_str).find(|word| word.contains(".env"));
    let trailing = || args.texts().find_map(|arg| arg.strip_prefix("RAILS_ENV="));
    let sign = (args.value("--url --database-url --database").or(set(DATABASE_VARIABLES)).or(settings_file))
        .or(args.value("--env -e --environment --settings").or(set(STAGE_VARIABLES)).or_else(trailing))
        .or(machine.var("DATABASE_URL"));
    sign.is_some_and(is_for_tests)
}

fn is_for_tests(sign: &str) -> bool {
    // A user, password or parameter named "test" says nothing about the database.
    let place =
        sign.rsplit('@').next().and_then(|place| place.split('?').next()).unwrap_or_default().to_lowercase();
    let is_test = |word| listed("test tests testing testdb", word);
    place.split(|c: char| !c.is_ascii_alphabetic()).any(is_test)
        || place.contains(":memory:")
        // By convention the second PostgreSQL on a developer's machine.
        || ["localhost:5433", "127.0.0.1:5433"].iter().any(|address| place.split('/').any(|part| part == *address))
}
