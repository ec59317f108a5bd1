//! Child processes, and ending them with all that they started.

use std::process::{Child, Command};

/// Makes the child the head of a group, so that the terminal's Ctrl-C does not reach it and [`end`] reaches its children.
pub(crate) fn detach(command: &mut Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
}

/// Kills a child that was started after [`detach`], with its group, and waits for it.
pub(crate) fn end(child: &mut Child) -> std::io::Result<()> {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    let _ = child.kill();
    child.wait().map(drop)
}
