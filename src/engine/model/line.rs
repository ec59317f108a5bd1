//! A ledger entry as one line: kind, path, key, flags and hash, between tabs.
//! A private ledger may add a sixth field, what was displaced.

use std::fmt::Write;

use super::content::Mode;
use super::entry::{LedgerEntry, Slot};
use crate::base::digest::Digest;
use crate::syntax::document::Format;

const NONE: &str = "-";

pub(crate) fn write(entry: &LedgerEntry, out: &mut String) {
    let kind = match &entry.slot {
        Slot::Whole if entry.mode.is_some() => "file",
        Slot::Whole if entry.hash == Digest::ABSENT => "absent",
        Slot::Whole => "link",
        Slot::Folder => "folder",
        Slot::Parent(_) => "parent",
        Slot::Key(_) => "key",
        Slot::Member(..) => "member",
        Slot::Block(_) => "block",
        Slot::Layout => "layout",
    };
    let _ = write!(out, "{kind}\t");
    if entry.path.starts_with('"') || entry.path.contains(char::is_control) {
        *out += &json(&entry.path);
    } else {
        *out += &entry.path;
    }
    let key = if entry.slot.key().is_empty() { NONE.to_owned() } else { json(entry.slot.key()) };
    let _ = write!(out, "\t{key}\t{}\t{}", flags(entry), entry.hash);
    if let Some(displaced) = &entry.displaced {
        let _ = write!(out, "\t{}", json(displaced));
    }
}

fn json(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn flags(entry: &LedgerEntry) -> String {
    let mut flags: Vec<String> = entry.format.iter().map(|format| format.name().to_owned()).collect();
    match entry.mode {
        Some(Mode::Like { executable: true, .. }) => flags.push("x".to_owned()),
        Some(Mode::Exact(bits)) => flags.push(format!("mode={bits:o}")),
        _ => {}
    }
    let switches = [
        ("found", entry.found),
        ("adopted", entry.adopted),
        ("once", entry.once),
        ("linked", entry.linked),
        ("private", entry.private),
    ];
    flags.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (*name).to_owned()));
    if let Slot::Member(_, identity) = entry.slot
        && identity != entry.hash
    {
        flags.push(format!("id={identity}"));
    }
    flags.extend(entry.target.iter().map(|hash| format!("to={hash}")));
    if entry.conditions != 0 {
        flags.push(format!("under={}", entry.conditions));
    }
    if flags.is_empty() { NONE.to_owned() } else { flags.join(",") }
}

/// `None` if the line is not an entry.
pub(crate) fn read(line: &str) -> Option<LedgerEntry> {
    // On 10,000 lines, `str::split` would take a twentieth of a `ctrl drift`.
    let ends = memchr::memchr_iter(b'\t', line.as_bytes()).chain([line.len()]);
    let mut fields = ends.scan(0, |start, end| line.get(std::mem::replace(start, end + 1)..end));
    let (kind, path, key, flags) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
    let path = if path.starts_with('"') { serde_json::from_str(path).ok()? } else { path.to_owned() };
    let mut key: Vec<String> = if key == NONE { Vec::new() } else { serde_json::from_str(key).ok()? };
    let mut entry = LedgerEntry::new(path, Slot::Whole, fields.next()?.parse().ok()?);
    entry.displaced = fields.next().map(serde_json::from_str).transpose().ok()?;
    entry.mode = (kind == "file").then_some(Mode::PLAIN);
    let mut identity = entry.hash;
    for flag in (flags != NONE).then(|| flags.split(',')).into_iter().flatten() {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("x", _) => entry.mode = Some(Mode::executable_if(true)),
            ("mode", bits) => entry.mode = Some(Mode::Exact(u32::from_str_radix(bits, 8).ok()?)),
            ("found", _) => entry.found = true,
            ("adopted", _) => entry.adopted = true,
            ("once", _) => entry.once = true,
            ("linked", _) => entry.linked = true,
            ("private", _) => entry.private = true,
            ("id", hash) => identity = hash.parse().ok()?,
            ("to", hash) => entry.target = Some(hash.into()),
            ("under", index) => entry.conditions = index.parse().ok()?,
            (format, _) => entry.format = Some(Format::from_name(format)?),
        }
    }
    entry.slot = match (kind, entry.format, key.len()) {
        ("file" | "link" | "absent", _, 0) => Slot::Whole,
        ("folder", _, 0) => Slot::Folder,
        ("layout", _, 0) => Slot::Layout,
        ("block", _, 1) => Slot::Block(key.pop()?),
        ("parent", None, 0) | ("parent", Some(_), _) => Slot::Parent(key),
        ("key", Some(_), 1..) => Slot::Key(key),
        ("member", Some(_), 1..) => Slot::Member(key, identity),
        _ => return None,
    };
    Some(entry)
}
