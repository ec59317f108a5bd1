//! Decides what to take from a repository, going by what is in it and by what was asked for.

mod plugins;

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::Wish;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::clients::formats::native::{LAYOUT, PLUGIN_FOLDER};
use crate::clients::formats::plugins::MARKETPLACE;
use crate::engine::fanout::SKILL;
use crate::engine::fanout::plugins::{Tree, is_searched};
use crate::engine::source::git::{Address, Preview, check_name};
use crate::engine::source::plugin::{Dependency, Folder, Listed, Place, join};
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
    pub elsewhere: Vec<Elsewhere>,
    /// The plugins that are needed in another version than this commit has.
    pub releases: Vec<Dependency>,
    /// The packages that a package needs.
    pub needed: Vec<Address>,
}

pub(super) struct Elsewhere {
    pub name: String,
    pub address: Address,
    /// The folders of the skills that the marketplace names for it.
    pub skills: Vec<String>,
    /// Whether it is all that the repository holds, and not only those.
    pub is_whole: bool,
    /// What another plugin asks of it, if that is why it is taken.
    pub needed_as: Option<Dependency>,
}

pub(super) struct Chooser<'a, 'p> {
    /// The source's name.
    pub name: &'a str,
    pub preview: &'a Preview<'p>,
    /// The plugins that the manifest has already.
    pub declared: &'a [String],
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

    /// The name that the skill in a folder gives itself.
    fn own_name(&self, folder: &str) -> Result<Option<String>> {
        let text = self.preview.text(&join(folder, SKILL))?;
        let head = text.and_then(|text| frontmatter::parse(&crate::base::digest::plain_text(&text)).ok());
        let own = head.as_ref().and_then(|head| head.text("name")).filter(|name| check_name(name).is_ok());
        Ok(own.map(str::to_owned))
    }

    /// The name of a skill at the source's top, where the folder has the source's.
    fn top_name(&self, wish: &Wish) -> Result<String> {
        let folder = wish.address.path.as_deref().and_then(|path| Utf8Path::new(path).file_name());
        Ok(self.own_name("")?.unwrap_or_else(|| folder.unwrap_or(self.name).to_owned()))
    }

    /// Takes the one of `skills` that has this folder, by its name or its path, or that calls itself so.
    fn take_named(&mut self, wanted: &str, skills: &[(String, String)], wish: &Wish) -> Result<()> {
        let is_it =
            |(folder, name): &&(String, String)| name == wanted || folder == wanted.trim_end_matches('/');
        let is_taken = |(folder, _): &&(String, String)| self.has_taken(folder);
        // Of several, the one in a plugin that is asked for too is meant.
        let found = skills.iter().filter(is_it).find(is_taken).or(skills.iter().find(is_it));
        if let Some((folder, _)) = found {
            return self.take_skill(folder, wish);
        }
        self.preview.fetch(&Vec::from_iter(skills.iter().map(|(folder, _)| join(folder, SKILL))))?;
        for (folder, _) in skills {
            if self.own_name(folder)?.as_deref() == Some(wanted) {
                self.choice
                    .taken
                    .push(Taken::Skill { folder: folder.clone(), name: Some(wanted.to_owned()) });
                self.choice.paths.insert(folder.clone());
                return Ok(());
            }
        }
        let names: Vec<_> = skills.iter().map(|(_, name)| name.as_str()).collect();
        let hint = did_you_mean(wanted, names.iter().copied())
            .unwrap_or_else(|| format!("it has: {}", names.join(", ")));
        Err(Diagnostic::error(codes::SOURCE_MISSING, format!("`{}` has no skill `{wanted}`", self.name))
            .hint(hint))
    }

    fn has_taken(&self, path: &str) -> bool {
        self.choice.paths.iter().any(|taken| Utf8Path::new(path).starts_with(taken))
    }

    fn take_skill(&mut self, folder: &str, wish: &Wish) -> Result<()> {
        let name =
            folder.is_empty().then(|| self.top_name(wish)).transpose()?.filter(|name| name != self.name);
        self.choice.taken.push(Taken::Skill { folder: folder.to_owned(), name });
        self.choice.paths.insert(folder.to_owned());
        Ok(())
    }

    /// Also fetches the files that the skills among the paths need from elsewhere.
    fn follow_links(&mut self) -> Result<()> {
        let (preview, mut skills) = (self.preview, self.skills());
        skills.retain(|(folder, _)| self.has_taken(folder) && !self.choice.paths.contains(""));
        let is_theirs =
            |file: &&String| skills.iter().any(|(folder, _)| Utf8Path::new(file).starts_with(folder));
        let texts = preview.files.iter().filter(|file| is_searched(file)).filter(is_theirs);
        preview.fetch(&Vec::from_iter(texts.cloned()))?;
        // What cannot be read here is reported when the source is declared.
        let text = |file: &str| preview.text(file).ok().flatten();
        let tree = Tree { files: preview.files.iter().map(String::as_str).collect(), text: &text };
        let needed = skills.iter().flat_map(|(folder, _)| tree.needed_by(folder));
        let needed = Vec::from_iter(needed.filter(|file| !self.has_taken(file)).map(str::to_owned));
        self.choice.paths.extend(needed);
        Ok(())
    }

    /// Whether what is asked for may be in a submodule.
    pub fn needs_submodules(&self, wish: &Wish) -> bool {
        let skills = self.skills();
        wish.skills
            .iter()
            .any(|wanted| skills.iter().all(|(folder, name)| name != wanted && folder != wanted))
            || wish.folder.as_ref().is_some_and(|folder| {
                !self.preview.files.iter().any(|file| file.starts_with(&format!("{folder}/")))
            })
            || (wish.skills.is_empty()
                && wish.plugins.is_empty()
                && wish.folder.is_none()
                && !self.preview.has(MARKETPLACE))
    }

    /// What these plugins, and the skills among `only`, need of this commit and `only` lacks.
    pub fn lacking(mut self, plugins: &[String], only: &[String]) -> Result<BTreeSet<String>> {
        let preview = self.preview;
        let top = Folder { shown: format!("@{}", self.name), text: &|file| preview.text(file) };
        let listed = top.marketplace()?;
        // One that has gone is reported when the source is declared.
        for plugin in plugins.iter().filter(|name| {
            listed.iter().any(|own| own.name == **name && matches!(own.place, Place::Folder(_)))
        }) {
            self.take_plugin(plugin, None, &top, &listed)?;
        }
        // A part of a folder may have been chosen by hand.
        let is_within = |path: &String, folder: &String| Utf8Path::new(path).starts_with(folder);
        self.choice.paths.retain(|path| !only.iter().any(|own| is_within(own, path)));
        self.choice.paths.extend(only.iter().cloned());
        self.follow_links()?;
        self.choice.paths.retain(|path| !only.iter().any(|own| is_within(path, own)));
        Ok(self.choice.paths)
    }

    /// The folder that a page of the browser is about: the skill that it is in, or the folder of a file or a manifest.
    fn meant<'f>(&self, shown: &'f str) -> &'f str {
        let mut above = Utf8Path::new(shown).ancestors().map(Utf8Path::as_str);
        let is_file = self.preview.files.iter().any(|file| file == shown);
        let skill = above.clone().find(|folder| {
            self.preview.has(shown) && !folder.is_empty() && self.preview.has(&join(folder, SKILL))
        });
        let folder = above.nth(usize::from(is_file)).unwrap_or_default();
        skill.unwrap_or_else(|| {
            folder.strip_suffix(PLUGIN_FOLDER).map_or(folder, |root| root.trim_end_matches('/'))
        })
    }

    pub fn choose(mut self, wish: &Wish, pick: Pick) -> Result<Choice> {
        let preview = self.preview;
        let top = Folder { shown: format!("@{}", self.name), text: &|file| preview.text(file) };
        let mut skills = self.skills();
        for (_, name) in skills.iter_mut().filter(|(folder, _)| folder.is_empty()) {
            *name = self.top_name(wish)?;
        }
        let folder = self.meant(wish.folder.as_deref().unwrap_or_default());
        skills.retain(|(own, _)| Utf8Path::new(own).starts_with(folder));
        if !wish.plugins.is_empty() {
            self.take_plugins(&wish.plugins, &top, &top.marketplace()?)?;
        } else if wish.skills.is_empty() {
            self.take_all(wish, &top, &skills, pick)?;
        }
        wish.skills.iter().try_for_each(|wanted| self.take_named(wanted, &skills, wish))?;
        self.follow_links()?;
        Ok(self.choice)
    }

    /// Takes whatever the source, or the folder that was shown in the browser, turns out to be.
    fn take_all(&mut self, wish: &Wish, top: &Folder, skills: &[(String, String)], pick: Pick) -> Result<()> {
        let (preview, folder) = (self.preview, self.meant(wish.folder.as_deref().unwrap_or_default()));
        let has = |place: &str| folder.is_empty() && preview.has(place);
        if has("module.kdl") {
            self.choice.taken.push(Taken::Module);
            self.choice.paths.insert(String::new());
            return Ok(());
        }
        let listed = top.marketplace()?;
        let is_here = |listed: &&Listed| {
            folder.is_empty() || matches!(&listed.place, Place::Folder(own) if own == folder)
        };
        let names: Vec<_> = listed.iter().filter(is_here).map(|listed| listed.name.clone()).collect();
        if names.len() > 1 {
            let offered = Vec::from_iter(listed.iter().filter(is_here).cloned());
            return self.take_plugins(&pick(&offered)?, top, &listed);
        } else if let [name] = &names[..] {
            return self.take_plugin(name, None, top, &listed);
        } else if let Some(plugin) = self.plugin_at(top, folder)? {
            return self.take_own_plugin(&plugin, top);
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
            let is_inner =
                skills.iter().any(|(outer, _)| outer != folder && Utf8Path::new(folder).starts_with(outer));
            // One of the same name is a copy, unless it says something else and is in no client's folder.
            let mut is_copy = false;
            for (earlier, _) in skills[..at].iter().filter(|(_, earlier)| earlier == name) {
                is_copy |= folder.starts_with('.')
                    || preview.text(&join(earlier, SKILL))? == preview.text(&join(folder, SKILL))?;
            }
            if !is_inner && !is_copy {
                self.take_skill(folder, wish)?;
            }
        }
        Ok(())
    }
}
