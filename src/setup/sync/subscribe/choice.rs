//! Decides what to take from a repository, going by what is in it and by what was asked for.

use std::collections::BTreeSet;

use super::Wish;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::clients::Kind;
use crate::clients::formats::native::LAYOUT;
use crate::clients::formats::plugins::{MARKETPLACE, NATIVE, NATIVE_KEYS};
use crate::engine::fanout::SKILL;
use crate::engine::fanout::plugins::outward_links;
use crate::engine::source::git::{Address, Preview, check_name};
use crate::engine::source::plugin::{Folder, Listed, Part, Place, Plugin, inside, join};
use crate::syntax::markdown::frontmatter;

/// Asks which of a marketplace's plugins are wanted.
pub(crate) type Pick<'a> = &'a dyn Fn(&[Listed]) -> Result<Vec<String>>;

/// One thing to take. Folders are from the source's top.
pub(super) enum Taken {
    Module,
    /// All that is in the sources' layout.
    Layout,
    /// With its own name, if that is not its folder's.
    Skill {
        folder: String,
        name: Option<String>,
    },
    Plugin {
        name: String,
        folder: String,
    },
}

#[derive(Default)]
pub(super) struct Choice {
    pub taken: Vec<Taken>,
    /// What must be fetched for it. An empty path stands for all.
    pub paths: BTreeSet<String>,
    /// The plugins that a marketplace lists and another repository holds.
    pub elsewhere: Vec<(String, Address)>,
    /// The packages that a package needs.
    pub needed: Vec<Address>,
}

pub(super) struct Chooser<'a, 'p> {
    /// The source's name.
    pub name: &'a str,
    pub preview: &'a Preview<'p>,
    pub choice: Choice,
}

impl Chooser<'_, '_> {
    /// The folders of the skills, each with the name of the last.
    fn skills(&self) -> Vec<(String, String)> {
        let files = self.preview.files.iter().filter_map(|file| file.strip_suffix(SKILL));
        let mut folders: Vec<_> =
            files.filter_map(|folder| folder.strip_suffix('/').or(folder.is_empty().then_some(""))).collect();
        // Repositories often keep copies in the clients' hidden folders.
        folders.sort_by_key(|folder| (folder.starts_with('.'), *folder));
        let named =
            |folder: &str| (folder.to_owned(), folder.rsplit('/').next().unwrap_or_default().to_owned());
        folders.into_iter().map(named).collect()
    }

    /// The name of a skill at the source's top, where the folder has the source's.
    fn top_name(&self, wish: &Wish) -> Result<String> {
        let head = self
            .preview
            .text(SKILL)?
            .and_then(|text| frontmatter::parse(&crate::base::digest::plain_text(&text)).ok());
        let own = head.as_ref().and_then(|head| head.text("name")).filter(|name| check_name(name).is_ok());
        let folder = wish.address.path.as_deref().and_then(|path| camino::Utf8Path::new(path).file_name());
        Ok(own.or(folder).unwrap_or(self.name).to_owned())
    }

    fn take_skill(&mut self, folder: &str, wish: &Wish) -> Result<()> {
        let name =
            folder.is_empty().then(|| self.top_name(wish)).transpose()?.filter(|name| name != self.name);
        self.choice.taken.push(Taken::Skill { folder: folder.to_owned(), name });
        self.choice.paths.insert(folder.to_owned());
        Ok(())
    }

    /// Also fetches the files that the skills among the paths link to.
    fn follow_links(&mut self) -> Result<()> {
        let is_taken =
            |path: &str| self.choice.paths.iter().any(|taken| camino::Utf8Path::new(path).starts_with(taken));
        let mut skills = self.skills();
        skills.retain(|(folder, _)| is_taken(folder) && !self.choice.paths.contains(""));
        self.preview.fetch(&skills.iter().map(|(folder, _)| join(folder, SKILL)).collect::<Vec<_>>())?;
        let mut linked = Vec::new();
        for (folder, _) in skills {
            let links = outward_links(&self.preview.text(&join(&folder, SKILL))?.unwrap_or_default());
            let files = links.into_iter().filter_map(|(path, _)| inside(&join(&folder, &path)));
            linked.extend(files.filter(|file| {
                self.preview.files.contains(file) && !is_taken(file) && !file.ends_with(SKILL)
            }));
        }
        self.choice.paths.extend(linked);
        Ok(())
    }

    fn take_plugins(&mut self, names: &[String], top: &Folder, listed: &[Listed]) -> Result<()> {
        let manifest = |listed: &Listed| match &listed.place {
            Place::Folder(root) if names.contains(&listed.name) => Some(join(root, NATIVE.manifest)),
            _ => None,
        };
        self.preview.fetch(&listed.iter().filter_map(manifest).collect::<Vec<_>>())?;
        names.iter().try_for_each(|name| self.take_plugin(name, top, listed))
    }

    fn take_plugin(&mut self, name: &str, top: &Folder, listed: &[Listed]) -> Result<()> {
        let is_it = |taken: &Taken| matches!(taken, Taken::Plugin { name: own, .. } if own == name);
        if self.choice.taken.iter().any(is_it) {
            return Ok(());
        }
        let entry = listed.iter().find(|listed| listed.name == name);
        if let Some(Listed { place: Place::Repository(address), entry, .. }) = entry
            && top.plugin_at("")?.is_none_or(|own| own.name != name)
        {
            if NATIVE_KEYS.iter().any(|(_, key)| !entry[key].is_null()) {
                let message =
                    format!("@{} describes `{name}` itself, and keeps its files in {address}", self.name);
                return Err(Diagnostic::error(codes::PLUGIN_MISSING, message)
                    .hint("add that repository, with --skill"));
            }
            self.choice.elsewhere.push((name.to_owned(), address.clone()));
            return Ok(());
        }
        let plugin = top.plugin(name)?;
        self.choice.taken.push(Taken::Plugin { name: name.to_owned(), folder: String::new() });
        self.choice.paths.extend(entry.map(|_| MARKETPLACE.to_owned()));
        // A marketplace may cut several plugins from the skills of one folder.
        let is_skills = |(kind, part): &(Kind, Part)| match part {
            Part::Named(_) => *kind == Kind::Skill,
            Part::Usual(path) => !self.preview.has(&join(&plugin.root, path)),
            Part::Inline(_) => false,
        };
        let named = |(_, part): &(Kind, Part)| {
            if let Part::Named(path) = part { Some(join(&plugin.root, path)) } else { None }
        };
        let mut folders: Vec<_> = plugin.parts.iter().filter_map(named).collect();
        if plugin.described_in != MARKETPLACE || folders.is_empty() || !plugin.parts.iter().all(is_skills) {
            folders = vec![plugin.root.clone()];
        }
        self.choice.paths.extend(folders);
        let mut needed = plugin
            .dependencies()
            .into_iter()
            .filter(|needed| listed.iter().any(|other| other.name == *needed));
        needed.try_for_each(|needed| self.take_plugin(needed, top, listed))
    }

    /// The plugin whose manifest is in `folder`, unless that describes nothing.
    fn plugin_at(&self, top: &Folder, folder: &str) -> Result<Option<Plugin>> {
        let is_there = |(_, part): &(Kind, Part)| match part {
            Part::Usual(path) => self.preview.has(&join(folder, path)),
            Part::Named(_) | Part::Inline(_) => true,
        };
        let holds = |plugin: &Plugin| {
            plugin.parts.iter().any(is_there)
                || self.preview.has(&join(folder, SKILL))
                || !plugin.dependencies().is_empty()
                || !plugin.packages().is_empty()
        };
        Ok(top.plugin_at(folder)?.filter(holds))
    }

    fn take_own_plugin(&mut self, plugin: &Plugin) {
        let name = if check_name(&plugin.name).is_ok() { &plugin.name } else { self.name };
        self.choice.taken.push(Taken::Plugin { name: name.to_owned(), folder: plugin.root.clone() });
        self.choice.paths.insert(plugin.root.clone());
        self.choice.needed.extend(plugin.packages().into_iter().filter_map(|(_, address)| address));
    }

    /// Whether what is asked for may be in a submodule.
    pub fn needs_submodules(&self, wish: &Wish) -> bool {
        let skills = self.skills();
        wish.skills.iter().any(|wanted| skills.iter().all(|(_, name)| name != wanted))
            || wish.folder.as_ref().is_some_and(|folder| {
                !self.preview.files.iter().any(|file| file.starts_with(&format!("{folder}/")))
            })
            || (wish.skills.is_empty()
                && wish.plugins.is_empty()
                && wish.folder.is_none()
                && !self.preview.has(MARKETPLACE))
    }

    pub fn choose(mut self, wish: &Wish, pick: Pick) -> Result<Choice> {
        let preview = self.preview;
        let top = Folder { shown: format!("@{}", self.name), text: &|file| preview.text(file) };
        let mut skills = self.skills();
        for (_, name) in skills.iter_mut().filter(|(folder, _)| folder.is_empty()) {
            *name = self.top_name(wish)?;
        }
        let folder = wish.folder.as_deref().unwrap_or_default();
        skills.retain(|(own, _)| camino::Utf8Path::new(own).starts_with(folder));
        for wanted in &wish.skills {
            let Some((folder, _)) = skills.iter().find(|(_, name)| name == wanted) else {
                let names: Vec<_> = skills.iter().map(|(_, name)| name.as_str()).collect();
                let hint = did_you_mean(wanted, names.iter().copied())
                    .unwrap_or_else(|| format!("it has: {}", names.join(", ")));
                return Err(Diagnostic::error(
                    codes::SOURCE_MISSING,
                    format!("`{}` has no skill `{wanted}`", self.name),
                )
                .hint(hint));
            };
            self.take_skill(folder, wish)?;
        }
        if !wish.plugins.is_empty() {
            let listed = top.marketplace()?;
            self.take_plugins(&wish.plugins, &top, &listed)?;
        } else if wish.skills.is_empty() {
            self.take_all(wish, &top, &skills, pick)?;
        }
        self.follow_links()?;
        Ok(self.choice)
    }

    /// Takes whatever the source, or the folder that was shown in the browser, turns out to be.
    fn take_all(&mut self, wish: &Wish, top: &Folder, skills: &[(String, String)], pick: Pick) -> Result<()> {
        let (preview, folder) = (self.preview, wish.folder.as_deref().unwrap_or_default());
        let has = |place: &str| folder.is_empty() && preview.has(place);
        if has("module.kdl") {
            self.choice.taken.push(Taken::Module);
            self.choice.paths.insert(String::new());
            return Ok(());
        }
        let mut listed = top.marketplace()?;
        let is_here = |listed: &&Listed| {
            folder.is_empty() || matches!(&listed.place, Place::Folder(own) if own == folder)
        };
        let names: Vec<_> = listed.iter().filter(is_here).map(|listed| listed.name.clone()).collect();
        if names.len() > 1 {
            listed.retain(|listed| folder.is_empty() || names.contains(&listed.name));
            return self.take_plugins(&pick(&listed)?, top, &listed);
        } else if let [name] = &names[..] {
            return self.take_plugin(name, top, &listed);
        } else if let Some(plugin) = self.plugin_at(top, folder)? {
            self.take_own_plugin(&plugin);
            return Ok(());
        }
        if LAYOUT[1..].iter().any(|(_, place)| has(place))
            && !has(SKILL)
            && (has("skills") || skills.is_empty())
        {
            self.choice.taken.push(Taken::Layout);
            self.choice.paths.insert(String::new());
            return Ok(());
        } else if skills.is_empty() {
            let place = join(self.name, folder);
            let message =
                format!("`{place}` has no module.kdl, no plugin, and no skills, rules, commands or agents");
            return Err(Diagnostic::error(codes::SOURCE_CONTENT, message)
                .hint("choose a folder with --path, or write `source` and the nodes that read it by hand"));
        }
        for (at, (folder, name)) in skills.iter().enumerate() {
            let is_inner = skills
                .iter()
                .any(|(outer, _)| outer != folder && camino::Utf8Path::new(folder).starts_with(outer));
            if !is_inner && skills[..at].iter().all(|(_, earlier)| earlier != name) {
                self.take_skill(folder, wish)?;
            }
        }
        Ok(())
    }
}
