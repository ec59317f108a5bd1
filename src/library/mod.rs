//! Lint, catalogue and export of skills, rules, commands and agents.
