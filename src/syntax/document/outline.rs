//! A large JSON file with all that an edit does not concern folded away, so that only the rest is parsed in full.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text;

/// A smaller map is left as it is.
const LARGE: usize = 64 << 10;
/// The value that stands for each folded stretch.
const FOLD: &str = r#""\u0000folded""#;

/// A key that must stay in sight.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'k> {
    pub key: &'k [String],
    /// Whether all that lies under it must too.
    pub is_whole: bool,
}

pub(crate) struct Outline<'t> {
    pub text: String,
    folded: Vec<&'t str>,
}

impl<'t> Outline<'t> {
    /// `None` if the text is small, or is not a strict JSON map.
    pub(crate) fn of(text: &'t str, wanted: Vec<Wanted>) -> Option<Self> {
        let (mut ranges, body) =
            (Vec::new(), Some(text::split_bom(text).1).filter(|body| body.len() > LARGE)?);
        find_folds(text, body, wanted, &mut ranges)?;
        let folded: Vec<_> = ranges.iter().map(|range| &text[range.clone()]).collect();
        let text = text::spliced(
            text,
            ranges.into_iter().map(|range| text::Splice::replace(range, FOLD)).collect(),
        )?;
        (text.matches(FOLD).count() == folded.len()).then_some(Self { text, folded })
    }

    /// An edited outline as the whole file. `None` if the edit has touched a fold.
    pub(crate) fn unfold(&self, edited: &str) -> Option<String> {
        let between: Vec<_> = edited.split(FOLD).collect();
        let pieces =
            between.iter().zip(self.folded.iter().chain(&[""])).flat_map(|(kept, folded)| [*kept, folded]);
        (between.len() == self.folded.len() + 1).then(|| pieces.collect::<Vec<_>>().concat())
    }
}

/// Adds the ranges of `text` to fold inside `map`, which is a part of it.
fn find_folds(text: &str, map: &str, wanted: Vec<Wanted>, ranges: &mut Vec<Range<usize>>) -> Option<()> {
    let mut below: HashMap<&str, Vec<Wanted>> = HashMap::new();
    for Wanted { key, is_whole } in wanted {
        match key.split_first() {
            Some((name, key)) => below.entry(name).or_default().push(Wanted { key, is_whole }),
            None if is_whole => return Some(()),
            None => {}
        }
    }
    let mut reader = serde_json::Deserializer::from_str(map);
    let entries = reader.deserialize_map(Entries).and_then(|entries| reader.end().map(|()| entries)).ok()?;
    let span = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + value.get().len()
    };
    for run in entries.chunk_by(|(a, _), (b, _)| [a, b].iter().all(|name| !below.contains_key(name.as_str())))
    {
        let ((name, last), earlier) = run.split_last()?;
        match below.get(name.as_str()) {
            Some(wanted) if last.get().len() > LARGE && last.get().starts_with('{') => {
                find_folds(text, last.get(), wanted.clone(), ranges)?
            }
            Some(_) => {}
            // The names at both ends of a run stay, since an edit beside it goes by them.
            None => {
                let ends = earlier.first().zip(earlier.last());
                ranges.extend(ends.map(|((_, first), (_, last))| span(first).start..span(last).end));
                ranges.push(span(last));
            }
        }
    }
    Some(())
}

/// Reads a map's entries in order, repeated names included, and leaves their values as text.
struct Entries;

impl<'t> Visitor<'t> for Entries {
    type Value = Vec<(String, &'t RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
