//! Secrets whose name is a field of its own, as in `name: API_KEY` with `value: …` on the next line.

use std::ops::Range;

use super::names::{LABELS, is_secret_key};

/// The fields that hold what a label names. `string` is a property list's.
const VALUES: [&str; 3] = ["value", "string", "default"];
/// Other fields may stand between the two, up to this many lines of them.
const MOST_LINES_APART: usize = 3;
const LONGEST_GAP: usize = 400;

/// A `name: text`, `name="text"` or `<name>text</name>`.
struct Field<'t> {
    name: &'t str,
    start: usize,
    text: Range<usize>,
    is_element: bool,
}

/// The values of such pairs, and the content of elements such as `<token>`. Each is within one line.
pub(super) fn values(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut last) = (Vec::new(), None::<Field>);
    let is_among =
        |names: &[&str], field: &Field| names.iter().any(|name| name.eq_ignore_ascii_case(field.name));
    for field in fields(text) {
        if !is_among(&LABELS, &field) && !is_among(&VALUES, &field) {
            found.push(field.text);
            continue;
        }
        let pair = last.take().filter(|last| is_same_item(text, last, &field));
        let pair =
            pair.as_ref().and_then(|last| match (is_among(&LABELS, last), is_among(&LABELS, &field)) {
                (true, false) => Some((last, &field)),
                // In a property list, the value before a key is another key's.
                (false, true) if !field.is_element => Some((&field, last)),
                _ => None,
            });
        match pair {
            Some((label, value)) => {
                found.extend(is_secret_key(&text[label.text.clone()]).then(|| value.text.clone()));
            }
            None => last = Some(field),
        }
    }
    found
}

fn is_same_item(text: &str, first: &Field, second: &Field) -> bool {
    let gap = text.get(first.text.end..second.start).filter(|gap| gap.len() <= LONGEST_GAP);
    gap.is_some_and(|gap| {
        // A diff's sign may precede the dash of a list.
        let starts_item = |line: &str| {
            line.trim_start().starts_with("[[")
                || line.get(1..).unwrap_or_default().trim_start().starts_with("- ")
                || (line.starts_with("- ") && !line.starts_with("-  "))
        };
        let lines: Vec<_> = gap.split('\n').skip(1).collect();
        !gap.contains('}')
            && !gap.contains("/>")
            && lines.len() <= MOST_LINES_APART
            && !lines.into_iter().any(starts_item)
    })
}

/// The labels, the values and the secret-like elements, in order.
fn fields(text: &str) -> impl Iterator<Item = Field<'_>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + text[at..].find(is_name)?;
            at = text[start..].find(|c| !is_name(c)).map_or(text.len(), |length| start + length);
            let name = &text[start..at];
            let is_element = text[..start].ends_with('<') && text[at..].starts_with('>');
            let is_known = LABELS.iter().chain(&VALUES).any(|known| known.eq_ignore_ascii_case(name));
            let content = match is_element {
                true if is_known || is_secret_key(name) => element(text, at + ">".len(), name),
                false if is_known => assigned(text, at),
                _ => None,
            };
            if let Some(content) = content {
                at = content.end;
                return Some(Field { name, start, text: content, is_element });
            }
        }
    })
}

fn element(text: &str, from: usize, name: &str) -> Option<Range<usize>> {
    let (content, rest) = text[from..].split_once('<')?;
    let start = from + content.len() - content.trim_start().len();
    let is_closed = rest.strip_prefix('/').is_some_and(|rest| rest.starts_with(name));
    (is_closed && !content.trim().contains('\n')).then(|| start..start + content.trim().len())
}

fn assigned(text: &str, from: usize) -> Option<Range<usize>> {
    let rest = text[from..].trim_start_matches(['"', '\'', ' ']).strip_prefix([':', '='])?;
    let rest = rest.trim_start_matches([' ', '\t']);
    let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
    let rest = &rest[usize::from(quote.is_some())..];
    let mut is_escaped = false;
    let length = rest.find(|c| {
        let is_end = quote.map_or(",}".contains(c), |quote| c == quote && !is_escaped);
        is_escaped = c == '\\' && !is_escaped;
        is_end || c == '\n'
    });
    let start = text.len() - rest.len();
    let content = rest[..length.unwrap_or(rest.len())].trim_end();
    let opens_more = quote.is_none() && content.starts_with(['{', '[', '|', '>']);
    (!opens_more).then(|| start..start + content.len())
}
