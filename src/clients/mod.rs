//! What ctrl knows of each agent client. The facts are the files in `clients/`.

mod client;
pub(crate) mod embedded;
mod kind;
pub(crate) mod support;

pub(crate) use client::{Client, in_scope, number, words};
pub(crate) use kind::{Kind, NeedsTrust, Storage};
