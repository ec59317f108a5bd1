//! How a working tree differs from its last commit.

use std::io::Read;
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use super::lines::{self, File, Line, MOST_BYTES};
use super::problem;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::redact::{self, Redactor};
use crate::base::{git, paths};
use crate::services::secrets::Nearby;

const SUBMODULE_MODE: &str = "160000";
const NO_MODE: &str = "000000";

pub(super) struct Change {
    pub path: String,
    pub state: &'static str,
    remark: String,
    /// Its blob in the last commit.
    before: Option<String>,
    /// Its path there, if that differs.
    renamed_from: Option<String>,
    is_submodule: bool,
}

/// The root, and then its linked worktrees.
pub(super) fn all(machine: &Machine, root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let list = || git::output(machine, root, &["worktree", "list", "--porcelain"]).ok();
    let listed = root.join(".git/worktrees").is_dir().then(list).flatten().unwrap_or_default();
    let trees = listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Utf8Path::new);
    let linked = trees.filter(|tree| git::Folders::of(tree).is_some_and(|folders| folders.main.is_some()));
    [root].into_iter().chain(linked).map(Utf8Path::to_owned).collect()
}

/// A git that writes nothing, fetches nothing, and runs no filter that the repository's own config names.
fn reader(machine: &Machine, tree: &Utf8Path) -> Result<Command> {
    let keys = git::output(machine, tree, &["config", "--list", "--show-scope", "--name-only"])?;
    let own =
        keys.lines().filter_map(|line| line.strip_prefix("local\t").or(line.strip_prefix("worktree\t")));
    let mut git = git::command(machine, tree);
    git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
    for key in own.filter(|key| key.starts_with("filter.")) {
        if key.contains(['=', char::REPLACEMENT_CHARACTER]) {
            return Err(problem(format!(
                "The repository's git config has {key}, which cannot be switched off."
            )));
        }
        git.args(["-c", &format!("{key}=")]);
    }
    Ok(git)
}

/// What a record of `git status` says that no line of the diff shows.
fn remark(fields: &[&str], renamed_from: Option<&str>) -> String {
    let mut said = Vec::from_iter(renamed_from.map(|from| format!("It was renamed from {from}.")));
    if let ["1" | "2", states, _, before, _, now, ..] = fields {
        if before != now && ![before, now].contains(&&NO_MODE) {
            said.push(format!("Its mode was {before}, and is {now}."));
        }
        if !states.contains('.') {
            said.push("What is staged differs from the file as it is shown.".to_owned());
        }
    }
    said.join(" ")
}

/// Staged or not, and with the untracked files that git does not ignore.
pub(super) fn changes(machine: &Machine, tree: &Utf8Path) -> Result<Vec<Change>> {
    let status = ["status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignore-submodules=dirty"];
    let status = git::run(reader(machine, tree)?.args(status), "status")?;
    let (mut records, mut changes) = (status.split('\0'), Vec::new());
    while let Some(record) = records.next() {
        // How many fields a record has, and which holds the blob in the last commit.
        let (count, blob) = match record.as_bytes().first() {
            Some(b'1') => (9, 6),
            Some(b'2') => (10, 6),
            Some(b'u') => (11, 8),
            Some(b'?') => (2, 2),
            _ => continue,
        };
        let fields: Vec<_> = record.splitn(count, ' ').collect();
        let Some(path) = fields.get(count - 1) else { continue };
        let before = fields.get(blob).filter(|id| id.bytes().any(|digit| digit != b'0'));
        let state = match fields[0] {
            "?" => "untracked",
            "u" => "conflict",
            "2" => "renamed",
            _ if fields[1].contains('D') => "deleted",
            _ if before.is_none() => "added",
            _ => "changed",
        };
        let renamed_from = (fields[0] == "2").then(|| records.next()).flatten();
        changes.push(Change {
            path: (*path).to_owned(),
            state,
            before: before.map(|id| (*id).to_owned()),
            remark: remark(&fields, renamed_from),
            renamed_from: renamed_from.map(str::to_owned),
            is_submodule: path.ends_with('/') || fields[..count - 1].contains(&SUBMODULE_MODE),
        });
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    // A file that was taken out of the index, and kept, is listed as deleted and then as untracked.
    changes.dedup_by(|later, first| later.path == first.path);
    Ok(changes)
}

impl Change {
    pub fn file(&self, machine: &Machine, tree: &Utf8Path, nearby: &Nearby, redactor: &Redactor) -> File {
        let mut file = File::unless_withheld(&self.path, || self.lines(machine, tree, nearby, redactor));
        if file.remark == lines::NO_LINE && self.state == "changed" && self.remark.is_empty() {
            file.remark = "Only its line endings or its byte order mark differ.".to_owned();
        }
        file.remark = format!("{} {}", redactor.text(&self.remark), file.remark).trim().to_owned();
        file
    }

    /// Its text in the last commit, if it was a credential file there.
    pub fn earlier_credentials(&self, machine: &Machine, tree: &Utf8Path) -> Option<String> {
        let path = Utf8Path::new(self.renamed_from.as_ref().unwrap_or(&self.path));
        read_blob(machine, tree, self.before.as_ref().filter(|_| redact::is_credential_file(path))?).ok()
    }

    fn lines(
        &self,
        machine: &Machine,
        tree: &Utf8Path,
        nearby: &Nearby,
        redactor: &Redactor,
    ) -> Result<Vec<Line>> {
        if self.is_submodule {
            return Err(problem("It is a repository of its own."));
        }
        if self.renamed_from.as_ref().is_some_and(|from| redact::is_credential_file(Utf8Path::new(from))) {
            return Err(problem(lines::WITHHELD));
        }
        let before = self.before.as_ref().map(|blob| read_blob(machine, tree, blob)).transpose()?;
        let (before, after) = (before.unwrap_or_default(), self.text_now(tree)?);
        Ok(lines::between(&before, &after, &nearby.redactor_for([&before, &after], redactor)))
    }

    /// A link stands for where it leads, as it does in git.
    fn text_now(&self, tree: &Utf8Path) -> Result<String> {
        let path = paths::resolve(tree)?.join(&self.path);
        if self.path.contains(char::REPLACEMENT_CHARACTER) && paths::inspect(&path)?.is_none() {
            return Err(problem("Its name is not UTF-8, so it cannot be read."));
        }
        if paths::resolve(paths::parent(&path))? != paths::parent(&path) {
            return Ok(String::new());
        }
        match paths::inspect(&path)? {
            Some(found) if found.is_symlink() => Ok(paths::read_link(&path)?.into()),
            Some(found) if !found.is_dir() => Ok(lines::text_at(&path)?.unwrap_or_default()),
            _ => Ok(String::new()),
        }
    }
}

fn read_blob(machine: &Machine, tree: &Utf8Path, blob: &str) -> Result<String> {
    let mut git = reader(machine, tree)?;
    let mut child =
        git.args(["cat-file", "blob", blob]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut bytes = Vec::new();
    let read = child.stdout.take().map(|pipe| pipe.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    let status = child.wait()?;
    read.transpose()?;
    let text = lines::text_of(&bytes)?;
    if status.success() { Ok(text) } else { Err(problem("git cannot read it from the last commit.")) }
}
