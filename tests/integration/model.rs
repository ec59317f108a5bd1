//! Random sequences of what a user does, against the real binary and real git, at home and in a project.
//!
//! After each command every line that the user wrote is still in the home, a backup or a commit, no source has
//! changed behind their back, a successful apply is followed by a clean drift, and uninstall restores the start.
//! `MODEL_SEEDS=FROM..TO` chooses the sequences.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fastrand::Rng;
use rayon::prelude::*;

use crate::support;
use crate::support::{CTRL, Ran, Sandbox};

const STEPS: usize = 14;
const FILE: &str = r#"file "@" from="in/one""#;
const TREE: &str = r#"tree "@" from="in/tree""#;
const LINK: &str = r#"link "@" from="in/tree""#;
const BLOCK: &str = r#"block "@" name="b" from="in/two""#;
const ANY_KIND: &[&str] = &[FILE, TREE, LINK, BLOCK, r#"link "@" from="in/one""#];

/// Each destination, with the nodes that may declare it. One at most does at a time.
const SLOTS: &[(&str, &[&str])] = &[
    ("new", ANY_KIND),
    ("rc", ANY_KIND),
    ("conf/editor", ANY_KIND),
    (
        "s.json",
        &[
            r#"merge "@" { set "k" "ours"; add "list" "ours"; }"#,
            r#"merge "@" { set "m" "in" "ours"; unset "k"; }"#,
            r#"file "@" text="{}""#,
        ],
    ),
];
/// The user's own, from before ctrl. Each word that starts with `mark` must never be lost.
const THEIRS: &[(&str, &str)] = &[
    ("rc", "# markrc\n"),
    ("conf/editor/init", "markinit\n"),
    ("conf/editor/sub/a", "markshadowed\n"),
    ("s.json", "{\r\n\t\"own\": \"markown\", \"k\": \"markk\", \"m\": {\"x\": \"markx\"}\r\n}"),
];
const AGENT_SETUP: &[(&str, &str)] = &[
    (".claude/CLAUDE.md", "markbrief\n"),
    (".claude/settings.json", r#"{"statusLine": {"type": "command", "command": "echo markline"}}"#),
    (".claude/skills/s/SKILL.md", "---\nname: s\ndescription: markskill\n---\nText.\n"),
];
const SOURCES: &[&str] = &["in/one", "in/two", "in/tree/sub/a", "in/tree/b", "CLAUDE.md"];
/// Errors that a sequence may well earn.
const REFUSALS: &[&str] = &[
    "error[ctrl::history::unavailable]",
    "error[ctrl::history::diverged]",
    "error[ctrl::plan::own_source]",
    "error[ctrl::adopt::path]",
    "error[ctrl::source::gap]",
    "a file is needed here; move the folder away",
];

struct World {
    sandbox: Sandbox,
    rng: Rng,
    is_project: bool,
    /// The repository, and the folder that destinations are in.
    root: PathBuf,
    base: PathBuf,
    start: BTreeMap<String, String>,
    /// Destinations that the user has changed, and that so do not come back as they started.
    changed: BTreeSet<&'static str>,
    log: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let (mut sandbox, is_project) = (Sandbox::new(), seed.is_multiple_of(3));
        let root = sandbox.home.join("dotfiles");
        let base = if is_project { root.clone() } else { sandbox.home.clone() };
        for (name, text) in THEIRS.iter().chain(AGENT_SETUP.iter().filter(|_| !is_project)) {
            sandbox.write(base.join(name).to_str().unwrap(), text);
        }
        for name in SOURCES {
            sandbox.write(&format!("dotfiles/{name}"), format!("top of {name}\n\n\n\n\nend\n"));
        }
        sandbox.cwd.clone_from(&root);
        let (start, changed) = Default::default();
        let log = vec![format!("seed {seed}")];
        let mut world =
            Self { sandbox, rng: Rng::with_seed(seed), is_project, root, base, start, changed, log };
        let head = if is_project { "clients \"claude\" \"codex\"\nfanout\n" } else { "var \"a\" 1\n" };
        // With room between them, git can merge changes to two nodes.
        let lines: String = SLOTS.iter().map(|(name, _)| format!("\n// {name}\n\n\n")).collect();
        fs::write(world.manifest(), head.to_owned() + &lines).unwrap();
        world.start = world.destinations();
        world.git(&["init", "-q", "--template="]);
        world.commit();
        world.git(&["branch", "side"]);
        world
    }

    fn manifest(&self) -> PathBuf {
        self.root.join(if self.is_project { "ctrl.kdl" } else { "manifest.kdl" })
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        let output = self.sandbox.command(program).args(args).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ran { code: output.status.code().unwrap_or(-1), text }
    }

    fn git(&self, args: &[&str]) -> Ran {
        self.run("git", &[&["-c", "maintenance.auto=false"], args].concat())
    }

    fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "change"]);
    }

    #[track_caller]
    fn check(&self, holds: bool, what: impl FnOnce() -> String) {
        assert!(holds, "{}\nFAILED: {}", self.log.join("\n"), what());
    }

    fn destinations(&self) -> BTreeMap<String, String> {
        let mut all = support::contents(&self.base);
        let is_own = |path: &str| {
            ["dotfiles", ".git", ".local", ".cache", "in", "ctrl.kdl", "CLAUDE.md"]
                .contains(&path.split('/').next().unwrap())
        };
        all.retain(|path, _| !is_own(path));
        all
    }

    fn sources(&self) -> Vec<Option<Vec<u8>>> {
        let manifest = fs::read_to_string(self.manifest()).unwrap_or_default();
        // A link that no node reads is no source, and its target may be declared like any other file.
        let is_source = |name: &&&str| {
            **name == "CLAUDE.md" || manifest.contains(*name) || !self.root.join(name).is_symlink()
        };
        SOURCES.iter().filter(is_source).map(|name| fs::read(self.root.join(name)).ok()).collect()
    }

    /// The marks in every file but git's, and ctrl's history, which is pruned.
    fn marks(&self) -> BTreeSet<String> {
        let is_lasting = |entry: &walkdir::DirEntry| {
            ![".git", "objects", "history", "ledger", ".cache"].iter().any(|name| entry.file_name() == *name)
        };
        let files = walkdir::WalkDir::new(&self.sandbox.home).into_iter().filter_entry(is_lasting).flatten();
        let texts: Vec<_> = files
            .filter(|file| file.file_type().is_file())
            .filter_map(|file| fs::read_to_string(file.path()).ok())
            .collect();
        let words = texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        words.filter(|word| word.starts_with("mark")).map(str::to_owned).collect()
    }

    fn ctrl(&mut self, args: &[&str]) -> Ran {
        let (marks, sources) = (self.marks(), self.sources());
        let ran = self.run(CTRL, args);
        self.log.push(format!("$ ctrl {}\n{}", args.join(" "), ran.text));
        let has_broken_link = self.root.join("in/one").is_symlink() && !self.root.join("in/one").is_file();
        let is_refusal = REFUSALS.iter().any(|code| ran.text.contains(code))
            || (has_broken_link && ran.text.contains("error[ctrl::source::"));
        self.check(matches!(ran.code, 0 | 1) || is_refusal, || format!("exit {}", ran.code));
        let is_committed =
            |mark: &String| !self.git(&["log", "--all", "-m", "--oneline", "-S", mark]).text.is_empty();
        let lost: Vec<_> =
            marks.difference(&self.marks()).filter(|mark| !is_committed(mark)).cloned().collect();
        self.check(lost.is_empty(), || format!("lost {lost:?}"));
        let is_as_before =
            sources.iter().zip(self.sources()).all(|(before, now)| before.is_none() || *before == now);
        self.check(args[0] == "rollback" || is_as_before, || "a source changed".into());
        ran
    }

    fn apply(&mut self, force: bool) -> bool {
        let ran = self.ctrl(if force { &["apply", "--force"] } else { &["apply"] });
        self.check(!force || ran.code != 1, || "a conflict despite --force".into());
        if ran.code == 0 {
            let drift = self.run(CTRL, &["drift"]);
            self.check(drift.code == 0, || drift.text.clone());
        }
        ran.code == 0
    }

    fn slot(&mut self) -> (&'static str, &'static [&'static str]) {
        SLOTS[self.rng.usize(..SLOTS.len())]
    }

    fn change_node(&mut self) {
        let (name, nodes) = self.slot();
        let destination = if self.is_project { name.to_owned() } else { format!("~/{name}") };
        let node = nodes
            .get(self.rng.usize(..=nodes.len()))
            .map(|node| node.replace('@', &destination))
            .unwrap_or_default();
        let old = fs::read_to_string(self.manifest()).unwrap();
        let kept = old.lines().filter(|line| !line.contains(&format!("\"{destination}\"")));
        let lines = kept.flat_map(|line| {
            [line].into_iter().chain((line == format!("// {name}") && !node.is_empty()).then_some(&*node))
        });
        fs::write(self.manifest(), lines.collect::<Vec<_>>().join("\n") + "\n").unwrap();
        self.log.push(format!("{name} is now: {node}"));
    }

    /// Adds a marked line at the top or the end of a file.
    fn edit(&mut self, path: &std::path::Path) {
        let (mark, old) = (format!("mark{}z", self.log.len()), fs::read_to_string(path).unwrap_or_default());
        let new = match old.split_once('{') {
            Some((_, rest)) => format!("{{\"{mark}\": 1{}{rest}", if rest.trim() == "}" { "" } else { "," }),
            None if self.rng.bool() => format!("{mark}\n{old}"),
            None => format!("{old}{mark}\n"),
        };
        if fs::write(path, new).is_ok() {
            self.log.push(format!("{mark} into {}", path.display()));
        }
    }

    fn edit_destination(&mut self) {
        let (name, _) = self.slot();
        let path = self.base.join(name);
        if !path.is_symlink() && (path.exists() || name != "s.json") {
            self.changed.insert(name);
            self.edit(&if path.is_dir() { path.join("extra") } else { path });
        }
    }

    /// Makes an output the real file, and its source a link to it.
    fn link_source_to_output(&mut self) {
        let (name, source) = match self.is_project && self.rng.bool() {
            true => ("AGENTS.md", "CLAUDE.md"),
            false => (self.slot().0, "in/one"),
        };
        let (output, source) = (self.base.join(name), self.root.join(source));
        if !output.is_symlink() && !source.is_symlink() && fs::read(&output).ok() == fs::read(&source).ok() {
            fs::rename(&source, &output).unwrap();
            symlink(pathdiff::diff_paths(&output, source.parent().unwrap()).unwrap(), &source).unwrap();
            self.changed.insert(name);
            self.log.push(format!("{} is a link to {name}", source.display()));
        }
    }

    fn adopt(&mut self) {
        let name = self.rng.choice([".claude", "rc", "conf/editor", "s.json"]).unwrap();
        // A second node for one path is an error in the manifest, as it should be.
        if !fs::read_to_string(self.manifest()).unwrap().contains(&format!("\"~/{name}\"")) {
            self.ctrl(&["adopt", &format!("~/{name}")]);
        }
    }

    fn switch_branch(&mut self) {
        self.commit();
        let is_on_side = fs::read_to_string(self.root.join(".git/HEAD")).unwrap().contains("side");
        let ran = self.git(&["checkout", "-q", if is_on_side { "main" } else { "side" }]);
        self.log.push(format!("switch branch {}", ran.text));
    }

    /// Merges the other branch, unless that conflicts or declares a destination twice.
    fn merge(&mut self) {
        self.commit();
        let is_on_side = fs::read_to_string(self.root.join(".git/HEAD")).unwrap().contains("side");
        let ran = self.git(&["merge", "--no-edit", if is_on_side { "main" } else { "side" }]);
        self.log.push(format!("merge\n{}", ran.text));
        let text = fs::read_to_string(self.manifest()).unwrap();
        let is_doubled = SLOTS.iter().any(|(name, _)| text.matches(&format!("{name}\" ")).count() > 1);
        if ran.code != 0 {
            self.git(&["reset", "-q", "--hard"]);
        } else if is_doubled {
            self.git(&["reset", "-q", "--hard", "ORIG_HEAD"]);
        }
    }

    fn uninstall(&mut self) {
        if self.ctrl(&["uninstall"]).code != 0 {
            return;
        }
        let is_compared = |path: &&String| {
            !self.changed.iter().any(|name| path.starts_with(name) || name.starts_with(path.as_str()))
        };
        let now = self.destinations();
        let differing = now
            .keys()
            .chain(self.start.keys())
            .filter(is_compared)
            .filter(|path| now.get(*path) != self.start.get(*path));
        let differing: BTreeMap<_, _> =
            differing.map(|path| (path, [self.start.get(path), now.get(path)])).collect();
        self.check(differing.is_empty(), || format!("not as at the start: {differing:#?}"));
    }

    fn step(&mut self) {
        match self.rng.u8(..24) {
            0..6 => {
                self.change_node();
                self.apply(true);
            }
            6..8 => self.change_node(),
            8..10 => drop(self.apply(false)),
            10..12 => {
                let source = self.root.join(self.rng.choice(SOURCES).unwrap());
                self.edit(&source);
                self.apply(false);
            }
            12 => self.edit_destination(),
            13 => self.link_source_to_output(),
            14..16 if !self.is_project => self.adopt(),
            14..18 => self.switch_branch(),
            18 => self.merge(),
            19..22 => drop(self.ctrl(&["rollback"])),
            22 => {
                let to = self.rng.u8(..4).to_string();
                self.ctrl(&["rollback", "--to", &to]);
            }
            _ => self.uninstall(),
        }
    }
}

#[test]
fn nothing_is_lost_in_any_order_of_commands() {
    let chosen = std::env::var("MODEL_SEEDS").unwrap_or_else(|_| "0..45".to_owned());
    let (from, to) = chosen.split_once("..").unwrap();
    let fails = |seed: &u64| {
        let sequence = || {
            let mut world = World::new(*seed);
            (0..STEPS).for_each(|_| world.step());
            world.uninstall();
        };
        std::panic::catch_unwind(sequence).is_err()
    };
    let failed: Vec<u64> =
        (from.parse::<u64>().unwrap()..to.parse().unwrap()).into_par_iter().filter(fails).collect();
    assert!(failed.is_empty(), "failing seeds: {failed:?}");
}
