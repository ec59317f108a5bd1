//! Takes an agent's work out of its clone as a bundle, so that the host never runs git in there.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::crew::Crew;
use super::gate;
use super::room::Room;
use super::supervise::{self, Ending, Io, Tail};
use crate::diagnostic::{Diagnostic, Result};

const BUNDLE: &str = "work.bundle";
const TIME: Duration = Duration::from_secs(600);
const MOST_BYTES: u64 = 1 << 30;
const REF: &str = "refs/shft/work";
/// Puts what is not committed on top of HEAD, and prints a bundle. Its arguments are the ref for that, and the base.
const PACK: &str = r#"set -e
export GIT_INDEX_FILE=$PWD/.git/shft-index
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
git read-tree HEAD
git add --all --ignore-errors >&2 || :
git update-ref "$1" "$(git commit-tree --no-gpg-sign -p HEAD -m 'Keep what was not committed' "$(git write-tree)")"
git bundle create --quiet - "$1" --branches "^$2""#;

#[derive(Default)]
pub(super) struct Work {
    /// Whether an agent has started, and its work is not yet taken out.
    pub is_in_room: bool,
    /// The agent's last commit.
    pub tip: String,
    /// All of it as one commit, if there is any that may be pushed.
    pub keepsake: Option<String>,
    /// Whether it left changes that it did not commit.
    pub has_leftovers: bool,
    /// Why it cannot be accepted, whatever the checks would say.
    pub flaw: Option<String>,
    /// Where it is on this machine, if there is any.
    pub kept: Option<Utf8PathBuf>,
}

impl Work {
    /// A clone that cannot be read is moved to `records`, where the bundle goes too.
    pub fn take(crew: &Crew, room: &Room, base: &str, records: &Utf8Path) -> Result<Self> {
        let bundle = records.join(BUNDLE);
        let read = pack(crew, room, base, &bundle).and_then(|()| Self::read(crew, base, &bundle));
        read.or_else(|problem| {
            let kept = records.join("clone");
            fs_err::rename(&room.clone, &kept)?;
            let flaw = format!("its commits could not be read: {}", problem.message);
            Ok(Self { flaw: Some(flaw), kept: Some(kept), ..Self::default() })
        })
    }

    fn read(crew: &Crew, base: &str, bundle: &Utf8Path) -> Result<Self> {
        let depot = &crew.desk.depot;
        let all = depot.receive(bundle, REF)?;
        let resolve = |name: String| depot.git(&["rev-parse", "--verify", &name]);
        let tip = resolve(format!("{all}^"))?;
        let tree = |commit| resolve(format!("{commit}^{{tree}}"));
        let has_leftovers = tree(&*all)? != tree(&*tip)?;
        let holds_secret = depot.holds_any(base, &all, &crew.given_secrets())?;
        let flaw = if holds_secret {
            Some("its work holds a credential, so none of it was pushed")
        } else if tip == base {
            Some("it committed nothing")
        } else if depot.git(&["merge-base", "--is-ancestor", base, &tip]).is_err() {
            Some("it rewrote the history that it started from")
        } else if tree(&*tip)? == tree(base)? {
            Some("its commits change nothing")
        } else {
            None
        };
        let latest = Some(if has_leftovers { all } else { tip.clone() }).filter(|commit| commit != base);
        Ok(Self {
            kept: latest.is_some().then(|| bundle.to_owned()),
            keepsake: latest.filter(|_| !holds_secret),
            flaw: flaw.map(str::to_owned),
            is_in_room: false,
            has_leftovers,
            tip,
        })
    }
}

/// Nothing interrupts it, since it is what an interruption waits for.
fn pack(crew: &Crew, room: &Room, base: &str, bundle: &Utf8Path) -> Result<()> {
    let launch = crew.launch(room, &gate::words(["sh", "-c", PACK, "pack", REF, base]), false)?;
    let io = Io { output: Some(fs_err::File::create(bundle)?.into_file()), ..Io::default() };
    let mut tail = Tail::default();
    let ending = supervise::run(launch, crew.desk.site.machine, io, TIME, &mut |line| {
        line.into_iter().for_each(|line| tail.push(&crew.redactor.text(&line.text)));
        Ok((fs_err::metadata(bundle)?.len() > MOST_BYTES).then_some("size"))
    })?;
    if ending == Ending::Exited(0) {
        return Ok(());
    }
    Err(Diagnostic::error("ctrl::git", format!("git {ending}: {}", tail.text().replace('\n', " "))))
}
