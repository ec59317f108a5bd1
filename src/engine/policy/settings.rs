//! `forbid-setting`

use super::Judge;
use super::keys::{Found, find, members, plain};
use super::places::Settings;
use super::rules::{FORBID_SETTING, Ruled, Setting};
use crate::base::codes;
use crate::clients::policy_facts::Meaning;
use crate::engine::model::Violation;
use crate::syntax::document::Value;
use crate::syntax::markdown::text::matches_wildcard;

/// Whether a value, or a member of it, is `wanted`. A lone `*` is itself, since clients use it as a value.
fn is_among(found: &Found, wanted: &Value) -> bool {
    let wanted = plain(wanted).to_lowercase();
    members(found.value)
        .iter()
        .map(|value| plain(value).trim().to_lowercase())
        .any(|value| value == wanted || (wanted != "*" && matches_wildcard(&wanted, &value)))
}

fn has(table: &Value, condition: &str) -> bool {
    match condition.split_once('=') {
        Some((key, value)) => find(table, key).iter().any(|found| *found.value == value),
        None => table.get(condition).is_some(),
    }
}

/// Whether `condition` holds of what comes after `key`, in any table on the way to it.
fn follows(table: &Value, key: &[String], condition: &str) -> bool {
    let Some((first, rest)) = key.split_first() else { return false };
    let later = table.as_object().into_iter().flatten().skip_while(|(name, _)| *name != first).skip(1);
    let later = Value::Object(later.map(|(name, value)| (name.clone(), value.clone())).collect());
    has(&later, condition) || follows(&table[first], rest, condition)
}

fn meant<'v>(meaning: &Meaning, under: &[String], document: &'v Value) -> Vec<Found<'v>> {
    let mut found = find(document, &meaning.key);
    found.extend(under.iter().flat_map(|table| find(document, &format!("{table}.{}", meaning.key))));
    found.retain(|found| {
        meaning.values.iter().any(|value| is_among(found, value))
            && meaning.only_if.iter().all(|condition| has(found.table, condition))
            && !meaning.unless.iter().any(|condition| has(found.table, condition))
            && !meaning.unless_later.iter().any(|condition| follows(document, &found.key, condition))
    });
    found
}

/// Where a file has `setting`: in those words, or in words that mean the same to a client that reads it.
pub(super) fn occurrences<'s>(settings: &'s Settings, setting: &Setting) -> Vec<Found<'s>> {
    let Ok(document) = &settings.value else { return Vec::new() };
    let mut found = if settings.is_agent() { Vec::new() } else { find(document, &setting.key) };
    found.retain(|found| is_among(found, &setting.value));
    let spelled = setting.spelled();
    for facts in settings.clients().map(|client| &client.policy) {
        let meanings = facts.meanings.iter().filter(|meaning| meaning.means == spelled);
        found.extend(meanings.flat_map(|meaning| meant(meaning, &facts.settings_tables, document)));
    }
    found.sort_by(|a, b| a.key.cmp(&b.key));
    found.dedup_by(|a, b| a.key == b.key);
    found
}

impl Judge<'_> {
    pub(super) fn forbidden(&self, rule: &Ruled<Setting>) -> Vec<Violation> {
        let (key, value) = (&rule.what.key, plain(&rule.what.value));
        let mut violations = Vec::new();
        for settings in &self.settings {
            for found in occurrences(settings, &rule.what) {
                let own = found.key.join(".");
                let problem = if own == *key {
                    format!("{key} is set to {value}, which is forbidden")
                } else {
                    format!("{own} is set so that it does what the forbidden {key} = {value} does")
                };
                violations.push(Violation {
                    subject: format!("setting:{key}"),
                    problem,
                    fix: format!("remove {own}, or give it another value"),
                    ..self.violation_in(settings, &found.key, codes::POLICY_SETTING, FORBID_SETTING, rule)
                });
            }
        }
        violations
    }
}
