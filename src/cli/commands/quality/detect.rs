//! `ctrl quality detect`

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;

use crate::base::style::{BAD, FAINT, STRONG, columns, paint};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::evidence::quality::{Detected, Gap, Project};

/// List the tools that each component already has. Runs none of them
#[derive(clap::Args)]
pub(in crate::cli) struct Args {}

pub(super) fn run(project: &Project, context: &Context) -> Outcome {
    let (mut tools, gaps) = project.detect();
    let redactor = context.redactor();
    tools.iter_mut().for_each(|tool| tool.command = redactor.text(&tool.command));
    let home = |gap: &Gap| gap.component.clone().unwrap_or_else(|| ".".to_owned());
    let components: BTreeSet<_> =
        tools.iter().map(|tool| tool.component.clone()).chain(gaps.iter().map(home)).collect();
    let cells = |tool: &Detected| {
        let measures: Vec<_> = tool.measures.iter().map(|role| role.name()).collect();
        [
            (Style::new(), measures.join(", ")),
            (STRONG, tool.name.clone()),
            (
                BAD,
                tool.missing
                    .as_ref()
                    .map(|program| format!("{program} is not installed"))
                    .unwrap_or_default(),
            ),
            (FAINT, if context.globals.verbose { tool.command.clone() } else { String::new() }),
        ]
    };
    let mut text = String::new();
    for component in &components {
        text += &format!("{}\n", paint(STRONG, component));
        text.extend(columns(
            "  ",
            &tools.iter().filter(|tool| tool.component == *component).map(cells).collect::<Vec<_>>(),
        ));
        let mut unmeasured: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for gap in gaps.iter().filter(|gap| home(gap) == *component) {
            unmeasured.entry((gap.language, gap.state)).or_default().insert(gap.measures);
        }
        for ((language, state), roles) in unmeasured {
            let roles: Vec<_> = roles.iter().map(|role| role.name()).collect();
            text += &format!(
                "  {}\n",
                paint(FAINT, format!("{} for {language}: {}", state.name(), roles.join(", ")))
            );
        }
    }
    if components.is_empty() {
        text += "No source files and no tools were found.\n";
    }
    Ok(Reply::report(text).field("tools", tools).field("gaps", gaps))
}
