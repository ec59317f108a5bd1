//! Finds Python projects that are tested with unittest, which has no settings to show it.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::language::PYTHON_MANIFESTS;
use super::signs::{read_config, upward};
use super::{layout, tools};
use crate::base::paths;

pub(super) const NAME: &str = "unittest";
/// How a line starts in a test that unittest would miss or cannot set up.
const FOREIGN: [&str; 5] =
    ["def test_", "async def test_", "import pytest", "from pytest", "from django.test"];

/// The folder of each project, and those below it from which its tests are discovered.
///
/// A project starts at a manifest, or where tests have an entry point or a declared tool.
pub(super) fn projects<'a>(
    root: &Utf8Path,
    files: &'a [Utf8PathBuf],
    is_declared: &dyn Fn(&Utf8Path) -> bool,
) -> BTreeMap<&'a Utf8Path, BTreeSet<String>> {
    let is_discovered = |file: &&Utf8PathBuf| {
        file.extension() == Some("py") && file.file_name().is_some_and(|name| name.starts_with("test"))
    };
    let mut by_folder: BTreeMap<_, Vec<_>> = BTreeMap::new();
    files
        .iter()
        .filter(is_discovered)
        .for_each(|file| by_folder.entry(paths::parent(file)).or_default().push(file));
    let pytest = tools::suite("pytest").map_or(&[][..], |tool| tool.signs);
    let entry_points =
        ["make test", "just test"].into_iter().filter_map(tools::suite).flat_map(|tool| tool.signs);
    let is_project = |folder: &&Utf8Path| {
        PYTHON_MANIFESTS.is_in(folder)
            || is_declared(folder)
            || entry_points.clone().any(|sign| sign.is_in(folder))
    };
    let (mut projects, mut foreign) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for (folder, tests) in by_folder {
        let above = || upward(folder, root);
        let Some(project) = above().find(is_project).or_else(|| above().last()) else {
            continue;
        };
        let has_pytest = || above().any(|folder| pytest.iter().any(|sign| sign.is_in(folder)));
        if layout::is_sample(folder, project) || has_pytest() {
            continue;
        }
        let texts: Vec<_> = tests.iter().filter_map(|file| read_config(file)).collect();
        if texts
            .iter()
            .flat_map(|text| text.lines())
            .any(|line| FOREIGN.iter().any(|start| line.starts_with(start)))
        {
            foreign.insert(project);
        } else if texts.iter().any(|text| text.contains("unittest") && text.contains("TestCase")) {
            let start = upward(folder, project).find(|folder| !folder.join("__init__.py").is_file());
            let start = start.and_then(|start| paths::below(start, project)).unwrap_or_default();
            projects.entry(project).or_default().insert(format!("./{start}"));
        }
    }
    projects.retain(|project, _| !foreign.contains(project));
    projects
}
