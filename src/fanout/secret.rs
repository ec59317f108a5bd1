//! Finds a literal secret in what a project would commit.

use serde_json::Value;

use crate::redact::is_literal_secret;

/// The key under which `value` holds a literal secret. In a command line, a flag is the key of what follows.
pub(super) fn secret_in<'v>(key: &'v str, value: &'v Value) -> Option<&'v str> {
    match value {
        // Around a reference, only what looks like a secret by itself counts.
        Value::String(text) if text.contains("${") || text.contains("{env:") => {
            is_literal_secret("", text).then_some(key)
        }
        Value::String(text) => is_literal_secret(key, text).then_some(key),
        // These map a header to the name of a variable.
        Value::Object(_) if key == "env_http_headers" => None,
        Value::Object(map) => map
            .iter()
            .filter(|(key, _)| !key.ends_with("_env_var"))
            .find_map(|(key, value)| secret_in(key, value)),
        Value::Array(members) => {
            let flags = members
                .iter()
                .map(|member| member.as_str().filter(|word| word.starts_with("--") && !word.contains('=')));
            let mut flagged = std::iter::once(None).chain(flags).zip(members);
            flagged
                .any(|(flag, member)| {
                    secret_in(flag.unwrap_or_default().trim_start_matches('-'), member).is_some()
                })
                .then_some(key)
        }
        _ => None,
    }
}
