//! A workflow and a git hook that run `ctrl drift`.

use camino::Utf8Path;

use super::Start;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::scope::Scope;
use crate::base::{codes, git, paths};
use crate::engine::model::Mode;

const WORKFLOW: &str = ".github/workflows/ctrl.yml";

impl Start {
    /// The top of the checkout, and the command that checks the project from there.
    fn drift_command<'s>(scope: &'s Scope, flags: &str) -> Result<(&'s Utf8Path, String)> {
        let top = git::root_of(&scope.root).ok_or_else(|| {
            Diagnostic::error(codes::INIT_NO_REPOSITORY, "a workflow or a hook needs a git repository")
                .hint("run `git init` first")
        })?;
        let manifest = format!("./{}", paths::below(&scope.manifest, top).unwrap_or_default());
        let named = (top != scope.root).then(|| shlex::try_quote(&manifest).ok()).flatten();
        Ok((
            top,
            format!(
                "ctrl drift {flags}{}",
                named.map(|path| format!(" --manifest {path}")).unwrap_or_default()
            ),
        ))
    }

    pub fn workflow(&mut self, scope: &Scope) -> Result<()> {
        let (top, command) = Self::drift_command(scope, "--locked --format github")?;
        if top.join(WORKFLOW).exists() {
            self.note(
                format!("{WORKFLOW} exists, and is left as it is"),
                format!("it should run `{command}`"),
            );
            return Ok(());
        }
        let text = include_str!("workflow.yml")
            .replace("vVERSION", concat!("v", env!("CARGO_PKG_VERSION")))
            .replace("COMMAND", &crate::syntax::markdown::frontmatter::scalar(&command));
        self.edits.put(top.join(WORKFLOW), text, None);
        self.note(
            "the workflow needs to know where to get ctrl",
            "set the repository variables CTRL_RELEASES and CTRL_SHA256 for a binary, or CTRL_GIT to build it",
        );
        Ok(())
    }

    pub fn hook(&mut self, scope: &Scope, machine: &Machine) -> Result<()> {
        let (top, command) = Self::drift_command(scope, "--locked")?;
        let path = paths::normalize(&top.join(git::output(
            machine,
            top,
            &["rev-parse", "--git-path", "hooks/pre-commit"],
        )?));
        let common = git::output(machine, top, &["rev-parse", "--git-common-dir"])?;
        // A `core.hooksPath` elsewhere serves other repositories too.
        let is_own = [top.to_owned(), paths::normalize(&top.join(common))]
            .iter()
            .any(|own| paths::is_within(&path, own));
        if path.exists() || !is_own {
            self.note(
                format!("{} is not ctrl's to write", machine.abbreviate(&path)),
                format!("make sure that it runs `{command}`"),
            );
        } else {
            let manifest = paths::below(&scope.manifest, top)
                .and_then(|path| shlex::try_quote(path).ok())
                .unwrap_or_default();
            let script = format!(
                "#!/bin/sh\n# Refuses a commit while generated files are stale. All branches share this hook.\n\
                 [ -e ./{manifest} ] || exit 0\nexec {command}\n"
            );
            self.edits.put(path, script, Some(Mode::executable_if(true)));
        }
        Ok(())
    }
}
