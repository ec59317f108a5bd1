//! Building and inspecting a setup.

pub(crate) mod adopt;
pub(crate) mod client_version;
pub(crate) mod doctor;
pub(crate) mod library;
pub(crate) mod managed;
#[expect(clippy::disallowed_methods, reason = "scratch copies of a setup")]
pub(crate) mod probe;
pub(crate) mod repos;
pub(crate) mod sync;
