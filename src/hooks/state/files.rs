//! Walks folders and expands patterns, nearest files first and only so far.

use std::collections::VecDeque;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::paths;
use crate::base::skipped::{self, Skipped};
use crate::hooks::shell::{fits, is_pattern, listed};

const MOST_ENTRIES: usize = 10_000;
const MOST_BYTES: u64 = 8 << 20;

/// More folders that a build, an install or a test run makes again. A search may still look in them.
const DISPOSABLE_FOLDERS: &str = "\
    bower_components dist build _build out obj coverage htmlcov tmp temp scratch logs \
    cache caches deps venv pods deriveddata generated __generated__ __snapshots__ test-results \
    playwright-report storybook-static _site _cacache _npx site-packages .cache .tmp .next .nuxt .output .svelte-kit \
    .turbo .vite .parcel-cache .angular .astro .expo .docusaurus .nyc_output .tox .nox .eggs .pytest_cache \
    .mypy_cache .ruff_cache .gradle .dart_tool .terraform .serverless .npm .pnpm-store .build .trash";
const DISPOSABLE_EXTENSIONS: &str = "log tmp temp bak orig rej swp pyc pyo o a so class map tsbuildinfo egg-info pid lock out prof ds_store coverage";

/// Whether a file or folder of this name is made again by some tool, or is litter.
pub(in crate::hooks) fn is_disposable(name: &str) -> bool {
    let name = name.to_lowercase();
    skipped::is_any(&name, &[Skipped::Installed, Skipped::Vendored, Skipped::Built, Skipped::Litter])
        || listed(DISPOSABLE_FOLDERS, &name)
        || name.ends_with('~')
        || name.rsplit_once('.').is_some_and(|(_, extension)| listed(DISPOSABLE_EXTENSIONS, extension))
        || ["tmp-", "tmp_", "tmp.", "temp-", "temp_", "build-", "cmake-build-"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// Each entry with whether it is a folder, which a link to one is not.
fn entries(folder: &Utf8Path) -> impl Iterator<Item = (Utf8PathBuf, bool)> + use<> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        (entry.into_path(), is_folder)
    })
}

/// What is below `top`, level by level. Disposable folders and `.git` are listed, and not entered.
pub(in crate::hooks) fn walk(top: &Utf8Path) -> impl Iterator<Item = (Utf8PathBuf, bool)> + use<> {
    let (mut listing, mut waiting) = (entries(top), VecDeque::<Utf8PathBuf>::new());
    let all = std::iter::from_fn(move || {
        loop {
            let Some((path, is_folder)) = listing.next() else {
                listing = entries(&waiting.pop_front()?);
                continue;
            };
            if is_folder && !path.file_name().is_some_and(|name| name == ".git" || is_disposable(name)) {
                waiting.push_back(path.clone());
            }
            return Some((path, is_folder));
        }
    });
    all.take(MOST_ENTRIES)
}

/// What exists and fits an absolute pattern. After `**`, as for `find`, a `*` also fits hidden names.
pub(in crate::hooks) fn expand(pattern: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut found = vec![Utf8PathBuf::new()];
    let mut parts = pattern.iter();
    while let Some(part) = parts.next() {
        if part == "**" {
            let rest = format!("*/{}", parts.as_path());
            let name = rest.rsplit('/').find(|name| !name.is_empty()).unwrap_or("*");
            let is_wanted = |path: &Utf8PathBuf| {
                fits(name, path.file_name().unwrap_or_default())
                    && fits(rest.trim_end_matches('/'), path.as_str())
            };
            let below = found.iter().flat_map(|top| walk(top)).take(MOST_ENTRIES);
            return below.map(|(path, _)| path).filter(is_wanted).collect();
        }
        if is_pattern(part) {
            let is_wanted = |path: &Utf8PathBuf| {
                path.file_name()
                    .is_some_and(|name| (part.starts_with('.') || !name.starts_with('.')) && fits(part, name))
            };
            let below = found.iter().flat_map(|folder| entries(folder)).take(MOST_ENTRIES);
            found = below.map(|(path, _)| path).filter(is_wanted).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(part));
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found
}

/// A file's text, or `None` for what is missing, too large, or no regular file.
pub(in crate::hooks) fn read_text(file: &Utf8Path) -> Option<String> {
    let bytes = paths::read_limited(file, MOST_BYTES).ok()??;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
