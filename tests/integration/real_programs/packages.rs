//! The packages of a release, each installed with its ecosystem's own tool and with no Rust on PATH.
#![cfg(target_os = "linux")]

use std::path::Path;

use super::shipping::hook_tool;
use crate::support::real::{self, succeed};
use crate::support::{CTRL, REPOSITORY};

const PACK: &str = r#"
mkdir programs; for program in ctrl shft; do strip -o "programs/$program" "$BUILT/$program"; done
"$PACKAGING/manual" programs manual
"$PACKAGING/pack" "$(uname -m)-unknown-linux-musl" programs manual dist
"$PACKAGING/finish" "file://$PWD/dist" manual dist
cd dist; sha256sum --check --quiet SHA256SUMS
"#;

/// For each way to install: a line that defines `ctrl` and `shft`, and one that takes the package away again.
const WAYS: [(&str, &str, &str); 6] = [
    (
        "npm",
        r#"npm install --offline --global --prefix ~/npm "$DIST"/*.tgz; PATH=~/npm/bin:$PATH"#,
        "rm -r ~/npm",
    ),
    (
        "npx",
        r#"packages=(); for file in "$DIST"/*.tgz; do packages+=(--package "$file"); done
        ctrl() { npx --offline --yes "${packages[@]}" ctrlshft "$@"; }; shft() { npx --offline --yes "${packages[@]}" shft "$@"; }"#,
        "mv ~/.npm ~/moved",
    ),
    (
        "uvx",
        r#"ctrl() { uv tool run --offline --from "$DIST"/*.whl ctrl "$@"; }; shft() { uv tool run --offline --from "$DIST"/*.whl shft "$@"; }"#,
        "uv cache clean",
    ),
    (
        "pipx",
        // Without an environment for pip, pipx would download one.
        r#""${PIPX%/*}/python" -m venv ~/.local/share/pipx/shared; PIP_NO_INDEX=1 "$PIPX" install "$DIST"/*.whl; PATH=~/.local/bin:$PATH"#,
        r#""$PIPX" uninstall ctrlshft"#,
    ),
    (
        "deb",
        r#"mkdir -p ~/root/var/lib/dpkg; dpkg="dpkg --root=$HOME/root --log=/dev/null --force-depends,not-root,bad-path"
        $dpkg --install "$DIST"/*.deb; PATH=~/root/usr/bin:$PATH; test -s ~/root/usr/share/man/man1/ctrl-apply.1.gz"#,
        r#"$dpkg --purge ctrlshft; $dpkg --install "$DIST"/*.deb"#,
    ),
    ("script", r#"sh "$DIST/install.sh"; PATH=~/.local/bin:$PATH"#, r#"sh "$DIST/install.sh""#),
];

const MAIN_JOB: &str = r#"
shft --version
mkdir ~/dotfiles; printf 'clients "claude"\nuse "builtin:guards"\n' > ~/dotfiles/manifest.kdl
status=0; ctrl drift -q || status=$?; test "$status" = 1
ctrl apply -q; ctrl drift -q
"#;

const GUARD: &str = r#"
echo '{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "rm -rf ~"}}' |
  PATH=/usr/bin:/bin ~/.local/libexec/ctrl-hook guards --client claude 2>&1 || echo refused
"#;

#[test]
#[ignore = "needs npm, uv, pipx, wheel, dpkg, jq and ruby"]
fn each_package_runs_the_main_job_and_its_guards_outlive_it() {
    real::offline(|| {
        let top = tempfile::tempdir().expect("there is a temp folder");
        let run = |name: &str, script: &str| {
            let home = top.path().join(name);
            fs_err::create_dir(&home).expect("the home can be made");
            let mut bash = real::command("bash", &home, &home);
            bash.env("PATH", real::path_without_ctrl()).env("PIPX", hook_tool("pipx"));
            bash.env("BUILT", Path::new(CTRL).with_file_name(""))
                .env("PACKAGING", format!("{REPOSITORY}/packaging"));
            succeed(bash.env("DIST", top.path().join("release/dist")).args(["-ec", script]))
        };
        run("release", &format!("mkdir bin; ln -s '{}' bin; PATH=~/bin:$PATH{PACK}", hook_tool("wheel")));
        for (name, install, take_away) in WAYS {
            let script =
                format!("if command -v cargo ctrl; then exit 1; fi\n{install}{MAIN_JOB}{take_away}{GUARD}");
            let printed = run(name, &script);
            assert!(printed.contains("refused") || printed.contains(r#""deny""#), "{name}: {printed}");
        }

        let changed = r#"cp "$DIST"/*-musl.tar.gz .; echo >> ./*.tar.gz
            CTRL_DOWNLOADS="file://$PWD" sh "$DIST/install.sh" 2>&1 || ls -A ~/.local/bin | wc -l"#;
        assert!(run("changed", changed).ends_with("wrong checksum, so nothing was installed\n0\n"));
        let formula = r#"ruby -c "$DIST/ctrlshft.rb"; grep -c "$(sha256sum < "$DIST"/*-musl.tar.gz | cut -c1-64)" "$DIST/ctrlshft.rb""#;
        assert_eq!(run("formula", formula), "Syntax OK\n1\n");
    });
}
