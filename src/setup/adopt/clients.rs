//! Finds a home's agent setup in the places that the clients' descriptions name, so that runtime
//! state, which is in none of them, is never looked at.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Adoption, Original, SHARED};
use crate::base::diagnostic::{Failure, Result};
use crate::base::digest::plain_text;
use crate::base::paths;
use crate::clients::{Client, Kind, Place, Storage, client_folder, is_valid_name};
use crate::engine::fanout::parse;
use crate::syntax::markdown::frontmatter;

/// Several clients read it, so it is no sign of any one.
const COMMON_FOLDER: &str = "~/.agents";

/// One place that a client reads.
pub(super) struct ClientPath<'c> {
    pub client: &'c Client,
    pub kind: Kind,
    pub about: &'c Place,
    /// Up to the name of an item.
    pub written: &'c str,
    /// What follows that name, such as `.agent.md`.
    ending: &'c str,
    pub path: Utf8PathBuf,
}

/// The clients' folders, and the places in them.
pub(super) struct Searched {
    pub folders: Vec<Utf8PathBuf>,
    pub places: Vec<Utf8PathBuf>,
}

fn children(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let entries = paths::if_present(fs_err::read_dir(folder))?.into_iter().flatten();
    let mut found = entries.map(|entry| paths::utf8(entry?.path())).collect::<Result<Vec<_>>>()?;
    // Codex keeps its own skills in `.system`.
    found.retain(|path| !path.file_name().unwrap_or_default().starts_with('.'));
    found.sort();
    Ok(found)
}

/// A client's own file in the sources' format, if other clients would get all that it says.
fn translation(place: &ClientPath, name: &str, file: &Original) -> Option<Original> {
    let is_plain = name.split('/').all(is_valid_name);
    let text = plain_text(str::from_utf8(&file.bytes).ok().filter(|_| is_plain && file.name.is_empty())?);
    let parsed = parse::file(place.client, place.about, name, &text).ok()?;
    let head = frontmatter::parse(&parsed.value).ok()?;
    let is_whole = parsed.kind == place.kind && parsed.losses.is_empty() && parsed.doubt.is_none();
    (is_whole && head.text("name").is_none_or(|own| own == name)).then(|| Original {
        name: String::new(),
        bytes: parsed.value.into(),
        mode: file.mode,
    })
}

impl Adoption<'_> {
    pub(super) fn at_home(&self, written: &str) -> Utf8PathBuf {
        self.machine.in_home(crate::base::machine::below_tilde(written).unwrap_or(written))
    }

    pub(super) fn agent_setup(&mut self) -> Result<Searched, Failure> {
        let mut clients = self.clients.clone();
        // A place that several read counts for one that the manifest has chosen already.
        let views = &self.declaration.catalogue.views;
        clients.sort_by_key(|client| views.iter().all(|view| view.client.name() != client.name()));
        let (mut places, mut seen) = (Vec::new(), HashSet::new());
        for (client, kind) in clients.iter().flat_map(|client| Kind::all().map(move |kind| (client, kind))) {
            for (about, written) in client.paths(kind, false).filter(|(about, _)| !about.is_foreign) {
                let ending = written.rsplit_once('*').unwrap_or_default().1;
                let written = written.split("/*").next().unwrap_or(written);
                if about.key.is_none() || kind != Kind::Instructions {
                    let place =
                        ClientPath { client, kind, about, written, ending, path: self.at_home(written) };
                    places.extend(seen.insert((kind.min(Kind::Hook), written)).then_some(place));
                }
            }
        }
        self.skills(&places)?;
        for place in places.iter().filter(|place| place.path.exists()) {
            match place.kind {
                Kind::Rule | Kind::Command | Kind::Agent => self.texts(place)?,
                _ if !self.is_wanted(&place.path) || self.is_managed(&place.path) => {}
                Kind::Instructions => self.instructions(place, &places)?,
                Kind::Server => self.servers(place)?,
                Kind::Hook | Kind::Permission | Kind::Setting => self.settings(place, &places)?,
                Kind::Skill => {}
            }
        }
        let extras = self.extras();
        for written in &extras {
            if self.at_home(written).exists() && self.is_wanted(&self.at_home(written)) {
                self.dotfile(written)?;
            }
        }

        let has_given = |place: &&ClientPath| {
            client_folder(place.written) != COMMON_FOLDER
                && self.taken.iter().any(|taken| paths::is_within(&taken.from, &place.path))
        };
        let mut names: Vec<_> = places.iter().filter(has_given).map(|place| place.client.name()).collect();
        names.dedup();
        let shared = self.root().join(SHARED);
        if self.taken.iter().any(|taken| paths::is_within(&taken.to, &shared))
            || !self.fanout_children.is_empty()
        {
            let has_none = names.is_empty() && self.declaration.catalogue.views.is_empty();
            let common = places.iter().find(|place| client_folder(place.written) == COMMON_FOLDER);
            names.extend(common.filter(|_| has_none).map(|place| place.client.name()));
            self.declare_fanout(&names)?;
        }
        let folders = places.iter().map(|place| self.at_home(client_folder(place.written))).collect();
        let extras = extras.iter().map(|written| self.at_home(written));
        Ok(Searched {
            folders,
            places: places.iter().map(|place| place.path.clone()).chain(extras).collect(),
        })
    }

    /// What people write for one client, and fan-out does not.
    fn extras(&self) -> BTreeSet<String> {
        self.clients.iter().flat_map(|client| client.adopt.extras.clone()).collect()
    }

    /// Takes a file of the client's folder that its instructions or settings name.
    pub(super) fn companion(&mut self, path: &Utf8Path, place: &ClientPath) -> Result<(), Failure> {
        let folder = client_folder(place.written);
        let Some(rest) =
            paths::below(path, &self.at_home(folder)).filter(|_| path.is_file() && *path != place.path)
        else {
            return Ok(());
        };
        let written = format!("{folder}/{rest}");
        let top = rest.split('/').next().unwrap_or_default();
        let extra =
            self.extras().into_iter().find(|extra| paths::is_within(written.as_ref(), extra.as_ref()));
        let is_taken = self.taken.iter().any(|taken| paths::is_within(path, &taken.from));
        if !is_taken
            && Kind::all().all(|kind| kind.node() != top || kind.storage() == Storage::Document)
            && top != "plugins"
            && extra.is_none_or(|extra| !self.is_wanted(&self.at_home(&extra)))
        {
            self.dotfile(&written)?;
        }
        Ok(())
    }

    /// Adopts the skills in all `places`. Copies that differ are left for the user to choose among.
    fn skills(&mut self, places: &[ClientPath]) -> Result<()> {
        let mut found: BTreeMap<String, Vec<(Utf8PathBuf, Vec<Original>)>> = BTreeMap::new();
        for place in places.iter().filter(|place| place.kind == Kind::Skill) {
            for folder in children(&place.path)? {
                let file = folder.join("SKILL.md");
                if file.is_file()
                    && (self.is_wanted(&folder) || self.is_wanted(&file))
                    && !self.is_managed(&file)
                    && !self.is_managed(&paths::resolve(&file)?)
                {
                    let name = folder.file_name().unwrap_or_default().to_owned();
                    found.entry(name).or_default().extend(self.read(&folder)?.map(|files| (folder, files)));
                }
            }
        }
        for (name, copies) in found {
            let is_same = |a: &[Original], b: &[Original]| {
                a.iter()
                    .map(|file| (&file.name, &file.bytes))
                    .eq(b.iter().map(|file| (&file.name, &file.bytes)))
            };
            if let Some((other, _)) = copies.iter().find(|(_, files)| !is_same(files, &copies[0].1)) {
                let reason =
                    format!("it differs from {}; adopt one of them by its path", self.display_path(other));
                self.leave(self.display_path(&copies[0].0), reason);
                continue;
            }
            for (folder, files) in copies {
                let to = self.root().join(SHARED).join("skills").join(&name);
                let adds_files = files.iter().any(|file| !self.edits.occupies(&to.join(&file.name)));
                if !self.is_taken_elsewhere(Kind::Skill, &name, &folder, (!adds_files).then_some(&to))
                    && self.copy(&folder, &to, files)?
                {
                    self.share(Kind::Skill, &name);
                }
            }
        }
        Ok(())
    }

    /// Adopts rules, commands and agents. Claude Code's are shared; another client's stay in its own format, and
    /// the others get a translation.
    fn texts(&mut self, place: &ClientPath) -> Result<(), Failure> {
        let is_native = place.client.is_native();
        let from =
            if is_native { format!("{SHARED}/{}", place.kind.node()) } else { self.verbatim(place.written) };
        let mut paths = children(&place.path)?;
        while let Some(path) = paths.pop() {
            if path.is_dir() && !path.is_symlink() {
                paths.extend(children(&path)?);
                continue;
            }
            let Some(files) = self.is_wanted(&path).then(|| self.read(&path)).transpose()?.flatten() else {
                continue;
            };
            let rest = paths::below(&path, &place.path).unwrap_or_default();
            let head = files
                .first()
                .and_then(|file| frontmatter::parse(&plain_text(str::from_utf8(&file.bytes).ok()?)).ok());
            let declared =
                head.as_ref().and_then(|head| head.text("name")).filter(|_| place.kind == Kind::Agent);
            let stem = rest.strip_suffix(place.ending).or(rest.rsplit_once('.').map(|(stem, _)| stem));
            let name = declared.or(stem).unwrap_or(rest).to_owned();
            let to = self.root().join(&from).join(rest);
            let translation = files
                .first()
                .filter(|_| !is_native && rest.ends_with(place.ending))
                .and_then(|file| translation(place, &name, file));
            if self.is_taken_elsewhere(place.kind, &name, &path, Some(&to))
                || !self.copy(&path, &to, files)?
            {
                continue;
            }
            if !is_native {
                self.declare("tree", place.written, &from, "")?;
                let shared = self.root().join(SHARED).join(place.kind.node()).join(format!("{name}.md"));
                let is_free = |_: &Original| {
                    !self.edits.occupies(&shared)
                        && self
                            .shared
                            .iter()
                            .all(|(kind, taken)| *kind != place.kind || !taken.eq_ignore_ascii_case(&name))
                };
                if let Some(file) = translation.filter(is_free) {
                    self.edits.put(shared, file.bytes, Some(file.mode));
                    self.share(place.kind, &name);
                }
                self.keep_apart(place.kind, &name, place.client);
                continue;
            }
            self.share(place.kind, &name);
            // Fan-out would write it a second time, under its name.
            if declared.is_some_and(|name| rest != format!("{name}.md")) {
                self.declare("file", &format!("{}/{rest}", place.written), &format!("{from}/{rest}"), "")?;
                self.keep_apart(place.kind, &name, place.client);
            }
        }
        Ok(())
    }
}
