//! Stands in for npm's registry (`/npm`), PyPI (`/simple`) and an index without upload times (`/undated`).

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_lc_rs::digest::{SHA512, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::base::http_server::{Server, header, response};

/// The versions of the one package, and their ages in days. Some tools refuse one of a day unasked.
pub const RELEASES: [(&str, i64); 4] = [("1.0.0", 60), ("1.1.0", 8), ("1.2.0", 6), ("1.3.0", 2)];

static REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// How many this process has answered.
pub fn requests() -> usize {
    REQUESTS.load(Ordering::Relaxed)
}

/// Returns its address. It serves until the process ends.
pub fn start() -> String {
    let server = Server::start(0, 1 << 20, |request| {
        REQUESTS.fetch_add(1, Ordering::Relaxed);
        match page(&format!("http://{}", header(&request, "Host")), request.uri().path()) {
            Some((media_type, body)) => response(200, [("Content-Type", media_type)], body),
            None => response(404, [], []),
        }
    });
    format!("http://{}", Box::leak(Box::new(server.expect("loopback is up"))).address())
}

fn page(base: &str, path: &str) -> Option<(&'static str, Vec<u8>)> {
    let published = |days: i64| format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(24 * days));
    match path {
        "/npm/widget" => {
            let mut document = json!({"name": "widget", "dist-tags": {"latest": RELEASES[3].0}});
            for (version, age) in RELEASES {
                let hash = STANDARD.encode(digest(&SHA512, &tarball(version)));
                let url = format!("{base}/npm/widget/-/widget-{version}.tgz");
                let dist = json!({"tarball": url, "integrity": format!("sha512-{hash}")});
                document["versions"][version] = json!({"name": "widget", "version": version, "dist": dist});
                document["time"][version] = published(age).into();
            }
            Some(("application/json", document.to_string().into()))
        }
        "/simple/widget/" | "/undated/widget/" => {
            let files = RELEASES.map(|(version, age)| {
                let name = format!("widget-{version}-py3-none-any.whl");
                let url = format!("{base}/wheels/{name}");
                let mut file = json!({"filename": name, "url": url, "hashes": {}, "core-metadata": true});
                if path.starts_with("/simple") {
                    file["upload-time"] = published(age).into();
                }
                file
            });
            let document = json!({"meta": {"api-version": "1.1"}, "name": "widget", "files": files});
            Some(("application/vnd.pypi.simple.v1+json", document.to_string().into()))
        }
        _ if path.ends_with(".tgz") => Some((
            "application/gzip",
            tarball(path.strip_prefix("/npm/widget/-/widget-")?.strip_suffix(".tgz")?),
        )),
        _ => {
            let version = path.strip_prefix("/wheels/widget-")?.strip_suffix("-py3-none-any.whl.metadata")?;
            Some(("text/plain", format!("Metadata-Version: 2.1\nName: widget\nVersion: {version}\n").into()))
        }
    }
}

/// The same bytes each time, since tools keep a checksum.
fn tarball(version: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("there is a temp folder");
    let package = json!({"name": "widget", "version": version}).to_string();
    crate::support::real::write(folder.path(), &[("package/package.json", &package)]);
    let mut tar = Command::new("tar");
    tar.args(["--mtime=@0", "-cz", "package/package.json"]).current_dir(&folder);
    tar.output().expect("tar runs").stdout
}
