//! Watches a transaction for the terminal: a bar when it takes long, and a clean stop on Ctrl-C.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag;

use super::context::Context;
use crate::apply::Observer;

const SHOWN_AFTER: Duration = Duration::from_secs(1);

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
    is_wanted: bool,
    started: Instant,
    total: AtomicU64,
    done: AtomicU64,
    bar: OnceLock<ProgressBar>,
    /// For the tests that kill a debug build at each step in turn.
    #[cfg(debug_assertions)]
    steps_to_live: Option<AtomicU64>,
}

impl Progress {
    pub fn new(context: &Context) -> Self {
        Self {
            is_wanted: !context.globals.quiet && std::io::IsTerminal::is_terminal(&std::io::stderr()),
            started: Instant::now(),
            total: AtomicU64::default(),
            done: AtomicU64::default(),
            bar: OnceLock::new(),
            #[cfg(debug_assertions)]
            steps_to_live: context
                .machine
                .var("CTRL_TEST_STOP_AT_STEP")
                .and_then(|step| step.parse().ok())
                .map(AtomicU64::new),
        }
    }
}

impl Observer for Progress {
    #[cfg(all(debug_assertions, unix))]
    fn before_step(&self) -> std::io::Result<()> {
        if self.steps_to_live.as_ref().is_some_and(|left| left.fetch_sub(1, Ordering::SeqCst) == 0) {
            // The test, which waits for this, sends the signal of its choice.
            signal_hook::low_level::raise(signal_hook::consts::SIGSTOP)?;
        }
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        SIGNALS.is_raised.load(Ordering::Relaxed)
    }

    fn transaction(&self, writes: Option<usize>) {
        SIGNALS.is_idle.store(writes.is_none(), Ordering::SeqCst);
        self.total.store(writes.unwrap_or_default() as u64, Ordering::Relaxed);
        self.done.store(0, Ordering::Relaxed);
        self.bar.get().inspect(|bar| bar.finish_and_clear());
    }

    fn prepared_one(&self) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        if self.is_wanted && self.started.elapsed() > SHOWN_AFTER {
            let bar = self.bar.get_or_init(|| {
                let style = ProgressStyle::with_template("Writing {wide_bar} {pos}/{len}");
                ProgressBar::new(self.total.load(Ordering::Relaxed))
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            });
            bar.set_position(done);
        }
    }
}
