//! Runs the setup and the checks on the base as it is, since what fails there fails for every agent.

use super::runner::Runner;
use super::{dirs, gate, lockfiles, stream};
use crate::base::diagnostic::{Diagnostic, Failure, Severity};
use crate::base::process::Ending;
use crate::base::{codes, paths};
use crate::engine::resource::command_line;

/// Gives the warnings.
pub(crate) fn rehearse(runner: &Runner) -> Result<Vec<Diagnostic>, Failure> {
    let folder = tempfile::Builder::new()
        .prefix("trial-")
        .tempdir_in(runner.project_backlog.project.state_folder("work")?)?;
    let folder = paths::utf8(folder.keep())?;
    let found = rehearse_in(runner, &folder);
    dirs::remove(&folder)?;
    Failure::check(found?.into_iter().collect())
}

fn rehearse_in(runner: &Runner, folder: &camino::Utf8Path) -> Result<Option<Diagnostic>, Failure> {
    let (project_backlog, settings) = (runner.project_backlog, &runner.project_backlog.settings);
    let base = project_backlog.fetch_base()?;
    let dirs = runner.prepare_dirs(folder, "shft/trial", &base, &base)?;
    let needed = [lockfiles::setup(runner, &dirs.clone), gate::tests(settings)].concat();
    let floor = gate::checks(settings, None).into_iter().filter(|words| !needed.contains(words));
    for words in needed.iter().cloned().chain(floor) {
        let launch = runner.launch(&dirs, &words, false)?;
        let (ending, tail) =
            stream::quietly(launch, project_backlog.project.machine, settings.timeout, &runner.redactor)?;
        if ending == Ending::Exited(0) {
            continue;
        }
        let message = format!("with no change at all, `{}` {ending}\n{}", command_line(&words), tail.text());
        let problem = Diagnostic::error(codes::SHFT_CHECK, message.trim_end());
        let is_old_finding = !needed.contains(&words);
        return Ok(Some(match ending {
            Ending::Exited(1) if is_old_finding => Diagnostic { severity: Severity::Warning, ..problem }
                .hint("an agent's change may be held to these too; fix them, or run `ctrl quality baseline`"),
            _ => problem.hint(lockfiles::hint(&lockfiles::closed_hosts(runner, &dirs.clone))),
        }));
    }
    Ok(None)
}
