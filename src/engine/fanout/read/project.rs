//! Decides which places a `fanout` node reads without being told: those of its layouts, in every package.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::layouts::LayoutPlace;
use super::{Found, Reading};
use crate::base::diagnostic::Result;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::skipped::{self, Skipped};
use crate::base::{limits, paths, platform};
use crate::clients::formats::native::{self, FOLDER, INSTRUCTIONS, LAYOUT, SERVERS};
use crate::clients::{Client, Storage, client_folder, embedded};
use crate::engine::fanout::item::{Body, Item, Kind, Role};
use crate::engine::fanout::marks;
use crate::engine::fanout::target::{ClientPath, Target};
use crate::syntax::kdl::Node;
use crate::syntax::markdown::frontmatter::flow_list;
use crate::syntax::markdown::text::Markdown;

/// Whether the agent files in a folder of this name are samples or other people's, and no part of the project's setup.
pub(crate) fn is_foreign_folder(name: &str) -> bool {
    ["fixtures", "__fixtures__", "testdata", "test-data"].contains(&name)
        || skipped::is_any(name, &[Skipped::Installed, Skipped::Vendored])
}

/// Whether a place is in the format of another client than the native one, whose own layout reads it better.
fn is_borrowed(place: &ClientPath) -> bool {
    let owns = |client: Arc<Client>| {
        let mut paths = [true, false].into_iter().flat_map(|in_project| client.paths(place.kind, in_project));
        paths.any(|(about, written)| {
            !about.is_foreign && written.split('*').next() == place.written.split('*').next()
        })
    };
    !place.is_own
        && !matches!(place.kind, Kind::Instructions | Kind::Skill)
        && embedded::all().filter(|client| !client.is_native()).any(owns)
}

/// Whether a node leaves this kind to be found, and does not name its sources.
pub(super) fn is_left_open(node: &Node, kind: Kind) -> bool {
    let kind = if matches!(kind, Kind::Hook | Kind::Permission) { Kind::Setting } else { kind };
    node.children_named(kind.node()).next().is_none()
}

impl Reading<'_> {
    /// What a project keeps in the sources' own layout, at its top and in its packages.
    pub(super) fn native_layout(&self, node: &Node, fanouts: &[&Node]) -> Result<Found> {
        let (root, mut found) = (&self.scope.root, Vec::new());
        let mut read = |kind, path: Utf8PathBuf, folder: &str| {
            let mut items = self.or_problem(self.path(kind, &path));
            items.iter_mut().flatten().for_each(|item| self.note_native(item, folder));
            found.append(&mut items);
        };
        let kinds = || {
            LAYOUT.into_iter().filter(|(kind, _)| *kind != Kind::Instructions && is_left_open(node, *kind))
        };
        for (kind, name) in kinds() {
            read(kind, if name == SERVERS { root.join(name) } else { root.join(FOLDER).join(name) }, "");
        }
        // By now git has listed the project.
        for folder in self.packages(FOLDER, fanouts)? {
            for (kind, name) in kinds().filter(|(kind, _)| kind.storage() == Storage::Named) {
                read(kind, root.join(&folder).join(FOLDER).join(name), &folder);
            }
        }
        if is_left_open(node, Kind::Instructions) {
            found.splice(0..0, self.or_problem(self.native_instructions(fanouts)));
        }
        Ok(found)
    }

    fn note_native(&self, item: &mut Item, folder: &str) {
        self.note_in_place(item, folder);
        item.found.layout = native::CLIENT.to_owned();
        // A package's rule is out of sight of the places at the top.
        item.found
            .written_for
            .extend((item.kind == Kind::Rule && !folder.is_empty()).then(|| native::CLIENT.to_owned()));
    }

    /// The project's `CLAUDE.md` files, but not those of other sources or of projects inside it.
    fn native_instructions(&self, fanouts: &[&Node]) -> Result<Found> {
        let root = &self.scope.root;
        let mut files = self.sources.named(root, INSTRUCTIONS)?;
        let tucked_away = root.join(FOLDER).join(INSTRUCTIONS);
        if !files.contains(&tucked_away) && self.sources.discovers(&tucked_away)? {
            files.push(tucked_away);
        }
        let folder_of = |file: &Utf8Path| {
            let folder = paths::parent(file);
            let folder = if folder.file_name() == Some(FOLDER) { paths::parent(folder) } else { folder };
            paths::below(folder, root).unwrap_or_default().to_owned()
        };
        self.keep_own(&mut files, folder_of, fanouts)?;
        files.sort_by_cached_key(|file| (folder_of(file), file.as_str().len()));
        let read = |file: &Utf8PathBuf| {
            let mut item = self.instructions(file, &folder_of(file), Role::Main).transpose()?;
            item.iter_mut().for_each(|item| self.note_native(item, ""));
            Some(item)
        };
        Ok(files.iter().filter_map(read).collect())
    }

    /// Drops the paths in tools' folders, in other sources, and in projects inside this one.
    fn keep_own(
        &self,
        found: &mut Vec<Utf8PathBuf>,
        folder_of: impl Fn(&Utf8Path) -> String,
        fanouts: &[&Node],
    ) -> Result<()> {
        let root = &self.scope.root;
        if found.iter().all(|path| folder_of(path).is_empty()) {
            return Ok(());
        }
        let named = fanouts
            .iter()
            .flat_map(|node| node.children.iter().flat_map(|child| &child.args).chain(node.prop("from")));
        let mut apart: Vec<_> = named.filter_map(|entry| self.sources.locate(entry).ok()).collect();
        apart.extend(
            self.sources.named(root, PROJECT_MANIFEST)?.iter().map(|file| paths::parent(file).to_owned()),
        );
        found.retain(|path| {
            let folder = folder_of(path);
            folder.is_empty()
                || !(skipped::is_of_a_tool(&folder)
                    || apart.iter().any(|other| other != root && paths::is_within(path, other)))
        });
        Ok(())
    }

    /// The folders below the top that hold a file or a folder of this name.
    fn packages(&self, name: &str, fanouts: &[&Node]) -> Result<BTreeSet<String>> {
        let root = &self.scope.root;
        let mut found = match name.starts_with('.') {
            true => self.sources.folders_named(name)?,
            false => self.sources.named(root, name)?,
        };
        let folder_of =
            |path: &Utf8Path| paths::below(paths::parent(path), root).unwrap_or_default().to_owned();
        self.keep_own(&mut found, folder_of, fanouts)?;

        // A skill's own files are for whoever uses the skill.
        let is_own = |folder: &String| {
            !folder.is_empty()
                && !Utf8Path::new(folder).iter().any(is_foreign_folder)
                && !root.join(folder).join(super::SKILL).exists()
        };
        Ok(found.iter().map(|path| folder_of(path)).filter(is_own).collect())
    }

    /// The items of another layout. `top` has its places, and `seen` those that were read already.
    /// With `in_project`, the project's `fanout` nodes, its packages are read too.
    pub(super) fn other_layout(
        &self,
        node: &Node,
        top: &Target,
        in_project: Option<&[&Node]>,
        seen: &mut HashSet<(Kind, Utf8PathBuf)>,
    ) -> Result<Found> {
        let mut found = Vec::new();
        // What the sources' own layout holds has been read with it.
        let is_other = |place: &&ClientPath| {
            (in_project.is_none() || ![FOLDER, INSTRUCTIONS, SERVERS].contains(&client_folder(place.written)))
                && !is_borrowed(place)
        };
        let mut read = |place: &ClientPath, folder: &str| {
            if is_left_open(node, place.kind) && seen.insert((place.kind, place.identity().into())) {
                found.extend(self.or_problem(self.items_at(LayoutPlace {
                    client: top.client,
                    place,
                    folder,
                })));
            }
        };
        top.all_places().filter(is_other).for_each(|place| read(place, ""));
        let Some(fanouts) = in_project else { return Ok(found) };
        let first_name =
            |place: &ClientPath<'_>| place.written.split('/').next().unwrap_or_default().to_owned();
        let names: BTreeSet<_> =
            top.all_places().filter(is_other).filter(|place| place.nests()).map(first_name).collect();
        for name in names {
            for folder in self.packages(&name, fanouts)? {
                let package = Target::at(top.client, &self.scope.root.join(&folder), self.sources);
                let places = package.all_places().filter(|place| place.nests() && first_name(place) == name);
                places.for_each(|place| read(place, &folder));
            }
        }
        Ok(found)
    }

    /// Whether ctrl wrote the item's file from another that is still there, and has lost its line in the ledger.
    pub(super) fn is_stray_output(&self, item: &Item) -> bool {
        let reader = self.sources.reader;
        let saved = || reader.bytes(&item.source, limits::TEXT_BYTES).ok().flatten();
        let text = match item.markdown().filter(|_| !item.found.layout.is_empty()) {
            Some(_) if item.found.is_translated => {
                String::from_utf8(saved().unwrap_or_default()).unwrap_or_default().into()
            }
            Some(text) => Cow::Borrowed(text.text.as_str()),
            None => return false,
        };
        let source =
            marks::source_in_banner(&text).and_then(|name| reader.real(&self.scope.root.join(name)).ok());
        source.is_some_and(|source| source.is_file() && !item.found.paths.contains(&source))
    }

    /// Notes where an item lies, under each spelling by which a client may find it, and gives it its package.
    pub(super) fn note_in_place(&self, item: &mut Item, folder: &str) {
        let is_folder = item.source.ends_with(super::SKILL);
        let path = if is_folder { paths::parent(&item.source) } else { &item.source };
        let real = |path| self.sources.reader.real(path).ok();
        let in_real_folder =
            real(paths::parent(path)).map(|above| above.join(path.file_name().unwrap_or_default()));
        item.found.paths = [path.to_owned()].into_iter().chain(in_real_folder).chain(real(path)).collect();
        item.found.paths.dedup();
        match &mut item.body {
            _ if folder.is_empty() => {}
            Body::Instructions { .. } => {}
            // No client reads every package's rules from there, so it becomes a rule for that package's paths.
            Body::Text(text) if item.kind == Kind::Rule => {
                let folder = platform::with_slashes(folder);
                let below = |glob: &String| {
                    let anywhere = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
                    format!("{folder}/{anywhere}{}", glob.trim_start_matches("./").trim_start_matches('/'))
                };
                let mut globs: Vec<_> = text.globs().iter().map(below).collect();
                globs.extend(globs.is_empty().then(|| format!("{folder}/**")));
                if let Ok(scoped) = Markdown::parse(text.strictly(&[("paths", flow_list(&globs))])) {
                    *text = scoped;
                }
                item.name = format!("{folder}/{}", item.name);
                item.found.is_translated = true;
            }
            _ => item.found.package = folder.to_owned(),
        }
    }
}
