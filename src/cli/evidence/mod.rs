//! Commands that make an agent show its work.

mod attest;
mod quality;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camino::{Utf8Path, Utf8PathBuf};
use indicatif::ProgressBar;

use super::context::Context;
use super::reply::Outcome;
use crate::checks::project;
use crate::diagnostic::{Diagnostic, Failure};
use crate::paths;
use crate::scope::PROJECT_MANIFEST;
use crate::state::Grant;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Hold a change to one quality floor, with the project's own tools
    #[command(subcommand, after_help = quality::EXAMPLES)]
    Quality(quality::Command),
    Attest(attest::Args),
}

pub(super) fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Quality(command) => quality::run(command, context),
        Command::Attest(args) => attest::run(&args, context),
    }
}

/// The commands that a project's `quality` and `attest` nodes name, for `ctrl trust`.
pub(super) fn grants(context: &Context, root: &Utf8Path) -> Result<Vec<Grant>, Failure> {
    let machine = &context.machine;
    Ok([crate::quality::grants(machine, root)?, crate::attest::Config::load(root)?.grants(machine, root)?]
        .concat())
}

#[derive(clap::Args)]
struct Consent {
    /// Run the project's commands this once, without `ctrl trust`
    #[arg(long)]
    allow_project_commands: bool,
}

impl Consent {
    fn require(&self, context: &Context, root: &Utf8Path, grants: &[Grant]) -> Result<(), Failure> {
        if self.allow_project_commands {
            Ok(())
        } else {
            Ok(project::require_trust(&context.machine, root, grants)?)
        }
    }
}

/// The project that `--manifest` names, or else the one around the working folder.
fn root(context: &Context) -> Result<Utf8PathBuf, Failure> {
    let Some(manifest) = context.globals.manifest.clone() else {
        return Ok(project::root(&context.machine.cwd)?.to_owned());
    };
    let manifest = context.machine.absolute(paths::utf8(manifest)?.as_str());
    if manifest.file_name() != Some(PROJECT_MANIFEST) || !manifest.is_file() {
        return Err(Diagnostic::error(
            "ctrl::usage",
            format!("{manifest} is not a project's {PROJECT_MANIFEST}"),
        )
        .into());
    }
    Ok(project::root(&paths::resolve(paths::parent(&manifest))?)?.to_owned())
}

/// Tools run in process groups of their own, which Ctrl-C does not reach. A second signal ends ctrl at once.
fn interruption() -> Result<Arc<AtomicBool>, Failure> {
    let raised = Arc::<AtomicBool>::default();
    for &signal in signal_hook::consts::TERM_SIGNALS {
        signal_hook::flag::register_conditional_default(signal, raised.clone())?;
        signal_hook::flag::register(signal, raised.clone())?;
    }
    Ok(raised)
}

/// Shown only on a terminal, and cleared when it is dropped.
fn spinner(context: &Context) -> ProgressBar {
    let spinner = if context.globals.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    spinner
}

/// Rows of styled cells as aligned lines.
fn columns<const N: usize>(rows: &[[(anstyle::Style, String); N]]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0));
    let line = |row: &[(anstyle::Style, String); N]| {
        let used = row.iter().rposition(|(_, text)| !text.is_empty()).unwrap_or(0);
        let cells = row.iter().zip(widths).take(used + 1).enumerate().filter(|(_, (_, width))| *width > 0);
        let cell = |(column, ((style, text), width)): (usize, (&(anstyle::Style, String), usize))| {
            let width = if column == used { 0 } else { width };
            format!("  {}", crate::report::style::paint(*style, format!("{text:width$}")))
        };
        cells.map(cell).collect::<String>() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Indents what a program printed.
fn quoted(output: &str) -> String {
    let plain = anstream::adapter::strip_str(output).to_string();
    plain
        .lines()
        .map(|line| format!("      {}", crate::report::style::inert(line)).trim_end().to_owned() + "\n")
        .collect()
}
