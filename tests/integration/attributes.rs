//! A file keeps its ACL, extended attributes, owner and hard links, and a mounted one is edited in place.

#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::support::Sandbox;

const FILES: &str = r#"
-- dotfiles/manifest.kdl --
merge "~/s.json" { set "k" 1; }
-- dotfiles/other --
-- s.json --
{"a": 1}
"#;
const ACL: &str = "system.posix_acl_access";

/// The kernel's form of an ACL that opens a private file to one other account.
fn acl() -> Vec<u8> {
    let rows: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 6, 1234), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let row = |(tag, bits, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &bits.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    2u32.to_le_bytes().into_iter().chain(rows.into_iter().flat_map(row)).collect()
}

fn describe(sandbox: &Sandbox) -> (u32, u32, [Option<Vec<u8>>; 2]) {
    let path = sandbox.home.join("s.json");
    let read = |name| {
        let mut value = [0; 256];
        getxattr(&path, name, &mut value).ok().map(|length| value[..length].to_vec())
    };
    let found = path.metadata().unwrap();
    (found.mode(), found.uid(), [ACL, "user.note"].map(read))
}

#[test]
fn attributes_last_through_an_edit_a_link_in_their_place_and_uninstall() {
    let sandbox = Sandbox::with(FILES);
    let path = sandbox.home.join("s.json");
    setxattr(&path, ACL, &acl(), XattrFlags::empty()).unwrap();
    setxattr(&path, "user.note", b"kept", XattrFlags::empty()).unwrap();
    // Only root can give it away.
    sandbox.sh("chown 1234 s.json");
    let before = describe(&sandbox);
    sandbox.ok("ctrl apply; grep -q '\"k\"' s.json");
    assert_eq!(describe(&sandbox), before);
    sandbox.ok(r#"echo 'link "~/s.json" from="other"' > dotfiles/manifest.kdl; ctrl apply --force && ctrl uninstall"#);
    assert_eq!((describe(&sandbox), sandbox.read("s.json")), (before, "{\"a\": 1}\n".to_owned()));
}

#[test]
fn a_file_without_an_acl_does_not_gain_that_of_its_folder() {
    let sandbox = Sandbox::with(FILES);
    setxattr(&sandbox.home, "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();
    let before = describe(&sandbox);
    sandbox.ok("ctrl apply");
    assert_eq!(describe(&sandbox), before);
}

#[test]
fn hard_links_get_each_edit() {
    let sandbox = Sandbox::with(FILES);
    sandbox.ok("ln s.json twin; ctrl apply; grep -q '\"k\"' twin && test s.json -ef twin");
    sandbox.ok("ctrl rollback; test s.json -ef twin");
    assert_eq!(sandbox.read("twin"), "{\"a\": 1}\n");
}

#[test]
fn two_destinations_that_are_one_file_part_only_if_they_must_differ() {
    let sandbox = Sandbox::with(FILES);
    let declare = |a, b| {
        sandbox
            .write("dotfiles/manifest.kdl", format!("file \"~/a\" text=\"{a}\"; file \"~/b\" text=\"{b}\""))
    };
    declare(1, 1);
    sandbox.ok("ctrl apply; ln -f a b");
    declare(2, 2);
    sandbox.ok("ctrl apply && test a -ef b");
    declare(2, 3);
    assert_eq!(sandbox.ok("ctrl apply -q; cat a b"), "23");
}

#[test]
#[ignore = "needs leave to make a mount namespace"]
fn a_mounted_file_that_is_no_longer_declared_stays() {
    let sandbox = Sandbox::with("-- rc --\nmine\n");
    let inside = "mount --bind host rc; ctrl adopt rc; echo // > dotfiles/manifest.kdl; ctrl apply";
    sandbox.ok(&format!("cp rc host; unshare -rm sh -ec '{inside}'"));
    assert_eq!(sandbox.read("host"), "mine\n");
}

#[test]
#[ignore = "needs leave to make a mount namespace"]
fn a_mounted_file_is_edited_in_place() {
    let sandbox = Sandbox::with(FILES);
    let inside = "mount --bind host.json s.json; ctrl apply; cp host.json applied; ctrl uninstall";
    sandbox.ok(&format!("cp s.json host.json; unshare -rm sh -ec '{inside}'"));
    assert_eq!(
        [sandbox.read("applied"), sandbox.read("host.json")],
        ["{\"a\": 1, \"k\": 1}\n", "{\"a\": 1}\n"]
    );
}
