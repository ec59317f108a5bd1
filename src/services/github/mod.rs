//! GitHub's REST API: an App's tokens, and the issues and pull requests of one repository.

mod api;
mod app;
mod client;
mod forks;
mod issues;
mod pulls;
mod repository;

pub(crate) use api::Timeouts;
pub(crate) use app::{App, Grant};
pub(crate) use client::Client;
pub(crate) use issues::{About, Comment, Issue};
pub(crate) use pulls::Pull;
pub(crate) use repository::Repository;
