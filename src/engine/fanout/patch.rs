//! `patch`: replaces, inserts or disables the sections of a skill, by heading.

use std::ops::Range;

use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::engine::resource::Lowering;
use crate::engine::source::Kind;
use crate::syntax::kdl::{MANY, Node, Spec, Type};
use crate::syntax::markdown::structure::{Heading, headings};

const fn with_text(name: &'static str, example: &'static str) -> Spec {
    Spec::new(name, example)
        .args(1, MANY)
        .props(&[("from", Type::Text), ("text", Type::Text)])
        .requires(&[&["from", "text"]])
}

pub(crate) const SPEC: Spec =
    Spec::new("patch", r#"patch "deploy" { disable "Announce" }"#).args(1, 1).children(&[
        with_text("replace", r#"replace "Run the tests" from="patches/tests.md""#),
        with_text("insert-before", r#"insert-before "Release" from="patches/audit.md""#),
        with_text("insert-after", r#"insert-after "Release" text="Tell the team.""#),
        Spec::new("disable", r#"disable "Announce""#).args(1, MANY),
    ]);

/// A heading and all below it, up to the next heading of its level or above.
struct Section<'t> {
    level: usize,
    title: &'t str,
    span: Range<usize>,
    /// Where the heading's own line ends.
    content: usize,
}

/// The heading on the first line of `text`.
fn first_heading(text: &str) -> Option<Heading<'_>> {
    headings(text.lines().next()?).pop()
}

fn sections(body: &str) -> Vec<Section<'_>> {
    let mut found: Vec<Section> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for Heading { level, title, span: Range { start, end } } in headings(body) {
        while let Some(ended) = open.pop_if(|at| found[*at].level >= level) {
            found[ended].span.end = start;
        }
        open.push(found.len());
        found.push(Section { level, title, span: start..body.len(), content: end });
    }
    found
}

/// The one section that a path of headings names, outermost first.
fn find<'s>(all: &'s [Section<'s>], path: &Node, skill: &str) -> Result<&'s Section<'s>> {
    let mut matches: Vec<&Section> = Vec::new();
    for (depth, written) in path.texts().enumerate() {
        let (level, title) =
            first_heading(written).map_or((None, written.trim()), |found| (Some(found.level), found.title));
        let is_inside = |section: &Section| {
            depth == 0
                || matches.iter().any(|outer| (outer.content..outer.span.end).contains(&section.span.start))
        };
        let is_named = |section: &&Section| {
            section.title.to_lowercase() == title.to_lowercase() && level.is_none_or(|at| at == section.level)
        };
        matches = all.iter().filter(is_named).filter(|section| is_inside(section)).collect();
        if matches.is_empty() {
            let hint = did_you_mean(title, all.iter().map(|section| section.title))
                .unwrap_or_else(|| "upstream may have renamed it; this change is left out".to_owned());
            let message = format!("the skill `{skill}` has no heading {title:?}");
            return Err(Diagnostic::warning(codes::PATCH_HEADING, message).hint(hint));
        }
    }
    match matches[..] {
        [only] => Ok(only),
        _ => Err(Diagnostic::error(
            codes::PATCH_HEADING,
            format!("the skill `{skill}` has this heading more than once"),
        )
        .hint(r#"name the heading above it first, as in: disable "Release" "Checks""#)),
    }
}

/// A stretch of the body, and what goes in its place.
struct Edit<'n> {
    span: Range<usize>,
    text: String,
    by: &'n Node,
}

/// `body` with the children of `patches` applied.
/// Every heading means the text as upstream has it, so the order of changes does not matter.
pub(crate) fn apply(skill: &str, body: &str, patches: &[&Node], cx: &mut Lowering) -> String {
    let (all, mut edits) = (sections(body), Vec::new());
    for change in patches.iter().flat_map(|patch| &patch.children) {
        let edit = find(&all, change, skill).and_then(|section| {
            let text = match change.prop("from") {
                Some(from) => {
                    cx.sources.text(&cx.sources.require_kind(from, Kind::File)?)?.unwrap_or_default()
                }
                None => change.text("text").unwrap_or_default().to_owned(),
            };
            edit(skill, body, section, change, text, cx)
        });
        edits.extend(cx.attempt(&change.origin, edit));
    }
    // At one place, what ends a section comes before what starts the next.
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end, edit.by.name != "insert-after"));
    let (mut pieces, mut done, mut last) = (Vec::new(), 0, None::<&Node>);
    for edit in &edits {
        if let Some(outer) = last.filter(|_| edit.span.start < done) {
            let problem =
                Diagnostic::error(codes::PATCH_OVERLAP, format!("two patches of `{skill}` overlap"));
            cx.report(
                problem.label(&outer.origin, "takes the section away").label(&edit.by.origin, "inside it"),
            );
            continue;
        }
        pieces.extend([&body[done..edit.span.start], &edit.text]);
        (done, last) = (edit.span.end, Some(edit.by));
    }
    pieces.push(&body[done..]);
    let pieces = pieces.iter().map(|piece| piece.trim_matches('\n')).filter(|piece| !piece.is_empty());
    let lead = &body[..body.len() - body.trim_start_matches('\n').len()];
    format!("{lead}{}\n", pieces.collect::<Vec<_>>().join("\n\n"))
}

fn edit<'n>(
    skill: &str,
    body: &str,
    section: &Section,
    by: &'n Node,
    text: String,
    cx: &mut Lowering,
) -> Result<Edit<'n>> {
    let Range { start, end } = section.span;
    let has_heading = first_heading(text.trim_start()).is_some();
    let span = match by.name.as_str() {
        "insert-before" => start..start,
        "insert-after" => end..end,
        "replace" if !has_heading => section.content..end,
        _ => start..end,
    };
    let name = by.texts().collect::<Vec<_>>().join(" > ");
    let takes_away = !by.name.starts_with("insert");
    if takes_away && !cx.sources.reader.remotes.pin(skill, &name, body[start..end].trim_end())? {
        let warning = Diagnostic::warning(
            codes::PATCH_MOVED,
            format!("{name:?} of the skill `{skill}` has changed upstream since it was patched"),
        );
        let hint = "`ctrl update --dry-run` shows how; `ctrl update --accept-patches` ends this warning";
        cx.report(warning.hint(hint).at(&by.origin));
    }
    Ok(Edit { span, text, by })
}
