//! The built-in clients: one for each `clients/NAME.kdl`.

use crate::syntax::kdl::Node;
use crate::syntax::kdl::builtin::{FILES, File};

fn files() -> impl Iterator<Item = (&'static str, &'static File)> {
    let name = |file: &File| file.path.strip_prefix("clients/")?.strip_suffix(".kdl");
    FILES.iter().filter_map(move |file| Some((name(file).filter(|name| !name.contains('/'))?, file)))
}

fn file(name: &str) -> Option<&'static File> {
    files().find(|(builtin, _)| *builtin == name).map(|(_, file)| file)
}

/// In the order of their `rank`. Where two clients would write the same file, the earlier one decides its form.
pub(crate) fn names<'a>() -> impl Iterator<Item = &'a str> {
    static NAMES: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
        let mut names: Vec<_> = files().map(|(name, _)| name).collect();
        names.sort_by_cached_key(|name| rank(name).unwrap_or(u64::MAX));
        names
    });
    NAMES.iter().map(|name| -> &'a str { name })
}

pub(crate) fn rank(name: &str) -> Option<u64> {
    file(name)?.property("rank")?.as_u64()
}

/// The `client` node of the built-in client `name`.
pub(crate) fn node(name: &str) -> Option<Node> {
    file(name)?.nodes().pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_a_valid_client() {
        for (name, file) in files() {
            let mut problems = Vec::new();
            crate::syntax::kdl::parse(file.source(), crate::engine::fanout::SPECS, &mut problems);
            assert!(problems.is_empty(), "{problems:?}");
            assert_eq!(node(name).expect("listed").arg(0), name);
        }
    }

    #[test]
    fn each_client_has_a_rank_of_its_own() {
        let ranks: Vec<_> = names().map(|name| rank(name).expect(name)).collect();
        assert!(ranks.len() > 1 && ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
    }
}
