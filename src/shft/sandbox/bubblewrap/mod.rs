//! bubblewrap's command line. The sandbox has a network of its own, whose one way out is the host's [`Proxy`].

mod proxy;
pub(crate) mod relay;

use std::io::{self, Read};
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use camino::Utf8Path;

use super::view::{Access, View};
use super::{Launch, Sandbox, SandboxDirs};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::services::proxy::{ProxySettings, is_loopback};
use proxy::Proxy;

/// Where the relay and the proxy's socket are, inside the sandbox.
const RELAY: &str = "/tmp/.shft/relay";
const SOCKET: &str = "/tmp/.shft/proxy";
const MOST_HEAD_BYTES: usize = 64 << 10;

pub(super) fn launch(
    sandbox: &Sandbox,
    mut command: Command,
    view: &View,
    dirs: &SandboxDirs,
) -> Result<Launch> {
    let unknown = || Diagnostic::error(codes::SHFT_START, "shft cannot find its own program");
    let shft = sandbox.machine.executable.as_ref().ok_or_else(unknown)?;
    let proxy = Proxy::start(sandbox.domains.clone(), ProxySettings::of(sandbox.machine))?;
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
    command.args(["--ro-bind", shft.as_str(), RELAY, "--ro-bind", proxy.socket.as_str(), SOCKET]);
    let mut blanks = vec![Utf8Path::new("/")];
    for (path, access) in &view.places {
        match access {
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Write => command.arg("--bind").args([path, path]),
            Access::Hidden if path.is_dir() => {
                blanks.push(path);
                command.arg("--tmpfs").arg(path)
            }
            Access::Hidden if view.access(paths::parent(path)) == Access::Hidden => continue,
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    command.args(blanks.iter().flat_map(|folder| ["--remount-ro", folder.as_str()]));
    command.args(["--chdir", dirs.clone.as_str(), "--", RELAY, "relay"]);
    // Programs send nothing for loopback to a proxy, so a model there is offered on the same port inside.
    let is_local = |domain: &&String| domain.rsplit_once(':').is_some_and(|(host, _)| is_loopback(host));
    command.args(sandbox.domains.iter().filter(is_local)).arg("--");
    let cleanup_command =
        ["rm", "-rf", "--", paths::parent(&proxy.socket).as_str()].map(str::to_owned).into();
    Ok(Launch { cleanup_command, _kept: Some(Box::new(proxy)), ..command.into() })
}

/// Reads an HTTP request or answer up to its body, and not a byte more.
fn read_head(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && head.len() < MOST_HEAD_BYTES {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

/// Asks the proxy at the other end of `stream` for a tunnel to `HOST:PORT`.
fn tunnel(stream: &mut (impl Read + io::Write), address: &str, headers: &str) -> io::Result<()> {
    stream.write_all(format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n").as_bytes())?;
    let head = read_head(stream)?;
    let head = String::from_utf8_lossy(&head);
    let status = head.lines().next().unwrap_or_default();
    match status.split(' ').nth(1) {
        Some("200") => Ok(()),
        _ => Err(io::Error::other(format!("the proxy answered {status}"))),
    }
}

/// Copies each way until both have ended.
fn join(inner: &UnixStream, outer: TcpStream) {
    let _ = outer.set_nodelay(true);
    // Reading, writing and shutting down are the same calls for both kinds of socket.
    let outer = &UnixStream::from(OwnedFd::from(outer));
    let copy = |mut from: &UnixStream, mut to: &UnixStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| copy(inner, outer));
        copy(outer, inner);
    });
}
