//! The version of an installed client.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::base::process::{excerpt, supervisor::run_into_files};
use crate::base::{limits, paths};
use crate::engine::resource::pins::Version;

/// Copilot unpacks itself before it answers.
const PATIENCE: Duration = Duration::from_secs(30);

/// What the program's npm package says, or else the program. `search` is the PATH to run it with, and `cache` is where
/// it may unpack itself.
pub(crate) fn of(program: &Path, search: Option<&OsStr>, cache: &Path) -> Option<Version> {
    packaged(program).or_else(|| told(program, search, cache))
}

/// This is instant, while some clients take seconds to start.
fn packaged(program: &Path) -> Option<Version> {
    let real = paths::utf8(fs_err::canonicalize(program).ok()?).ok()?;
    let mut folders = real.ancestors().take_while(|folder| folder.iter().any(|part| part == "node_modules"));
    let manifest = folders
        .find_map(|folder| paths::read_limited(&folder.join("package.json"), limits::TEXT_BYTES).ok()?)?;
    Version::printed("", serde_json::from_slice::<serde_json::Value>(&manifest).ok()?["version"].as_str()?)
}

/// It gets a home of its own, since clients make their folders there even for this.
fn told(program: &Path, search: Option<&OsStr>, cache: &Path) -> Option<Version> {
    let home = tempfile::tempdir().ok()?;
    let mut command = Command::new(program);
    command.arg("--version").current_dir(&home).env_clear().envs(search.map(|search| ("PATH", search)));
    command
        .envs(["HOME", "USERPROFILE", "TMPDIR"].map(|name| (name, home.path())))
        .env("XDG_CACHE_HOME", cache);
    let output = tempfile::tempfile().ok()?;
    run_into_files(command, [&output, &output], Some(home.path()), PATIENCE, &false.into()).ok()?;
    Version::printed("", &excerpt(&output).ok()?)
}
