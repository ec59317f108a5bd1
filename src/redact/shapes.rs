//! What secrets look like, and what only stands in for one.

/// A token's prefix, the least length of the rest, and what the rest may hold besides letters and digits.
const TOKENS: &[(&str, usize, &str)] = &[
    // GitHub. An installation token embeds a JWT.
    ("ghp_", 30, ""),
    ("gho_", 30, ""),
    ("ghu_", 30, ""),
    ("ghr_", 30, ""),
    ("ghs_", 36, "._-"),
    ("github_pat_", 30, "_"),
    // Anthropic, OpenAI and the providers that copy its prefix.
    ("sk-ant-", 20, "_-"),
    ("sk-proj-", 20, "_-"),
    ("sk-svcacct-", 20, "_-"),
    ("sk-admin-", 20, "_-"),
    ("sk-or-v1-", 20, ""),
    ("sk-", 32, ""),
    // npm, PyPI, Hugging Face, Docker.
    ("npm_", 30, ""),
    ("pypi-Ag", 30, "_-"),
    ("hf_", 30, ""),
    ("dckr_pat_", 20, "_-"),
    // AWS, Google.
    ("AKIA", 16, ""),
    ("ASIA", 16, ""),
    ("AIza", 30, "_-"),
    ("ya29.", 30, "._-"),
    ("GOCSPX-", 20, "_-"),
    // Slack.
    ("xoxb-", 20, "-"),
    ("xoxp-", 20, "-"),
    ("xoxa-", 20, "-"),
    ("xoxs-", 20, "-"),
    ("xapp-", 20, "-"),
    ("hooks.slack.com/services/", 30, "/"),
    // GitLab, Stripe, Linear.
    ("glpat-", 20, "._-"),
    ("glrt-", 20, "._-"),
    ("sk_live_", 20, ""),
    ("rk_live_", 20, ""),
    ("lin_api_", 30, ""),
    // Groq, xAI, Perplexity, Tavily, Notion, Figma, Supabase, Sentry, Atlassian, DigitalOcean, Vault, age.
    ("gsk_", 40, ""),
    ("xai-", 40, ""),
    ("pplx-", 40, ""),
    ("tvly-", 30, "-"),
    ("ntn_", 40, ""),
    ("figd_", 30, "_-"),
    ("sbp_", 40, ""),
    ("sntryu_", 40, ""),
    ("ATATT3", 40, "_=-"),
    ("dop_v1_", 40, ""),
    ("hvs.", 24, "_-"),
    ("AGE-SECRET-KEY-1", 40, ""),
    (JWT, 30, "._-"),
];

const JWT: &str = "eyJ";

const PLACEHOLDER_WORDS: &[&str] = &[
    "your",
    "example",
    "placeholder",
    "changeme",
    "change-me",
    "change_me",
    "replace",
    "redacted",
    "dummy",
    "xxxx",
    "****",
    "...",
    "…",
    "-here",
    "_here",
];
const NOT_SECRETS: &[&str] =
    &["true", "false", "null", "none", "nil", "yes", "no", "on", "off", "~", "allow", "ask", "deny"];
const SCHEMES: &[&str] = &["bearer ", "basic ", "token "];
const REFERENCES: &[&str] = &["${", "$(", "$env:", "{env:", "{file:", "{{", "op://"];

/// The length of the token that `text` starts with.
pub(super) fn token_length(text: &str) -> Option<usize> {
    TOKENS.iter().find_map(|&(prefix, shortest, marks)| {
        let rest = text.strip_prefix(prefix)?;
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !marks.contains(c));
        let body = rest[..end.unwrap_or(rest.len())].trim_end_matches('.');
        let is_whole = prefix != JWT || body.matches('.').count() >= 2;
        (body.len() >= shortest && is_whole).then_some(prefix.len() + body.len())
    })
}

fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    let windows = value.strip_prefix('%').and_then(|rest| rest.strip_suffix('%'));
    REFERENCES.iter().any(|start| value.starts_with(start))
        || value.strip_prefix('$').or(windows).is_some_and(is_variable)
}

/// Where the part to hide starts in a value kept under a secret-like name, if there is one.
pub(super) fn literal_part(value: &str) -> Option<usize> {
    let has_scheme =
        |scheme: &&&str| value.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    let start = SCHEMES.iter().find(has_scheme).map_or(0, |scheme| scheme.len());
    let literal = value[start..].trim();
    let is_harmless = literal.is_empty()
        || is_reference(literal)
        || NOT_SECRETS.iter().any(|word| word.eq_ignore_ascii_case(literal));
    (!is_harmless).then_some(start)
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let value = value.to_lowercase();
    value.starts_with(['<', '[', '{']) || PLACEHOLDER_WORDS.iter().any(|word| value.contains(word))
}

/// Whether a person could have meant this as a password or token.
pub(super) fn is_plausible(value: &str) -> bool {
    let is_location = ["/", "./", "~/", "http://", "https://"].iter().any(|start| value.starts_with(start));
    let is_a_name = ["password", "secret", "token", "api-key", "api_key", "oauth2"]
        .contains(&value.to_lowercase().as_str())
        || (value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    value.len() >= 6 && !is_location && !is_a_name && !is_placeholder(value)
}

/// Whether this looks generated. Names and words seldom switch between letters and digits.
pub(super) fn is_random(value: &str) -> bool {
    let is_switch =
        |pair: &&[u8]| pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic);
    value.len() >= 16
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=_-.~".contains(c))
        && value.as_bytes().windows(2).filter(is_switch).count() >= 5
        && is_plausible(value)
}

/// Whether this could be a full line of a PEM or OpenSSH key.
pub(super) fn is_key_material(line: &str) -> bool {
    matches!(line.len(), 64 | 70)
        && line.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && line.contains(char::is_uppercase)
        && line.contains(char::is_lowercase)
}
