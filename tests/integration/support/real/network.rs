//! Gives a test a network namespace of its own, with nothing in it but loopback, and mounts of its own.

use std::net::UdpSocket;
use std::path::PathBuf;
use std::process::Command;

use rustix::ioctl::{Opcode, Updater, ioctl};

/// Set for the second run of a test, to the namespace that the first one was in.
const OUTER_NAMESPACE: &str = "CTRL_TEST_OUTER_NETWORK";

/// Runs `body` offline. Call it once, as the whole of a test, from the test's own thread.
///
/// A process with threads cannot enter a user namespace, so the test is started again under `unshare`.
pub fn offline(body: impl FnOnce()) {
    if std::env::var_os(OUTER_NAMESPACE).is_some() {
        assert_offline();
        raise_loopback();
        return body();
    }
    let thread = std::thread::current();
    let test = thread.name().expect("the harness names a thread after its test");
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    let output = unshare
        .args(["--net", "--mount", "--"])
        .arg(std::env::current_exe().expect("the test binary has a path"))
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(OUTER_NAMESPACE, namespace())
        .output()
        .expect("these tests need `unshare`, from util-linux");
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    // A name that matched no test would succeed as well.
    assert!(output.status.success() && stdout.contains(" 1 passed;"), "offline:\n{stderr}{stdout}");
    print!("{stderr}{stdout}");
}

/// Shows the files of `folder` in /etc, to this test and its children alone. Nothing can be written there.
pub fn lay_over_etc(folder: &std::path::Path) {
    assert_offline();
    let options = format!("ro,lowerdir={}:/etc", folder.display());
    super::succeed(Command::new("mount").args([
        "--no-mtab",
        "-t",
        "overlay",
        "overlay",
        "-o",
        &options,
        "/etc",
    ]));
}

pub(super) fn assert_offline() {
    let outer = std::env::var_os(OUTER_NAMESPACE).expect("wrap the test in `real::offline`");
    assert_ne!(namespace(), outer, "the test is still on the machine's network");
}

fn namespace() -> PathBuf {
    std::fs::read_link("/proc/self/ns/net").expect("these tests need Linux")
}

/// Does what `ip link set lo up` does; a fresh machine has no `ip`.
fn raise_loopback() {
    const SIOCSIFFLAGS: Opcode = 0x8914;
    const IFF_UP: i16 = 1;
    #[repr(C, align(8))]
    struct InterfaceRequest {
        name: [u8; 16],
        flags: i16,
        rest_of_union: [u8; 22],
    }
    let mut request = InterfaceRequest { name: [0; 16], flags: IFF_UP, rest_of_union: [0; 22] };
    request.name[..2].copy_from_slice(b"lo");
    let socket = UdpSocket::bind("0.0.0.0:0").expect("a socket opens");
    // SAFETY: the opcode reads a `struct ifreq`, and `InterfaceRequest` has its size and layout.
    unsafe { ioctl(&socket, Updater::<SIOCSIFFLAGS, _>::new(&mut request)) }.expect("loopback comes up");
}
