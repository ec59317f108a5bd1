//! The built-in clients' files.

use std::sync::Arc;

use crate::base::diagnostic::SourceText;
use crate::syntax::kdl::{Node, plain};

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../clients/", $name, ".kdl")))),*] };
}

/// Where two clients would write the same file, the earlier one decides its form.
const FILES: &[(&str, &str)] =
    embedded!("claude" "codex" "gemini" "copilot" "opencode" "cursor" "antigravity" "windsurf" "cline");

pub(crate) fn names<'a>() -> impl Iterator<Item = &'a str> {
    FILES.iter().map(|(name, _)| *name)
}

/// The `client` node of the built-in client `name`.
pub(crate) fn node(name: &str) -> Option<Node> {
    plain::read(&Arc::new(file(name)?))?.pop()
}

fn file(name: &str) -> Option<SourceText> {
    let (_, text) = FILES.iter().find(|(builtin, _)| *builtin == name)?;
    let name = format!("clients/{name}.kdl");
    Some(SourceText { path: name.as_str().into(), name, text: text.replace('\r', "") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_a_valid_client() {
        for name in names() {
            let mut problems = Vec::new();
            crate::syntax::kdl::parse(
                file(name).expect("listed"),
                crate::engine::fanout::SPECS,
                &mut problems,
            );
            assert!(problems.is_empty(), "{problems:?}");
            assert_eq!(node(name).expect("plain").arg(0), name);
        }
    }
}
