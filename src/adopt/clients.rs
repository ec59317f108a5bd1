//! Finds a home's agent setup in the places that the clients' descriptions name, so that runtime
//! state, which is in none of them, is never looked at.

use std::collections::{BTreeMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Adoption, Original, SHARED, ranked_clients};
use crate::diagnostic::{Failure, Result};
use crate::digest::plain_text;
use crate::fanout::markdown::mentions;
use crate::fanout::{Client, Kind};
use crate::manifest::Node;
use crate::paths;
use crate::remote::trust::client_folder;

/// What people write for one client, and fan-out does not.
const EXTRAS: &[&str] = &[
    "~/.claude/hooks",
    "~/.claude/keybindings.json",
    "~/.claude/output-styles",
    "~/.claude/scripts",
    "~/.codex/prompts",
    "~/.config/opencode/plugins",
    "~/.copilot/hooks",
    "~/.gemini/policies",
];
/// Several clients read it, so it is no sign of any one.
const COMMON_FOLDER: &str = "~/.agents";
const ONLY: &str = "<!-- ctrl:only ";
const END: &str = "<!-- ctrl:end -->";

/// One place that a client reads.
pub(super) struct Place<'c> {
    pub client: &'c Client,
    pub kind: Kind,
    pub node: &'c Node,
    /// Up to the name of an item.
    pub written: &'c str,
    pub path: Utf8PathBuf,
}

/// The clients' folders, and the places in them.
pub(super) struct Searched {
    pub folders: Vec<Utf8PathBuf>,
    pub places: Vec<Utf8PathBuf>,
}

/// `text` without what is marked for other clients.
fn seen_by(text: &str, client: &str) -> String {
    let mut is_seen = true;
    let keeps = |line: &&str| {
        let only = line.strip_prefix(ONLY).map(|names| names.split_whitespace().any(|name| name == client));
        let marker = only.or((line.trim_end() == END).then_some(true));
        is_seen = marker.unwrap_or(is_seen);
        is_seen && marker.is_none()
    };
    text.split_inclusive('\n').filter(keeps).collect()
}

fn children(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let entries = paths::if_present(fs_err::read_dir(folder))?.into_iter().flatten();
    let mut found = entries.map(|entry| paths::utf8(entry?.path())).collect::<Result<Vec<_>>>()?;
    // Codex keeps its own skills in `.system`.
    found.retain(|path| !path.file_name().unwrap_or_default().starts_with('.'));
    found.sort();
    Ok(found)
}

impl Adoption<'_> {
    pub(super) fn at_home(&self, written: &str) -> Utf8PathBuf {
        self.workspace.machine.in_home(crate::machine::below_tilde(written).unwrap_or(written))
    }

    pub(super) fn agent_setup(&mut self) -> Result<Searched, Failure> {
        let clients = ranked_clients();
        let (mut places, mut seen) = (Vec::new(), HashSet::new());
        for (client, kind) in clients.iter().flat_map(|client| Kind::all().map(move |kind| (client, kind))) {
            for (node, written) in client.paths(kind.node(), false).filter(|(node, _)| !node.flag("foreign"))
            {
                let written = written.split("/*").next().unwrap_or(written);
                if node.prop("key").is_none() || kind != Kind::Instructions {
                    let place = Place { client, kind, node, written, path: self.at_home(written) };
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
        for written in EXTRAS {
            if self.at_home(written).exists() && self.is_wanted(&self.at_home(written)) {
                self.dotfile(written)?;
            }
        }

        let has_given = |place: &&Place| {
            client_folder(place.written) != COMMON_FOLDER
                && self.taken.iter().any(|taken| paths::is_within(&taken.from, &place.path))
        };
        let mut names: Vec<_> = places.iter().filter(has_given).map(|place| place.client.name()).collect();
        names.dedup();
        let shared = self.root().join(SHARED);
        if self.taken.iter().any(|taken| paths::is_within(&taken.to, &shared)) || !self.exclusions.is_empty()
        {
            let has_none = names.is_empty() && self.declaration.catalogue.receptions.is_empty();
            self.declare_fanout(if has_none { &["codex"] } else { &names })?;
        }
        let folders = places.iter().map(|place| self.at_home(client_folder(place.written))).collect();
        let extras = EXTRAS.iter().map(|written| self.at_home(written));
        Ok(Searched {
            folders,
            places: places.iter().map(|place| place.path.clone()).chain(extras).collect(),
        })
    }

    /// The first text goes to every client. One that differs from it stays its own client's.
    fn instructions(&mut self, place: &Place, places: &[Place]) -> Result<(), Failure> {
        let Some(file) = self.read(&place.path)?.and_then(|mut files| files.pop()) else { return Ok(()) };
        let saved = paths::decode(file.bytes, self.spell(&place.path))?;
        let (text, to) = (plain_text(&saved), self.root().join(SHARED).join("CLAUDE.md"));
        let earlier = plain_text(&self.edits.text(&to)?);
        let real = paths::resolve(&place.path)?;
        let is_other = |path: &Utf8Path| {
            places.iter().any(|other| other.kind == Kind::Instructions && other.path == path)
        };
        // An import of another client's file would come back as fan-out's own output.
        let is_own = |line: &&str| {
            !line.trim().strip_prefix('@').is_some_and(|path| is_other(&self.imported(place, path)))
        };
        let own: String = text.split_inclusive('\n').filter(is_own).collect();
        let seen = seen_by(&earlier, place.client.name());
        let is_there = format!("\n{seen}\n").contains(&format!("\n{}\n", own.trim_matches('\n')));
        if !own.trim().is_empty() && !is_there {
            let rest = own.strip_prefix(&seen).unwrap_or(&own).trim_matches('\n');
            if earlier.trim().is_empty() {
                self.edits.put(to.clone(), if own == text { saved } else { own.clone() }, None);
            } else if place.client.is_native() || self.is_imported(&real, places)? {
                self.edits.append(&to, &format!("\n{rest}"), None)?;
            } else {
                self.edits.append(
                    &to,
                    &format!("\n{ONLY}{} -->\n{rest}\n{END}", place.client.name()),
                    None,
                )?;
            }
        }
        self.took(&place.path, &[], &to);
        for span in mentions(&own) {
            self.companion(&self.imported(place, &own[span.start + 1..span.end]), place)?;
        }
        Ok(())
    }

    fn imported(&self, place: &Place, written: &str) -> Utf8PathBuf {
        paths::normalize(&paths::parent(&place.path).join(self.workspace.machine.expand(written)))
    }

    /// Whether Claude Code's instructions import this file.
    fn is_imported(&self, real: &Utf8Path, places: &[Place]) -> Result<bool> {
        let Some(native) =
            places.iter().find(|place| place.kind == Kind::Instructions && place.client.is_native())
        else {
            return Ok(false);
        };
        let text = crate::fleet::edits::read_text(&native.path)?.unwrap_or_default();
        Ok(mentions(&text)
            .into_iter()
            .any(|span| self.imported(native, &text[span.start + 1..span.end]) == real))
    }

    /// Takes a file of the client's folder that its instructions or settings name.
    pub(super) fn companion(&mut self, path: &Utf8Path, place: &Place) -> Result<(), Failure> {
        let folder = client_folder(place.written);
        let Some(rest) =
            paths::below(path, &self.at_home(folder)).filter(|_| path.is_file() && *path != place.path)
        else {
            return Ok(());
        };
        let written = format!("{folder}/{rest}");
        let top = rest.split('/').next().unwrap_or_default();
        let extra = EXTRAS.iter().find(|extra| paths::is_within(written.as_ref(), extra.as_ref()));
        let is_taken = self.taken.iter().any(|taken| paths::is_within(path, &taken.from));
        if !is_taken
            && Kind::all().all(|kind| kind.node() != top || kind >= Kind::Server)
            && top != "plugins"
            && extra.is_none_or(|extra| !self.is_wanted(&self.at_home(extra)))
        {
            self.dotfile(&written)?;
        }
        Ok(())
    }

    /// Skills have one format everywhere. Copies that differ are left for the user to choose among.
    fn skills(&mut self, places: &[Place]) -> Result<()> {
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
                let reason = format!("it differs from {}; adopt one of them by its path", self.spell(other));
                self.leave(self.spell(&copies[0].0), reason);
                continue;
            }
            for (folder, files) in copies {
                if self.copy(&folder, &self.root().join(SHARED).join("skills").join(&name), files)? {
                    self.share(Kind::Skill, &name);
                }
            }
        }
        Ok(())
    }

    /// Claude Code's rules, commands and agents are shared. Another client's stay in its own format.
    fn texts(&mut self, place: &Place) -> Result<(), Failure> {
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
            let head = files.first().and_then(|file| {
                crate::fanout::frontmatter::parse(&plain_text(str::from_utf8(&file.bytes).ok()?)).ok()
            });
            let declared =
                head.as_ref().and_then(|head| head.text("name")).filter(|_| place.kind == Kind::Agent);
            let name = declared.unwrap_or(rest.split('.').next().unwrap_or(rest)).to_owned();
            if !self.copy(&path, &self.root().join(&from).join(rest), files)? {
                continue;
            }
            if !is_native {
                self.declare("tree", place.written, &from, "")?;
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
