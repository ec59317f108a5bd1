//! The sources that git ignores, which other machines would lack.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::repository::Repository;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::style::some_of;
use crate::base::{codes, git, paths};
use crate::clients::formats::native::{INSTRUCTIONS, SERVERS};
use crate::engine::capture::subject::copied_from;
use crate::engine::fanout::SKILL;
use crate::engine::model::Desired;
use crate::engine::workspace::Declaration;
use crate::services::secrets;
use crate::setup::adopt::start::{PRIVATE_PATHS, chezmoi};

/// A rule for all repositories that names one of these is meant for projects. Here they are the setup itself.
const SETUP_FILES: [&str; 7] =
    [INSTRUCTIONS, "AGENTS.md", SERVERS, "settings.json", "manifest.kdl", SKILL, ".keep"];

#[derive(Default)]
pub(crate) struct Ignored {
    /// Those that are committed in spite of a rule that is not this repository's.
    pub carried: Vec<String>,
    /// Those in the places that are there for one machine's own files.
    pub local: Vec<String>,
    pub left_out: Vec<String>,
}

/// The files that the manifest is made of, or reads.
pub(crate) fn sources(declaration: &Declaration) -> BTreeSet<&Utf8Path> {
    let mut sources: BTreeSet<_> = declaration.input_files().collect();
    sources.extend(declaration.catalogue.items.iter().map(|item| &*item.source));
    for claim in declaration.claims() {
        sources.extend(claim.made_from.iter().map(|path| &**path).chain(copied_from(claim)));
        sources.extend(if let Desired::Link(target) = &claim.desired { Some(&**target) } else { None });
    }
    // What a node writes, it writes on every machine.
    for claim in declaration.claims() {
        sources.remove(&*claim.path);
    }
    sources
}

/// Takes the repositories of their own out of what is to be committed, with a warning for each. Git would record only
/// a commit's name, which no other machine can fetch, and their files may not be meant for this remote.
pub(crate) fn take_out_repositories(changed: &mut Vec<String>) -> Vec<Diagnostic> {
    let warning = |name: String| {
        let name = name.trim_end_matches('/');
        Diagnostic::warning(
            codes::SYNC_IGNORED,
            format!("{name} is a git repository of its own, so it is not committed and your other machines will lack it"),
        )
        .hint("make it a submodule, delete its .git to commit its files, or list it in .gitignore")
    };
    changed.extract_if(.., |name| name.ends_with('/')).map(warning).collect()
}

impl Ignored {
    pub fn of(repository: &Repository, declaration: &Declaration) -> Result<Self> {
        let listing = repository.git(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])?;
        let ignored: Vec<_> = listing
            .split_terminator('\0')
            .map(|name| repository.root.join(name.trim_end_matches('/')))
            .collect();
        let mut sources = sources(declaration);
        sources.retain(|source| ignored.iter().any(|top| paths::is_within(source, top)) && source.exists());
        let names = sources.iter().filter_map(|source| paths::below(source, repository.root));
        let names: String = names
            .filter(|name| !paths::is_within(name.as_ref(), secrets::FOLDER.as_ref()))
            .flat_map(|name| ["./", name, "\0"])
            .collect();
        let mut found = Self::default();
        if names.is_empty() {
            return Ok(found);
        }
        let mut check = repository.command();
        check.args(["check-ignore", "-z", "--verbose", "--stdin"]);
        // It fails if none is ignored after all, as a tracked file in an ignored folder is not.
        let verdicts = git::run_with(check, "check-ignore", &names).unwrap_or_default();
        for [file, _, rule, name] in verdicts.split_terminator('\0').collect::<Vec<_>>().as_chunks::<4>().0 {
            let name = Utf8Path::new(name.trim_start_matches("./"));
            let is_general = Utf8Path::new(file).is_absolute();
            let list = match name.file_name() {
                _ if rule.starts_with('!') => continue,
                _ if PRIVATE_PATHS.contains(rule) || chezmoi::is_local(rule) => &mut found.local,
                Some(last) if is_general && SETUP_FILES.contains(&last) && rule.ends_with(last) => {
                    &mut found.carried
                }
                _ => &mut found.left_out,
            };
            list.push(name.to_string());
        }
        Ok(found)
    }

    pub fn remarks(&self) -> Vec<Diagnostic> {
        let said = |names: &[String]| format!("git ignores {}", some_of(names).0);
        let warning = Diagnostic::warning(codes::SYNC_IGNORED, said(&self.left_out) + ", so your other machines will lack what is made from there")
            .details(some_of(&self.left_out).1)
            .hint("`git add --force FILE` in the repository takes one along; `git check-ignore -v FILE` shows the rule");
        let note = Diagnostic::note(codes::SYNC_IGNORED, said(&self.local) + ", which stays on this machine");
        [(&self.left_out, warning), (&self.local, note)]
            .into_iter()
            .filter(|(names, _)| !names.is_empty())
            .map(|(_, remark)| remark)
            .collect()
    }
}
