//! Hooks that stop an agent's accidents.
