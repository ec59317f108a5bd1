//! Rules, read by the client's `always` and `scoped` templates.

use super::{Parsed, fields};
use crate::clients::{Kind, Place};
use crate::syntax::markdown::frontmatter::{flow_list, scalar};
use crate::syntax::markdown::text::{Markdown, with_head};

const GLOBS: [&str; 3] = ["{list}", "{quoted}", "{bare}"];

/// Each key of a template, with its value or placeholder.
fn pairs(template: Option<&str>) -> impl Iterator<Item = (&str, &str)> + Clone {
    let lines = template.unwrap_or_default().lines();
    lines.filter_map(|line| line.split_once(": ")).map(|(key, value)| (key, value.trim_matches('"')))
}

pub(super) fn rule(place: &Place, name: &str, text: &Markdown) -> Parsed<String> {
    let (always, scoped) = (pairs(place.rules.always.as_deref()), pairs(place.rules.scoped.as_deref()));
    let glob_key = scoped.clone().find(|(_, value)| GLOBS.contains(value)).map(|(key, _)| key);
    let is_switch = |(key, value): &(&str, &str)| !value.contains('{') && Some(*key) != glob_key;
    let has = |key, value: &str| text.head.text(key).map(|found| found.eq_ignore_ascii_case(value));
    let mut globs = glob_key.and_then(|key| text.head.list(key)).unwrap_or_default();
    globs.retain(|glob| !glob.trim().is_empty());

    let is_scoped = !globs.is_empty()
        && scoped.clone().filter(is_switch).all(|(key, value)| has(key, value) != Some(false));
    let is_always = always
        .clone()
        .filter(is_switch)
        .all(|(key, value)| has(key, value).unwrap_or(place.rules.is_always_if_unsaid));
    let description = text.head.text("description");
    let (kind, head) = if is_scoped {
        (Kind::Rule, format!("paths: {}", flow_list(&globs)))
    } else if is_always {
        (Kind::Rule, String::new())
    } else {
        // The model asks for it by its description, and with none only the user does.
        let is_manual =
            description.is_none() || fields(text).any(|key| text.head.text(key) == Some("manual"));
        let manual = if is_manual { "disable-model-invocation: true" } else { "" };
        let [name, description] =
            [&name.replace('/', "-"), text.description()].map(|text| scalar(text).into_owned());
        (Kind::Skill, format!("name: {name}\ndescription: {description}\n{manual}"))
    };
    let is_read = |key: &&str| {
        ["name", "title", "description"].contains(key)
            || always.clone().chain(scoped.clone()).any(|pair| pair.0 == *key)
    };
    Parsed::new(kind, with_head(&head, text.body().trim_start_matches('\n')))
        .without(fields(text).filter(|key| !is_read(key)))
}
