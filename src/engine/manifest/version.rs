//! `requires-ctrl`: the oldest ctrl that a file works with.

use semver::Version;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::syntax::kdl::{Node, Spec};

pub(super) const SPEC: Spec = Spec::new("requires-ctrl", r#"requires-ctrl "0.1.0""#).args(1, 1);

const RUNNING: &str = env!("CARGO_PKG_VERSION");

pub(super) fn check(node: &Node) -> Result<()> {
    let written = node.arg(0).trim_start_matches(['>', '=', 'v', ' ']);
    let least = ["", ".0", ".0.0"].iter().find_map(|zeros| Version::parse(&format!("{written}{zeros}")).ok());
    let problem = match least {
        None => Diagnostic::error(codes::MANIFEST_VALUE, "that is not a version")
            .hint(format!("for example: {}", SPEC.example)),
        Some(least) if Version::parse(RUNNING).is_ok_and(|running| running < least) => {
            let message =
                format!("{} needs ctrl {least} or later, and this is {RUNNING}", node.origin.file.name);
            Diagnostic::error(codes::MANIFEST_TOO_NEW, message).hint("install a newer ctrl")
        }
        Some(_) => return Ok(()),
    };
    Err(problem.at(&node.origin))
}

/// Checks the top of a file. If it is for a later ctrl, that is its only problem: the rest may be no mistakes.
pub(super) fn check_file(nodes: &[Node]) -> Result<()> {
    nodes.iter().filter(|node| node.name == SPEC.name).try_for_each(check)
}
