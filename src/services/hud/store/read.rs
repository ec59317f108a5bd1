//! Questions to the history. SQLite builds the JSON, and the names in it are promises.

use rusqlite::params;
use serde_json::Value;

use super::Store;
use crate::base::diagnostic::Result;

/// An answer is cut short here, since a few hundred large events would be a large answer.
const MOST_ANSWER_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(in crate::services::hud) struct Filter<'a> {
    /// Without one, every project that is not hidden.
    pub project: Option<&'a str>,
    /// Separated by commas; empty for all.
    pub types: &'a str,
    pub limit: u32,
    /// Only events with a lower id.
    pub before: Option<i64>,
}

impl Store {
    pub(super) fn documents(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<Value>> {
        let mut statement = self.database.prepare_cached(sql)?;
        let (mut rows, mut documents, mut bytes) = (statement.query(values)?, Vec::new(), 0);
        while let Some(row) = rows.next()?.filter(|_| bytes < MOST_ANSWER_BYTES) {
            let text: String = row.get(0)?;
            bytes += text.len();
            documents.extend(serde_json::from_str(&text).ok());
        }
        Ok(documents)
    }

    /// Every event that was ever stored, and those that are still kept.
    pub fn counts(&self) -> Result<(i64, i64)> {
        let ever = self.number("SELECT seq FROM sqlite_sequence WHERE name = 'events'")?;
        Ok((ever, self.number("SELECT count(*) FROM events")?))
    }

    /// Newest first.
    pub fn events(&self, filter: &Filter) -> Result<Vec<Value>> {
        let which = match filter.project {
            Some(_) => "projects ON projects.id = project WHERE name = ?1",
            // The plus makes SQLite walk the events from the newest, and not sort them all.
            None => "projects ON projects.id = +project WHERE NOT hidden",
        };
        let sql = format!(
            "SELECT json_set(body, '$.id', events.id, '$.project', name) FROM events JOIN {which}
             AND (?2 = ',,' OR instr(?2, ',' || kind || ',')) AND events.id < ?4 ORDER BY events.id DESC LIMIT ?3"
        );
        let before = filter.before.unwrap_or(i64::MAX);
        self.documents(&sql, params![filter.project, format!(",{},", filter.types), filter.limit, before])
    }

    /// By name, with the verdicts since a time.
    pub fn projects(&self, since: i64) -> Result<Vec<Value>> {
        self.documents(
            "SELECT json_object('name', name, 'path', path, 'contexts', contexts, 'at', projects.at,
                 'eventCount', events, 'pass', ifnull(sum(pass), 0), 'warn', ifnull(sum(warn), 0),
                 'fail', ifnull(sum(fail), 0))
             FROM projects LEFT JOIN hours ON project = id AND hours.at >= ?
             WHERE NOT hidden AND name != '' GROUP BY id ORDER BY name COLLATE NOCASE",
            [since],
        )
    }

    /// The verdicts of each hour that had any.
    pub fn hours(&self, project: &str, since: i64) -> Result<Vec<Value>> {
        self.documents(
            "SELECT json_object('at', hours.at, 'pass', pass, 'warn', warn, 'fail', fail)
             FROM hours JOIN projects ON project = id WHERE name = ? AND hours.at >= ? ORDER BY hours.at",
            params![project, since],
        )
    }

    /// How often each skill, rule and guard was used, in one project or in all. Latest first.
    pub fn uses(&self, project: Option<&str>) -> Result<Vec<Value>> {
        self.documents(
            "SELECT json_object('type', kind, 'name', uses.name, 'count', sum(count), 'at', max(uses.at))
             FROM uses JOIN projects ON project = id
             WHERE iif(?1 IS NULL, kind = 'skill', projects.name = ?1 AND kind NOT IN ('fill', 'loop'))
             GROUP BY kind, uses.name ORDER BY max(uses.at) DESC",
            [project],
        )
    }

    /// The latest event of each worker's loop, or of each conversation's fill.
    pub fn latest(&self, filter: &Filter) -> Result<Vec<Value>> {
        self.documents(
            "SELECT json_set(body, '$.id', events.id, '$.project', projects.name)
             FROM uses JOIN projects ON uses.project = projects.id JOIN events ON events.id = latest
             WHERE uses.kind = ?2 AND iif(?1 IS NULL, NOT hidden, projects.name = ?1) ORDER BY latest DESC LIMIT ?3",
            params![filter.project, filter.types, filter.limit],
        )
    }
}
