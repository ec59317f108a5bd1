//! Printing and asking. A closed pipe is not an error.

use std::io::{BufRead, IsTerminal, Write};

pub(super) fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

pub(super) fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Writes to stdout with no styles stripped.
pub(super) fn print_bytes(bytes: &[u8]) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(super) fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Whether standard input is a pipe or a file, and not a terminal or the null device. If that is unknown, it may be.
pub(super) fn has_piped_input() -> bool {
    #[cfg(unix)]
    if let Ok(input) = std::fs::metadata("/dev/stdin") {
        return !std::os::unix::fs::FileTypeExt::is_char_device(&input.file_type());
    }
    !std::io::stdin().is_terminal()
}

/// The answer in lower case, or `None` at the end of input.
pub(super) fn ask(question: &str) -> Option<String> {
    ask_exactly(question).map(|answer| answer.to_lowercase())
}

/// The answer without the spaces around it, or `None` at the end of input.
pub(super) fn ask_exactly(question: &str) -> Option<String> {
    eprint(question);
    let answer = std::io::stdin().lock().lines().next()?.ok()?;
    Some(answer.trim().to_owned())
}
