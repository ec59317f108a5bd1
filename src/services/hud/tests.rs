//! The spool and the database, without a server.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::spool::{self, SpoolWriter};
use super::store::{Filter, MOST_BYTES, Store};
use super::{Event, Kind};

fn scratch() -> (tempfile::TempDir, Utf8PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = Utf8Path::from_path(folder.path()).unwrap().to_owned();
    (folder, path)
}

fn open(folder: &Utf8Path) -> Store {
    Store::open(&folder.join("hud.db"), MOST_BYTES).unwrap()
}

fn produce(folder: &Utf8Path, message: impl Into<String>) {
    SpoolWriter::open(folder).unwrap().append(&Event::new(Kind::Info, message)).unwrap();
}

/// The messages of one spool.
fn consume(folder: &Utf8Path) -> Vec<String> {
    let Some(mut reader) = spool::SpoolReader::take(folder, || Ok(())).unwrap() else { return Vec::new() };
    let batches = std::iter::repeat_with(|| reader.batch().unwrap()).take_while(|batch| !batch.is_empty());
    let messages = batches.flatten().map(|event| event.message).collect();
    reader.finish().unwrap();
    messages
}

fn in_project(name: &str, path: &str) -> Event {
    Event { project: name.into(), project_path: path.into(), ..Event::default() }
}

fn assert_holds_the_fixture(store: &Store) {
    let events = store.events(&Filter { project: Some("shop"), limit: 9, ..Filter::default() }).unwrap();
    assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["compliance_update", "skill"]);
    let at = 1_767_225_600_000_i64;
    assert_eq!(store.uses(None).unwrap(), [json!({"type": "skill", "name": "review", "count": 1, "at": at})]);
    assert_eq!(store.hours("shop", 0).unwrap(), [json!({"at": at, "pass": 9, "warn": 0, "fail": 1})]);
    assert_eq!(store.projects(0).unwrap()[0]["contexts"], "general,rust");
}

#[test]
fn a_first_version_spool_is_read_past_a_torn_line() {
    let (_keep, folder) = scratch();
    std::fs::write(folder.join("spool"), include_str!("fixtures/spool-v1")).unwrap();
    let mut reader = spool::SpoolReader::take(&folder, || Ok(())).unwrap().unwrap();
    let store = open(&folder);
    store.add(&reader.batch().unwrap(), reader.offset).unwrap();
    assert_eq!(reader.damaged_lines, 1);
    assert_holds_the_fixture(&store);
}

#[test]
fn a_first_version_database_is_read() {
    let (_keep, folder) = scratch();
    let database = rusqlite::Connection::open(folder.join("hud.db")).unwrap();
    database.execute_batch(include_str!("fixtures/database-v1.sql")).unwrap();
    let store = open(&folder);
    assert_holds_the_fixture(&store);
    store.add(&[in_project("shop", "")], 0).unwrap();
    assert_eq!(store.counts().unwrap(), (3, 3));
    let format: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    let shop =
        crate::services::project::Project { root: "/shop".into(), key: "/shop".into(), customer: None };
    assert_eq!((format, open(&folder).notes(&shop).unwrap().len()), (2, 0));
}

#[test]
fn newer_formats_are_refused_and_left_alone() {
    let (_keep, folder) = scratch();
    rusqlite::Connection::open(folder.join("hud.db"))
        .unwrap()
        .pragma_update(None, "user_version", 3)
        .unwrap();
    assert_eq!(Store::open(&folder.join("hud.db"), MOST_BYTES).err().unwrap().code, "ctrl::hud::version");
    std::fs::write(folder.join("spool"), "{\"version\":2,\"other\":[]}\n").unwrap();
    let mut reader = spool::SpoolReader::take(&folder, || Ok(())).unwrap().unwrap();
    assert_eq!(reader.batch().unwrap_err().code, "ctrl::hud::version");
}

#[test]
fn producers_that_race_the_reader_lose_nothing() {
    let (_keep, folder) = scratch();
    let mut messages = Vec::new();
    std::thread::scope(|scope| {
        let folder = &folder;
        let producer = |id| scope.spawn(move || (0..500).for_each(|n| produce(folder, format!("{id} {n}"))));
        let producers = [0, 1, 2, 3].map(producer);
        while producers.iter().any(|producer| !producer.is_finished()) {
            messages.extend(consume(folder));
        }
    });
    while folder.read_dir().unwrap().next().is_some() {
        messages.extend(consume(&folder));
    }
    for id in 0..4 {
        let own = messages.iter().filter_map(|message| message.strip_prefix(&format!("{id} ")));
        assert!(own.map(|n| n.parse::<u32>().unwrap()).eq(0..500));
    }
}

#[test]
fn a_producer_in_mid_write_is_waited_for_and_holds_no_other_up() {
    let (_keep, folder) = scratch();
    let slow = SpoolWriter::open(&folder).unwrap();
    assert!(consume(&folder).is_empty());
    produce(&folder, "quick");
    slow.append(&Event::new(Kind::Info, "slow")).unwrap();
    // Another test's child may hold the lock between its fork and its exec.
    let spools = std::iter::repeat_with(|| consume(&folder)).take(100_000);
    assert_eq!(spools.flatten().take(2).collect::<Vec<_>>(), ["slow", "quick"]);
}

#[test]
fn a_spool_that_nobody_reads_keeps_the_newest() {
    let (_keep, folder) = scratch();
    for message in ["first", "second"] {
        std::fs::File::create(folder.join("spool")).unwrap().set_len(spool::FULL - 1).unwrap();
        produce(&folder, message);
    }
    produce(&folder, "third");
    let holds = |name, word: &str| {
        std::fs::read(folder.join(name)).unwrap().ends_with(format!("\"{word}\"}}}}\n").as_bytes())
    };
    assert!(holds("spool.older", "second") && holds("spool", "third"));
    assert_eq!(folder.read_dir().unwrap().count(), 2);
}

#[test]
fn old_events_go_and_their_sums_stay() {
    let (_keep, folder) = scratch();
    let store = Store::open(&folder.join("hud.db"), 256 << 10).unwrap();
    store.add(&[Event::new(Kind::Skill, "").name("early")], 0).unwrap();
    for _ in 0..40 {
        store.add(&vec![Event::new(Kind::Info, "x".repeat(1000)); 50], 0).unwrap();
    }
    let (ever, kept) = store.counts().unwrap();
    assert!(ever == 2001 && (50..256).contains(&kept), "{kept} of {ever}");
    assert_eq!(store.events(&Filter { limit: 1, ..Filter::default() }).unwrap()[0]["id"], 2001);
    assert_eq!(store.uses(None).unwrap()[0]["name"], "early");
    drop(store);
    assert!(folder.join("hud.db").metadata().unwrap().len() < 400 << 10);
}

#[test]
fn the_least_recent_projects_go() {
    let (_keep, folder) = scratch();
    let store = open(&folder);
    let events: Vec<_> =
        (0..210).map(|n| Event { at: Some(n), ..in_project(&format!("p{n:03}"), "") }).collect();
    store.add(&events, 0).unwrap();
    assert_eq!(store.projects(0).unwrap()[0]["name"], "p010");
    assert_eq!(store.counts().unwrap(), (210, 200));
}

#[test]
fn a_project_is_known_by_its_path_and_else_by_its_name() {
    let (_keep, folder) = scratch();
    let store = open(&folder);
    let places = [("app", ""), ("app", "/a/app"), ("app", "/b/app"), ("app", ""), ("renamed", "/b/app")];
    store.add(&places.map(|(name, path)| in_project(name, path)), 0).unwrap();
    let brief = |project: &Value| json!([project["name"], project["path"], project["eventCount"]]);
    let projects: Value = store.projects(0).unwrap().iter().map(brief).collect();
    assert_eq!(projects, json!([["app", "/a/app", 3], ["app (2)", "/b/app", 2]]));
}
