//! The environment variables that change what git works on, or as whom.

use std::process::Command;

/// The variables that name one repository or a part of it. Git sets them for its hooks.
const REPOSITORY: [&str; 11] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];
/// The variables that change how a path on the command line is read.
pub(super) const PATHSPECS: [&str; 4] =
    ["GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS"];
/// The variables that can let git sign in as the user.
pub(crate) const SIGN_IN: [&str; 3] = ["GIT_ASKPASS", "GIT_CONFIG_PARAMETERS", "SSH_ASKPASS"];

/// Makes git, in this program or one that it starts, find its repository from the working folder.
pub(crate) fn forget_repository(command: &mut Command) {
    for name in REPOSITORY {
        command.env_remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_by_which_git_names_a_repository_is_listed() {
        let listed = Command::new("git").args(["rev-parse", "--local-env-vars"]).output().unwrap().stdout;
        let listed = String::from_utf8(listed).unwrap();
        // Settings are the user's wherever git runs.
        let is_setting = |name: &&str| name.starts_with("GIT_CONFIG") || name.contains("REPLACE");
        let places: Vec<_> = listed.lines().filter(|name| !is_setting(name)).collect();
        assert!(
            places.contains(&"GIT_DIR") && places.iter().all(|name| REPOSITORY.contains(name)),
            "{places:?}"
        );
    }
}
