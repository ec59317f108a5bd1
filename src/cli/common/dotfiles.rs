//! Finds the folder that holds `secrets/` and `customers/`.

use camino::Utf8PathBuf;

use crate::base::diagnostic::Failure;
use crate::cli::context::Context;

/// The folder with `secrets/` and `customers/`, for what the shell runs unasked.
pub(in crate::cli) fn trusted_dotfiles(context: &Context) -> Result<Utf8PathBuf, Failure> {
    Ok(named_dotfiles(context)?.unwrap_or_else(|| crate::services::secrets::dotfiles(&context.machine)))
}

/// The same for a command that the user typed.
pub(in crate::cli) fn dotfiles(context: &Context) -> Result<Utf8PathBuf, Failure> {
    Ok(named_dotfiles(context)?.unwrap_or_else(|| crate::services::secrets::typed_dotfiles(&context.machine)))
}

/// The one that `--manifest` names. A project's manifest names none.
pub(in crate::cli) fn named_dotfiles(context: &Context) -> Result<Option<Utf8PathBuf>, Failure> {
    if context.globals.manifest.is_none() {
        return Ok(None);
    }
    let scope = context.workspace()?.scope;
    Ok((!scope.is_project).then_some(scope.root))
}
