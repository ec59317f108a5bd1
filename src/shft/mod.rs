//! The loop that works through an issue backlog.
