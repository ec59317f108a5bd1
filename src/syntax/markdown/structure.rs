//! Where the code, headings and links of a Markdown text are, as `pulldown-cmark` reads it.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

/// Calls `visit` with each event and its place in `text`.
///
/// A tag that starts a line is read as plain text. Prompts wrap Markdown in tags such as `<example>`, and
/// CommonMark would see no fence or heading from there to the next blank line.
fn walk(text: &str, mut visit: impl FnMut(Event, Range<usize>)) {
    let mut untagged = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start_matches([' ', '\t']);
        match rest.strip_prefix('<').filter(|tag| !tag.starts_with("!--")) {
            Some(tag) => untagged.extend([&line[..line.len() - rest.len()], "(", tag]),
            None => untagged += line,
        }
    }
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let flush = with_flush_fences(&untagged[start..]);
    let is_sloppy = flush != untagged[start..] && has_open_fence(&untagged[start..]);
    let read = if is_sloppy { &flush } else { &untagged[start..] };
    for (event, span) in Parser::new_ext(read, Options::ENABLE_TABLES).into_offset_iter() {
        visit(event, start + span.start..start + span.end);
    }
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// Whether CommonMark finds a fence with no closing line, as when its two lines are indented differently.
fn has_open_fence(text: &str) -> bool {
    Parser::new(text).into_offset_iter().any(|(event, span)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            && !text[span]
                .lines()
                .skip(1)
                .last()
                .is_some_and(|line| is_fence(line.trim_start_matches([' ', '\t', '>'])))
    })
}

/// The text with each fence moved to the start of its line, so that fences pair up as their writer
/// meant, and every other place stays where it is. An open fence would hide each marker and import after it.
fn with_flush_fences(text: &str) -> String {
    let mut flush = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-*+.".contains(c));
        let fence = rest.trim_end_matches(['\r', '\n']);
        match is_fence(fence) {
            true => flush.extend([fence, &" ".repeat(line.len() - rest.len()), &rest[fence.len()..]]),
            false => flush += line,
        }
    }
    flush
}

#[derive(Clone, Copy, PartialEq)]
enum Code {
    Span,
    Fenced,
    Indented,
}

fn code_by_commonmark(text: &str) -> Vec<(Code, Range<usize>)> {
    let mut found = Vec::new();
    walk(text, |event, span| match event {
        Event::Code(_) => found.push((Code::Span, span)),
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => found.push((Code::Fenced, span)),
        Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => found.push((Code::Indented, span)),
        _ => {}
    });
    found
}

/// The fences and code spans of `text`, in order.
///
/// Indentation alone makes no code: an indented block is read again without it. A marker that someone
/// has indented must still count, and some clients import from such a block.
fn code(text: &str) -> Vec<(Code, Range<usize>)> {
    let mut found = Vec::new();
    for (kind, span) in code_by_commonmark(text) {
        if kind != Code::Indented {
            found.push((kind, span));
            continue;
        }
        // For each line: where it starts in `flush`, and in `text`.
        let (mut flush, mut starts) = (String::new(), Vec::new());
        for (at, line) in lines(&text[span.clone()]) {
            let rest = line.trim_start_matches([' ', '\t']);
            starts.push((flush.len(), span.start + at + line.len() - rest.len()));
            flush += rest;
        }
        let in_text = |at: usize| {
            let (from, to) = starts[starts.partition_point(|(from, _)| *from <= at) - 1];
            to + at - from
        };
        let inner = code_by_commonmark(&flush).into_iter().filter(|(kind, _)| *kind != Code::Indented);
        found.extend(inner.map(|(kind, span)| (kind, in_text(span.start)..in_text(span.end))));
    }
    found
}

/// `text` with backticks in place of the tildes of each fence that holds an `@`, for a reader that knows no others.
pub(crate) fn with_backtick_fences(text: &str) -> Cow<'_, str> {
    let mut result = Cow::Borrowed(text);
    if !text.contains("~~~") {
        return result;
    }
    for (_, span) in code(text).into_iter().rev() {
        let fence = &text[span.clone()];
        if fence.starts_with("~~~") && fence.contains('@') {
            let longest = fence.split(|c| c != '`').map(str::len).max().unwrap_or_default();
            let ticks = "`".repeat(longest.max(2) + 1);
            let inside = fence.trim_start_matches('~');
            let closed = inside.trim_end().strip_suffix("~~~").map(|rest| rest.trim_end_matches('~'));
            let rest = closed.map_or(inside.to_owned(), |rest| {
                [rest, &ticks, &inside[inside.trim_end().len()..]].concat()
            });
            result.to_mut().replace_range(span, &(ticks + &rest));
        }
    }
    result
}

/// Each line with its offset and its line ending.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}

/// The stretches of `text` outside code fences and code spans, in order. None crosses a line end.
pub(crate) fn prose(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for code in code(text).into_iter().map(|(_, span)| span).chain(std::iter::once(text.len()..text.len())) {
        let between = lines(&text[start..code.start.max(start)]);
        found.extend(between.map(|(at, line)| start + at..start + at + line.len()));
        start = code.end.max(start);
    }
    found
}

/// The stretches of `text` that CommonMark reads as plain text, and what follows a comment on its line.
pub(super) fn plain_runs(text: &str) -> Vec<Range<usize>> {
    let (mut runs, mut in_code) = (Vec::<Range<usize>>::new(), false);
    for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Start(Tag::HtmlBlock) if text[span.clone()].trim_start().starts_with("<!--") => {
                let end = text[span.clone()].rfind("-->");
                runs.extend(end.map(|end| span.start + end + "-->".len()..span.end));
            }
            Event::Text(_) if !in_code => match runs.last_mut().filter(|last| last.end == span.start) {
                Some(last) => last.end = span.end,
                None => runs.push(span),
            },
            _ => {}
        }
    }
    runs
}

/// Each line of `text` with its line ending, and whether it belongs to a code fence.
pub(crate) fn fenced_lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut fences = code(text).into_iter().filter(|(kind, _)| *kind == Code::Fenced).peekable();
    lines(text).map(move |(at, line)| {
        while fences.next_if(|(_, fence)| fence.end <= at).is_some() {}
        (line, fences.peek().is_some_and(|(_, fence)| fence.start < at + line.len()))
    })
}

pub(crate) struct Heading<'t> {
    pub level: usize,
    /// As it is written, with any markup.
    pub title: &'t str,
    /// Its line, with the line ending.
    pub span: Range<usize>,
}

/// The headings whose line starts with `#`. Those in a quote or a list do not divide the text.
pub(crate) fn headings(text: &str) -> Vec<Heading<'_>> {
    let (mut found, mut title_end) = (Vec::new(), 0);
    walk(text, |event, span| match event {
        Event::End(TagEnd::Heading(level)) => {
            let (before, level) = (&text[..span.start], level as usize);
            let starts_line = matches!(before.chars().next_back(), None | Some('\n' | '\u{feff}'));
            let is_underlined = text[span.clone()].trim_end().contains('\n');
            if starts_line && !is_underlined && text[span.start..].starts_with('#') {
                let title = text.get(span.start + level..title_end).unwrap_or_default().trim();
                found.push(Heading { level, title, span });
            }
        }
        Event::Start(Tag::Heading { .. }) => title_end = span.start,
        _ => title_end = span.end,
    });
    found
}

/// The destination of each `[link](…)` and image, with the place of what stands in its round brackets.
pub(crate) fn links(text: &str) -> Vec<(String, Range<usize>)> {
    let mut found = Vec::new();
    walk(text, |event, span| {
        if let Event::Start(
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
        ) = event
            && let Some(at) = text[span.clone()].rfind("](")
        {
            found.push((dest_url.into_string(), span.start + at + "](".len()..span.end - ")".len()));
        }
    });
    found
}

/// The place of the path in each link, image and `[label]: path` line, in order, without a fragment or title.
pub(crate) fn link_paths(text: &str) -> Vec<Range<usize>> {
    let parser = Parser::new(text);
    let defined = parser.reference_definitions().iter().filter_map(|(_, definition)| {
        let span = definition.span.clone();
        Some(span.start + text[span.clone()].find("]:")? + "]:".len()..span.end)
    });
    let path = |span: Range<usize>| {
        let rest = text[span.clone()].trim_start();
        let (rest, ends) = rest.strip_prefix('<').map_or((rest, "#? \t\n"), |rest| (rest, "#?>"));
        let start = span.end - rest.len();
        start..start + rest.find(|c| ends.contains(c)).unwrap_or(rest.len())
    };
    let mut found: Vec<_> = links(text).into_iter().map(|(_, span)| span).chain(defined).map(path).collect();
    found.sort_by_key(|span| span.start);
    found.dedup_by(|later, earlier| later.start < earlier.end);
    found.retain(|span| !span.is_empty());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_left_out_of_prose_wherever_it_stands() {
        for text in [
            "A `x` B",
            "A `x\nx` B",
            "\u{feff}```\r\nx\r\n```\r\nA B",
            "- A\n- ```\n  x\n  ```\nB",
            "> ```\n> x\n\nA B",
            "````\nx\n    ````\nx\n````\nA B",
            "<example>\n```\nx\n```\nA `x`\n</example>\nB",
            "    A `x`\n    ```\n\n      x\n    ```\n    B",
            "- A\n  ```sh\n  x\n```\n\nB\n```\nx\n```",
            "- A\n  ```\nx\n  ```\nB",
            "A\n```\nx\n    ```\nB",
            "` A\n<!-- B -->\n`",
            "| ` | A |\n|-|-|\n| B | ` |",
        ] {
            let kept: String = prose(text).into_iter().map(|span| &text[span]).collect();
            let letters: String = kept.replace("example", "").matches(char::is_alphabetic).collect();
            assert_eq!(letters, "AB", "{text}");
        }
    }

    #[test]
    fn a_fence_takes_its_own_lines_and_no_others() {
        let text = "a `b\nc` d\n- ```\n  e\n  ```\nf\n> ```\n> g\nh\n";
        let kept: String =
            fenced_lines(text).filter(|(_, is_fenced)| !is_fenced).map(|line| line.0).collect();
        assert_eq!(kept, "a `b\nc` d\nf\nh\n");
    }

    #[test]
    fn a_heading_starts_its_line_with_a_hash() {
        let text = "# *A* `b` ##\r\n<x>\n## C#\n```\n# no\n```\n> # no\n\n#no\n---\n#\n- a\n  # no\n### é";
        let found = headings(text).into_iter().map(|found| (found.level, found.title, &text[found.span]));
        assert_eq!(
            Vec::from_iter(found),
            [(1, "*A* `b`", "# *A* `b` ##\r\n"), (2, "C#", "## C#\n"), (1, "", "#\n"), (3, "é", "### é")]
        );
    }

    #[test]
    fn links_are_found_outside_code() {
        let text = "[`a`](<b c.md> \"t\") `[d](e)` f](g) [![h](i.png)](j(1).md)";
        let found = links(text);
        let found = found.iter().map(|(to, span)| (to.as_str(), &text[span.clone()]));
        assert_eq!(
            Vec::from_iter(found),
            [("b c.md", "<b c.md> \"t\""), ("j(1).md", "j(1).md"), ("i.png", "i.png")]
        );
    }

    #[test]
    fn every_place_lies_in_the_text_and_in_order() {
        let pieces = [
            "\n", "\r\n", "\r", "    ", "\t", "- ", "> ", "`", "```", "# ", "<", "é", "[", "](", ")", "|",
            "-",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..20)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let prose = prose(&text);
            assert!(prose.is_sorted_by(|a, b| a.end <= b.start), "{text:?}");
            let headings = headings(&text).into_iter().map(|heading| heading.span);
            let mut spans = headings.chain(prose).chain(links(&text).into_iter().map(|link| link.1));
            assert!(
                link_paths(&text).into_iter().chain(plain_runs(&text)).all(|span| text.get(span).is_some())
            );
            assert!(spans.all(|span| text.get(span).is_some()), "{text:?}");
        }
    }
}
