//! Child processes, and ending them with all that they started.

use std::process::{Child, Command, Stdio};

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

/// Whether no process has this id, where the system has a way to tell.
pub(crate) fn is_gone(id: i32) -> bool {
    #[cfg(unix)]
    let answer = rustix::process::Pid::from_raw(id.max(0))
        .map(|id| rustix::process::test_kill_process(id) == Err(rustix::io::Errno::SRCH));
    #[cfg(not(unix))]
    let answer = Some(id).and(None::<bool>);
    answer == Some(true)
}

/// Asks a child to end, where the system has a way to ask.
pub(crate) fn ask_to_end(child: &Child) {
    #[cfg(unix)]
    let _ =
        rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM);
    #[cfg(not(unix))]
    let _ = child;
}

/// Kills each process that has `folder` as its `TMPDIR` or `SHFT_TMPDIR`.
/// No other variable counts: the user's own shell has the folder in `PWD` or `OLDPWD` after a look inside.
#[cfg(unix)]
pub(crate) fn end_all_naming(folder: &std::path::Path) {
    use rustix::process::{Pid, Signal, kill_process};

    /// A process may fork while it is being ended.
    const MOST_SWEEPS: usize = 50;

    let marked = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        let is_mark = |entry: &[u8]| {
            let value = entry.strip_prefix(b"SHFT_").unwrap_or(entry).strip_prefix(b"TMPDIR=");
            value == Some(folder.as_os_str().as_encoded_bytes())
        };
        environment.split(|byte| *byte == 0).any(is_mark).then_some(pid)
    };
    for _ in 0..MOST_SWEEPS {
        let processes: Vec<_> = match std::fs::read_dir("/proc") {
            Ok(entries) => entries.flatten().filter_map(marked).collect(),
            Err(_) => named_by_ps(folder).into_iter().filter_map(Pid::from_raw).collect(),
        };
        if processes.into_iter().filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// The same processes on a system with no `/proc`, such as macOS. `ps` prints an environment after its command.
#[cfg(unix)]
fn named_by_ps(folder: &std::path::Path) -> Vec<i32> {
    let listed = Command::new("/bin/ps").env_clear().args(["axeww", "-o", "pid=", "-o", "command="]).output();
    let listed =
        listed.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default();
    let marks = [" ", " SHFT_"].map(|start| format!("{start}TMPDIR={} ", folder.display()));
    let marked = listed.lines().filter(|line| marks.iter().any(|mark| format!("{line} ").contains(mark)));
    marked.filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

#[cfg(not(unix))]
pub(crate) fn end_all_naming(_: &std::path::Path) {}

/// A group of processes that ends when this value is dropped, and also when this process is killed.
///
/// Its head is a shell that waits on a pipe, which the kernel closes whatever becomes of us.
pub(crate) struct ProcessGroup(Child);

impl ProcessGroup {
    /// `cleanup_command` is a command to run first, for what lives outside the group. `shell` is a POSIX one.
    pub fn new(mut shell: Command, cleanup_command: &[String]) -> std::io::Result<Self> {
        shell.args(["-c", r#"read -r _; "$@"; kill -s KILL 0"#, "tether"]).args(cleanup_command);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        detach(&mut shell);
        shell.spawn().map(Self)
    }

    pub fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, self.0.id().cast_signed());
        command.spawn()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.0.wait();
    }
}

/// This process's user and group, as `UID:GID`.
pub(crate) fn owner() -> Option<String> {
    #[cfg(unix)]
    return Some(format!("{}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()));
    #[cfg(not(unix))]
    None
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs ps"]
    fn ps_finds_a_process_by_its_temporary_folder() {
        let folder = tempfile::tempdir().unwrap();
        let start = |tmp: &std::path::Path| {
            Command::new("cat").stdin(Stdio::piped()).env("TMPDIR", tmp).spawn().unwrap()
        };
        let mut children = [start(folder.path()), start(&folder.path().join("other"))];
        assert_eq!(named_by_ps(folder.path()), [children[0].id().cast_signed()]);
        children.iter_mut().for_each(|child| assert!(child.wait().unwrap().success()));
    }
}
