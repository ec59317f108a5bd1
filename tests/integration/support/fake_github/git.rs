//! Git over HTTP, by the real `git http-backend`.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;

use base64::Engine;
use tiny_http::{Header, Request, Response};

pub(super) const PATH: &str = "/acme/shop.git";

pub(super) fn serve(repository: &Path, mut request: Request, is_live: impl Fn(&String) -> bool) {
    let header = |name| {
        let found = request.headers().iter().find(|header| header.field.equiv(name));
        found.map_or(String::new(), |header| header.value.to_string())
    };
    let login =
        base64::engine::general_purpose::STANDARD.decode(header("Authorization").replace("Basic ", ""));
    let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
    if !login.strip_prefix("x-access-token:").is_some_and(|token| is_live(&token.to_owned())) {
        let _ = request.respond(Response::empty(401));
        return;
    }
    let url = &request.url()[PATH.len()..];
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let mut backend = Command::new(which::which("git").expect("git is installed"));
    backend.arg("http-backend").env_clear().env("PATH", "/usr/bin:/bin").env("GIT_PROJECT_ROOT", repository);
    backend.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "app"),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
    ]);
    backend.env("REQUEST_METHOD", request.method().as_str()).env("CONTENT_TYPE", header("Content-Type"));
    backend
        .env("HTTP_CONTENT_ENCODING", header("Content-Encoding"))
        .env("GIT_PROTOCOL", header("Git-Protocol"));
    let mut body = tempfile::tempfile().expect("there is a temp folder");
    // A client that was killed sends half.
    let _ = std::io::copy(&mut request.as_reader().take(u64::MAX), &mut body).and_then(|_| body.rewind());
    let output = backend.stdin(body).output().expect("git runs").stdout;

    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("git answers with headers");
    let mut response = Response::from_data(&output[end + 4..]);
    for line in String::from_utf8_lossy(&output[..end]).lines() {
        match line.strip_prefix("Status: ") {
            Some(status) => {
                response = response.with_status_code(status[..3].parse::<u16>().expect("a number"))
            }
            None => response.add_header(line.parse::<Header>().expect("a header")),
        }
    }
    let _ = request.respond(response);
}
