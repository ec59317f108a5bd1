//! Which variables hold secrets, by their names.

use crate::guard::shell::{fits_any, listed};
use crate::redact;

/// Masking can go by a value, such as a password inside an address. A guard has only the name.
const ALSO_SECRET: &str = "\
    KEY *DATABASE_UR? *DB_UR? POSTGRES*_UR? MYSQL_UR? REDIS_UR? MONGO_UR? AMQP_UR? RABBITMQ_UR? SMTP_UR? \
    *CONNECTION_STRING *_WEBHOOK SLACK*_WEBHOOK_URL DISCORD*_WEBHOOK_URL";

/// Last words that leave a secret a secret, as in `STRIPE_KEY_LIVE`.
const VARIANTS: &str = "HEADER JSON LIVE TEST DEV STAGING PROD";

pub(super) fn is_secret_variable(name: &str) -> bool {
    let name = name.to_uppercase();
    let name =
        name.rsplit_once('_').filter(|(_, last)| listed(VARIANTS, last)).map_or(&*name, |(rest, _)| rest);
    let is_public = name.split('_').any(|word| listed("PUBLIC PUBLISHABLE", word));
    let is_path = name == "GOOGLE_APPLICATION_CREDENTIALS";
    fits_any(ALSO_SECRET, name) || (redact::is_secret_key(name) && !is_public && !is_path)
}
