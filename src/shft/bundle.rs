//! Takes an agent's work out of its clone as a bundle, so that the host never runs git in there.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::dirs::SandboxDirs;
use super::host_repo::{HostRepo, TreeEntry};
use super::project_backlog::ProjectBacklog;
use super::runner::Runner;
use super::stream::{self, Io, Tail};
use super::{gate, submodules};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::process::Ending;

const BUNDLE: &str = "work.bundle";
const TIME: Duration = Duration::from_secs(600);
const MOST_BYTES: u64 = 1 << 30;
const REF: &str = "refs/shft/work";
/// How [`PACK`] ends a line for a submodule with changes, which no bundle holds.
const CHANGED_SUBMODULE: &str = ": changed submodule";
/// Puts what is not committed on top of HEAD, and prints a bundle. Its arguments are the ref for that, and the base.
const PACK: &str = r#"set -e
export GIT_INDEX_FILE=$PWD/.git/shft-index
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
git read-tree HEAD
git add --all --ignore-errors >&2 || :
git submodule --quiet foreach --recursive 'test -z "$(git status --porcelain)" || echo "$displaypath: changed submodule"' >&2 || :
git update-ref "$1" "$(git commit-tree --no-gpg-sign -p HEAD -m 'Keep what was not committed' "$(git write-tree)")"
git bundle create --quiet - "$1" --branches --glob='refs/stas[h]' "^$2""#;

#[derive(Default)]
pub(super) struct Work {
    /// Whether an agent has started, and its work is not yet taken out.
    pub is_in_clone: bool,
    /// The agent's last commit.
    pub tip: String,
    /// All of it as one commit, if there is any that may be pushed.
    pub pushable_commit: Option<String>,
    /// Whether it left changes that it did not commit.
    pub has_leftovers: bool,
    /// Whether some of it is in a stash, on another branch, in a submodule or in a nested repository.
    pub has_strays: bool,
    /// Why it cannot be accepted, whatever the checks would say.
    pub flaw: Option<String>,
    /// The content of its new Git LFS files.
    pub lfs_objects: Vec<Utf8PathBuf>,
    /// Where it is on this machine, if there is any.
    pub kept: Option<Utf8PathBuf>,
}

impl Work {
    /// The bundle goes to `records`, and so does the clone if that may hold more.
    pub fn take(runner: &Runner, dirs: &SandboxDirs, base: &str, records: &Utf8Path) -> Result<Self> {
        let bundle = records.join(BUNDLE);
        let read = pack(runner, dirs, base, &bundle).and_then(|has_changed_submodule| {
            let lfs_objects = runner.project_backlog.lfs().take(&dirs.clone, base, records)?;
            let work = Self::read(runner, base, &bundle, lfs_objects)?;
            Ok(Self { has_strays: work.has_strays || has_changed_submodule, ..work })
        });
        let mut work = read.unwrap_or_else(|problem| {
            let flaw = format!("its commits could not be read: {}", problem.message);
            Self { flaw: Some(flaw), has_strays: true, ..Self::default() }
        });
        if work.has_strays {
            fs_err::rename(&dirs.clone, work.kept.insert(records.join("clone")))?;
        }
        Ok(work)
    }

    fn read(runner: &Runner, base: &str, bundle: &Utf8Path, lfs_objects: Vec<Utf8PathBuf>) -> Result<Self> {
        let ProjectBacklog { host_repo, project, .. } = runner.project_backlog;
        let all = host_repo.receive(bundle, REF)?;
        let resolve = |name: String| host_repo.git(&["rev-parse", "--verify", &name]);
        let tip = resolve(format!("{all}^"))?;
        let tree = |commit| resolve(format!("{commit}^{{tree}}"));
        let committed = tree(&*tip)?;
        let has_leftovers = tree(&*all)? != committed;
        let secrets =
            aho_corasick::AhoCorasick::new(runner.exposed_secrets()).map_err(std::io::Error::other)?;
        let mut holds_secret = host_repo.holds_any(base, &all, &secrets)?;
        for object in &lfs_objects {
            holds_secret |=
                secrets.stream_find_iter(fs_err::File::open(object)?).next().transpose()?.is_some();
        }
        let moves_submodule = |commit: &str| -> Result<bool> {
            let is_moved = |[old, new]: &[TreeEntry; 2]| {
                [old, new].iter().all(|entry| entry.mode == TreeEntry::SUBMODULE)
                    && !submodules::is_known(project.machine, &project.root, new)
            };
            Ok(host_repo.changes(base, commit)?.iter().any(is_moved))
        };
        let is_under =
            |commit: &str, top: &str| host_repo.git(&["merge-base", "--is-ancestor", commit, top]).is_ok();
        let heads = host_repo.git(&["bundle", "list-heads", bundle.as_str()])?;
        let has_strays =
            heads.lines().filter_map(|line| line.split(' ').next()).any(|head| !is_under(head, &all))
                || adds_nested_repository(host_repo, base, &all)?
                || moves_submodule(&all)?;
        let flaw = if holds_secret {
            Some("its work holds a credential, so none of it was pushed")
        } else if tip == base {
            Some("it committed nothing")
        } else if !is_under(base, &tip) {
            Some("it rewrote the history that it started from")
        } else if committed == tree(base)? {
            Some("its commits change nothing")
        } else if adds_nested_repository(host_repo, base, &tip)? {
            Some("it committed a nested repository in place of its files")
        } else if moves_submodule(&tip)? {
            Some("it moved a submodule to a commit that your checkout lacks")
        } else if runner.project_backlog.lfs().lacks_content(base, &tip)? {
            Some("it committed a Git LFS pointer without its content")
        } else {
            None
        };
        let latest = Some(if has_leftovers { all } else { tip.clone() }).filter(|commit| commit != base);
        Ok(Self {
            kept: latest.is_some().then(|| bundle.to_owned()),
            pushable_commit: latest.filter(|_| !holds_secret),
            flaw: flaw.map(str::to_owned),
            is_in_clone: false,
            lfs_objects,
            has_leftovers,
            has_strays,
            tip,
        })
    }
}

/// Git records only its commit's name. A new submodule comes with a change to `.gitmodules`.
fn adds_nested_repository(host_repo: &HostRepo, base: &str, commit: &str) -> Result<bool> {
    let changes = host_repo.git(&["diff-tree", "-r", base, commit])?;
    let mut lines = changes.lines();
    Ok(lines.clone().any(|line| line.starts_with(":000000 160000"))
        && !lines.any(|line| line.ends_with("\t.gitmodules")))
}

/// Gives whether a submodule has changes. Nothing interrupts it, since it is what an interruption waits for.
fn pack(runner: &Runner, dirs: &SandboxDirs, base: &str, bundle: &Utf8Path) -> Result<bool> {
    let launch = runner.launch(dirs, &gate::words(["sh", "-c", PACK, "pack", REF, base]), false)?;
    let io = Io { output: Some(fs_err::File::create(bundle)?.into_file()), ..Io::default() };
    let mut tail = Tail::default();
    let ending = stream::run(launch, runner.project_backlog.project.machine, io, TIME, &mut |line| {
        line.into_iter().for_each(|line| tail.push(&runner.redactor.text(&line.text)));
        Ok((fs_err::metadata(bundle)?.len() > MOST_BYTES).then_some("size"))
    })?;
    if ending == Ending::Exited(0) {
        return Ok(tail.text().lines().any(|line| line.ends_with(CHANGED_SUBMODULE)));
    }
    Err(Diagnostic::error(codes::GIT, format!("git {ending}: {}", tail.text().replace('\n', " "))))
}
