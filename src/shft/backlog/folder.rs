//! A folder of Markdown files in the user's checkout, one for each issue.

use std::collections::HashSet;
use std::io::Write;
use std::time::SystemTime;

use camino::Utf8Path;
use jiff::Timestamp;

use super::{Backlog, Reply, merged};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::style::one_line;
use crate::base::{codes, git, paths};
use crate::shft::claim::{Claims, Record, State};
use crate::shft::host_repo::Remote;
use crate::shft::issue::{Issue, blocker_words, fields};
use crate::shft::project::{MOST_TEXT_BYTES, Project};
use crate::syntax::markdown::{frontmatter, structure};

const FOLDER: &str = ".shft/issues";
/// Moving a file here closes its issue.
const CLOSED_FOLDER: &str = ".shft/issues/done";
/// Delivered work adds a file here, named by the issue's id and holding its title. Unlike a claim, a clone has it too.
const CLOSING_FOLDER: &str = ".shft/done";
/// A ref for each issue keeps its passed commits, to compare with the base after their branch is deleted.
const PASSED_REFS: &str = "refs/shft/passed";
const CLOSED_WORDS: [&str; 2] = ["closed", "done"];

pub(in crate::shft) struct Folder<'a>(pub &'a Project<'a>);

struct File {
    issue: Issue,
    is_closed: bool,
    /// The blockers that its frontmatter names.
    blocked_by: Vec<String>,
    changed: Option<SystemTime>,
}

/// The number that a file's name starts with, unless that is a date's. Or else the name in lower case, without `.md`.
fn id(name: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let words: Vec<_> = name
        .trim_end_matches(".md")
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words
        .first()
        .filter(|_| {
            name.get(..10)
                .is_none_or(|start| !start.contains('-') || start.parse::<jiff::civil::Date>().is_err())
        })
        .and_then(|word| word.parse::<u64>().ok())
        .map_or(words.join("-"), |number| number.to_string())
}

fn parse(name: &str, text: &str) -> Result<File> {
    let refuse =
        |cause: &dyn std::fmt::Display| Diagnostic::error(codes::SHFT_ISSUE, format!("{name}: {cause}"));
    let mut head = frontmatter::parse(text).map_err(|cause| refuse(&cause))?;
    head.fields.iter_mut().for_each(|field| field.key = field.key.to_lowercase().replace(['_', ' '], "-"));
    let body = text[head.body..].trim();
    let heading =
        structure::headings(body).iter().find(|heading| heading.level == 1).map(|heading| heading.title);
    let stem = Utf8Path::new(name).file_stem().unwrap_or(name);
    let values = |names: [&str; 2]| {
        let own = |name| {
            head.list(name).into_iter().flatten().chain(fields(body, name).into_iter().map(Into::into))
        };
        names.into_iter().flat_map(own).collect::<Vec<String>>().join(",").to_lowercase()
    };
    let labels = values(["type", "labels"]);
    let labels = labels.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|label| !label.is_empty());
    let issue = Issue {
        id: id(name),
        title: head.text("title").or(heading).unwrap_or(stem).to_owned(),
        place: name.to_owned(),
        labels: labels.map(str::to_owned).collect(),
        body: body.to_owned(),
        ..Issue::default()
    };
    if issue.id.is_empty() {
        return Err(refuse(&"its name has no letter or digit").hint("rename it, as in 12-add-search.md"));
    }
    // To YAML, `blocked-by: #3` is a comment, and to its writer it is not.
    let blocked_by = blocker_words(&text[..head.body]).map(str::to_owned).collect();
    let is_closed = values(["state", "status"])
        .split(',')
        .any(|state| CLOSED_WORDS.contains(&state.trim_end_matches('.')))
        || name.starts_with(&format!("{CLOSED_FOLDER}/"));
    Ok(File { issue, is_closed, blocked_by, changed: None })
}

impl Folder<'_> {
    pub fn exists(&self) -> bool {
        self.0.root.join(FOLDER).is_dir()
    }

    /// Claims stay in the repository that made them, so a new clone knows passed work by its remote branch.
    pub(super) fn claims_by_branch(
        &self,
        places: impl Iterator<Item = String>,
        id: fn(&str) -> String,
    ) -> Result<Claims> {
        let list = ["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/remotes/*/shft/*"];
        let branches = git::output(self.0.machine, &self.0.root, &list)?;
        let claim = |place: String| {
            let ending = format!("/shft/{}", id(&place));
            // A name that was taken has a number.
            let is_its = |line: &&str| {
                line.rsplit_once(&ending).is_some_and(|(_, rest)| {
                    rest.is_empty()
                        || rest.strip_prefix('-').is_some_and(|number| number.parse::<u32>().is_ok())
                })
            };
            let (commit, branch) = branches.lines().rfind(is_its)?.split_once(' ')?;
            let (commit, note) = (Some(commit.to_owned()), format!("branch {branch}"));
            Some((id(&place), Record { state: State::Done, place, commit, note, ..Record::default() }.into()))
        };
        Ok(places.filter_map(claim).collect())
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in paths::if_present(fs_err::read_dir(self.0.inside(folder)?))?.into_iter().flatten() {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let lower = name.to_lowercase();
            if lower.ends_with(".md") && lower != "readme.md" && !name.starts_with('.') {
                names.push(format!("{folder}/{name}"));
            }
        }
        names.sort();
        Ok(names)
    }

    fn files(&self, claims: &Claims, base: &str) -> Result<Vec<File>> {
        let Project { machine, root, .. } = self.0;
        if !self.exists() {
            return Err(Diagnostic::error(codes::SHFT_NO_BACKLOG, format!("there is no {FOLDER} folder"))
                .hint(format!(
                    "write {FOLDER}/1-first-task.md with the line `Labels: afk`, or pass --backlog github"
                )));
        }
        let tip = format!("refs/heads/{base}");
        // Each line is `TIP:PATH`, a NUL and the text. Git exits 1 if there is none.
        let closing = git::output(
            machine,
            root,
            &[
                "grep",
                "--no-color",
                "--no-line-number",
                "--no-column",
                "-z",
                "-e",
                "",
                &tip,
                "--",
                CLOSING_FOLDER,
            ],
        );
        let closing: HashSet<_> = closing.iter().flat_map(|lines| lines.lines()).collect();
        let mut files: Vec<File> = Vec::new();
        for name in [self.names(FOLDER)?, self.names(CLOSED_FOLDER)?].concat() {
            let mut file = parse(&name, &self.0.read(&name)?.unwrap_or_default())?;
            if let Some(twin) = files.iter().find(|other| other.issue.id == file.issue.id) {
                let message = format!("{} and {name} are both issue {}", twin.issue.place, file.issue.id);
                return Err(
                    Diagnostic::error(codes::SHFT_ISSUE, message).hint("give one of them another number")
                );
            }
            let claim = claims.get(&file.issue.id).map(|claim| &claim.record);
            // A number may be used again.
            let is_its_own = |record: &&Record| record.state == State::Done && record.place == name;
            let commit = claim.filter(is_its_own).and_then(|record| record.commit.as_ref());
            let closing_line =
                self.closing_file(&file.issue).map(|(path, text)| format!("{tip}:{path}\0{text}"));
            file.is_closed = file.is_closed
                || closing_line.is_some_and(|line| closing.contains(line.trim_end_matches('\n')))
                || commit.is_some_and(|commit| merged::is_merged(machine, root, commit, &tip));
            file.changed = root.join(&name).metadata().and_then(|found| found.modified()).ok();
            files.push(file);
        }
        Ok(files)
    }
}

/// A number, `#name` or file that is no issue blocks too, since it may be a slip of the pen.
fn open_blockers(file: &File, files: &[File]) -> Vec<String> {
    let blocker = |word: &str| {
        let id = id(word);
        let is_explicit = word.starts_with('#') || word.ends_with(".md") || word.parse::<u64>().is_ok();
        match files.iter().find(|other| other.issue.id == id) {
            Some(other) => (!other.is_closed).then(|| format!("#{id}")),
            None => (is_explicit && !id.is_empty()).then(|| format!("#{id}, which does not exist")),
        }
    };
    let words = file.blocked_by.iter().map(String::as_str).chain(blocker_words(&file.issue.body));
    let mut blockers: Vec<_> = words.filter_map(blocker).collect();
    blockers.dedup();
    blockers
}

impl Backlog for Folder<'_> {
    fn name(&self) -> String {
        format!("the files in {FOLDER}")
    }

    fn id(&self, typed: &str) -> String {
        id(typed)
    }

    fn remote(&self) -> Result<Remote> {
        Ok(Remote { url: self.0.root.to_string(), token: None })
    }

    fn default_base(&self) -> Result<String> {
        git::output(self.0.machine, &self.0.root, &["symbolic-ref", "--quiet", "--short", "HEAD"]).map_err(
            |_| {
                Diagnostic::error(codes::SHFT_BASE, "no branch is checked out")
                    .hint("check one out, or pass --base")
            },
        )
    }

    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn implied_claims(&self) -> Result<Claims> {
        self.claims_by_branch(self.names(FOLDER)?.into_iter(), id)
    }

    fn closing_file(&self, issue: &Issue) -> Option<(String, String)> {
        let title = one_line(&issue.title);
        Some((format!("{CLOSING_FOLDER}/{}", issue.id), format!("{title}\n")))
    }

    fn open(&self, claims: &Claims, base: &str) -> Result<Vec<Issue>> {
        let files = self.files(claims, base)?;
        let open = files.iter().filter(|file| !file.is_closed);
        Ok(open.map(|file| Issue { blockers: open_blockers(file, &files), ..file.issue.clone() }).collect())
    }

    fn closed(&self, claims: &Claims, base: &str) -> Result<Vec<Issue>> {
        let mut files = self.files(claims, base)?;
        files.sort_by_key(|file| file.changed);
        Ok(files.into_iter().rev().filter(|file| file.is_closed).map(|file| file.issue).collect())
    }

    fn has_trusted_author(&self, _: &Issue) -> Result<bool> {
        Ok(true)
    }

    fn remarks(&self, _: &Issue) -> Result<Vec<Reply>> {
        Ok(Vec::new())
    }

    /// Appends the text, so that nothing of the user's is rewritten, and quotes it, so that no line is read as a field.
    fn note(&self, issue: &Issue, text: &str) -> Result<()> {
        // It may have been renamed or removed meanwhile.
        let Some(name) = self.names(FOLDER)?.into_iter().find(|name| id(name) == issue.id) else {
            return Ok(());
        };
        let path = self.0.inside(&name)?;
        let old = fs_err::read(&path)?;
        let end = if old.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        let gap = end.repeat(if old.ends_with(b"\n") { 1 } else { 2 });
        let quoted: String =
            text.lines().map(|line| format!("> {line}").trim_end().to_owned() + end).collect();
        let addition = gap + &quoted;
        // The claim has the reason too, and a longer file could not be read.
        if (old.len() + addition.len()) as u64 <= MOST_TEXT_BYTES {
            fs_err::OpenOptions::new().append(true).open(path)?.write_all(addition.as_bytes())?;
        }
        Ok(())
    }

    fn propose(&self, issue: &Issue, branch: &str, _: &str, _: &str) -> Result<String> {
        let keep = ["update-ref", &format!("{PASSED_REFS}/{}", issue.id), &format!("refs/heads/{branch}")];
        git::output(self.0.machine, &self.0.root, &keep)?;
        Ok(format!("branch {branch}"))
    }

    fn rest(&self) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_no_number_and_a_status_closes() {
        let file = parse("2026-01-02-Search.md", "Type: HITL (needs design)\n**Status:** Done").unwrap();
        assert_eq!(file.issue.id, "2026-01-02-search");
        assert!(file.is_closed && file.issue.has("hitl"));
    }

    #[test]
    fn an_issue_reads_the_same_however_it_is_saved() {
        for text in [
            "---\ntitle: Add search\nlabels: [afk, bug]\nblocked-by: [3]\n---\nText\n",
            "\u{feff}---\r\nTitle: Add search\r\nLabels: AFK, Bug\r\nblocked_by: #3\r\n---\r\nText",
            "# Add search\nLabels: [afk bug]\nType safety matters.\n```\nType: hitl\n```\nBlocked by 3",
            "---\ntype: AFK\n---\n```sh\n# A comment\n```\n# Add search\nLabels: bug\nBlocked by: 3.md\nStatus: not done",
            "---\nlabels:\n  - afk\n  - bug\nblocked-by:\n  - 003-schema.md\n---\n# Add search\n",
            "\u{feff}# Add search\r\n\r\n**Type:** AFK\r\n**Labels:** `bug`\r\n**Blocked by:** #3\r\n> Labels: hitl",
        ] {
            let files =
                [("012-search.MD", text), ("3.md", "")].map(|(name, text)| parse(name, text).unwrap());
            let Issue { id, title, labels, .. } = &files[0].issue;
            assert_eq!([id, title, &labels.join(" ")], ["12", "Add search", "afk bug"], "{text}");
            assert_eq!(open_blockers(&files[0], &files), ["#3"], "{text}");
        }
    }
}
