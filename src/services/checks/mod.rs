//! Finds and runs the tools that a project already uses. Nothing is installed, and finding runs nothing.

mod coverage_scope;
mod file_kinds;
mod hollow_tests;
mod language;
mod layout;
mod names;
pub(crate) mod project;
mod python_scope;
mod reach;
#[expect(clippy::disallowed_methods, reason = "a check's scratch folder")]
mod run;
mod scripts;
mod signs;
mod suites;
mod tally;
mod test_log;
mod tools;
mod unittest;
pub(crate) mod unrun;

use std::collections::BTreeMap;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{git, paths};
pub(crate) use coverage_scope::CoverageScope;
pub(crate) use file_kinds::is_product;
pub(crate) use hollow_tests::HollowTests;
pub(crate) use language::Language;
pub(crate) use names::{Format, Role, by_name, named};
pub(crate) use reach::Reach;
pub(crate) use run::{Finished, Outcome, Runner};
pub(crate) use tally::Tally;
use tools::{ROUTES, TOOLS, Tool};

/// One run of one tool.
#[derive(Clone)]
pub(crate) struct Job {
    pub name: String,
    /// Where the tool's configuration is, and where it runs.
    pub folder: Utf8PathBuf,
    pub roles: Vec<Role>,
    pub files: Vec<Utf8PathBuf>,
    pub command: Vec<String>,
    pub format: Format,
    /// Without one, the report is what it prints.
    pub report: Option<String>,
    pub timeout: Option<Duration>,
    tool: Option<&'static Tool>,
}

impl Job {
    /// A tool that is not in the table.
    pub fn declared(name: &str, folder: Utf8PathBuf, roles: Vec<Role>, command: Vec<String>) -> Self {
        let (name, files, format) = (name.to_owned(), Vec::new(), Format::ExitCode);
        Self { name, folder, roles, files, command, format, report: None, timeout: None, tool: None }
    }

    fn of(tool: &'static Tool, folder: &Utf8Path) -> Self {
        let scopes = tool.scopes.iter().filter(|(sign, ..)| sign.is_in(folder));
        let line = scopes.fold(tool.command.to_owned(), |line, (_, part, scoped)| line.replace(part, scoped));
        let command = shlex::split(&line).unwrap_or_default();
        Self {
            format: tool.format,
            report: tool.report.map(str::to_owned),
            tool: Some(tool),
            ..Self::declared(tool.name, folder.to_owned(), Vec::new(), command)
        }
    }

    /// Whether the job could read `file`, wherever that is. Tests may read anything.
    fn may_read(&self, file: &Utf8Path) -> bool {
        let is_foreign =
            |tool: &Tool| Language::of(file).is_some() && !tool.handles(file) && !tool.is_script();
        self.roles.contains(&Role::Tests) || !self.tool.is_some_and(is_foreign)
    }

    /// Whether the job has no settings of its own, and the project keeps `file` from the tools that have.
    pub fn is_unwanted_for(&self, file: &Utf8Path, root: &Utf8Path) -> bool {
        self.tool.is_some_and(|tool| tool.name == "python") && python_scope::excludes(file, root)
    }

    /// Whether what it finds in a file depends on that file alone.
    pub fn is_per_file(&self) -> bool {
        let is_local = |role: &Role| match role {
            Role::Format | Role::Lint | Role::Mutation => true,
            Role::Compile => self.tool.is_some(),
            role => role.is_per_function(),
        };
        self.takes_files() && self.roles.iter().all(is_local)
    }

    /// Whether a finding with this code is about `role`.
    pub fn counts_for(&self, code: &str, role: Role) -> bool {
        let Some(tool) = self.tool else { return true };
        match ROUTES.iter().find(|(known, routed)| *known == code && tool.roles.contains(routed)) {
            Some((_, routed)) => role == *routed,
            // A linter that is asked about functions also reports all that the project has it look for.
            None => tool.roles.first() == Some(&role) && !role.is_per_function(),
        }
    }
}

/// What a project says about its tools.
#[derive(Default)]
pub(crate) struct Choices {
    /// Each with the extensions that it takes. Without any it takes all source files in its folder.
    pub declared: Vec<(Job, String)>,
    /// Tools of the table to use in every component, although nothing there shows them.
    pub enabled: Vec<String>,
    pub disabled: Vec<String>,
}

pub(crate) fn tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|tool| tool.name)
}

/// The tools of the table that could fill `role` for `file`, apart from a project's own scripts.
pub(crate) fn candidates(file: &Utf8Path, role: Role) -> Vec<&'static str> {
    let fits = |tool: &&Tool| tool.roles.contains(&role) && tool.handles(file) && !tool.is_script();
    TOOLS.iter().filter(fits).map(|tool| tool.name).collect()
}

/// The files of a checkout that differ from its last commit, untracked ones included. Some may be deleted.
pub(crate) fn changed_files(machine: &Machine, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let args =
        ["--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"];
    let status = git::output(machine, root, &args)?;
    Ok(status.split_terminator('\0').filter_map(|entry| Some(root.join(entry.get(3..)?))).collect())
}

/// What to run for `files`. Each goes to the tool configured nearest to it, so a mixed repository works.
pub(crate) fn jobs(root: &Utf8Path, files: &[Utf8PathBuf], roles: &[Role], choices: &Choices) -> Vec<Job> {
    let mut finder = Finder { root, choices, places: BTreeMap::new() };
    let mut picks = BTreeMap::new();
    let mut jobs = BTreeMap::new();
    for file in files {
        let picked =
            picks.entry((file.parent(), file.extension())).or_insert_with(|| finder.pick(file, roles));
        // A tool that rewrites files must not follow a link out of the project.
        let is_regular = !picked.is_empty() && file.symlink_metadata().is_ok_and(|found| found.is_file());
        for &(pick, role) in &*picked {
            let job: &mut Job = jobs.entry(pick).or_insert_with(|| match pick {
                Pick::Declared(index) => Job { roles: Vec::new(), ..choices.declared[index].0.clone() },
                Pick::Known(row, folder) => Job::of(&TOOLS[row], folder),
            });
            if !job.roles.contains(&role) {
                job.roles.push(role);
            }
            if (is_regular || !job.takes_files()) && job.files.last() != Some(file) {
                job.files.push(file.clone());
            }
        }
    }
    jobs.retain(|_, job| !job.files.is_empty());
    if roles.contains(&Role::Tests) {
        for (pick, suite) in suites::find(root, files, choices) {
            // A suite knows the folders to search, which a tool that was only enabled does not.
            let command = suite.command.clone();
            jobs.entry(pick).or_insert(suite).command = command;
        }
    }
    jobs.into_values().collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pick<'a> {
    Known(usize, &'a Utf8Path),
    Declared(usize),
}

struct Finder<'a> {
    root: &'a Utf8Path,
    choices: &'a Choices,
    /// For a row and a folder: where the tool runs, if it is configured there.
    places: BTreeMap<(usize, &'a Utf8Path), Option<&'a Utf8Path>>,
}

impl<'a> Finder<'a> {
    fn pick(&mut self, file: &'a Utf8Path, roles: &[Role]) -> Vec<(Pick<'a>, Role)> {
        let mut picked = Vec::new();
        for &role in roles {
            let takes = |(job, extensions): &(Job, String)| {
                let is_its_kind = if extensions.is_empty() {
                    Language::of(file).is_some()
                } else {
                    language::has_extension(file, extensions)
                };
                is_its_kind && job.roles.contains(&role) && paths::is_within(file, &job.folder)
            };
            let declared = self.choices.declared.iter().enumerate().filter(|(_, declared)| takes(declared));
            let before = picked.len();
            picked.extend(declared.map(|(index, _)| (Pick::Declared(index), role)));
            if picked.len() == before {
                picked.extend(self.nearest(file, role).map(|pick| (pick, role)));
            }
        }
        picked
    }

    fn nearest(&mut self, file: &'a Utf8Path, role: Role) -> Option<Pick<'a>> {
        let Self { root, choices, places } = self;
        let is_among = |names: &[String], tool: &Tool| names.iter().any(|name| name == tool.name);
        let fits = |tool: &Tool| {
            tool.roles.contains(&role) && tool.handles(file) && !is_among(&choices.disabled, tool)
        };
        let rows: Vec<_> = TOOLS.iter().enumerate().filter(|(_, tool)| fits(tool)).collect();
        let place = |tool: &Tool, folder: &'a Utf8Path| place(tool, folder, root);
        if let Some((row, tool)) = rows.iter().find(|(_, tool)| is_among(&choices.enabled, tool))
            && let Some(component) = Language::of(file).and_then(|language| language.component(file, root))
        {
            return Some(Pick::Known(*row, place(tool, component)));
        }
        signs::upward(paths::parent(file), root).find_map(|folder| {
            rows.iter().find_map(|&(row, tool)| {
                let find = || tool.signs.iter().any(|sign| sign.is_in(folder)).then(|| place(tool, folder));
                Some(Pick::Known(row, (*places.entry((row, folder)).or_insert_with(find))?))
            })
        })
    }
}

/// Where a tool runs that is configured in `folder`.
fn place<'a>(tool: &Tool, folder: &'a Utf8Path, root: &Utf8Path) -> &'a Utf8Path {
    match tool.name {
        "mvn test" => signs::upward(folder, root)
            .take_while(|folder| folder.join("pom.xml").is_file())
            .last()
            .unwrap_or(folder),
        "pytest" => signs::pytest_root(folder, root),
        name if name.starts_with("cargo ") => signs::cargo_workspace(folder, root),
        _ => folder,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REWRITE: &[Role] = &[Role::Rewrite, Role::Fix];

    /// Files as `path` or `path=content`, where a leading `+` marks a changed one.
    fn found(files: &[&str], roles: &[Role]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(scratch.path()).unwrap();
        let mut changed = Vec::new();
        for file in files {
            let (name, content) = file.split_once('=').unwrap_or((file, ""));
            let path = root.join(name.trim_start_matches('+'));
            std::fs::create_dir_all(paths::parent(&path)).unwrap();
            std::fs::write(&path, content).unwrap();
            changed.extend(name.starts_with('+').then_some(path));
        }
        let describe = |job: &Job| {
            format!("{} in /{}: {}", job.name, paths::below(&job.folder, root).unwrap(), job.files.len())
        };
        jobs(root, &changed, roles, &Choices::default()).iter().map(describe).collect()
    }

    #[test]
    fn every_tool_has_a_command_and_a_report_that_fits_its_roles() {
        for tool in TOOLS {
            assert!(shlex::split(tool.command).is_some_and(|words| !words.is_empty()), "{}", tool.name);
            assert!(tool.roles.iter().all(|role| tool.format.serves(*role)), "{}", tool.name);
        }
    }

    #[test]
    fn every_suite_is_found_and_none_twice() {
        const NPM: &str = r#"package.json={"scripts": {"test": "node --test"}}"#;
        const CASE: &str = "+tests/test_a.py=class A(unittest.TestCase): pass";
        const TOOL: &str = "+tools/test_b.py=class B(unittest.TestCase): pass";
        let cases: &[(&[&str], &[&str])] = &[
            (&[CASE], &["unittest"]),
            (&[CASE, "pytest.ini"], &["pytest"]),
            (&[CASE, "+test_b.py=def test_b(): pass"], &[]),
            (&["+tests/fixtures/test_a.py=unittest.TestCase"], &[]),
            (&[CASE, "Makefile=test:\n\tpython3 -m unittest discover -s tests"], &["make test"]),
            (&[CASE, TOOL, "Makefile=test:\n\tpython3 -m unittest tools.test_b"], &["make test", "unittest"]),
            (&[CASE, "pytest.ini", "Makefile=test:\n\tpython3 -m unittest"], &["make test", "pytest"]),
            (&[CASE, TOOL, "pytest.ini", "Makefile=test:\n\tpytest tools"], &["make test", "pytest"]),
            (&[CASE, TOOL, "pytest.ini", "Makefile=test:\n\tpytest tools\n\tpytest tests/"], &["make test"]),
            (&[CASE, "pytest.ini", "Makefile=test:\n\ttox -e lint"], &["make test", "pytest"]),
            (&["+a_test.go", "+b/b_test.go", "go.mod", "Makefile=test:\n\tgo test ./..."], &["make test"]),
            (
                &["+a_test.go", "+b/b_test.go", "go.mod", "Makefile=test:\n\tgo test ./b/..."],
                &["make test", "go test"],
            ),
            (&["+a.rs", "Cargo.toml", "Makefile=test:\n\tcargo test -p b"], &["make test", "cargo test"]),
            (&["+a.js", NPM, "Makefile=test:\n\tpython3 a.py"], &["make test", "npm run test"]),
            (&["+a.js", NPM, "Makefile=test:\n\tnpm ci && ./unit test"], &["make test", "npm run test"]),
            (&["+a.js", NPM, "Makefile=test:\n\tcd web && npm test"], &["make test", "npm run test"]),
            (&["+a.js", NPM, "Makefile=test: js\njs:\n\t@npm run test"], &["make test"]),
            (&["+a.js", NPM, "Makefile=test:\n\t@echo use npm test"], &["npm run test"]),
            (
                &["+a.go", "go.mod", "Makefile=GO ?= go\nT = $(GO) test\ntest:\n\t$(MAKE) u\nu: ; $(T) ."],
                &["make test"],
            ),
            (&["+a.go", "go.mod", "t=#!/bin/sh\ngo test -race", "Makefile=test:\n\t./t"], &["make test"]),
            (&["+a.go", "go.mod", "Makefile=test:\n\tshellcheck a"], &["make test", "go test"]),
            (&["+a.lua", "justfile=test:\n  busted"], &["just test"]),
            (&["+a.c", "Makefile=check:\n\t./unit"], &["make check"]),
            (&["+a.go", "go.mod", "Makefile=check:\n\tlint"], &["go test"]),
            (&["+a.vue", NPM], &["npm run test"]),
            (&["+a.js", r#"package.json={"scripts": {"test": "echo none yet && exit 0"}}"#], &[]),
            (&["+a.md", "go.mod"], &[]),
            (&["+a.java", "pom.xml", "+core/b.java", "core/pom.xml"], &["mvn test"]),
            (&["+a.py", "+tests/conftest.py", "pyproject.toml=[tool.pytest]"], &["pytest"]),
        ];
        for (files, expected) in cases {
            let found = found(files, &[Role::Tests]);
            let names: Vec<_> = found.iter().filter_map(|job| job.split(" in /").next()).collect();
            assert_eq!(names, *expected, "{files:?}");
        }
    }

    #[test]
    fn each_file_goes_to_the_nearest_configured_tool() {
        let cases: &[(&[&str], &[Role], &[&str])] = &[
            (&["+a.ts", "package.json={}"], REWRITE, &[]),
            (&["+a.ts", "biome.json", ".prettierrc"], REWRITE, &["biome in /: 1"]),
            (
                &["+a.ts", "+b.md", ".prettierrc.json", "eslint.config.js"],
                REWRITE,
                &["prettier in /: 2", "eslint in /: 1"],
            ),
            (
                &["+a.ts", "+web/b.ts", "biome.json", "web/.prettierrc"],
                REWRITE,
                &["biome in /: 1", "prettier in /web: 1"],
            ),
            (&["+a.py", "pyproject.toml=[tool.black]"], REWRITE, &["black in /: 1"]),
            (
                &["+api/a.go", "api/go.mod", "+cli/src/a.rs", "cli/Cargo.toml"],
                REWRITE,
                &["rustfmt in /cli: 1", "gofmt in /api: 1"],
            ),
            (&["+a.ts", "tsconfig.json"], &[Role::Types], &["tsc in /: 1"]),
            (
                &["+a.ts", "tsconfig.json", r#"package.json={"scripts": {"typecheck": "x"}}"#],
                &[Role::Types],
                &["npm run typecheck in /: 1"],
            ),
            (&["+README.md", "tsconfig.json"], &[Role::Types], &[]),
            (&["+a.py", "pyproject.toml=[tool.mypy]"], &[Role::Types], &["mypy in /: 1"]),
            (&["+a.py", "pyproject.toml=[project]"], &[Role::Types], &[]),
            (
                &["+a.rs", "Cargo.toml", "Makefile=\u{feff}all lint: x\r\n"],
                &[Role::Lint],
                &["make lint in /: 1"],
            ),
            (&["+a.c", "Makefile=lint := x\n# lint:\n\tlint: x\n.PHONY: lint"], &[Role::Lint], &[]),
            (&["+a.py", "requirements-dev.txt=PyTest>8"], &[Role::Tests], &["pytest in /: 1"]),
            (&["+a.py", "requirements-dev.txt=# pytest\npytest-like"], &[Role::Tests], &[]),
            (
                &[
                    "+a/x.rs",
                    "a/Cargo.toml",
                    "+b/x.rs",
                    "b/Cargo.toml",
                    "Cargo.toml=[workspace]\nexclude=['b']",
                ],
                &[Role::Tests],
                &["cargo test in /: 1", "cargo test in /b: 1"],
            ),
        ];
        for (files, roles, expected) in cases {
            assert_eq!(found(files, roles), *expected, "{files:?}");
        }
    }
}
