//! `migration-guard`: schema changes, unless the command shows that its database is a test one.

use super::shell::{Command, listed};
use super::{Event, Verdict};
use crate::diagnostic::Result;
use crate::machine::Machine;

/// Phrases as [`Command::starts_with`] takes them.
const MIGRATIONS: &[&str] = &[
    "prisma migrate deploy|dev|reset",
    "prisma db push",
    "drizzle-kit push|migrate|push:pg|push:mysql|push:sqlite",
    "knex migrate|migrate:latest|migrate:up|migrate:down|migrate:rollback",
    "db-migrate up|down|reset",
    "typeorm|typeorm-ts-node-commonjs|typeorm-ts-node-esm migration:run|migration:revert|schema:sync|schema:drop",
    "sequelize|sequelize-cli db:migrate|db:migrate:undo|db:migrate:undo:all|db:drop",
    "artisan migrate|migrate:fresh|migrate:refresh|migrate:reset|migrate:rollback|db:wipe",
    "console doctrine:migrations:migrate",
    "rails|rake db:migrate|db:migrate:redo|db:rollback|db:reset|db:drop|db:schema:load|db:setup|db:prepare",
    "manage.py|django-admin migrate|flush",
    "alembic upgrade|downgrade",
    "flask db upgrade|downgrade",
    "mix ecto.migrate|ecto.rollback|ecto.reset|ecto.drop",
    "diesel migration run|revert|redo",
    "sqlx migrate run|revert",
    "flyway migrate|clean",
    "dbmate up|migrate|down|rollback|drop",
    "supabase db push|reset",
    "dotnet ef database update|drop",
    // Package scripts, by their usual names.
    "migrate|migrate:deploy|migrate:dev|migration:run|db:migrate|db:push|db:reset",
];

/// Programs that may stand before a tool's own name.
const LAUNCHERS: &str = "php python python3 node sail npm pnpm yarn bun cargo";
/// Words of a launcher that are followed by a package or folder of a monorepo.
const SELECTORS: &str = "workspace --workspace --filter -F --prefix -C --dir --cwd";
const LOOKS_ONLY: &str = "-h --help --dry-run --pretend --plan --sql --check --create-only --version";
const DATABASE_VARIABLES: &str = "DATABASE_URL DB_URL DB_DATABASE DB_NAME PGDATABASE";
const STAGE_VARIABLES: &str = "NODE_ENV APP_ENV RAILS_ENV RACK_ENV MIX_ENV FLASK_ENV DJANGO_SETTINGS_MODULE";

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let mut commands = event.commands(machine)?.into_iter().map(without_launcher);
    let found = commands.find(|command| is_migration(command) && !aims_at_test_database(command, machine));
    let objection = found.map(|command| {
        format!(
            "`{}` would change a database that is not marked as a test one. Put `DATABASE_URL=…/NAME_test` before \
             the command, or ask the user to run it.",
            command.program
        )
    });
    Ok(objection.into())
}

fn without_launcher(mut command: Command) -> Command {
    while listed(LAUNCHERS, &command.program) || command.program.starts_with("python3.") {
        // To pnpm, `-w` is the workspace's root and takes no value.
        let selects = |arg: &str| listed(SELECTORS, arg) || (arg == "-w" && command.program == "npm");
        let is_name = |at: &usize| {
            let arg = command.args[*at].text.as_str();
            let is_selected = *at > 0 && selects(&command.args[at - 1].text);
            !arg.starts_with('-') && !listed("run run-script workspace", arg) && !is_selected
        };
        let Some(at) = (0..command.args.len()).find(is_name) else { break };
        command.program = command.args[at].text.rsplit('/').next().unwrap_or_default().to_owned();
        command.wrappers.extend(command.args.drain(..=at).map(|arg| arg.text));
    }
    command
}

fn is_migration(command: &Command) -> bool {
    MIGRATIONS.iter().any(|phrase| command.starts_with(phrase))
        && !command.starts_with("migrate create|status|version")
        && !command.args.iter().any(|arg| listed(LOOKS_ONLY, &arg.text))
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
