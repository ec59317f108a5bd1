//! Fills a scratch home with what the user's manifest declares.
//!
//! It is planned and never applied: a `run` node, or a destination outside the home, would act on the real machine.

use camino::{Utf8Path, Utf8PathBuf};

use super::project::Project;
use crate::base::client_files::{self, Class};
use crate::base::diagnostic::{Failure, Result};
use crate::base::machine::Machine;
use crate::base::redact::{self, Redactor};
use crate::base::{limits, paths, platform};
use crate::engine::model::{Data, Snapshot};
use crate::engine::state::{Ledger, Store};
use crate::engine::workspace::{Options, Workspace};
use crate::services::secrets;

/// The user's own settings for ctrl, such as the overlay and the quality policy.
const OWN_SETTINGS: &str = ".config/ctrl";
/// Where logins live, even if the manifest declares them. A client names its own in its file.
const LEFT_OUT: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .pgpass .git-credentials .password-store \
    .config/gh .config/gcloud .cargo/credentials.toml .config/ctrl/shft.kdl";

pub(super) struct HomeBuilder<'a> {
    pub project: &'a Project<'a>,
    pub home: &'a Utf8Path,
    pub known_secrets: &'a [String],
}

impl HomeBuilder<'_> {
    pub fn fill(&self) -> Result<(), Failure> {
        let real = self.project.machine;
        self.copy(&real.in_home(OWN_SETTINGS), &self.home.join(OWN_SETTINGS))?;
        let Some(manifest) = &self.project.manifest else { return Ok(()) };
        let mut machine = Machine { home: self.home.to_owned(), ..real.clone() }.confined_to_home();
        // Locked sources are fetched once for both homes.
        machine.env.insert("XDG_CACHE_HOME".into(), real.in_home(".cache").into());
        let mut workspace = Workspace::at(machine, manifest)?;
        workspace.store.stamps = workspace.store.stamps.with_file_name("shft");
        let remembered = Ledger::about(&Store::of_home(real))?;
        let profile = Some(remembered.profile).filter(|profile| !profile.is_empty());
        let plan =
            workspace.plan(&Options { profile, vars: remembered.vars, force: true, ..Options::default() })?;
        for write in plan.writes.iter().filter(|write| paths::is_within(&write.path, self.home)) {
            match (&write.after, &write.data) {
                (Snapshot::File { mode, .. }, Some(data)) => self.write(&write.path, data, *mode)?,
                // What it leads to is out of the sandbox's sight.
                (Snapshot::Link(target), _) => {
                    self.copy(&paths::parent(&write.path).join(target), &write.path)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Copies cached git sources byte for byte, since ctrl in the sandbox checks their hash and cannot fetch them.
    pub fn cache_sources(&self, trees: &[Utf8PathBuf]) -> Result<()> {
        let cache = paths::resolve(&self.project.machine.cache_folder())?;
        let own = Machine { home: self.home.to_owned(), ..self.project.machine.clone() }
            .confined_to_home()
            .cache_folder();
        for entry in trees.iter().flat_map(walkdir::WalkDir::new).flatten() {
            let (kind, from) = (entry.file_type(), paths::utf8(entry.into_path())?);
            let Some(to) = paths::below(&from, &cache).map(|inside| own.join(inside)) else { continue };
            if kind.is_dir() {
                fs_err::create_dir_all(to)?;
            } else if kind.is_symlink() {
                platform::create_link(&paths::read_link(&from)?, &to)?;
            } else {
                fs_err::copy(from, to)?;
            }
        }
        Ok(())
    }

    fn copy(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        let walk = walkdir::WalkDir::new(from).follow_links(true).max_depth(limits::FOLDER_DEPTH);
        let entries = walk.into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let path = paths::utf8(entry.into_path())?;
            let mode = platform::mode(&fs_err::metadata(&path)?);
            let inside = paths::below(&path, from).unwrap_or_default();
            self.write(&paths::join(to, inside), &Data::Disk(paths::resolve(&path)?), mode)?;
        }
        Ok(())
    }

    fn is_left_out(&self, path: &Utf8Path, data: &Data) -> Result<bool> {
        let is_login = |path: &Utf8Path, home: &Utf8Path| {
            let is_in = |place: &str| paths::is_within(path, &home.join(place.trim_start_matches("~/")));
            LEFT_OUT.split_whitespace().any(is_in) || client_files::any(Class::Credentials, is_in)
        };
        let secrets: Utf8PathBuf = paths::resolve(&self.project.dotfiles.join(secrets::FOLDER))?;
        let is_secret =
            |source| paths::is_within(source, &secrets) || is_login(source, &self.project.machine.home);
        Ok(is_login(path, self.home) || matches!(data, Data::Disk(source) if is_secret(source)))
    }

    /// A file that holds a secret is written with it masked, since the rest may be the user's guards.
    fn write(&self, path: &Utf8Path, data: &Data, mode: u32) -> Result<()> {
        if self.is_left_out(path, data)? {
            return Ok(());
        }
        let mut bytes = data.read(limits::TEXT_BYTES)?;
        if let Ok(text) = std::str::from_utf8(&bytes) {
            let is_private = mode & 0o044 == 0;
            let is_known = self.known_secrets.iter().any(|value| text.contains(value));
            if is_private || is_known || !redact::secret_lines(text).is_empty() {
                bytes = Redactor::new(self.known_secrets.iter().cloned()).text(text).into_bytes();
            }
        }
        fs_err::create_dir_all(paths::parent(path))?;
        fs_err::write(path, bytes)?;
        Ok(platform::set_mode(path, mode & 0o777 | 0o600)?)
    }
}
