//! A declarative reconciler for the setup of AI coding agents.

mod apply;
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
mod plan;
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
mod workspace;

pub use diagnostic::{Diagnostic, Failure, Severity};
pub use machine::Machine;
pub use plan::{Action, Change, Plan, State};
pub use workspace::{Applied, Options, Selection, Workspace};
