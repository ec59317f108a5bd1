//! Random sequences of manifest edits, outside edits, applies and rollbacks.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;

use super::{Home, Listing};
use crate::engine::apply::Unobserved;
use crate::engine::model::Snapshot;
use crate::engine::plan::{Plan, State};
use crate::engine::workspace::Options;
use crate::syntax::document::{Document, Format};

const SEEDS: u64 = 60;
const STEPS: usize = 14;

/// Of each row, one node at most is declared. `V` stands for a value, `~/` for the scope's base.
const NODES: &[&[&str]] = &[
    &[r#"file "~/a" text="V""#, r#"link "~/a" from="in/one""#],
    &[r#"file "~/d/e/b" text="V""#],
    &[r#"tree "~/t" from="in""#, r#"link "~/t" from="in""#, r#"file "~/t" text="V""#],
    &[
        r#"merge "~/s.json" { set "k" "V"; }"#,
        r#"merge "~/s.json" { unset "k"; }"#,
        r#"merge "~/s.json" { set "k" "in" "V"; }"#,
    ],
    &[r#"merge "~/s.json" { add "m" "list" "V"; }"#],
    &[r#"merge "~/c.toml" { set "t" "k" "V"; add "list" "V"; }"#],
    &[r#"merge "~/n/c.yaml" { set "t" "k" "V"; }"#, r#"file "~/n/c.yaml" text="t: V""#],
    &[r#"block "~/rc" name="b" text="V""#],
];

/// The user's own, which no node ever names.
const THEIRS: &[(&str, &str)] = &[
    ("s.json", "{\r\n\t// theirs\r\n\t\"theirs\": 1.50, \"k\": \"first\"\r\n}"),
    ("c.toml", "# theirs\ntheirs = 'x'\n\n[t]\n"),
    ("rc", "# theirs"),
    ("d/theirs", "theirs"),
];

struct World {
    home: Home,
    rng: Rng,
    /// Where destinations are, below the home.
    base: &'static str,
    log: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let is_project = seed.is_multiple_of(3);
        let home = Home::new(if is_project { "ctrl.kdl" } else { "manifest.kdl" });
        let mut world = Self {
            home,
            rng: Rng::with_seed(seed),
            base: if is_project { "src/" } else { "" },
            log: vec![format!("seed {seed}")],
        };
        world.home.write("src/in/one", "one");
        world.home.write("src/in/sub/two", "two");
        THEIRS.iter().for_each(|(name, text)| world.home.write(&world.name(name), text));
        world.edit_manifest();
        world
    }

    fn name(&self, name: &str) -> String {
        [self.base, name].concat()
    }

    fn edit_manifest(&mut self) {
        let mut text = "// Random.\n".to_owned();
        for row in NODES {
            if let Some(node) = row.get(self.rng.usize(..=row.len())) {
                text += &(node.replace('V', &format!("v{}", self.rng.u8(..2))) + "\n");
            }
        }
        let text = if self.base.is_empty() { text } else { text.replace("~/", "") };
        fs::write(&self.home.workspace.scope.manifest, &text).unwrap();
        self.log.push(text);
    }

    /// Gives a mark that is in the edit and nowhere else.
    fn edit_outside(&mut self) -> Option<String> {
        let mark = format!("mark{}x", self.log.len());
        let name = self.rng.choice(["a", "d/e/b", "t/extra", "s.json", "rc"]).map(|name| self.name(name))?;
        let path = self.home.path.join(&name);
        if path.is_symlink() || path.parent()?.is_symlink() || path.parent()?.is_file() {
            return None;
        }
        let old = self.home.read(&name).unwrap_or_default();
        let new = if name.ends_with(".json") {
            let mut document = Document::parse(Format::Json, &old).unwrap();
            document.set(std::slice::from_ref(&mark), &true.into()).unwrap();
            document.text().to_owned()
        } else {
            format!("{mark}\n{old}")
        };
        self.home.write(&name, &new);
        self.log.push(format!("edit {name}"));
        Some(mark)
    }

    /// Whether some file holds `mark`: a destination or, if allowed, a backup.
    fn holds(&self, mark: &str, or_backup: bool) -> bool {
        let backups = self.home.workspace.store.folder.join("backups");
        let files =
            Snapshot::take(&self.home.path).unwrap().files(&self.home.path).into_iter().map(|(path, _)| path);
        let mut files = files.filter(|path| {
            !path.starts_with(&self.home.workspace.store.top) || (or_backup && path.starts_with(&backups))
        });
        files.any(|path| fs::read_to_string(path).is_ok_and(|text| text.contains(mark)))
    }

    #[track_caller]
    fn assert_listing(&self, now: &Listing, expected: &Listing) {
        let differing =
            now.keys().chain(expected.keys()).filter(|path| now.get(*path) != expected.get(*path));
        let differing: Vec<_> =
            differing.map(|path| (path, now.get(path), self.home.read(path.as_str()))).collect();
        assert!(differing.is_empty(), "{}\n{differing:?}", self.log.join("\n"));
    }

    fn apply(&mut self, options: &Options) {
        self.log.push(format!("apply, force {}", options.force));
        let (workspace, log) = (&self.home.workspace, self.log.join("\n"));
        let before = self.home.listing();
        let plan = workspace.plan(options).unwrap_or_else(|failure| panic!("{log}\n{failure}"));
        assert_eq!(self.home.listing(), before, "plan wrote\n{log}");
        let applied = workspace.apply(options).unwrap_or_else(|failure| panic!("{log}\n{failure}"));
        assert_eq!(outline(&plan), outline(&applied.plan), "{log}");

        let after = self.home.listing();
        let is_file = |snapshot: Option<&Snapshot>| snapshot.is_some_and(|snapshot| !snapshot.is_folder());
        let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
        let changed = changed.filter(|path| {
            (is_file(before.get(*path)) || is_file(after.get(*path))) && !path.starts_with("src/.ctrl")
        });
        let changed: BTreeSet<_> = changed.map(|path| self.home.path.join(path)).collect();
        let writes = plan.changes.iter().filter(|change| change.action.writes() && !change.conflict);
        let planned: BTreeSet<_> = writes.map(|change| workspace.scope.stored_path(&change.path)).collect();
        assert!(
            changed.iter().all(|path| planned.iter().any(|top| path.starts_with(top))),
            "{changed:?} {planned:?}\n{log}"
        );

        let again = workspace.apply(options).unwrap();
        assert_eq!(
            (again.generation, self.home.listing()),
            (None, after),
            "not idempotent: {:?}\n{log}",
            outline(&again.plan)
        );
        assert!(
            again.plan.changes.iter().all(|change| change.conflict || change.state == State::Kept),
            "{:?}\n{log}",
            outline(&again.plan)
        );
    }
}

fn outline(plan: &Plan) -> Vec<String> {
    plan.changes
        .iter()
        .map(|change| format!("{} {:?} {:?} {:?}", change.path, change.key(), change.state, change.action))
        .collect()
}

#[test]
fn apply_is_idempotent_does_what_it_planned_and_loses_nothing() {
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        let (mut marks, mut was_forced) = (Vec::new(), false);
        for _ in 0..STEPS {
            match world.rng.u8(..10) {
                0..3 => world.edit_manifest(),
                3..5 => marks.extend(world.edit_outside()),
                5..9 => {
                    let force = world.rng.u8(..3) == 0;
                    was_forced |= force;
                    world.apply(&Options { force, skip_conflicts: true, ..Options::default() });
                }
                _ => {
                    let Some(last) = world.home.workspace.generations().unwrap().pop() else { continue };
                    let to = world.rng.u64(..last.number);
                    world.log.push(format!("rollback to {to}"));
                    let rolled = world.home.workspace.session("rollback", &Unobserved).rollback(Some(to));
                    rolled.unwrap_or_else(|failure| panic!("{}\n{failure}", world.log.join("\n")));
                }
            }
            let log = world.log.join("\n");
            assert!(marks.iter().all(|mark| world.holds(mark, was_forced)), "an edit is lost\n{log}");
            for (name, _) in THEIRS {
                assert!(
                    world.home.read(&world.name(name)).is_some_and(|text| text.contains("theirs")),
                    "{name}\n{log}"
                );
            }
            assert_eq!(world.home.read("src/in/sub/two").as_deref(), Some("two"), "{log}");
        }
    }
}

#[test]
fn with_no_other_writer_rollback_and_uninstall_restore_every_byte() {
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        let destinations = |world: &World| {
            let mut listing = world.home.listing();
            listing.retain(|path, _| path.extension() != Some("kdl") && !path.starts_with("src/.ctrl"));
            listing
        };
        let mut states = vec![(0, destinations(&world))];
        for _ in 0..4 {
            world.edit_manifest();
            world.apply(&Options { force: true, ..Options::default() });
            let last =
                world.home.workspace.generations().unwrap().pop().map_or(0, |generation| generation.number);
            states.push((last, destinations(&world)));
        }
        for _ in 0..2 {
            let (number, expected) = &states[world.rng.usize(..states.len())];
            world.log.push(format!("rollback to {number}"));
            world.home.workspace.session("rollback", &Unobserved).rollback(Some(*number)).unwrap();
            world.assert_listing(&destinations(&world), expected);
        }
        world.home.workspace.session("uninstall", &Unobserved).uninstall(false).unwrap();
        world.assert_listing(&destinations(&world), &states[0].1);
    }
}
