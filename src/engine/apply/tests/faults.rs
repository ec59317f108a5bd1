//! Fails each write step in turn, and comes between any two steps as another writer.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Home, Listing};
use crate::base::platform;
use crate::engine::apply::{self, Observer, Unobserved};
use crate::engine::model::Snapshot;
use crate::engine::workspace::Options;

/// Calls `at` with the number of each step.
struct Steps<F> {
    count: AtomicUsize,
    at: F,
}

impl<F: Fn(usize) -> io::Result<()> + Sync> Observer for Steps<F> {
    fn before_step(&self) -> io::Result<()> {
        (self.at)(self.count.fetch_add(1, Ordering::SeqCst))
    }
}

fn steps<F: Fn(usize) -> io::Result<()> + Sync>(at: F) -> Steps<F> {
    Steps { count: AtomicUsize::new(0), at }
}

fn failing(is_failing: impl Fn(usize) -> bool + Sync) -> Steps<impl Fn(usize) -> io::Result<()> + Sync> {
    steps(move |step| if is_failing(step) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) })
}

fn force() -> Options {
    Options { force: true, ..Options::default() }
}

/// A home whose next apply makes every kind of write.
fn home() -> Home {
    let home = Home::new("manifest.kdl");
    home.write("src/tree/sub/a", "a");
    let first = r#"file "~/stale" text="old"; file "~/gone/deep/orphan" text="x"; link "~/t" from="tree""#;
    home.write("src/manifest.kdl", first);
    home.workspace.apply(&force()).unwrap();
    home.write(
        "src/manifest.kdl",
        r#"file "~/stale" text="new"; file "~/new/deep/file" text="x" mode="600"; tree "~/t" from="tree"
           file "~/mine" text="declared"; link "~/folder" from="tree"
           merge "~/.claude/settings.json" { set "a" 1; }"#,
    );
    home.write("mine", "hand-written");
    home.write("folder/own", "own");
    home.write(".claude/settings.json", r#"{"token": "t"}"#);
    platform::set_mode(&home.path.join(".claude/settings.json"), 0o600).unwrap();
    home
}

/// Link targets name the home, which differs from run to run.
fn portable(home: &Home) -> Listing {
    let mut listing = home.listing();
    for snapshot in listing.values_mut() {
        if let Snapshot::Link(target) = snapshot {
            *target = target.strip_prefix(&home.path).unwrap().into();
        }
    }
    listing
}

/// The listings before and after, and the number of steps between.
fn reference() -> (Listing, Listing, usize) {
    let (home, observer) = (home(), failing(|_| false));
    let before = portable(&home);
    home.workspace.session("apply", &observer).apply(&force()).unwrap();
    let count = observer.count.into_inner();
    assert!(count > 50, "{count}");
    (before, portable(&home), count)
}

#[track_caller]
fn assert_each_is_whole(home: &Home, old: &Listing, new: &Listing, step: usize) {
    let now = portable(home);
    for path in old.keys().chain(new.keys()) {
        assert!(
            [old.get(path), new.get(path)].contains(&now.get(path)),
            "step {step}: {path} is {:?}",
            now.get(path)
        );
    }
}

#[test]
fn an_apply_that_fails_at_any_step_undoes_itself() {
    let (old, new, count) = reference();
    for step in 0..count {
        let home = home();
        let _ = home.workspace.session("apply", &failing(|at| at == step)).apply(&force());
        let is_committed = home.workspace.generations().unwrap().len() == 2;
        assert_eq!(&portable(&home), if is_committed { &new } else { &old }, "step {step}");
        assert!(!apply::is_interrupted(&home.workspace.store), "step {step}");
        assert_eq!(home.workspace.plan(&force()).unwrap().is_clean(), is_committed, "step {step}");
    }
}

#[test]
fn a_crash_at_any_step_is_recovered_although_recovery_crashes_too() {
    let (old, new, count) = reference();
    for step in 0..count {
        let home = home();
        let _ = home.workspace.session("apply", &failing(|at| at >= step)).apply(&force());
        let (scope, store) = (&home.workspace.scope, &home.workspace.store);
        let was_interrupted = apply::is_interrupted(store);
        // Each try gets one step further than the one before.
        for allowed in 0.. {
            assert_each_is_whole(&home, &old, &new, step);
            let observer = failing(|at| at >= allowed);
            if apply::recover(scope, store, home.workspace.session("apply", &observer).disk).is_ok() {
                break;
            }
        }
        if was_interrupted {
            assert_eq!(portable(&home), old, "step {step}");
        }
        home.workspace.apply(&force()).unwrap();
        assert_eq!(portable(&home), new, "step {step}");
        home.workspace.session("rollback", &Unobserved).rollback(Some(1)).unwrap();
        assert_eq!(portable(&home), old, "step {step}");
    }
}

#[test]
fn an_edit_between_any_two_steps_is_merged_or_stops_the_apply() {
    let scenario = || {
        let home = Home::new("manifest.kdl");
        home.write("src/manifest.kdl", r#"file "~/f" text="old"; file "~/gone" text="x""#);
        home.workspace.apply(&Options::default()).unwrap();
        home.write(
            "src/manifest.kdl",
            r#"file "~/f" text="new"; file "~/g" text="new"; merge "~/s.json" { set "ours" 1; }"#,
        );
        home.write("s.json", "{}");
        home
    };
    let observer = failing(|_| false);
    scenario().workspace.session("apply", &observer).apply(&Options::default()).unwrap();
    for step in 0..observer.count.into_inner() {
        for name in ["f", "g", "gone", "s.json"] {
            let home = scenario();
            let writer = steps(|at| {
                if at == step {
                    let theirs =
                        home.read(name).filter(|_| name == "s.json").map(|text| match text.as_str() {
                            "{}" => r#"{"theirs": 1}"#.to_owned(),
                            merged => merged.replacen('{', r#"{"theirs": 1,"#, 1),
                        });
                    home.write(name, theirs.as_deref().unwrap_or("theirs"));
                }
                Ok(())
            });
            let applied = home.workspace.session("apply", &writer).apply(&Options::default()).unwrap();
            let text = home.read(name).unwrap();
            assert!(text.contains("theirs"), "step {step}: {name} is {text}");
            assert!(
                name != "s.json" || (text.contains("ours") && !applied.is_stopped),
                "step {step}: {text}"
            );
            assert!(home.listing().keys().all(|path| !path.as_str().contains(".ctrl-")), "step {step}");
        }
    }
}
