//! What has been added to a home, changed in it or deleted from it since the last apply.
//!
//! The additions are what adopting would take. The rest is read from the plan.

use camino::Utf8PathBuf;

use super::clients::places_of;
use super::documents::is_preference;
use super::finding::Event;
use super::proof::Lessons;
use super::{Adoption, Choice, Finding, Request, SHARED, VERBATIM, ranked_clients};
use crate::base::diagnostic::{Diagnostic, Failure, Severity};
use crate::base::{codes, paths};
use crate::clients::{Kind, Storage};
use crate::engine::capture::deletions::{self, Deletion};
use crate::engine::capture::{rewording, subject};
use crate::engine::plan::{Change, State};
use crate::engine::workspace::edits::Edits;
use crate::engine::workspace::{Options, Planned, Workspace};

#[derive(Default)]
pub(crate) struct News<'p> {
    pub added: Vec<Finding>,
    pub changed: Vec<(Finding, &'p Change)>,
    pub deleted: Vec<(Finding, Deletion)>,
    /// What is new and cannot be taken. The remarks say why.
    pub left: Vec<String>,
    pub remarks: Vec<Diagnostic>,
}

/// The changes to keys that a client rewrites when the user picks something in it, such as a model.
fn preferences<'p>(workspace: &Workspace, planned: &'p Planned) -> Vec<&'p Change> {
    let mut changes: Vec<_> = planned.plan.changes.iter().filter(|change| !change.key().is_empty()).collect();
    if changes.is_empty() || workspace.scope.is_project {
        return Vec::new();
    }
    let defined = &planned.declaration.catalogue.defined;
    let (clients, machine) = (ranked_clients(defined), planned.declaration.usual_machine(&workspace.machine));
    let usual = clients.iter().find(|client| client.is_native()).map(|client| &**client);
    let mut places: Vec<_> = clients.iter().flat_map(|client| places_of(client, &machine)).collect();
    for (_, machine) in planned.declaration.other_machines(&machine) {
        places.extend(clients.iter().flat_map(|client| places_of(client, &machine)));
    }
    places.retain(|place| place.kind.storage() == Storage::Document && !place.about.is_foreign);
    changes.retain(|change| {
        let path = workspace.scope.stored_path(&change.path);
        places.iter().any(|place| place.path == path && is_preference(place.client, usual, change.key()))
    });
    changes
}

/// Whether a preference is only a first choice: it stands in a file that adopt fills, and as ctrl last wrote it.
fn is_first_choice(
    workspace: &Workspace,
    Planned { plan, declaration, .. }: &Planned,
    change: &Change,
) -> bool {
    let path = workspace.scope.stored_path(&change.path);
    let Some(claim) = subject::claim_on(declaration, &path, &change.slot) else { return false };
    let is_set = declaration.units[claim.by.unit].nodes.iter().flat_map(|node| &node.children).any(|child| {
        child.name == "set" && claim.by.origin.as_ref().is_some_and(|at| at.span == child.origin.span)
    });
    let folders = [SHARED, VERBATIM].map(|folder| workspace.scope.root.join(folder));
    let entry = plan.before.ledger.get(&change.path, &change.slot);
    !is_set
        && claim.made_from.iter().any(|source| folders.iter().any(|folder| paths::is_within(source, folder)))
        && entry.is_some_and(|entry| entry.lists(claim.desired.digest()))
}

/// Leaves the user's picks over first choices as they are. False if the plan has no conflict about one.
pub(crate) fn spare_picks(workspace: &Workspace, planned: &Planned, options: &mut Options) -> bool {
    let mut picked = preferences(workspace, planned);
    picked.retain(|change| change.conflict && is_first_choice(workspace, planned, change));
    options.spared.extend(picked.iter().map(|change| (change.path.clone(), change.slot.clone())));
    !picked.is_empty()
}

/// Keeps a hook from being written beside the user's edit of it, since both would run.
pub(crate) fn spare_edited_hooks(workspace: &Workspace, planned: &Planned, options: &mut Options) {
    let is_edited = |change: &&Change| {
        change.state == State::Missing
            && planned.plan.before.ledger.get(&change.path, &change.slot).is_some()
            && subject::claim_on(
                &planned.declaration,
                &workspace.scope.stored_path(&change.path),
                &change.slot,
            )
            .is_some_and(|claim| rewording::is_rewritten(&planned.declaration, claim))
    };
    let edited = planned.plan.changes.iter().filter(is_edited);
    options.spared.extend(edited.map(|change| (change.path.clone(), change.slot.clone())));
}

/// Sees to it that no preference stops an apply. The user's pick wins over a first choice. Any other declared value
/// wins over the pick, and a note tells of that.
pub(crate) fn settle_preferences(
    workspace: &Workspace,
    planned: &Planned,
    options: &mut Options,
) -> Vec<Diagnostic> {
    let (picked, declared): (Vec<_>, Vec<_>) = preferences(workspace, planned)
        .into_iter()
        .partition(|change| is_first_choice(workspace, planned, change));
    options.spared.extend(picked.iter().map(|change| (change.path.clone(), change.slot.clone())));
    let force = |change: &Change| {
        options.forced.push((change.path.clone(), change.slot.clone()));
        let message = format!(
            "`{}` of {} is set back to what the manifest declares",
            change.key().join("."),
            change.path
        );
        Diagnostic::note(codes::SYNC_PREFERENCE, message)
            .hint("take it out of the repository to leave it to each machine")
    };
    declared.into_iter().filter(|change| change.conflict).map(force).collect()
}

impl<'p> News<'p> {
    /// It fetches nothing, and reads only the files that are new. In a project it finds no additions.
    pub fn of(workspace: &Workspace, planned: &'p Planned) -> Result<Self, Failure> {
        let (declaration, mut news) = (&planned.declaration, Self::default());
        let preferences = preferences(workspace, planned);
        let is_edit = |change: &&Change| {
            change.state == State::Modified && !preferences.iter().any(|other| std::ptr::eq(*other, *change))
        };
        for change in planned.plan.changes.iter().filter(is_edit) {
            let path = workspace.scope.stored_path(&change.path);
            if let Some(claim) = subject::claim_on(declaration, &path, &change.slot) {
                let (noun, name) = subject::name_of(declaration, claim);
                news.changed.push((Finding { event: Event::Changed, noun, name, path }, change));
            }
        }
        for deletion in deletions::find(workspace, planned) {
            let Deletion { noun, name, path, .. } = &deletion;
            if !preferences.iter().any(|change| deletion.explains(change)) {
                let event = if deletion.is_edit() { Event::Changed } else { Event::Deleted };
                news.deleted
                    .push((Finding { event, noun, name: name.clone(), path: path.clone() }, deletion));
            }
        }
        if !workspace.scope.is_project {
            let ledger = &planned.plan.before.ledger;
            let (request, lessons) = (
                Request { workspace, declaration, ledger, wanted: Vec::new(), choice: Choice::Look },
                Lessons::default(),
            );
            let Adoption { mut findings, left, mut remarks, .. } =
                Adoption::prepare(&request, &lessons, Edits::default())?;
            findings.sort();
            findings.dedup();
            remarks.retain(|remark| remark.severity != Severity::Note && remark.code != codes::ADOPT_LINK);
            (news.added, news.left, news.remarks) = (findings, left, remarks);
            news.leave_other_folders(&request)?;
        }
        // A skill that has grown in one client is still wanted, though it is gone from another.
        let has_grown = |skill: &str| {
            news.added.iter().any(|added| {
                added.name.is_empty()
                    && paths::folders_above(&added.path).any(|folder| folder.ends_with(skill))
            })
        };
        news.deleted.retain(|(gone, _)| gone.noun != Kind::Skill.noun() || !has_grown(&gone.name));
        Ok(news)
    }

    /// The edits that stop an apply, and are made from one of these `sources`.
    pub fn edits_of(&self, planned: &Planned, sources: &[Utf8PathBuf]) -> Vec<&'p Change> {
        let is_from = |finding: &Finding, change: &Change| {
            subject::claim_on(&planned.declaration, &finding.path, &change.slot).is_some_and(|claim| {
                sources.iter().any(|source| {
                    claim.made_from.contains(source) || subject::copied_from(claim) == Some(source.as_path())
                })
            })
        };
        let edits =
            self.changed.iter().filter(|(finding, change)| change.conflict && is_from(finding, change));
        edits.map(|(_, change)| *change).collect()
    }

    pub fn findings(&self) -> Vec<&Finding> {
        let mut all: Vec<_> = self.added.iter().collect();
        all.extend(self.changed.iter().map(|(finding, _)| finding));
        all.extend(self.deleted.iter().map(|(finding, _)| finding));
        all.dedup();
        all
    }
}
