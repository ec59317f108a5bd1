//! The projects of one checkout that an update is for.

use super::branch::LocalClone;
use crate::base::diagnostic::Result;
use crate::base::scope::PROJECT_MANIFEST;
use crate::base::{git, paths};
use crate::engine::source::git::Lock;
use crate::engine::workspace::{Workspace, with_locks};

pub(super) struct Member {
    /// The place of the folder that was named, and the path in that.
    pub at: usize,
    pub below: String,
    /// In the clone, where it need not be checked out.
    pub project: Workspace,
    pub lock: Lock,
}

impl Member {
    /// What `inner` calls the source that is called `name` here. That is the same name if it has no such source.
    pub fn name_in<'a>(&self, inner: &'a Lock, name: &'a str) -> &'a str {
        let address = self.lock.sources.get(name).map(|locked| &locked.git);
        let own = inner.sources.iter().find(|(_, locked)| Some(&locked.git) == address);
        own.filter(|_| !inner.sources.contains_key(name)).map_or(name, |(own, _)| own)
    }
}

/// Those that are `named`, and then the ones that `commit` has inside them.
pub(super) fn at_commit(
    clone: &LocalClone,
    commit: &str,
    named: &[(usize, Workspace)],
) -> Result<Vec<Member>> {
    let member = |at: usize, below: &str, root: &camino::Utf8Path| -> Result<Member> {
        let project = Workspace::at(clone.machine.clone(), &root.join(PROJECT_MANIFEST))?;
        let file = format!("{commit}:{}", clone.inside(&Lock::path(&project.scope)));
        let lock = Lock::of_bytes(git::file_at(clone.contacting(), &file)?, &project.scope)?;
        Ok(Member { at, below: below.to_owned(), project, lock })
    };
    let mut members =
        named.iter().map(|(at, project)| member(*at, "", &project.scope.root)).collect::<Result<Vec<_>>>()?;
    let files = clone.contact(&["ls-tree", "-r", "-z", "--name-only", commit])?;
    for root in with_locks(clone.top, files.split('\0')) {
        let is_new = members.iter().all(|known| known.project.scope.root != root);
        let mut around = members[..named.len()].iter().filter(|_| is_new);
        let around = around.find_map(|outer| Some((outer, paths::below(&root, &outer.project.scope.root)?)));
        let Some((outer, below)) = around else { continue };
        let inner = member(outer.at, below, &root)?;
        if super::shares_a_pack(&outer.lock, &inner.lock) {
            members.push(inner);
        }
    }
    Ok(members)
}
