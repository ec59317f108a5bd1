//! The files in `secrets/`: settings that an agent may see, and secrets that it may not.

pub(crate) mod bridge;
#[expect(clippy::disallowed_methods, reason = "the key and the encrypted store, which no backup may copy")]
pub(crate) mod encrypted;
mod exposure;
mod file;
pub(crate) mod file_scan;
mod keys;
pub(crate) mod launch;
mod location;
mod merge;
mod nearby;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

pub(crate) use exposure::sets_secret;
pub(crate) use file::Variables;
use file::{Commands, EnvFile};
pub(crate) use location::{dotfiles, typed_dotfiles};
pub(crate) use nearby::Nearby;

use crate::base::diagnostic::{Diagnostic, Result, Severity, did_you_mean};
use crate::base::machine::Machine;
use crate::base::{codes, platform};
pub(crate) use crate::engine::model::secret_files::{FOLDER, SECRETS_FILE, SETTINGS_FILE};
use crate::syntax::dotenv;

/// The values to mask in output, from each secrets file that a command here might concern.
pub(crate) fn known_values(machine: &Machine) -> Vec<String> {
    let mut folders = vec![dotfiles(machine), machine.cwd.clone()];
    folders.dedup();
    folders.iter().flat_map(|folder| values_in(machine, folder)).collect()
}

/// The values to mask, from one dotfiles folder. It runs no command, and skips what it cannot read.
pub(crate) fn values_in(machine: &Machine, dotfiles: &Utf8Path) -> Vec<String> {
    let literals = Secrets::open(machine, dotfiles).map(|secrets| secrets.literals()).unwrap_or_default();
    literals.into_iter().map(|(_, value)| value).collect()
}

/// Whether the text of a secrets file lacks `name`, or gives it the same value as the text `line` does.
pub(crate) fn has_room_for(text: &str, name: &str, line: &str) -> bool {
    let value = |text| dotenv::parse(text).assignments.into_iter().rfind(|found| found.name == name);
    value(text).is_none_or(|old| old.is_blank() || value(line).is_some_and(|new| new.value == old.value))
}

/// The variables of `.env.agent`, and a warning for each line that is left out.
pub(crate) fn settings(machine: &Machine, dotfiles: &Utf8Path) -> (Variables, Vec<Diagnostic>) {
    let warn = |problem| Diagnostic { severity: Severity::Warning, ..problem };
    match EnvFile::read(machine, &dotfiles.join(FOLDER).join(SETTINGS_FILE)) {
        Ok(file) => (
            file.literals(machine, &Variables::new()).into_iter().collect(),
            file.syntax_errors().chain(file.value_errors(Commands::Refuse)).map(warn).collect(),
        ),
        Err(problem) => (Variables::new(), vec![warn(problem)]),
    }
}

/// Warns if others than its owner can read or change a private file.
pub(crate) fn loose_mode(machine: &Machine, path: &Utf8Path) -> Option<Diagnostic> {
    let found = path.metadata().ok()?;
    platform::is_open_to_others(&found).then(|| {
        let mode = platform::mode(&found);
        let message = format!("other users can access {} (mode {mode:o})", machine.abbreviate(path));
        let quoted = shlex::try_quote(path.as_str()).unwrap_or_default();
        Diagnostic::warning(codes::SECRETS_LOOSE_MODE, message).hint(format!("run `chmod go= {quoted}`"))
    })
}

/// `.env.secrets`, read but not yet resolved. It may be absent.
pub(crate) struct Secrets<'a> {
    pub machine: &'a Machine,
    pub path: Utf8PathBuf,
    file: EnvFile,
    /// Those of `.env.agent` that the environment lacks, as it does under cron.
    pub missing_settings: Variables,
    settings: Variables,
}

impl<'a> Secrets<'a> {
    pub fn open(machine: &'a Machine, dotfiles: &Utf8Path) -> Result<Self> {
        let path = dotfiles.join(FOLDER).join(SECRETS_FILE);
        let (settings, _) = settings(machine, dotfiles);
        let mut missing_settings = settings.clone();
        missing_settings.retain(|name, _| machine.var(name).is_none());
        Ok(Self { machine, file: EnvFile::read(machine, &path)?, path, missing_settings, settings })
    }

    /// Everything wrong with the file that shows without running a command.
    pub fn problems(&self) -> impl Iterator<Item = Diagnostic> {
        self.file.syntax_errors().chain(self.file.value_errors(Commands::Run))
    }

    /// The variables that hold this file's secrets.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.file.own_names()
    }

    /// The secrets for a child: those in `only`, or else all.
    pub fn select(&self, only: &[String]) -> Result<Variables> {
        self.require_sound()?;
        let names: HashSet<_> = self.file.names().collect();
        if names.is_empty() {
            let state = if self.file.exists { "holds no secrets" } else { "does not exist" };
            return Err(Diagnostic::error(codes::SECRETS_MISSING, format!("{} {state}", self.file.name))
                .hint(
                    "put NAME=value lines in it; `use \"builtin:secrets\"` and `ctrl apply` create the file",
                ));
        }
        if let Some(unknown) = only.iter().find(|name| !names.contains(name.as_str())) {
            let message = format!("{} does not set {unknown}", self.file.name);
            let hint =
                did_you_mean(unknown, names).unwrap_or_else(|| "add it, or drop it from --only".to_owned());
            return Err(Diagnostic::error(codes::SECRETS_UNKNOWN, message).hint(hint));
        }
        let wanted = if only.is_empty() { names } else { only.iter().map(String::as_str).collect() };
        self.file.resolve(self.machine, &self.missing_settings, &wanted)
    }

    /// Those of `names` that have a value: in this file, else the environment, else `.env.agent`.
    pub fn look_up(&self, names: &[&str]) -> Result<Variables> {
        self.require_sound()?;
        let own =
            self.file.resolve(self.machine, &self.missing_settings, &names.iter().copied().collect())?;
        let value = |name: &str| {
            let places = [own.get(name).map(String::as_str), self.machine.var(name), self.setting(name)];
            places.into_iter().flatten().map(str::trim).find(|value| !value.is_empty()).map(str::to_owned)
        };
        Ok(names.iter().filter_map(|&name| Some((name.to_owned(), value(name)?))).collect())
    }

    /// Whether a client would find a value for `name`, here or in its environment.
    pub fn provides(&self, name: &str) -> bool {
        self.machine.var(name).or(self.setting(name)).is_some() || self.file.filled_names().contains(name)
    }

    /// The values of `names`, for a server. A bad line stops only the server that needs it.
    pub fn for_server(&self, names: &[String]) -> Result<Variables> {
        let wanted = names.iter().map(String::as_str).collect();
        let found = self.file.resolve(self.machine, &self.missing_settings, &wanted)?;
        let Some(missing) = names.iter().find(|name| !found.contains_key(*name)) else { return Ok(found) };
        self.require_sound()?;
        Err(Diagnostic::error(codes::SECRETS_UNKNOWN, format!("{} does not set {missing}", self.file.name))
            .hint("add it; or run `ctrl apply`, and the server takes it from the environment"))
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    fn require_sound(&self) -> Result<()> {
        self.file.syntax_errors().next().map_or(Ok(()), Err)
    }

    fn literals(&self) -> Vec<(String, String)> {
        let mut literals = self.file.literals(self.machine, &self.missing_settings);
        literals.retain(|(_, value)| !value.is_empty());
        literals
    }
}
