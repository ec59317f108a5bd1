//! Tests that a change may break although no tool runs them: there never was one, or the change took it away.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::scripts::Commands;
use super::tools::{JUSTFILES, MAKEFILES, TOOLS};
use super::{Choices, Job, Language, Role, file_kinds, language, layout};
use crate::base::paths;

/// What a row says of one of [`lost_entry_points`].
pub(crate) const STOPPED: &str = "the change stops it from running tests";

/// The tests among `files` whose component has a changed file that is neither source code nor prose.
pub(crate) fn tests_beside<'a>(
    root: &Utf8Path,
    files: &'a [Utf8PathBuf],
    changed: &[Utf8PathBuf],
) -> Vec<&'a Utf8PathBuf> {
    let changed = changed.iter().filter(|file| Language::of(file).is_none());
    let changed: Vec<_> = changed.filter(|file| !language::has_extension(file, language::PROSE)).collect();
    let (mut asked, mut components) = (BTreeSet::new(), BTreeSet::new());
    let mut is_beside = |file: &&Utf8PathBuf| {
        let Some(language) = Language::of(file).filter(|_| file_kinds::is_named_test(file)) else {
            return false;
        };
        let component = |file| language.component(file, root).map(Utf8Path::to_owned);
        if asked.insert(language.name) {
            components.extend(changed.iter().map(|file| (language.name, component(file))));
        }
        component(file).is_some_and(|own| {
            !layout::is_sample(paths::parent(file), &own) && components.contains(&(language.name, Some(own)))
        })
    };
    files.iter().filter(|file| is_beside(file)).collect()
}

/// The folder and name of each entry point that ran tests before the change, and shows no sign of doing so now.
///
/// `earlier` gives the text that a file had. One whose work has gone to another tool is left out.
pub(crate) fn lost_entry_points<'a>(
    changed: &'a [Utf8PathBuf],
    earlier: &dyn Fn(&Utf8Path) -> Option<String>,
    jobs: &[Job],
    choices: &Choices,
) -> Vec<(&'a Utf8Path, &'static str)> {
    let has_entry_points = |file: &&Utf8PathBuf| {
        let mut names = [MAKEFILES, JUSTFILES, "package.json"].into_iter().flat_map(|names| names.split(' '));
        names.any(|name| file.file_name() == Some(name))
    };
    let folders: BTreeSet<_> =
        changed.iter().filter(has_entry_points).map(|file| paths::parent(file)).collect();
    let suites = || jobs.iter().filter(|job| job.roles.contains(&Role::Tests));
    // `make check` stands for tests only in some languages.
    let tools = TOOLS.iter().filter(|tool| {
        tool.roles.contains(&Role::Tests)
            && tool.is_script()
            && tool.needs_no_source()
            && !choices.disabled.iter().any(|name| name == tool.name)
    });
    let (mut lost, mut added) = (Vec::new(), Vec::new());
    for (tool, folder) in tools.flat_map(|tool| folders.iter().map(move |folder| (tool, *folder))) {
        let Some(sign) = tool.signs.first() else { continue };
        let acts = |commands: &Commands| !commands.are_idle();
        let before = sign.commands_in(&|name| earlier(&folder.join(name))).filter(acts);
        match (before, sign.commands(folder).filter(acts)) {
            (Some(before), None) => lost.push((folder, tool.name, before)),
            (Some(before), Some(now)) if before.call_a_runner(folder) && !now.call_a_runner(folder) => {
                lost.push((folder, tool.name, before));
            }
            (None, Some(_)) => added.push(folder),
            _ => {}
        }
    }
    lost.retain(|(folder, name, before)| {
        let takes_over = |job: &Job| match job.tool {
            Some(tool) => job.folder == *folder && tool.name != *name && before.run_all_of(folder, tool, &[]),
            None => paths::is_within(folder, &job.folder),
        };
        !added.iter().any(|other| paths::is_within(folder, other) || paths::is_within(other, folder))
            && !suites().any(takes_over)
    });
    lost.into_iter().map(|(folder, name, _)| (folder, name)).collect()
}
