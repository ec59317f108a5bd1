//! Finds characters that a reader cannot see.
