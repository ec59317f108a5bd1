//! One quality floor from a repository's own tools.
