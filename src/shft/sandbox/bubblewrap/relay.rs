//! Runs first inside bubblewrap, and offers the host's proxy on loopback, since few programs can use a Unix socket.

use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::{SOCKET, join, tunnel};

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
/// What a shell adds to a signal's number.
const SIGNALLED: i32 = 128;

/// Runs `command`, and gives its exit code. Each `HOST:PORT` of `forwarded` leads to the same address on the host.
pub(crate) fn run(forwarded: &[String], mut command: Command) -> io::Result<u8> {
    for address in forwarded {
        // `localhost` may name an address of a family that is switched off.
        for listener in address.to_socket_addrs()?.flat_map(TcpListener::bind) {
            serve(listener, Some(address.clone()));
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    serve(listener, None);
    command.envs(PROXY_VARIABLES.map(|name| (name, &url)));
    let status =
        command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1"))).status()?;
    Ok(status.code().unwrap_or(SIGNALLED + status.signal().unwrap_or_default()) as u8)
}

fn serve(listener: TcpListener, address: Option<String>) {
    let pass_on = |client: TcpStream, address: Option<String>| {
        let mut proxy = UnixStream::connect(SOCKET)?;
        if let Some(address) = address {
            tunnel(&mut proxy, &address, "")?;
        }
        join(&proxy, client);
        io::Result::Ok(())
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let address = address.clone();
            let _ = std::thread::Builder::new().spawn(move || pass_on(client, address));
        }
    });
}
