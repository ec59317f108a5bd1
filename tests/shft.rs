//! `shft`, with real git, real sandboxes and real agents. Only the model and GitHub are stand-ins, on loopback.
#![allow(clippy::unwrap_used)]

pub mod fake_github;
pub mod real;
mod support;

mod shft {
    mod agents;
    mod confinement;
    mod github;
    mod scene;
    mod workers;
}

#[test]
fn cases() {
    support::cases("shft");
}
