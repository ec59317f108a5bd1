//! Detects a project's stack and customer.
