//! An HTTP proxy on a Unix socket of the host, which connects to the allowed hosts alone.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use base64::Engine;
use camino::Utf8PathBuf;
use ureq::http::Uri;

use super::{join, read_head, tunnel};
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::services::proxy::ProxySettings;

const MOST_HEADERS: usize = 128;

/// Serves until it is dropped.
pub(super) struct Proxy {
    pub socket: Utf8PathBuf,
    rules: Option<Arc<Rules>>,
    _folder: tempfile::TempDir,
}

struct Rules {
    /// Each is `HOST` or `*.DOMAIN`, with `:PORT` if only that port is allowed.
    domains: BTreeSet<String>,
    company: ProxySettings,
}

impl Proxy {
    pub fn start(domains: BTreeSet<String>, company: ProxySettings) -> Result<Self> {
        // In the temp folder, since a socket's path must be short.
        let mut builder = tempfile::Builder::new();
        builder.prefix("shft-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir()?;
        let socket = paths::utf8(folder.path().join("proxy"))?;
        let (listener, rules) = (UnixListener::bind(&socket)?, Arc::new(Rules { domains, company }));
        let while_alive = Arc::downgrade(&rules);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(rules) = while_alive.upgrade() else { break };
                let _ = std::thread::Builder::new().spawn(move || Rules::serve(rules, client));
            }
        });
        Ok(Self { socket, rules: Some(rules), _folder: folder })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The listener looks at the rules when someone connects, and ends as they are gone.
        self.rules.take();
        let _ = UnixStream::connect(&self.socket);
    }
}

fn allows(domain: &str, host: &str, port: u16) -> bool {
    let (domain, host) = (domain.to_lowercase(), host.to_lowercase());
    let name = domain.strip_suffix(&format!(":{port}")).unwrap_or(&domain);
    name == host || name.strip_prefix('*').is_some_and(|end| end.starts_with('.') && host.ends_with(end))
}

fn refuse(mut client: &UnixStream, status: &str, why: &str) -> io::Result<()> {
    let length = why.len() + 1;
    write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{why}\n")
}

impl Rules {
    fn serve(rules: Arc<Self>, mut client: UnixStream) -> io::Result<()> {
        let head = read_head(&mut client)?;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let method = request.method.unwrap_or_default();
        let target: Uri = request.path.unwrap_or_default().parse().map_err(io::Error::other)?;
        let (host, port) = (target.host().unwrap_or_default(), target.port_u16().unwrap_or(80));
        if !rules.domains.iter().any(|domain| allows(domain, host, port)) {
            let why = format!("shft's sandbox does not allow {host}:{port}. Its user can add a `domain`.");
            return refuse(&client, "403 Forbidden", &why);
        }
        let mut server = match rules.connect(host, port) {
            Ok(server) => server,
            Err(error) => return refuse(&client, "502 Bad Gateway", &format!("{host}:{port}: {error}")),
        };
        drop(rules);
        if method == "CONNECT" {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            // One request for each connection, since the next could be for another host.
            let path = target.path_and_query().map_or("/", |path| path.as_str());
            let mut head = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
            let is_for_the_proxy = |name: &str| name == "connection" || name.starts_with("proxy-");
            for header in
                request.headers.iter().filter(|header| !is_for_the_proxy(&header.name.to_lowercase()))
            {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
            server.write_all(&[&head[..], b"\r\n"].concat())?;
        }
        join(&client, server);
        Ok(())
    }

    fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let address = format!("{host}:{port}");
        let Some(proxy) = self.company.for_host(host) else { return TcpStream::connect(address) };
        let login = proxy.username().map(|name| {
            let login = format!("{name}:{}", proxy.password().unwrap_or_default());
            let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                base64::engine::general_purpose::STANDARD.encode(login)
            )
        });
        let mut stream = TcpStream::connect(format!("{}:{}", proxy.host(), proxy.port()))?;
        tunnel(&mut stream, &address, &login.unwrap_or_default()).map(|()| stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_allows_its_own_hosts_and_port_alone() {
        for (domain, host, port, is_allowed) in [
            ("api.example", "API.example", 443, true),
            ("api.example", "evil-api.example", 443, false),
            ("*.example", "a.b.example", 80, true),
            ("*.example", "example", 80, false),
            ("*example", "badexample", 80, false),
            ("127.0.0.1:80", "127.0.0.1", 80, true),
            ("127.0.0.1:80", "127.0.0.1", 5432, false),
        ] {
            assert_eq!(allows(domain, host, port), is_allowed, "{domain} {host}:{port}");
        }
    }
}
