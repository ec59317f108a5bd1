//! The git checkout that holds a home's manifest.

use std::process::Command;

use camino::Utf8Path;

use super::reports::FOLDER;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git};
use crate::engine::source::git::Address;

pub(crate) struct Repository<'a> {
    machine: &'a Machine,
    /// The manifest's folder. Nothing outside it is committed.
    pub root: &'a Utf8Path,
}

/// The branch that the current one pulls from.
pub(crate) struct Upstream {
    remote: String,
    branch: String,
    /// The commit that it was at when last fetched. A new remote has none.
    tip: Option<String>,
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

    fn commit_at(&self, revision: &str) -> Option<String> {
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
        let branch =
            setting("merge").map_or(own.clone(), |name| name.trim_start_matches("refs/heads/").to_owned());
        Ok(Upstream { tip: self.commit_at(&format!("refs/remotes/{remote}/{branch}")), remote, branch })
    }

    pub fn fetch(&self) -> Result<Upstream> {
        self.git(&["fetch", "--quiet", "--prune", "--", &self.upstream()?.remote]).map_err(unreachable)?;
        self.upstream()
    }

    fn count(&self, args: &[&str]) -> Result<usize> {
        Ok(self.git(&[&["rev-list", "--count"], args].concat())?.parse().unwrap_or_default())
    }

    /// How many commits a pull would bring. A diverged branch is an error.
    pub fn incoming(&self, upstream: &Upstream) -> Result<usize> {
        let Some(tip) = &upstream.tip else { return Ok(0) };
        if self.commit_at("HEAD").is_none() {
            return self.count(&[tip]);
        }
        let (theirs, ours) =
            (self.count(&[&format!("HEAD..{tip}")])?, self.count(&[&format!("{tip}..HEAD")])?);
        if theirs > 0 && ours > 0 {
            let message =
                format!("this checkout and {upstream} have diverged, by {ours} and {theirs} commits");
            let hint =
                format!("run `git pull --rebase` in {}, then try again", self.machine.abbreviate(self.root));
            return Err(Diagnostic::error(codes::SYNC_DIVERGED, message).hint(hint));
        }
        Ok(theirs)
    }

    /// Fast-forwards, and gives the number of commits.
    pub fn pull(&self, upstream: &Upstream) -> Result<usize> {
        let count = self.incoming(upstream)?;
        if let (Some(tip), true) = (&upstream.tip, count > 0) {
            // An automatic stash could leave conflict markers in the manifest.
            self.git(&["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", tip])
                .map_err(|problem| {
                    Diagnostic::error(codes::SYNC_IN_THE_WAY, problem.message)
                        .hint("commit or move your changes, then run `git pull --rebase`")
                })?;
        }
        Ok(count)
    }

    /// Whether a file has changes both here, uncommitted, and in the commits that a pull would bring.
    pub fn is_contested(&self, name: &str, upstream: &Upstream) -> bool {
        let differs = |revisions: &str| {
            self.git(&["diff", "--name-only", "--diff-filter=M", revisions, "--", name])
                .is_ok_and(|names| !names.is_empty())
        };
        upstream.tip.as_ref().is_some_and(|tip| differs("HEAD") && differs(&format!("HEAD...{tip}")))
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

    /// Commits all changes, if there are any.
    pub fn commit(&self, message: &str) -> Result<()> {
        self.git(&["add", "--all", "--", "."])?;
        if !self.changed()?.is_empty() {
            self.git(&["commit", "--quiet", "--message", message, "--", "."])?;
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

    /// The upstream's last known commit if that is ahead, and else this checkout's.
    pub fn newest(&self) -> Option<String> {
        let ahead =
            self.upstream().ok().filter(|upstream| self.incoming(upstream).is_ok_and(|count| count > 0));
        ahead.and_then(|upstream| upstream.tip).or_else(|| self.commit_at("HEAD"))
    }
}

impl Upstream {
    /// An error unless the remote has the branch.
    pub fn require(&self) -> Result<&Self> {
        let gone = || {
            Diagnostic::error(codes::SYNC_VANISHED, format!("the remote has no branch {self}"))
                .hint("`ctrl sync push` creates it; or switch to another branch with git")
        };
        self.tip.as_ref().map(|_| self).ok_or_else(gone)
    }
}

impl std::fmt::Display for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.remote, self.branch)
    }
}
