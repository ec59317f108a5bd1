//! Where a plugin comes from that a client's settings give as a package or an address.

use crate::syntax::document::Value;

pub(super) const NPM: &str = "npm:";

/// The text that names it, in an entry that may also hold its options.
pub(super) fn written(entry: &Value) -> Option<&str> {
    [entry, &entry[0], &entry["package"], &entry["source"]].into_iter().find_map(Value::as_str).map(str::trim)
}

/// A package's name, and what follows its `@`.
pub(super) fn name_and_version(package: &str) -> (&str, &str) {
    let at = package.match_indices('@').find(|(at, _)| *at > 0);
    at.map_or((package, ""), |(at, _)| (&package[..at], &package[at + 1..]))
}

/// Its address as `allow-source` spells one. `None` for a file, which is the project's or the user's own.
pub(super) fn address(written: &str, takes_names: bool) -> Option<String> {
    let on_github = |name: &str| without_revision(&format!("https://github.com/{name}"));
    let has_drive = written.get(1..3).is_some_and(|after| [":/", ":\\"].contains(&after));
    let variable = written.strip_prefix("{env:").and_then(|rest| rest.split_once("}/"));
    let is_in_folder =
        variable.is_some_and(|(name, _)| ["HOME", "PWD", "DIR"].iter().any(|end| name.ends_with(end)));
    if written.is_empty() || is_in_folder || written.starts_with(['.', '/', '~']) || has_drive {
        return None;
    }
    Some(match written.split_once(':') {
        Some(("file" | "builtin", _)) => return None,
        Some(("npm", package)) if !package.starts_with('@') && package.contains('/') => {
            return address(package, true);
        }
        Some(("npm", _)) => written.to_owned(),
        Some(("github", name)) => on_github(name),
        Some(("git", rest)) if !rest.starts_with("//") && !rest.contains(':') => {
            without_revision(&format!("https://{rest}"))
        }
        Some(("git", rest)) if !rest.starts_with("//") => without_revision(rest),
        Some((name, _)) if takes_names && name.contains('@') && !name.starts_with("git@") => {
            return address(name_and_version(written).1, true);
        }
        Some(_) => without_revision(written.trim_start_matches("git+")),
        None if !takes_names => return None,
        None if !written.starts_with('@') && name_and_version(written).0.contains('/') => on_github(written),
        None => format!("{NPM}{written}"),
    })
}

/// Without the `#main` or `@v1` at the end of a repository's address.
fn without_revision(address: &str) -> String {
    let address = address.split('#').next().unwrap_or_default();
    let host = address.find("://").map_or(0, |at| at + "://".len());
    let last = address[host..].rfind('/').map_or(address.len(), |at| host + at);
    address[..address[last..].find('@').map_or(address.len(), |at| last + at)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::super::address::AddressPattern;
    use super::*;

    #[test]
    fn a_plugin_is_judged_by_where_it_is_fetched_from() {
        let patterns = ["npm:@acme/*", "npm:plain", "npm:pinned@1.0.0", "https://git.example.com/acme/tools"];
        let patterns = patterns.map(|pattern| AddressPattern::of_source(pattern).unwrap());
        let rows = [
            ("@acme/a", true),
            ("npm:@acme/a@^1.2", true),
            ("plain@latest", true),
            ("pinned@1.0.0", true),
            ("./local.js", true),
            ("{env:HOME}/local.js", true),
            ("{env:URL}/far.js", false),
            ("file:///a/b.js", true),
            ("git:git.example.com/acme/tools@v1", true),
            ("a@git+https://git.example.com/acme/tools.git#main", true),
            ("pinned@2", false),
            ("pinned", false),
            ("plainer", false),
            ("@acme-evil/a", false),
            ("@acme/a@npm:evil", false),
            ("npm:@acme/a@npm:evil", false),
            ("plain@evil/repo", false),
            ("plain@https://evil.test/a.tgz", false),
            ("evil/repo", false),
            ("git:git@evil.test:acme/tools", false),
            ("https://git.example.com@evil.test", false),
            ("https://git.example.com/acme/tools@x/../../evil", false),
        ];
        for (written, expected) in rows {
            let admits = |found: String| patterns.iter().any(|known| known.admits_source(&found, "/".into()));
            assert_eq!(address(written, true).is_none_or(admits), expected, "{written}");
        }
    }
}
