//! Reads the parts of a plugin that only the native client has a place for.

use camino::Utf8Path;
use serde_json::Value;

use super::{PluginReading, replaced};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::skipped::{self, Skipped};
use crate::base::{codes, paths};
use crate::clients::formats::plugins::{EXTRAS, Extra, NATIVE, PROGRAMS};
use crate::engine::fanout::plugins::{Carried, Holds, edit_value};
use crate::engine::model::Mode;
use crate::engine::source::Kind;
use crate::engine::source::plugin::{each, inside};

impl PluginReading<'_> {
    pub(super) fn extras(&self) -> Result<Vec<Carried>> {
        let extras = EXTRAS.iter().filter(|_| self.plugin.format.is(&NATIVE));
        extras.filter_map(|extra| self.extra(extra).transpose()).collect()
    }

    /// A document, whose top may be a list.
    fn json(&self, path: &Utf8Path) -> Result<Value> {
        let strict = self.reading.sources.text(path)?.and_then(|text| text.parse().ok());
        strict.map_or_else(|| Ok(self.reading.parsed(path)?.1), Ok)
    }

    fn extra(&self, extra: &'static Extra) -> Result<Option<Carried>> {
        let (sources, is_document) = (self.reading.sources, extra.place.ends_with(".json"));
        let named = extra.keys.iter().filter_map(|key| self.plugin.manifest.pointer(key)).flat_map(each);
        let (written, inline): (Vec<&Value>, Vec<_>) = named.partition(|value| value.is_string());
        let mut places = Vec::new();
        for path in written.into_iter().filter_map(Value::as_str) {
            let message = format!("the plugin `{}` has its {} outside itself", self.plugin.name, extra.what);
            let path = inside(path).ok_or_else(|| Diagnostic::error(codes::PLUGIN_INVALID, message))?;
            places.push(paths::join(self.root, &path));
        }
        let usual = self.root.join(extra.place);
        if places.is_empty() && self.plugin.owns_root() && sources.kind(&usual)?.is_some() {
            places.push(usual);
        }

        let (mut files, mut values) = (Vec::new(), Vec::from_iter(inline.into_iter().cloned()));
        for path in places {
            match sources.kind(&path)? {
                None => return Err(sources.reader.missing(&path)),
                Some(_) if is_document => values.push(self.json(&path)?),
                Some(Kind::File) if extra.place == PROGRAMS => {}
                Some(Kind::File) => {
                    let name = path.file_name().unwrap_or_default().to_owned();
                    files.extend(sources.content(&path)?.map(|content| (name, content)));
                }
                Some(Kind::Folder) => {
                    let keep = |name: &str, _| !skipped::is_any(name, &[Skipped::Litter]);
                    files.extend(sources.files(&path, &keep)?);
                }
            }
        }
        if extra.place == PROGRAMS {
            files.retain(|(name, content)| {
                !name.contains('/') && content.mode.tracked() == Mode::executable_if(true)
            });
        }
        if !is_document {
            return Ok((!files.is_empty()).then_some(Carried { extra, holds: Holds::Files(files) }));
        }
        let (mut document, pairs) = (merged(&values), self.spellings(false));
        edit_value(&mut document, &|text| replaced(text, &pairs));
        let is_empty = document.as_array().is_some_and(Vec::is_empty)
            || document.as_object().is_some_and(|all| all.is_empty());
        Ok((!is_empty).then_some(Carried { extra, holds: Holds::Document(document) }))
    }
}

/// One document with all the entries: a list of those that hold their own names, or else a table by name.
fn merged(values: &[Value]) -> Value {
    let entries = || values.iter().flat_map(each);
    match entries().all(|entry| entry["name"].is_string()) {
        true => entries().cloned().collect(),
        false => entries().filter_map(Value::as_object).flat_map(Clone::clone).collect(),
    }
}
