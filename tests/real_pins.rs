//! The real npm and uv, under ctrl's pins, against a registry on loopback.
#![cfg(target_os = "linux")]

pub mod real;

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use real::{succeed, write};
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// The versions of the one package, and their ages in days.
const RELEASES: [(&str, i64); 4] = [("1.0.0", 60), ("1.1.0", 8), ("1.2.0", 6), ("1.3.0", 1)];

/// Serves metadata alone, which is all that resolving needs. Returns its address.
fn start_registry() -> String {
    let server = Server::http("127.0.0.1:0").expect("loopback is up");
    let url = format!("http://{}", server.server_addr());
    let base = url.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let response = match page(&base, request.url()) {
                Some((media_type, body)) => Response::from_string(body).with_header(
                    Header::from_bytes("Content-Type", media_type).expect("the header is ASCII"),
                ),
                None => Response::from_string("").with_status_code(404),
            };
            let _ = request.respond(response);
        }
    });
    url
}

fn page(base: &str, path: &str) -> Option<(&'static str, String)> {
    let published = |days: i64| format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(24 * days));
    match path {
        "/npm/widget" => {
            let mut document = json!({"name": "widget", "dist-tags": {"latest": RELEASES[3].0}});
            for (version, age) in RELEASES {
                let dist = json!({"tarball": format!("{base}/npm/widget-{version}.tgz")});
                document["versions"][version] = json!({"name": "widget", "version": version, "dist": dist});
                document["time"][version] = published(age).into();
            }
            Some(("application/json", document.to_string()))
        }
        "/simple/widget/" => {
            let files = RELEASES.map(|(version, age)| {
                let name = format!("widget-{version}-py3-none-any.whl");
                let url = format!("{base}/wheels/{name}");
                json!({"filename": name, "url": url, "hashes": {}, "core-metadata": true, "upload-time": published(age)})
            });
            let document = json!({"meta": {"api-version": "1.1"}, "name": "widget", "files": files});
            Some(("application/vnd.pypi.simple.v1+json", document.to_string()))
        }
        _ => {
            let version = path.strip_prefix("/wheels/widget-")?.strip_suffix("-py3-none-any.whl.metadata")?;
            Some(("text/plain", format!("Metadata-Version: 2.1\nName: widget\nVersion: {version}\n")))
        }
    }
}

struct Machine {
    _top: tempfile::TempDir,
    home: PathBuf,
    project: PathBuf,
    registry: String,
}

impl Machine {
    fn new() -> Self {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let [home, project] = ["home", "project"].map(|name| top.path().join(name));
        write(&home, &[("dotfiles/manifest.kdl", "")]);
        let pyproject = "[project]\nname = \"app\"\nversion = \"1\"\ndependencies = [\"widget\"]\n\n[tool.uv.pip]\nno-header = true\n";
        write(
            &project,
            &[("package.json", r#"{"dependencies": {"widget": "^1"}}"#), ("pyproject.toml", pyproject)],
        );
        Self { _top: top, home, project, registry: start_registry() }
    }

    fn apply(&self, manifest: &Path, text: &str) {
        fs_err::write(manifest, text).expect("the manifest can be written");
        succeed(real::command("ctrl", &self.home, &self.project).args(["apply", "--manifest"]).arg(manifest));
    }

    /// The versions that npm and uv put in a fresh lock file.
    fn chosen(&self) -> [String; 2] {
        let lock = |tool: &str, args: &[&str], file: &str| {
            let mut command = real::command(&real::tool(tool).to_string_lossy(), &self.home, &self.project);
            succeed(command.args(args));
            let text = fs_err::read_to_string(self.project.join(file)).expect("there is a lock file");
            fs_err::remove_file(self.project.join(file)).expect("the lock file can be removed");
            text
        };
        let registry = format!("--registry={}/npm/", self.registry);
        let npm =
            lock("npm", &["install", "--package-lock-only", "--no-audit", &registry], "package-lock.json");
        let npm: Value = npm.parse().expect("npm's lock file is JSON");
        let index = format!("--default-index={}/simple", self.registry);
        let uv = lock("uv", &["lock", "--no-cache", "--no-python-downloads", &index], "uv.lock");
        let uv: toml_edit::DocumentMut = uv.parse().expect("uv's lock file is TOML");
        [npm["packages"]["node_modules/widget"]["version"].as_str(), uv["package"][1]["version"].as_str()]
            .map(|version| version.expect("the package is locked").to_owned())
    }
}

fn pins_hold_and_release(machine: &Machine, manifest: &Path) {
    assert_eq!(machine.chosen(), ["1.3.0"; 2], "with no pin");
    for (text, version) in [("pins days=7", "1.1.0"), ("pins days=1.5", "1.2.0"), ("", "1.3.0")] {
        machine.apply(manifest, text);
        assert_eq!(machine.chosen(), [version; 2], "after applying {text:?}");
    }
}

#[test]
#[ignore = "needs npm and uv"]
fn pins_at_home_keep_young_releases_out() {
    real::offline(|| {
        let machine = Machine::new();
        // Appended to either file, a pin would land in the section and be ignored.
        let npmrc = "# mine\nfund=false\n[section]\nkey=value";
        write(&machine.home, &[(".npmrc", npmrc), (".config/uv/uv.toml", "# mine\n[pip]\nno-header = true")]);
        pins_hold_and_release(&machine, &machine.home.join("dotfiles/manifest.kdl"));
    });
}

#[test]
#[ignore = "needs npm and uv"]
fn pins_in_a_project_keep_young_releases_out() {
    real::offline(|| {
        let machine = Machine::new();
        pins_hold_and_release(&machine, &machine.project.join("ctrl.kdl"));
    });
}

#[test]
#[ignore = "needs npm and uv"]
fn a_stricter_pin_of_the_user_stays_in_force() {
    real::offline(|| {
        let machine = Machine::new();
        write(
            &machine.home,
            &[(".npmrc", "min-release-age=30\n"), (".config/uv/uv.toml", "exclude-newer = \"P30D\"\n")],
        );
        machine.apply(&machine.home.join("dotfiles/manifest.kdl"), "pins days=7");
        assert_eq!(machine.chosen(), ["1.0.0"; 2]);
    });
}
