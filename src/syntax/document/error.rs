use std::fmt;

/// Why a document cannot be read or edited. It never quotes the file, which may hold secrets.
#[derive(Debug, Clone)]
pub(crate) struct Error {
    pub message: String,
    /// Line and column, from 1.
    pub position: Option<(usize, usize)>,
}

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), position: None }
    }

    pub(super) fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Self { message: message.into(), position: Some((line, column)) }
    }

    /// Text pasted from a web page may have a space that looks like any other.
    pub(super) fn with_unseen_cause(mut self, text: &str) -> Self {
        let line = self.position.and_then(|(line, _)| text.lines().nth(line - 1));
        if line.is_some_and(|line| line.contains('\u{a0}')) {
            self.message += " (the line has a no-break space)";
        }
        self
    }

    /// A complaint about a key that the caller named.
    pub(super) fn about(key: &[String], complaint: &str) -> Self {
        Self::new(format!("`{}` {complaint}", key.join(".")))
    }

    pub(super) fn no_key() -> Self {
        Self::new("an edit needs a key")
    }

    pub(super) fn root_is_not_a_map(text: &str, offset: usize) -> Self {
        Self::at(text, offset, "the top level is not a map of keys")
    }

    pub(super) fn too_deep(text: &str, offset: usize) -> Self {
        let limit = super::format::MAX_DEPTH;
        Self::at(text, offset, format!("values nest deeper than the limit of {limit} levels"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
