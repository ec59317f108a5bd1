//! GitHub, reached as a GitHub App and never as a person.

mod api;
mod app;

pub(crate) use api::Patience;
pub(crate) use app::{App, Grant, Repository};
