//! How the cost grows with a shared file, and with a manifest.

use std::io::Result;
use std::path::Path;

use super::measure::{Job, medians};
use super::{CTRL, FRESH_HOME, Target, inputs, row};

/// A format's ending, and a file of the user's own in it.
const FILES: [(&str, &str); 4] = [
    ("json", "{\n  \"own\": 1\n}\n"),
    ("toml", "own = 1\n"),
    ("yaml", "own: 1\n"),
    ("ini", "[own]\na = 1\n"),
];
/// In each line, `#1` stands for its number.
const PARTS: [(&str, &str); 2] =
    [("keys", r#"set "s" "key#1" "value""#), ("members", r#"add "s" "list" "m#1""#)];
const NODE: &str = r#"file "~/d/f#1" from="source""#;
/// A jq program for a client's state, with the prompts of 3,000 projects.
const STATE: &str = r#"[range(52) | {display: "fix the thing number \(.) please", pastedContents: {}}] as $history
    | {numStartups: 1, projects: ([range(3000) | {key: "/home/me/p\(.)", value: {$history}}] | from_entries)}"#;
const TEN_TIMES: Target = Target::Within(12.0);

fn lines(line: &str, count: usize) -> String {
    (0..count).map(|number| line.replace("#1", &number.to_string()) + "\n").collect()
}

/// `ctrl COMMAND` on a manifest of its own, in a home of its own.
fn job(folder: &Path, manifest: &str, command: &str) -> Result<Job> {
    inputs::write(&folder.join("manifest.kdl"), manifest)?;
    Ok(Job::new(folder, &folder.join("home"), &[CTRL, command]))
}

pub fn keys(top: &Path) -> Result<()> {
    for (name, line) in PARTS {
        let mut costs = Vec::new();
        for (ending, own) in FILES {
            let [few, many] = [200, 2000].map(|count| {
                let folder = top.join(format!("{name}-{ending}-{count}"));
                inputs::write(&folder.join("own"), own)?;
                let job =
                    job(&folder, &format!("merge \"~/c.{ending}\" {{\n{}}}\n", lines(line, count)), "apply");
                job.map(|job| job.after(&format!("{FRESH_HOME}; cp own \"$HOME/c.{ending}\"")))
            });
            let [few, many] = medians(9, [&few?, &many?])?;
            costs.push((ending.to_uppercase(), few.cpu_ms, many.cpu_ms));
        }
        costs.sort_by(|(_, a, b), (_, c, d)| (b / a).total_cmp(&(d / c)));
        if let Some((format, few, many)) = costs.pop() {
            let work = format!("2,000 {name} into one file, CPU, in the format that grows most ({format})");
            row(&work, "ms", many, "200", few, &TEN_TIMES);
        }
    }
    Ok(())
}

pub fn large_file(top: &Path) -> Result<()> {
    // Another process makes it, since a child counts this one's memory as its own.
    Job::new(top, top, &["sh", "-ec", &format!("jq -n '{STATE}' > state.json")]).run()?;
    let bytes = std::fs::metadata(top.join("state.json"))?.len() as f64;
    let apply = job(top, r#"merge "~/.claude.json" { set "theme" "dark"; }"#, "apply")?;
    let apply = apply.after(&format!("{FRESH_HOME}; cp state.json \"$HOME/.claude.json\""));
    let [ours, jq] = medians(5, [&apply, &Job::new(top, top, &["jq", r#".theme = "dark""#, "state.json"])])?;
    let work = format!("one key into a `~/.claude.json` of {:.0} MB", bytes / 1e6);
    row(&format!("{work}, CPU"), "ms", ours.cpu_ms, "`jq`", jq.cpu_ms, &Target::Ahead(1.0));
    let size = bytes / f64::from(1 << 20);
    row(&format!("{work}, memory"), "MiB", ours.peak_mib, "the file", size, &Target::Within(5.0));
    Ok(())
}

pub fn nodes(top: &Path) -> Result<()> {
    let typo = NODE.replace("from", "form");
    for (name, line, exit) in
        [("", NODE, 0), (" with CRLF", &format!("{NODE}\r"), 0), (" with a typo in each", &typo, 2)]
    {
        let [few, many] = [1000, 10_000].map(|count| {
            let folder = top.join(format!("{count}{name}"));
            inputs::write(&folder.join("source"), "text\n")?;
            job(&folder, &lines(line, count), "plan").map(|job| Job { exit, ..job.after(FRESH_HOME) })
        });
        let [few, many] = medians(5, [&few?, &many?])?;
        row(
            &format!("`plan` of 10,000 nodes{name}, CPU"),
            "ms",
            many.cpu_ms,
            "1,000",
            few.cpu_ms,
            &TEN_TIMES,
        );
    }
    Ok(())
}
