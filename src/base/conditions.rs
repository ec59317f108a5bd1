//! The questions that a manifest asks of a machine, whose answers change with no edit of it.
//!
//! Answers are recorded, so that a later run can tell "no longer declared" from "this shell has
//! a shorter PATH" by lowering the manifest again under the old ones.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::machine::{Machine, Movable};

/// Question to answer. The value of a variable that `env=` tests is never among them.
pub(crate) type Answers = BTreeMap<String, String>;

pub(crate) struct Conditions<'a> {
    pub machine: &'a Machine,
    /// The machine, once it is known which clients the manifest defines.
    with_homes: OnceLock<Machine>,
    assumed: Answers,
    asked: Mutex<Answers>,
}

impl<'a> Conditions<'a> {
    pub fn assuming(machine: &'a Machine, assumed: Answers) -> Self {
        Self { machine, with_homes: OnceLock::new(), assumed, asked: Mutex::default() }
    }

    /// Lets the folders of defined clients move from now on.
    pub fn add_homes(&self, homes: impl IntoIterator<Item = Movable>) {
        self.with_homes.get_or_init(|| self.machine.with_homes(homes));
    }

    pub fn answers(&self) -> Answers {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Settles a question, whatever the machine would say.
    pub fn assume(&self, question: &str, answer: &str) {
        self.asked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(question.to_owned(), answer.to_owned());
    }

    fn ask(&self, question: String, answer: impl FnOnce() -> String) -> String {
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        let assumed = self.assumed.get(&question).or(self.machine.assumed.get(&question)).cloned();
        asked.entry(question).or_insert_with(|| assumed.unwrap_or_else(answer)).clone()
    }

    fn holds(&self, question: String, answer: impl FnOnce() -> bool) -> bool {
        self.ask(question, || answer().to_string()) == "true"
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.holds(format!("command={name}"), || self.machine.find_command(name).is_some())
    }

    /// `NAME` holds if the variable is set and not empty, `NAME=value` if it is that.
    pub fn has_env(&self, test: &str) -> bool {
        self.holds(format!("env={test}"), || match test.split_once('=') {
            Some((name, value)) => self.machine.var(name).unwrap_or_default() == value,
            None => self.machine.var(test).is_some(),
        })
    }

    pub fn has_path(&self, path: &Utf8Path) -> bool {
        self.holds(format!("path={}", self.machine.abbreviate(path)), || path.exists())
    }

    /// A variable that moves a config folder, such as `CODEX_HOME`.
    pub fn folder_var(&self, name: &str) -> Option<Utf8PathBuf> {
        let answer = self.ask(name.to_owned(), || self.machine.folder_var(name).unwrap_or_default().into());
        (!answer.is_empty()).then(|| answer.into())
    }

    /// Where `~/rest` is, given the variables that move config folders.
    pub fn in_home(&self, rest: &str) -> Utf8PathBuf {
        self.with_homes.get().unwrap_or(self.machine).relocate(rest, |variable| self.folder_var(variable))
    }
}
