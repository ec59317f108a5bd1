//! Whose a folder was at some earlier time, such as that of a conversation.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::register::{Register, Stay};
use super::{Project, born, checkout_of};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::paths;

#[derive(Clone)]
pub(crate) struct Owner {
    pub project: Project,
    /// What the folder is called today, if it is still there.
    pub folder: Option<Utf8PathBuf>,
    /// False if the folder may have been another project's, or a customer's.
    pub is_sure: bool,
}

#[derive(Default)]
pub(crate) struct History {
    /// Whose it is now, and since when its checkout has existed.
    present: Option<(Owner, Timestamp)>,
    earlier: Vec<(Stay, Option<Owner>)>,
}

impl History {
    pub fn of(machine: &Machine, folder: &Utf8Path) -> Result<Self> {
        let (folder, checkout) = (&paths::resolve(folder)?, checkout_of(machine, folder));
        let mut history = Self::default();
        if folder.is_dir() || checkout.is_some() {
            let (project, is_there) = (Project::found(machine, folder, false)?, folder.is_dir());
            let owner = Owner { project, folder: is_there.then(|| folder.clone()), is_sure: is_there };
            history.present = Some((owner, born(checkout.unwrap_or(folder)).unwrap_or_default()));
        }
        let Ok(register) = Register::open(machine) else { return Ok(history) };
        // What was seen around a checkout says nothing of it.
        let around = folder.ancestors().take_while(|above| *above != machine.home);
        for above in
            around.take_while(|above| checkout.is_none_or(|top| !top.starts_with(above) || top == *above))
        {
            for stay in register.stays_in(above)? {
                let rest = paths::below(folder, above).unwrap_or_default();
                let owner = today(machine, &register, &stay, rest)?;
                history.earlier.push((stay, owner));
            }
            if !history.earlier.is_empty() {
                break;
            }
        }
        Ok(history)
    }

    /// `None` if nothing tells, or it may have been either of two projects.
    pub fn owner_at(&self, when: Timestamp) -> Option<Owner> {
        let (before, after) =
            self.earlier.split_at(self.earlier.partition_point(|(stay, _)| stay.seen <= when));
        let present = self.present.as_ref();
        let coming = after.iter().map(|(stay, owner)| (owner.as_ref(), stay.born));
        let next = coming.chain(present.map(|(owner, born)| (Some(owner), *born))).next();
        let owner = match (before.last().and_then(|(_, owner)| owner.as_ref()), next) {
            (Some(last), Some((Some(next), _))) if last.project.key == next.project.key => Some(last.clone()),
            (Some(_), Some((_, born))) if born <= when => None,
            (Some(last), _) => Some(last.clone()),
            (None, next) => {
                let (owner, born) = next?;
                owner.map(|owner| Owner { is_sure: owner.is_sure && born <= when, ..owner.clone() })
            }
        }?;
        // While the folder is still that project's, today's lists say whose customer it is.
        let still = present.filter(|(now, _)| now.project.key == owner.project.key && now.folder.is_some());
        Some(still.map_or(owner.clone(), |(now, _)| Owner { is_sure: owner.is_sure, ..now.clone() }))
    }
}

/// What has become of `rest` below a place.
fn today(
    machine: &Machine,
    register: &Register,
    Stay { place, .. }: &Stay,
    rest: &str,
) -> Result<Option<Owner>> {
    let Some(root) = register.root_of(&place.key)? else { return Ok(None) };
    let moved = paths::normalize(&root.join(&place.within).join(rest));
    let now = moved.is_dir().then(|| Project::found(machine, &moved, false)).transpose()?;
    let now = now.filter(|now| now.key == place.key);
    let is_sure = now.is_some() || rest.is_empty() || place.customer.is_some();
    // Outside a checkout, a folder below is a project of its own.
    if !is_sure && root.is_dir() && checkout_of(machine, &root).is_none() {
        return Ok(None);
    }
    let folder = Some(moved).filter(|_| now.is_some() && !place.is_worktree);
    let customer = place.customer.clone().or(now.and_then(|now| now.customer));
    Ok(Some(Owner { project: Project { root, key: place.key.clone(), customer }, folder, is_sure }))
}
