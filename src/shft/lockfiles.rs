//! What a project's lockfiles say of how to install its packages, and from where.

use camino::Utf8Path;

use super::gate::words;
use super::runner::Runner;
use super::settings::USER_FILE;

const NPM: &str = "registry.npmjs.org";
const PYPI: &str = "pypi.org files.pythonhosted.org";
/// Each with its command, unless the tool downloads as it builds, and its registry. For one registry, the first counts.
const LOCKFILES: [(&str, &str, &str); 14] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", NPM),
    ("yarn.lock", "yarn install --frozen-lockfile", "registry.npmjs.org registry.yarnpkg.com"),
    ("bun.lock", "bun install --frozen-lockfile", NPM),
    ("bun.lockb", "bun install --frozen-lockfile", NPM),
    ("package-lock.json", "npm ci --no-audit --no-fund", NPM),
    ("npm-shrinkwrap.json", "npm ci --no-audit --no-fund", NPM),
    ("uv.lock", "uv sync --frozen", PYPI),
    ("poetry.lock", "env POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", PYPI),
    ("pdm.lock", "pdm sync", PYPI),
    ("Pipfile.lock", "env PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", PYPI),
    (
        "composer.lock",
        "composer install --no-interaction",
        "repo.packagist.org api.github.com codeload.github.com",
    ),
    ("Gemfile.lock", "bundle install", "rubygems.org index.rubygems.org"),
    ("Cargo.lock", "", "index.crates.io static.crates.io"),
    ("go.sum", "", "proxy.golang.org sum.golang.org storage.googleapis.com"),
];

/// The command and the hosts of each lockfile in `folder`.
fn found(folder: &Utf8Path) -> Vec<(&'static str, &'static str)> {
    let present = LOCKFILES.iter().filter(|(name, ..)| folder.join(name).is_file());
    let mut found: Vec<_> = present.map(|(_, command, hosts)| (*command, *hosts)).collect();
    found.dedup_by_key(|(_, hosts)| hosts.split(' ').next());
    found
}

/// The project's `setup` commands, or else those that the lockfiles of a new clone call for.
pub(super) fn setup(runner: &Runner, clone: &Utf8Path) -> Vec<Vec<String>> {
    let declared = &runner.project_backlog.settings.setup;
    if !declared.is_empty() {
        return declared.clone();
    }
    let is_installed = |command: &&str| {
        let program = command.split_whitespace().find(|word| *word != "env" && !word.contains('='));
        program.is_some_and(|program| runner.project_backlog.project.machine.find_command(program).is_some())
    };
    let commands = found(clone).into_iter().map(|(command, _)| command);
    commands.filter(is_installed).map(|command| words(command.split(' '))).collect()
}

/// The hosts of the packages of a clone that its commands cannot reach.
pub(super) fn closed_hosts(runner: &Runner, clone: &Utf8Path) -> Vec<&'static str> {
    found(clone)
        .into_iter()
        .flat_map(|(_, hosts)| hosts.split(' '))
        .filter(|host| !runner.may_reach(host))
        .collect()
}

/// What to do about a command that fails through no fault of the code's.
pub(super) fn hint(closed_hosts: &[&str]) -> String {
    let closed: String = closed_hosts.iter().map(|host| format!(" \"{host}\"")).collect();
    if closed.is_empty() {
        return "it ran in a fresh clone: have `setup` install what it needs".to_owned();
    }
    format!(
        "the sandbox cannot reach the project's packages: allow them in ~/{USER_FILE} with `shft {{ domain{closed} }}`"
    )
}
