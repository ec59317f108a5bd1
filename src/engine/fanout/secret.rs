//! Finds a literal secret in what would be committed or published.

use serde_json::Value;

use crate::base::redact::{Role, Suspicion, private_values};

/// The name under which `value`, which is at `key`, surely holds a secret.
pub(crate) fn secret_in(key: &[String], value: &Value) -> Option<String> {
    let found = private_values(key, value, Role::Text);
    let sure = found.into_iter().find(|private| private.suspicion == Suspicion::Sure)?;
    Some(if sure.role == Role::Argument { "args".to_owned() } else { sure.name })
}
