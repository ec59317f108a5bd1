//! A declarative reconciler for the setup of AI coding agents.

mod document;
mod redact;
