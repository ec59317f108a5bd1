//! Which repository is meant.

use std::fmt;
use std::str::FromStr;

use camino::Utf8Path;

use super::app::API_URL;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, git};

#[derive(Clone)]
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
        let origin = || {
            let url = git::output(machine, folder, &["remote", "get-url", "origin"]).ok()?;
            remote(&url)
                .filter(|(found, _)| found.eq_ignore_ascii_case(host))
                .map(|(_, repository)| repository)
        };
        named.or_else(|| machine.var("GITHUB_REPOSITORY")?.parse().ok()).or_else(origin).ok_or_else(|| {
            Diagnostic::error(codes::GITHUB_SETTINGS, format!("`origin` is not a repository on {host}"))
                .hint(format!("pass --repo OWNER/NAME, or set {API_URL}"))
        })
    }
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
