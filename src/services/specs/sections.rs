//! The title, the goal and the items in the Markdown of a spec.

use crate::base::style::one_line;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, HeadingLevel, Parser, Tag, TagEnd};

/// One thing that must hold.
pub(crate) struct Item {
    /// On one line, without its box and its command.
    pub text: String,
    /// A shell line that succeeds if it holds.
    pub command: Option<String>,
    pub is_ticked: bool,
    /// What is inside its box. Empty if it has none.
    pub(super) mark: Range<usize>,
    pub(super) span: Range<usize>,
    doubt: Option<Doubt>,
}

/// What a spec has that could be meant in two ways, and how to settle it.
type Doubt = (&'static str, &'static str);

const LOOSE_BOX: Doubt =
    ("a box that is no item of its list", "start the line with `- [ ] `, as far in as the others");
const NO_WORDS: Doubt =
    ("an item that does not start with plain words", "start it with `- [ ] ` and what must hold");
const TWO_COMMANDS: Doubt =
    ("an item with two commands", "join them with `&&`, or drop the colon before what is no command");
const IN_BRACKETS: Doubt = (
    "an item that ends with code in brackets, which would not be run",
    "put a command after a colon, with no brackets; move other code into the sentence",
);
const IN_BLOCK: Doubt = (
    "an item with a block of code under it, which would not be run",
    "put a command on the item's line, after a colon; mark any other block as ```text",
);
/// What a block of commands may be marked as.
const SHELLS: [&str; 8] = ["", "sh", "bash", "zsh", "shell", "console", "shell-session", "terminal"];

#[derive(Default)]
pub(super) struct Sections {
    pub title: Option<String>,
    /// `None` if there is no such heading.
    pub goal: Option<String>,
    /// `None` if there is no such heading.
    pub items: Option<Vec<Item>>,
    /// The lines that start with an open box and are no item, each with whether it is under `Done when`.
    pub loose_boxes: Vec<(Range<usize>, bool)>,
    /// The first entry of the list that says something and cannot be read as an item.
    pub unread: Option<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Goal,
    DoneWhen,
}

type Placed<'t> = (Event<'t>, Range<usize>);

fn events_of(text: &str, part: Range<usize>) -> Vec<Placed<'_>> {
    let start = part.start;
    let events = Parser::new(&text[part]).into_offset_iter();
    events.map(|(event, span)| (event, start + span.start..start + span.end)).collect()
}

/// Without the comments and spaces that it starts with.
fn past_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|inside| inside.split_once("-->")) {
        rest = after.trim_start();
    }
    rest
}

fn past_bullet(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+•.)>".contains(c))
}

/// The words of the heading or paragraph whose events these start with.
fn heading(events: &[Placed]) -> String {
    let inside = events
        .iter()
        .take_while(|(event, _)| !matches!(event, Event::End(TagEnd::Heading(_) | TagEnd::Paragraph)));
    let words = inside.filter_map(|(event, _)| match event {
        Event::Text(words) | Event::Code(words) => Some(&**words),
        _ => None,
    });
    one_line(&words.collect::<String>())
}

impl Section {
    /// A number, a colon or a sign around the words makes no difference.
    fn named(words: &str) -> Option<Self> {
        match words.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().as_str() {
            "goal" | "goals" => Some(Self::Goal),
            "done when" => Some(Self::DoneWhen),
            _ => None,
        }
    }
}

/// The lines of a block that start with an open box, after any bullet, number or comment, from that box on.
fn open_boxes(text: &str, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = block.start;
    text[block].split_inclusive('\n').filter_map(move |line| {
        at += line.len();
        let rest = past_bullet(past_comments(past_bullet(line)));
        let after = rest.strip_prefix('[')?.trim_start().strip_prefix(']')?;
        (!after.starts_with('(')).then(|| at - rest.len()..at - rest.len() + rest.trim_end().len())
    })
}

impl Sections {
    /// What could let a spec pass with less than its author asks for, and where.
    pub fn doubt(&self) -> Option<(Range<usize>, Doubt)> {
        let loose = self.loose_boxes.iter().find(|(_, is_listed)| *is_listed);
        loose
            .map(|(span, _)| (span.clone(), LOOSE_BOX))
            .or_else(|| Some((self.unread.clone()?, NO_WORDS)))
            .or_else(|| self.items.iter().flatten().find_map(|item| Some((item.span.clone(), item.doubt?))))
    }

    /// Of what follows `start` in `text`.
    pub fn of(text: &str, start: usize) -> Self {
        let events = events_of(text, start..text.len());
        let (mut found, mut depth) = (Self::default(), 0_usize);
        let mut section: Option<(Section, HeadingLevel)> = None;
        // Fenced code and comments, which only show a box.
        let mut shown = Vec::new();
        for (at, (event, span)) in events.iter().enumerate() {
            let current = section.map(|(section, _)| section);
            let is_comment = matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_))
                && text[span.clone()].trim_start().starts_with("<!--");
            if is_comment {
                // Markdown takes the rest of a comment's line for HTML too.
                let length = text[span.clone()].find("-->").unwrap_or(span.len());
                shown.push(span.start..span.start + length);
            } else if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) {
                shown.push(span.clone());
            }
            let is_block = depth == 0 && matches!(event, Event::Start(_));
            if is_block {
                let is_listed = current == Some(Section::DoneWhen);
                found.loose_boxes.extend(open_boxes(text, span.clone()).map(|line| (line, is_listed)));
            }
            // A line with only these words, often in bold, serves as the least of headings.
            let label = (is_block && matches!(event, Event::Start(Tag::Paragraph)))
                .then(|| Section::named(&heading(&events[at..])))
                .flatten();
            match (event, current) {
                _ if label.is_some() && label != current => section = label.zip(Some(HeadingLevel::H6)),
                (Event::Start(Tag::Heading { level, .. }), _) if depth == 0 => {
                    let words = heading(&events[at..]);
                    section = match Section::named(&words) {
                        Some(named) => Some((named, *level)),
                        None => {
                            found.title = found.title.or((*level == HeadingLevel::H1).then_some(words));
                            section.filter(|(_, outer)| level > outer)
                        }
                    };
                }
                (Event::Start(Tag::HtmlBlock), _) => {}
                (Event::Start(_), Some(Section::Goal)) if depth == 0 => {
                    let goal = found.goal.get_or_insert_default();
                    *goal = one_line(&format!("{goal} {}", &text[span.clone()]));
                }
                (Event::Start(Tag::CodeBlock(kind)), Some(Section::DoneWhen)) => {
                    let is_under_item =
                        depth > 0 || matches!(events[..at].last(), Some((Event::End(TagEnd::List(_)), _)));
                    let language = match kind {
                        CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default(),
                        CodeBlockKind::Indented => "",
                    };
                    if is_under_item
                        && SHELLS.iter().any(|shell| shell.eq_ignore_ascii_case(language))
                        && open_boxes(text, span.clone()).next().is_none()
                        && let Some(item) = found.items.as_mut().and_then(|items| items.last_mut())
                        && item.command.is_none()
                    {
                        item.doubt = Some(IN_BLOCK);
                    }
                }
                (Event::Start(Tag::Item), Some(Section::DoneWhen)) => {
                    let item = Item::of_entry(text, span, &events[at + 1..]);
                    if item.is_none() && depth == 1 && says_something(text, span, &events[at + 1..]) {
                        found.unread.get_or_insert(span.clone());
                    }
                    // Under another item, a line with no box only explains that one.
                    let item = item.filter(|item| depth == 1 || !item.mark.is_empty());
                    let items = found.items.get_or_insert_default();
                    if depth > 1 && item.is_some() {
                        // Nor is one that only heads a group of items.
                        items.pop_if(|outer| outer.mark.is_empty() && outer.command.is_none());
                    }
                    items.extend(item);
                }
                _ => {}
            }
            match section {
                Some((Section::DoneWhen, _)) => _ = found.items.get_or_insert_default(),
                Some((Section::Goal, _)) => _ = found.goal.get_or_insert_default(),
                None => {}
            }
            depth += usize::from(matches!(event, Event::Start(_)));
            depth -= usize::from(matches!(event, Event::End(_)));
        }
        let items = found.items.as_deref().unwrap_or_default();
        found.loose_boxes.retain(|(line, _)| {
            let next = shown.partition_point(|span| span.end <= line.start);
            items.binary_search_by_key(&line.start, |item| item.span.start).is_err()
                && shown.get(next).is_none_or(|span| span.start > line.start)
        });
        found
    }
}

/// Where an entry of a list ends, or else where the first block inside it starts that `ends` picks.
fn own_end(entry: &Range<usize>, inside: &[Placed], ends: fn(&Tag) -> bool) -> usize {
    let mut inside = inside.iter().take_while(|(event, _)| !matches!(event, Event::End(TagEnd::Item)));
    inside
        .find(|(event, _)| matches!(event, Event::Start(tag) if ends(tag)))
        .map_or(entry.end, |(_, at)| at.start)
}

/// Whether an entry has more than its bullet, comments and the entries under it.
fn says_something(text: &str, entry: &Range<usize>, inside: &[Placed]) -> bool {
    let end = own_end(entry, inside, |tag| matches!(tag, Tag::List(_)));
    !past_comments(past_bullet(&text[entry.start..end])).is_empty()
}

impl Item {
    /// Markdown reads no words on a line that starts with a comment, so what follows that is read by itself.
    fn of_entry(text: &str, entry: &Range<usize>, inside: &[Placed]) -> Option<Self> {
        let (Event::Start(Tag::HtmlBlock), html) = inside.first()? else { return Self::of(text, inside) };
        let end = own_end(entry, inside, |tag| matches!(tag, Tag::List(_) | Tag::CodeBlock(_)));
        let start = end - past_comments(text.get(html.start..end)?).len();
        Self::of(text, &events_of(text, start..end))
    }

    /// From the events inside a list's item. Its own words end where another block starts.
    fn of(text: &str, events: &[Placed]) -> Option<Self> {
        let events = &events[usize::from(matches!(events.first()?.0, Event::Start(Tag::Paragraph)))..];
        let is_inline = |(event, _): &&Placed| match event {
            Event::Start(tag) => {
                matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. })
            }
            Event::End(tag) => {
                matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image)
            }
            _ => true,
        };
        let is_comment =
            |(event, _): &&Placed| matches!(event, Event::InlineHtml(html) if html.starts_with("<!--"));
        let (comments, own): (Vec<_>, Vec<_>) = events.iter().take_while(is_inline).partition(is_comment);
        let span = own.first()?.1.start..own.last()?.1.end;
        let plain = |part: Range<usize>| {
            let (mut kept, mut from) = (String::new(), part.start);
            for (_, comment) in comments.iter().filter(|(_, at)| part.contains(&at.start)) {
                kept += text.get(from..comment.start).unwrap_or_default();
                from = comment.end;
            }
            kept + text.get(from..part.end).unwrap_or_default()
        };

        let inside = text[span.clone()].strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let inside = inside.filter(|(_, after)| !after.starts_with('('));
        let mark = inside.map(|(mark, _)| mark).filter(|mark| mark.chars().count() == 1);
        let words = span.start + mark.map_or(0, |mark| mark.len() + "[]".len());
        let last_code = own.iter().rev().find_map(|(event, at)| match event {
            Event::Code(line) => Some((line, at)),
            _ => None,
        });
        // Code in the middle of a sentence, or with no colon before it, is only a name.
        let before =
            |at: &Range<usize>| plain(words..at.start).trim_end().trim_end_matches(['*', '_']).to_owned();
        let command = last_code.filter(|(line, at)| {
            let before = before(at);
            words <= at.start
                && (before.is_empty() || before.ends_with(':'))
                && matches!(plain(at.end..span.end).trim(), "" | ".")
                && !line.trim().is_empty()
        });
        let follows_colon = |(event, at): &&&Placed| {
            matches!(event, Event::Code(_))
                && text[..at.start].trim_end().trim_end_matches(['*', '_']).ends_with(':')
        };
        // One word after others, as in (see `a.rs`), is a name.
        let is_in_brackets = |(line, at): &(&CowStr, &Range<usize>)| {
            matches!(plain(at.end..span.end).trim().trim_matches(['.', ' ', '*', '_']), ")" | "]")
                && (line.contains(' ')
                    || ["(", "[", ":", "run"].iter().any(|end| before(at).to_lowercase().ends_with(end)))
        };
        let doubt = match command {
            Some(_) => (own.iter().filter(follows_colon).count() > 1).then_some(TWO_COMMANDS),
            None => last_code.filter(is_in_brackets).map(|_| IN_BRACKETS),
        };
        let said = one_line(&plain(words..command.map_or(span.end, |(_, at)| at.start)));
        Some(Self {
            text: if command.is_some() { said.trim_end_matches([':', ' ']).to_owned() } else { said },
            command: command.map(|(line, _)| line.trim().to_owned()),
            is_ticked: matches!(mark, Some("x" | "X")),
            mark: mark.map_or(span.start..span.start, |mark| span.start + 1..span.start + 1 + mark.len()),
            span,
            doubt,
        })
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.text.as_str(), &self.command) {
            (text, None) => f.write_str(text),
            ("", Some(command)) => write!(f, "`{command}`"),
            (text, Some(command)) => write!(f, "{text}: `{command}`"),
        }
    }
}
