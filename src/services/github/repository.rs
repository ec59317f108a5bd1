//! Which repository is meant.

use std::fmt;
use std::str::FromStr;

use camino::Utf8Path;

use super::app::API_URL;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git, log};
use crate::services::proxy::is_loopback;

#[derive(Clone, PartialEq)]
pub(crate) struct Repository {
    pub(super) owner: String,
    pub(super) name: String,
}

impl FromStr for Repository {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match text.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err("expected OWNER/NAME"),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

impl Repository {
    /// The one that is `named`, else the workflow's, else the one that `origin` names in `folder`.
    ///
    /// An `origin` on another host is refused, since its name would mean someone else's on this one.
    pub(super) fn choose(
        named: Option<Self>,
        machine: &Machine,
        folder: &Utf8Path,
        host: &str,
    ) -> Result<Self> {
        let origin = || Self::of_remote(machine, folder, "origin", host);
        named.or_else(|| machine.var("GITHUB_REPOSITORY")?.parse().ok()).or_else(origin).ok_or_else(|| {
            Diagnostic::error(codes::GITHUB_SETTINGS, format!("`origin` is not a repository on {host}"))
                .hint(format!("pass --repo OWNER/NAME, or set {API_URL}"))
        })
    }

    /// The one that `origin` names, before or after `insteadOf`.
    pub(super) fn of_origin(machine: &Machine, folder: &Utf8Path, host: &str) -> Result<Self> {
        let as_written = || {
            let url = git::output(machine, folder, &["config", "--get", "remote.origin.url"]).ok()?;
            // An API on loopback is a tunnel or a stand-in, whose name says nothing of the host behind it.
            if is_loopback(host) {
                return git::repository_name(&url)?.parse().ok();
            }
            remote(&url)
                .filter(|(found, _)| found.eq_ignore_ascii_case(host))
                .map(|(_, repository)| repository)
        };
        as_written().or_else(|| Self::of_remote(machine, folder, "origin", host)).ok_or_else(|| {
            Diagnostic::error(codes::GITHUB_SETTINGS, format!("`origin` is not a repository on {host}"))
                .hint(format!("for Enterprise Server, set GH_HOST or {API_URL}"))
        })
    }

    /// The one on `host` that a remote stands for, given by its name or its address.
    pub(super) fn of_remote(machine: &Machine, folder: &Utf8Path, name: &str, host: &str) -> Option<Self> {
        let url = address(machine, folder, name)?;
        let (found, repository) = remote(&url)?;
        // GitHub also serves SSH on the port of HTTPS, under this prefix.
        let is_host = |found: &str| found.to_lowercase().trim_start_matches("ssh.") == host.to_lowercase();
        let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
        (is_host(found) || (is_ssh && ssh_host(machine, found).is_some_and(|real| is_host(&real))))
            .then_some(repository)
    }
}

/// With `insteadOf` applied. This asks no server.
pub(super) fn address(machine: &Machine, folder: &Utf8Path, remote: &str) -> Option<String> {
    git::output(machine, folder, &["ls-remote", "--get-url", "--", remote]).ok()
}

/// The host that an alias in the user's SSH configuration stands for. ssh prints it without connecting.
fn ssh_host(machine: &Machine, alias: &str) -> Option<String> {
    let mut ssh = machine.command("ssh");
    // ssh finds its file by the account, where everything else goes by `HOME`.
    let config = machine.in_home(".ssh/config");
    if config.is_file() {
        ssh.arg("-F").arg(config);
    }
    let settings = log::command(ssh.args(["-G", "--", alias])).output().ok()?.stdout;
    String::from_utf8_lossy(&settings)
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))
        .map(str::to_owned)
}

/// Reads `scheme://user@host:port/OWNER/NAME.git` and `user@host:OWNER/NAME`.
fn remote(url: &str) -> Option<(&str, Repository)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some((host, path.trim_matches('/').trim_end_matches(".git").parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_are_read_in_each_of_their_forms() {
        for url in
            ["https://me:pw@example.com/a/b.git/", "ssh://git@example.com:22/a/b", "git@example.com:a/b.git"]
        {
            let (host, Repository { owner, name }) = remote(url).unwrap();
            assert_eq!([host, &owner, &name], ["example.com", "a", "b"], "{url}");
        }
        assert!(["", "/srv/a/b", "https://example.com/a/b/c"].iter().all(|url| remote(url).is_none()));
    }
}
