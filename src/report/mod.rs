//! Plans and diagnostics as text, JSON or SARIF, with secrets masked. Decides nothing.

pub(crate) mod diagnostic;
pub(crate) mod style;
