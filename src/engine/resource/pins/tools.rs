//! All that ctrl knows of each package manager: its files, and what each of its versions makes of a pin.

use super::spelling::{DAY, MINUTE, Spelling};
use super::version::{FIRST, Version, Versions, between, version};
use crate::syntax::document::Format;

pub(super) type Key = &'static [&'static str];

pub(crate) struct Tool {
    pub name: &'static str,
    /// The commands that read its files.
    pub(super) programs: &'static [&'static str],
    pub(super) registry: Registry,
    /// The first version that obeys a pin.
    pub since: Version,
    pub(super) spelling: Spelling,
    /// In a project it runs as the version that the project declares, whichever is installed.
    pub follows_project: bool,
    pub(super) exemptions: Option<Exemptions>,
    /// All of those at home are written. Of a project's, the first that exists is, or else the first.
    pub(super) files: &'static [File],
    pub(super) search: Search,
    /// Variables that win over its files.
    pub overridden_by: &'static [&'static str],
    /// Keys that win over the pin, from the same file.
    pub(super) overriding_keys: &'static [Key],
    /// Where another index is named, if the tool installs nothing from one that gives no upload times.
    pub(super) index_keys: &'static [Key],
    pub(super) index_variables: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Registry {
    Npm,
    Python,
}

/// How a tool that is run in a folder finds a project's settings.
pub(super) enum Search {
    Nowhere,
    /// Only beside the nearest package.json, or at the top of that package's workspace.
    PackageTop,
    /// In that folder and all above it, merged. An install anywhere in a workspace resolves all its members.
    EveryFolder,
    /// In the nearest file, which also marks the top of the workspace.
    NearestFile,
    /// In the nearest file, looking up from the top of the project or its workspace.
    PythonTop,
}

pub(super) struct Exemptions {
    pub since: Version,
    /// The first version that takes `*` in a name.
    pub patterns_since: Option<Version>,
    /// `name = false` in a table, where the others have a list of names.
    pub is_table: bool,
}

pub(super) struct File {
    pub place: ConfigLocation,
    pub format: Format,
    /// The table that all of the tool's keys are in.
    pub table: Key,
    pub key: Key,
    pub exemptions_key: Key,
    /// The versions that fail, or drop the whole file, if it has a pin.
    pub breaks: Versions,
    /// With this key in the file, they only ignore the pin.
    pub harmless_with: Option<&'static str>,
    /// The versions that look in this file.
    pub readers: Versions,
}

pub(super) enum ConfigLocation {
    Home {
        /// Under the home, on Linux, macOS and Windows.
        usual: [&'static str; 3],
        /// A variable that moves the file, and the file's name in there if it names a folder.
        moved_by: &'static [(&'static str, &'static str)],
    },
    Project(&'static str),
}

const fn file(format: Format, key: Key, exemptions_key: Key) -> File {
    File {
        place: ConfigLocation::Project(""),
        format,
        table: &[],
        key,
        exemptions_key,
        breaks: Versions::NONE,
        harmless_with: None,
        readers: Versions::ALL,
    }
}

const NPM: File = file(Format::Ini, &["min-release-age"], &["min-release-age-exclude"]);
const UV: File = File {
    breaks: between(FIRST, version(0, 9, 17)),
    ..file(Format::Toml, &["exclude-newer"], &["exclude-newer-package"])
};
const PNPM: File = file(Format::Yaml, &["minimumReleaseAge"], &["minimumReleaseAgeExclude"]);
const YARN: File = file(Format::Yaml, &["npmMinimalAgeGate"], &["npmPreapprovedPackages"]);
const BUN: File =
    file(Format::Toml, &["install", "minimumReleaseAge"], &["install", "minimumReleaseAgeExcludes"]);

pub(crate) const TOOLS: &[Tool] = &[
    Tool {
        name: "npm",
        programs: &["npm"],
        registry: Registry::Npm,
        since: version(11, 10, 0),
        spelling: Spelling::Count(DAY),
        follows_project: false,
        exemptions: Some(Exemptions {
            since: version(11, 17, 0),
            patterns_since: Some(version(11, 17, 0)),
            is_table: false,
        }),
        files: &[
            File {
                place: ConfigLocation::Home {
                    usual: [".npmrc"; 3],
                    moved_by: &[("NPM_CONFIG_USERCONFIG", ""), ("npm_config_userconfig", "")],
                },
                ..NPM
            },
            File { place: ConfigLocation::Project(".npmrc"), ..NPM },
        ],
        search: Search::PackageTop,
        overridden_by: &["npm_config_min_release_age", "NPM_CONFIG_MIN_RELEASE_AGE"],
        overriding_keys: &[&["before"]],
        index_keys: &[],
        index_variables: &[],
    },
    Tool {
        name: "uv",
        programs: &["uv"],
        registry: Registry::Python,
        since: version(0, 9, 17),
        spelling: Spelling::Words,
        follows_project: false,
        exemptions: Some(Exemptions { since: version(0, 9, 25), patterns_since: None, is_table: true }),
        files: &[
            File {
                place: ConfigLocation::Home {
                    usual: [".config/uv/uv.toml", ".config/uv/uv.toml", "AppData/Roaming/uv/uv.toml"],
                    moved_by: &[("UV_CONFIG_FILE", "")],
                },
                ..UV
            },
            // A new uv.toml would hide the `[tool.uv]` beside it, and a new pyproject.toml makes `uv init` fail.
            File { place: ConfigLocation::Project("uv.toml"), ..UV },
            File { place: ConfigLocation::Project("pyproject.toml"), table: &["tool", "uv"], ..UV },
        ],
        search: Search::PythonTop,
        overridden_by: &["UV_EXCLUDE_NEWER", "UV_NO_CONFIG"],
        overriding_keys: &[&["pip", "exclude-newer"]],
        index_keys: &[
            &["index"],
            &["index-url"],
            &["extra-index-url"],
            &["pip", "index-url"],
            &["pip", "extra-index-url"],
        ],
        index_variables: &["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"],
    },
    Tool {
        name: "pnpm",
        programs: &["pnpm"],
        registry: Registry::Npm,
        since: version(10, 16, 0),
        spelling: Spelling::Count(MINUTE),
        follows_project: true,
        exemptions: Some(Exemptions {
            since: version(10, 16, 0),
            patterns_since: Some(version(10, 17, 0)),
            is_table: false,
        }),
        files: &[
            File {
                place: ConfigLocation::Home {
                    usual: [
                        ".config/pnpm/config.yaml",
                        "Library/Preferences/pnpm/config.yaml",
                        "AppData/Local/pnpm/config/config.yaml",
                    ],
                    moved_by: &[("XDG_CONFIG_HOME", "pnpm/config.yaml")],
                },
                readers: between(version(11, 0, 0), Versions::ALL.below),
                ..PNPM
            },
            // For pnpm 10, which a later one also turns into where `packageManager` says so.
            File {
                place: ConfigLocation::Home {
                    usual: [".config/pnpm/rc", "Library/Preferences/pnpm/rc", "AppData/Local/pnpm/config/rc"],
                    moved_by: &[("XDG_CONFIG_HOME", "pnpm/rc")],
                },
                readers: between(FIRST, version(11, 0, 0)),
                ..file(Format::Ini, &["minimum-release-age"], &["minimum-release-age-exclude"])
            },
            File {
                place: ConfigLocation::Project("pnpm-workspace.yaml"),
                breaks: between(FIRST, version(10, 5, 0)),
                harmless_with: Some("packages"),
                ..PNPM
            },
        ],
        search: Search::NearestFile,
        overridden_by: &["pnpm_config_minimum_release_age", "npm_config_minimum_release_age"],
        overriding_keys: &[],
        index_keys: &[],
        index_variables: &[],
    },
    Tool {
        name: "yarn",
        programs: &["yarn"],
        registry: Registry::Npm,
        since: version(4, 10, 0),
        spelling: Spelling::MinutesOrUnit(version(4, 11, 0)),
        follows_project: true,
        exemptions: Some(Exemptions {
            since: version(4, 10, 0),
            patterns_since: Some(version(4, 10, 0)),
            is_table: false,
        }),
        files: &[
            File { place: ConfigLocation::Home { usual: [".yarnrc.yml"; 3], moved_by: &[] }, ..YARN },
            File {
                place: ConfigLocation::Project(".yarnrc.yml"),
                breaks: between(version(2, 0, 0), version(4, 10, 0)),
                ..YARN
            },
        ],
        search: Search::EveryFolder,
        overridden_by: &["YARN_NPM_MINIMAL_AGE_GATE"],
        overriding_keys: &[],
        index_keys: &[],
        index_variables: &[],
    },
    Tool {
        name: "bun",
        programs: &["bun"],
        registry: Registry::Npm,
        since: version(1, 3, 0),
        spelling: Spelling::Count(1),
        follows_project: false,
        exemptions: Some(Exemptions { since: version(1, 3, 0), patterns_since: None, is_table: false }),
        files: &[
            File {
                place: ConfigLocation::Home {
                    usual: [".bunfig.toml"; 3],
                    moved_by: &[("XDG_CONFIG_HOME", ".bunfig.toml")],
                },
                ..BUN
            },
            File { place: ConfigLocation::Project("bunfig.toml"), ..BUN },
        ],
        search: Search::PackageTop,
        overridden_by: &[],
        overriding_keys: &[],
        index_keys: &[],
        index_variables: &[],
    },
    Tool {
        name: "pip",
        programs: &["pip", "pip3"],
        registry: Registry::Python,
        since: version(26, 1, 0),
        spelling: Spelling::Iso,
        follows_project: false,
        exemptions: None,
        files: &[File {
            place: ConfigLocation::Home {
                usual: [".config/pip/pip.conf", ".config/pip/pip.conf", "AppData/Roaming/pip/pip.ini"],
                moved_by: &[("PIP_CONFIG_FILE", "")],
            },
            breaks: between(version(26, 0, 0), version(26, 1, 0)),
            ..file(Format::Ini, &["global", "uploaded-prior-to"], &[])
        }],
        search: Search::Nowhere,
        overridden_by: &["PIP_UPLOADED_PRIOR_TO"],
        overriding_keys: &[&["install", "uploaded-prior-to"]],
        index_keys: &[
            &["global", "index-url"],
            &["global", "extra-index-url"],
            &["install", "index-url"],
            &["install", "extra-index-url"],
        ],
        index_variables: &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"],
    },
];
