//! The example playbook, run by ansible-core on two local homes.

use crate::support::{REPOSITORY, Sandbox};

const FILES: &str = r#"
-- origin/manifest.kdl --
file "~/.motd" text="one\n"
when profile="work" { file "~/.work" text="" }
-- a/.keep --
-- b/.keep --
"#;

/// `changed/failed` for each host, from the recap.
fn play(sandbox: &Sandbox, flags: &str) -> String {
    let tools =
        std::env::var("CTRL_TEST_ANSIBLE").expect("CTRL_TEST_ANSIBLE names a virtualenv with ansible-core");
    let playbook = format!("{REPOSITORY}/examples/ansible/playbook.yml");
    let line = format!(
        "LC_ALL=C.UTF-8 '{tools}/bin/ansible-playbook' -i inventory '{playbook}' -c local \
         -e ansible_python_interpreter='{tools}/bin/python' -e ctrl_repository=$HOME/origin {flags}"
    );
    let text = sandbox.sh(&line).text;
    println!("{text}");
    let (_, recap) = text.split_once("PLAY RECAP").expect("the play ran");
    let counts = |line: &str| {
        let count = |name| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        Some(format!("{}/{}", count("changed=")?, count("failed=")?))
    };
    recap.lines().filter_map(counts).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs ansible-core"]
fn reports_changes_truly_and_check_mode_makes_none() {
    let sandbox = Sandbox::with(FILES);
    let home = sandbox.home.display();
    sandbox.write("inventory", format!("a ctrl_home={home}/a\nb ctrl_home={home}/b ctrl_profile=work\n"));
    sandbox.ok("cd origin && git init -q && git add . && git commit -qm one");
    let has = |path| sandbox.home.join(path).exists();

    assert_eq!(play(&sandbox, "--check"), "1/0 1/0");
    assert!(!has("a/dotfiles") && !has("a/.motd"));
    assert_eq!(play(&sandbox, ""), "2/0 2/0");
    assert!(has("a/.motd") && !has("a/.work") && has("b/.work"));
    assert_eq!(play(&sandbox, ""), "0/0 0/0");

    sandbox.ok("rm a/.motd; echo mine > b/.motd");
    assert_eq!(play(&sandbox, "--check"), "1/0 0/1");
    assert!(!has("a/.motd"));
    assert_eq!(play(&sandbox, ""), "1/0 0/1");
    assert_eq!((sandbox.read("a/.motd").as_str(), sandbox.read("b/.motd").as_str()), ("one\n", "mine\n"));
}
