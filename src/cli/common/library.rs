//! What the commands of the library share.

use crate::base::diagnostic::Severity;
use crate::cli::context::Context;
use crate::cli::planning::PlanFlags;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::workspace::{Declaration, Workspace};

/// Answers from the selected manifest. Its warnings are `plan`'s to show, and matter here only to `--strict`.
pub(in crate::cli) fn from_manifest(
    flags: &PlanFlags,
    context: &Context,
    answer: impl FnOnce(&Workspace, &Declaration) -> Outcome,
) -> Outcome {
    let (workspace, options) = (context.workspace()?, flags.options());
    let (declaration, mut warnings) = workspace.declare(&options)?;
    warnings.retain(|warning| options.strict && warning.severity == Severity::Warning);
    if !warnings.is_empty() {
        return Ok(Reply::default().diagnostics(warnings).failing_if(true));
    }
    Ok(answer(&workspace, &declaration)?.field("manifest", &workspace.scope.manifest))
}
