//! Git over HTTP, by the real `git http-backend`.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use crate::base::http_server::{self, Request, Response, response};

pub(super) const PATH: &str = "/acme/shop.git";

pub(super) fn serve(repository: &Path, request: &Request, is_live: impl Fn(&String) -> bool) -> Response {
    let header = |name| http_server::header(request, name);
    let login =
        base64::engine::general_purpose::STANDARD.decode(header("Authorization").replace("Basic ", ""));
    let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
    if !login.strip_prefix("x-access-token:").is_some_and(|token| is_live(&token.to_owned())) {
        return response(401, [("WWW-Authenticate", "Basic realm=\"git\"")], []);
    }
    // A client that was killed sends half.
    let Ok(sent) = request.body() else { return response(400, [], []) };
    let (_, path) = request.uri().path().split_once(".git").unwrap_or_default();
    let query = request.uri().query().unwrap_or_default();
    if let Some(rest) = path.strip_prefix("/info/lfs/") {
        return lfs(repository, request, rest, sent);
    }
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
    body.write_all(sent).and_then(|()| body.rewind()).expect("the temp folder has room");
    let output = backend.stdin(body).output().expect("git runs").stdout;

    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("git answers with headers");
    let head = String::from_utf8_lossy(&output[..end]);
    let (status, headers): (Vec<_>, Vec<_>) =
        head.lines().filter_map(|line| line.split_once(": ")).partition(|(name, _)| *name == "Status");
    let status = status.first().map_or(200, |(_, status)| status[..3].parse().expect("a number"));
    response(status, headers, &output[end + 4..])
}

/// Git LFS's batch API with basic transfers. Objects are files in the repository's `lfs` folder.
fn lfs(repository: &Path, request: &Request, path: &str, sent: &[u8]) -> Response {
    let file = repository.join("lfs").join(path);
    match (request.method().as_str(), path) {
        ("POST", "objects/batch") => {
            let wish: Value = serde_json::from_slice(sent).expect("a batch is JSON");
            let header = |name| http_server::header(request, name);
            let object = |object: &Value| {
                let href = format!(
                    "http://{}{PATH}/info/lfs/{}",
                    header("Host"),
                    object["oid"].as_str().expect("an id")
                );
                let action = json!({"href": href, "header": {"Authorization": header("Authorization")}});
                let actions = json!({wish["operation"].as_str().expect("an operation"): action});
                json!({"oid": object["oid"], "size": object["size"], "authenticated": true, "actions": actions})
            };
            let objects: Vec<_> = wish["objects"].as_array().into_iter().flatten().map(object).collect();
            response(
                200,
                [("Content-Type", "application/vnd.git-lfs+json")],
                json!({"objects": objects}).to_string(),
            )
        }
        ("PUT", _) => {
            std::fs::create_dir_all(repository.join("lfs"))
                .and_then(|()| std::fs::write(file, sent))
                .expect("there is room");
            response(200, [], [])
        }
        _ => std::fs::read(file).map_or_else(|_| response(404, [], []), |bytes| response(200, [], bytes)),
    }
}
