//! Finds the manifest.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};

use super::Workspace;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::base::scope::{HOME_MANIFEST, PROJECT_MANIFEST, Scope};
use crate::base::{codes, git, paths, platform};
use crate::engine::state::{Ledger, Store};

/// Which manifest is meant, as `--manifest` and `--global` say it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// This file, or the manifest in this folder.
    pub manifest: Option<PathBuf>,
    /// Passes over a project's.
    pub global: bool,
}

impl Workspace {
    /// Finds the manifest as `ctrl` does. It is read each time a plan is made.
    pub fn open(machine: Machine, selection: &Selection) -> Result<Self, Failure> {
        let is_project = |folder: &Utf8Path| folder.join(PROJECT_MANIFEST).exists();
        let (manifest, was_named) = find(&machine, selection, is_project)?;
        if manifest.exists() {
            return Ok(Self::at(machine, &manifest)?);
        }
        let shown = machine.abbreviate(&manifest);
        let message = match was_named {
            true => format!("the manifest {shown} does not exist"),
            false => format!("there is no {PROJECT_MANIFEST} or {HOME_MANIFEST} here, and no {shown}"),
        };
        let hint = "start one with `ctrl init` in a project, or `ctrl adopt` or `ctrl bootstrap` in a home; \
                    or pass --manifest FILE";
        Err(Diagnostic::error(codes::MANIFEST_NOT_FOUND, message).hint(hint).into())
    }

    /// As [`Self::open`], for work on state alone: the manifest may be gone.
    pub(crate) fn open_state(machine: Machine, selection: &Selection) -> Result<Self> {
        let is_project = |folder: &Utf8Path| {
            folder.join(PROJECT_MANIFEST).exists()
                || Ledger::committed_path(folder).exists()
                || Store::of_project(&machine, folder).history().exists()
        };
        let (manifest, _) = find(&machine, selection, is_project)?;
        let workspace = Self::at(machine, &manifest)?;
        match Ledger::about(&workspace.store)?.follows {
            Some(followed) => Self::at(workspace.machine, &followed.manifest),
            None => Ok(workspace),
        }
    }

    /// As [`Self::open`], for a home's manifest that may be yet to be written.
    pub(crate) fn named(machine: Machine, selection: &Selection) -> Result<Self> {
        let (manifest, _) = find(&machine, selection, |_| false)?;
        Self::at(machine, &manifest)
    }

    /// The workspace of the manifest at an absolute path, which need not exist.
    pub(crate) fn at(machine: Machine, manifest: &Utf8Path) -> Result<Self> {
        let scope = Scope::of(manifest, &machine)?;
        let store = if scope.is_project {
            Store::of_project(&machine, &scope.root)
        } else {
            Store::of_home(&machine)
        };
        Ok(Self { machine, scope, store })
    }
}

/// The manifest, which may not exist, and whether the user named it.
fn find(
    machine: &Machine,
    selection: &Selection,
    is_project: impl Fn(&Utf8Path) -> bool,
) -> Result<(Utf8PathBuf, bool)> {
    let from_env =
        machine.var("CTRL_MANIFEST").filter(|path| !(selection.global && path.ends_with(PROJECT_MANIFEST)));
    let named = selection.manifest.clone().map(paths::utf8).transpose()?.or(from_env.map(Into::into));
    if let Some(path) = named.map(|path| machine.absolute(path.as_str())) {
        let inside = if is_project(&path) && !selection.global { PROJECT_MANIFEST } else { HOME_MANIFEST };
        return Ok((if path.is_dir() { path.join(inside) } else { path }, true));
    }
    if let Some(root) = project_folders(&machine.cwd).find(|folder| !selection.global && is_project(folder)) {
        return Ok((root.join(PROJECT_MANIFEST), false));
    }
    let here = machine.cwd.join(HOME_MANIFEST);
    if here.exists() {
        return Ok((here, false));
    }
    let followed = Ledger::about(&Store::of_home(machine))?.follows.map(|followed| followed.manifest);
    let dotfiles = machine.folder_var("DOTFILES").into_iter().chain([machine.home.join("dotfiles")]);
    let candidates: Vec<_> =
        followed.into_iter().chain(dotfiles.map(|folder| folder.join(HOME_MANIFEST))).collect();
    Ok((candidates.iter().find(|path| path.exists()).unwrap_or(&candidates[0]).clone(), false))
}

/// The working folder and those above it, up to the git root, and never one that anybody may write to.
fn project_folders(cwd: &Utf8Path) -> impl Iterator<Item = &Utf8Path> {
    const STICKY: u32 = 0o1000;
    let top = git::root_of(cwd);
    cwd.ancestors().take_while(move |folder| match top {
        Some(top) => paths::is_within(folder, top),
        None => *folder == cwd || folder.metadata().is_ok_and(|found| platform::mode(&found) & STICKY == 0),
    })
}
