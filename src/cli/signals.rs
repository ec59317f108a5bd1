//! A clean stop for commands whose programs run in process groups of their own, which Ctrl-C does not reach.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, TERM_SIGNALS};
use signal_hook::flag;

use crate::base::platform;

/// A flag that INT, TERM and HUP raise in place of ending the process. Ctrl-C ends it once the flag is up.
pub(super) fn interrupted() -> io::Result<Arc<AtomicBool>> {
    let raised = Arc::<AtomicBool>::default();
    // Not the others: `timeout` and a closing terminal send theirs twice.
    flag::register_conditional_default(SIGINT, raised.clone())?;
    for signal in TERM_SIGNALS.iter().copied().chain(platform::hangup_signal()) {
        flag::register(signal, raised.clone())?;
    }
    Ok(raised)
}
