//! A declarative reconciler for the setup of AI coding agents.

mod adopt;
mod apply;
mod attest;
mod capture;
mod checks;
#[doc(hidden)]
pub mod cli;
mod context;
mod diagnostic;
mod digest;
mod doctor;
mod document;
mod fanout;
mod fleet;
mod git;
mod github;
mod guard;
mod hud;
mod library;
mod limits;
mod machine;
mod manifest;
mod paths;
mod plan;
mod platform;
mod probe;
mod quality;
mod redact;
mod remote;
mod report;
mod resource;
mod scope;
mod secrets;
mod shft;
mod source;
mod state;
mod surroundings;
mod unicode;
mod workspace;

pub use diagnostic::{Diagnostic, Failure, Severity};
pub use machine::Machine;
pub use plan::{Action, Change, Plan, State};
pub use workspace::{Applied, Options, Selection, Workspace};
