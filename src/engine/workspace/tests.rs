//! Other systems' behaviour, tried here by changing the facts of a machine.

use std::fs;

use crate::base::machine::Machine;
use crate::engine::plan::{Plan, State};
use crate::engine::workspace::{Options, Selection, Workspace};

const MANIFEST: &str = "dotfiles/manifest.kdl";
const LINKS: &[(&str, &str)] = &[
    (
        MANIFEST,
        r#"
        link "~/.vimrc" from="vimrc"
        link "~/.config/nvim" from="nvim"
        link "~/bin" from="bin" each=#true
        "#,
    ),
    ("dotfiles/vimrc", "set number\r\n"),
    ("dotfiles/nvim/init.lua", "init"),
    ("dotfiles/nvim/lua/keys.lua", "keys"),
    ("dotfiles/bin/tool", "tool"),
    ("bin/mine", "mine"),
];
const COPIES: [&str; 4] =
    ["~/.config/nvim/init.lua", "~/.config/nvim/lua/keys.lua", "~/.vimrc", "~/bin/tool"];

struct Home {
    _folder: tempfile::TempDir,
    machine: Machine,
    selection: Selection,
}

impl Home {
    /// The first file is the manifest.
    fn without_links(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let env = std::env::var_os("PATH").map(|path| ("PATH".into(), path));
        let machine = Machine::new(folder.path(), folder.path(), env, std::time::SystemTime::now()).unwrap();
        let selection = Selection { manifest: Some(files[0].0.into()), ..Selection::default() };
        let home = Self { _folder: folder, machine: Machine { may_link: || false, ..machine }, selection };
        for (name, text) in files {
            home.write(name, text);
        }
        home
    }

    fn path(&self, name: &str) -> camino::Utf8PathBuf {
        self.machine.home.join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn workspace(&self) -> Workspace {
        Workspace::open(self.machine.clone(), &self.selection).unwrap()
    }

    fn plan(&self) -> Plan {
        self.workspace().plan(&Options::default()).unwrap()
    }

    #[track_caller]
    fn expect(&self, expected: &[(&str, State)]) {
        let plan = self.plan();
        let found: Vec<_> =
            plan.changes().iter().map(|change| (change.path.as_str(), change.state)).collect();
        assert_eq!(found, expected);
    }

    #[track_caller]
    fn converge(&self) {
        self.workspace().apply(&Options::default()).unwrap();
        self.expect(&[]);
    }
}

#[test]
fn copies_stand_in_for_links_and_follow_their_source() {
    let home = Home::without_links(LINKS);
    home.expect(&COPIES.map(|path| (path, State::Missing)));
    home.converge();
    assert!(![".vimrc", ".config/nvim", "bin/tool"].iter().any(|name| home.path(name).is_symlink()));
    assert_eq!(home.read(".vimrc"), "set number\r\n");

    home.write("dotfiles/vimrc", "set list");
    home.write("dotfiles/nvim/new.lua", "new");
    fs::remove_file(home.path("dotfiles/nvim/init.lua")).unwrap();
    home.expect(&[
        ("~/.config/nvim/init.lua", State::Orphaned),
        ("~/.config/nvim/new.lua", State::Missing),
        ("~/.vimrc", State::Stale),
    ]);
    home.converge();
    assert_eq!([home.read(".vimrc"), home.read(".config/nvim/new.lua")], ["set list", "new"]);
    assert!(!home.path(".config/nvim/init.lua").exists());
}

#[test]
fn an_edited_copy_is_a_conflict_and_outlives_its_node() {
    let mut home = Home::without_links(LINKS);
    home.converge();
    home.write(".vimrc", "edited");
    for may_link in [|| true, || false] {
        home.machine.may_link = may_link;
        assert!(home.plan().changes().iter().any(|change| change.path == "~/.vimrc" && change.conflict));
        home.workspace().apply(&Options::default()).unwrap();
        assert_eq!(home.read(".vimrc"), "edited");
    }
    home.expect(&[("~/.vimrc", State::Modified)]);

    home.write(MANIFEST, "// Nothing.");
    home.converge();
    assert_eq!([home.read(".vimrc"), home.read("bin/mine")], ["edited", "mine"]);
    assert!(!home.path(".config").exists() && !home.path("bin/tool").exists());
    assert_eq!(home.read("dotfiles/nvim/lua/keys.lua"), "keys");
}

#[test]
fn copies_become_links_once_allowed_and_stay_links() {
    let mut home = Home::without_links(LINKS);
    home.converge();
    home.machine.may_link = || true;
    home.converge();
    assert!([".vimrc", ".config/nvim", "bin/tool"].iter().all(|name| home.path(name).is_symlink()));

    home.machine.may_link = || false;
    home.expect(&[]);

    home.write("dotfiles/other/init.lua", "other");
    home.write(MANIFEST, r#"link "~/.config/nvim" from="other""#);
    home.converge();
    assert!(!home.path(".config/nvim").is_symlink());
    assert_eq!([home.read(".config/nvim/init.lua"), home.read("dotfiles/nvim/init.lua")], ["other", "init"]);
}

#[test]
fn a_project_copies_only_where_git_does_not_look() {
    let home = Home::without_links(&[
        ("app/ctrl.kdl", "link \"shared\" from=\"notes\"\nlink \"private\" from=\"notes\""),
        ("app/.gitignore", "/private"),
        ("app/notes/a.md", "a"),
    ]);
    assert!(home.machine.command("git").args(["init", "--quiet", "app"]).status().unwrap().success());
    home.expect(&[("private/a.md", State::Missing), ("shared", State::Missing)]);
    let plan = home.plan();
    let warnings: Vec<_> = plan.diagnostics().iter().map(|warning| warning.message.as_str()).collect();
    assert_eq!(warnings, ["shared is a link, which this machine does not allow"]);
}

#[test]
fn each_system_has_its_own_places() {
    let pins = |os, existing: &str| {
        let mut home = Home::without_links(&[(MANIFEST, "pins days=7 { uv; pnpm; pip }"), (existing, "")]);
        home.machine.os = os;
        // The version of this machine's own pip must have no say.
        home.machine.env.clear();
        home.plan().changes().iter().map(|change| change.path.clone()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(pins("linux", "a"), "~/.config/pip/pip.conf ~/.config/pnpm/config.yaml ~/.config/uv/uv.toml");
    assert_eq!(
        pins("macos", "a"),
        "~/.config/pip/pip.conf ~/.config/uv/uv.toml ~/Library/Preferences/pnpm/config.yaml"
    );
    assert!(
        pins("macos", "Library/Application Support/pip/a")
            .contains("~/Library/Application Support/pip/pip.conf")
    );
    assert_eq!(
        pins("windows", "a"),
        "~/AppData/Local/pnpm/config/config.yaml ~/AppData/Roaming/pip/pip.ini ~/AppData/Roaming/uv/uv.toml"
    );
}

#[test]
fn windows_without_a_shell_is_told_that_hooks_need_one() {
    let warnings = |os| {
        let mut home = Home::without_links(&[(MANIFEST, "clients \"claude\"\nuse \"builtin:guards\"")]);
        home.machine.os = os;
        home.machine.env.clear();
        home.plan().diagnostics().iter().filter(|warning| warning.message.contains("need `sh`")).count()
    };
    assert_eq!([warnings("windows"), warnings("linux")], [1, 0]);
}

#[test]
fn bash_on_macos_is_set_up_in_the_file_that_a_login_shell_reads() {
    let files = |os, existing: &str| {
        let mut home = Home::without_links(&[(MANIFEST, "use \"builtin:shell\""), (existing, "")]);
        home.machine.os = os;
        let paths = home.plan().changes().iter().map(|change| change.path.clone()).collect::<Vec<_>>();
        paths.into_iter().filter(|path| path.ends_with("profile")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(files("macos", ".bash_profile"), "~/.bash_profile");
    assert_eq!(files("macos", "a"), "~/.profile");
    assert_eq!(files("linux", ".bash_profile"), "");
}
