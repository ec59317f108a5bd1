//! Finds and runs the tools that a project already uses. Nothing is installed, and finding runs nothing.

mod run;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::diagnostic::Result;
use crate::machine::Machine;
use crate::{git, paths};
pub(crate) use run::Outcome;
pub(crate) use tools::Purpose;
use tools::{TOOLS, Tool};

/// One run of one tool.
pub(crate) struct Job {
    tool: &'static Tool,
    /// Where the tool's configuration is, and where it runs.
    pub folder: Utf8PathBuf,
    files: Vec<Utf8PathBuf>,
}

impl Job {
    pub fn name(&self) -> &'static str {
        self.tool.name
    }
}

/// The files of a checkout that differ from its last commit, untracked ones included. Some may be deleted.
pub(crate) fn changed_files(machine: &Machine, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let args =
        ["--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"];
    let status = git::output(machine, root, &args)?;
    Ok(status.split_terminator('\0').filter_map(|entry| Some(root.join(entry.get(3..)?))).collect())
}

/// What to run for `files`. Each goes to the tool configured nearest to it, so a mixed repository works.
pub(crate) fn jobs(root: &Utf8Path, files: &[Utf8PathBuf], purpose: Purpose) -> Vec<Job> {
    let mut configured = BTreeMap::new();
    let mut found: BTreeMap<(usize, &Utf8Path), Vec<Utf8PathBuf>> = BTreeMap::new();
    for file in files {
        let mut filled = BTreeSet::new();
        // A tool that rewrites files must not follow a link out of the project.
        let is_regular = file.symlink_metadata().is_ok_and(|found| found.is_file());
        for folder in file.ancestors().skip(1).take_while(|folder| paths::is_within(folder, root)) {
            for (row, tool) in TOOLS.iter().enumerate() {
                if tool.purpose == purpose
                    && tool.handles(file)
                    && (is_regular || !tool.takes_files())
                    && *configured.entry((row, folder)).or_insert_with(|| tool.is_configured_in(folder))
                    && filled.insert(tool.role)
                {
                    found.entry((row, folder)).or_default().push(file.clone());
                }
            }
        }
    }
    found
        .into_iter()
        .map(|((row, folder), files)| Job { tool: &TOOLS[row], folder: folder.to_owned(), files })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Files as `path` or `path=content`, where a leading `+` marks a changed one.
    fn found(files: &[&str], purpose: Purpose) -> Vec<String> {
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
            format!("{} in /{}: {}", job.name(), paths::below(&job.folder, root).unwrap(), job.files.len())
        };
        jobs(root, &changed, purpose).iter().map(describe).collect()
    }

    #[test]
    fn each_file_goes_to_the_nearest_configured_tool() {
        let cases: &[(&[&str], Purpose, &[&str])] = &[
            (&["+a.ts", "package.json={}"], Purpose::Format, &[]),
            (&["+a.ts", "biome.json", ".prettierrc"], Purpose::Format, &["biome in /: 1"]),
            (
                &["+a.ts", "+b.md", ".prettierrc.json", "eslint.config.js"],
                Purpose::Format,
                &["prettier in /: 2", "eslint in /: 1"],
            ),
            (
                &["+a.ts", "+web/b.ts", "biome.json", "web/.prettierrc"],
                Purpose::Format,
                &["biome in /: 1", "prettier in /web: 1"],
            ),
            (&["+a.py", "pyproject.toml=[tool.black]"], Purpose::Format, &["black in /: 1"]),
            (
                &["+api/a.go", "api/go.mod", "+cli/src/a.rs", "cli/Cargo.toml"],
                Purpose::Format,
                &["rustfmt in /cli: 1", "gofmt in /api: 1"],
            ),
            (&["+a.ts", "tsconfig.json"], Purpose::Types, &["tsc in /: 1"]),
            (
                &["+a.ts", "tsconfig.json", r#"package.json={"scripts": {"typecheck": "x"}}"#],
                Purpose::Types,
                &["npm run typecheck in /: 1"],
            ),
            (&["+README.md", "tsconfig.json"], Purpose::Types, &[]),
            (&["+a.py", "pyproject.toml=[tool.mypy]"], Purpose::Types, &["mypy in /: 1"]),
            (&["+a.py", "pyproject.toml=[project]"], Purpose::Types, &[]),
        ];
        for (files, purpose, expected) in cases {
            assert_eq!(found(files, *purpose), *expected, "{files:?}");
        }
    }
}
