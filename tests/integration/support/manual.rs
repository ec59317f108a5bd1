//! Follows a page of the manual in a scratch home, as a reader would.
//!
//! A case is a txtar archive. Each line of its head is shell that must succeed, or one of these:
//! `follow PAGE [HEADING]` takes every example of a page or section, and `manifests PAGE` only its KDL.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{self, REPOSITORY, Sandbox};

/// What a fragment of a manifest may take for granted.
const CLIENTS: &str = "clients \"claude\" \"codex\" \"gemini\"\n";

pub fn read(name: &str) -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join(name))
        .unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// A shell whose working folder lasts from one script to the next.
pub struct Reader {
    sandbox: Sandbox,
    prelude: String,
}

impl Reader {
    pub fn new(sandbox: Sandbox, more_path: Option<&str>) -> Self {
        let more = more_path.map(|more| format!("{}:", quote(more))).unwrap_or_default();
        let prelude = format!(
            "export PATH=~/bin:{more}\"$PATH\" TMPDIR=${{HOME%/*}}\ntrap 'printf %s \"$PWD\" > ~/../folder' EXIT\n"
        );
        Self { sandbox, prelude }
    }

    fn run(&mut self, script: &str) -> support::Ran {
        let ran = self.sandbox.sh(&format!("{}{script}", self.prelude));
        self.sandbox.cwd = self.sandbox.read("../folder").into();
        ran
    }

    /// Each line is checked, since `set -e` passes over a failure before `&&`.
    fn must_run(&mut self, script: &str) -> Result<(), String> {
        let checked: Vec<_> = script.lines().map(|line| format!("{line}\n[ $? = 0 ] || exit 1")).collect();
        let ran = self.run(&format!("set -e\n{}", checked.join("\n")));
        if ran.code == 0 { Ok(()) } else { Err(format!("{script}\nfailed, after it printed:\n{}", ran.text)) }
    }

    fn must_print(&mut self, transcript: &str) -> Result<(), String> {
        let commands = transcript.lines().filter(|line| line.starts_with("$ "));
        // The status is carried past the echo, for `echo $?`.
        let echoed =
            commands.map(|line| format!("s=$?; printf '%s\\n' {}; (exit $s); {}\n", quote(line), &line[2..]));
        let printed = self.run(&echoed.collect::<String>()).text;
        if fits(transcript, &printed) { Ok(()) } else { Err(format!("{transcript}\nis not:\n{printed}")) }
    }

    /// The project's manifest if the reader is in one, and else the home's.
    fn manifest(&self) -> String {
        let project = self.sandbox.cwd.join("ctrl.kdl");
        if project.exists() { project.to_str().unwrap().into() } else { "dotfiles/manifest.kdl".into() }
    }
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

/// `…` stands for any text, and alone on a line for any lines or none.
fn fits(shown: &str, printed: &str) -> bool {
    let shown = shown.replace("\n…\n", "\n…");
    let mut parts = shown.split('…');
    let Some(mut rest) = printed.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some()) && rest.ends_with(last)
}

/// The fenced blocks that can be followed, each with what its opening fence says.
pub fn blocks(page: &str) -> Vec<(&str, String)> {
    let (mut events, mut found) = (Parser::new(page), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(said))) = event
            && let Some(kind) = ["kdl", "kdl add", "sh", "console"].into_iter().find(|kind| *kind == &*said)
        {
            let text = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            found.push((kind, text.collect()));
        }
    }
    found
}

pub fn follow(reader: &mut Reader, page: &str, only_manifests: bool) -> Result<(), String> {
    let mut blocks = blocks(page);
    blocks.retain(|(kind, _)| !only_manifests || *kind == "kdl");
    if blocks.is_empty() {
        return Err("there is no example to follow".into());
    }
    for (kind, text) in blocks {
        let manifest = reader.manifest();
        match kind {
            "sh" => reader.must_run(&text)?,
            "console" => reader.must_print(&text)?,
            "kdl add" => reader.sandbox.write(&manifest, reader.sandbox.read(&manifest) + &text),
            _ => {
                let has_clients = text.lines().any(|line| line.starts_with("clients "));
                reader.sandbox.write(&manifest, format!("{}{text}", if has_clients { "" } else { CLIENTS }));
                reader.must_run("ctrl apply\nctrl drift").map_err(|failure| format!("{text}\n{failure}"))?;
            }
        }
    }
    Ok(())
}

pub fn run_case(name: &str, more_path: Option<&str>) -> Result<(), String> {
    let archive = read(name);
    let mut reader = Reader::new(Sandbox::with(&archive), more_path);
    let lines = support::parse(&archive).0;
    let mut steps = lines.iter().filter(|line| !line.is_empty() && !line.starts_with('#'));
    steps
        .try_for_each(|line| match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["manifests", page] => follow(&mut reader, &read(page), true),
            ["follow", page] => follow(&mut reader, &read(page), false),
            ["follow", page, heading] => {
                let page = read(page);
                let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading));
                follow(&mut reader, section.unwrap_or_default(), false)
            }
            _ => reader.must_run(line),
        })
        .map_err(|failure| format!("=== {name}\n{failure}"))
}
