//! Plans and diagnostics as text, JSON or SARIF, with secrets masked. Decides nothing.

pub(crate) mod ci;
pub(crate) mod diagnostic;
mod diff;
pub(crate) mod json;
pub(crate) mod text;
