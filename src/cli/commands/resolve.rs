//! Asks about each conflict, on a terminal.

use crate::base::diagnostic::Severity;
use crate::cli::context::Context;
use crate::cli::{output, terminal};
use crate::engine::plan::{Change, Plan, Side};
use crate::engine::workspace::{Options, Workspace};

/// Records the answers in `options`. False if the user would rather stop.
pub(super) fn conflicts(
    workspace: &Workspace,
    plan: &Plan,
    options: &mut Options,
    context: &Context,
) -> bool {
    let conflicts: Vec<_> = plan.changes.iter().filter(|change| change.conflict).collect();
    // They may tell of a better way out than any that is offered here.
    let notes = plan.diagnostics.iter().filter(|note| note.severity == Severity::Note && note.hint.is_some());
    output::diagnostics(&notes.cloned().collect::<Vec<_>>(), &context.globals, &context.redactor());
    for (number, conflict) in (1..).zip(&conflicts) {
        let show = |change: &Change| {
            terminal::eprint(&context.render(&plan.scope, std::slice::from_ref(change), true))
        };
        terminal::eprint(&format!("\nConflict {number} of {}\n", conflicts.len()));
        let brief = |side: &Side| {
            if matches!(side, Side::File { .. } | Side::Text(_)) { Side::Nothing } else { side.clone() }
        };
        show(&Change {
            before: brief(&conflict.before),
            after: brief(&conflict.after),
            ..(*conflict).clone()
        });
        loop {
            match terminal::ask("[d]iff, [o]verwrite with a backup, [k]eep, [c]apture or [q]uit? ").as_deref()
            {
                Some("d" | "diff") => show(conflict),
                Some("o" | "overwrite") => {
                    break options.forced.push((conflict.path.clone(), conflict.slot.clone()));
                }
                Some("k" | "keep") => {
                    break options.kept.push((conflict.path.clone(), conflict.slot.clone()));
                }
                Some("c" | "capture") => {
                    let is_this =
                        |change: &Change| (&change.path, &change.slot) == (&conflict.path, &conflict.slot);
                    match super::capture::capture(workspace, options, &is_this, false, context) {
                        Ok(captured) => break captured.changes.iter().for_each(show),
                        Err(failure) => {
                            output::diagnostics(&failure.diagnostics, &context.globals, &context.redactor())
                        }
                    }
                }
                Some("q" | "quit") | None => return false,
                Some(_) => {}
            }
        }
    }
    true
}
