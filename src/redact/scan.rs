//! Finds secrets in text of any syntax, whole or cut into a diff's hunks, without parsing it.

use std::ops::Range;

use super::names::{is_secret_collection, is_secret_flag, is_secret_key};
use super::{positional, shapes};

const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    /// Worth masking.
    Possible,
    /// A secret, if this is a setting and not prose or code.
    Likely,
    Certain,
}

pub(super) struct Found {
    /// Never empty, and within one line.
    pub range: Range<usize>,
    pub line: usize,
    pub confidence: Confidence,
}

/// A secret that an earlier line announced.
#[derive(Clone, Copy, Default)]
enum Announced {
    #[default]
    Nothing,
    /// By a flag that ended its line.
    Argument,
    /// By `key: |` or `key = [` at this indentation.
    Indented(usize),
    /// By an opening triple quote.
    Until(&'static str),
    PrivateKey,
}

/// The secrets in `text`, ordered by line. They may overlap.
pub(super) fn secrets(text: &str) -> Vec<Found> {
    let mut scan = Scan::default();
    for line in text.split_inclusive('\n') {
        scan.number += 1;
        scan.line = line.trim_end();
        scan.continuation();
        scan.private_key();
        scan.url_credentials();
        scan.positional();
        scan.tokens();
        scan.named_values();
        scan.offset += line.len();
    }
    scan.found
}

#[derive(Default)]
struct Scan<'t> {
    line: &'t str,
    number: usize,
    offset: usize,
    announced: Announced,
    found: Vec<Found>,
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

impl Scan<'_> {
    fn report(&mut self, range: Range<usize>, confidence: Confidence) {
        if !range.is_empty() {
            let range = self.offset + range.start..self.offset + range.end;
            self.found.push(Found { range, line: self.number, confidence });
        }
    }

    /// Reports a value that its context calls a secret, unless it only refers to one.
    fn report_value(&mut self, range: Range<usize>) {
        if let Some(literal) = shapes::literal_part(&self.line[range.clone()]) {
            let range = range.start + literal..range.end;
            let is_random = shapes::is_random(&self.line[range.clone()]);
            self.report(range, if is_random { Confidence::Certain } else { Confidence::Possible });
        }
    }

    fn skip(&self, at: usize, skipped: &[char]) -> usize {
        self.line.len() - self.line[at..].trim_start_matches(skipped).len()
    }

    fn until(&self, at: usize, is_end: impl Fn(char) -> bool) -> usize {
        self.line[at..].find(is_end).map_or(self.line.len(), |length| at + length)
    }

    /// Where the line's content starts, after indentation, a diff's sign and a list's dash.
    fn margin(&self) -> usize {
        let at = self.skip(usize::from(self.line.starts_with(['+', '-'])), &[' ', '\t']);
        if self.line[at..].starts_with("- ") { at + 2 } else { at }
    }

    fn continuation(&mut self) {
        let (line, margin) = (self.line, self.margin());
        let content = &line[margin..];
        match std::mem::take(&mut self.announced) {
            Announced::Argument if !content.trim_start_matches(QUOTES).starts_with(['-', ']']) => {
                self.value(margin, false);
            }
            Announced::Indented(outer) if margin > outer || content.is_empty() => {
                self.value(margin, true);
                self.announced = Announced::Indented(outer);
            }
            Announced::Until(quotes) => {
                let end = content.find(quotes);
                self.report_value(margin..end.map_or(line.len(), |end| margin + end));
                if end.is_none() {
                    self.announced = Announced::Until(quotes);
                }
            }
            Announced::PrivateKey
                if !line.contains("-----END") && !content.replace(": ", ":").contains(' ') =>
            {
                self.report_key_material(margin..line.len());
                self.announced = Announced::PrivateKey;
            }
            // A hunk may start in the middle of a key.
            _ if shapes::is_key_material(content) => self.report(margin..line.len(), Confidence::Possible),
            _ => {}
        }
    }

    fn report_key_material(&mut self, range: Range<usize>) {
        let body = &self.line[range.clone()];
        let is_real =
            body.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).any(|run| run.len() >= 40);
        self.report(range, if is_real { Confidence::Certain } else { Confidence::Possible });
    }

    fn private_key(&mut self) {
        let line = self.line;
        let mut from = 0;
        while let Some(begin) = line[from..].find("-----BEGIN ") {
            let label = from + begin + "-----BEGIN ".len();
            let Some(length) = line[label..].find("-----") else {
                return;
            };
            from = label + length + "-----".len();
            if !line[label..from].contains("PRIVATE KEY") {
                continue;
            }
            if from == line.len() {
                self.announced = Announced::PrivateKey;
            }
            let end = line[from..]
                .find("-----END")
                .map_or_else(|| self.until(from, |c| QUOTES.contains(&c)), |end| from + end);
            self.report_key_material(from..end);
            from = end;
        }
    }

    fn url_credentials(&mut self) {
        let line = self.line;
        for (scheme_end, _) in line.match_indices("://") {
            let start = scheme_end + "://".len();
            let authority = &line[start..self.until(start, |c| c.is_whitespace() || "/\"'`".contains(c))];
            let Some((credentials, _)) = authority.rsplit_once('@') else {
                continue;
            };
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            if shapes::is_random(user) {
                self.report(start..start + user.len(), Confidence::Likely);
            }
            if shapes::literal_part(password).is_some() {
                let is_strong = password.len() >= 8 && password.contains(|c: char| c.is_ascii_digit());
                let confidence = match shapes::is_plausible(password) {
                    true if is_strong => Confidence::Certain,
                    true => Confidence::Likely,
                    false => Confidence::Possible,
                };
                self.report(start + user.len() + 1..start + credentials.len(), confidence);
            }
        }
    }

    fn positional(&mut self) {
        let margin = self.margin();
        for found in positional::passwords(&self.line[margin..]) {
            self.report_value(margin + found.start..margin + found.end);
        }
    }

    fn tokens(&mut self) {
        let bytes = self.line.as_bytes();
        let mut at = 0;
        while at < bytes.len() {
            let starts_word =
                at == 0 || !bytes[at - 1].is_ascii_alphanumeric() || bytes[..at].ends_with(b"\\n");
            let token = (starts_word && bytes[at].is_ascii_alphabetic())
                .then(|| shapes::token_length(&self.line[at..]))
                .flatten();
            if let Some(length) = token {
                let is_placeholder = shapes::is_placeholder(&self.line[at..at + length]);
                self.report(
                    at..at + length,
                    if is_placeholder { Confidence::Possible } else { Confidence::Certain },
                );
            }
            at += token.unwrap_or(1);
        }
    }

    fn named_values(&mut self) {
        let margin = self.margin();
        let mut at = 0;
        while at < self.line.len() {
            let start = self.until(at, is_name_char);
            let end = self.until(start, |c| !is_name_char(c));
            let is_referred_to = self.line[..start].ends_with("${") || self.line[..start].ends_with('$');
            at = if is_referred_to { end } else { self.after_name(start..end, margin).unwrap_or(end) };
        }
    }

    /// Reports the value that follows a secret-like name, and says where to go on.
    fn after_name(&mut self, name: Range<usize>, margin: usize) -> Option<usize> {
        let (line, word) = (self.line, &self.line[name.clone()]);
        let closed = self.skip(name.end, &['\\', '"', '\'', ']']);
        let next = self.skip(closed, &[' ', '\t']);
        let rest = &line[next..];
        let is_quoted = closed > name.end && line[..name.start].ends_with(QUOTES);
        if rest.starts_with([':', '=']) && !["::", "==", "://"].iter().any(|other| rest.starts_with(other)) {
            if !is_secret_key(word) {
                return None;
            }
            let sign = if rest.starts_with(":=") || rest.starts_with("=>") { 2 } else { 1 };
            let is_spaced = line[next + sign..].starts_with(' ');
            let before = line.get(margin..name.start).unwrap_or("");
            let is_setting = before.is_empty() && (is_spaced || word.contains(char::is_lowercase));
            let is_header = is_spaced && !is_quoted && before.ends_with(QUOTES);
            return Some(self.value(self.skip(next + sign, &[' ', '\t']), is_setting || is_header));
        }
        if word.starts_with("--") && is_secret_flag(word) {
            let argument = self.skip(next, &[',', ' ', '\t']);
            if matches!(&line[argument..], "" | "\\") {
                self.announced = Announced::Argument;
                return None;
            }
            let is_argument =
                argument > closed && !line[argument..].trim_start_matches(QUOTES).starts_with('-');
            return is_argument.then(|| self.value(argument, false));
        }
        // KDL, fish's `set -x NAME value` and netrc part a name from its value by a space alone.
        let is_pair = next > closed
            && (rest.starts_with(['"', '\''])
                || rest.starts_with("#\"")
                || ["set ", "setenv ", "machine "].iter().any(|start| line[margin..].starts_with(start)));
        if !is_pair || !(is_secret_key(word) || (is_quoted && is_secret_collection(word))) {
            return None;
        }
        // In `set "apiKeys" "openai" "…"` the value is the last of several.
        let mut end = self.value(next, false);
        while is_quoted && let Some(further) = self.quoted_value(self.skip(end, &[' '])) {
            end = further;
        }
        Some(end)
    }

    /// Reports the value that starts at `at`, and says where it ends.
    fn value(&mut self, at: usize, may_hold_spaces: bool) -> usize {
        let rest = &self.line[at..];
        if let Some(quotes) = ["\"\"\"", "'''"].into_iter().find(|quotes| rest.starts_with(quotes)) {
            let start = at + quotes.len();
            let end = self.line[start..].find(quotes).map(|length| start + length);
            if end.is_none() {
                self.announced = Announced::Until(quotes);
            }
            self.report_value(start..end.unwrap_or(self.line.len()));
            return end.unwrap_or(self.line.len());
        }
        if matches!(rest, "[" | "|" | "|-" | "|+" | ">" | ">-") {
            self.announced = Announced::Indented(self.margin());
            return self.line.len();
        }
        if rest.starts_with('[') {
            let mut next = self.skip(at + 1, &[' ']);
            while let Some(end) = self.quoted_value(next) {
                next = self.skip(end, &[',', ' ']);
            }
            return next;
        }
        if rest.starts_with('{') {
            return at;
        }
        self.quoted_value(at).unwrap_or_else(|| self.bare_value(at, may_hold_spaces))
    }

    fn quoted_value(&mut self, at: usize) -> Option<usize> {
        let rest = &self.line[at..];
        let (open, close) = [("\"", "\""), ("'", "'"), ("\\\"", "\\\""), ("#\"", "\"#")]
            .into_iter()
            .find(|(open, _)| rest.starts_with(open))?;
        let start = at + open.len();
        let mut chars = self.line[start..].char_indices();
        while let Some((length, c)) = chars.next() {
            if self.line[start + length..].starts_with(close) {
                self.report_value(start..start + length);
                return Some(start + length + close.len());
            }
            if c == '\\' && open == "\"" {
                chars.next();
            }
        }
        // With no closing quote after it, `"TOKEN=", ` is the end of a string and not a value.
        if !self.line[start..].starts_with([',', ']', ')']) {
            self.report_value(start..self.line.len());
        }
        Some(self.line.len())
    }

    fn bare_value(&mut self, at: usize, may_hold_spaces: bool) -> usize {
        let line = self.line;
        let Some(literal) = shapes::literal_part(&line[at..]) else {
            return at;
        };
        let opening = line[..at]
            .rfind(QUOTES)
            .filter(|&quote| line[..=quote].matches(&line[quote..=quote]).count() % 2 == 1);
        let closing = opening.map(|quote| char::from(line.as_bytes()[quote]));
        let is_in_url = line[..at].rsplit(' ').next().is_some_and(|word| word.contains('?'));
        let end = self.until(at + literal, |c| {
            Some(c) == closing || (c == '&' && is_in_url) || (c.is_whitespace() && !may_hold_spaces)
        });
        let value = &line[at..end];
        let value =
            value.split_once(" #").map_or(value, |(value, _)| value).trim_end_matches([',', ';', '\\', ' ']);
        self.report_value(at..at + value.len());
        end
    }
}
