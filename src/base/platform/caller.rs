//! The programs that have started this one.

use serde::{Deserialize, Serialize};

/// What stands between a client and its hook.
const RELAYS: [&str; 14] = [
    "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "busybox", "env", "timeout", "awk", "mawk", "gawk",
    "nawk",
];
const MOST_ANCESTORS: usize = 32;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Process {
    pub id: i32,
    /// When it began, in the system's own terms. An id alone is used again.
    began: String,
}

struct Entry {
    parent: i32,
    name: String,
    began: String,
    is_zombie: bool,
}

#[cfg(target_os = "linux")]
fn look_up(id: i32) -> Option<Entry> {
    let line = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    let (parent, began) = (fields.get(1)?.parse().ok()?, (*fields.get(19)?).to_owned());
    Some(Entry { parent, name: name.to_owned(), began, is_zombie: fields[0] == "Z" })
}

#[cfg(not(target_os = "linux"))]
fn look_up(id: i32) -> Option<Entry> {
    let mut ps = std::process::Command::new("/bin/ps");
    let listed =
        ps.env_clear().args(["-o", "ppid=,state=,lstart=,comm=", "-p", &id.to_string()]).output().ok()?;
    let line = String::from_utf8(listed.stdout).ok()?;
    let fields: Vec<_> = line.split_whitespace().collect();
    let name = fields.get(7..)?.join(" ").rsplit(['/', '-']).next()?.to_owned();
    Some(Entry {
        parent: fields[0].parse().ok()?,
        name,
        began: fields[2..7].join(" "),
        is_zombie: fields[1].starts_with('Z'),
    })
}

/// Each with its name, the parent first.
fn ancestors() -> impl Iterator<Item = (Process, String)> {
    let parent_of = |entry: &Entry| Some((entry.parent, look_up(entry.parent)?));
    let parent = look_up(std::process::id().cast_signed()).as_ref().and_then(parent_of);
    let line = std::iter::successors(parent, move |(_, entry)| parent_of(entry));
    line.take(MOST_ANCESTORS).map(|(id, Entry { name, began, .. })| (Process { id, began }, name))
}

impl Process {
    /// The nearest past the shells in between. `None` where the system does not tell.
    pub fn caller() -> Option<Self> {
        ancestors().find(|(_, name)| !RELAYS.contains(&name.as_str())).map(|(process, _)| process)
    }

    pub fn ancestors() -> impl Iterator<Item = Self> {
        ancestors().map(|(process, _)| process)
    }

    /// A text that no other process has.
    pub fn key(&self) -> String {
        format!("{} {}", self.id, self.began)
    }

    pub fn has_ended(&self) -> bool {
        match look_up(self.id) {
            Some(entry) => entry.is_zombie || entry.began != self.began,
            // Another user's may be hidden.
            None => super::process::is_gone(self.id),
        }
    }
}
