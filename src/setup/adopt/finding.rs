//! What is new in a home, and which of it to take.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use super::Adoption;
use crate::base::diagnostic::{Diagnostic, Failure, Severity};
use crate::clients::formats::plugins::installed::ENABLED;
use crate::engine::model::Slot;

pub(super) const PLUGIN: &str = "plugin";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Added,
    Changed,
    Deleted,
}

/// One thing that a person can choose.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Finding {
    pub event: Event,
    pub noun: &'static str,
    /// Empty for what has no name but its path.
    pub name: String,
    pub path: Utf8PathBuf,
}

pub(crate) enum Choice {
    /// What `adopt` takes.
    All,
    /// It is only a look, and fetches nothing.
    Look,
    Only(HashSet<Finding>),
}

impl Finding {
    pub fn verb(&self) -> &'static str {
        match self.event {
            Event::Added => "added",
            Event::Changed => "changed",
            Event::Deleted => "deleted",
        }
    }

    /// ``skill `deploy` ``, on one line.
    pub fn label(&self) -> String {
        match self.name.as_str() {
            "" => self.noun.to_owned(),
            name => format!("{} `{}`", self.noun, name.replace('\n', " ")),
        }
    }
}

fn added(noun: &'static str, name: &str, path: &Utf8Path) -> Finding {
    Finding { event: Event::Added, noun, name: name.to_owned(), path: path.to_owned() }
}

impl Adoption<'_> {
    pub(super) fn takes_all(&self) -> bool {
        matches!(self.choice, Choice::All)
    }

    pub(super) fn is_chosen(&self, noun: &'static str, name: &str, path: &Utf8Path) -> bool {
        match self.choice {
            Choice::All => true,
            Choice::Look => noun != PLUGIN,
            Choice::Only(chosen) => chosen.contains(&added(noun, name, path)),
        }
    }

    /// Notes something new, and says whether to take it.
    pub(super) fn offer(&mut self, noun: &'static str, name: &str, path: &Utf8Path) -> bool {
        self.findings.push(added(noun, name, path));
        self.is_chosen(noun, name, path)
    }

    /// As [`Self::offer`]. A plugin that cannot become a source is no longer new once its switch has been taken.
    pub(super) fn offer_plugin(&mut self, id: &str, settings: &Utf8Path) -> bool {
        let switch = Slot::Key(vec![ENABLED.to_owned(), id.to_owned()]);
        (self.takes_all() || self.ledger.get(&self.display_path(settings), &switch).is_none())
            && self.offer(PLUGIN, id, settings)
    }

    /// Takes one step. In the daily commands, a client's file that cannot be read does not stop the others.
    pub(super) fn attempt(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match step(self) {
            Err(failure) if !self.takes_all() => {
                for problem in failure.diagnostics {
                    if self.remarks.iter().all(|earlier| earlier.message != problem.message) {
                        self.remarks.push(Diagnostic { severity: Severity::Warning, ..problem });
                    }
                }
                Ok(())
            }
            result => result,
        }
    }
}
