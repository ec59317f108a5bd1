//! Rules, under frontmatter from the client's `always` or `scoped` template.

use super::{Job, Rendered};
use crate::base::style::one_line;
use crate::engine::fanout::imports::Expanded;
use crate::engine::fanout::target::ClientPath;
use crate::syntax::markdown::frontmatter::{flow_list, quoted, scalar};
use crate::syntax::markdown::text::{Markdown, with_head};

/// Braces multiply, so their expansion stops here.
const MOST_GLOBS: usize = 256;

pub(super) fn render(job: &Job, text: &Markdown, expanded: &Expanded, place: &ClientPath) -> Rendered {
    let mut rendered = Rendered::named(&job.item.name);
    let globs = text.globs();
    let template = if globs.is_empty() { &place.about.rules.always } else { &place.about.rules.scoped };
    let mut head = String::new();
    for (at, piece) in template.as_deref().unwrap_or_default().split(['{', '}']).enumerate() {
        let commas = || without_braces(&globs).join(",");
        match (at % 2, piece) {
            (1, "list") => head += &flow_list(&globs),
            (1, "quoted") => head += &quoted(&commas()),
            (1, "bare") => head += &commas().replace(char::is_control, ""),
            (1, "description") => head += &scalar(&one_line(text.description())),
            _ => head += piece,
        }
    }
    rendered.files.push(("", with_head(&head, &expanded.text())));
    rendered
}

/// `{a,b}/*` as `a/*` and `b/*`, for clients that split a list at every comma.
fn without_braces(globs: &[String]) -> Vec<String> {
    let mut pending: Vec<_> = globs.iter().rev().cloned().collect();
    let mut done = Vec::new();
    while let Some(glob) = pending.pop() {
        let braces = glob.find('}').and_then(|close| Some((glob[..close].rfind('{')?, close)));
        match braces.filter(|_| done.len() + pending.len() < MOST_GLOBS) {
            Some((open, close)) => {
                let choices = glob[open + 1..close].rsplit(',');
                pending.extend(choices.map(|choice| [&glob[..open], choice, &glob[close + 1..]].concat()));
            }
            None if done.contains(&glob) => {}
            None => done.push(glob),
        }
    }
    done
}
