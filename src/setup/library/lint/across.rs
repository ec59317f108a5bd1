//! What shows only beside other files: a name used twice, and a rule for files that do not exist.

use std::collections::{BTreeMap, HashMap};

use camino::Utf8Path;
use globset::{GlobSet, GlobSetBuilder};
use walkdir::WalkDir;

use super::find::NOT_SOURCES;
use super::head::{name_by_path, span_of};
use super::{Finding, Subject};
use crate::base::diagnostic::{Diagnostic, Origin};
use crate::base::skipped;
use crate::base::{codes, paths};
use crate::clients::Kind;
use crate::engine::source;

/// Finds names that are used twice in one folder. Fan-out itself reports those from different folders.
pub(super) fn duplicates(subjects: &[Subject]) -> Vec<Finding> {
    let (mut firsts, mut found) = (HashMap::new(), Vec::new());
    for subject in subjects {
        let Some(kind @ (Kind::Skill | Kind::Agent)) = subject.kind else { continue };
        let (file, head) = (&subject.file, subject.head());
        let name = head.text("name").unwrap_or(name_by_path(subject));
        let folder = file.path.ancestors().find(|folder| folder.ends_with(kind.node()));
        let origin = Origin { file: file.clone(), span: span_of(&file.text, &head, "name") };
        let first = firsts.entry((kind, folder, name.to_lowercase())).or_insert_with(|| origin.clone());
        if first.file.path != file.path {
            let message = format!("the {} `{name}` is also in {}", kind.noun(), first.file.name);
            let problem = Diagnostic::error(codes::LINT_DUPLICATE, message).hint("rename one");
            found.push(Finding::new(problem, subject, origin.span));
        }
    }
    found
}

pub(super) fn unmatched_rules(subjects: &[Subject]) -> Vec<Finding> {
    let mut by_project: BTreeMap<&Utf8Path, Vec<_>> = BTreeMap::new();
    for rule in subjects
        .iter()
        .filter(|subject| subject.kind == Some(Kind::Rule) && !subject.allows(codes::LINT_UNMATCHED))
    {
        if let (Some(project), Some(globs)) = (&rule.project, matcher(rule)) {
            by_project.entry(project).or_default().push((rule, globs));
        }
    }
    let mut found = Vec::new();
    for (project, mut rules) in by_project {
        let walk = WalkDir::new(project).min_depth(1).into_iter();
        let walk = walk.filter_entry(|entry| !skipped::is_any(entry.file_name(), NOT_SOURCES));
        for entry in walk.flatten() {
            let path = entry.path().to_string_lossy();
            let path = paths::below(Utf8Path::new(&path), project).unwrap_or_default();
            rules.retain(|(_, globs)| !globs.is_match(path));
            if rules.is_empty() {
                break;
            }
        }
        found.extend(rules.into_iter().map(|(rule, _)| {
            let problem = Diagnostic::warning(
                codes::LINT_UNMATCHED,
                "no file matches this rule's paths, so it is never loaded",
            )
            .hint("globs start from the project's root");
            Finding::new(problem, rule, span_of(&rule.file.text, &rule.head(), "paths"))
        }));
    }
    found
}

/// Compiles a rule's valid globs, if it has any. As in `.gitignore`, one with no slash matches at any depth.
fn matcher(rule: &Subject) -> Option<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for glob in rule.head().list("paths").filter(|globs| !globs.is_empty())? {
        let glob = glob.trim_end_matches('/');
        let anywhere = if glob.contains('/') { "" } else { "**/" };
        set.add(
            source::glob(&[anywhere, glob.trim_start_matches("./").trim_start_matches('/')].concat()).ok()?,
        );
    }
    set.build().ok()
}
