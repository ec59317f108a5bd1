//! Compares two `deny` rules by what they deny.

use crate::engine::fanout::Permission;
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Rule, Subject};
use crate::syntax::markdown::text::matches_wildcard;

/// Whether the rule `found` denies all that `wanted` does.
pub(super) fn covers(found: &str, wanted: &str, in_project: bool) -> bool {
    let permissions = [found, wanted].map(|rule| Permission::parse("deny", rule));
    let [own, its] = [0, 1].map(|at| Rule::new(&permissions[at], "", in_project));
    matches_wildcard(&own.tool, &its.tool)
        && match (&own.subject, &its.subject) {
            (Subject::Tool, _) => true,
            (Subject::Command(own), Subject::Command(its)) => {
                matches_wildcard(own, its) || own.strip_suffix(" *") == Some(its)
            }
            (Subject::Path(own), Subject::Path(its)) => !own.is_exception && covers_path(own, its),
            (Subject::Domain(own), Subject::Domain(its)) => matches_wildcard(own, its),
            _ => found == wanted,
        }
}

fn covers_path(own: &PathPattern, its: &PathPattern) -> bool {
    let is_everywhere = own.anchor == Anchor::Root && own.at_any_depth;
    let (outer, inner) = (Vec::from_iter(own.glob.split('/')), Vec::from_iter(its.glob.split('/')));
    let starts = |names: &[&str]| {
        outer.len() <= names.len()
            && outer.iter().zip(names).all(|(pattern, name)| matches_wildcard(pattern, name))
    };
    (own.anchor == its.anchor || is_everywhere)
        && if own.at_any_depth || own.glob == "**" {
            (0..inner.len()).any(|at| starts(&inner[at..]))
        } else {
            !its.at_any_depth && starts(&inner)
        }
}

/// Whether `found` is a rule that takes some of what `wanted` denies back out.
pub(super) fn excepts(found: &str, wanted: &str, in_project: bool) -> bool {
    let Some((tool, rest)) = found.split_once("(!") else { return false };
    let plain = format!("{tool}({rest}");
    let bare = format!("{tool}({}", rest.rsplit('/').next().unwrap_or(rest));
    [plain, bare].iter().any(|found| covers(found, wanted, in_project) || covers(wanted, found, in_project))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_met_by_one_that_denies_no_less() {
        let rows = [
            ("Read(./.env)", "Read(.env)", true),
            ("Read(**/.env)", "Read(.env)", true),
            ("Read(.env*)", "Read(.env)", true),
            ("Read", "Read(.env)", true),
            ("Read(/.env)", "Read(.env)", false),
            ("Read(.env.*)", "Read(.env)", false),
            ("Read(a/.env)", "Read(.env)", false),
            ("Read(!.env)", "Read(.env)", false),
            ("Edit(.env)", "Read(.env)", false),
            ("Bash(git push:*)", "Bash(git push --force *)", true),
            ("Bash(git push)", "Bash(git push *)", false),
        ];
        for (found, wanted, expected) in rows {
            assert_eq!(covers(found, wanted, true), expected, "{found}");
        }
    }
}
