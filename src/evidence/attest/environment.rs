//! The variables and the shell with which legs run.

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;

use camino::{Utf8Path, Utf8PathBuf};

use super::checkout::Checkout;
use super::home;
use super::search_path::SearchPath;
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{paths, process};

/// What says who the user is, where the toolchains are, and how the network is reached.
const KEPT: &str = "USER LOGNAME TMPDIR XDG_RUNTIME_DIR \
    GOROOT JAVA_HOME DOTNET_ROOT DEVELOPER_DIR SDKROOT DOCKER_HOST ASDF_DIR \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE \
    COMSPEC PATHEXT PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP WINDIR";

/// One lane's, as each job of CI has a runner of its own.
pub(super) struct Environment<'a> {
    machine: &'a Machine,
    pub checkout: Checkout<'a>,
    variables: Vec<(OsString, OsString)>,
    path: Vec<Utf8PathBuf>,
}

impl<'a> Environment<'a> {
    /// `root` is the user's own checkout.
    pub fn new(
        machine: &'a Machine,
        root: &Utf8Path,
        checkout: Checkout<'a>,
        interrupted: &AtomicBool,
    ) -> Result<Self> {
        let is_kept = |name: &OsStr| KEPT.split(' ').any(|kept| name.eq_ignore_ascii_case(kept));
        let mut variables: Vec<_> = machine
            .env
            .iter()
            .filter(|(name, _)| is_kept(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let language = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
        let set = [
            ("CI", "true"),
            ("TZ", "UTC"),
            ("LANG", language),
            ("NO_COLOR", "1"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        variables.extend(set.map(|(name, value)| (name.into(), value.into())));
        let home = checkout.home.clone();
        variables.extend(
            home::furnish(machine, &home).into_iter().map(|(name, place)| (name.into(), place.into())),
        );
        home::lend_trust(machine, root, &home, &checkout.folder)?;

        let search = SearchPath::of(machine, root);
        let mut environment = Self { machine, checkout, variables, path: search.folders.clone() };
        let covered =
            search.covered(paths::parent(&home), |program| environment.command(program), interrupted)?;
        environment.path = home::PROGRAMS.iter().map(|folder| home.join(folder)).chain(covered).collect();
        Ok(environment)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = process::command(self.machine, program.into(), &self.checkout.folder);
        command.env_clear().envs(self.variables.iter().cloned());
        command.env("PATH", std::env::join_paths(&self.path).unwrap_or_default());
        command
    }

    /// The first of `shells` that is installed and has `pipefail`, which dash long lacked.
    pub fn shell(&self, shells: &[&'static str]) -> Option<&'static str> {
        shells.iter().copied().find(|shell| {
            let mut probe = self.command(shell);
            probe
                .args(["-o", "pipefail", "-c", ":"])
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|ran| ran.status.success())
        })
    }
}
