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

/// A part of a file name that says it holds no real values.
const PUBLIC_PARTS: &str =
    "example examples sample template tpl dist defaults schema pub readme gitkeep gitignore";
const SOURCE_EXTENSIONS: &str =
    "md mdx rst rs go py rb php java kt cs c h cpp swift ex exs js jsx mjs cjs ts tsx sh tf kdl html css";
/// Below these, a folder named `secrets` is code about secrets.
const SOURCE_FOLDERS: &str = "src lib app pkg internal cmd modules packages crates docs test tests";
const CREDENTIAL_FILES: &[&str] = &[
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".pypirc",
    ".dev.vars",
    ".vault-token",
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".docker/config.json",
    ".gemini/oauth_creds.json",
    ".kube/config",
    "gcloud/application_default_credentials.json",
    "gh/hosts.yml",
    "opencode/auth.json",
];
const SEPARATORS: [char; 4] = ['.', '-', '_', '~'];
/// What a pattern is tried against.
const USUAL_NAMES: [&str; 4] = [".env", ".env.local", ".env.secrets", ".env.production"];

/// `path` is absolute, and its last part may be a pattern.
pub(super) fn is_secret_file(path: &Utf8Path) -> bool {
    let path = path.as_str().to_lowercase();
    let path = Utf8Path::new(&path);
    let mut upward = path.iter().rev();
    let name = upward.next().unwrap_or_default();
    let folders: Vec<&str> = upward.take(3).collect();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_public_key = listed("key pem", extension)
        && name.split(SEPARATORS).any(|part| listed("pub public pubkey publickey", part));
    if name == crate::secrets::SETTINGS_FILE
        || is_public_key
        || name.split('.').any(|part| listed(PUBLIC_PARTS, part))
        || listed(SOURCE_EXTENSIONS, extension)
    {
        return false;
    }
    let is_secrets_folder = |name: &str, parent: Option<&&str>| {
        listed("secrets .secrets", name) && !parent.is_some_and(|parent| listed(SOURCE_FOLDERS, parent))
    };
    // A shell's `*` does not match a leading dot.
    let could_be = |usual: &&str| name.starts_with('.') && matches(name.as_bytes(), usual.as_bytes());
    let is_env_variant = name.strip_prefix(".env").is_some_and(|rest| {
        rest.starts_with(SEPARATORS) && !rest.split(SEPARATORS).any(|part| listed(PUBLIC_PARTS, part))
    });
    is_env_variant
        || listed("env key", extension)
        || (extension == "pem" && (name.contains("key") || name.contains("priv")))
        || USUAL_NAMES.iter().any(could_be)
        || is_secrets_folder(name, folders.first())
        || folders
            .iter()
            .take(2)
            .enumerate()
            .any(|(at, folder)| is_secrets_folder(folder, folders.get(at + 1)))
        || (folders.first() == Some(&".ssh") && (name.starts_with("id_") || name == "*"))
        || (path.starts_with("/proc") && name == "environ")
        || CREDENTIAL_FILES.iter().any(|file| path.ends_with(file))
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
