//! A lane's home. It leads to the user's toolchains and download caches, and has none of their settings.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{paths, platform};
use crate::engine::state::{Store, Trust};

/// A variable, and the places in the home where its tool looks without it. The first that exists is given.
const TOOLCHAINS: [(&str, &str); 21] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NODENV_ROOT", ".nodenv"),
    ("GOENV_ROOT", ".goenv"),
    ("JENV_ROOT", ".jenv"),
    ("NVM_DIR", ".nvm .config/nvm"),
    ("VOLTA_HOME", ".volta AppData/Local/Volta"),
    ("PROTO_HOME", ".proto"),
    ("SDKMAN_DIR", ".sdkman"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise AppData/Local/mise"),
    ("MISE_CONFIG_DIR", ".config/mise"),
    ("MISE_STATE_DIR", ".local/state/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python AppData/Roaming/uv/python"),
    ("COREPACK_HOME", ".cache/node/corepack AppData/Local/node/corepack"),
    ("PNPM_HOME", ".local/share/pnpm Library/pnpm AppData/Local/pnpm"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("NUGET_PACKAGES", ".nuget/packages"),
    ("CYPRESS_CACHE_FOLDER", ".cache/Cypress Library/Caches/Cypress AppData/Local/Cypress/Cache"),
    (
        "PLAYWRIGHT_BROWSERS_PATH",
        ".cache/ms-playwright Library/Caches/ms-playwright AppData/Local/ms-playwright",
    ),
];
/// The same for caches that a tool makes when it needs them, on Linux, macOS and Windows.
const CACHES: [(&str, [&str; 3]); 4] = [
    ("npm_config_cache", [".npm", ".npm", "AppData/Local/npm-cache"]),
    ("PIP_CACHE_DIR", [".cache/pip", "Library/Caches/pip", "AppData/Local/pip/Cache"]),
    ("UV_CACHE_DIR", [".cache/uv", ".cache/uv", "AppData/Local/uv/cache"]),
    ("GOCACHE", [".cache/go-build", "Library/Caches/go-build", "AppData/Local/go-build"]),
];
/// What no variable moves apart from the settings beside it.
const LINKED: &str = ".tool-versions .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks \
    .yarn/berry/cache .cache/yarn Library/Caches/Yarn .cache/pypoetry/artifacts .cache/ctrl .docker/cli-plugins";
/// The same in Cargo's home, with the locks of its caches. Rustup installs nothing unless it finds itself there.
const LINKED_OF_CARGO: &str = "registry git .package-cache .package-cache-mutate bin/rustup";
/// Where legs install programs.
pub(super) const PROGRAMS: [&str; 3] = [".local/bin", ".cargo/bin", "go/bin"];

/// Fills `home`, and gives the variables that lead tools there or to what is shared.
pub(super) fn furnish(machine: &Machine, home: &Utf8Path) -> Vec<(&'static str, Utf8PathBuf)> {
    let cargo = machine.folder_var("CARGO_HOME").unwrap_or_else(|| machine.home.join(".cargo"));
    let links = LINKED.split(' ').map(|place| (machine.in_home(place), home.join(place)));
    let of_cargo =
        LINKED_OF_CARGO.split(' ').map(|place| (cargo.join(place), home.join(".cargo").join(place)));
    for (own, link) in links.chain(of_cargo).filter(|(own, _)| own.exists()) {
        // Where links cannot be made, the tool downloads again.
        let _ =
            fs_err::create_dir_all(paths::parent(&link)).and_then(|()| platform::create_link(&own, &link));
    }

    let mut variables: Vec<_> =
        platform::HOME_VARIABLES.iter().map(|name| (*name, home.to_owned())).collect();
    variables
        .extend([("PYTHONUSERBASE", home.join(".local")), ("XDG_STATE_HOME", home.join(".local/state"))]);
    if cfg!(windows) {
        variables.extend([
            ("APPDATA", home.join("AppData/Roaming")),
            ("LOCALAPPDATA", home.join("AppData/Local")),
        ]);
    }
    let given = |name: &str| machine.folder_var(name).or_else(|| machine.folder_var(&name.to_uppercase()));
    variables.extend(TOOLCHAINS.iter().filter_map(|(name, places)| {
        let found = || places.split(' ').map(|place| machine.in_home(place)).find(|place| place.exists());
        Some((*name, given(name).or_else(found)?))
    }));
    let system = usize::from(cfg!(target_os = "macos")) + 2 * usize::from(cfg!(windows));
    variables.extend(
        CACHES.map(|(name, places)| (name, given(name).unwrap_or_else(|| machine.in_home(places[system])))),
    );
    let go = std::env::split_paths(machine.var("GOPATH").unwrap_or_default()).find(|go| go.is_absolute());
    let go = go.and_then(|go| paths::utf8(go).ok()).unwrap_or_else(|| machine.home.join("go"));
    variables.push(("GOMODCACHE", given("GOMODCACHE").unwrap_or_else(|| go.join("pkg/mod"))));
    variables
}

/// Java takes the home from the account, whatever `HOME` says.
pub(super) fn for_java(home: &Utf8Path) -> [(&'static str, String); 2] {
    [("MAVEN_OPTS", format!("-Duser.home={home}")), ("GRADLE_USER_HOME", home.join(".gradle").into())]
}

/// Lets a leg's own `ctrl` run in `checkout` what the user trusts it to run in `root`.
pub(super) fn lend_trust(
    machine: &Machine,
    root: &Utf8Path,
    home: &Utf8Path,
    checkout: &Utf8Path,
) -> Result<()> {
    let Some(trust) = Trust::load(&Store::of_project(machine, root))? else { return Ok(()) };
    let inside = Machine { home: home.to_owned(), ..machine.clone() }.confined_to_home();
    let store = Store::of_project(&inside, checkout);
    fs_err::create_dir_all(&store.folder)?;
    paths::write_private(&Trust::path(&store), serde_json::json!(trust).to_string())?;
    store.bind()
}
