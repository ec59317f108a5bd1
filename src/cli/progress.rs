//! Watches the work for the terminal: a bar when it takes long, and a clean stop on Ctrl-C.

use std::io::IsTerminal;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag;

use super::context::Context;
use crate::engine::apply::Observer;

const SHOWN_AFTER: Duration = Duration::from_secs(1);
/// The line shown while planning. It does not move, so that it cannot draw over a question that git asks.
const PLANNING: &str = "Comparing the files with the manifest…";
const WRITING: &str = "Writing {wide_bar} {pos}/{len}";

struct Signals {
    /// Outside a transaction a signal ends the process as usual.
    is_idle: Arc<AtomicBool>,
    is_raised: Arc<AtomicBool>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { is_idle: Arc::new(AtomicBool::new(true)), is_raised: Arc::default() };
    for &signal in TERM_SIGNALS {
        // Without a handler the signal kills ctrl, which the journal survives too.
        let _ = flag::register_conditional_default(signal, signals.is_idle.clone());
        let _ = flag::register(signal, signals.is_raised.clone());
    }
    signals
});

pub(super) struct Progress {
    bar: ProgressBar,
    /// Dropping it calls off the bar's appearance.
    _timer: mpsc::Sender<()>,
    /// The steps left until a debug build kills itself, for the tests that interrupt each step in turn.
    #[cfg(debug_assertions)]
    steps_to_live: Option<std::sync::atomic::AtomicU64>,
}

impl Progress {
    pub fn new(context: &Context) -> Self {
        let (bar, (timer, called_off)) = (ProgressBar::hidden().with_style(style(PLANNING)), mpsc::channel());
        if !context.globals.quiet && std::io::stderr().is_terminal() {
            let bar = bar.clone();
            std::thread::spawn(move || {
                if called_off.recv_timeout(SHOWN_AFTER) == Err(mpsc::RecvTimeoutError::Timeout) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.tick();
                }
            });
        }
        Self {
            bar,
            _timer: timer,
            #[cfg(debug_assertions)]
            steps_to_live: context
                .machine
                .var("CTRL_TEST_STOP_AT_STEP")
                .and_then(|step| step.parse().ok())
                .map(std::sync::atomic::AtomicU64::new),
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Progress {
    #[cfg(debug_assertions)]
    fn before_step(&self) -> std::io::Result<()> {
        if self.steps_to_live.as_ref().is_some_and(|left| left.fetch_sub(1, Ordering::SeqCst) == 0) {
            // The test, which waits for this, sends the signal of its choice.
            crate::base::platform::suspend()?;
        }
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        SIGNALS.is_raised.load(Ordering::Relaxed)
    }

    fn transaction(&self, writes: Option<usize>) {
        SIGNALS.is_idle.store(writes.is_none(), Ordering::SeqCst);
        self.bar.set_style(style(writes.map_or("", |_| WRITING)));
        self.bar.set_length(writes.unwrap_or_default() as u64);
        self.bar.reset();
    }

    fn prepared_one(&self) {
        self.bar.inc(1);
    }

    /// Stdout is ctrl's own, and may be one JSON document.
    fn command_output(&self) -> Stdio {
        self.bar.set_style(style(""));
        self.bar.force_draw();
        std::io::stderr().into()
    }
}
