//! A declarative reconciler for the setup of AI coding agents.

mod checks;
#[doc(hidden)]
pub mod cli;
mod context;
mod diagnostic;
mod digest;
mod doctor;
mod document;
mod fanout;
mod git;
mod github;
mod guard;
mod limits;
mod machine;
mod manifest;
mod paths;
mod platform;
mod probe;
mod redact;
mod report;
mod resource;
mod scope;
mod secrets;
mod source;
mod state;
mod surroundings;
