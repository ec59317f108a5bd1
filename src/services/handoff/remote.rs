//! Briefs in a git remote. Each is a commit of its own under `refs/ctrl/handoffs/`, which a clone does not fetch.
//!
//! The work is done in a temporary repository, so no checkout of the user's is touched.

use std::collections::BTreeMap;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::brief::{self, Brief};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::style::strip_control;
use crate::base::{codes, git, paths};
use crate::engine::state::{parse_versioned, read_versioned};
use crate::services::database::make_private_folder;
use crate::services::quote;

const REFS: &str = "refs/ctrl/handoffs";
const FILE: &str = "brief.json";
const VERSION: u64 = 1;

/// The remotes that were last named, for each customer and, under an empty name, for all other projects.
#[derive(Default, Deserialize, Serialize)]
struct Remembered {
    version: u64,
    push: BTreeMap<String, String>,
    /// To read a colleague's repository is not to choose it for every later push.
    pull: BTreeMap<String, String>,
}

impl Remembered {
    fn path(machine: &Machine) -> Utf8PathBuf {
        machine.state_folder().join("handoff-remotes.json")
    }

    fn load(machine: &Machine) -> Result<Self> {
        Ok(read_versioned(&Self::path(machine), VERSION)?.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Push,
    Pull,
}

pub(crate) struct Remote<'a> {
    direction: Direction,
    machine: &'a Machine,
    pub url: String,
    customer: String,
}

impl<'a> Remote<'a> {
    /// That which `typed` names: a remote of the checkout here, a path or a URL. There is no default, since a project's
    /// remote is shared and dotfiles are often public.
    pub fn choose(
        machine: &'a Machine,
        direction: Direction,
        typed: Option<&str>,
        slug: Option<&str>,
    ) -> Result<Self> {
        let customer = slug.unwrap_or_default().to_owned();
        let Some(typed) = typed else {
            let Remembered { mut push, mut pull, .. } = Remembered::load(machine)?;
            let url = pull
                .remove(&customer)
                .filter(|_| direction == Direction::Pull)
                .or(push.remove(&customer))
                .ok_or_else(|| {
                    let whose = slug.map(|slug| format!(" of the customer {slug}")).unwrap_or_default();
                    Diagnostic::error(
                        codes::HANDOFF_NO_REMOTE,
                        format!("no remote is chosen for briefs{whose}"),
                    )
                    .hint("give `--remote URL` once, with a repository that only you can read")
                })?;
            return Ok(Self { direction, machine, url, customer });
        };
        let named = remotes_of(machine, &machine.cwd).into_iter().find(|(name, _)| name == typed);
        Ok(Self {
            direction,
            machine,
            url: named.map_or_else(|| located(machine, &machine.cwd, typed), |(_, url)| url),
            customer,
        })
    }

    /// Whether it is a remote of the checkout around `folder`, under any of its addresses.
    pub fn belongs_to(&self, folder: &Utf8Path) -> bool {
        let name = |url: &str| git::repository_name(url).unwrap_or_else(|| url.to_owned()).to_lowercase();
        // The user's settings may have short names for addresses.
        let full = git::output(self.machine, &self.machine.cwd, &["ls-remote", "--get-url", "--", &self.url]);
        let own = [name(&self.url), name(&full.unwrap_or_default())];
        remotes_of(self.machine, folder).iter().any(|(_, url)| own.contains(&name(url)))
    }

    pub fn remember(&self) -> Result<()> {
        let mut remembered = Remembered { version: VERSION, ..Remembered::load(self.machine)? };
        remembered.pull.insert(self.customer.clone(), self.url.clone());
        if self.direction == Direction::Push {
            remembered.push.insert(self.customer.clone(), self.url.clone());
        }
        make_private_folder(&self.machine.state_folder())?;
        let bytes = serde_json::to_vec(&remembered).map_err(std::io::Error::from)?;
        Ok(paths::write_private(&Remembered::path(self.machine), bytes)?)
    }

    /// Replaces the conversation's earlier brief, and returns the name of its ref.
    pub fn push(&self, brief: &Brief, redactor: &Redactor) -> Result<String> {
        let json = serde_json::to_string(brief).map_err(std::io::Error::from)?;
        // Each piece was masked alone. This looks at what they have become together.
        let texts = [&brief.text, &brief.opening];
        if let Some(line) = texts.iter().find_map(|text| redactor.first_secret_line(text)) {
            let message = format!("line {line} of the brief may still hold a secret, so nothing was pushed");
            return Err(Diagnostic::error(codes::HANDOFF_SECRET, message)
                .hint("`ctrl handoff` prints it, to carry by hand"));
        }
        let scratch = Scratch::new(self.machine)?;
        let blob =
            git::run_with(scratch.git(&["hash-object", "-w", "--stdin"]), "hash-object", &(json + "\n"))?;
        let tree =
            git::run_with(scratch.git(&["mktree"]), "mktree", &format!("100644 blob {blob}\t{FILE}\n"))?;
        let commit = scratch.run(&["commit-tree", "--no-gpg-sign", "-m", "A brief", &tree])?;
        let plain = format!("{}-{}", brief.client, brief.id)
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let name = format!("{REFS}/{plain}");
        scratch.run(&[
            "push",
            "--quiet",
            "--no-verify",
            "--no-signed",
            "--",
            &self.url,
            &format!("+{commit}:{name}"),
        ])?;
        Ok(name)
    }

    /// All its briefs, the latest first, and warnings of those that cannot be read.
    pub fn briefs(&self) -> Result<(Vec<Brief>, Vec<Diagnostic>)> {
        let scratch = Scratch::new(self.machine)?;
        scratch.run(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-auto-gc",
            "--",
            &self.url,
            &format!("{REFS}/*:{REFS}/*"),
        ])?;
        let wanted =
            scratch.run(&["for-each-ref", &format!("--format=%(refname):{FILE} %(refname)"), REFS])?;
        let printed = git::run_with(scratch.git(&["cat-file", "--batch=%(rest)"]), "cat-file", &wanted)?;
        let (mut briefs, mut problems, mut name) = (Vec::new(), Vec::new(), "");
        for line in printed.lines().filter(|line| !line.is_empty()) {
            if line.starts_with(REFS) {
                name = line;
                continue;
            }
            match parse_versioned::<Brief>(name.into(), line.as_bytes(), brief::VERSION) {
                Ok(brief) => briefs.push(brief),
                Err(problem) => problems.push(Diagnostic::warning(problem.code, problem.message)),
            }
        }
        problems.dedup_by(|a, b| a.message == b.message);
        briefs.sort_by_key(|brief| std::cmp::Reverse(brief.updated));
        Ok((briefs, problems))
    }
}

/// A pulled brief, made as safe to show as one of this machine's. This one may know other secrets.
pub(crate) fn received(mut brief: Brief, redactor: &Redactor) -> Brief {
    brief.text = strip_control(&redactor.prose(&brief.text));
    brief.text.truncate(brief.text.floor_char_boundary(brief::MOST_BYTES));
    for line in [&mut brief.client, &mut brief.id, &mut brief.title, &mut brief.opening, &mut brief.project] {
        *line = quote::line(&redactor.prose(line));
    }
    brief
}

/// The name and each address of the remotes of the checkout around `folder`.
fn remotes_of(machine: &Machine, folder: &Utf8Path) -> Vec<(String, String)> {
    let Some(top) = git::root_of(folder) else { return Vec::new() };
    let listed = git::output(machine, top, &["remote", "--verbose"]).unwrap_or_default();
    let remote = |line: &str| {
        let (name, rest) = line.split_once('\t')?;
        Some((name.to_owned(), located(machine, top, rest.rsplit_once(" (")?.0)))
    };
    listed.lines().filter_map(remote).collect()
}

/// A path in full, or else the address as it is.
fn located(machine: &Machine, folder: &Utf8Path, address: &str) -> String {
    let path = folder.join(machine.expand(address.trim_start_matches("file://")));
    paths::resolve(&path).ok().filter(|path| path.exists()).map_or_else(|| address.to_owned(), String::from)
}

struct Scratch<'a> {
    machine: &'a Machine,
    folder: tempfile::TempDir,
}

impl<'a> Scratch<'a> {
    fn new(machine: &'a Machine) -> Result<Self> {
        let scratch = Self { machine, folder: tempfile::tempdir()? };
        scratch.run(&["init", "--quiet", "--bare", "--template="])?;
        Ok(scratch)
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = git::command(self.machine, &self.machine.cwd);
        git.current_dir(self.folder.path()).env("GIT_DIR", self.folder.path()).args(args);
        git.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "ctrl")));
        git.envs(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "ctrl@localhost")));
        git::trust_authorities(self.machine, &mut git);
        git
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        git::run(&mut self.git(args), args[0])
    }
}
