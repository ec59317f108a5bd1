//! One conversation's transcript: where it is, and its records in order.

use std::io::BufReader;
use std::ops::ControlFlow;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};

use super::records::{self, Item, Visitor};
use crate::base::diagnostic::Diagnostic;
use crate::base::machine::{Machine, below_tilde};
use crate::base::style::count;
use crate::base::{codes, paths, platform};
use crate::clients::formats::conversation::{Beside, Format, Memo, Record, Storage, Tables};
use crate::clients::{Client, embedded};
use crate::services::project;

/// SQLite reads a value whole, so a larger row is passed over.
const MOST_ROW_BYTES: i64 = 16 << 20;

#[derive(Clone)]
pub(super) struct Source {
    pub client: Arc<Client>,
    pub format: &'static Format,
    pub path: Utf8PathBuf,
    pub updated: Timestamp,
    pub is_subagent: bool,
    /// In a database, what its table of conversations says.
    pub row: Option<Row>,
}

#[derive(Clone)]
pub(super) struct Row {
    pub id: String,
    pub folder: String,
    pub title: String,
    tables: &'static Tables,
}

/// The transcripts of every client, the latest first.
pub(super) fn all(machine: &Machine, problems: &mut Vec<Diagnostic>) -> Vec<Source> {
    let mut sources = Vec::new();
    let has_some = |name: &&str| embedded::child_text(name, "transcripts", "format").is_some();
    for client in embedded::names().filter(has_some).filter_map(embedded::client) {
        let Some(places) = &client.transcripts else { continue };
        for (patterns, is_subagent) in [(&places.files, false), (&places.of_subagents, true)] {
            let found: Vec<_> =
                patterns.iter().flat_map(|pattern| matching(machine, pattern, problems)).collect();
            for (path, updated) in found {
                let file = Source {
                    client: client.clone(),
                    format: places.format,
                    path,
                    updated,
                    is_subagent,
                    row: None,
                };
                let Storage::Database(versions) = file.format.storage else {
                    sources.push(file);
                    continue;
                };
                match file.rows(versions) {
                    Ok(rows) => sources.extend(rows),
                    Err(error) => problems.push(file.unknown(machine, &format!("cannot be read ({error})"))),
                }
            }
        }
    }
    sources.sort_by(|a, b| (b.updated, &b.path).cmp(&(a.updated, &a.path)));
    sources
}

/// The files that a pattern names, and when each was last written.
fn matching(
    machine: &Machine,
    pattern: &str,
    problems: &mut Vec<Diagnostic>,
) -> Vec<(Utf8PathBuf, Timestamp)> {
    let pattern = below_tilde(pattern).unwrap_or(pattern);
    let (top, rest) = pattern
        .split_at(pattern[..pattern.find('*').unwrap_or(pattern.len())].rfind('/').map_or(0, |at| at + 1));
    let Ok(glob) = globset::GlobBuilder::new(rest).literal_separator(true).build() else { return Vec::new() };
    let (glob, top) = (glob.compile_matcher(), machine.in_home(top));
    let depth = if rest.contains("**") { crate::base::limits::FOLDER_DEPTH } else { rest.split('/').count() };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&top).follow_links(true).max_depth(depth) {
        let entry = match entry {
            Ok(entry) if entry.file_type().is_file() => entry,
            Err(error) if error.io_error().is_some_and(|error| !paths::is_absent(error)) => {
                problems.push(Diagnostic::warning(codes::IO, error.to_string()));
                continue;
            }
            _ => continue,
        };
        let is_named = |path: &&Utf8Path| {
            paths::below(path, &top).is_some_and(|below| glob.is_match(&*platform::with_slashes(below)))
        };
        let updated = || Timestamp::try_from(entry.metadata().ok()?.modified().ok()?).ok();
        files.extend(
            Utf8Path::from_path(entry.path())
                .filter(is_named)
                .and_then(|path| Some((path.to_owned(), updated()?))),
        );
    }
    files
}

/// What a reading came across.
#[derive(Default)]
struct Tally {
    records: usize,
    known: usize,
    too_large: usize,
    is_cut_off: bool,
    later_version: Option<u64>,
    writer: Option<String>,
}

impl Source {
    fn connect(&self) -> rusqlite::Result<Connection> {
        Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// The conversations in a database.
    fn rows(&self, versions: &'static [Tables]) -> rusqlite::Result<Vec<Self>> {
        let database = self.connect()?;
        let (mut sources, mut failures, mut ids) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        for tables in versions {
            let source = |row: &rusqlite::Row| {
                let title: Option<String> = row.get(2)?;
                Ok(Self {
                    client: self.client.clone(),
                    path: self.path.clone(),
                    updated: Timestamp::from_millisecond(row.get(3)?).unwrap_or(self.updated),
                    is_subagent: row.get(4)?,
                    row: Some(Row {
                        id: row.get(0)?,
                        folder: row.get(1)?,
                        title: title.unwrap_or_default(),
                        tables,
                    }),
                    ..*self
                })
            };
            match database.prepare(tables.conversations) {
                Ok(mut query) => sources.extend(query.query_map([], source)?.collect::<Result<Vec<_>, _>>()?),
                Err(error) => failures.push(error),
            }
        }
        sources.retain(|source| ids.insert(source.row.as_ref().map(|row| row.id.clone())));
        let is_unknown = failures.len() == versions.len();
        failures.pop().filter(|_| is_unknown).map_or(Ok(sources), Err)
    }

    fn items(&self, visit: Visitor) -> Result<(), Box<dyn std::error::Error>> {
        let Some(row) = &self.row else {
            let stream = BufReader::with_capacity(1 << 16, std::fs::File::open(&self.path)?);
            let read =
                if self.path.extension() == Some("json") { records::of_list } else { records::of_lines };
            return Ok(read(stream, visit)?);
        };
        let database = self.connect()?;
        let mut query = database.prepare(row.tables.records)?;
        let mut rows = query.query(rusqlite::params![row.id, MOST_ROW_BYTES])?;
        while let Some(row) = rows.next()? {
            let value = row.get_ref(0)?;
            if visit(&|| value.as_bytes().map_or(Item::TooLarge, records::of_bytes)).is_break() {
                return Ok(());
            }
        }
        // If that cannot be read, all stands.
        if let Ok(undo) = database.query_row(row.tables.undo, [&row.id], |row| row.get::<_, String>(0)) {
            let _ = visit(&|| records::of_bytes(undo.as_bytes()));
        }
        Ok(())
    }

    /// Shows each record and its place to `visit` until that breaks off. Returns warnings of what was passed over, and
    /// fails if that is all.
    pub fn read(
        &self,
        machine: &Machine,
        mut visit: impl FnMut(usize, Record) -> ControlFlow<()>,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let (mut tally, mut memo) = (Tally::default(), Memo::default());
        let read = self.items(&mut |item| {
            tally.records += 1;
            match item() {
                Item::Json(json) => {
                    let Some(record) = (self.format.read)(&json, &mut memo) else {
                        return ControlFlow::Continue(());
                    };
                    tally.known += 1;
                    tally.later_version = record.later_version;
                    if let Some(writer) =
                        record.writer.filter(|writer| tally.writer.as_deref() != Some(writer))
                    {
                        tally.writer = Some(writer.to_owned());
                    }
                    return if tally.later_version.is_some() {
                        ControlFlow::Break(())
                    } else {
                        visit(tally.records - 1, record)
                    };
                }
                Item::NotJson => {}
                Item::CutOff => tally.is_cut_off = true,
                Item::TooLarge => tally.too_large += 1,
            }
            ControlFlow::Continue(())
        });
        read.map_err(|error| self.unreadable(machine, &*error))?;
        self.judge(machine, &tally)
    }

    /// As [`Self::read`], but parses only the records at `wanted` places. What a format remembers is then incomplete.
    pub fn read_some(
        &self,
        machine: &Machine,
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, Record) -> ControlFlow<()>,
    ) -> Result<(), Diagnostic> {
        let (mut next, mut memo) = (0, Memo::default());
        let read = self.items(&mut |item| {
            let place = next;
            next += 1;
            let Some(Item::Json(json)) = wanted(place).then(item) else { return ControlFlow::Continue(()) };
            (self.format.read)(&json, &mut memo)
                .map_or(ControlFlow::Continue(()), |record| visit(place, record))
        });
        read.map_err(|error| self.unreadable(machine, &*error))
    }

    /// The folder of a conversation whose records name none. A hash can only be tried against the folders at hand.
    pub fn folder_beside(&self, machine: &Machine) -> Option<String> {
        let Beside { folder, folder_hash, .. } = (self.format.beside)(&self.path, "");
        folder.or_else(|| {
            let hash = folder_hash?;
            let here = paths::resolve(&machine.cwd).unwrap_or_else(|_| machine.cwd.clone());
            let root = project::root_today(machine, &here);
            let has_hash = |folder: &&Utf8Path| crate::base::digest::sha256(folder.as_str()) == hash;
            here.ancestors().chain([&*root, &*machine.cwd]).find(has_hash).map(Utf8Path::to_string)
        })
    }

    fn unreadable(&self, machine: &Machine, error: &dyn std::error::Error) -> Diagnostic {
        Diagnostic::warning(codes::IO, format!("cannot read {}: {error}", self.shown(machine)))
    }

    fn judge(&self, machine: &Machine, tally: &Tally) -> Result<Vec<Diagnostic>, Diagnostic> {
        let strange = tally.records - tally.known - tally.too_large - usize::from(tally.is_cut_off);
        if let Some(version) = tally.later_version {
            return Err(self.unknown(
                machine,
                &format!("is in version {version} of its format, which this ctrl does not know"),
            ));
        } else if tally.known == 0 && strange > 0 {
            return Err(self.unknown(machine, "is not in a format that this ctrl knows"));
        }
        let flaws = [
            tally
                .is_cut_off
                .then(|| format!("is cut off in record {}, and was read up to there", tally.records)),
            (strange > 0).then(|| {
                format!("has {} that cannot be read, and the rest was used", count(strange, "record"))
            }),
            (tally.too_large > 0).then(|| {
                format!("has {} too large to read, and the rest was used", count(tally.too_large, "record"))
            }),
        ];
        let damaged =
            |flaw| Diagnostic::warning(codes::TRANSCRIPT_DAMAGED, format!("{} {flaw}", self.shown(machine)));
        let major = |version: &str| version.split('.').next()?.parse::<u64>().ok();
        let checked = self.client.checked().and_then(|versions| versions.split(' ').filter_map(major).max());
        let newer = tally.writer.as_deref().filter(|writer| checked.is_some() && major(writer) > checked);
        let newer = newer.map(|writer| {
            self.unknown(machine, &format!("is from version {writer}, so parts of it may have been missed"))
        });
        Ok(flaws.into_iter().flatten().map(damaged).chain(newer).collect())
    }

    fn unknown(&self, machine: &Machine, problem: &str) -> Diagnostic {
        let (title, checked) =
            (self.client.title(), self.client.checked().unwrap_or_default().replace(' ', " and "));
        Diagnostic::warning(codes::TRANSCRIPT_UNKNOWN, format!("{} {problem}", self.shown(machine)))
            .hint(format!("this ctrl reads what {title} {checked} writes; if yours is newer, upgrade ctrl"))
    }

    pub fn shown(&self, machine: &Machine) -> String {
        let file = machine.abbreviate(&self.path);
        self.row.as_ref().map_or(file.clone(), |row| format!("{} in {file}", row.id))
    }
}
