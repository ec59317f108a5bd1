//! The HUD: a local page of what agents are doing and whether this machine has drifted.

mod event;
mod spool;

use camino::Utf8PathBuf;

use crate::machine::Machine;
use crate::redact::Redactor;

pub(crate) use event::{Event, Kind};

/// It exists once the HUD has been set up.
fn folder(machine: &Machine) -> Utf8PathBuf {
    machine.state_folder().join("hud")
}

/// Leaves an event for the HUD, running or not. It neither waits nor fails.
///
/// Where the HUD was never set up this costs one failed `open`, and `event` is not called.
pub(crate) fn emit(machine: &Machine, event: impl FnOnce() -> Event) {
    let Ok(writer) = spool::Writer::open(&folder(machine)) else { return };
    let redactor = Redactor::new(crate::secrets::known_values(machine));
    let _ = writer.append(&event().sealed(machine.now, &redactor));
}
