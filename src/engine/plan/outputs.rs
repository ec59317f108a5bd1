//! Tells sources which files are ctrl's own, so that it never reads its output as input.

use camino::Utf8Path;

use super::planner::Planner;
use super::shared::read;
use crate::base::diagnostic::Result;
use crate::base::paths;
use crate::engine::model::{Claim, Slot};
use crate::engine::resource::Outputs;

impl Outputs for Planner<'_> {
    fn is_own(&self, path: &Utf8Path) -> bool {
        self.entries_at(path).iter().any(|entry| entry.slot == Slot::Whole && entry.is_own())
    }

    fn is_own_behind_link(&self, real: &Utf8Path) -> bool {
        self.is_own(real) && self.entries_at(real).iter().any(|entry| entry.linked)
    }

    fn has_parts(&self, path: &Utf8Path) -> bool {
        self.entries_at(path).iter().any(|entry| entry.slot.is_shared())
    }

    fn reaches_into(&self, folder: &Utf8Path) -> bool {
        paths::is_within(self.scope.base(), folder)
            || self.ledger.reaches_into(&self.scope.display_path(folder))
    }

    fn preview(&self, path: &Utf8Path, claims: &[&Claim]) -> Result<Option<String>> {
        let real = paths::resolve(path)?;
        self.scope.confine(&real, path)?;
        let text = if self.is_own(path) { None } else { read(&real, &self.scope.display_path(path))?.1 };
        let mut claims: Vec<_> = claims.iter().copied().filter(|claim| claim.desired.is_shared()).collect();
        super::clash::settle(&mut claims);
        let entries: Vec<_> = self.entries_at(path).iter().collect();
        let resolved = text.as_deref().and_then(|text| self.without_conflicts(text, path, &claims, &entries));
        Ok(resolved.unwrap_or_else(|| self.edit(text.as_deref(), path, &claims, &entries))?.0)
    }
}
