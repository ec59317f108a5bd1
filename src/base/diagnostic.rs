//! Errors, warnings and notes, as data.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use camino::Utf8PathBuf;

use crate::base::codes;

pub(crate) type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// The work cannot be done.
    Error,
    /// The work is done, but not quite as declared. `--strict` fails on it.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    /// The word that `--json` uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// A file that the user wrote for ctrl, kept so that messages can point into it.
#[derive(Debug)]
pub(crate) struct SourceText {
    pub path: Utf8PathBuf,
    /// The path as messages show it.
    pub name: String,
    pub text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl SourceText {
    pub fn new(path: impl Into<Utf8PathBuf>, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), name: name.into(), text: text.into(), line_ends: OnceLock::new() }
    }
}

/// A span of bytes in a [`SourceText`]. It prints as `manifest.kdl:12`.
#[derive(Clone)]
pub(crate) struct Origin {
    pub file: Arc<SourceText>,
    pub span: Range<usize>,
}

impl Origin {
    pub fn line(&self) -> usize {
        let ends = self
            .file
            .line_ends
            .get_or_init(|| memchr::memchr_iter(b'\n', self.file.text.as_bytes()).collect());
        ends.partition_point(|end| *end < self.span.start) + 1
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One problem or remark, with a stable code. Its text is not yet masked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// A stable name, such as `ctrl::manifest::unknown_node`.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// Further lines, shown with `--verbose` and in JSON.
    pub(crate) details: Vec<String>,
    pub(crate) labels: Vec<(Origin, String)>,
}

impl Diagnostic {
    pub(crate) fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Error,
            message: message.into(),
            hint: None,
            details: Vec::new(),
            labels: Vec::new(),
        }
    }

    pub(crate) fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    pub(crate) fn note(code: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(code, message) }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(lines);
        self
    }

    /// Points at `origin`, unless it already points somewhere more exact.
    pub(crate) fn at(self, origin: &Origin) -> Self {
        if self.labels.is_empty() { self.label(origin, "") } else { self }
    }

    pub(crate) fn label(mut self, origin: &Origin, text: impl Into<String>) -> Self {
        self.labels.push((origin.clone(), text.into()));
        self
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.labels.first() {
            Some((origin, _)) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Wraps an error of `fs_err`, which names the path itself.
impl From<std::io::Error> for Diagnostic {
    fn from(error: std::io::Error) -> Self {
        Self::error(codes::IO, error.to_string())
    }
}

/// Everything that stopped a piece of work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong. At least one of these is an error.
    pub diagnostics: Vec<Diagnostic>,
}

impl Failure {
    /// Sorts the diagnostics, errors first and by line, and gives them back unless one is an error.
    pub(crate) fn check(mut diagnostics: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Self> {
        let place = |diagnostic: &Diagnostic| {
            diagnostic
                .labels
                .first()
                .filter(|_| diagnostic.is_error())
                .map(|(origin, _)| (origin.file.name.clone(), origin.span.start))
        };
        diagnostics.sort_by_cached_key(|diagnostic| (diagnostic.severity, place(diagnostic)));
        diagnostics.dedup_by(|a, b| {
            a.is_error() && (a.code, &a.message, place(a)) == (b.code, &b.message, place(b))
        });
        if diagnostics.iter().any(Diagnostic::is_error) { Err(Self { diagnostics }) } else { Ok(diagnostics) }
    }
}

impl<E: Into<Diagnostic>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { diagnostics: vec![error.into()] }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostics.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}

impl std::error::Error for Failure {}

/// The hint "did you mean …?" when one of `known` is close to `typed`.
pub(crate) fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| format!("did you mean `{name}`?"))
}
