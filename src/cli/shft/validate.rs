//! `shft validate` and `shft mint`

use super::flags::Unattended;
use crate::base::diagnostic::Failure;
use crate::base::style::{count, inert};
use crate::cli::reply::{Outcome, Reply};
use crate::services::github::Repository;
use crate::shft::{Crew, Desk, Flags, Manner, PERMISSIONS, Site, Standing, rehearse};

/// Prove that `shft afk` could start: the sandbox, the agent, its credential, the checks and the backlog
///
/// It runs the setup and the checks on the base branch, and starts no agent. Exits 1 if something stands in the way.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    unattended: Unattended,
}

/// Mint the token that an iteration would get, use it once and revoke it. It is never printed
#[derive(clap::Args)]
pub(super) struct Mint {
    /// For this repository, and not for `origin`
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<Repository>,
}

/// What goes wrong here is what the command was asked to find out.
fn as_check(site: &Site, flags: Flags, check: impl FnOnce(&Desk) -> Outcome) -> Outcome {
    let desk = Desk::open(site, flags, true)?;
    let (checked, rested) = (check(&desk), desk.rest());
    let failed = |failure: Failure| Reply::default().diagnostics(failure.diagnostics).failing_if(true);
    Ok(checked.and_then(|reply| Ok(rested.map(|()| reply)?)).unwrap_or_else(failed))
}

pub(super) fn run(args: Args, site: &Site) -> Outcome {
    as_check(site, args.unattended.flags(), |desk| {
        let (crew, queue) = match (Crew::assemble(desk, Manner::Unattended), desk.queue(false)) {
            (Ok(crew), queue) => (crew, queue?),
            (Err(mut failure), queue) => {
                failure.diagnostics.extend(queue.err());
                return Err(failure);
            }
        };
        let warnings = rehearse(&crew)?;
        let ready = queue.iter().filter(|entry| entry.standing == Standing::Ready).count();
        let (agent, sandbox, checks) =
            (crew.agent_name(), crew.sandbox_name().unwrap_or_default(), crew.checks());
        let text = format!(
            "Agent    {agent}\nSandbox  {sandbox}\nChecks   {}\nBacklog  {}, with {} ready\n",
            checks.join("\n         "),
            desk.backlog_name(),
            count(ready, "issue"),
        );
        Ok(Reply::report(inert(&text))
            .field("agent", agent)
            .field("sandbox", sandbox)
            .field("checks", checks)
            .field("ready_count", ready)
            .diagnostics([crew.remarks.clone(), warnings].concat()))
    })
}

pub(super) fn mint(args: Mint, site: &Site) -> Outcome {
    as_check(
        site,
        Flags { backlog: Some("github".into()), repository: args.repo, ..Flags::default() },
        |desk| {
            desk.reach()?;
            let granted = PERMISSIONS.map(|(name, level)| format!("{name}={level}"));
            let text = format!(
                "Minted a token for {} ({}), and revoked it.\n",
                desk.backlog_name(),
                granted.join(", ")
            );
            Ok(Reply::report(text).field("permissions", granted))
        },
    )
}
