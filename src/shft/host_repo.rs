//! The host's own bare repository. Every fetch and push goes through it, and no agent can write to it.

use std::process::{Command, Stdio};
use std::sync::Once;

use base64::Engine;
use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::log;
use crate::base::machine::Machine;
use crate::base::{codes, git, paths};

/// Nothing but the token may sign in, and a stalled transfer ends.
const SETTINGS: [(&str, &str); 7] = [
    ("credential.helper", ""),
    ("http.lowSpeedLimit", "100"),
    ("http.lowSpeedTime", "120"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("user.name", "shft"),
    ("user.email", "shft@localhost"),
];

/// It has no `Debug`, so that the token cannot end up in a message.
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

pub(super) struct HostRepo<'a> {
    machine: &'a Machine,
    /// Removed with this value.
    _folder: tempfile::TempDir,
    path: Utf8PathBuf,
    seeded: Once,
}

impl<'a> HostRepo<'a> {
    pub fn create(machine: &'a Machine, parent: &Utf8Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("depot-").tempdir_in(parent)?;
        let host_repo = Self {
            machine,
            path: paths::utf8(folder.path().to_owned())?,
            _folder: folder,
            seeded: Once::new(),
        };
        host_repo.git(&["init", "--quiet", "--bare", "--template="])?;
        Ok(host_repo)
    }

    /// The user's own configuration could rewrite an address to one that their SSH key opens, so it is not read.
    fn command(&self, args: &[&str], remote: Option<&Remote>) -> Command {
        let mut git = git::command(self.machine, &self.path);
        let header = remote.and_then(|remote| {
            let login = format!("x-access-token:{}", remote.token.as_ref()?);
            let header =
                format!("Authorization: Basic {}", base64::engine::general_purpose::STANDARD.encode(login));
            Some((format!("http.{}.extraHeader", remote.url), header))
        });
        // In the environment, since other users can read a command line.
        let settings: Vec<_> = SETTINGS
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into_iter()
            .chain(header)
            .collect();
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (name, value)) in settings.into_iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), name).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        for name in git::variables::SIGN_IN {
            git.env_remove(name);
        }
        // With no home there is no ~/.netrc either.
        git.env("HOME", &self.path).env("GIT_CONFIG_GLOBAL", self.path.join("no-config"));
        git.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C").args(args);
        git
    }

    pub fn file_at(&self, commit: &str, name: &str) -> Result<Option<Vec<u8>>> {
        git::file_at(self.command(&[], None), &format!("{commit}:{name}"))
    }

    fn run(&self, args: &[&str], remote: Option<&Remote>) -> Result<String> {
        git::run(&mut self.command(args, remote), args.first().copied().unwrap_or_default())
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
        self.fetch(remote, &format!("+{name}:{name}"))?;
        self.git(&["rev-parse", "--verify", &name])
    }

    /// Takes what the checkout has, so that the first fetch need not download it. A shallow one gives nothing.
    pub fn seed(&self, checkout: &Utf8Path) {
        self.seeded.call_once(|| {
            let _ = self.git(&["fetch", "--quiet", "--no-tags", "--", checkout.as_str(), "HEAD:refs/seed"]);
        });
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

    /// Whether any file, name or message that `tip` adds to `base` holds one of `values`.
    pub fn holds_any(&self, base: &str, tip: &str, values: &[String]) -> Result<bool> {
        let list = ["rev-list", "--objects", "--no-object-names", tip, "--not", base];
        let mut list = log::command(&mut self.command(&list, None)).stdout(Stdio::piped()).spawn()?;
        let names = list.stdout.take().map_or_else(Stdio::null, Stdio::from);
        let mut read = log::command(&mut self.command(&["cat-file", "--batch"], None))
            .stdin(names)
            .stdout(Stdio::piped())
            .spawn()?;
        let finder = aho_corasick::AhoCorasick::new(values).map_err(std::io::Error::other)?;
        let found =
            read.stdout.take().and_then(|objects| finder.stream_find_iter(objects).next()).transpose()?;
        let is_whole = [list.wait()?, read.wait()?].iter().all(|status| status.success());
        if found.is_none() && !is_whole {
            return Err(Diagnostic::error(codes::GIT, "git could not read the agent's commits"));
        }
        Ok(found.is_some())
    }
}
