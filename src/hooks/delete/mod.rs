//! `delete-guard`: works out what a command would remove, and objects where nothing could bring it back.

mod overwrites;
mod targets;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::case::{self, Case, Condition};
use super::git::some_of;
use super::secret::holds_secrets;
use super::shell::{fits_any, is_pattern, listed};
use super::state::{self, Change, Entry, is_disposable};
use super::writes::{self, WriteMode};
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::{git, paths, redact};
use targets::Target;

pub(super) const CONDITIONS: &[(&str, Condition)] = &[
    ("vital-folder", |case, args| vital_among(case, args.texts().skip(1))),
    ("moves-vital-folder", |case, args| {
        vital_among(case, args.texts().take(args.operands.len().saturating_sub(1)))
    }),
];

/// The options of `git status` that list untracked and ignored files.
pub(super) const EVERY_FILE: &[&str] = &["-uall", "--ignored=matching"];

const SYSTEM_FOLDERS: &str = "/bin /boot /dev /etc /home /lib /lib64 /opt /root /sbin /srv /usr /var /Applications /Library /System /Users /Volumes /mnt";
const TEMPORARY_FOLDERS: &str = "/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/shm";
/// What a package manager downloads again.
const DOWNLOADS: &str = "/var/lib/apt/lists* */.cargo/registry* */.cargo/git* */.m2/repository* */go/pkg* */pnpm/store* */.nuget/packages*";
/// Folders of the home whose whole content is personal.
const PERSONAL_FOLDERS: &str =
    "Desktop Documents Downloads Pictures Movies Music Videos .ssh .gnupg .aws .kube";
const SETUP_FILES: &str = ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .gitconfig .ssh/config .ssh/authorized_keys .ssh/known_hosts";
/// Parts of `.git` that people remove to get out of a stuck state. Hooks are `git-guard`'s.
const GIT_LITTER: &str = "*.lock *.log hooks* rebase-* sequencer* MERGE_* CHERRY_PICK_HEAD REBASE_HEAD COMMIT_EDITMSG *.swp rr-cache*";
/// Ignored folders and files that hold data rather than output.
const DATA: &str = "data pgdata uploads storage backups *.sqlite *.sqlite3 *.db *.tfstate";
/// Below a source folder, a folder with one of these names holds code: `src/cache`.
const ALSO_FOR_CODE: &str = "build cache caches coverage deps logs obj out target vendor";
const SOURCE_FOLDERS: &str = "src lib app pkg internal cmd scripts";
const DISKS: &str =
    "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/disk* /dev/rdisk* /dev/mapper/*";
/// The most paths to ask git about. With more, it lists the whole checkout.
const MOST_PATHSPECS: usize = 100;

/// The name of the row that words it, and what is at stake.
type Finding = (&'static str, String);

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let project = OnceCell::new();
    case::judge("delete-guard", event, machine, |case| {
        let targets = targets::removed_by(case);
        let mut removal = Removal {
            case,
            event,
            project: &project,
            findings: overwritten(case),
            in_checkouts: BTreeMap::new(),
        };
        targets.iter().take_while(|_| case.has_time()).for_each(|target| removal.add(target));
        let findings = removal.finish().into_iter();
        Some(Verdict::strongest(
            findings.filter_map(|(row, what)| Some(Verdict::by(case.rules.named(row)?, &what))),
        ))
    })
}

fn overwritten(case: &Case) -> Vec<Finding> {
    let replaced =
        writes::written_by(case.command).into_iter().filter(|(_, mode)| *mode == WriteMode::Replace);
    let finding = |(file, _): (Utf8PathBuf, _)| {
        let is_setup = paths::below(&file, &case.machine.home)
            .is_some_and(|inside| listed(SETUP_FILES, inside))
            || (file.iter().any(|name| listed(".git .husky", name)) && file.is_file());
        if fits_any(DISKS, file.as_str()) {
            return Some(("overwrite-disk", file.into_string()));
        }
        (is_setup && !writes::is_provided_for(&file, case.earlier))
            .then(|| ("overwrite-setup", case.display_path(&file)))
            .or_else(|| Some(("overwrite-unsaved", overwrites::lost_in(case, &file)?)))
    };
    replaced.filter_map(finding).collect()
}

/// The folder that `DIR/*` or `DIR/**/*` empties, and whether `path` was such a pattern.
fn without_wildcards(path: &Utf8Path) -> (&Utf8Path, bool) {
    let Some(folder) = path.parent().filter(|_| path.ends_with("*")) else { return (path, false) };
    (folder.parent().filter(|_| folder.ends_with("**")).unwrap_or(folder), true)
}

fn is_vital(case: &Case, path: &Utf8Path) -> bool {
    paths::is_within(&case.machine.home, path) || listed(SYSTEM_FOLDERS, path.as_str())
}

fn vital_among<'a>(case: &Case, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut folders = names.map(|name| case.command.path(name));
    folders
        .find(|folder| is_vital(case, without_wildcards(folder).0))
        .map(|folder| case.display_path(&folder))
}

fn is_made_again(inside: &str) -> bool {
    let mut is_in_source = false;
    Utf8Path::new(inside).iter().any(|name| {
        is_in_source |= listed(SOURCE_FOLDERS, name);
        is_disposable(name) && !(is_in_source && listed(ALSO_FOR_CODE, name))
    })
}

/// Whether removing a file that `git status` lists would lose something.
pub(super) fn is_loss(entry: &Entry, root: &Utf8Path) -> bool {
    let inside = paths::below(&entry.path, root).unwrap_or_default();
    let is_precious = |path: &Utf8Path| {
        let name = path.file_name().unwrap_or_default();
        (fits_any(DATA, name) && !fits_any("*test* dev.* *development*", name))
            || (path.is_file() && holds_secrets(path))
    };
    match entry.change {
        _ if is_made_again(inside) || inside.ends_with("-lock.json") || inside.ends_with("-lock.yaml") => {
            false
        }
        Change::Ignored => {
            is_precious(&entry.path) || state::walk(&entry.path).any(|(path, _)| is_precious(&path))
        }
        Change::Untracked | Change::Edited { .. } => true,
    }
}

struct Removal<'a> {
    case: &'a Case<'a>,
    event: &'a Event,
    project: &'a OnceCell<Utf8PathBuf>,
    findings: Vec<Finding>,
    /// By checkout: each path, and whether the command names that very file.
    in_checkouts: BTreeMap<Utf8PathBuf, Vec<(Utf8PathBuf, bool)>>,
}

impl<'a> Removal<'a> {
    /// The checkout that the agent works in, or else its folder.
    fn project(&self) -> &'a Utf8Path {
        self.project.get_or_init(|| real(self.event.project(), true))
    }

    fn found(&mut self, row: &'static str, path: &Utf8Path) {
        self.findings.push((row, self.case.display_path(path)));
    }

    fn add(&mut self, target: &Target) {
        let (folder, empties) = without_wildcards(&target.path);
        if let Some(variable) = &target.unset {
            if is_vital(self.case, folder) {
                let what = format!("${variable} is not set, so this would delete {}", target.path);
                self.findings.push(("delete-unset-variable", what));
            }
        } else if self.case.command.remote.is_some() {
            self.add_remote(folder);
        } else if is_pattern(folder.as_str()) && folder.symlink_metadata().is_err() {
            self.add_matches(target);
        } else if !empties {
            self.add_path(&real(folder, target.follows_link), target.is_recursive, true);
        } else if target.is_recursive || target.path.ends_with("**/*") || is_vital(self.case, folder) {
            let folder = real(folder, true);
            if git::is_checkout(&folder) && !target.path.ends_with("**/*") && !is_vital(self.case, &folder) {
                // A shell's `*` leaves `.git`.
                self.findings.extend(
                    (!self.is_temporary(&folder))
                        .then(|| ("delete-checkout", self.case.display_path(&folder))),
                );
            } else {
                self.add_path(&folder, true, false);
            }
        } else {
            self.add_matches(target);
        }
    }

    fn add_matches(&mut self, target: &Target) {
        let is_spared_folder = |path: &Utf8PathBuf| path.is_dir() && !target.is_recursive;
        for path in state::expand(&target.path).iter().filter(|path| !is_spared_folder(path)) {
            self.add_path(&real(path, false), target.is_recursive, false);
        }
    }

    fn add_remote(&mut self, path: &Utf8Path) {
        let is_of_system = SYSTEM_FOLDERS.split(' ').any(|folder| path.starts_with(folder))
            && !path.starts_with(&self.case.machine.home);
        if is_vital(self.case, path) {
            self.found("delete-home", path);
        } else if is_of_system && !is_made_again(path.as_str()) && !fits_any(DOWNLOADS, path.as_str()) {
            self.found("delete-personal", path);
        }
    }

    fn is_temporary(&self, path: &Utf8Path) -> bool {
        let machine = self.case.machine;
        let is_in = |folder: &str| paths::is_within(path, folder.into());
        (TEMPORARY_FOLDERS.split(' ').any(is_in) || machine.var("TMPDIR").is_some_and(is_in))
            && !paths::is_within(path, &machine.home)
            && !paths::is_within(path, self.project())
    }

    fn add_path(&mut self, path: &Utf8Path, is_recursive: bool, is_named: bool) {
        let home = &self.case.machine.home;
        if is_vital(self.case, path) {
            return self.found("delete-home", path);
        }
        let project = self.project();
        if is_recursive && paths::is_within(project, path) && git::is_checkout(project) {
            return self.found("delete-history", project);
        }
        if path.is_symlink() || self.is_temporary(path) {
            return;
        }
        // A home that is a checkout of dotfiles ignores nearly all that is in it.
        let root = git::root_of(paths::parent(path))
            .filter(|root| root != home || path.starts_with(home.join(".git")));
        let inside = paths::below(path, root.unwrap_or(home)).unwrap_or(path.as_str());
        let is_checkout = is_recursive && git::is_checkout(path);
        let in_git = paths::below(inside.into(), ".git".into());
        match root {
            Some(_) if in_git.is_some_and(|name| fits_any(GIT_LITTER, name)) => {}
            Some(root) if in_git.is_some() => self.found("delete-history", root),
            // People keep checkouts in `~/build`, and tools keep theirs in hidden folders.
            None if is_checkout && !inside.starts_with('.') => self.found("delete-checkout", path),
            _ if is_made_again(inside) || fits_any(DOWNLOADS, path.as_str()) => {}
            _ if is_checkout => self.found("delete-checkout", path),
            Some(_) if !path.exists() || (path.is_dir() && !is_recursive) => {}
            Some(root) => {
                self.in_checkouts.entry(root.to_owned()).or_default().push((path.to_owned(), is_named))
            }
            None if self.is_personal(path, is_recursive, is_named) => self.found("delete-personal", path),
            None => {}
        }
    }

    fn is_personal(&self, path: &Utf8Path, is_recursive: bool, is_named: bool) -> bool {
        let in_home: Vec<&str> = paths::below(path, &self.case.machine.home)
            .iter()
            .flat_map(|inside| Utf8Path::new(*inside))
            .collect();
        let is_at_work = path.starts_with(&self.event.cwd) && self.event.cwd != self.case.machine.home;
        let by_name = match in_home[..] {
            _ if is_at_work => false,
            [only] => is_recursive || listed(SETUP_FILES, only),
            [top, ..] => listed(PERSONAL_FOLDERS, top) && (is_recursive || !is_named || top.starts_with('.')),
            [] => {
                path.starts_with("/etc")
                    || (is_recursive && SYSTEM_FOLDERS.split(' ').any(|folder| path.starts_with(folder)))
            }
        };
        let is_credential =
            if is_at_work { path.is_file() && holds_secrets(path) } else { redact::is_credential_file(path) };
        let has_files = || state::walk(path).any(|(_, is_folder)| !is_folder);
        by_name
            || is_credential
            || (is_recursive && has_files())
            || (!is_named && !is_at_work && path.is_file())
    }

    fn finish(mut self) -> Vec<Finding> {
        for (root, targets) in &self.in_checkouts {
            let insides = targets.iter().filter_map(|(path, _)| paths::below(path, root));
            let pathspecs: Vec<String> = insides.map(|inside| format!(":(literal){inside}")).collect();
            let pathspecs: Vec<&str> =
                pathspecs.iter().map(String::as_str).filter(|_| targets.len() <= MOST_PATHSPECS).collect();
            let Some(entries) = self.case.git.status(root, EVERY_FILE, &pathspecs) else {
                self.findings.push((
                    "delete-unsaved",
                    format!("any unsaved work in {}", self.case.display_path(&targets[0].0)),
                ));
                continue;
            };
            let named: BTreeMap<&Utf8Path, bool> =
                targets.iter().map(|(path, is_named)| (path.as_path(), *is_named)).collect();
            let is_lost = |entry: &&Entry| match named.get(&*entry.path) {
                // An agent removes its own scratch files all day, each by name.
                Some(true) if entry.change == Change::Untracked && entry.path.is_file() => {
                    holds_secrets(&entry.path)
                }
                _ => entry.path.ancestors().any(|path| named.contains_key(path)) && is_loss(entry, root),
            };
            let mut lost: Vec<&Utf8Path> = entries.iter().filter(is_lost).map(|entry| &*entry.path).collect();
            // Git lists an ignored folder, and nothing in it.
            let is_below_ignored = |path: &Utf8Path| {
                entries.iter().any(|entry| {
                    entry.change == Change::Ignored && path.starts_with(&entry.path) && path != entry.path
                })
            };
            let is_precious =
                |path: &Utf8Path| is_loss(&Entry { path: path.to_owned(), change: Change::Ignored }, root);
            lost.extend(
                named.keys().take(MOST_PATHSPECS).filter(|path| is_below_ignored(path) && is_precious(path)),
            );
            self.findings.extend(some_of(self.case, &lost).map(|what| ("delete-unsaved", what)));
        }
        self.findings
    }
}

/// The path with links resolved: the last part too, if `follows`.
fn real(path: &Utf8Path, follows: bool) -> Utf8PathBuf {
    let resolved = match path.file_name() {
        Some(name) if !follows => paths::resolve(paths::parent(path)).map(|folder| folder.join(name)),
        _ => paths::resolve(path),
    };
    resolved.unwrap_or_else(|_| path.to_owned())
}
