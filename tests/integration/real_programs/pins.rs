//! The real package managers, old and new, under ctrl's pins, against a registry on loopback.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::real;
use crate::support::real::registry;
use crate::support::real::registry::RELEASES;
use crate::support::real::{succeed, write};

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
        Self { _top: top, home, project, registry: registry::start() }
    }

    fn apply(&self, manifest: &Path, text: &str) {
        fs_err::write(manifest, text).expect("the manifest can be written");
        let mut ctrl = real::command("ctrl", &self.home, &self.project);
        // An empty manifest removes nothing unless that is asked for.
        succeed(ctrl.args(["apply", "--manifest"]).arg(manifest).args(text.is_empty().then_some("--prune")));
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
    for (text, version) in [("pins days=7", "1.1.0"), ("pins days=2.5", "1.2.0"), ("", "1.3.0")] {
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

const OLD_ENOUGH: &str = "1.1.0";
const NEWEST: &str = "1.3.0";

/// A [`Machine`] on which one version of one tool comes first on PATH.
struct Installed {
    machine: Machine,
    tool: &'static str,
    folder: PathBuf,
}

impl Installed {
    fn new(tool: &'static str, version: &str) -> Self {
        let folder = real::tool(&format!("versions/{tool}-{version}/{tool}")).with_file_name("");
        let machine = Machine::new();
        // pip is known by two names, and the system's pip3 must not be the second.
        let aliases = machine.home.join("bin");
        fs_err::create_dir(&aliases).expect("the folder can be made");
        if tool == "pip" {
            std::os::unix::fs::symlink(folder.join("pip"), aliases.join("pip3")).expect("links can be made");
        }
        Self { machine, tool, folder }
    }

    fn command(&self, program: &str) -> Command {
        let Machine { home, project, .. } = &self.machine;
        let folders = [self.folder.clone(), home.join("bin")];
        let path = std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&real::path())));
        let mut command = real::command(program, home, project);
        command.env("PATH", path.expect("the folders fit in a PATH"));
        command
    }

    /// Whether ctrl named the tool in a warning or an error about pins.
    fn complains(&self, args: &[&str]) -> bool {
        let output = self.command("ctrl").args(args).arg("--json").output().expect("ctrl runs");
        assert!(args[0] == "doctor" || output.status.success(), "{output:?}");
        let report: Value = serde_json::from_slice(&output.stdout).expect("ctrl prints JSON");
        report["diagnostics"].as_array().expect("there is a list").iter().any(|found| {
            found["severity"] != "note"
                && found["message"].as_str().is_some_and(|text| text.starts_with(self.tool))
        })
    }

    /// Resolves the package afresh from `index`. Gives the version, or what the tool printed as it failed.
    fn resolve_from(&self, index: &str) -> Result<&'static str, String> {
        let Machine { project, registry, .. } = &self.machine;
        let (npm, python) = (format!("{registry}/npm/"), format!("{registry}/{index}"));
        let (args, lock): (&[&str], _) = match self.tool {
            "npm" => (&["install", "--package-lock-only", "--no-audit"], "package-lock.json"),
            "pnpm" => (&["install", "--lockfile-only", "--registry", &npm], "pnpm-lock.yaml"),
            "yarn" => (&["install"], "yarn.lock"),
            "bun" => (&["install", "--registry", &npm], "bun.lock"),
            "uv" => (&["lock", "--no-python-downloads", "--default-index", &python], "uv.lock"),
            _ => (&["install", "--dry-run", "--report=report.json", "-i", &python, "widget"], "report.json"),
        };
        if self.tool == "yarn" {
            write(project, &[(lock, "")]);
        }
        let mut command = self.command(self.tool);
        command.args(args).envs([
            ("npm_config_registry", npm.as_str()),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            ("YARN_NPM_REGISTRY_SERVER", npm.trim_end_matches('/')),
            ("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
            ("YARN_ENABLE_TELEMETRY", "0"),
        ]);
        let output = command.output().expect("the tool runs");
        let locked = fs_err::read_to_string(project.join(lock)).unwrap_or_default();
        let _ = fs_err::remove_file(project.join(lock));
        let _ = fs_err::remove_dir_all(project.join("node_modules"));
        let is_locked = |version: &&str| {
            ["-", "@", "@npm:"].iter().any(|mark| locked.contains(&format!("widget{mark}{version}")))
        };
        let version = RELEASES.iter().map(|(version, _)| *version).find(is_locked);
        version.filter(|_| output.status.success()).ok_or_else(|| {
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat()
        })
    }

    /// Applies a pin. Either it gives `wanted`, or the tool works as before it and both apply and doctor say so.
    fn check(&self, manifest: &Path, children: &str, wanted: &str, is_obeyed: bool) {
        let what = format!("{} with {children} in {}", self.folder.display(), manifest.display());
        fs_err::write(manifest, format!("pins days=7 {{ {children} }}"))
            .expect("the manifest can be written");
        let warned = self.complains(&["apply", "--manifest", &manifest.to_string_lossy()]);
        let other = if wanted == NEWEST { OLD_ENOUGH } else { NEWEST };
        assert_eq!(self.resolve_from("simple"), Ok(if is_obeyed { wanted } else { other }), "{what}");
        assert_eq!([warned, self.complains(&["doctor"])], [!is_obeyed; 2], "apply and doctor, {what}");
    }
}

/// What a version makes of a pin, each more than the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Obeys {
    Nothing,
    Age,
    Names,
    Patterns,
}

fn check_versions(tool: &'static str, versions: &[(&str, Obeys)]) {
    for &(version, obeys) in versions {
        for is_project in [false, true].into_iter().filter(|is_project| !is_project || tool != "pip") {
            let installed = Installed::new(tool, version);
            let Machine { home, project, .. } = &installed.machine;
            let manifest =
                if is_project { project.join("ctrl.kdl") } else { home.join("dotfiles/manifest.kdl") };
            if is_project && tool == "uv" {
                write(project, &[("uv.toml", &format!("required-version = \"=={version}\"\n"))]);
            } else if is_project {
                let mut package = json!({"dependencies": {"widget": "^1"}});
                // Given `packageManager`, pnpm 12 looks itself up in the registry.
                match (tool, version) {
                    ("pnpm", "12.31.0") => package["engines"][tool] = version.into(),
                    _ => package["packageManager"] = format!("{tool}@{version}").into(),
                }
                write(project, &[("package.json", &package.to_string())]);
            }
            installed.check(&manifest, tool, OLD_ENOUGH, obeys >= Obeys::Age);
            for (name, needs) in [("widget", Obeys::Names), ("wid*", Obeys::Patterns)] {
                if obeys >= Obeys::Age {
                    installed.check(&manifest, &format!("{tool}; exempt {name:?}"), NEWEST, obeys >= needs);
                }
            }
        }
    }
}

#[test]
#[ignore = "needs several versions of npm"]
fn each_npm_obeys_or_is_named() {
    let versions = [("10.9.11", Obeys::Nothing), ("11.10.0", Obeys::Age), ("11.17.0", Obeys::Patterns)];
    real::offline(|| check_versions("npm", &versions));
}

#[test]
#[ignore = "needs several versions of pnpm"]
fn each_pnpm_obeys_or_is_named() {
    let versions = [
        ("9.15.9", Obeys::Nothing),
        ("10.5.0", Obeys::Nothing),
        ("10.16.0", Obeys::Names),
        ("10.34.10", Obeys::Patterns),
        ("11.29.1", Obeys::Patterns),
        ("12.31.0", Obeys::Patterns),
    ];
    real::offline(|| check_versions("pnpm", &versions));
}

#[test]
#[ignore = "needs several versions of Yarn"]
fn each_yarn_obeys_or_is_named() {
    let versions = [
        ("1.22.22", Obeys::Nothing),
        ("3.8.7", Obeys::Nothing),
        ("4.9.4", Obeys::Nothing),
        ("4.10.3", Obeys::Patterns),
        ("4.19.0", Obeys::Patterns),
    ];
    real::offline(|| check_versions("yarn", &versions));
}

#[test]
#[ignore = "needs several versions of Bun"]
fn each_bun_obeys_or_is_named() {
    let versions = [("1.2.23", Obeys::Nothing), ("1.3.0", Obeys::Names), ("1.5.0", Obeys::Names)];
    real::offline(|| check_versions("bun", &versions));
}

#[test]
#[ignore = "needs several versions of uv"]
fn each_uv_obeys_or_is_named() {
    let versions = [
        ("0.8.22", Obeys::Nothing),
        ("0.9.16", Obeys::Nothing),
        ("0.9.17", Obeys::Age),
        ("0.9.25", Obeys::Names),
    ];
    real::offline(|| check_versions("uv", &versions));
}

#[test]
#[ignore = "needs several versions of pip"]
fn each_pip_obeys_or_is_named() {
    let versions =
        [("25.3", Obeys::Nothing), ("26.0.1", Obeys::Nothing), ("26.1", Obeys::Age), ("26.3.1", Obeys::Age)];
    real::offline(|| check_versions("pip", &versions));
}

#[test]
#[ignore = "needs uv and pip"]
fn an_index_without_upload_times_keeps_working() {
    real::offline(|| {
        for (tool, version, file, setting) in [
            ("uv", "0.9.25", ".config/uv/uv.toml", "index-url = \"URL\"\n"),
            ("pip", "26.3.1", ".config/pip/pip.conf", "[global]\nindex-url = URL\n"),
        ] {
            let installed = Installed::new(tool, version);
            let Machine { home, registry, .. } = &installed.machine;
            write(home, &[(file, &setting.replace("URL", &format!("{registry}/undated")))]);
            write(home, &[("dotfiles/manifest.kdl", &format!("pins days=7 {{ {tool} }}"))]);
            assert!(installed.complains(&["apply", "--global"]));
            assert_eq!(installed.resolve_from("undated"), Ok(NEWEST));

            write(
                home,
                &[("dotfiles/manifest.kdl", &format!("pins days=7 {{ {tool} custom-index=#true }}"))],
            );
            assert!(!installed.complains(&["apply", "--global"]));
            assert!(installed.resolve_from("undated").is_err_and(|said| said.contains("upload")));
        }
    });
}

#[test]
#[ignore = "needs npm, uv, pnpm, Yarn and Bun"]
fn a_member_of_a_workspace_is_named_until_the_top_is_pinned() {
    real::offline(|| {
        for (tool, version) in [
            ("npm", "11.17.0"),
            ("uv", "0.9.25"),
            ("pnpm", "10.34.10"),
            ("yarn", "4.10.3"),
            ("bun", "1.3.0"),
            ("bun", "1.5.0"),
        ] {
            let mut installed = Installed::new(tool, version);
            let top = installed.machine.project.clone();
            let member = top.join("apps/a");
            fs_err::create_dir_all(&member).expect("the folder can be made");
            fs_err::rename(top.join("pyproject.toml"), member.join("pyproject.toml"))
                .expect("it can be moved");
            write(
                &top,
                &[
                    ("package.json", r#"{"workspaces": ["apps/*"]}"#),
                    ("pyproject.toml", "[tool.uv.workspace]\nmembers = [\"apps/*\"]\n"),
                    ("apps/a/package.json", r#"{"name": "a", "dependencies": {"widget": "^1"}}"#),
                    ("apps/a/ctrl.kdl", &format!("pins days=7 {{ {tool} }}")),
                ],
            );
            if tool == "pnpm" {
                write(&top, &[("pnpm-workspace.yaml", "packages: [apps/*]\n")]);
            }
            let complaints_in_member = |installed: &mut Installed| {
                installed.machine.project = member.clone();
                let complaints = [installed.complains(&["apply"]), installed.complains(&["doctor"])];
                installed.machine.project = top.clone();
                complaints
            };
            assert_eq!(complaints_in_member(&mut installed), [true; 2], "{tool} {version}");
            assert_eq!(installed.resolve_from("simple"), Ok(NEWEST), "{tool} {version}");
            installed.check(&top.join("ctrl.kdl"), tool, OLD_ENOUGH, true);
            assert_eq!(complaints_in_member(&mut installed), [false; 2], "{tool} {version}");
        }
    });
}

#[test]
#[ignore = "needs uv"]
fn uv_keeps_the_index_of_a_folder_above() {
    real::offline(|| {
        let mut uv = Installed::new("uv", "0.9.25");
        let settings = format!("index-url = \"{}/undated\"\n", uv.machine.registry);
        write(&uv.machine.home, &[("work/uv.toml", &settings), ("work/app/ctrl.kdl", "pins days=7 { uv }")]);
        uv.machine.project = uv.machine.home.join("work/app");
        assert!(uv.complains(&["apply"]));
        assert!(
            succeed(uv.command("uv").args(["pip", "install", "--show-settings", "widget"]))
                .contains("/undated")
        );
    });
}

#[test]
#[ignore = "needs uv"]
fn a_pinned_folder_can_become_a_uv_project() {
    real::offline(|| {
        let uv = Installed::new("uv", "0.9.25");
        let project = &uv.machine.project;
        fs_err::remove_file(project.join("pyproject.toml")).expect("the file can be removed");
        write(project, &[("ctrl.kdl", "pins days=7 { uv }")]);
        assert!(!uv.complains(&["apply"]));
        succeed(uv.command("uv").args(["init", "--bare"]));
        succeed(uv.command("uv").args(["add", "--frozen", "widget"]));
        assert_eq!(uv.resolve_from("simple"), Ok(OLD_ENOUGH));
    });
}

#[test]
#[ignore = "needs several versions of uv"]
fn a_downgrade_is_found_and_mended() {
    real::offline(|| {
        let new = Installed::new("uv", "0.9.25");
        new.check(&new.machine.home.join("dotfiles/manifest.kdl"), "uv", OLD_ENOUGH, true);
        let old = Installed { folder: real::tool("versions/uv-0.9.16/uv").with_file_name(""), ..new };
        assert!(old.resolve_from("simple").is_err() && old.complains(&["doctor"]));
        old.check(&old.machine.home.join("dotfiles/manifest.kdl"), "uv", OLD_ENOUGH, false);
    });
}

#[test]
#[ignore = "needs Yarn"]
fn a_value_that_only_looks_stricter_is_replaced() {
    real::offline(|| {
        for (version, wanted) in [("4.10.3", OLD_ENOUGH), ("4.19.0", "1.0.0")] {
            let yarn = Installed::new("yarn", version);
            write(&yarn.machine.home, &[(".yarnrc.yml", "npmMinimalAgeGate: 30d\n")]);
            yarn.check(&yarn.machine.home.join("dotfiles/manifest.kdl"), "yarn", wanted, true);
        }
    });
}

#[test]
#[ignore = "needs corepack"]
fn corepack_is_not_made_to_download() {
    real::offline(|| {
        let pnpm = Installed { tool: "pnpm", ..Installed::new("corepack", "0.36.0") };
        let Machine { home, registry, .. } = &pnpm.machine;
        succeed(
            pnpm.command("corepack").args(["enable", "pnpm", "--install-directory"]).arg(home.join("bin")),
        );
        write(home, &[("dotfiles/manifest.kdl", "pins days=7 { pnpm }")]);
        let mut apply = pnpm.command("ctrl");
        let said =
            succeed(apply.args(["apply", "--global", "--json"]).env("COREPACK_NPM_REGISTRY", registry));
        assert!(said.contains("ctrl::pins::unknown_version"), "{said}");
        assert_eq!(registry::requests(), 0);
        assert!(["rc", "config.yaml"].iter().all(|file| home.join(".config/pnpm").join(file).exists()));
    });
}
