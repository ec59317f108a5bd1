//! Cuts a stream of JSON into records, in bounded memory however long a record is.

use std::io::{self, BufRead, Read};
use std::ops::ControlFlow;

use serde_json::Value;

/// A line up to this size is parsed as it is.
const PLAIN_BYTES: usize = 256 << 10;
/// How much of a text a longer record keeps. Even in six-byte escapes, that is more than a brief looks at.
const TEXT_BYTES: usize = 128 << 10;
/// Once a record has grown to this size, it loses its further long texts whole.
const CROWDED_BYTES: usize = 1 << 20;
const SHORT_TEXT_BYTES: usize = 512;
const MOST_BYTES: usize = 2 << 20;

pub(super) enum Item {
    Json(Value),
    NotJson,
    /// The stream ends inside it.
    CutOff,
    TooLarge,
}

/// A record is parsed only if the visitor calls for it.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(&dyn Fn() -> Item) -> ControlFlow<()>;

/// A record with its long texts shortened.
#[derive(Default)]
struct Shortened {
    bytes: Vec<u8>,
    /// Where the text starts that is being read, if one is.
    text_start: Option<usize>,
    is_after_backslash: bool,
    digits_to_come: u8,
    is_skipping: bool,
    is_too_large: bool,
}

impl Shortened {
    fn push(&mut self, byte: u8) {
        if let Some(start) = self.text_start {
            let is_escaped = std::mem::take(&mut self.is_after_backslash);
            if is_escaped {
                self.digits_to_come = if byte == b'u' { 4 } else { 0 };
            } else if byte == b'"' {
                (self.text_start, self.is_skipping, self.digits_to_come) = (None, false, 0);
            } else if self.digits_to_come > 0 {
                self.digits_to_come -= 1;
            } else {
                self.is_after_backslash = byte == b'\\';
                let length = self.bytes.len() - start;
                if start > CROWDED_BYTES && length > SHORT_TEXT_BYTES {
                    // A short rest could end in half a secret, which the scanner would not know.
                    self.bytes.truncate(start);
                    self.is_skipping = true;
                }
                self.is_skipping |= length > TEXT_BYTES;
            }
        } else if byte == b'"' {
            self.text_start = Some((self.bytes.len() + 1).min(MOST_BYTES));
        }
        if self.bytes.len() == MOST_BYTES {
            self.is_too_large = true;
        } else if !self.is_skipping {
            self.bytes.push(byte);
        }
    }

    fn finish(&self, is_whole: bool) -> Item {
        if self.is_too_large { Item::TooLarge } else { parse(&self.bytes, is_whole) }
    }
}

/// One record that is in memory already.
pub(super) fn of_bytes(bytes: &[u8]) -> Item {
    if bytes.len() <= PLAIN_BYTES {
        return parse(bytes, true);
    }
    let mut record = Shortened::default();
    bytes.iter().for_each(|byte| record.push(*byte));
    record.finish(true)
}

/// A record in each line that is not blank.
pub(super) fn of_lines(mut stream: impl BufRead, visit: Visitor) -> io::Result<()> {
    let mut line = Vec::new();
    let mut next_piece = |line: &mut Vec<u8>| {
        line.clear();
        stream.by_ref().take(PLAIN_BYTES as u64).read_until(b'\n', line).map(|length| length > 0)
    };
    while next_piece(&mut line)? {
        let flow = if line.len() < PLAIN_BYTES || line.ends_with(b"\n") {
            if line.trim_ascii().is_empty() {
                continue;
            }
            visit(&|| parse(&line, line.ends_with(b"\n")))
        } else {
            let mut record = Shortened::default();
            loop {
                line.iter().for_each(|byte| record.push(*byte));
                if line.ends_with(b"\n") || !next_piece(&mut line)? {
                    break visit(&|| record.finish(line.ends_with(b"\n")));
                }
            }
        };
        if flow.is_break() {
            break;
        }
    }
    Ok(())
}

/// The stream is one object. What comes before its list is a record, and so is each object in that list.
pub(super) fn of_list(stream: impl BufRead, visit: Visitor) -> io::Result<()> {
    let (mut rest, mut member) = (Shortened::default(), None::<Shortened>);
    let (mut depth, mut is_in_list, mut has_list) = (0_usize, false, false);
    for byte in stream.bytes() {
        let byte = byte?;
        if member.as_ref().unwrap_or(&rest).text_start.is_none() {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ if byte.is_ascii_whitespace() => continue,
                _ => {}
            }
            is_in_list = depth > 1 && (is_in_list || (depth, byte) == (2, b'['));
            match (is_in_list, depth, byte) {
                (true, 2, b'[') if !has_list => {
                    has_list = true;
                    if visit(&|| parse(&[&rest.bytes[..], b"[]}"].concat(), true)).is_break() {
                        return Ok(());
                    }
                }
                (true, 3, b'{') => member = Some(Shortened::default()),
                (true, 2, b',') => continue,
                (true, 2, b'}') => {
                    let mut whole = member.take().unwrap_or_default();
                    whole.push(byte);
                    if visit(&|| whole.finish(true)).is_break() {
                        return Ok(());
                    }
                    continue;
                }
                _ => {}
            }
        }
        member.as_mut().unwrap_or(&mut rest).push(byte);
    }
    if depth > 0 || !(has_list || rest.bytes.is_empty()) {
        let _ = visit(&|| rest.finish(depth == 0));
    }
    Ok(())
}

fn parse(bytes: &[u8], is_whole: bool) -> Item {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mended = || serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(bytes)));
    serde_json::from_slice(bytes)
        .or_else(|_| mended())
        .map_or(if is_whole { Item::NotJson } else { Item::CutOff }, Item::Json)
}

/// JavaScript writes half a pair where it has cut a text inside an emoji.
fn without_lone_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    while let Some(at) = json.find('\\') {
        let (before, escape) = json.split_at(at);
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
            (Some(0xd800..0xe000), _) => (6, Some("\u{fffd}")),
            _ => (if escape.starts_with(r"\\") { 2 } else { 1 }, None),
        };
        mended.extend([before, replacement.unwrap_or(&escape[..length])]);
        json = &escape[length..];
    }
    mended + json
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn items(read: fn(&[u8], Visitor) -> io::Result<()>, text: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut note = |item: &dyn Fn() -> Item| {
            items.push(match item() {
                Item::Json(value) => value,
                Item::NotJson => "not JSON".into(),
                Item::CutOff => "cut off".into(),
                Item::TooLarge => "too large".into(),
            });
            ControlFlow::Continue(())
        };
        read(text.as_bytes(), &mut note).unwrap();
        items
    }

    fn lines(text: &str) -> Vec<Value> {
        items(|bytes, visit| of_lines(bytes, visit), text)
    }

    #[test]
    fn a_long_text_is_cut_between_escapes_and_the_rest_of_its_record_is_kept() {
        for (shift, filler) in
            (0..7).flat_map(|shift| [r"\ud83d\ude00", r#"\\\""#, "é€"].map(|filler| (shift, filler)))
        {
            let text = "x".repeat(shift) + &filler.repeat(PLAIN_BYTES / filler.len() + 1);
            let read = lines(&format!("{{\"a\": \"{text}\", \"b\": 1}}\n[2]\n"));
            let kept = read[0]["a"].as_str().unwrap().len();
            assert!((TEXT_BYTES / 6..TEXT_BYTES + 12).contains(&kept), "{kept}");
            assert_eq!((&read[0]["b"], &read[1]), (&json!(1), &json!([2])));
        }
    }

    #[test]
    fn each_kind_of_damage_is_told_apart() {
        let crowd = format!("[{}0]", "0,".repeat(MOST_BYTES));
        let text = format!("\u{feff}[1]\r\n\r\n{{oops\n{crowd}\n[\"\\ud83d\"]\n{{\"a\": \"b");
        assert_eq!(
            lines(&text),
            [json!([1]), "not JSON".into(), "too large".into(), json!(["\u{fffd}"]), "cut off".into()]
        );
    }

    #[test]
    fn a_list_is_read_member_by_member() {
        let list = |text| items(|bytes, visit| of_list(bytes, visit), text);
        let text =
            r#"{"version": 1, "o": {"p": [{}]}, "messages": [{"a": "} ] \""}, {"b": [{"c": 1}]}], "z": 2}"#;
        let head = json!({"version": 1, "o": {"p": [{}]}, "messages": []});
        assert_eq!(list(text), [head, json!({"a": "} ] \""}), json!({"b": [{"c": 1}]})]);
        assert_eq!(list(r#"{"messages": [{"a": 1}, {"b"#)[1..], [json!({"a": 1}), "cut off".into()]);
    }
}
