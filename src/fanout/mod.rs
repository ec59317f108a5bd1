//! Reads Claude Code's layout and renders it for each client, as claims.
