//! `forbid-setting`

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::Judge;
use super::keys::{Found, child, find, members, plain};
use super::layers::View;
use super::placeholders::Placeholders;
use super::places::Settings;
use super::rules::{FORBID_SETTING, Ruled, Setting};
use crate::base::codes;
use crate::clients::policy_facts::Meaning;
use crate::engine::model::Violation;
use crate::syntax::document::Value;
use crate::syntax::markdown::text::matches_wildcard;

/// Whether a value, or a member of it, is `wanted`. A lone `*` is itself, since clients use it as a value.
fn is_among(found: &Found, wanted: &Value, open: &Placeholders) -> bool {
    let wanted = plain(wanted).to_lowercase();
    members(found.value).iter().map(|value| plain(value).trim().to_lowercase()).any(|value| {
        value == wanted
            || (wanted != "*" && matches_wildcard(&wanted, &value))
            || open.opened(&value).is_some_and(|pattern| matches_wildcard(&pattern, &wanted))
    })
}

/// Commas part what must all hold, and a `!` before a key asks for its absence.
fn has(table: &Value, condition: &str) -> bool {
    condition.split(',').all(|part| match part.split_once('=') {
        Some((key, value)) => find(table, key).iter().any(|found| *found.value == value),
        None => table.get(part.trim_start_matches('!')).is_some() != part.starts_with('!'),
    })
}

/// Whether `condition` holds of what comes after `key`, in any table or list on the way to it.
fn follows(table: &Value, key: &[String], condition: &str) -> bool {
    let Some((first, rest)) = key.split_first() else { return false };
    if let Some((members, at)) = table.as_array().zip(first.parse::<usize>().ok()) {
        return members.iter().skip(at + 1).any(|later| has(later, condition));
    }
    let later = table.as_object().into_iter().flatten().skip_while(|(name, _)| *name != first).skip(1);
    let later = Value::Object(later.map(|(name, value)| (name.clone(), value.clone())).collect());
    has(&later, condition) || follows(&table[first], rest, condition)
}

fn meant<'v>(
    meaning: &Meaning,
    under: &[&String],
    document: &'v Value,
    open: &Placeholders,
) -> Vec<Found<'v>> {
    let mut found = find(document, &meaning.key);
    found.extend(under.iter().flat_map(|table| find(document, &format!("{table}.{}", meaning.key))));
    found.retain(|found| {
        meaning.values.iter().any(|value| is_among(found, value, open))
            && meaning.only_if.iter().all(|condition| has(found.table, condition))
            && !meaning.unless.iter().any(|condition| has(found.table, condition))
            && !meaning.unless_later.iter().any(|condition| follows(document, &found.key, condition))
    });
    found
}

/// The key by which `document` has a part in what was `found` in a view: that key, or one that its conditions test.
fn part_in(document: &Value, view: &View, meaning: &Meaning, found: &Found) -> Option<Vec<String>> {
    let conditions = meaning.only_if.iter().chain(&meaning.unless).chain(&meaning.unless_later);
    let tested = conditions.filter_map(|condition| condition.split(['=', '.']).next());
    let beside = tested.flat_map(|name| {
        (0..found.key.len()).map(move |depth| [&found.key[..depth], &[name.to_owned()]].concat())
    });
    let keys = Vec::from_iter([found.key.clone()].into_iter().chain(beside));
    let mut keys = [&view.profile[..], &[]]
        .into_iter()
        .flat_map(|table| keys.iter().map(move |key| [table, key].concat()));
    keys.find(|key| !key.iter().fold(document, child).is_null())
}

impl Judge<'_> {
    /// The keys at which a file has `setting`: in those words, or in words that mean the same to a client that reads it.
    pub(super) fn occurrences(&self, settings: &Settings, setting: &Setting) -> BTreeSet<Vec<String>> {
        let Ok(document) = &settings.value else { return BTreeSet::new() };
        let open = &settings.placeholders();
        let written = find(document, &setting.key).into_iter().filter(|_| !settings.is_agent());
        let mut keys: BTreeSet<_> =
            written.filter(|found| is_among(found, &setting.value, open)).map(|found| found.key).collect();
        let spelled = setting.spelled();
        for client in settings.clients() {
            let (facts, views) = (&client.policy, LazyCell::new(|| self.views(client, settings, document)));
            for meaning in facts.meanings.iter().filter(|meaning| meaning.means == spelled) {
                if facts.layers.is_empty() || (meaning.unless.is_empty() && meaning.unless_later.is_empty()) {
                    let under = Vec::from_iter(facts.settings_tables.heeded(settings.is_at_home()));
                    keys.extend(meant(meaning, &under, document, open).into_iter().map(|found| found.key));
                    continue;
                }
                for view in views.iter() {
                    let found = meant(meaning, &[], &view.value, open);
                    keys.extend(found.iter().filter_map(|found| part_in(document, view, meaning, found)));
                }
            }
        }
        keys
    }

    pub(super) fn forbidden(&self, rule: &Ruled<Setting>) -> Vec<Violation> {
        let (key, value) = (&rule.what.key, plain(&rule.what.value));
        let mut violations = Vec::new();
        for settings in self.settings {
            for found in self.occurrences(settings, &rule.what) {
                let own = found.join(".");
                let problem = if own == *key {
                    format!("{key} is set to {value}, which is forbidden")
                } else {
                    format!("{own} is set so that it does what the forbidden {key} = {value} does")
                };
                violations.push(Violation {
                    subject: format!("setting:{key}"),
                    problem,
                    fix: format!("remove {own}, or give it another value"),
                    ..self.violation_in(settings, &found, codes::POLICY_SETTING, FORBID_SETTING, rule)
                });
            }
        }
        violations
    }
}
