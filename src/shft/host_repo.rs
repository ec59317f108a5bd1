//! The host's own bare repository. Every fetch and push goes through it, and no agent can write to it.

use std::process::{Command, Stdio};
use std::sync::Once;

use base64::Engine;
use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::log;
use crate::base::machine::Machine;
use crate::base::{codes, git, paths};

/// Its git settings: nothing but the token may sign in, and a stalled transfer ends.
const SETTINGS: &str =
    "[credential]\nhelper =\n[http]\nlowSpeedLimit = 100\nlowSpeedTime = 120\n[gc]\nauto = 0
[maintenance]\nauto = false\n[user]\nname = shft\nemail = shft@localhost\n";
/// The user's settings that are carried over: whose checkouts may be read, and the way through a company's network.
const CARRIED: &str = r"^(safe\.directory|http\.(.*\.)?(proxy[a-z]*|sslca(info|path)|sslbackend|sslverify))$";
/// What git prints when the network or the server fails, and not the request.
const NETWORK_TROUBLE: [&str; 14] = [
    "returned error: 5",
    "returned error: 429",
    "HTTP 5",
    "response 5",
    "Could not resolve",
    "Failed to connect",
    "Couldn't connect",
    "Connection reset",
    "connection refused",
    "timed out",
    "Empty reply",
    "early EOF",
    "unexpected disconnect",
    "too slow",
];

/// A repository to fetch from and push to. It has no `Debug`, so that the token cannot end up in a message.
pub(super) struct Remote {
    pub url: String,
    pub token: Option<String>,
}

/// A change of one ref on the remote, which holds only if the ref is as it was last seen.
pub(super) struct Update<'a> {
    pub name: String,
    pub from: Option<&'a str>,
    pub to: &'a str,
}

/// A path in a commit.
#[derive(Clone)]
pub(super) struct TreeEntry {
    pub mode: String,
    pub hash: String,
    pub path: String,
}

impl TreeEntry {
    pub const SUBMODULE: &str = "160000";

    pub fn is_absent(&self) -> bool {
        self.mode == "000000"
    }
}

pub(super) struct HostRepo<'a> {
    pub machine: &'a Machine,
    /// Removed with this value.
    _folder: tempfile::TempDir,
    pub path: Utf8PathBuf,
    /// The user's.
    checkout: Utf8PathBuf,
    seeded: Once,
}

impl<'a> HostRepo<'a> {
    pub fn create(machine: &'a Machine, parent: &Utf8Path, checkout: &Utf8Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("host-").tempdir_in(parent)?;
        let (path, checkout) = (paths::utf8(folder.path().to_owned())?, checkout.to_owned());
        let host_repo = Self { machine, path, checkout, _folder: folder, seeded: Once::new() };
        let format = host_repo.in_checkout(&["config", "--local", "extensions.objectFormat"]).ok();
        let format = format.map(|format| format!("--object-format={format}"));
        fs_err::write(host_repo.path.join(".gitconfig"), SETTINGS)?;
        let init = ["init", "--quiet", "--bare", "--template="].into_iter().chain(format.as_deref());
        host_repo.git(&init.collect::<Vec<_>>())?;
        // Asked here, where no setting of the checkout's own is in effect.
        let carried = git::output(machine, &host_repo.path, &["config", "-z", "--get-regexp", CARRIED]);
        for (name, value) in
            carried.unwrap_or_default().split('\0').filter_map(|entry| entry.split_once('\n'))
        {
            let value = value.strip_prefix("~/").map_or(value.into(), |inside| machine.home.join(inside));
            host_repo.git(&["config", "--global", "--add", "--", name, value.as_str()])?;
        }
        Ok(host_repo)
    }

    /// The rest of the user's configuration is not read: it could rewrite an address to one that their SSH key opens.
    fn command(&self, args: &[&str], remote: Option<&Remote>) -> Command {
        let mut git = git::command(self.machine, &self.path);
        for name in git::variables::SIGN_IN.into_iter().chain(["GIT_CONFIG_COUNT", "XDG_CONFIG_HOME"]) {
            git.env_remove(name);
        }
        if let Some(Remote { url, token: Some(token) }) = remote {
            let login = base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
            let url = url.replace('\'', "%27");
            // In the environment, since other users can read a command line.
            git.env(
                "GIT_CONFIG_PARAMETERS",
                format!("'http.{url}.extraHeader=Authorization: Basic {login}'"),
            );
        }
        // With this home there is no ~/.netrc either.
        git.env("HOME", &self.path).env("GIT_CONFIG_GLOBAL", self.path.join(".gitconfig"));
        git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_LFS_SKIP_SMUDGE", "1"), ("LC_ALL", "C")]).args(args);
        git
    }

    /// Git in the user's checkout, with their configuration.
    fn in_checkout(&self, args: &[&str]) -> Result<String> {
        git::output(self.machine, &self.checkout, args)
    }

    /// Git in a clone that no agent has had.
    pub fn in_clone(&self, clone: &Utf8Path, args: &[&str]) -> Result<String> {
        git::run(self.command(args, None).current_dir(clone), args.first().copied().unwrap_or_default())
    }

    pub fn file_at(&self, commit: &str, name: &str) -> Result<Option<Vec<u8>>> {
        git::file_at(self.command(&[], None), &format!("{commit}:{name}"))
    }

    pub fn run(&self, args: &[&str], remote: Option<&Remote>) -> Result<String> {
        git::run(&mut self.command(args, remote), args.first().copied().unwrap_or_default()).map_err(
            |problem| {
                let is_online = remote.is_some_and(|remote| remote.token.is_some());
                let is_passing =
                    is_online && NETWORK_TROUBLE.iter().any(|sign| problem.message.contains(sign));
                if is_passing {
                    Diagnostic::error(codes::GITHUB_UNREACHABLE, problem.message)
                } else {
                    problem
                }
            },
        )
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        self.run(args, None)
    }

    pub fn fetch(&self, remote: &Remote, refspec: &str) -> Result<()> {
        let args = ["fetch", "--quiet", "--prune", "--update-shallow", "--", &remote.url, refspec];
        self.run(&args, Some(remote)).map(drop)
    }

    /// Brings a branch under the same name, with its tags, and gives its tip.
    pub fn fetch_branch(&self, remote: &Remote, branch: &str) -> Result<String> {
        let name = format!("refs/heads/{branch}");
        let refspec = format!("+{name}:{name}");
        if remote.url == self.checkout && self.is_checkout_partial() {
            // It cannot serve the files of old commits. A diff makes it download those of the tip in one go.
            let empty = self.git(&["mktree"])?;
            self.in_checkout(&["diff-tree", "-r", "--shortstat", &empty, &name])?;
            self.git(&["fetch", "--quiet", "--depth=1", "--", &remote.url, &refspec])?;
        } else {
            self.fetch(remote, &refspec)?;
        }
        self.git(&["rev-parse", "--verify", &name])
    }

    fn is_checkout_partial(&self) -> bool {
        self.in_checkout(&["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"])
            .is_ok()
    }

    /// Takes what the checkout has, so that the first fetch need not download it. A shallow one gives nothing.
    pub fn seed(&self) {
        self.seeded.call_once(|| {
            if !self.is_checkout_partial() {
                let _ = self.git(&[
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--",
                    self.checkout.as_str(),
                    "HEAD:refs/seed",
                ]);
            }
        });
    }

    /// Stores a file's text, and gives its hash.
    pub fn store(&self, text: &str) -> Result<String> {
        git::run_with(self.command(&["hash-object", "-w", "--stdin"], None), "hash-object", text)
    }

    /// Makes a commit on top of `parent` that changes these files.
    pub fn commit_on(&self, parent: &str, files: &[TreeEntry], message: &str) -> Result<String> {
        self.git(&["read-tree", parent])?;
        let entry = |TreeEntry { mode, hash, path }: &TreeEntry| format!("{mode} {hash}\t{path}\0");
        let update = self.command(&["update-index", "-z", "--index-info"], None);
        git::run_with(update, "update-index", &files.iter().map(entry).collect::<String>())?;
        self.git(&["commit-tree", "-p", parent, "-m", message, &self.git(&["write-tree"])?])
    }

    /// Each file that differs between two commits, as it is in the first and in the second.
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<[TreeEntry; 2]>> {
        let listed = self.git(&["diff-tree", "-r", "-z", from, to])?;
        let fields: Vec<_> = listed.split('\0').collect();
        let change = |[about, path]: &[&str; 2]| {
            // `:MODE MODE HASH HASH STATUS`
            let about: Vec<_> = about.trim_start_matches(':').split(' ').collect();
            let word = |index: usize| about.get(index).copied().unwrap_or_default().to_owned();
            [0, 1].map(|side| TreeEntry { mode: word(side), hash: word(side + 2), path: (*path).to_owned() })
        };
        Ok(fields.as_chunks().0.iter().map(change).collect())
    }

    /// `name`, or else the first of `name-2`, `name-3`… that the remote has no branch of.
    pub fn free_branch(&self, remote: &Remote, name: &str) -> Result<String> {
        let pattern = format!("refs/heads/{name}*");
        let listed = self.run(&["ls-remote", "--heads", "--", &remote.url, &pattern], Some(remote))?;
        let is_free =
            |name: &String| !listed.lines().any(|line| line.ends_with(&format!("\trefs/heads/{name}")));
        let mut names =
            std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}-{number}")));
        Ok(names.find(is_free).unwrap_or_default())
    }

    /// All of the updates, or none.
    pub fn push(&self, remote: &Remote, updates: &[Update]) -> Result<()> {
        let lease = |update: &Update| {
            format!("--force-with-lease={}:{}", update.name, update.from.unwrap_or_default())
        };
        let leases: Vec<_> = updates.iter().map(lease).collect();
        let refspecs: Vec<_> =
            updates.iter().map(|update| format!("{}:{}", update.to, update.name)).collect();
        let mut args = vec!["push", "--quiet", "--atomic"];
        args.extend(leases.iter().map(String::as_str).chain(["--", &remote.url]));
        args.extend(refspecs.iter().map(String::as_str));
        self.run(&args, Some(remote)).map(drop)
    }

    /// Makes a clone that shares no file with this repository, on a new branch at `commit`.
    pub fn clone_to(&self, clone: &Utf8Path, branch: &str, commit: &str, settings: &[String]) -> Result<()> {
        self.git(&["update-ref", &format!("refs/heads/{branch}"), commit])?;
        let mut args = vec!["clone", "--quiet", "--no-local", "--template=", "--branch", branch];
        args.extend(settings.iter().flat_map(|setting| ["--config", setting]));
        args.extend(["--", self.path.as_str(), clone.as_str()]);
        self.git(&args).map(drop)
    }

    /// Takes in the commits of a bundle that an agent made, and gives the tip of `name` in it.
    pub fn receive(&self, bundle: &Utf8Path, name: &str) -> Result<String> {
        let refspec = format!("+{name}:refs/received");
        let fetch = [
            "-c",
            "fetch.fsckObjects=true",
            "fetch",
            "--quiet",
            "--no-tags",
            "--",
            bundle.as_str(),
            &refspec,
        ];
        git::run(&mut self.command(&fetch, None), "fetch")?;
        self.git(&["rev-parse", "--verify", "refs/received^{commit}"])
    }

    /// Whether any file, name or message that `tip` adds to `base` holds what `finder` looks for.
    pub fn holds_any(&self, base: &str, tip: &str, finder: &aho_corasick::AhoCorasick) -> Result<bool> {
        let list = ["rev-list", "--objects", "--no-object-names", tip, "--not", base];
        let mut list = log::command(&mut self.command(&list, None)).stdout(Stdio::piped()).spawn()?;
        let names = list.stdout.take().map_or_else(Stdio::null, Stdio::from);
        let mut read = log::command(&mut self.command(&["cat-file", "--batch"], None))
            .stdin(names)
            .stdout(Stdio::piped())
            .spawn()?;
        let found =
            read.stdout.take().and_then(|objects| finder.stream_find_iter(objects).next()).transpose()?;
        let is_whole = [list.wait()?, read.wait()?].iter().all(|status| status.success());
        if found.is_none() && !is_whole {
            return Err(Diagnostic::error(codes::GIT, "git could not read the agent's commits"));
        }
        Ok(found.is_some())
    }
}
