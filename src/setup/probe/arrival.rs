//! Counts how often a text is in a request.
//!
//! Clients indent and wrap what they load, drop comments, and put imports between its lines. So each line
//! is looked for by itself, by its words alone.

use memchr::memmem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    Once,
    /// Or more often.
    Twice,
    /// Wholly or in part.
    Missing,
    /// Once, but from a file that an apply would change.
    Stale,
    /// The client loads it later, so the first request cannot show it.
    OnDemand,
}

impl Arrival {
    pub(super) fn of(times: usize) -> Self {
        match times {
            0 => Self::Missing,
            1 => Self::Once,
            _ => Self::Twice,
        }
    }

    pub fn is_gap(self) -> bool {
        matches!(self, Self::Twice | Self::Missing | Self::Stale)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Twice => "twice",
            Self::Missing => "missing",
            Self::Stale => "stale",
            Self::OnDemand => "on-demand",
        }
    }
}

pub(super) struct Tally {
    request: String,
    /// All that should arrive. Words that two items share must arrive twice.
    declared: String,
}

impl Tally {
    /// How often one line is in the request.
    pub fn times(&self, line: &str) -> usize {
        occurrences(&self.request, &words(line))
    }

    pub fn new<'a>(request: &str, declared: impl Iterator<Item = &'a str>) -> Self {
        let declared = declared.flat_map(lines).map(words).collect::<Vec<_>>().join(" ");
        Self { request: words(request), declared }
    }

    /// How one of the declared texts arrived, and what is missing if only some of it is.
    /// `None` for a text with no words, whose arrival cannot be seen.
    pub fn judge(&self, text: &str) -> Option<(Arrival, Option<String>)> {
        // By weight, since a short line may be in the client's own prompt too.
        let (mut doubled, mut single, mut absent) = (0, 0, Vec::new());
        for line in lines(text) {
            for phrase in phrases(line) {
                let times = occurrences(&self.request, &phrase);
                if times == 0 {
                    absent.push(line);
                    break;
                }
                let is_doubled = times > 1 && times >= 2 * occurrences(&self.declared, &phrase);
                *(if is_doubled { &mut doubled } else { &mut single }) += phrase.len();
            }
        }
        match absent.first() {
            None if doubled + single == 0 => None,
            None => Some((if doubled > single { Arrival::Twice } else { Arrival::Once }, None)),
            Some(_) if absent.len() == lines(text).count() => Some((Arrival::Missing, None)),
            Some(first) => {
                let (absent, all) = (absent.len(), lines(text).count());
                let detail = format!("{absent} of its {all} lines did not arrive, the first being: {first}");
                Some((Arrival::Missing, Some(detail)))
            }
        }
    }
}

fn words(text: &str) -> String {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A line's words, cut after each path: Copilot puts an import's text there, in mid-sentence.
fn phrases(line: &str) -> Vec<String> {
    let is_path = |token: &&str| token.trim_matches(|c: char| !c.is_alphanumeric()).contains(['.', '/']);
    let tokens: Vec<_> = line.split_whitespace().collect();
    tokens.split_inclusive(is_path).map(|run| words(&run.join(" "))).filter(|run| !run.is_empty()).collect()
}

/// The lines that hold a word, outside HTML comments.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split("<!--").enumerate().map(|(index, piece)| match piece.split_once("-->") {
        Some((_, after)) if index > 0 => after,
        _ => piece,
    });
    pieces.flat_map(str::lines).map(str::trim).filter(|line| line.contains(char::is_alphanumeric))
}

/// Counts `phrase` in `words`. Matches inside a longer word do not count.
fn occurrences(words: &str, phrase: &str) -> usize {
    let stands_alone = |at: &usize| {
        let (before, after) = (&words[..*at], &words[at + phrase.len()..]);
        (before.is_empty() || before.ends_with(' ')) && (after.is_empty() || after.starts_with(' '))
    };
    memmem::find_iter(words.as_bytes(), phrase).filter(stands_alone).count()
}

#[cfg(test)]
mod tests {
    use super::Arrival::{Missing, Once, Twice};
    use super::*;

    #[test]
    fn arrivals() {
        // What is declared (the first is judged), the request, the verdict.
        let cases: &[(&[&str], &str, Arrival)] = &[
            (&["Use tabs.\n\nBe kind.\n"], "<rules>Use tabs.\r\n  Be kind.</rules>", Once),
            (&["Use tabs."], "Use tabs.\nUse tabs.", Twice),
            (&["Use tabs."], "", Missing),
            (&["Use tabs"], "Use tabstops", Missing),
            (&["Use tabs.\nBe kind."], "Use tabs.", Missing),
            (&["Use tabs.\nBe kind."], "Use tabs.\nAn import.\nBe kind.", Once),
            (&["Use tabs.", "Use tabs."], "Use tabs. Use tabs.", Once),
            (&["# Tools\nAlways run the linter."], "# Tools\nBash\n# Tools\nAlways run the linter.", Once),
            (
                &["Always run the linter.\nNew."],
                "Always run the linter.\nAlways run the linter.\nNew.",
                Twice,
            ),
            (&["One <!-- a\nnote --> two"], "One two", Once),
            (&["See docs/a.md for more"], "See @docs/a.md for more", Once),
            (&["See a.md for more"], "See @a.md\n<import>Its text.</import> for more", Once),
            (&["Ask @alice first"], "Ask `@alice` first", Once),
            (&["Ask @alice first"], "Ask `@alice` last", Missing),
            (&["Größe zählt"], "«Größe zählt»", Once),
        ];
        for (declared, request, expected) in cases {
            let (arrival, _) = Tally::new(request, declared.iter().copied()).judge(declared[0]).unwrap();
            assert_eq!(arrival, *expected, "{declared:?} in {request:?}");
        }
    }

    #[test]
    fn a_cut_text_says_where_it_stops() {
        let text = "first\nsecond\nthird\n";
        let (_, detail) = Tally::new("first", [text].into_iter()).judge(text).unwrap();
        assert_eq!(detail.unwrap(), "2 of its 3 lines did not arrive, the first being: second");
    }
}
