//! Tells of each step: the terminal, the log, `shft status` and the HUD.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::log;
use super::project::Project;
use super::queue::QueuedIssue;
use super::report::Report;
use super::worker::{Stop, Worker};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::Redactor;
use crate::base::style::strip_control;
use crate::services::hud::{self, Event, Kind, Presence};

const MOST_QUEUED: usize = 50;
const MOST_OUTCOMES: usize = 10;
const MOST_REASON_BYTES: usize = 500;

/// Whoever started the loop.
pub(crate) struct Listener<'a> {
    /// Is given each step.
    pub step: &'a dyn Fn(&str),
    /// Is given each line that the agent and the checks print.
    pub line: &'a dyn Fn(&str),
    /// Is given what is not as it could be, before the first step.
    pub remarks: &'a dyn Fn(&[Diagnostic]),
    pub interrupted: &'a AtomicBool,
}

pub(super) struct Journal<'a> {
    pub project: &'a Project<'a>,
    pub worker: &'a mut Worker,
    pub listener: &'a Listener<'a>,
    pub redactor: &'a Redactor,
    /// The issues that are ready, after the current one.
    pub waiting: Vec<QueuedIssue>,
    /// What came of its latest iterations, newest first.
    outcomes: Vec<Value>,
    presence: Option<Presence>,
}

impl<'a> Journal<'a> {
    pub fn new(
        project: &'a Project<'a>,
        worker: &'a mut Worker,
        listener: &'a Listener<'a>,
        redactor: &'a Redactor,
    ) -> Self {
        Self {
            project,
            worker,
            listener,
            redactor,
            waiting: Vec::new(),
            outcomes: Vec::new(),
            presence: None,
        }
    }

    /// Tells what came of an iteration.
    pub fn conclude(&mut self, report: &Report) -> Result<()> {
        let reason = strip_control(report.reason.as_deref().unwrap_or_default());
        let outcome = json!({
            "id": format!("#{}", report.issue),
            "title": report.title,
            "result": report.result.name(),
            "reason": reason[..reason.floor_char_boundary(MOST_REASON_BYTES)],
        });
        self.outcomes.insert(0, outcome);
        self.outcomes.truncate(MOST_OUTCOMES);
        self.say(&report.summary())
    }

    pub fn say(&mut self, message: &str) -> Result<()> {
        self.announce("running", message)
    }

    pub fn announce(&mut self, state: &str, message: &str) -> Result<()> {
        let message = strip_control(&self.redactor.text(message)).replace('\n', " ");
        (self.listener.step)(&message);
        Presence::keep(&mut self.presence, self.project.machine, &self.worker.status.id);
        hud::emit(self.project.machine, || {
            let event = Event::new(Kind::Loop, &message)
                .within(&self.project.root, self.project.machine)
                .source("shft");
            Event { at: Some(self.project.now().as_millisecond()), ..event.data(self.progress(state)) }
        });
        log::append(self.project, &self.worker.status.id, &message)?;
        self.worker.status.step = message;
        self.worker.save()
    }

    fn progress(&self, state: &str) -> Value {
        let status = &self.worker.status;
        let task = |id: &str, title: &str| json!({"id": format!("#{id}"), "title": title});
        let ready = self.waiting.iter().take(MOST_QUEUED);
        json!({
            "worker": status.id,
            "state": state,
            "outcomes": self.outcomes,
            "iteration": status.iteration,
            "iterations": status.iterations,
            "current": status.current.as_ref().map(|current| task(&current.issue, &current.title)),
            "queue": ready.map(|entry| task(&entry.issue.id, &entry.issue.title)).collect::<Vec<_>>(),
        })
    }

    pub fn is_signalled(&self) -> bool {
        self.listener.interrupted.load(Ordering::Relaxed)
    }

    pub fn must_stop_now(&self) -> bool {
        self.is_signalled() || self.worker.is_asked(Stop::Now)
    }
}
