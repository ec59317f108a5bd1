//! Which variables hold secrets: by their names, or because `.env.secrets` sets them.

use crate::base::machine::Machine;
use crate::base::redact;
use crate::hooks::shell::{fits_any, listed};
use crate::hooks::state::read_text;
use crate::services::secrets;
use crate::syntax::dotenv;

/// Masking can go by a value, such as a password inside an address. A guard has only the name.
const ALSO_SECRET: &str = "\
    KEY *DATABASE_UR? *DB_UR? POSTGRES*_UR? MYSQL_UR? REDIS_UR? MONGO_UR? AMQP_UR? RABBITMQ_UR? SMTP_UR? \
    *CONNECTION_STRING *_WEBHOOK SLACK*_WEBHOOK_URL DISCORD*_WEBHOOK_URL";

/// Last words that leave a secret a secret, as in `STRIPE_KEY_LIVE`.
const VARIANTS: &str = "HEADER JSON LIVE TEST DEV STAGING PROD";

/// What a shell or the system sets. Printing one is routine, and not worth a look at the disk.
const SHELLS_OWN: &str =
    "PATH HOME PWD OLDPWD SHELL USER LOGNAME HOSTNAME LANG TERM TMPDIR RANDOM SECONDS PIPESTATUS UID";

pub(super) fn may_be_stored(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !name.starts_with("__")
        && !listed(SHELLS_OWN, name)
}

/// The names in the `.env.secrets` that `ctrl secrets run` would read.
pub(super) fn stored(machine: &Machine) -> Vec<String> {
    let file = secrets::typed_dotfiles(machine).join(secrets::FOLDER).join(secrets::SECRETS_FILE);
    let names = dotenv::parse(&read_text(&file).unwrap_or_default()).filled_names();
    let mut names: Vec<String> = names.into_iter().filter(|name| may_be_stored(name)).collect();
    names.sort();
    names
}

pub(super) fn is_secret_variable(name: &str) -> bool {
    let name = name.to_uppercase();
    let name =
        name.rsplit_once('_').filter(|(_, last)| listed(VARIANTS, last)).map_or(&*name, |(rest, _)| rest);
    let is_public = name.split('_').any(|word| listed("PUBLIC PUBLISHABLE", word));
    let is_path = name == "GOOGLE_APPLICATION_CREDENTIALS";
    fits_any(ALSO_SECRET, name) || (redact::is_secret_key(name) && !is_public && !is_path)
}
