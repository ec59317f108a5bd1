//! Writes what is taken from a repository into the manifest, beside what was taken from it before.

use std::collections::BTreeMap;

use super::choice::{Choice, Chooser, Pick, Taken};
use super::{name_for, names_source, source_line, source_node, widen};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::clients::Kind;
use crate::clients::formats::native::{INSTRUCTIONS, LAYOUT, SHARED_INSTRUCTIONS};
use crate::engine::fanout::{brings_items, plugins};
use crate::engine::source::git::{self, Address, ONLY, Pin, Remotes, Request};
use crate::engine::source::plugin::join;
use crate::engine::workspace::Workspace;
use crate::engine::workspace::manifest_draft::{Draft, block, line, prop};
use crate::syntax::kdl::Node;

/// What someone wants of a repository.
#[derive(Clone, Default)]
pub(crate) struct Wish {
    pub address: Address,
    /// The source's name, if it is chosen.
    pub name: Option<String>,
    /// Only what is in this folder of the source.
    pub folder: Option<String>,
    pub skills: Vec<String>,
    pub plugins: Vec<String>,
    /// Another name for the one skill, or a prefix for the one plugin.
    pub rename: Option<String>,
    pub min_age_days: Option<u32>,
    /// Where to lock a new source, in place of where its address leads now.
    pub commit: Option<String>,
}

/// The additions to one manifest.
#[derive(Clone)]
pub(crate) struct Subscription<'a> {
    pub(super) workspace: &'a Workspace,
    pub draft: Draft,
    /// The sources that something was asked of, each with its commit.
    pub pins: BTreeMap<String, Pin>,
    /// What the manifest has gained.
    pub lines: Vec<String>,
    /// Where marketplaces have pointed, since they may point at each other.
    pub(super) followed: Vec<Address>,
}

impl<'a> Subscription<'a> {
    pub fn new(workspace: &'a Workspace, draft: Draft) -> Self {
        Self { workspace, draft, pins: BTreeMap::new(), lines: Vec::new(), followed: Vec::new() }
    }

    /// Loads the manifest as it is drafted, and locks the new sources where they were seen.
    pub fn request(&self) -> Request {
        Request {
            refresh: (!self.pins.is_empty()).then(|| self.pins.keys().cloned().collect()),
            typed: self.pins.clone(),
            drafts: [(self.workspace.scope.manifest.clone(), self.draft.text.clone())].into(),
            ..Request::default()
        }
    }

    pub fn append(&mut self, lines: String) -> Result<(), Failure> {
        self.draft.append(&lines)?;
        self.lines.push(lines);
        Ok(())
    }

    fn find(&self, is_it: impl Fn(&Node) -> bool) -> Option<Node> {
        self.draft.all().into_iter().find(|node| is_it(node)).cloned()
    }

    /// The name of the source for a wish: that of the one that serves it already, or else a free one.
    pub(super) fn source_name(&self, Wish { address, name, .. }: &Wish) -> Result<String, Failure> {
        let same_place = |node: &Node| {
            let own = Address::of(node);
            node.name == git::SPEC.name
                && own.shares_repository(address)
                && own.path == address.path
                && name.as_deref().is_none_or(|name| name == node.arg(0))
        };
        let same_ref = |node: &Node| {
            let asked = (address.reference.as_deref(), address.version.as_deref());
            asked == (None, None) || asked == (node.text("ref"), node.text("version"))
        };
        if let Some(node) = self.find(|node| same_place(node) && same_ref(node)) {
            return Ok(node.arg(0).to_owned());
        }
        let is_free = |name: &String| source_node(&self.draft, name).is_none();
        let taken = self
            .find(same_place)
            .map(|node| node.arg(0).to_owned())
            .or(name.clone().filter(|name| !is_free(name)));
        if let Some(name) = taken {
            let problem =
                Diagnostic::error(codes::SOURCE_NAME, format!("there is a source named `{name}` already"));
            return Err(problem
                .hint(format!("choose another with --name, or move it with `ctrl update {name} --ref`"))
                .into());
        }
        let usual = name.clone().unwrap_or_else(|| name_for(&address.git));
        git::check_name(&usual)?;
        let folder = address.path.iter().map(|path| format!("{usual}-{}", name_for(path)));
        let names =
            [usual.clone()].into_iter().chain(folder).chain((2..).map(|number| format!("{usual}-{number}")));
        Ok(names.into_iter().find(is_free).unwrap_or_default())
    }

    pub fn add(&mut self, wish: &Wish, pick: Pick) -> Result<(), Failure> {
        let Workspace { machine, scope, .. } = self.workspace;
        let name = self.source_name(wish)?;
        let age = wish.min_age_days.map(|days| format!(" min-age-days={days}")).unwrap_or_default();
        let (head, known) = (source_line(&name, &wish.address) + &age, source_node(&self.draft, &name));
        let new = Draft::new(scope.manifest.clone(), head.clone())?.nodes;
        let Some(node) = known.as_ref().or(new.first()) else { return Ok(()) };
        let days = node.prop("min-age-days").and_then(|days| days.value.as_f64()).unwrap_or_default();
        if wish.min_age_days.is_some_and(|wanted| f64::from(wanted) > days) {
            let problem = Diagnostic::error(
                codes::SOURCE_NAME,
                format!("the source `{name}` takes younger commits already"),
            );
            return Err(problem
                .hint("raise `min-age-days` on its line, or choose another source with --name")
                .into());
        }
        let commit = self.pins.get(&name).map(|pin| &*pin.commit).or(wish.commit.as_deref());
        let mut preview = Remotes::new(machine, scope).preview(node, commit)?;
        let declared = self.plugins();
        if (Chooser { name: &name, preview: &preview, declared: &declared, choice: Choice::default() })
            .needs_submodules(wish)
        {
            preview.enter_submodules()?;
        }
        let chosen =
            Chooser { name: &name, preview: &preview, declared: &declared, choice: Choice::default() }
                .choose(wish, pick);
        let Choice { taken, paths, elsewhere, releases, needed } = chosen.map_err(|problem| match known {
            Some(_) if [codes::SOURCE_MISSING, codes::PLUGIN_MISSING].contains(&problem.code) => {
                let hint = problem.hint.clone().unwrap_or_default();
                problem.hint(format!("{hint}; if it is newer than the lock, run `ctrl update {name}` first"))
            }
            _ => problem,
        })?;
        let places = LAYOUT.into_iter().chain([(Kind::Instructions, SHARED_INSTRUCTIONS)]);
        let mut kinds: Vec<_> = places.filter(|(_, place)| preview.has(place)).collect();
        kinds.sort_by_key(|(kind, _)| *kind != Kind::Instructions);
        kinds.dedup_by_key(|(kind, _)| *kind);
        let pin = preview.pin.clone();
        drop(preview);

        // What is taken after the first plugin is what that needs.
        let is_single = match (&taken[..], elsewhere.len()) {
            ([Taken::Skill { .. }], 0) | ([], 1) => true,
            ([Taken::Plugin { .. }, ..], _) => wish.plugins.len() <= 1 && wish.skills.is_empty(),
            _ => false,
        };
        if wish.rename.is_some() && !is_single {
            let problem = Diagnostic::error(codes::USAGE, "--as renames one skill or one plugin");
            return Err(problem.hint("name it with --skill or --plugin").into());
        }
        if !taken.is_empty() {
            self.pins.entry(name.clone()).or_insert(pin);
            match known {
                Some(_) => widen(&mut self.draft, &name, &paths)?,
                None if paths.contains("") => self.append(head)?,
                None => self.append(block(&head, &[line(ONLY.name, &paths)]))?,
            }
            self.take(&name, &taken, &kinds, wish.rename.as_deref())?;
        }
        needed.into_iter().try_for_each(|address| self.add_package(address, wish, pick))?;
        releases.iter().try_for_each(|release| self.add_release(release, &name, wish))?;
        let rename = wish.rename.clone().filter(|_| taken.is_empty());
        elsewhere.into_iter().try_for_each(|plugin| {
            self.add_elsewhere(plugin, &name, &Wish { rename: rename.clone(), ..wish.clone() })
        })
    }

    /// The names of the manifest's plugins.
    pub(super) fn plugins(&self) -> Vec<String> {
        let nodes = self.draft.all().into_iter().filter(|node| node.name == plugins::NODE);
        nodes.map(|node| node.arg(0).to_owned()).collect()
    }

    /// `kinds` are those that the source has in the sources' layout, each with its place.
    fn take(
        &mut self,
        name: &str,
        taken: &[Taken],
        kinds: &[(Kind, &str)],
        rename: Option<&str>,
    ) -> Result<(), Failure> {
        let top = format!("@{name}");
        let is_fanout = |node: &Node| node.name == "fanout" && node.text("from") == Some(&top);
        let takes_skills =
            |node: &Node| is_fanout(node) && node.children_named(Kind::Skill.node()).next().is_none();
        let mut skills = Vec::new();
        for (at, taken) in taken.iter().enumerate() {
            let rename = rename.filter(|_| at == 0);
            match taken {
                Taken::Module if self.find(|node| node.name == "use" && node.arg(0) == top).is_none() => {
                    self.append(line("use", [&top]))?;
                }
                Taken::Layout if self.find(takes_skills).is_none() => {
                    // A repository's own instructions are about working on that repository.
                    let own = kinds.iter().find(|(kind, _)| *kind == Kind::Instructions);
                    let off = own.map(|&(_, file)| match file {
                        INSTRUCTIONS => format!("instructions // off; remove this line to take its {file}"),
                        _ => format!("instructions // off; name \"{top}/{file}\" here to take it"),
                    });
                    self.append(block(&format!("fanout{}", prop("from", &*top)), off.as_slice()))?;
                }
                Taken::Module | Taken::Layout => {}
                Taken::Plugin { name: plugin, folder } => {
                    let from = join(&top, folder);
                    let is_it = |node: &Node| {
                        node.name == plugins::NODE
                            && (node.arg(0), node.text("from")) == (plugin, Some(&from))
                    };
                    match self.find(is_it) {
                        None => self.append(
                            [line(plugins::NODE, [plugin]), prop("from", &*from), prop("as", rename)]
                                .concat(),
                        )?,
                        Some(node) if rename.is_some() && node.text("as") != rename => {
                            self.draft.set_prop(&node, "as", rename)?;
                            self.lines.extend(self.find(is_it).map(|node| node.written().to_owned()));
                        }
                        Some(_) => {}
                    }
                }
                Taken::Skill { folder, name: own } => {
                    let path = join(&top, folder);
                    self.stop_excluding(
                        name,
                        own.as_deref().or(path.rsplit('/').next()).unwrap_or_default(),
                    )?;
                    let is_it =
                        |node: &Node| node.name == Kind::Skill.node() && node.texts().any(|own| own == path);
                    // Another name for a skill that is there renames it.
                    if let Some(node) =
                        self.find(is_it).filter(|node| rename.is_some() && node.text("as") != rename)
                    {
                        if let Some(arg) =
                            node.args.iter().find(|arg| node.args.len() > 1 && arg.text() == path)
                        {
                            self.draft.remove_entry(arg)?;
                        } else {
                            self.draft.set_prop(&node, "as", rename)?;
                            self.lines.extend(self.find(is_it).map(|node| node.written().to_owned()));
                        }
                    }
                    let rename = rename.or(own.as_deref());
                    let is_covered = rename.is_none()
                        && folder.starts_with("skills/")
                        && self.find(takes_skills).is_some();
                    skills.extend((!is_covered && self.find(is_it).is_none()).then_some((path, rename)));
                }
            }
        }

        let (renamed, plain): (Vec<_>, Vec<_>) = skills.into_iter().partition(|(_, rename)| rename.is_some());
        let paths = line("", plain.iter().map(|(path, _)| path));
        let mut children =
            Vec::from_iter((!plain.is_empty()).then(|| format!("{}{paths}", Kind::Skill.node())));
        children.extend(
            renamed.iter().map(|(path, rename)| line(Kind::Skill.node(), [path]) + &prop("as", *rename)),
        );
        let picks_skills = |node: &Node| is_fanout(node) && !takes_skills(node);
        if self.find(picks_skills).is_none() && !children.is_empty() {
            children.extend(
                kinds.iter().filter(|(kind, _)| *kind != Kind::Skill).map(|(kind, _)| kind.node().to_owned()),
            );
            return self.append(block(&format!("fanout{}", prop("from", &*top)), &children));
        }
        for (at, child) in children.into_iter().enumerate() {
            let Some(node) = self.find(picks_skills) else { break };
            match node.children_named(Kind::Skill.node()).find(|own| own.props.is_empty()) {
                Some(own) if at == 0 && !plain.is_empty() => self.draft.extend(own, paths.trim_start())?,
                _ => self.draft.add_child(&node, &child)?,
            }
            self.lines.push(child);
        }
        Ok(())
    }

    /// Takes back a `ctrl remove` of one of a source's skills.
    fn stop_excluding(&mut self, source: &str, skill: &str) -> Result<(), Failure> {
        let excluding = line("exclude", [format!("{}:{skill}", Kind::Skill.noun())]);
        let is_its = |node: &Node| {
            brings_items(node) && node.text("from").is_some_and(|from| names_source(from, source))
        };
        let child = |node: Node| node.children.into_iter().find(|child| child.written() == excluding);
        if let Some(child) = self.draft.all().into_iter().filter(|node| is_its(node)).cloned().find_map(child)
        {
            self.draft.remove(&child)?;
            self.lines.push(format!("// no longer: {excluding}"));
        }
        Ok(())
    }
}
