//! Which database a command is aimed at, by the signs in it and in the project's settings.

use crate::hooks::case::Case;
use crate::hooks::shell::{Output, fits_any, listed};
use crate::hooks::state::read_text;

const PRODUCTION_WORDS: &str = "prod production prd live";
const DISPOSABLE_WORDS: &str = "test tests testing testdb e2e ci dev development tmp temp scratch memory";
const LOCAL_HOSTS: &str = "localhost *.localhost 127.* 0.0.0.0 ::1 host.docker.internal *.local *.test /*";
/// Options whose values say nothing about the database.
const OTHER_VALUES: &str = "--name -m -U -u --user --username --password";
const HOST_OPTIONS: &str = "-h --host --hostname";
const ADDRESS_VARIABLES: &str = "DATABASE_URL DB_URL DB_HOST PGHOST MONGODB_URI";
const STAGE_VARIABLES: &str = "RAILS_ENV APP_ENV MIX_ENV";

#[derive(PartialEq)]
pub(super) enum Target {
    Production,
    /// On this host.
    Remote(String),
    /// Marked as one for tests or development.
    Disposable,
    Local,
    Unknown,
}

fn has_word(sign: &str, words: &str) -> bool {
    let sign = sign.to_lowercase().replace("non-prod", "").replace("pre-prod", "");
    sign.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| listed(words, word.trim_end_matches(char::is_numeric)))
}

pub(super) fn is_disposable(name: &str) -> bool {
    has_word(name, DISPOSABLE_WORDS) && !has_word(name, PRODUCTION_WORDS)
}

/// An address without its user, password and parameters, which say nothing about the database.
fn place(sign: &str) -> &str {
    match sign.split_once("://") {
        Some((_, rest)) => {
            rest.rsplit('@').next().and_then(|place| place.split('?').next()).unwrap_or_default()
        }
        None => sign,
    }
}

impl Target {
    fn by(signs: &[&str], hosts: &[&str]) -> Self {
        let in_addresses = signs
            .iter()
            .filter(|sign| sign.contains("://"))
            .filter_map(|sign| place(sign).split(['/', ':']).next());
        let hosts: Vec<&str> =
            in_addresses.chain(hosts.iter().copied()).filter(|host| !host.contains("${")).collect();
        // A name with no dot is a container's.
        let remote = hosts.iter().find(|host| host.contains('.') && !fits_any(LOCAL_HOSTS, host));
        // Where there is an address, `NODE_ENV=test` does not speak for it.
        let speaks = |sign: &&&str| remote.is_none() || sign.contains("://") || !sign.contains('=');
        if signs.iter().any(|sign| has_word(place(sign), PRODUCTION_WORDS)) {
            Self::Production
        } else if signs.iter().filter(speaks).any(|sign| has_word(place(sign), DISPOSABLE_WORDS)) {
            Self::Disposable
        } else if let Some(host) = remote {
            Self::Remote((*host).to_owned())
        } else if hosts.is_empty() && !signs.iter().any(|sign| sign.contains("file:")) {
            Self::Unknown
        } else {
            Self::Local
        }
    }

    /// The database that the command line alone names.
    pub fn named_by(case: &Case) -> Self {
        let command = case.command;
        if command.remote.as_ref().is_some_and(|remote| remote.is_hosted) {
            return Self::Production;
        }
        let words: Vec<&str> = command.args.iter().map(|arg| arg.text.as_str()).collect();
        let is_sign = |at: &usize| {
            let (word, before) = (words[*at], at.checked_sub(1).map_or("", |before| words[before]));
            let is_code = word.contains([' ', '(']) || (before == "migrate" && word == "dev");
            !is_code
                && !fits_any("/dev/* *.sql -p?* --password=* --name=*", word)
                && !listed(OTHER_VALUES, before)
        };
        let settings: Vec<String> =
            command.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let is_about_database = |setting: &&str| !fits_any("*PASSWORD=* *USER=* CI=* PATH=*", setting);
        let loads_settings = |earlier: &&crate::hooks::shell::Command| {
            listed("source .", &earlier.program) || matches!(earlier.stdout, Output::Channel(_))
        };
        let loaded = case.earlier.iter().filter(loads_settings).flat_map(|earlier| &earlier.args);
        let signs: Vec<&str> = ((0..words.len()).filter(is_sign).map(|at| words[at]))
            .chain([command.program.as_str()])
            .chain(command.wrappers.iter().map(String::as_str))
            .chain(command.remote.iter().map(|remote| remote.way.as_str()))
            .chain(settings.iter().map(String::as_str).filter(is_about_database))
            .chain(loaded.map(|arg| arg.text.as_str()).filter(|name| name.contains(".env")))
            .collect();
        let host_settings =
            command.env.iter().filter(|(name, _)| name.ends_with("HOST")).map(|(_, host)| host.as_str());
        let hosts: Vec<&str> = command.args(HOST_OPTIONS).values(HOST_OPTIONS).chain(host_settings).collect();
        Self::by(&signs, &hosts)
    }

    /// The database that the command line names, or else what a framework would load: the environment, then `.env`.
    pub fn configured_for(case: &Case) -> Self {
        let named = Self::named_by(case);
        if named != Self::Unknown || case.command.remote.is_some() {
            return named;
        }
        let folders = [Some(case.command.dir.as_path()), case.checkout()];
        let file = folders
            .into_iter()
            .flatten()
            .find_map(|folder| read_text(&folder.join(".env")))
            .unwrap_or_default();
        let setting = |name: &str| {
            let in_file = || {
                file.lines()
                    .rev()
                    .find_map(|line| line.trim_start_matches("export ").strip_prefix(name)?.strip_prefix('='))
            };
            case.machine.var(name).or_else(in_file).map(|value| value.trim().trim_matches(['"', '\'']))
        };
        let address = ADDRESS_VARIABLES.split(' ').find_map(setting);
        let stages =
            STAGE_VARIABLES.split(' ').filter_map(setting).filter(|stage| has_word(stage, PRODUCTION_WORDS));
        let signs: Vec<&str> = address.into_iter().chain(stages).collect();
        Self::by(&signs, address.filter(|address| !address.contains(':')).as_slice())
    }

    /// What to call it, if it is not on this machine.
    pub fn deployed(&self) -> Option<String> {
        match self {
            Self::Production => Some("a production database".to_owned()),
            Self::Remote(host) => Some(format!("the database on {host}")),
            Self::Disposable | Self::Local | Self::Unknown => None,
        }
    }
}
