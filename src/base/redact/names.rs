//! Names under which secrets are kept.

/// A name whose last word ends so holds a secret: `authToken`, `PGPASSWORD`.
const ENDINGS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "apikeys",
    "accesskey",
    "secretkey",
    "privatekey",
];
const LAST_WORDS: &[&str] =
    &["auth", "authorization", "bearer", "cookie", "credential", "credentials", "jwt"];
/// Words that mean a secret only at the end of a variable such as `DB_PASS`.
const LAST_WORDS_OF_VARIABLES: &[&str] = &["key", "pass", "pwd", "pw", "pat", "dsn", "creds"];
/// Words that mean a secret at the end of a flag, a header, a server's variable or a URL's parameter.
const LAST_WORDS_OF_PARAMETERS: &[&str] =
    &["sig", "signature", "pin", "passcode", "salt", "mnemonic", "otp", "tok"];
/// Fields whose value is the name of another field's value.
pub(super) const LABELS: [&str; 4] = ["name", "key", "header", "variable"];
const KINDS_OF_KEY: &[&str] = &[
    "api",
    "secret",
    "private",
    "access",
    "auth",
    "license",
    "encryption",
    "master",
    "session",
    "subscription",
    "account",
    "client",
    "app",
    "admin",
    "service",
    "x",
];
/// Before a secret-like last word, these say that it is something else: `PUBLIC_KEY`, `max_token`.
const HARMLESS_KINDS: &[&str] = &[
    "public",
    "pub",
    "max",
    "min",
    "eos",
    "bos",
    "pad",
    "page",
    "sort",
    "cache",
    "primary",
    "foreign",
    "partition",
    "always",
    "require",
    "requires",
    "use",
];
/// After a secret-like word, these say that the value only describes the secret: `TOKEN_FILE`.
const DESCRIPTIONS: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "env", "var", "id", "name", "type", "limit", "count",
    "budget", "length", "ttl", "ms", "seconds", "expiry", "helper", "command", "cmd", "header", "prefix",
    "enabled", "usage", "store", "mode", "method", "provider", "source", "storage", "stdin",
];

/// The lower-case words of `API_KEY`, `x-api-key`, `apiKey` or `APIKey`, without digits.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|part| !part.is_empty()) {
        let letters = part.as_bytes();
        let mut start = 0;
        for at in 1..letters.len() {
            if letters[at - 1].is_ascii_lowercase() && letters[at].is_ascii_uppercase() {
                words.push(part[start..at].to_ascii_lowercase());
                start = at;
            }
        }
        words.push(part[start..].to_ascii_lowercase());
    }
    words
}

fn ends_in_secret(words: &[&str]) -> bool {
    match words {
        [] => false,
        [.., kind, _] if HARMLESS_KINDS.contains(kind) => false,
        // A kubeconfig's private key.
        [.., "client", "key", "data"] => true,
        [.., kind, "key" | "keys"] => KINDS_OF_KEY.contains(kind),
        [.., last] => LAST_WORDS.contains(last) || ENDINGS.iter().any(|ending| last.ends_with(ending)),
    }
}

/// Whether a key, variable, header or flag of this name usually holds a secret.
pub(crate) fn is_secret_key(name: &str) -> bool {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_variable = !name.contains(|c: char| c.is_lowercase());
    match words.as_slice() {
        words if ends_in_secret(words) => true,
        [.., kind, last] if is_variable && LAST_WORDS_OF_VARIABLES.contains(last) => {
            !HARMLESS_KINDS.contains(kind)
        }
        // Variables also take a suffix for their account, as in `GITHUB_TOKEN_WORK`.
        [front @ .., last] if is_variable && !DESCRIPTIONS.contains(last) => {
            front.last().is_some_and(|word| !LAST_WORDS.contains(word)) && ends_in_secret(front)
        }
        _ => false,
    }
}

/// As [`is_secret_key`], for a flag, a header, a server's variable or a URL's parameter. There a plain
/// `key` or `pass` is a secret too.
pub(crate) fn is_secret_parameter(name: &str) -> bool {
    let words = words(name);
    let is_last =
        |last: &str| LAST_WORDS_OF_VARIABLES.contains(&last) || LAST_WORDS_OF_PARAMETERS.contains(&last);
    match words.as_slice() {
        _ if ["PWD", "OLDPWD"].contains(&name) => false,
        [.., kind, _] if HARMLESS_KINDS.contains(&kind.as_str()) => false,
        [.., last] => is_last(last) || is_secret_key(name) || is_secret_key(&words.join("_").to_uppercase()),
        [] => false,
    }
}

/// Whether the name says that its value only picks something out, as `clientId` does.
pub(super) fn is_identifier(name: &str) -> bool {
    words(name).last().is_some_and(|last| ["id", "uuid"].contains(&last.as_str()))
}

/// Whether the name says that its value is the place or the name of something, as `TOKEN_FILE` does.
pub(super) fn is_description(name: &str) -> bool {
    words(name).last().is_some_and(|last| last != "env" && DESCRIPTIONS.contains(&last.as_str()))
}

/// Whether every text below a key of this name is a secret, as under `apiKeys` or `tokens`.
pub(crate) fn is_secret_collection(name: &str) -> bool {
    let is_plural = name.ends_with(['s', 'S']);
    is_plural && is_secret_key(&name[..name.len() - 1])
}

/// Whether this is a flag that the next argument may belong to.
pub(super) fn takes_value(argument: &str) -> bool {
    let is_switch = argument.starts_with("--no-") || argument.starts_with("--with-");
    argument.starts_with('-') && !is_switch && !argument.contains(['=', ' '])
}

/// Whether the argument after this one is a secret.
pub(super) fn is_secret_flag(argument: &str) -> bool {
    takes_value(argument) && is_secret_key(argument)
}
