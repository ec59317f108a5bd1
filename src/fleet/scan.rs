//! Looks for secrets in what is about to be committed or pushed.

use std::io::Read;

use camino::Utf8Path;

use super::repository::Repository;
use crate::diagnostic::{Diagnostic, Result};
use crate::redact::{self, Suspicion};
use crate::remote::read_objects;
use crate::{limits, paths};

/// Why ctrl must not copy a file into a repository, if it must not. `known` are the user's secrets.
pub(crate) fn secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    // A link's name says nothing of what it leads to.
    let real = Some(path).filter(|path| path.is_absolute()).and_then(|path| paths::resolve(path).ok());
    let linked = real.and_then(|real| redact::in_file(&real, b"", &[], Suspicion::Sure));
    linked.or_else(|| redact::in_file(path, bytes, known, Suspicion::Private)).map(|found| found.to_string())
}

/// As [`secret_in`], without guessing, for a command that has no way to allow a file.
pub(crate) fn sure_secret_in(path: &Utf8Path, bytes: &[u8], known: &[String]) -> Option<String> {
    redact::in_file(path, bytes, known, Suspicion::Sure).map(|found| found.to_string())
}

/// An error for each secret in the `changed` files and in commits that no remote has.
pub(crate) fn outgoing(
    repository: &Repository,
    changed: &[String],
    allowed: &[String],
    known: &[String],
) -> Result<Vec<Diagnostic>> {
    let mut found = Vec::new();
    let mut check = |name: &str, content: &mut dyn Read, place: &str, remedy: &str| -> Result<()> {
        let mut bytes = Vec::new();
        content.take(limits::TEXT_BYTES).read_to_end(&mut bytes)?;
        let reason = redact::in_file(name.as_ref(), &bytes, known, Suspicion::Likely)
            .filter(|_| allowed.iter().all(|path| path != name));
        found.extend(reason.map(|reason| {
            let hint = format!("{remedy}; if it is no secret, pass --allow {name}");
            Diagnostic::error("ctrl::sync::secret", format!("{name}{place} {reason}")).hint(hint)
        }));
        Ok(())
    };
    for name in changed {
        let path = repository.root.join(name);
        if paths::inspect(&path)?.is_some_and(|found| found.is_file()) {
            check(name, &mut fs_err::File::open(&path)?, "", "move it to secrets/.env.secrets")?;
        }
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
