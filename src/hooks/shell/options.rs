//! Splits arguments the way getopt would.

use super::Word;

/// Whether `word` is in a space-separated list, the form that the guards' tables use.
pub(in crate::hooks) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

pub(in crate::hooks) struct Args<'a> {
    /// `-rn` is two entries.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a Word>,
}

impl<'a> Args<'a> {
    /// `valued` lists the options that take a value.
    pub fn parse(words: &'a [Word], valued: &str) -> Self {
        let mut all = Self { options: Vec::new(), operands: Vec::new() };
        let mut rest = words;
        loop {
            let (leading, after) = Self::leading(rest, valued);
            all.options.extend(leading.options);
            let ended = rest[..rest.len() - after.len()].last().is_some_and(|word| word.text == "--");
            match after.split_first() {
                Some((operand, more)) if !ended => {
                    all.operands.push(operand);
                    rest = more;
                }
                _ => {
                    all.operands.extend(after);
                    return all;
                }
            }
        }
    }

    /// The options before the first operand, and everything from that operand on.
    pub fn leading(words: &'a [Word], valued: &str) -> (Self, &'a [Word]) {
        let mut options = Vec::new();
        let mut rest = words.iter();
        let is_option = |word: &Word| word.text.len() > 1 && word.text.starts_with('-');
        while let Some(word) = rest.as_slice().first().filter(|word| is_option(word)) {
            rest.next();
            let text = word.text.as_str();
            let mut next = || rest.next().map(|value| value.text.as_str());
            if text == "--" {
                break;
            } else if listed(valued, text) {
                options.push((text.to_owned(), next()));
            } else if text.starts_with("--") {
                let (name, value) =
                    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
                options.push((name.to_owned(), value));
            } else {
                for (at, letter) in text.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if listed(valued, &name) {
                        let attached = &text[at + letter.len_utf8()..];
                        options.push((name, if attached.is_empty() { next() } else { Some(attached) }));
                        break;
                    }
                    options.push((name, None));
                }
            }
        }
        (Self { options, operands: Vec::new() }, rest.as_slice())
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| listed(names, name))
    }

    pub fn count(&self, names: &str) -> usize {
        self.options.iter().filter(|(name, _)| listed(names, name)).count()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| listed(names, name)).filter_map(|(_, value)| *value)
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().map(|word| word.text.as_str())
    }
}
