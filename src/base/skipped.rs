//! The names that a search or a copy passes over, because a tool made them and can make them again.

/// Why a file or folder is not the user's own work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skipped {
    /// Git's data.
    Git,
    /// Packages that a package manager installed.
    Installed,
    /// Other people's code, which may be committed.
    Vendored,
    /// A build's output.
    Built,
    /// What a system or an interpreter leaves lying in a folder.
    Litter,
}

const NAMES: [(&str, Skipped); 8] = [
    (".git", Skipped::Git),
    ("node_modules", Skipped::Installed),
    (".venv", Skipped::Installed),
    ("vendor", Skipped::Vendored),
    ("target", Skipped::Built),
    (".DS_Store", Skipped::Litter),
    ("__pycache__", Skipped::Litter),
    ("Thumbs.db", Skipped::Litter),
];

/// The names of these kinds.
pub(crate) fn names(kinds: &[Skipped]) -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().filter(|(_, kind)| kinds.contains(kind)).map(|(name, _)| name)
}

/// Whether the last name of a path is of one of these kinds.
pub(crate) fn is_any(path: impl AsRef<std::path::Path>, kinds: &[Skipped]) -> bool {
    path.as_ref().file_name().is_some_and(|own| names(kinds).any(|name| own == name))
}

/// The hidden folders that hold a project's own work, each with how many levels of it do.
pub(crate) const OWN_HIDDEN: [(&str, usize); 10] = [
    (".github", 1),
    (".github/workflows", 4),
    (".github/actions", 4),
    (".github/scripts", 4),
    (".gitlab", 4),
    (".circleci", 4),
    (".buildkite", 4),
    (".ci", 4),
    (".devcontainer", 4),
    (".storybook", 4),
];

/// Whether a folder, spelled from the project's top, is or lies in any other hidden one, which some tool keeps.
pub(crate) fn is_of_a_tool(folder: &str) -> bool {
    let folder = camino::Utf8Path::new(folder);
    let below = |(own, levels)| folder.strip_prefix(own).ok().filter(|rest| rest.iter().count() < levels);
    OWN_HIDDEN.into_iter().find_map(below).unwrap_or(folder).iter().any(|name| name.starts_with('.'))
}
