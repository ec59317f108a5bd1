//! Finds every test suite of a project, also one that no source file leads to.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::scripts::Commands;
use super::tools::{TOOLS, Tool};
use super::{Choices, Job, Language, Pick, Role, file_kinds, language, layout, place, signs, unittest};
use crate::base::paths;

/// A suite is left out if an entry point in its folder runs it, or a declared tool takes its place.
pub(super) fn find<'a>(root: &Utf8Path, files: &'a [Utf8PathBuf], choices: &Choices) -> Vec<(Pick<'a>, Job)> {
    let declared =
        || choices.declared.iter().enumerate().filter(|(_, (job, _))| job.roles.contains(&Role::Tests));
    let mut suites: Vec<_> = declared()
        .filter(|(_, (job, _))| !job.takes_files())
        .map(|(index, (job, _))| (Pick::Declared(index), job.clone()))
        .collect();
    let is_on = |tool: &Tool| {
        tool.roles.contains(&Role::Tests) && !choices.disabled.iter().any(|name| name == tool.name)
    };
    let parents: BTreeSet<_> = files.iter().map(|file| paths::parent(file)).collect();
    let folders: BTreeSet<_> = parents.into_iter().flat_map(|folder| signs::upward(folder, root)).collect();
    let unittests =
        unittest::projects(root, files, &|folder| declared().any(|(_, (job, _))| job.folder == folder));
    for folder in folders {
        let mut entry_points: Vec<Commands> = Vec::new();
        for (row, tool) in TOOLS.iter().enumerate().filter(|(_, tool)| is_on(tool)) {
            let starts = unittests.get(folder).filter(|_| tool.name == unittest::NAME);
            if starts.is_none()
                && (!tool.signs.iter().any(|sign| sign.is_in(folder)) || place(tool, folder, root) != folder)
            {
                continue;
            }
            let own: Vec<_> = files
                .iter()
                .filter(|file| paths::is_within(file, folder) && tool.handles(file))
                .cloned()
                .collect();
            let is_run_by =
                |commands: &Commands| commands.run_all_of(folder, tool, &tests(tool, &own, folder, root));
            if entry_points.iter().any(is_run_by) {
                continue;
            }
            let is_replaced = declared().any(|(_, (job, extensions))| {
                let takes = |file: &Utf8PathBuf| language::has_extension(file, extensions);
                paths::is_within(folder, &job.folder) && (extensions.is_empty() || own.iter().any(takes))
            });
            if !is_replaced && (tool.needs_no_source() || !own.is_empty()) {
                entry_points.extend(tool.signs.iter().filter_map(|sign| sign.commands(folder)));
                let mut suite = Job { roles: vec![Role::Tests], ..Job::of(tool, folder) };
                if let Some(starts) = starts {
                    suite.command.extend(starts.iter().cloned());
                    suite.files = own;
                }
                suites.push((Pick::Known(row, folder), suite));
            }
        }
    }
    suites
}

/// The tests among `files` that belong to the suite in `folder`, and not to a sample or another component.
fn tests<'a>(
    tool: &Tool,
    files: &'a [Utf8PathBuf],
    folder: &Utf8Path,
    root: &Utf8Path,
) -> Vec<&'a Utf8PathBuf> {
    let is_its = |file: &&Utf8PathBuf| {
        let component = Language::of(file).and_then(|language| language.component(file, root));
        component.is_none_or(|component| paths::is_within(folder, component))
            && !layout::is_sample(paths::parent(file), folder)
    };
    files.iter().filter(|file| !tool.is_script() && file_kinds::is_named_test(file)).filter(is_its).collect()
}
