//! What a typed address means: a repository, or a folder or file of one as a forge shows it in the browser.

use percent_encoding::percent_decode_str;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::is_literal_secret;
use crate::engine::fanout::SKILL;
use crate::engine::source::git::{Address, Remotes};
use crate::engine::workspace::Workspace;

/// What follows the repository in such an address, on GitLab, Gitea, GitHub and Bitbucket.
const MARKS: [&str; 8] =
    ["/-/tree/", "/-/blob/", "/src/branch/", "/src/tag/", "/src/commit/", "/tree/", "/blob/", "/src/"];

/// A repository's URL, and the ref and path that follow it, which nothing in the address keeps apart.
fn split(url: &str) -> Option<(&str, Option<String>)> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
    let page = url.split(['?', '#']).next()?.trim_end_matches('/');
    // The host, the owner and the name come first.
    let start = rest.match_indices('/').nth(2).map_or(url.len(), |(at, _)| url.len() - rest.len() + at);
    let marked = MARKS.iter().filter_map(|mark| Some((start + page.get(start..)?.find(mark)?, mark)));
    Some(match marked.min_by_key(|(at, _)| *at).filter(|_| !page.ends_with(".git")) {
        Some((at, mark)) => {
            (&page[..at], Some(percent_decode_str(&page[at + mark.len()..]).decode_utf8_lossy().into_owned()))
        }
        None => (page, None),
    })
}

/// The page that an address means which lacks its scheme, as an address bar shows it, or is that of a raw file.
fn with_scheme(typed: &str) -> Option<String> {
    let (host, rest) = typed.strip_prefix("https://").unwrap_or(typed).split_once('/')?;
    if host == "raw.githubusercontent.com" {
        let [owner, name, file] = rest.splitn(3, '/').collect::<Vec<_>>()[..] else { return None };
        let file =
            ["refs/heads/", "refs/tags/"].iter().find_map(|start| file.strip_prefix(start)).unwrap_or(file);
        return Some(format!("https://github.com/{owner}/{name}/blob/{file}"));
    }
    let is_host = host.contains('.') && host.starts_with(char::is_alphanumeric) && !host.contains([':', '@']);
    (is_host && rest.contains('/')).then(|| format!("https://{host}/{rest}"))
}

/// The URL as the manifest should hold it.
fn url(typed: &str, Workspace { machine, scope, .. }: &Workspace) -> Result<String> {
    let address = Address::of_url(typed);
    address.check()?;
    if is_literal_secret("", typed) {
        return Err(Diagnostic::error(
            codes::SOURCE_ADDRESS,
            "this URL holds a secret, which the manifest would commit",
        )
        .hint("leave it out, and let git's credential helper supply it"));
    }
    let path = machine.absolute(typed);
    Ok(match super::github_url(typed) {
        Some(url) if !path.exists() => url,
        _ if let Some(url) = with_scheme(typed).filter(|_| !path.exists()) => url,
        _ if address.url(machine, &machine.cwd) != path => typed.to_owned(),
        _ if scope.is_project => pathdiff::diff_paths(&path, &scope.root)
            .map_or(path.to_string(), |path| path.display().to_string()),
        _ => machine.abbreviate(&path),
    })
}

/// The repository and ref that a typed URL means, and the folder that it shows.
pub(crate) fn of_typed(typed: &str, workspace: &Workspace) -> Result<(Address, Option<String>)> {
    let (url, remotes) = (&url(typed, workspace)?, Remotes::new(&workspace.machine, &workspace.scope));
    let Some((repository, rest)) = split(url) else { return Ok((Address::of_url(url), None)) };
    let Some(rest) = rest else { return Ok((Address::of_url(repository), None)) };
    let address = Address::of_url(&format!("{repository}.git"));
    address.check()?;
    let (refs, default) = remotes.refs(&super::name_for(&address.git), &address.git)?;
    let starts = |name: &&String| {
        rest.strip_prefix(*name).is_some_and(|path| path.is_empty() || path.starts_with('/'))
    };
    let first = rest.split('/').next().unwrap_or_default();
    let reference = refs.iter().filter(starts).max_by_key(|name| name.len()).map_or(first, String::as_str);
    let folder = rest[reference.len()..].trim_end_matches(SKILL).trim_matches('/');
    let reference =
        Some(reference.to_owned()).filter(|name| name != "HEAD" && Some(name) != default.as_ref());
    Ok((Address { reference, ..address }, (!folder.is_empty()).then(|| folder.to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_no_scheme_and_may_be_that_of_a_raw_file() {
        for (typed, page) in [
            ("h.org/o/r/tree/main", Some("https://h.org/o/r/tree/main")),
            (
                "https://raw.githubusercontent.com/o/r/refs/heads/main/a/SKILL.md",
                Some("https://github.com/o/r/blob/main/a/SKILL.md"),
            ),
            ("../o/r", None),
            ("git@h.org:o/g/r.git", None),
            ("file:///a.b/o/r", None),
        ] {
            assert_eq!(with_scheme(typed).as_deref(), page);
        }
    }

    #[test]
    fn the_repository_ends_where_the_forge_starts_its_pages() {
        for (url, repository, rest) in [
            ("https://h/o/r/tree/main/a%20b?tab=x#top", "https://h/o/r", Some("main/a b")),
            (
                "https://h/group/sub/r/-/blob/v1/tree/SKILL.md",
                "https://h/group/sub/r",
                Some("v1/tree/SKILL.md"),
            ),
            ("https://h/o/r/src/branch/main/a", "https://h/o/r", Some("main/a")),
            ("https://h/tree/src/#readme", "https://h/tree/src", None),
            ("https://h/a/b/src/r.git", "https://h/a/b/src/r.git", None),
        ] {
            assert_eq!(split(url), Some((repository, rest.map(str::to_owned))));
        }
    }
}
