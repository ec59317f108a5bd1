//! Everything that differs between operating systems.

pub(crate) mod process;

use std::fs::{File, Metadata, OpenOptions};
use std::io;

use camino::Utf8Path;

pub(crate) use imp::*;

/// What the file system knows of a file's version without reading it. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

/// How a rename treats what is at its target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rename {
    /// Fails if there is anything.
    Fresh,
    /// Swaps the two, which also works between a folder and a file.
    Exchange,
}

/// Renames as `how` says, in one step where the file system can.
pub(crate) fn rename(from: &Utf8Path, to: &Utf8Path, how: Rename) -> io::Result<()> {
    match rename_atomically(from, to, how) {
        Err(error) if matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput) => {}
        result => return result,
    }
    match how {
        Rename::Fresh if to.symlink_metadata().is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        Rename::Fresh => fs_err::rename(from, to),
        Rename::Exchange => {
            let aside = aside(from);
            fs_err::rename(to, &aside)?;
            fs_err::rename(from, to)?;
            fs_err::rename(&aside, from)
        }
    }
}

/// Where an exchange that is not atomic parks the old target.
pub(crate) fn aside(temporary: &Utf8Path) -> camino::Utf8PathBuf {
    format!("{temporary}.old").into()
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

    use super::*;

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
        Ok(renameat_with(CWD, from.as_std_path(), CWD, to.as_std_path(), flags)?)
    }
}

#[cfg(windows)]
mod imp {
    use std::os::windows::fs::MetadataExt;

    use super::*;

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        if metadata.is_dir() { 0o755 } else { 0o644 }
    }

    /// Without an inode and a change time no stamp can be trusted, so each is newer than any cache.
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
            std::os::windows::fs::symlink_dir(target, path)
        } else {
            std::os::windows::fs::symlink_file(target, path)
        }
    }

    pub(crate) fn set_mode(_path: &Utf8Path, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn inherit_owner(_path: &Utf8Path, _replaced: &Metadata) {}

    pub(crate) fn flush(path: &Utf8Path) -> io::Result<()> {
        if path.is_dir() { Ok(()) } else { OpenOptions::new().write(true).open(path)?.sync_all() }
    }

    pub(crate) fn flush_file_system(_path: &Utf8Path) -> io::Result<bool> {
        Ok(false)
    }

    pub(super) fn rename_atomically(_: &Utf8Path, _: &Utf8Path, _: Rename) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
