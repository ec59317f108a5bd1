//! Many repositories at once.

use std::io::Result;
use std::path::Path;

use super::inputs::{tree, write};
use super::measure::{Job, medians};
use super::{CTRL, Target, row};

/// 200 clones that take their setup, and a policy, from one pack.
pub fn status(top: &Path) -> Result<()> {
    let (home, clones) = (&top.join("home"), &top.join("clones"));
    company(top)?;
    let make = format!(
        r#"mkdir "$HOME" clones; git config --global url.$PWD/.insteadOf https://example.com/
        commit() {{ git add -A; git -c user.name=bench -c user.email=bench@example.com commit -qm all; }}
        (cd pack; git init -q; commit); (cd first; git init -q; '{CTRL}' apply; commit)
        for n in $(seq 200); do git clone -q first clones/$n; done"#
    );
    Job::new(top, home, &["sh", "-ec", &make]).run()?;
    let status = Job::new(clones, home, &["sh", "-c", &format!("exec '{CTRL}' repos status *")]);
    let each = Job::new(clones, home, &["sh", "-ec", "for clone in *; do git -C $clone status; done"]);
    let [ours, git] = medians(7, [&status, &each])?;
    row(
        "200 clones, `repos status`",
        "ms",
        ours.wall_ms,
        "a loop of `git status`",
        git.wall_ms,
        &Target::Within(2.0),
    );
    Ok(())
}

/// A `pack` with a policy and five skills, and a project of 100 files, `first`, that uses it.
fn company(top: &Path) -> Result<()> {
    let policy = r#"policy {
        allow-server url="https://mcp.example.com/*"
        allow-source "https://example.com/*"
        require "permission:Read(.env)"
        forbid-setting "permissions" "defaultMode" "bypassPermissions"
        unmanaged "error"
    }"#;
    write(&top.join("pack/module.kdl"), &format!("fanout from=\".\"\n{policy}\n"))?;
    write(&top.join("pack/CLAUDE.md"), "Run the tests first.\n")?;
    write(&top.join("pack/settings.json"), r#"{"permissions": {"deny": ["Read(.env)"]}}"#)?;
    for at in 0..5 {
        let text = format!("---\nname: task-{at}\ndescription: Does a task.\n---\nDo it.\n");
        write(&top.join(format!("pack/skills/task-{at}/SKILL.md")), &text)?;
    }
    tree(&top.join("first/src"), 100)?;
    let manifest =
        "clients \"claude\" \"codex\"\nsource \"team\" git=\"https://example.com/pack\"\nuse \"@team\"\n";
    write(&top.join("first/ctrl.kdl"), manifest)
}
