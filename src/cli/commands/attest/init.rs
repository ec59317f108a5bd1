//! `ctrl attest --init`

use camino::Utf8Path;

use crate::base::machine::Machine;
use crate::base::style::count;
use crate::cli::reply::{Outcome, Reply};
use crate::evidence::attest::Draft;

pub(super) fn run(machine: &Machine, root: &Utf8Path, dry_run: bool) -> Outcome {
    let draft = Draft::of(root)?;
    let reply = if dry_run {
        Reply::data(draft.text())
    } else {
        draft.save(machine, root)?;
        let next = match draft.todos {
            0 => "Read them".to_owned(),
            todos => format!("Resolve {}", count(todos, "todo")),
        };
        Reply::report(format!(
            "Drafted {} in ctrl.kdl. {next}, commit, and run `ctrl trust`.\n",
            count(draft.legs, "leg")
        ))
    };
    Ok(reply.field("leg_count", draft.legs).field("todo_count", draft.todos).field("draft", draft.text()))
}
