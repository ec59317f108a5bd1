//! Copies what one client's `copy` node lists into a mirror, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::mirror::Mirror;
use super::{Started, settings};
use crate::base::client_files::{self, Class};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::{Machine, below_tilde};
use crate::base::skipped::{self, Skipped};
use crate::base::{codes, limits, paths};
use crate::clients::headless::{Copied, Part};
use crate::engine::source;
use crate::setup::library::import_path;
use crate::syntax::markdown::text;

/// The most entries to copy, so that a link to a huge folder gets a refusal and not a long wait.
const MOST_ENTRIES: usize = 100_000;
/// In a folder of skills, commands or agents, only these shape what a client loads.
const DEFINITIONS: &[&str] = &["md", "toml", "yaml", "yml", "rules"];
const SCRIPTS: &[&str] = &["sh", "bash", "py", "js", "mjs", "cjs", "ts"];
const SKIPPED_FOLDERS: &[Skipped] = &[Skipped::Git, Skipped::Installed];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Its `@` imports are copied too.
    Prose,
    Definition,
    /// It names commands to start.
    Runnable,
}

struct Copier<'a> {
    machine: &'a Machine,
    mirror: &'a Mirror,
    /// The client's working folder.
    folder: &'a Utf8Path,
    /// By real path. They are written last, when it is known which paths have an image.
    files: BTreeMap<Utf8PathBuf, Vec<u8>>,
    entered: BTreeSet<Utf8PathBuf>,
    entries: usize,
    takes_definitions: bool,
    /// The text of the hooks and servers that will start.
    commands: String,
    warnings: Vec<Diagnostic>,
}

/// Copies a client's configuration into the mirror.
///
/// `nested` is given for the turn with calls. That gets the instructions of those folders too, and no skill, command or
/// agent, since hooks are on and these can bring their own. Returns warnings about what was left behind.
pub(super) fn configuration(
    nodes: &[Copied],
    machine: &Machine,
    folder: &Utf8Path,
    nested: Option<&[Utf8PathBuf]>,
    started: Started,
    mirror: &Mirror,
) -> Result<Vec<Diagnostic>> {
    let mut copier = Copier {
        machine,
        mirror,
        folder,
        files: BTreeMap::new(),
        entered: BTreeSet::new(),
        entries: 0,
        takes_definitions: nested.is_none(),
        commands: String::new(),
        warnings: Vec::new(),
    };
    // Settings go first, so that no import or link brings one in whole.
    let mut followed = Vec::new();
    for node in nodes.iter().filter(|node| matches!(node.what, Part::Settings | Part::State)) {
        for path in copier.places(node) {
            let names = copier.settings(&path, node, started)?;
            followed.extend(names.into_iter().map(|name| (paths::parent(&path).to_owned(), name)));
        }
    }
    for (beside, name) in followed {
        copier.follow(&beside, &name)?;
    }
    for node in nodes {
        let role = match node.what {
            Part::Prose => Role::Prose,
            Part::Files => Role::Definition,
            kind if started.includes(kind) => Role::Runnable,
            _ => continue,
        };
        copier.places(node).iter().try_for_each(|path| copier.take(path, role))?;
        for name in node.names.iter().filter(|name| role == Role::Prose && below_tilde(name).is_none()) {
            nested.into_iter().flatten().try_for_each(|folder| copier.take(&folder.join(name), role))?;
        }
    }
    copier.finish()
}

impl Copier<'_> {
    /// A path from the home, or one from the working folder and each folder above it.
    fn candidates(&self, written: &str) -> Vec<Utf8PathBuf> {
        match below_tilde(written) {
            Some(rest) => vec![self.machine.in_home(rest)],
            None => self.folder.ancestors().map(|folder| folder.join(written)).collect(),
        }
    }

    fn places(&self, node: &Copied) -> Vec<Utf8PathBuf> {
        node.names.iter().flat_map(|written| self.candidates(written)).collect()
    }

    /// The real path and bytes of a regular file that is no credential and has not been taken yet.
    fn read(&mut self, path: &Utf8Path) -> Result<Option<(Utf8PathBuf, Vec<u8>)>> {
        if !path.is_file() {
            return Ok(None);
        }
        let real = self.mirror.reach(path)?;
        if is_credential(&real) {
            let message =
                format!("{} may hold a credential, so it was not copied", self.machine.abbreviate(&real));
            self.warnings.push(Diagnostic::warning(codes::PROBE_CREDENTIAL, message));
            return Ok(None);
        }
        if self.files.contains_key(&real) {
            return Ok(None);
        }
        match paths::read_limited(&real, limits::TEXT_BYTES) {
            Ok(bytes) => Ok(bytes.map(|bytes| (real, bytes))),
            // The client could not load it either, which the table will show.
            Err(problem) => {
                self.warnings.push(Diagnostic::warning(codes::PROBE_UNREADABLE, problem.message));
                Ok(None)
            }
        }
    }

    /// Copies a settings file without its private keys, and returns the paths that it names.
    fn settings(&mut self, path: &Utf8Path, rules: &Copied, started: Started) -> Result<Vec<String>> {
        let Some((real, bytes)) = self.read(path)? else { return Ok(Vec::new()) };
        let filtered = settings::filter(path, &String::from_utf8_lossy(&bytes), rules, started);
        let filtered = filtered.unwrap_or_else(|error| {
            let message = format!("{} cannot be parsed: {error}", self.machine.abbreviate(path));
            let warning = Diagnostic::warning(codes::PROBE_UNPARSABLE, message);
            self.warnings.push(warning.hint("the client was given a broken file with none of its content"));
            settings::Filtered::broken()
        });
        self.files.insert(real, filtered.text.into_bytes());
        self.commands += &filtered.commands;
        Ok(filtered.followed)
    }

    /// Takes the files that a setting names by path or glob.
    fn follow(&mut self, beside: &Utf8Path, name: &str) -> Result<()> {
        let mut places = self.candidates(name);
        places.push(beside.join(name));
        let is_glob = |path: &str| path.contains(['*', '?', '[', '{']);
        for place in places.iter().map(|place| paths::normalize(place)) {
            let (true, Ok(glob)) = (is_glob(name), source::glob(place.as_str())) else {
                self.take(&place, Role::Prose)?;
                continue;
            };
            // The folders above a project are no place to search at any depth.
            let top = place.ancestors().find(|folder| !is_glob(folder.as_str())).unwrap_or(&place);
            if top != self.folder && paths::is_within(self.folder, top) {
                continue;
            }
            let (matcher, walk) = (glob.compile_matcher(), WalkDir::new(top).into_iter());
            let is_wanted = |entry: &walkdir::DirEntry| !skipped::is_any(entry.file_name(), SKIPPED_FOLDERS);
            for entry in walk.filter_entry(is_wanted).flatten().filter(|entry| matcher.is_match(entry.path()))
            {
                self.take(&paths::utf8(entry.into_path())?, Role::Prose)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, path: &Utf8Path, role: Role) -> Result<()> {
        if path.is_dir() { self.take_folder(path, role) } else { self.take_file(path, role) }
    }

    fn take_folder(&mut self, path: &Utf8Path, role: Role) -> Result<()> {
        let real = self.mirror.reach(path)?;
        if !self.entered.insert(real.clone()) {
            return Ok(());
        }
        self.mirror.folder(&real)?;
        // A folder that cannot be listed, or a name that is not UTF-8, holds nothing that was declared.
        for entry in real.read_dir_utf8().into_iter().flatten().flatten() {
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                let message =
                    format!("the configuration holds more than {MOST_ENTRIES} files; the last was in {path}");
                return Err(Diagnostic::error(codes::LIMIT, message));
            }
            let child = entry.path();
            let is_wanted = if child.is_dir() {
                !skipped::is_any(entry.file_name(), SKIPPED_FOLDERS)
            } else {
                role == Role::Runnable || has_extension(child, DEFINITIONS)
            };
            if is_wanted {
                self.take(child, role)?;
            }
        }
        Ok(())
    }

    fn take_file(&mut self, path: &Utf8Path, role: Role) -> Result<()> {
        if role == Role::Definition && !self.takes_definitions && has_extension(path, &["md"]) {
            return Ok(());
        }
        let Some((real, bytes)) = self.read(path)? else { return Ok(()) };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        // An import can lead to an agent too.
        if !self.takes_definitions
            && text::Markdown::parse(text.clone()).is_ok_and(|text| text.head.get("hooks").is_some())
        {
            return Ok(());
        }
        self.files.insert(real.clone(), bytes);
        match role {
            Role::Definition => {}
            Role::Runnable => self.commands += &text,
            Role::Prose => {
                for mention in text::mentions(&text) {
                    let word = import_path(&text[mention]);
                    for word in [word.as_str(), word.trim_end_matches(|c: char| c.is_ascii_punctuation())] {
                        // Some clients look beside a link, and some beside its target.
                        for file in [path, &real] {
                            self.take_file(&paths::parent(file).join(self.machine.expand(word)), role)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Diagnostic>> {
        for (real, bytes) in &self.files {
            fs_err::write(self.mirror.image(real), bytes)?;
            if crate::base::platform::mode(&fs_err::metadata(real)?) & 0o100 != 0 {
                crate::base::platform::set_mode(&self.mirror.image(real), 0o700)?;
            }
        }
        for (real, bytes) in &self.files {
            let redirected = str::from_utf8(bytes).map(|text| self.mirror.redirect(text));
            if let Some(text) = redirected.ok().filter(|text| text.len() != bytes.len()) {
                fs_err::write(self.mirror.image(real), text)?;
            }
        }
        self.link_scripts()?;
        Ok(self.warnings)
    }

    /// A script that a command names from the home or the project is run where it is, beside its modules.
    fn link_scripts(&self) -> Result<()> {
        // Fan-out writes a `$` so for a client that would expand it.
        let commands = self.commands.replace("$''", "$");
        for word in commands.split(|c: char| c.is_whitespace() || "\"'\\;|&(),[]".contains(c)) {
            let rest = if word.starts_with(['$', '~', '/']) {
                word.split_once('/').map(|(_, rest)| rest)
            } else {
                Some(word)
            };
            for path in
                rest.into_iter().flat_map(|rest| [self.machine.home.join(rest), self.folder.join(rest)])
            {
                let is_script = |found: std::fs::Metadata| {
                    found.is_file()
                        && (has_extension(&path, SCRIPTS) || crate::base::platform::mode(&found) & 0o100 != 0)
                };
                if path.metadata().is_ok_and(is_script) && !is_credential(&path) {
                    let real = self.mirror.reach(&path)?;
                    self.mirror.link(&real, &real)?;
                }
            }
        }
        Ok(())
    }
}

fn has_extension(path: &Utf8Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// For files that only an import or a link leads to; no client's list names a credential.
fn is_credential(path: &Utf8Path) -> bool {
    const NAMES: &[&str] = &["auth.json", "oauth_creds.json", ".netrc", ".npmrc", ".pypirc", "hosts.yml"];
    let name = path.file_name().unwrap_or_default().to_lowercase();
    let is_dotenv = name.starts_with(".env") && !has_extension(path, &["example", "sample", "template"]);
    let is_named_so = name.contains("credentials") && !has_extension(path, &["md"]);
    let folder = paths::parent(path).file_name().unwrap_or_default();
    is_dotenv
        || client_files::has(Class::Credentials, &name, folder)
        || is_named_so
        || NAMES.contains(&name.as_str())
        || has_extension(path, &["pem", "key", "p12"])
        || path.components().any(|part| part.as_str() == ".ssh")
}
