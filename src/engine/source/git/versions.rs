//! Tags as versions, and ranges of them as npm spells those.

use semver::{Version, VersionReq};

/// The version that a tag such as `v6.1.0` names. `v6` and `v6.1` count as their first release.
pub(crate) fn of_tag(tag: &str) -> Option<Version> {
    let number = tag.strip_prefix('v').unwrap_or(tag);
    ["", ".0", ".0.0"].iter().find_map(|rest| Version::parse(&format!("{number}{rest}")).ok())
}

/// The alternatives of a range.
pub(super) fn range(text: &str) -> Option<Vec<VersionReq>> {
    let alternative = |text: &str| {
        let text = text.split_once(" - ").map_or(text.to_owned(), |(from, to)| format!(">={from} <={to}"));
        let (mut comparisons, mut operator) = (Vec::new(), "");
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let number = word.trim_start_matches(['^', '~', '<', '>', '=']);
            if number.len() < word.len() {
                operator = &word[..word.len() - number.len()];
            }
            if !number.is_empty() {
                // The library would take a bare version for `^`.
                let is_exact = operator.is_empty() && !number.contains(['*', 'x']);
                let operator = if is_exact { "=" } else { std::mem::take(&mut operator) };
                comparisons.push(format!("{operator}{}", number.trim_start_matches('v')));
            }
        }
        VersionReq::parse(&comparisons.join(", ")).ok().filter(|_| operator.is_empty())
    };
    text.split("||").map(alternative).collect()
}

/// Whether a tag names a version in a range.
pub(crate) fn admits(text: &str, tag: &str) -> bool {
    range(text).zip(of_tag(tag)).is_some_and(|(any, version)| any.iter().any(|range| range.matches(&version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_do_in_npm() {
        for (range, inside, outside) in [
            ("^6", "v6.2.0", "v7.0.0"),
            ("^6", "6.0.1", "v6.3.0-rc.1"),
            ("~1.2", "v1.2.9", "v1.3.0"),
            ("1.2.0", "v1.2", "v1.2.1"),
            ("v1", "v1.9.0", "v2"),
            (">= 2 <4", "v3.1.0", "v4.0.0"),
            ("1.x || 3.x", "v3.0.0", "v2.0.0"),
            ("1.2 - 2", "v2.9.0", "v1.1.0"),
            ("*", "v0.1.0", "latest"),
        ] {
            assert!(admits(range, inside) && !admits(range, outside), "{range}");
        }
        assert!(["", "main", "^", "1 >"].into_iter().all(|text| range(text).is_none()));
    }
}
