//! Go templates to Jinja. What has no exact equal is refused, with the reason.

mod expression;
mod functions;
mod parse;
mod prompts;
mod statement;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;

use crate::syntax::document::Value;
pub(super) use expression::Converter;
pub(super) use parse::{Action, Piece, pieces};
pub(super) use prompts::Asked;

/// `Err` says what cannot be converted.
pub(super) type Converted<T> = Result<T, String>;

/// What all the templates of one source share.
pub(super) struct Library<'a> {
    pub root: &'a Utf8Path,
    /// The source's folder in the root, or nothing.
    pub source: &'a str,
    /// The folder in the root that gets the converted templates.
    pub folder: &'a str,
    /// The variables whose values are known, which tells their types.
    pub data: Value,
    /// The converted files that others include, by path in the root.
    pub partials: BTreeMap<String, String>,
    /// The variables that converted templates cannot do without.
    pub needed: BTreeSet<String>,
    /// The partials that are being converted.
    open: Vec<String>,
}

impl<'a> Library<'a> {
    pub fn new(root: &'a Utf8Path, source: &'a str, folder: &'a str) -> Self {
        let (partials, needed, open) = Default::default();
        Self { root, source, folder, data: Value::Null, partials, needed, open }
    }

    pub fn convert(&mut self, text: &str) -> Converted<String> {
        let before = (self.needed.clone(), self.partials.keys().cloned().collect::<BTreeSet<_>>());
        Converter::new(self).template(text).inspect_err(|_| {
            self.needed = before.0;
            self.partials.retain(|path, _| before.1.contains(path));
        })
    }

    /// The text of a template that another names. `includeTemplate` also looks outside their folder.
    pub fn partial_text(&self, name: &str) -> Converted<String> {
        let source = self.root.join(self.source);
        let is_inside =
            Utf8Path::new(name).components().all(|part| matches!(part, camino::Utf8Component::Normal(_)));
        let read =
            |path: camino::Utf8PathBuf| crate::engine::workspace::edits::read_text(&path).ok().flatten();
        let places = [source.join(super::PARTIALS).join(name), source.join(name)];
        let is_own = |path: &camino::Utf8PathBuf| is_inside && super::is_in_repository(path, self.root);
        places
            .into_iter()
            .filter(is_own)
            .find_map(read)
            .ok_or_else(|| format!("the template {name:?}, which is not in the source"))
    }
}

/// `text` as a Jinja string.
pub(super) fn literal(text: &str) -> String {
    Value::from(text).to_string()
}
