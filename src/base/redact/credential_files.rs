//! Files that hold credentials, by their paths alone. A client's own are listed in its file.

use camino::Utf8Path;

use crate::base::client_files::{self, Class};

/// Files that exist to hold credentials, by the ends of their paths.
const CREDENTIALS: &str = "\
    .netrc _netrc .git-credentials .pgpass .pypirc .dev.vars .vault-token .htpasswd .s3cfg .boto .mylogin.cnf \
    .credentials.json oauth_creds.json credentials credentials.toml credentials.tfrc.json \
    application_default_credentials.json keys.txt@age key.txt@age auth.json@composer \
    auth.json@containers config.json@docker config@kube hosts.yml@gh \
    credentials.db@gcloud access_tokens.db@gcloud accesstokens.json@azure msal_token_cache.json@azure \
    credentials.json@pulumi rclone.conf@rclone token@huggingface config.yml@glab-cli";
/// Extensions of private keys and key stores.
const KEY_EXTENSIONS: &str = "key p8 p12 pfx ppk jks keystore kdbx";
/// The names that `ssh-keygen` gives, which may be followed by a label: `id_ed25519_work`.
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// Files of settings in which people also keep credentials.
const SETTINGS: &str = "\
    .envrc .npmrc .yarnrc .yarnrc.yml .bunfig.toml .mcp.json mcp.json mcp_config.json \
    mcp-config.json settings.local.json local.settings.json auth.json .my.cnf \
    .pg_service.conf .terraformrc .databrickscfg .sentryclirc .flaskenv .gitconfig .curlrc .wgetrc pip.conf \
    nuget.config gradle.properties kubeconfig .bashrc .bash_profile .profile .zshrc .zshenv .zprofile \
    .bash_history .zsh_history .psql_history .mysql_history config@git config@aws config@bundle \
    settings.xml@m2 config.yml@fly config.yaml@doctl config.toml@stripe config.json@netlify";
/// Those of them that are mostly about logging in, where a generated word has no other likely use.
const LOGIN_SETTINGS: &str = "\
    .curlrc .wgetrc .npmrc .yarnrc .my.cnf .pg_service.conf .terraformrc .databrickscfg .sentryclirc pip.conf \
    nuget.config gradle.properties config@bundle settings.xml@m2";
const SETTINGS_EXTENSIONS: &str = "pem tfvars tfstate kubeconfig ovpn";
/// A data file with one of these in its name is one too: `service-account.json`, `secrets.prod.yaml`.
const SETTINGS_WORDS: [&str; 9] = [
    "secret",
    "credential",
    "token",
    "service-account",
    "service_account",
    "serviceaccount",
    "adminsdk",
    ".tfvars.",
    ".tfstate.",
];
const DATA_EXTENSIONS: &str = "json yaml yml toml ini conf properties txt csv xml backup";

/// A part of a file name that says it holds no real values, or only encrypted ones.
const PUBLIC_PARTS: &str = "\
    example examples sample template tpl dist defaults schema pub readme gitkeep gitignore gitattributes \
    age gpg enc recipients";
const SOURCE_EXTENSIONS: &str =
    "md mdx rst rs go py rb php java kt cs c h cpp swift ex exs js jsx mjs cjs ts tsx sh tf kdl html css";
/// Below these, a folder named `secrets` is code about secrets.
const SOURCE_FOLDERS: &str = "src lib app pkg internal cmd modules packages crates docs test tests";
/// ctrl's own file of settings that are not secret.
const AGENT_SETTINGS: &str = ".env.agent";
const SEPARATORS: [char; 4] = ['.', '-', '_', '~'];

/// Whether the file exists to hold credentials, whatever is in it now. `path` may be relative.
pub(crate) fn is_credential_file(path: &Utf8Path) -> bool {
    let place = PathTail::of(path);
    let (name, extension) = (place.name.as_str(), place.extension());
    !place.is_public()
        && (is_env_name(name)
            || listed(KEY_EXTENSIONS, extension)
            || (extension == "pem" && (name.contains("key") || name.contains("priv")))
            || SSH_KEYS.iter().any(|key| name.starts_with(key))
            || (place.folder(0) == ".ssh" && name.starts_with("id_"))
            || (path.starts_with("/proc") && name == "environ")
            || place.is_in_secrets_folder()
            || place.is_in(CREDENTIALS)
            || client_files::has(Class::Credentials, name, place.folder(0)))
}

/// Whether the file is a credential only when its content holds a secret, as `.npmrc` is.
pub(crate) fn may_hold_credentials(path: &Utf8Path) -> bool {
    let place = PathTail::of(path);
    let is_data = listed(DATA_EXTENSIONS, place.extension());
    !place.is_public()
        && (place.is_in(SETTINGS)
            || client_files::has(Class::PrivateSettings, &place.name, place.folder(0))
            || listed(SETTINGS_EXTENSIONS, place.extension())
            || place.name.starts_with(".envrc.")
            || place.folder(0) == ".ssh"
            || (is_data && SETTINGS_WORDS.iter().any(|word| place.name.contains(word))))
}

/// Whether a client keeps its own notes in the file, with accounts and tokens among them.
pub(crate) fn is_runtime_state(path: &Utf8Path) -> bool {
    let place = PathTail::of(path);
    client_files::has(Class::RuntimeState, &place.name, place.folder(0))
}

pub(crate) fn is_about_logins(path: &Utf8Path) -> bool {
    PathTail::of(path).is_in(LOGIN_SETTINGS)
}

/// `.env`, `.env.local`, `prod.env` and the like, but not `.env.example`.
fn is_env_name(name: &str) -> bool {
    let is_variant = |rest: &str| {
        rest.starts_with(SEPARATORS) && !rest.split(SEPARATORS).any(|part| listed(PUBLIC_PARTS, part))
    };
    name.ends_with(".env")
        || [".env", ".dev.vars"].iter().filter_map(|start| name.strip_prefix(start)).any(is_variant)
}

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// A file's name and its nearest folders, in lower case.
struct PathTail {
    name: String,
    folders: Vec<String>,
}

impl PathTail {
    fn of(path: &Utf8Path) -> Self {
        let mut upward = path.iter().rev().map(str::to_lowercase);
        Self { name: upward.next().unwrap_or_default(), folders: upward.take(3).collect() }
    }

    fn folder(&self, levels_up: usize) -> &str {
        self.folders.get(levels_up).map_or("", String::as_str)
    }

    fn extension(&self) -> &str {
        self.name.rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// An entry is `NAME` or `NAME@FOLDER`. The folder may have a leading dot, which a dotfiles repository drops.
    fn is_in(&self, list: &str) -> bool {
        list.split_ascii_whitespace().filter_map(|entry| entry.strip_prefix(&self.name)).any(|rest| {
            rest.is_empty() || rest.strip_prefix('@') == Some(self.folder(0).trim_start_matches('.'))
        })
    }

    fn is_public(&self) -> bool {
        let is_public_key = || {
            listed("key pem", self.extension())
                && self.name.split(SEPARATORS).any(|part| listed("pub public pubkey publickey", part))
        };
        // Most files are source code, and a guard asks about every file of a search.
        listed(SOURCE_EXTENSIONS, self.extension())
            || self.name == AGENT_SETTINGS
            || is_public_key()
            || self.name.split('.').any(|part| listed(PUBLIC_PARTS, part))
    }

    fn is_in_secrets_folder(&self) -> bool {
        let names = [self.name.as_str(), self.folder(0), self.folder(1), self.folder(2)];
        names.windows(2).any(|pair| listed("secrets .secrets", pair[0]) && !listed(SOURCE_FOLDERS, pair[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_fall_into_three_classes() {
        let always = ".env a/.ENV.local prod.env .dev.vars.staging /h/.aws/credentials codex/auth.json \
            /h/.ssh/id_work deploy/id_ed25519 config/master.key tls/privkey.pem secrets/.env.secrets /proc/1/environ";
        let by_content = ".envrc /h/.npmrc /h/.claude.json locales/en/auth.json prod.tfvars terraform.tfstate.backup \
            service-account.json .git/config tls/chain.pem";
        let never = ".env.example secrets/.env.agent secrets/.env.secrets.age /h/.ssh/id_rsa.pub src/secrets/data.json \
            secrets/README.md public.key config.json token.ts .environment";
        for (paths, class) in [(always, (true, false)), (by_content, (false, true)), (never, (false, false))]
        {
            for path in paths.split(' ').map(Utf8Path::new) {
                let is_always = is_credential_file(path);
                assert_eq!((is_always, !is_always && may_hold_credentials(path)), class, "{path}");
            }
        }
    }
}
