//! Which variables and files hold secrets, by their names.

use camino::Utf8Path;

use crate::guard::shell::listed;
use crate::redact;

/// Masking can go by a value, such as a password inside an address. A guard has only the name.
const ALSO_SECRET: &str = "KEY DATABASE_URL DB_URL POSTGRES_URL MYSQL_URL REDIS_URL MONGODB_URI MONGO_URL";

/// Last words that leave a secret a secret, as in `STRIPE_KEY_LIVE`.
const VARIANTS: &str = "HEADER JSON LIVE TEST DEV STAGING PROD";

pub(super) fn is_secret_variable(name: &str) -> bool {
    let name = name.to_uppercase();
    let name =
        name.rsplit_once('_').filter(|(_, last)| listed(VARIANTS, last)).map_or(&*name, |(rest, _)| rest);
    let is_public = name.split('_').any(|word| listed("PUBLIC PUBLISHABLE", word));
    let is_path = name == "GOOGLE_APPLICATION_CREDENTIALS";
    listed(ALSO_SECRET, name) || (redact::is_secret_key(name) && !is_public && !is_path)
}

/// What a pattern is tried against.
const USUAL_NAMES: [&str; 4] = [".env", ".env.local", ".env.secrets", ".env.production"];

/// `path` is absolute, and its last part may be a pattern.
pub(super) fn is_secret_file(path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_lowercase();
    // A shell's `*` does not match a leading dot.
    let could_be = |usual: &&str| name.starts_with('.') && matches(name.as_bytes(), usual.as_bytes());
    let holds_one =
        || std::fs::read_to_string(path).is_ok_and(|text| !redact::secret_lines(&text).is_empty());
    redact::is_credential_file(path)
        || USUAL_NAMES.iter().any(could_be)
        || path.ends_with(".ssh/*")
        || (redact::may_hold_credentials(path) && path.is_file() && holds_one())
}

/// `*` and `?` only. A glob library would compile a regex, which takes longer than a whole guard may.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let mut reachable: Vec<bool> = (0..=name.len()).map(|end| end == 0).collect();
    for &wanted in pattern {
        let shortest = reachable.iter().position(|reached| *reached).unwrap_or(usize::MAX);
        for end in (0..=name.len()).rev() {
            reachable[end] = match wanted {
                b'*' => end >= shortest,
                _ => end > 0 && reachable[end - 1] && (wanted == b'?' || wanted == name[end - 1]),
            };
        }
    }
    reachable[name.len()]
}
