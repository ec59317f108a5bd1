//! The repository's encrypted copy of `.env.secrets`, and keeping the two in step.
//!
//! Secrets are written here directly and not by a transaction, which would keep them in the history.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub(crate) use super::keys::AskPassphrase;
use super::keys::{self, Keys};
pub(crate) use super::merge::Prefer;
use super::merge::{self, Fingerprints};
use super::{EnvFile, FOLDER, SECRETS_FILE};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::digest::{Digest, plain_text};
use crate::base::machine::Machine;
use crate::base::{codes, limits, paths, platform};

/// Both are beside the manifest, since git ignores `secrets/`.
pub(crate) const ENCRYPTED_FILE: &str = "secrets.age";
pub(crate) const RECIPIENTS_FILE: &str = "secrets.recipients";
const RECIPIENTS_HEADER: &str = "# The public keys that can open secrets.age, one on a line.\n";
/// In `secrets/`: this machine's [`Record`], and its values that gave way to the repository's.
const RECORD_FILE: &str = ".synced.json";
const DISPLACED_FILE: &str = ".env.replaced";

const VERSION: u32 = 1;
/// The first line of what is encrypted: this, the version, and the ids of the copies that it follows.
const HEADER: &str = "# ctrl-secrets ";
const MOST_ANCESTORS: usize = 200;

/// The encrypted copy that this machine last wrote or opened.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Its id, then those of the copies that it follows.
    lineage: Vec<String>,
    text: Option<Digest>,
    values: Fingerprints,
    recipients: Vec<String>,
    /// The key that opened it.
    identity: Option<Utf8PathBuf>,
}

pub(crate) struct Encrypted<'a> {
    machine: &'a Machine,
    dotfiles: &'a Utf8Path,
    keys: Keys<'a>,
    record: Record,
}

/// What `secrets.age` holds after [`Encrypted::encrypt`].
pub(crate) struct Sealed {
    pub is_changed: bool,
    pub secrets: usize,
    pub recipients: usize,
}

fn id_of(sealed: &str) -> String {
    Digest::of(sealed).short()
}

impl<'a> Encrypted<'a> {
    /// Loads this machine's record of the encrypted copy. `identities` are private keys to try before the usual ones.
    pub fn new(
        machine: &'a Machine,
        dotfiles: &'a Utf8Path,
        identities: &[String],
        ask: Option<AskPassphrase>,
    ) -> Result<Self> {
        let saved = paths::read_limited(&dotfiles.join(FOLDER).join(RECORD_FILE), limits::TEXT_BYTES)?;
        // Without it a merge only asks more often.
        let record = saved.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let record = record.filter(|record| record.version == VERSION).unwrap_or_default();
        let mut named: Vec<_> = identities.iter().map(|typed| machine.absolute(typed)).collect();
        named.extend(record.identity.clone().filter(|file| file.is_file() && !named.contains(file)));
        Ok(Self { machine, dotfiles, keys: Keys::new(machine, &named, ask), record })
    }

    pub fn exists(&self) -> bool {
        self.dotfiles.join(ENCRYPTED_FILE).exists()
    }

    /// Whether this machine has ever written or opened it.
    pub fn was_opened(&self) -> bool {
        !self.record.lineage.is_empty()
    }

    /// Whether `secrets.age` is what this machine last wrote or opened, and so has nothing that it lacks.
    pub fn is_redundant(&self) -> Result<bool> {
        let is_known =
            self.sealed()?.is_some_and(|sealed| self.record.lineage.first() == Some(&id_of(&sealed)));
        Ok(is_known && !merge::fingerprints(&self.local()?).is_empty())
    }

    /// Whether `.env.secrets` or the list of keys has changed since then.
    pub fn is_behind(&self) -> Result<bool> {
        let local = self.local()?;
        let is_same =
            self.record.text == Some(Digest::of(&local)) && self.record.recipients == self.recipients()?.1;
        Ok(!is_same && !merge::fingerprints(&local).is_empty())
    }

    fn private(&self, name: &str) -> Utf8PathBuf {
        self.dotfiles.join(FOLDER).join(name)
    }

    fn read(&self, path: &Utf8Path) -> Result<Option<String>> {
        let bytes = paths::read_limited(path, limits::TEXT_BYTES)?;
        bytes.map(|bytes| Ok(plain_text(&paths::decode(bytes, self.machine.abbreviate(path))?))).transpose()
    }

    fn local(&self) -> Result<String> {
        Ok(self.read(&self.private(SECRETS_FILE))?.unwrap_or_default())
    }

    fn sealed(&self) -> Result<Option<String>> {
        let text = self.read(&self.dotfiles.join(ENCRYPTED_FILE)).map_err(|problem| match problem.code {
            codes::ENCODING => problem.hint("restore it with git; if you made it with `age`, pass --armor"),
            _ => problem,
        });
        Ok(text?.map(|text| format!("{}\n", text.trim())))
    }

    fn recipients(&self) -> Result<(String, Vec<String>)> {
        let text = self.read(&self.dotfiles.join(RECIPIENTS_FILE))?;
        let text = text.unwrap_or_else(|| RECIPIENTS_HEADER.to_owned());
        let keys = keys::listed(&text, RECIPIENTS_FILE)?;
        Ok((text, keys))
    }

    /// Writes a file of `secrets/` with mode 600. Git ignores it from the start.
    fn write_private(&self, name: &str, text: &str) -> Result<()> {
        let (folder, ignore) = (self.dotfiles.join(FOLDER), self.private(".gitignore"));
        if !folder.exists() {
            platform::create_folder(&folder, 0o700)?;
        }
        let ignored = self.read(&ignore)?.unwrap_or_default();
        if ignored.lines().all(|line| line.trim() != "*") {
            fs_err::write(&ignore, crate::syntax::kdl::edit::append(&ignored, "*"))?;
        }
        let path = paths::resolve(&self.private(name))?;
        paths::write_private(&path, text)?;
        Ok(platform::flush(&path)?)
    }

    fn remember(&mut self, lineage: Vec<String>, text: &str, recipients: Vec<String>) -> Result<()> {
        let (values, identity) = (merge::fingerprints(text), self.record.identity.take());
        let text = Some(Digest::of(text));
        self.record = Record { version: VERSION, lineage, text, values, recipients, identity };
        self.write_private(RECORD_FILE, &serde_json::to_string(&self.record).unwrap_or_default())
    }

    /// Brings the repository's changes into `.env.secrets`, and gives the names that changed.
    /// It needs no key while there is nothing new. An error changes nothing.
    pub fn decrypt(&mut self, prefer: Prefer) -> Result<Vec<String>> {
        let (Some(sealed), local) = (self.sealed()?, self.local()?) else { return Ok(Vec::new()) };
        let (id, before) = (id_of(&sealed), merge::fingerprints(&local));
        let is_known = self.record.lineage.first() == Some(&id);
        if is_known && !before.is_empty() && prefer != Prefer::Repository {
            return Ok(Vec::new());
        }
        let recipients = self.recipients().unwrap_or_default().1;
        let (plain, identity) = self.keys.open(&sealed, ENCRYPTED_FILE, &recipients)?;
        let (ancestors, theirs) = without_header(&plain)?;
        // Only a copy that follows the one we know can be trusted to have dropped or replaced a value.
        let follows = self.record.lineage.first().is_some_and(|known| ancestors.contains(known));
        let none = Fingerprints::new();
        let base = if follows && !before.is_empty() { &self.record.values } else { &none };
        let is_untouched = follows && self.record.text == Some(Digest::of(&local));
        let text = if local.trim().is_empty() || is_untouched {
            theirs.to_owned()
        } else {
            let merged = merge::merge(&local, theirs, base, prefer).map_err(conflict)?;
            if !merged.displaced.is_empty() {
                let earlier = self.read(&self.private(DISPLACED_FILE))?.unwrap_or_default();
                self.write_private(DISPLACED_FILE, &(earlier + &merged.displaced))?;
            }
            merged.text
        };
        if text != local {
            self.write_private(SECRETS_FILE, &text)?;
        }
        self.record.identity = Some(identity.to_owned());
        self.remember([id].into_iter().chain(ancestors).collect(), theirs, recipients)?;
        let after = merge::fingerprints(&text);
        let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
        Ok(names.filter(|name| before.get(*name) != after.get(*name)).cloned().collect())
    }

    /// Writes `.env.secrets` to the repository, for the listed keys and those that `more` names.
    /// What another machine put there is merged in first. `force` lets this machine's values win.
    pub fn encrypt(&mut self, more: &[String], force: bool) -> Result<Sealed> {
        let (mut list, mut recipients) = self.recipients()?;
        let named = more.iter().map(|typed| keys::named(self.machine, typed)).collect::<Result<Vec<_>>>()?;
        // Whoever starts the list must be able to open the file.
        let own = if recipients.is_empty() { self.keys.own() } else { Vec::new() };
        let listed = recipients.len();
        for key in named.concat().into_iter().chain(own) {
            if recipients.iter().all(|known| keys::bare(known) != keys::bare(&key)) {
                list = crate::syntax::kdl::edit::append(&list, &key);
                recipients.push(key);
            }
        }
        if recipients.is_empty() {
            return Err(Diagnostic::error(codes::SECRETS_NO_KEY, "there is no key to encrypt to").hint(
                "make one with `ssh-keygen -t ed25519` or `age-keygen`, or name a public key with --to",
            ));
        }
        let is_readable = match self.decrypt(if force { Prefer::Local } else { Prefer::Neither }) {
            Err(problem) if !force || problem.code == codes::IO => return Err(problem),
            opened => opened.is_ok(),
        };
        let local = self.local()?;
        let name = self.machine.abbreviate(&self.private(SECRETS_FILE));
        EnvFile::parse(&name, &local).syntax_errors().next().map_or(Ok(()), Err)?;
        let secrets = merge::fingerprints(&local).len();
        if secrets == 0 {
            return Err(Diagnostic::error(codes::SECRETS_MISSING, format!("{name} holds no secrets"))
                .hint("put NAME=value lines in it, or run `ctrl adopt`"));
        }
        let is_same = self.record.text == Some(Digest::of(&local)) && self.record.recipients == recipients;
        let sealed = Sealed {
            is_changed: force || !(is_readable && is_same && self.exists()),
            secrets,
            recipients: recipients.len(),
        };
        if sealed.is_changed {
            let ancestors: Vec<_> = self.record.lineage.iter().take(MOST_ANCESTORS).cloned().collect();
            let bytes =
                keys::encrypt(&recipients, &format!("{HEADER}{VERSION} {}\n{local}", ancestors.join(" ")))?;
            let id = id_of(&plain_text(&String::from_utf8_lossy(&bytes)));
            if recipients.len() > listed {
                paths::write_private(&self.dotfiles.join(RECIPIENTS_FILE), list)?;
            }
            paths::write_private(&self.dotfiles.join(ENCRYPTED_FILE), bytes)?;
            self.remember([id].into_iter().chain(ancestors).collect(), &local, recipients)?;
        }
        Ok(sealed)
    }
}

/// The ids in the header, and the rest. A file that was made with `age` itself has no header.
fn without_header(plain: &str) -> Result<(Vec<String>, &str)> {
    let Some((header, rest)) = plain.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n')) else {
        return Ok((Vec::new(), plain));
    };
    let mut words = header.split_whitespace().map(str::to_owned);
    if words.next() != Some(VERSION.to_string()) {
        let message = format!("{ENCRYPTED_FILE} was written by a newer ctrl");
        return Err(Diagnostic::error(codes::SECRETS_DAMAGED, message).hint("upgrade ctrl"));
    }
    Ok((words.collect(), rest))
}

fn conflict(names: Vec<String>) -> Diagnostic {
    let message = format!("this machine and {ENCRYPTED_FILE} have different values for {}", names.join(", "));
    Diagnostic::error(codes::SECRETS_CONFLICT, message).hint(
        "nothing was changed; `ctrl secrets decrypt --force` takes the repository's, \
         and `ctrl secrets encrypt --force` keeps this machine's",
    )
}
