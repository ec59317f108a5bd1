//! A server's texts in a client's own syntax, so that what it expands on loading gives back the same value.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shell::ACTED_ON;
use crate::clients::Format;
use crate::clients::formats::native::PROJECT_VARIABLE;
use crate::clients::place::{Defaults, Place};
use crate::engine::fanout::references::{Piece, pieces};

pub(super) struct Speller<'a> {
    pub place: &'a Place,
    pub is_native: bool,
    pub losses: Vec<String>,
    /// How the client would misread the source's own spelling.
    pub misread: Option<String>,
}

impl Speller<'_> {
    pub fn table(&mut self, table: &BTreeMap<String, String>, field: &str) -> Result<Value, String> {
        table.iter().map(|(key, text)| Ok((key.clone(), self.text(text, field)?))).collect()
    }

    /// `field` is `args`, `env`, `url` or `headers`.
    pub fn text(&mut self, text: &str, field: &str) -> Result<String, String> {
        if self.is_native {
            return Ok(text.to_owned());
        }
        let (about, pieces) = (&self.place.servers, pieces(text));
        let is_run = |sign: &&str| matches!(field, "env" | "headers") && text.starts_with(sign);
        if let Some(sign) = about.runs.as_deref().filter(is_run) {
            return Err(format!("the client would run a value that starts with `{sign}`"));
        }
        let is_expanded = !about.reference.is_empty() && about.unexpanded.iter().all(|name| name != field);
        let keeps_default =
            about.defaults.is_some_and(|within| within == Defaults::Anywhere || field == "env");
        let mut spelled = String::new();
        for (at, piece) in pieces.iter().enumerate() {
            let is_expanded =
                is_expanded && !(about.checks_url && field == "url" && breaks_url(&spelled, *piece));
            spelled += &match *piece {
                Piece::Text(text) if is_expanded => self.literal(text, field, at + 1 < pieces.len())?,
                Piece::Text(text) => text.to_owned(),
                Piece::Variable { name: PROJECT_VARIABLE, .. } => about.project_dir.clone(),
                Piece::Variable { name, default: Some(default) } if !is_expanded => {
                    self.losses.push(format!("the client does not read ${name} in its `{field}`"));
                    default.to_owned()
                }
                Piece::Variable { name, .. } if about.reference.is_empty() => {
                    return Err(format!("the client has no known way to refer to ${name}"));
                }
                Piece::Variable { name, .. } if !is_expanded => {
                    return Err(format!("the client cannot put ${name} there in its `{field}`"));
                }
                Piece::Variable { name, default: Some(default) } if keeps_default => {
                    about.reference.replace("NAME", &format!("{name}:-{default}"))
                }
                Piece::Variable { name, default } => {
                    let lost = default.filter(|text| !text.is_empty());
                    self.losses.extend(lost.map(|_| format!("the default of ${name} is dropped")));
                    about.reference.replace("NAME", name)
                }
            };
        }
        Ok(spelled)
    }

    /// `is_followed` says that a variable comes next.
    fn literal(&mut self, text: &str, field: &str, is_followed: bool) -> Result<String, String> {
        let about = &self.place.servers;
        if self.place.format == Format::LocalOrRemote && ACTED_ON.iter().any(|sign| text.contains(sign)) {
            return Err("the client would expand its `{file:…}` or `{env:…}`".to_owned());
        }
        let Some(dollar) = &about.dollar else { return Ok(text.to_owned()) };
        // The client expands the text as a shell does, and would run a command in it.
        if dollar == "\\$" {
            return Ok(text.replace('\\', "\\\\").replace('$', dollar).replace('`', "\\`"));
        }
        let is_twice = about.expanded_twice.iter().any(|name| name == field);
        let mut spelled = String::new();
        for (at, c) in text.char_indices() {
            let starts_name = |c: char| c.is_ascii_alphanumeric() || "_{".contains(c);
            if c == '$' && is_twice {
                spelled.extend(["\\", dollar]);
            } else if c == '$' && text[at + 1..].chars().next().map_or(is_followed, starts_name) {
                spelled += dollar;
            } else {
                spelled.push(c);
            }
        }
        let is_name = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if text.split('$').skip(1).any(is_name) {
            self.misread = Some(format!("the client expands a bare `$NAME` in its `{field}`"));
        }
        Ok(spelled)
    }
}

/// Whether a URL that starts with `before` is none once `piece` follows unexpanded: in its scheme, or as a port.
fn breaks_url(before: &str, piece: Piece) -> bool {
    let Piece::Variable { default, .. } = piece else { return false };
    let is_port = |host: &str| !host.contains(['/', '?']) && (host.contains(':') || default.is_some());
    before.split_once("://").is_none_or(|(_, host)| is_port(host))
}
