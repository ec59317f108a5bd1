//! A bare repository in the cache, filled by the user's own git.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use super::Address;
use super::lock::is_commit;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::Digest;
use crate::base::log;
use crate::base::machine::Machine;
use crate::base::{codes, git};

const SECONDS_A_DAY: f64 = 86_400.0;

pub(super) struct Repository<'a> {
    machine: &'a Machine,
    folder: Utf8PathBuf,
    name: String,
    url: String,
    is_offline: bool,
    _exclusive: std::fs::File,
}

impl<'a> Repository<'a> {
    pub fn open(
        machine: &'a Machine,
        cache: &Utf8Path,
        name: &str,
        url: &str,
        is_offline: bool,
    ) -> Result<Self> {
        let folder = cache.join(format!("{}.git", Digest::of(url).short()));
        fs_err::create_dir_all(&folder)?;
        let exclusive = fs_err::File::create(folder.with_extension("lock"))?.into_file();
        exclusive.lock()?;
        if !folder.join("objects").is_dir() {
            git::output(machine, &folder, &["init", "--quiet", "--bare", "--template="])?;
        }
        let (name, url) = (name.to_owned(), url.to_owned());
        Ok(Self { machine, folder, name, url, is_offline, _exclusive: exclusive })
    }

    pub fn command(&self) -> Command {
        let mut git = git::command(self.machine, &self.folder);
        git.args(["--git-dir=.", "-c", "maintenance.auto=false", "-c", "gc.auto=0"]);
        git
    }

    /// What git prints, or else its complaint.
    pub fn git(&self, args: &[&str]) -> Result<Vec<u8>, String> {
        let output = log::command(self.command().args(args))
            .output()
            .map_err(|error| format!("cannot run git: {error}"))?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => {
                Err(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned())
            }
        }
    }

    fn line(&self, args: &[&str]) -> Option<String> {
        let text = String::from_utf8(self.git(args).ok()?).ok()?;
        text.lines().next().map(str::to_owned)
    }

    fn commit(&self, revision: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")])
    }

    fn contact(&self, args: &[&str], refs: &[&str]) -> Result<Vec<u8>> {
        if self.is_offline {
            let message = format!("the source `{}` is not in the cache", self.name);
            return Err(Diagnostic::error(codes::SOURCE_OFFLINE, message).hint("run once without --offline"));
        }
        self.git(&[args, &["--", &self.url], refs].concat()).map_err(|cause| {
            Diagnostic::error(codes::SOURCE_UNREACHABLE, format!("cannot reach `{}`: {cause}", self.name))
                .hint("ctrl uses your own git: check the URL, the network and your credentials")
        })
    }

    fn vanished(&self, what: &str) -> Diagnostic {
        Diagnostic::error(codes::SOURCE_VANISHED, format!("the remote of `{}` has no {what}", self.name))
    }

    /// Fetches a commit, unless it is here. Gives its full hash.
    pub fn require(&self, commit: &str) -> Result<String> {
        let fetch = |refs: &[&str]| self.contact(&["fetch", "--quiet", "--no-tags", "--force"], refs);
        // A repository holds hashes of one kind, and only the remote's answer tells which.
        if commit.len() == git::SHA_256_DIGITS && self.line(&["config", "extensions.objectFormat"]).is_none()
        {
            fs_err::remove_dir_all(&self.folder)?;
            fs_err::create_dir_all(&self.folder)?;
            let init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha256"];
            git::output(self.machine, &self.folder, &init)?;
        }
        // Not every server hands out a commit by its hash.
        if self.commit(commit).is_none() && fetch(&[&format!("{commit}:refs/ctrl/{commit}")]).is_err() {
            fetch(&["refs/heads/*:refs/ctrl/heads/*", "refs/tags/*:refs/ctrl/tags/*"])?;
        }
        self.commit(commit).ok_or_else(|| {
            let hint = format!("its history may have been rewritten; `ctrl update {}` moves on", self.name);
            self.vanished(&format!("commit {commit:.12}")).hint(hint)
        })
    }

    /// The commit that a ref names now, and whether the ref is a branch.
    fn tip(&self, reference: &str) -> Result<(String, bool)> {
        if is_commit(reference) {
            return Ok((self.require(reference)?, false));
        }
        let names =
            [format!("refs/tags/{reference}"), format!("refs/heads/{reference}"), reference.to_owned()];
        let listing = self.contact(&["ls-remote"], &[reference])?;
        let listing = String::from_utf8_lossy(&listing);
        let listed = || listing.lines().filter_map(|line| line.split_once('\t'));
        match names.iter().find_map(|wanted| listed().find(|(hash, name)| name == wanted && is_commit(hash)))
        {
            Some((hash, name)) => Ok((self.require(hash)?, !name.starts_with("refs/tags/"))),
            None if reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok((self.require(reference)?, false))
            }
            None if reference == "HEAD" => {
                Err(self.vanished("default branch").hint("name a branch with `ref=`"))
            }
            None => {
                Err(self.vanished(&format!("branch or tag `{reference}`")).hint("name another with `ref=`"))
            }
        }
    }

    /// The commit to lock: on a branch the newest that is old enough, and never one behind `current`.
    pub fn resolve(
        &self,
        address: &Address,
        least_days: Option<f64>,
        current: Option<&str>,
    ) -> Result<String> {
        let reference = address.reference.as_deref().unwrap_or("HEAD");
        let (tip, is_branch) = self.tip(reference)?;
        let Some(days) = least_days.filter(|days| *days > 0.0) else { return Ok(tip) };
        let cutoff = (self.machine.now.as_second() as f64 - days * SECONDS_A_DAY).max(0.0) as i64;
        let old = self.line(&["rev-list", "-1", "--first-parent", &format!("--min-age={cutoff}"), &tip]);
        let old = old.filter(|old| is_branch || *old == tip);
        let is_behind = |old: &str, current| self.git(&["merge-base", "--is-ancestor", old, current]).is_ok();
        match (old, current) {
            (Some(old), Some(current)) if is_branch && is_behind(&old, current) => Ok(current.to_owned()),
            (Some(old), _) => Ok(old),
            (None, Some(current)) => Ok(current.to_owned()),
            (None, None) => {
                let message = format!("`{}` has no commit at {reference} that is {days} days old", self.name);
                Err(Diagnostic::error(codes::SOURCE_TOO_YOUNG, message).hint("wait, or lower `min-age-days`"))
            }
        }
    }
}

/// Hands the content of each of `objects` to `sink`, with its index, through one process of `git`.
pub(crate) fn read_objects<'o>(
    mut git: Command,
    objects: impl Iterator<Item = &'o str>,
    mut sink: impl FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let damaged = || Diagnostic::error(codes::GIT, "git cannot read an object of the repository");
    let objects: Vec<_> = objects.collect();
    let mut list = tempfile::tempfile()?;
    list.write_all(objects.iter().flat_map(|object| [object, "\n"]).collect::<String>().as_bytes())?;
    list.rewind()?;
    let mut child =
        log::command(git.args(["cat-file", "--batch"])).stdin(list).stdout(Stdio::piped()).spawn()?;
    let mut output = BufReader::new(child.stdout.take().ok_or_else(damaged)?);
    let read = (0..objects.len()).try_for_each(|index| {
        let mut header = String::new();
        output.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
        let mut content = output.by_ref().take(size.ok_or_else(damaged)?);
        sink(index, &mut content)?;
        std::io::copy(&mut content, &mut std::io::sink())?;
        output.read_exact(&mut [0]).map_err(|_| damaged())
    });
    drop(output);
    child.wait()?;
    read
}
