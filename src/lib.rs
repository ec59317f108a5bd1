//! A declarative reconciler for the setup of AI coding agents.
//!
//! ```
//! use ctrlshft::{Machine, Options, Selection, Workspace};
//!
//! # let folder = tempfile::tempdir()?;
//! # let home = folder.path();
//! std::fs::write(home.join("manifest.kdl"), r#"file "~/hello" text="world""#)?;
//! let machine = Machine::new(home, home, [], std::time::SystemTime::now())?;
//! let workspace = Workspace::open(machine, &Selection::default())?;
//! assert_eq!(workspace.plan(&Options::default())?.changes()[0].path, "~/hello");
//! workspace.apply(&Options::default())?;
//! assert!(workspace.plan(&Options::default())?.is_clean());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs, unnameable_types, clippy::cognitive_complexity)]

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
mod dotenv;
mod fanout;
mod fleet;
mod git;
mod github;
mod guard;
mod guard_rules;
mod hud;
mod library;
mod limits;
mod machine;
mod manifest;
mod paths;
mod plan;
mod platform;
mod probe;
mod process;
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
