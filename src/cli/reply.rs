//! What a command has to say, as text and as JSON.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::diagnostic::{Diagnostic, Failure};

pub(super) const EXIT_CHECK_FAILED: u8 = 1;
pub(super) const EXIT_ERROR: u8 = 2;
pub(super) const EXIT_USAGE: u8 = 64;

pub(super) type Outcome = Result<Reply, Failure>;

#[derive(Default)]
pub(super) struct Reply {
    pub exit: u8,
    /// What goes to stdout, unless `--json` is given. Styles are stripped off a terminal. It is not masked again.
    pub text: Vec<u8>,
    /// Whether the text is the command's result, which `--quiet` keeps, and not a report.
    pub is_data: bool,
    /// The document's fields beside `version`, `ok` and `diagnostics`.
    pub fields: Map<String, Value>,
    /// What goes to stderr, or into the document. They are masked on the way out.
    pub diagnostics: Vec<Diagnostic>,
}

impl Reply {
    /// A report for a person.
    pub fn report(text: impl Into<String>) -> Self {
        Self { text: text.into().into_bytes(), ..Self::default() }
    }

    /// Bytes that go to stdout exactly as they are.
    pub fn data(bytes: impl Into<Vec<u8>>) -> Self {
        Self { text: bytes.into(), is_data: true, ..Self::default() }
    }

    pub fn field(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn diagnostics(mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.diagnostics.extend(diagnostics);
        self
    }

    /// Exits 1 if a check did not hold.
    pub fn failing_if(self, failed: bool) -> Self {
        Self { exit: self.exit.max(if failed { EXIT_CHECK_FAILED } else { 0 }), ..self }
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        Self { exit: EXIT_ERROR, diagnostics: failure.diagnostics, ..Self::default() }
    }
}
