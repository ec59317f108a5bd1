//! GitHub's REST API: an App's tokens, and the pull requests of one repository.

mod api;
mod app;
mod pulls;

pub(crate) use api::Patience;
pub(crate) use app::{App, Grant, Repository};
pub(crate) use pulls::{Comment, Pull, Pulls};
