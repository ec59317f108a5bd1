//! Linux and macOS.

use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use camino::Utf8Path;

use super::{Rename, Stamp};

/// Whether permission bits say who may read a file.
pub(crate) const HAS_MODES: bool = true;
/// Whether a `:` in a path can name a drive or a stream.
pub(crate) const HAS_DRIVES: bool = false;
/// Whether a file can be renamed while [`open_to_append`] has it open.
pub(crate) const RENAMES_OPEN_FILES: bool = true;
/// For a user whose `SHELL` is unset.
pub(crate) const DEFAULT_SHELL: &str = "/bin/sh";
pub(crate) const HOME_VARIABLES: &[&str] = &["HOME"];

/// The one spelling under which a variable of the environment is looked up.
pub(crate) fn variable_name(name: OsString) -> OsString {
    name
}

/// Whether this process may make symbolic links.
pub(crate) fn may_link() -> bool {
    true
}

pub(crate) fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub(crate) fn stamp(metadata: &Metadata) -> Stamp {
    let nanos = |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    Stamp {
        device: metadata.dev(),
        inode: metadata.ino(),
        size: metadata.size(),
        modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
        changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
    }
}

pub(crate) fn umask() -> u32 {
    let mask = rustix::process::umask(rustix::fs::Mode::RWXO | rustix::fs::Mode::RWXG);
    rustix::process::umask(mask);
    rustix::fs::RawMode::from(mask) as _
}

/// Creates a file that is never, even briefly, more open than `mode`.
pub(crate) fn create_file(path: &Utf8Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

pub(crate) fn create_folder(path: &Utf8Path, mode: u32) -> io::Result<()> {
    std::fs::DirBuilder::new().mode(mode).create(path)
}

pub(crate) fn create_link(target: &Utf8Path, path: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

pub(crate) fn set_mode(path: &Utf8Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode))
}

/// Gives `path` the owner of the file that it replaces, as far as this user may.
pub(crate) fn inherit_owner(path: &Utf8Path, replaced: &Metadata) {
    let _ = std::os::unix::fs::lchown(path, Some(replaced.uid()), Some(replaced.gid()));
}

pub(crate) fn flush(path: &Utf8Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Flushes the whole file system that holds `path`. False where that is not possible.
pub(crate) fn flush_file_system(path: &Utf8Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(path)?)?;
    Ok(cfg!(target_os = "linux") && path.exists())
}

pub(super) fn rename_atomically(from: &Utf8Path, to: &Utf8Path, how: Rename) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let flags = match how {
        Rename::Fresh => RenameFlags::NOREPLACE,
        Rename::Exchange => RenameFlags::EXCHANGE,
    };
    match renameat_with(CWD, from.as_std_path(), CWD, to.as_std_path(), flags) {
        // What macOS answers on a disk that cannot. The standard library has no kind for it there.
        Err(rustix::io::Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
        result => Ok(result?),
    }
}

/// Opens a private file that many append to. `None` if its reader has locked or removed it.
pub(crate) fn open_to_append(path: &Utf8Path) -> io::Result<Option<File>> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    Ok((file.try_lock_shared().is_ok() && file.metadata()?.nlink() > 0).then_some(file))
}

/// Puts a child out of reach of the terminal's Ctrl-C and hang-up.
pub(crate) fn daemonize(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Becomes another program, and returns only if that cannot start.
/// With no process left in between, signals and the exit status need no passing on.
pub(crate) fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// The signal that a closed terminal sends, unless it is being ignored, as under `nohup`.
pub(crate) fn hangup_signal() -> Option<i32> {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    let handler = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction
    };
    (handler != libc::SIG_IGN).then_some(libc::SIGHUP)
}

/// Stops this process until something continues it.
#[cfg(debug_assertions)]
pub(crate) fn suspend() -> io::Result<()> {
    signal_hook::low_level::raise(libc::SIGSTOP)
}
