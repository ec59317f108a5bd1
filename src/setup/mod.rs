//! Building and inspecting a setup.

pub(crate) mod adopt;
pub(crate) mod doctor;
pub(crate) mod library;
pub(crate) mod probe;
pub(crate) mod sync;
