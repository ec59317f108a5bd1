//! `ctrl hud emit`

use std::io::{BufRead, Read};

use serde_json::{Value, json};

use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::hud::{self, Event, Files};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// info, pass, warn, fail, read, skill, context…; or - for a JSON event on each line of stdin
    #[arg(value_name = "TYPE")]
    kind: String,
    /// What the timeline shows
    message: Option<String>,
    /// The file, skill or rule that it is about
    #[arg(long)]
    name: Option<String>,
    /// The project's name, in place of the working folder's git root
    #[arg(long)]
    project: Option<String>,
    /// The program that it comes from
    #[arg(long)]
    source: Option<String>,
    /// Details, such as {"pass": 9, "fail": 1} for compliance_update
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    data: Option<Value>,
}

pub(super) fn run(args: Args, context: &Context) -> Outcome {
    let Args { kind, message, name, project, source, data } = args;
    let mut machine = context.machine.clone();
    if kind != "-" {
        let event = json!({"type": kind, "message": message, "name": name, "project": project, "source": source, "data": data});
        send(event.to_string().as_bytes(), &machine)?;
        return Ok(Reply::default().field("event_count", 1));
    }
    let (mut stdin, mut line, mut sent) = (std::io::stdin().lock(), Vec::new(), 0);
    for number in 1.. {
        line.clear();
        if stdin.by_ref().take((hud::MAX_BYTES + "\r\n".len()) as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if !line.trim_ascii().is_empty() {
            machine.now = jiff::Timestamp::now();
            send(line.trim_ascii_end(), &machine).map_err(|problem| Diagnostic {
                message: format!("line {number}: {}", problem.message),
                ..problem
            })?;
            sent += 1;
        }
    }
    Ok(Reply::default().field("event_count", sent))
}

fn send(json: &[u8], machine: &Machine) -> Result<()> {
    let event: Event = hud::parse(json, machine)?;
    Files::set_up(machine)?;
    Ok(hud::try_emit(machine, || {
        if event.project.is_empty() { event.within(&machine.cwd, machine) } else { event }
    })?)
}
