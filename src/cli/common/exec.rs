//! Ends ctrl by becoming another program.

use std::io::ErrorKind;
use std::process::Command;

use crate::base::diagnostic::Diagnostic;
use crate::base::{codes, platform};
use crate::cli::reply::Reply;

/// As in a shell.
const EXIT_NOT_RUNNABLE: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;

/// Returns only if the program cannot start.
pub(in crate::cli) fn to(mut command: Command) -> Reply {
    let error = platform::replace_process(&mut command);
    let exit = if error.kind() == ErrorKind::NotFound { EXIT_NOT_FOUND } else { EXIT_NOT_RUNNABLE };
    let message = format!("cannot run {}: {error}", command.get_program().display());
    Reply { exit, ..Reply::default() }.diagnostics([Diagnostic::error(codes::EXEC, message)])
}
