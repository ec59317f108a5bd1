//! Locked git sources.
