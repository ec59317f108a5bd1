//! Whether a workflow runs for a pull request.

use super::draft::list;
use crate::syntax::document::Value;

/// Events that may come with a pull request, and whose jobs are seldom its checks.
const RELATED: [&str; 4] = ["pull_request_target", "pull_request_review", "merge_group", "workflow_run"];
/// Patterns for a pull request's base that take in the main branch.
const MAIN: [&str; 4] = ["main", "master", "*", "**"];

pub(super) enum Trigger<'a> {
    /// It runs for each new commit that passes these path filters.
    Always(&'a Value),
    /// It runs for some pull requests, as the text says.
    Sometimes(&'a Value, String),
    /// It runs on this event, which no lane stands for.
    Related(&'static str),
    Never,
}

impl<'a> Trigger<'a> {
    pub fn of(on: &'a Value) -> Self {
        let event =
            |name: &str| on.get(name).or(list(on).iter().any(|event| event == name).then_some(&Value::Null));
        let pull = event("pull_request").map_or(Self::Never, Self::of_pull_request);
        match (pull, event("push").map_or(Self::Never, Self::of_push)) {
            // Either filter lets it run, and no one filter says that.
            (Self::Always(pull), Self::Always(push) | Self::Sometimes(push, _))
                if ["paths", "paths-ignore"].iter().any(|key| pull[key] != push[key]) =>
            {
                Self::Always(&Value::Null)
            }
            (always @ Self::Always(_), _) | (_, always @ Self::Always(_)) => always,
            (Self::Never, Self::Never) => {
                RELATED.into_iter().find(|name| event(name).is_some()).map_or(Self::Never, Self::Related)
            }
            (Self::Never, sometimes) | (sometimes, _) => sometimes,
        }
    }

    fn of_pull_request(filters: &'a Value) -> Self {
        let [types, bases, ignored] = ["types", "branches", "branches-ignore"].map(|key| list(&filters[key]));
        let is_main = |pattern: &str| MAIN.contains(&pattern);
        let only = |key: &str| {
            Self::Sometimes(filters, format!("pull_request with {key}: {}", list(&filters[key]).join(", ")))
        };
        if types == ["closed"] {
            Self::Never
        } else if !types.is_empty() && !types.iter().any(|kind| kind == "synchronize") {
            only("types")
        } else if !bases.is_empty() && !bases.iter().any(|base| is_main(base))
            || bases.iter().any(|base| base.strip_prefix('!').is_some_and(is_main))
        {
            only("branches")
        } else if ignored.iter().any(|base| is_main(base)) {
            only("branches-ignore")
        } else {
            Self::Always(filters)
        }
    }

    /// One for pushes to a few branches that it names, or for tags, may deploy.
    fn of_push(filters: &'a Value) -> Self {
        let [branches, ignored] = ["branches", "branches-ignore"].map(|key| list(&filters[key]));
        let is_pattern = |name: &str| name.contains(['*', '?', '+', '[']);
        let has_tags = ["tags", "tags-ignore"].iter().any(|key| !filters[key].is_null());
        if ignored.iter().any(|name| name == "**") || (branches.is_empty() && ignored.is_empty() && has_tags)
        {
            Self::Never
        } else if branches.is_empty() || branches.iter().any(|name| name == "**") {
            Self::Always(filters)
        } else if branches.iter().any(|name| is_pattern(name)) {
            Self::Sometimes(filters, format!("push with branches: {}", branches.join(", ")))
        } else {
            Self::Never
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::document::{Document, Format};

    #[test]
    fn a_workflow_is_left_out_only_if_no_open_pull_request_runs_it() {
        let table = [
            ("[push]", "always"),
            ("pull_request", "always"),
            ("{pull_request: null}", "always"),
            ("{push: {branches: ['**']}}", "always"),
            ("{push: {branches: ['**', '!main'], tags: [v1]}}", "always"),
            ("{push: {branches-ignore: [main], tags: [v1]}}", "always"),
            ("{push: {branches: '*'}}", "sometimes"),
            ("{push: {branches: [main, 'feature/**']}}", "sometimes"),
            ("{push: {branches: [main]}}", "never"),
            ("{push: {tags-ignore: [v1]}}", "never"),
            ("{push: {branches-ignore: ['**']}}", "never"),
            ("{pull_request: {types: closed}}", "never"),
            ("{pull_request: {types: [closed]}, push: null}", "always"),
            ("{pull_request: {types: [labeled, closed]}}", "sometimes"),
            ("{pull_request: {types: [opened, synchronize], branches: [main]}}", "always"),
            ("{pull_request: {branches: [production]}}", "sometimes"),
            ("{pull_request: {branches-ignore: [main]}}", "sometimes"),
            ("{pull_request: {paths: [a]}, push: {branches: [main]}}", "filtered"),
            ("{pull_request: {paths: [a]}, push: {paths: [b]}}", "always"),
            ("[pull_request_target]", "pull_request_target"),
            ("{schedule: [], workflow_dispatch: null}", "never"),
        ];
        for (on, expected) in table {
            let workflow = Document::parse(Format::Yaml, &format!("on: {on}\n")).unwrap();
            let found = match Trigger::of(&workflow.value()["on"]) {
                Trigger::Always(filters) if filters["paths"].is_null() => "always",
                Trigger::Always(_) => "filtered",
                Trigger::Sometimes(..) => "sometimes",
                Trigger::Related(event) => event,
                Trigger::Never => "never",
            };
            assert_eq!(found, expected, "{on}");
        }
    }
}
