//! Finds the conversation that the user means.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;
use rayon::prelude::*;

use super::conversation::Conversation;
use super::parts::Parts;
use super::source::{self, Source};
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::base::{codes, paths};
use crate::services::project::{History, Project};

pub(crate) const LATEST: &str = "latest";
/// A shorter start of an id is too likely a word of a title.
const SHORTEST_ID: usize = 4;
const MOST_CHOICES: usize = 8;

/// What a query can choose from.
pub(crate) struct Named {
    pub client: String,
    pub id: String,
    pub title: String,
    /// The start of the first prompt.
    pub opening: String,
}

/// The conversations of every client, the latest first. Each is opened when it is first needed.
pub(crate) struct Catalogue<'a> {
    machine: &'a Machine,
    unopened: std::vec::IntoIter<Source>,
    opened: Vec<Conversation>,
    parts: Parts,
    /// The id and the file's name of each that is open. A client that moves to a new layout leaves a copy in the old.
    seen: HashSet<(String, String, Option<String>)>,
    /// Where `latest` and titles are looked for. `None` is everywhere.
    project: Option<Project>,
    histories: HashMap<Utf8PathBuf, History>,
    /// Of transcripts that were passed over.
    pub problems: Vec<Diagnostic>,
}

impl<'a> Catalogue<'a> {
    pub fn new(machine: &'a Machine, project: Option<Project>, client: Option<&str>) -> Self {
        let mut problems = Vec::new();
        let mut sources = source::all(machine, &mut problems);
        sources
            .retain(|source| !source.is_subagent && client.is_none_or(|name| source.client.name() == name));
        let parts = Parts::of(&sources);
        sources.retain(|source| parts.is_latest(source));
        let (unopened, histories) = (sources.into_iter(), HashMap::new());
        Self {
            machine,
            unopened,
            opened: Vec::new(),
            parts,
            seen: HashSet::new(),
            project,
            histories,
            problems,
        }
    }

    /// The conversation at a place that another method gave.
    pub fn get(&self, place: usize) -> &Conversation {
        &self.opened[place]
    }

    /// The places of the first `most` that are `wanted`, in the project or anywhere.
    fn places(&mut self, anywhere: bool, most: usize, wanted: impl Fn(&Conversation) -> bool) -> Vec<usize> {
        let (mut places, mut place) = (Vec::new(), 0);
        while places.len() < most {
            if place == self.opened.len() {
                let open = |source: Source| {
                    let stem = source.path.file_stem().map(str::to_owned);
                    let next = Conversation::open(source, &self.parts, self.machine, &mut self.problems)?;
                    self.seen.insert((next.client().name().to_owned(), next.id.clone(), stem)).then_some(next)
                };
                let Some(mut next) = self.unopened.find_map(open) else { break };
                let history = |folder: &Utf8PathBuf| History::of(self.machine, folder).unwrap_or_default();
                let history = next
                    .folder
                    .clone()
                    .map(|folder| self.histories.entry(folder).or_insert_with_key(history));
                next.owner = history.and_then(|history| history.owner_at(next.updated()));
                self.opened.push(next);
            }
            if wanted(&self.opened[place]) && (anywhere || self.is_near(place)) {
                places.push(place);
            }
            place += 1;
        }
        places
    }

    fn is_near(&self, place: usize) -> bool {
        let owner = self.opened[place].owner.as_ref();
        self.project.as_ref().is_none_or(|project| owner.is_some_and(|owner| owner.project == *project))
    }

    /// A warning of the latest conversation before `place` that may have been this project's.
    fn unplaced_before(&self, place: usize) -> Option<Diagnostic> {
        // A temporary folder far from the project was hardly one of its own.
        let beside = self.project.as_ref().map(|project| paths::parent(&project.root));
        let is_near =
            |folder: &Utf8PathBuf| folder.starts_with(&self.machine.home) || folder.parent() == beside;
        let is_unplaced = |conversation: &&Conversation| {
            conversation.owner.is_none() && conversation.folder.as_ref().is_some_and(is_near)
        };
        let Conversation { id, folder, .. } = self.opened[..place].iter().find(is_unplaced)?;
        let folder = self.machine.abbreviate(folder.as_ref()?);
        let message = format!(
            "the conversation {id} was passed over, since its folder {folder} is gone or has changed hands"
        );
        Some(
            Diagnostic::warning(codes::CONVERSATION_FOLDER_GONE, message)
                .hint("if you mean that one, give its id"),
        )
    }

    fn with_id(&mut self, id: &str) -> Option<usize> {
        self.places(true, 1, |conversation| conversation.id == id).pop()
    }

    /// The latest of the project, each with its place.
    pub fn list(&mut self, most: usize, redactor: &Redactor) -> Vec<(usize, Named)> {
        let places = self.places(false, most, |_| true);
        self.named(places, redactor)
    }

    fn named(&self, places: Vec<usize>, redactor: &Redactor) -> Vec<(usize, Named)> {
        let (opened, machine) = (&self.opened, self.machine);
        let mut redactors = HashMap::new();
        let key = |conversation: &Conversation| {
            conversation
                .owner
                .as_ref()
                .map(|owner| owner.folder.clone().unwrap_or(owner.project.root.clone()))
        };
        for conversation in places.iter().map(|place| &opened[*place]) {
            redactors.entry(key(conversation)).or_insert_with(|| conversation.redactor(machine, redactor));
        }
        places
            .into_par_iter()
            .filter_map(|place| {
                Some((
                    place,
                    opened[place].read(machine, &redactors[&key(&opened[place])], |_| ()).ok()?.named,
                ))
            })
            .collect()
    }

    /// The place of the one that `query` means. `latest` passes over the conversation `own`.
    pub fn find(&mut self, query: &str, own: Option<&str>, redactor: &Redactor) -> Result<usize, Failure> {
        let found = if query == LATEST {
            let latest = self.places(false, 1, |conversation| Some(conversation.id.as_str()) != own).pop();
            self.problems.extend(self.unplaced_before(latest.unwrap_or(self.opened.len())));
            latest.ok_or_else(|| none(query))
        } else if let Some(place) = self.with_id(query) {
            Ok(place)
        } else {
            let by_id = self.places(true, usize::MAX, |conversation| starts_id(query, &conversation.id));
            let choices =
                if by_id.is_empty() { self.list(usize::MAX, redactor) } else { self.named(by_id, redactor) };
            pick(query, choices.iter().map(|(_, named)| named)).map(|at| choices[at].0)
        };
        let Err(error) = found else { return Ok(found?) };
        // What could not be read may be the one that was meant.
        Err(Failure { diagnostics: std::mem::take(&mut self.problems).into_iter().chain([error]).collect() })
    }
}

fn starts_id(query: &str, id: &str) -> bool {
    id == query || (query.len() >= SHORTEST_ID && id.starts_with(query))
}

fn none(query: &str) -> Diagnostic {
    let message = if query == LATEST {
        "this project has no conversation".to_owned()
    } else {
        format!("no conversation matches {query:?}")
    };
    Diagnostic::error(codes::CONVERSATION_NONE, message)
        .hint("`ctrl handoff list --all` shows those of every project")
}

/// Which of `choices`, the latest first, a query means: by id, by its whole title, or by a part of its title or first prompt.
pub(crate) fn pick<'a>(query: &str, choices: impl Iterator<Item = &'a Named>) -> Result<usize, Diagnostic> {
    let (choices, wanted): (Vec<_>, _) = (choices.enumerate().collect(), query.to_lowercase());
    let has = |text: &str| !wanted.trim().is_empty() && text.to_lowercase().contains(&wanted);
    type Test<'t> = &'t dyn Fn(usize, &Named) -> bool;
    let tests: [Test; 5] = [
        &|at, _| query == LATEST && at == 0,
        &|_, named| named.id == query,
        &|_, named| starts_id(query, &named.id),
        &|_, named| has(&named.title) && named.title.to_lowercase() == wanted,
        &|_, named| has(&named.title) || has(&named.opening),
    ];
    let matches = tests
        .into_iter()
        .map(|test| choices.iter().filter(|(at, named)| test(*at, named)).collect::<Vec<_>>());
    match &matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default()[..] {
        [] => Err(none(query)),
        [(at, _)] => Ok(*at),
        several => {
            let lines = several
                .iter()
                .take(MOST_CHOICES)
                .map(|(_, named)| format!("\n{} {} {}", named.id, named.client, named.title));
            let message =
                format!("{} conversations match {query:?}:{}", several.len(), lines.collect::<String>());
            Err(Diagnostic::error(codes::CONVERSATION_SEVERAL, message).hint("give the id of one"))
        }
    }
}
