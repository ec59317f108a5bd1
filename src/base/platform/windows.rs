//! Windows. `unix.rs` says what each item is for.

use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use camino::Utf8Path;

use super::{Attributes, Rename, Stamp};

pub(crate) const HAS_MODES: bool = false;
pub(crate) const HAS_DRIVES: bool = true;
pub(crate) const RENAMES_OPEN_FILES: bool = false;
pub(crate) const DEFAULT_SHELL: &str = "powershell";
/// The variables that name the home. Git and its shell prefer `HOME`.
pub(crate) const HOME_VARIABLES: &[&str] = &["USERPROFILE", "HOME"];

/// Letter case means nothing here, and `PATH` usually arrives as `Path`.
pub(crate) fn variable_name(name: OsString) -> OsString {
    name.to_ascii_uppercase()
}

/// Whether links can be made. That takes Developer Mode or a privilege, and only trying tells.
pub(crate) fn may_link() -> bool {
    static MAY_LINK: LazyLock<bool> = LazyLock::new(|| {
        tempfile::tempdir().and_then(|folder| symlink_file("target", folder.path().join("link"))).is_ok()
    });
    *MAY_LINK
}

pub(crate) fn mode(metadata: &Metadata) -> u32 {
    if metadata.is_dir() { 0o755 } else { 0o644 }
}

/// A stamp that is newer than any cache, since none can be trusted without an inode and a change time.
pub(crate) fn stamp(metadata: &Metadata) -> Stamp {
    Stamp { device: 0, inode: 0, size: metadata.file_size(), modified: i64::MAX, changed: i64::MAX }
}

pub(crate) fn umask() -> u32 {
    0o022
}

pub(crate) fn create_file(path: &Utf8Path, _mode: u32) -> io::Result<File> {
    File::create_new(path)
}

pub(crate) fn create_folder(path: &Utf8Path, _mode: u32) -> io::Result<()> {
    std::fs::create_dir(path)
}

pub(crate) fn create_link(target: &Utf8Path, path: &Utf8Path) -> io::Result<()> {
    if path.with_file_name("").join(target).is_dir() {
        symlink_dir(target, path)
    } else {
        symlink_file(target, path)
    }
}

pub(crate) fn set_mode(_path: &Utf8Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub(crate) fn has_hard_links(_metadata: &Metadata) -> bool {
    false
}

pub(crate) fn is_mount(_path: &Utf8Path) -> bool {
    false
}

pub(crate) fn usual_owner() -> (u32, u32) {
    (0, 0)
}

pub(crate) fn attributes(_path: &Utf8Path) -> io::Result<Attributes> {
    Ok(Attributes::default())
}

pub(crate) fn set_attributes(_path: &Utf8Path, _wanted: &Attributes) -> io::Result<()> {
    Ok(())
}

/// A new file takes its folder's ACL here, so a file that exists is edited in place.
pub(crate) fn copy_attributes(_from: &Utf8Path, _to: &Utf8Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn flush(path: &Utf8Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { OpenOptions::new().write(true).open(path)?.sync_all() }
}

pub(crate) const NEEDS_WRITE_OUT: bool = true;

pub(crate) fn write_out(path: &Utf8Path) -> io::Result<()> {
    flush(path)
}

pub(crate) fn flush_file_system(_path: &Utf8Path) -> io::Result<()> {
    Ok(())
}

pub(super) fn rename_atomically(_: &Utf8Path, _: &Utf8Path, _: Rename) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A shared lock would forbid writing here. Instead, the file cannot be renamed while it is open.
pub(crate) fn open_to_append(path: &Utf8Path) -> io::Result<Option<File>> {
    const SHARE_READ_AND_WRITE: u32 = 3;
    File::options().append(true).create(true).share_mode(SHARE_READ_AND_WRITE).open(path).map(Some)
}

pub(crate) fn daemonize(command: &mut Command) -> &mut Command {
    const DETACHED_PROCESS: u32 = 8;
    command.creation_flags(DETACHED_PROCESS)
}

pub(crate) fn replace_process(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

pub(crate) fn hangup_signal() -> Option<i32> {
    None
}

#[cfg(debug_assertions)]
pub(crate) fn suspend() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
