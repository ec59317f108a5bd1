//! `ctrl hud url`, `open` and `clear`

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{daemon, serve, survey};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::hud::{Files, Running};

fn required(context: &Context) -> Result<Running> {
    daemon::running(context)?.ok_or_else(|| {
        Diagnostic::error(codes::HUD_STOPPED, "the HUD is not running").hint("`ctrl hud` starts it")
    })
}

pub(super) fn url(context: &Context) -> Outcome {
    let url = Files::of(&context.machine).url(&required(context)?)?;
    survey::remember_shell(context);
    Ok(Reply::data(format!("{url}\n")).field("url", url))
}

pub(super) fn open(context: &Context) -> Outcome {
    let running = match daemon::running(context)? {
        Some(running) => running,
        None => daemon::spawn(serve::port(context, None)?, context)?,
    };
    survey::remember_shell(context);
    let by_hand = "`ctrl hud url` prints the address to paste into a browser";
    open::that_detached(Files::of(&context.machine).doorway(&running)?).map_err(|error| {
        Diagnostic::error(codes::HUD_BROWSER, format!("the HUD is running, but no browser opened: {error}"))
            .hint(by_hand)
    })?;
    let address = running.address();
    Ok(Reply::report(format!("Opening {address}. If it does not show, {by_hand}.\n"))
        .field("address", address))
}

pub(super) fn clear(project: &str, context: &Context) -> Outcome {
    let address = required(context)?.address();
    let token = Files::of(&context.machine).token()?;
    // A proxy from the environment must not see the token.
    let config =
        ureq::Agent::config_builder().proxy(None).timeout_global(Some(std::time::Duration::from_secs(20)));
    let request = config
        .build()
        .new_agent()
        .delete(format!("{address}/api/projects/{}", utf8_percent_encode(project, NON_ALPHANUMERIC)));
    let problem = match request.header("Authorization", format!("Bearer {token}")).call() {
        Ok(_) => {
            return Ok(
                Reply::report("The project is hidden until its next event.\n").field("project", project)
            );
        }
        Err(ureq::Error::StatusCode(404)) => format!("the HUD has no project `{project}`"),
        Err(error) => format!("the HUD did not answer: {error}"),
    };
    Err(Diagnostic::error(codes::HUD_CLEAR, problem).into())
}
