//! The facts of one machine and user. They are passed in, so nothing below the CLI looks for them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::SignedDuration;

use crate::base::client_files::{self, SHIPPED};
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::{codes, paths, platform};

/// A place under the home that a variable moves.
#[derive(Clone, Debug)]
pub(crate) struct Movable {
    /// Without `~/`.
    pub usual: Cow<'static, str>,
    pub variable: Cow<'static, str>,
    /// Where it then is, inside the folder that the variable names.
    pub inside: Cow<'static, str>,
}

pub(crate) const fn movable(usual: &'static str, variable: &'static str, inside: &'static str) -> Movable {
    Movable { usual: Cow::Borrowed(usual), variable: Cow::Borrowed(variable), inside: Cow::Borrowed(inside) }
}

/// Those that belong to no client.
static MOVABLE: &[Movable] = &[
    movable(".config", "XDG_CONFIG_HOME", ""),
    movable(".cache", "XDG_CACHE_HOME", ""),
    movable(".local/share", "XDG_DATA_HOME", ""),
    movable(".local/state", "XDG_STATE_HOME", ""),
    movable(".zshrc", "ZDOTDIR", ".zshrc"),
    movable("AppData/Roaming", "APPDATA", ""),
    movable("AppData/Local", "LOCALAPPDATA", ""),
];

/// Other variables that lead a tool out of the home.
const OTHER_MOVERS: &[&str] = &[
    "DOTFILES",
    "NPM_CONFIG_USERCONFIG",
    "npm_config_userconfig",
    "PIP_CONFIG_FILE",
    "UV_CONFIG_FILE",
    "VSCODE_APPDATA",
    "VSCODE_PORTABLE",
];

/// A home, an environment and a moment.
#[derive(Clone, Debug)]
pub struct Machine {
    /// With links resolved.
    pub(crate) home: Utf8PathBuf,
    pub(crate) cwd: Utf8PathBuf,
    pub(crate) env: BTreeMap<OsString, OsString>,
    /// Answers to a manifest's conditions that hold whatever `env` says.
    pub(crate) assumed: crate::base::conditions::Answers,
    pub(crate) now: jiff::Timestamp,
    pub(crate) umask: u32,
    /// As `when os=` spells it.
    pub(crate) os: &'static str,
    /// Whether symbolic links can be made. It is a function because finding out may touch the disk.
    pub(crate) may_link: fn() -> bool,
    /// The running `ctrl`, for hooks to call.
    pub(crate) executable: Option<Utf8PathBuf>,
    /// The folders of the clients that a manifest defines.
    pub(crate) defined_homes: Vec<Movable>,
    /// Whether no variable may lead out of the home.
    pub(crate) is_confined: bool,
}

impl Machine {
    /// Describes a user by home, working folder (both absolute), environment and the time.
    pub fn new(
        home: impl Into<std::path::PathBuf>,
        cwd: impl Into<std::path::PathBuf>,
        env: impl IntoIterator<Item = (OsString, OsString)>,
        now: std::time::SystemTime,
    ) -> Result<Self, Failure> {
        let cwd = paths::resolve(&paths::utf8(cwd.into())?)?;
        let now = now.try_into().map_err(|_| Diagnostic::error(codes::IO, "the clock is out of range"))?;
        Ok(Self {
            home: paths::resolve(&cwd.join(paths::utf8(home.into())?))?,
            cwd,
            env: env.into_iter().map(|(name, value)| (platform::variable_name(name), value)).collect(),
            assumed: BTreeMap::new(),
            now,
            umask: 0o022,
            os: std::env::consts::OS,
            may_link: platform::may_link,
            executable: None,
            defined_homes: Vec::new(),
            is_confined: false,
        })
    }

    /// Makes the home the home of everything, child processes included, as `--home` does.
    pub fn confined_to_home(mut self) -> Self {
        (self.defined_homes, self.is_confined) = (Vec::new(), true);
        let movers = SHIPPED.homes.iter().chain(MOVABLE).map(|place| &*place.variable);
        for name in movers.chain(SHIPPED.config_variables.iter().chain(OTHER_MOVERS).copied()) {
            self.env.remove(OsStr::new(name));
        }
        for name in platform::HOME_VARIABLES {
            self.env.insert(name.into(), self.home.as_str().into());
        }
        self
    }

    /// This machine, on which the folders of defined clients move too.
    pub(crate) fn with_homes(&self, homes: impl IntoIterator<Item = Movable>) -> Self {
        let defined_homes = homes.into_iter().filter(|_| !self.is_confined).collect();
        let machine = Self { defined_homes, ..self.clone() };
        client_files::add_moved(&machine);
        machine
    }

    /// Every place that a variable can move. A client's comes before a more general one.
    pub(crate) fn movable(&self) -> impl Iterator<Item = &Movable> {
        self.defined_homes.iter().chain(SHIPPED.homes).chain(MOVABLE)
    }

    /// A variable that is set and not empty.
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(&platform::variable_name(name.into()))?.to_str().filter(|value| !value.is_empty())
    }

    /// A variable that names a folder. A relative one counts as unset, as XDG demands.
    pub(crate) fn folder_var(&self, name: &str) -> Option<Utf8PathBuf> {
        let path = self.expand(self.var(name)?);
        path.is_absolute().then(|| paths::normalize(&path))
    }

    /// Replaces a leading `~`.
    pub(crate) fn expand(&self, path: &str) -> Utf8PathBuf {
        match below_tilde(path) {
            Some(rest) => paths::join(&self.home, rest),
            None => path.into(),
        }
    }

    /// A path from the command line, made absolute.
    pub(crate) fn absolute(&self, path: &str) -> Utf8PathBuf {
        paths::normalize(&self.cwd.join(self.expand(path)))
    }

    /// The path as a user writes it, with `~` for the home.
    pub(crate) fn abbreviate(&self, path: &Utf8Path) -> String {
        abbreviate(path, &self.home)
    }

    /// Where `~/rest` is, given the variables that move config folders.
    pub(crate) fn in_home(&self, rest: &str) -> Utf8PathBuf {
        self.relocate(rest, |variable| self.folder_var(variable))
    }

    /// As [`Self::in_home`], with the variables as `folder_var` gives them.
    pub(crate) fn relocate(
        &self,
        rest: &str,
        folder_var: impl Fn(&str) -> Option<Utf8PathBuf>,
    ) -> Utf8PathBuf {
        let rest = paths::normalize(rest.into());
        let moved = self.movable().find_map(|Movable { usual, variable, inside }| {
            let tail = paths::below(&rest, Utf8Path::new(&platform::with_native_separators(usual)))?;
            Some(folder_var(variable)?.join(&**inside).join(tail))
        });
        paths::normalize(&moved.unwrap_or_else(|| self.home.join(&rest)))
    }

    /// The file of certificate authorities that the user trusts in place of the system's, and the variable that names it.
    pub(crate) fn authorities(&self) -> Option<(&'static str, Utf8PathBuf)> {
        let variables = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"];
        variables.into_iter().find_map(|name| Some((name, self.absolute(self.var(name)?))))
    }

    pub(crate) fn state_folder(&self) -> Utf8PathBuf {
        self.in_home(".local/state/ctrl")
    }

    pub(crate) fn cache_folder(&self) -> Utf8PathBuf {
        self.in_home(".cache/ctrl")
    }

    /// Whether a file was last written more than `age` ago.
    pub(crate) fn is_older(&self, file: &Metadata, age: SignedDuration) -> bool {
        let modified = file.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
        modified.is_some_and(|time| self.now.duration_since(time) > age)
    }

    pub(crate) fn host(&self) -> String {
        gethostname::gethostname().to_string_lossy().into_owned()
    }

    pub(crate) fn user(&self) -> &str {
        let named = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| self.var(name));
        named.or(self.home.file_name()).unwrap_or_default()
    }

    pub(crate) fn find_command(&self, name: &str) -> Option<Utf8PathBuf> {
        which::which_in(name, self.var("PATH"), &self.cwd).ok()?.try_into().ok()
    }

    /// A child process with this machine's environment and no other.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.cwd);
        command
    }
}

/// What follows `~/`; empty for `~` alone.
pub(crate) fn below_tilde(path: &str) -> Option<&str> {
    if path == "~" { Some("") } else { path.strip_prefix("~/").map(|rest| rest.trim_start_matches('/')) }
}

pub(crate) fn abbreviate(path: &Utf8Path, home: &Utf8Path) -> String {
    match paths::below(path, home) {
        Some("") => "~".to_owned(),
        Some(rest) => ["~/", &platform::with_slashes(rest)].concat(),
        None => path.to_string(),
    }
}
