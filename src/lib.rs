//! A declarative reconciler for the setup of AI coding agents.

mod checks;
mod context;
mod doctor;
mod document;
mod fanout;
mod github;
mod guard;
mod probe;
mod redact;
mod secrets;
