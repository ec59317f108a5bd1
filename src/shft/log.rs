//! What the loops of one project have done, a line of JSON for each step.

use std::io::{Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use super::project::Project;
use crate::base::diagnostic::Result;
use crate::base::paths;

const FILE: &str = "log.jsonl";
const VERSION: u64 = 1;
/// How far back a reader starts.
const WINDOW_BYTES: u64 = 4 << 20;

#[derive(Deserialize, Serialize)]
pub(crate) struct LogEntry {
    version: u64,
    pub at: String,
    pub worker: String,
    pub message: String,
}

/// One write, so that the lines of several workers never mix.
pub(super) fn append(project: &Project, worker: &str, message: &str) -> Result<()> {
    let at = project.now().strftime("%FT%TZ").to_string();
    let entry = LogEntry { version: VERSION, at, worker: worker.to_owned(), message: message.to_owned() };
    let mut file = fs_err::OpenOptions::new().create(true).append(true).open(project.state(FILE))?;
    Ok(file.write_all(format!("{}\n", serde_json::json!(entry)).as_bytes())?)
}

/// The whole entries after `offset`, which it moves past them.
pub(crate) fn read(project: &Project, offset: &mut u64) -> Result<Vec<LogEntry>> {
    let Some(mut file) = paths::if_present(fs_err::File::open(project.state(FILE)))? else {
        return Ok(Vec::new());
    };
    let length = file.metadata()?.len();
    let start = if *offset > length { 0 } else { *offset }.max(length.saturating_sub(WINDOW_BYTES));
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;
    bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
    *offset = start + bytes.len() as u64;
    Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
