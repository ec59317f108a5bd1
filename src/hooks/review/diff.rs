//! The working tree's change as a diff that may leave the machine.

use camino::Utf8Path;

use crate::base::diagnostic::Result;
use crate::base::digest::{self, Digest};
use crate::base::machine::Machine;
use crate::base::redact::{self, Redactor};
use crate::base::{git, limits, paths, platform};
use crate::services::checks;
use crate::services::secrets::Nearby;
use crate::services::specs::tree;

/// With the rest of the prompt, it fits in one argument of a command.
const MOST_BYTES: usize = 64 << 10;
const MOST_FILES: usize = 200;

pub(super) struct Change<'a> {
    machine: &'a Machine,
    root: &'a Utf8Path,
    commit: Option<String>,
    paths: Vec<String>,
}

impl<'a> Change<'a> {
    /// With no commit, every file is new.
    pub fn since(machine: &'a Machine, root: &'a Utf8Path, commit: Option<&str>) -> Result<Self> {
        let paths = match commit {
            Some(commit) => tree::changed_since(machine, root, commit)?.into_iter().collect(),
            None => {
                let files = checks::changed_files(machine, root)?;
                files.iter().filter_map(|file| paths::below(file, root)).map(str::to_owned).collect()
            }
        };
        Ok(Self { machine, root, commit: commit.map(str::to_owned), paths })
    }

    /// The same for as long as none of the files is written.
    pub fn stamp(&self) -> Digest {
        let stamp = |path| self.root.join(path).symlink_metadata().ok().map(|found| platform::stamp(&found));
        Digest::of_parts(self.paths.iter().map(|path| format!("{path} {:?}", stamp(path))))
    }

    pub fn text(&self, nearby: Nearby, redactor: &Redactor) -> Result<String> {
        let private = self.paths.iter().filter(|path| redact::is_credential_file(Utf8Path::new(path)));
        let nearby = nearby.and(private.take(MOST_FILES).filter_map(|path| self.at_commit(path)));
        let mut text = String::new();
        for (at, path) in self.paths.iter().enumerate() {
            if at == MOST_FILES || text.len() >= MOST_BYTES {
                text += &format!("{} more changed files are left out, for length.\n", self.paths.len() - at);
                break;
            }
            let diff = self.of_file(path, &nearby, redactor)?;
            let kept = &diff[..diff.floor_char_boundary((MOST_BYTES - text.len()).min(MOST_BYTES / 2))];
            text += kept;
            text += if kept.len() < diff.len() {
                "\n[The rest of this file's diff is left out, for length.]\n"
            } else {
                ""
            };
        }
        Ok(text)
    }

    /// Git refuses what is no plain file there, and gives a link's own text.
    fn at_commit(&self, path: &str) -> Option<String> {
        let blob = format!("{}:{path}", self.commit.as_ref()?);
        git::output(self.machine, self.root, &["cat-file", "blob", &blob]).ok().map(|text| text + "\n")
    }

    /// Each side is masked whole, since a hunk may show only the middle of a key.
    fn of_file(&self, path: &str, nearby: &Nearby, redactor: &Redactor) -> Result<String> {
        let (file, not_shown) =
            (self.root.join(path), |why| Ok(format!("{path} changed, and is not shown: {why}.\n")));
        if redact::is_credential_file(&file) || redact::may_hold_credentials(&file) {
            return not_shown("it may hold secrets");
        }
        let found = paths::inspect(&file)?;
        if paths::resolve(&file)? != file
            || found.is_some_and(|found| !found.is_file() || found.len() > limits::DIFF_BYTES)
        {
            return not_shown("it is large, or no plain file");
        }
        let old = self.at_commit(path).unwrap_or_default();
        let new = paths::read_limited(&file, limits::DIFF_BYTES)?.unwrap_or_default();
        if digest::is_binary(old.as_bytes())
            || digest::is_binary(&new)
            || old.len() as u64 > limits::DIFF_BYTES
        {
            return not_shown("it is large, or no text");
        }
        let [old, new] = [&*old, &String::from_utf8_lossy(&new)].map(digest::plain_text);
        let redactor = nearby.redactor_for([&old, &new], redactor);
        let [old, new] = [old, new].map(|text| redactor.text(&text));
        let diff =
            similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
        Ok(format!("--- a/{path}\n+++ b/{path}\n{}", diff.unified_diff().missing_newline_hint(false)))
    }
}
