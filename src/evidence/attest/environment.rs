//! The variables and the shell with which legs run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use camino::Utf8Path;

use crate::base::machine::Machine;
use crate::base::{paths, process};

/// What says who the user is, where the toolchains are, and how the network is reached.
const KEPT: &str = "HOME USER LOGNAME TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR \
    CARGO_HOME RUSTUP_HOME GOROOT GOPATH JAVA_HOME DOTNET_ROOT DEVELOPER_DIR SDKROOT DOCKER_HOST \
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR NVM_DIR PNPM_HOME PYENV_ROOT RBENV_ROOT VOLTA_HOME \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE \
    APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERPROFILE WINDIR";

pub(super) struct Environment<'a> {
    machine: &'a Machine,
    variables: Vec<(OsString, OsString)>,
    path: Vec<PathBuf>,
}

impl<'a> Environment<'a> {
    /// `root` is the user's own checkout.
    pub fn new(machine: &'a Machine, root: &Utf8Path) -> Self {
        let is_kept = |name: &OsStr| KEPT.split(' ').any(|kept| name.eq_ignore_ascii_case(kept));
        let mut variables: Vec<_> = machine
            .env
            .iter()
            .filter(|(name, _)| is_kept(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        // What is installed for this checkout, such as an active virtual environment, is not on a runner.
        let own =
            [Some(root.to_owned()).filter(|root| *root != machine.home), machine.folder_var("VIRTUAL_ENV")];
        let own: Vec<_> = own.iter().flatten().filter_map(|folder| paths::resolve(folder).ok()).collect();
        let path = std::env::split_paths(machine.var("PATH").unwrap_or_default()).filter(|folder| {
            let resolved = Utf8Path::from_path(folder).and_then(|folder| paths::resolve(folder).ok());
            folder.is_absolute()
                && !resolved.is_some_and(|folder| own.iter().any(|own| paths::is_within(&folder, own)))
        });
        let language = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
        let set = [("CI", "true"), ("TZ", "UTC"), ("LANG", language), ("NO_COLOR", "1")];
        variables.extend(set.map(|(name, value)| (name.into(), value.into())));
        Self { machine, variables, path: path.collect() }
    }

    /// Python's folder for the user's packages is a new one beside `checkout`, so that a leg neither finds nor
    /// replaces those in the home.
    pub fn command(&self, program: &str, checkout: &Utf8Path) -> Command {
        let packages = paths::parent(checkout).join(".python-user");
        let path = [packages.join("bin").into()].into_iter().chain(self.path.iter().cloned());
        let mut command = process::command(self.machine, program.into(), checkout);
        command.env_clear().envs(self.variables.iter().cloned()).env("PYTHONUSERBASE", &packages);
        command.env("PATH", std::env::join_paths::<_, PathBuf>(path).unwrap_or_default());
        command
    }

    /// The first of `shells` that is installed and has `pipefail`, which dash long lacked.
    pub fn shell(&self, shells: &[&'static str], checkout: &Utf8Path) -> Option<&'static str> {
        shells.iter().copied().find(|shell| {
            let mut probe = self.command(shell, checkout);
            probe
                .args(["-o", "pipefail", "-c", ":"])
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|ran| ran.status.success())
        })
    }
}
