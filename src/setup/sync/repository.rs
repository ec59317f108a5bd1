//! The git checkout that holds a home's manifest.

use std::collections::HashSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::reports::FOLDER;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git};
use crate::engine::source::git::Address;

pub(crate) struct Repository<'a> {
    pub(super) machine: &'a Machine,
    /// The manifest's folder. Nothing outside it is committed.
    pub root: &'a Utf8Path,
}

/// The branch that the current one pulls from.
pub(crate) struct Upstream {
    remote: String,
    branch: String,
    /// The commit that it was at when last fetched. A new remote has none.
    pub(super) tip: Option<String>,
    /// Whether this branch has been pushed to it, or was cloned from it.
    pub(super) is_tracked: bool,
}

/// Clones `url` to `folder`, unless a clone of it is there. Says whether it did.
pub(crate) fn clone(
    machine: &Machine,
    url: &str,
    reference: Option<&str>,
    folder: &Utf8Path,
) -> Result<bool> {
    let address = Address { reference: reference.map(str::to_owned), ..Address::of_url(url) };
    address.check()?;
    let url = address.url(machine, &machine.cwd);
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        let origin = git::output(machine, folder, &["config", "--get", "remote.origin.url"]).ok();
        let plain =
            |url: &str| url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned();
        if git::is_checkout(folder) && origin.is_some_and(|origin| plain(&origin) == plain(&url)) {
            return check_out_a_branch(machine, reference, folder).map(|()| false);
        }
        let message = format!("{} exists, and is not a clone of {url}", machine.abbreviate(folder));
        return Err(Diagnostic::error(codes::BOOTSTRAP_OCCUPIED, message)
            .hint("move it away, or choose another with --dir"));
    }
    let branch = reference.map(|name| format!("--branch={name}"));
    let args: Vec<_> = ["clone", "--quiet"]
        .into_iter()
        .chain(branch.as_deref())
        .chain(["--", &url, folder.as_str()])
        .collect();
    git::output(machine, &machine.cwd, &args).map_err(unreachable)?;
    check_out_a_branch(machine, reference, folder).map(|()| true)
}

/// Fetches each submodule that is not checked out yet. One that is stays at the commit that it has.
pub(crate) fn fetch_submodules(machine: &Machine, folder: &Utf8Path) -> Result<()> {
    if !folder.join(".gitmodules").is_file() || !git::is_checkout(folder) {
        return Ok(());
    }
    // A repository that came from this disk may have its submodules there too.
    let origin = git::output(machine, folder, &["config", "--get", "remote.origin.url"]).unwrap_or_default();
    let is_local = origin.starts_with("file://") || Utf8Path::new(&origin).is_absolute();
    let listing = git::output(machine, folder, &["ls-files", "--stage", "-z"])?;
    let links =
        listing.split('\0').filter_map(|line| Some(line.strip_prefix("160000 ")?.split_once('\t')?.1));
    let named =
        git::output(machine, folder, &["config", "--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
    for path in links.filter(|path| named.lines().any(|line| line.ends_with(&format!(".path {path}")))) {
        let inside = folder.join(path);
        if inside.join(".git").exists() {
            fetch_submodules(machine, &inside)?;
            continue;
        }
        let mut update = git::command(machine, folder);
        update.args(["-c", "protocol.file.allow=always"].iter().filter(|_| is_local));
        update.args([
            "--literal-pathspecs",
            "submodule",
            "--quiet",
            "update",
            "--init",
            "--recursive",
            "--",
            path,
        ]);
        git::run(&mut update, "submodule update").map_err(|problem| {
            let cause = problem.message.lines().next().unwrap_or_default();
            Diagnostic::error(
                codes::BOOTSTRAP_SUBMODULE,
                format!("the submodule {path} cannot be fetched: {cause}"),
            )
            .hint("get access to it, or mend its URL in .gitmodules, and run the command again")
        })?;
    }
    Ok(())
}

/// Checks out a branch if the remote's HEAD names one that it lacks. Git then leaves the clone empty, and it
/// must not be taken for a new repository.
pub(crate) fn check_out_a_branch(
    machine: &Machine,
    reference: Option<&str>,
    folder: &Utf8Path,
) -> Result<()> {
    if git::head(machine, folder).is_some() {
        return Ok(());
    }
    let listing = ["for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/"];
    let listing = git::output(machine, folder, &listing)?;
    let branches: Vec<_> = listing.lines().filter(|name| *name != "HEAD").collect();
    let branch = match (reference, &branches[..]) {
        (_, []) => return Ok(()),
        (Some(named), _) | (None, &[named]) => named,
        (None, _) => {
            let message = format!(
                "the remote's default branch does not exist, and it has several others: {}",
                branches.join(", ")
            );
            return Err(Diagnostic::error(codes::BOOTSTRAP_BRANCH, message)
                .hint("run the command again with --branch NAME"));
        }
    };
    git::output(machine, folder, &["checkout", "--quiet", "--track", &format!("origin/{branch}"), "--"])
        .map(drop)
}

fn unreachable(problem: Diagnostic) -> Diagnostic {
    let cause = problem.message.lines().next().unwrap_or_default();
    Diagnostic::error(codes::SYNC_UNREACHABLE, cause)
        .hint("ctrl uses your own git: check the URL, the network and your credentials")
}

impl<'a> Repository<'a> {
    pub fn open(machine: &'a Machine, root: &'a Utf8Path) -> Result<Self> {
        if git::root_of(root).is_none() {
            let message = format!("{} is not a git repository", machine.abbreviate(root));
            return Err(Diagnostic::error(codes::SYNC_NO_REPOSITORY, message)
                .hint("run `git init` and `git remote add origin URL` there"));
        }
        Ok(Self { machine, root })
    }

    pub fn command(&self) -> Command {
        git::command(self.machine, self.root)
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        git::output(self.machine, self.root, args)
    }

    pub(super) fn commit_at(&self, revision: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).ok()
    }

    /// The upstream that git has on record, or `origin` for a branch that has never been pushed.
    pub fn upstream(&self) -> Result<Upstream> {
        let lacks = |what: &str, hint: &str| {
            Diagnostic::error(codes::SYNC_NO_REMOTE, format!("{} {what}", self.machine.abbreviate(self.root)))
                .hint(hint)
        };
        let own = self
            .git(&["symbolic-ref", "--quiet", "--short", "HEAD"])
            .map_err(|_| lacks("is not on a branch", "run `git switch BRANCH` there"))?;
        let setting = |name| self.git(&["config", "--get", &format!("branch.{own}.{name}")]).ok();
        let remote = setting("remote").unwrap_or_else(|| "origin".to_owned());
        self.git(&["remote", "get-url", "--", &remote])
            .map_err(|_| lacks("has no remote", "run `git remote add origin URL` there"))?;
        let tracked = setting("merge");
        let is_tracked = tracked.is_some();
        let branch = tracked.map_or(own.clone(), |name| name.trim_start_matches("refs/heads/").to_owned());
        Ok(Upstream {
            tip: self.commit_at(&format!("refs/remotes/{remote}/{branch}")),
            remote,
            branch,
            is_tracked,
        })
    }

    pub fn fetch(&self) -> Result<Upstream> {
        self.git(&["fetch", "--quiet", "--prune", "--", &self.upstream()?.remote]).map_err(unreachable)?;
        self.upstream()
    }

    pub(super) fn count(&self, args: &[&str]) -> Result<usize> {
        Ok(self.git(&[&["rev-list", "--count"], args].concat())?.parse().unwrap_or_default())
    }

    /// How many commits a pull would bring.
    pub fn incoming(&self, upstream: &Upstream) -> Result<usize> {
        match &upstream.tip {
            Some(tip) => self.count(&["--ignore-missing", tip, "--not", "HEAD"]),
            None => Ok(0),
        }
    }

    /// The files that a pull would change. Unrelated histories give none.
    pub fn incoming_files(&self, upstream: &Upstream) -> Vec<Utf8PathBuf> {
        let Some(tip) = &upstream.tip else { return Vec::new() };
        self.differing(&["--no-renames", &format!("HEAD...{tip}")]).unwrap_or_default()
    }

    /// The files below the manifest's folder that `git diff` lists with these arguments.
    pub(super) fn differing(&self, args: &[&str]) -> Result<Vec<Utf8PathBuf>> {
        let names = self.git(&[&["diff", "-z", "--name-only", "--relative"], args, &["--"]].concat())?;
        Ok(names.split_terminator('\0').map(|name| self.root.join(name)).collect())
    }

    /// Whether a file has changes both here, committed or not, and in the commits that a pull would bring.
    pub fn is_contested(&self, name: &str, upstream: &Upstream) -> bool {
        let Some(tip) = &upstream.tip else { return false };
        let Ok(base) = self.git(&["merge-base", "HEAD", tip]) else { return false };
        let differs = |revisions: &[&str]| {
            self.git(&[&["diff", "--name-only"], revisions, &["--", name]].concat())
                .is_ok_and(|names| !names.is_empty())
        };
        differs(&[&base]) && differs(&[&base, tip])
    }

    /// The files that a commit of everything would add, change or remove, from the manifest's folder.
    pub fn changed(&self) -> Result<Vec<String>> {
        let unstaged = self.git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
        let staged = self.git(&["diff", "-z", "--cached", "--name-only", "--no-renames", "--relative"])?;
        let mut files: Vec<_> =
            unstaged.split_terminator('\0').chain(staged.split_terminator('\0')).map(str::to_owned).collect();
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// An error unless git knows whose name to put on a commit.
    pub fn require_identity(&self) -> Result<()> {
        if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|name| self.git(&["var", name]).is_ok()) {
            return Ok(());
        }
        Err(Diagnostic::error(
            codes::SYNC_UNCOMMITTED,
            "nothing was committed, since git has no identity here",
        )
        .hint("set user.name and user.email with `git config --global`; `ctrl sync` then commits"))
    }

    pub fn is_merging(&self) -> bool {
        self.commit_at("MERGE_HEAD").is_some()
    }

    /// Commits these files and no others, whether or not git ignores them. It also ends a merge that has been resolved.
    pub fn commit(&self, files: &[String], message: &str) -> Result<()> {
        let listed = |args: &[&str]| -> Result<HashSet<String>> {
            let names =
                self.git(&[&["diff", "-z", "--cached", "--name-only", "--no-renames"], args].concat())?;
            Ok(names.split_terminator('\0').map(str::to_owned).collect())
        };
        let feed = |args: &[&str], files: &[&str]| {
            let mut git = self.command();
            git.arg("--literal-pathspecs").args(args);
            git::run_with(git, args[0], &files.iter().flat_map(|file| [file, "\0"]).collect::<String>())
        };
        let mut files: Vec<_> = files.iter().map(|file| file.trim_end_matches('/')).collect();
        // A file that the user has taken out of git, and had it ignore, stays out.
        let removed = listed(&["--relative", "--diff-filter=D"])?;
        let kept_out =
            git::ignored(self.machine, self.root, &Vec::from_iter(removed.iter().map(String::as_str)))?;
        let added: Vec<_> =
            files.iter().copied().filter(|file| kept_out.iter().all(|other| other != file)).collect();
        feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &added)?;
        let staged = listed(&["--relative"])?;
        files.retain(|file| staged.contains(*file));
        let commit = ["commit", "--quiet", "--message", message];
        if self.is_merging() {
            self.git(&["commit", "--quiet", "--no-edit"])?;
        } else if !files.is_empty() && files.len() == listed(&["--no-relative"])?.len() {
            self.git(&commit)?;
        } else if !files.is_empty() {
            feed(&[&commit[..], &["--pathspec-from-file=-", "--pathspec-file-nul"]].concat(), &files)?;
        }
        Ok(())
    }

    /// Pushes, and returns whether there was anything to push.
    pub fn push(&self, upstream: &Upstream) -> Result<bool> {
        if upstream.tip == self.commit_at("HEAD") {
            return Ok(false);
        }
        let target = format!("HEAD:refs/heads/{}", upstream.branch);
        self.git(&["push", "--quiet", "--set-upstream", "--", &upstream.remote, &target])
            .map_err(|problem| problem.hint("the commits are kept here; run `ctrl sync push` again"))?;
        Ok(true)
    }

    /// The newest commit up to `revision` that changes more than reports.
    pub fn setup_commit(&self, revision: &str) -> Option<String> {
        let found =
            self.git(&["rev-list", "-1", "--end-of-options", revision, "--", ".", &format!(":!{FOLDER}")]);
        found.ok().filter(|commit| !commit.is_empty())
    }

    /// How many such commits `newest` has that `commit` lacks. `None` if this clone does not know it.
    pub fn behind(&self, commit: &str, newest: &str) -> Option<usize> {
        self.count(&["--end-of-options", &format!("{commit}..{newest}"), "--", ".", &format!(":!{FOLDER}")])
            .ok()
    }
}

impl Upstream {
    /// An error if the remote had the branch, and has it no longer.
    pub fn require(&self) -> Result<()> {
        if self.tip.is_none() && self.is_tracked {
            return Err(Diagnostic::error(codes::SYNC_VANISHED, format!("the remote has no branch {self}"))
                .hint("`ctrl sync push` creates it; or switch to another branch with git"));
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.tip.is_some()
    }
}

impl std::fmt::Display for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.remote, self.branch)
    }
}
