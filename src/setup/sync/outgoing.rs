//! Looks for secrets in what is about to be committed or pushed.

use std::io::Read;

use super::repository::Repository;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::Suspicion;
use crate::base::{codes, limits, paths};
use crate::engine::source::git::read_objects;
use crate::services::secrets::{self, file_scan};

/// An error for each secret in the `changed` files, and if it `is_push`, in commits that no remote has.
pub(crate) fn secrets(
    repository: &Repository,
    changed: &[String],
    allowed: &[String],
    is_push: bool,
) -> Result<Vec<Diagnostic>> {
    let machine = repository.machine;
    let known = &[secrets::known_values(machine), secrets::values_in(machine, repository.root)].concat();
    let mut found = Vec::new();
    let mut check = |name: &str, content: &mut dyn Read, place: &str, remedy: &str| -> Result<()> {
        let mut bytes = Vec::new();
        content.take(limits::TEXT_BYTES).read_to_end(&mut bytes)?;
        let reason = file_scan::in_file(name.as_ref(), &bytes, known, Suspicion::Likely)
            .filter(|_| allowed.iter().all(|path| path != name));
        found.extend(reason.map(|reason| {
            let hint = format!("{remedy}; if it is no secret, pass --allow {name}");
            Diagnostic::error(codes::SYNC_SECRET, format!("{name}{place} {reason}")).hint(hint)
        }));
        Ok(())
    };
    for name in changed {
        let path = repository.root.join(name);
        if paths::inspect(&path)?.is_some_and(|found| found.is_file()) {
            check(name, &mut fs_err::File::open(&path)?, "", "move it to secrets/.env.secrets")?;
        }
    }
    if !is_push {
        return Ok(found);
    }
    let args = [
        "rev-list",
        "--ignore-missing",
        "--objects",
        "--filter=object:type=blob",
        "HEAD",
        "--not",
        "--remotes",
    ];
    let listing = repository.git(&args)?;
    let blobs: Vec<_> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    read_objects(repository.command(), blobs.iter().map(|(object, _)| *object), |index, content| {
        check(blobs[index].1, content, ", in a commit not yet pushed,", "take it out of that commit")
    })?;
    Ok(found)
}
