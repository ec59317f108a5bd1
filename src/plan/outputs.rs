//! Tells sources which files are ctrl's own, so that it never reads its output as input.

use camino::Utf8Path;

use super::planner::Planner;
use super::shared::read;
use crate::diagnostic::Result;
use crate::paths;
use crate::resource::{Claim, Outputs};
use crate::state::Spot;

impl Outputs for Planner<'_> {
    fn is_own(&self, path: &Utf8Path) -> bool {
        self.entries_at(path).iter().any(|entry| entry.spot == Spot::Whole && !entry.found && !entry.once)
    }

    fn has_parts(&self, path: &Utf8Path) -> bool {
        self.entries_at(path).iter().any(|entry| entry.spot.is_shared())
    }

    fn reaches_into(&self, folder: &Utf8Path) -> bool {
        let (prefix, entries) = (format!("{}/", self.scope.spell(folder)), &self.ledger.entries);
        let next = entries.get(entries.partition_point(|entry| entry.path < prefix));
        paths::is_within(self.scope.base(), folder)
            || next.is_some_and(|entry| entry.path.starts_with(&prefix))
    }

    fn preview(&self, path: &Utf8Path, claims: &[&Claim]) -> Result<Option<String>> {
        let real = paths::resolve(path)?;
        self.scope.confine(&real, path)?;
        let text = if self.is_own(path) { None } else { read(&real, &self.scope.spell(path))?.1 };
        let mut claims: Vec<_> = claims.iter().copied().filter(|claim| claim.want.is_shared()).collect();
        super::clash::settle(&mut claims);
        let entries: Vec<_> = self.entries_at(path).iter().collect();
        Ok(self.edit(text.as_deref(), path, &claims, &entries)?.0)
    }
}
