//! `unmanaged`

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::Judge;
use super::files::File;
use super::places::Places;
use super::rules::{Policy, Ruled, UNMANAGED};
use crate::base::skipped::{self, Skipped};
use crate::base::{codes, paths};
use crate::clients::formats::native::LOCAL_INSTRUCTIONS;
use crate::clients::formats::other_tools::UNREAD_SOURCES;
use crate::clients::{Kind, Storage, embedded};
use crate::engine::fanout::{SHARED_LAYOUT, SKILL, unread};
use crate::engine::model::Violation;

impl Judge<'_> {
    /// Whether it is one person's own: of a sort that is meant so, and not committed.
    pub(super) fn is_personal(&self, file: &File) -> bool {
        let is_meant = file.path.file_name() == Some(LOCAL_INSTRUCTIONS)
            || self.places.spots_of(file).iter().any(|spot| spot.is_personal);
        is_meant && !self.checkout.is_some_and(|checkout| checkout.tracks(&file.path))
    }

    /// Whether a tool left it there, and it is not committed.
    fn is_left_over(&self, file: &File) -> bool {
        let is_made = |name| skipped::is_any(name, &[Skipped::Installed, Skipped::Litter]);
        file.spelled.split('/').any(is_made)
            && !self.checkout.is_some_and(|checkout| checkout.tracks(&file.path))
    }

    /// The folder of each skill, of which a client may read or run any file.
    fn skills(&self) -> HashSet<&Utf8Path> {
        let heads = self
            .files
            .all
            .iter()
            .filter(|file| file.path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL)));
        let is_skill =
            |file: &&File| self.places.spots_of(file).iter().any(|spot| spot.kind() == Some(Kind::Skill));
        heads.filter(is_skill).map(|file| paths::parent(&file.path)).collect()
    }

    /// The files, and the folders of skills, that some client loads. Those that are `claimed` need no look.
    fn agent_files(&self, claimed: &HashSet<&Utf8Path>) -> BTreeSet<Utf8PathBuf> {
        let files: Vec<_> = self
            .files
            .all
            .iter()
            .filter(|file| !file.is_aside && !claimed.contains(&*file.path) && !self.is_personal(file))
            .collect();
        let by_place = files.iter().filter_map(|file| {
            let spots = self.places.spots_of(file);
            let spot = spots.iter().find(|spot| match spot.place() {
                // A client writes to a home's settings by itself, and the survey knows a project's.
                Some(place) => {
                    place.kind.storage() != Storage::Document
                        && place.key.is_none()
                        && place.conditions.is_empty()
                        && (!self.scope.is_project || place.kind == Kind::Skill)
                }
                None if spot.is_code => !self.is_left_over(file),
                None => self.scope.is_project && !spot.is_mixed,
            })?;
            Some(
                if spot.kind() == Some(Kind::Skill) { paths::parent(&file.path) } else { &file.path }
                    .to_owned(),
            )
        });
        let mut found: BTreeSet<_> = by_place.collect();
        let skills = self.skills();
        let in_skills =
            files.iter().filter(|file| file.path.ancestors().any(|folder| skills.contains(folder)));
        found.extend(in_skills.filter(|file| !self.is_left_over(file)).map(|file| file.path.clone()));
        let named = files.iter().filter(|file| file.is_elsewhere && !self.places.spots_of(file).is_empty());
        found.extend(named.map(|file| file.path.clone()));
        let spelled = files.iter().filter(|file| !file.is_elsewhere).map(|file| file.spelled.as_str());
        let spelled: Vec<_> = spelled
            .filter(|path| path.split('/').any(|name| self.places.is_start(&name.to_lowercase())))
            .collect();
        if self.scope.is_project && !spelled.is_empty() {
            // A client that the repository defines may add to what is judged, and never take from it.
            let built_in = Places::of(true, &[]);
            for file in unread::agent_files_anywhere(spelled.into_iter(), &self.projects[0].catalogue.defined)
            {
                let path = self.scope.root.join(&file.path);
                // The sources of another tool are read by no client.
                let is_of_tool = |layout: &str| {
                    layout != SHARED_LAYOUT && embedded::layout_names().any(|name| name == layout)
                };
                let has_key = |key: &str| self.files.text(&path).map_or(true, |text| text.contains(key));
                let is_source = file.layout.as_deref().is_some_and(is_of_tool)
                    || UNREAD_SOURCES.iter().any(|source| path.ends_with(source));
                if !is_source
                    && !built_in.is_of_programs(&file.path)
                    && file.key.as_deref().is_none_or(has_key)
                {
                    found.insert(path);
                }
            }
        }
        found
    }

    pub(super) fn unmanaged(&self, rule: &Ruled<()>, policy: &Policy) -> Vec<Violation> {
        let claims = || self.projects.iter().flat_map(|project| &project.claims);
        let claimed: HashSet<_> = claims().flat_map(|claim| claim.path.ancestors()).collect();
        let is_declared = |path: &Utf8Path| {
            let in_real_folder =
                self.files.real(paths::parent(path)).join(path.file_name().unwrap_or_default());
            [path, &in_real_folder, &self.files.real(path)].into_iter().any(|path| {
                claimed.contains(path) || self.projects.iter().any(|project| (project.reads)(path))
            }) || self.is_behind_claimed_link(path)
        };
        let violation = |path: Utf8PathBuf| {
            let place = self.violation(&path, codes::POLICY_UNMANAGED, UNMANAGED, rule);
            Violation {
                subject: format!("file:{}", place.file),
                problem: "an agent loads this, and no manifest declares it".to_owned(),
                fix: "remove it, move it into a source that a `fanout` reads, or declare it with `file`"
                    .to_owned(),
                ..place
            }
        };
        let mut stray =
            Vec::from_iter(self.agent_files(&claimed).into_iter().filter(|path| !is_declared(path)));
        // A folder stands for the files in it.
        stray.dedup_by(|path, folder| paths::is_within(path, folder));
        let mut violations = self.undeclared(rule, policy, &stray);
        violations.extend(stray.into_iter().map(violation));
        let is_agents = |path: &&Utf8PathBuf| {
            let spelled = self.scope.display_path(path).to_lowercase();
            self.files.exists(path) && spelled.split('/').any(|name| self.places.is_start(name))
        };
        violations.extend(self.edited_below.iter().filter(is_agents).map(|path| {
            let folder = self.scope.display_path(&self.projects[self.project_of(path)].scope.root);
            Violation {
                problem: format!(
                    "an agent loads this, and it is not as the manifest in {folder} declares it"
                ),
                fix: "`ctrl plan` in that folder shows the difference".to_owned(),
                ..violation(path.clone())
            }
        }));
        violations
    }
}
