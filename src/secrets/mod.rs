//! The three tiers of secrets.
