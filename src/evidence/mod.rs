//! Checks that make an agent show its work.

pub(crate) mod attest;
pub(crate) mod quality;
