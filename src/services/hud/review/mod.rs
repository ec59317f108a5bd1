//! What the Review tab reads: a project's specs, the changes in its working trees, and shft's results.

mod lines;
pub(crate) mod notes;
pub(super) mod routes;
mod specs;
mod tree;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::server::Hud;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::Redactor;
use crate::base::{codes, git};
use crate::services::secrets::Nearby;
use lines::File;

/// In each list.
const MOST_ENTRIES: usize = 500;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Change,
    Spec,
    Result,
}

/// One thing to read.
#[derive(Default, Serialize)]
pub(crate) struct Entry {
    pub name: String,
    pub title: String,
    pub state: String,
    /// A result's, like its diff.
    #[serde(skip)]
    pub facts: Vec<(&'static str, String)>,
    #[serde(skip)]
    pub diff: String,
}

/// A project that the HUD knows, and one of its working trees.
pub(super) struct Place<'a> {
    hud: &'a Hud,
    root: Utf8PathBuf,
    trees: Vec<Utf8PathBuf>,
    tree: Utf8PathBuf,
}

fn problem(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::HUD_NOTE, message)
}

impl<'a> Place<'a> {
    /// An empty `tree` is the root. Any other must be one of its worktrees.
    pub fn of(hud: &'a Hud, root: Utf8PathBuf, tree: &str) -> Result<Self> {
        let trees = tree::all(&hud.machine, &root);
        let chosen = if tree.is_empty() { trees.first() } else { trees.iter().find(|known| *known == tree) };
        let tree = chosen.ok_or_else(|| problem("the project has no such working tree"))?.clone();
        Ok(Self { hud, root, trees, tree })
    }

    fn redactor(&self) -> Redactor {
        Nearby::of(&self.hud.machine, &self.tree).redactor(&self.hud.machine)
    }

    fn entries(&self, kind: Kind) -> Result<Vec<Entry>> {
        let entry = |name: String, state: &str| Entry {
            title: name.clone(),
            name,
            state: state.into(),
            ..Entry::default()
        };
        Ok(match kind {
            Kind::Change => {
                self.changes()?.into_iter().map(|change| entry(change.path, change.state)).collect()
            }
            Kind::Spec => specs::all(&self.tree).into_iter().map(|name| entry(name, "")).collect(),
            Kind::Result => (self.hud.services.results)(&self.hud.machine, &self.tree, None)?,
        })
    }

    fn changes(&self) -> Result<Vec<tree::Change>> {
        if git::is_checkout(&self.tree) {
            tree::changes(&self.hud.machine, &self.tree)
        } else {
            Ok(Vec::new())
        }
    }

    pub fn listing(&self) -> Value {
        let shelves = [Kind::Change, Kind::Spec, Kind::Result].map(|kind| match self.entries(kind) {
            Ok(all) => json!({"kind": kind, "total": all.len(), "entries": all[..all.len().min(MOST_ENTRIES)]}),
            Err(problem) => {
                json!({"kind": kind, "total": 0, "entries": [], "problem": self.redactor().text(&problem.message)})
            }
        });
        json!({"trees": self.trees, "shelves": shelves})
    }

    /// Only what a list could name is read, so `name` never leads elsewhere.
    pub fn document(&self, kind: Kind, name: &str) -> Value {
        let nearby = Nearby::of(&self.hud.machine, &self.tree);
        let redactor = nearby.redactor(&self.hud.machine);
        match self.read(kind, name, nearby, &redactor) {
            Ok((Entry { title, facts, .. }, files)) => {
                let facts: Vec<_> = facts.iter().map(|(name, value)| (name, redactor.text(value))).collect();
                json!({"title": title, "facts": facts, "files": lines::bounded(files)})
            }
            Err(problem) => {
                json!({"title": name, "facts": [], "files": [], "problem": redactor.text(&problem.message)})
            }
        }
    }

    fn read(
        &self,
        kind: Kind,
        name: &str,
        nearby: Nearby,
        redactor: &Redactor,
    ) -> Result<(Entry, Vec<File>)> {
        let missing = || problem("It is not in the list, or no longer.");
        let file = match kind {
            Kind::Change => {
                let (machine, changes) = (&self.hud.machine, self.changes()?);
                let change = changes.iter().find(|change| change.path == name).ok_or_else(missing)?;
                let earlier =
                    changes.iter().filter_map(|change| change.earlier_credentials(machine, &self.tree));
                change.file(machine, &self.tree, &nearby.and(earlier), redactor)
            }
            Kind::Spec => {
                specs::all(&self.tree).iter().find(|known| *known == name).ok_or_else(missing)?;
                File::unless_withheld(name, || Ok(lines::whole(&specs::read(&self.tree, name)?, redactor)))
            }
            Kind::Result => {
                let found = (self.hud.services.results)(&self.hud.machine, &self.tree, Some(name))?;
                let entry = found.into_iter().next().ok_or_else(missing)?;
                let files = lines::of_patch(&redactor.text(&entry.diff));
                return Ok((entry, files));
            }
        };
        Ok((Entry { title: name.to_owned(), ..Entry::default() }, vec![file]))
    }
}

/// shft's results in a checkout, the latest first. Given a name, only that one, with its diff.
pub(crate) type Results = fn(&crate::base::machine::Machine, &Utf8Path, Option<&str>) -> Result<Vec<Entry>>;
