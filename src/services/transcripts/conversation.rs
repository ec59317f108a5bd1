//! One conversation: the files that hold it, what it is called, and which of its records stand.

use std::ops::ControlFlow;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::branch::{Branch, Tree};
use super::find::Named;
use super::parts::{Earlier, Parts};
use super::source::Source;
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::machine::Machine;
use crate::base::redact::Redactor;
use crate::clients::Client;
use crate::clients::formats::conversation::{Record, Step, Title};
use crate::services::excerpt;
use crate::services::handoff::earlier::{is_brief, prompts_in};
use crate::services::project::Owner;
use crate::services::secrets::Nearby;

const TITLE_BYTES: usize = 200;

pub(crate) struct Conversation {
    source: Source,
    pub id: String,
    pub folder: Option<Utf8PathBuf>,
    /// `None` if nothing tells whose that folder was.
    pub owner: Option<Owner>,
    earlier: Vec<Earlier>,
    lacks_a_part: bool,
}

/// What one pass through a conversation has found.
pub(crate) struct Reading {
    /// Masked.
    pub named: Named,
    pub problems: Vec<Diagnostic>,
    branch: Branch,
    /// The place after the last record of each file.
    ends: Vec<usize>,
}

impl Reading {
    /// Whether the pass showed records that the user has taken back.
    pub fn is_rewound(&self) -> bool {
        self.branch.is_rewound()
    }
}

/// A prompt of the user's. Not yet masked.
struct Prompt {
    place: usize,
    at: Option<Timestamp>,
    text: String,
}

impl Prompt {
    fn of(place: usize, record: &Record) -> Option<Self> {
        let prompt = record.prompt.as_deref().filter(|_| !record.is_aside)?;
        Some(Self { place, at: record.at, text: excerpt::window(&prompts_in(prompt)[0]).to_owned() })
    }
}

impl Conversation {
    /// Reads as far as the first prompt. A subagent's is no conversation, and nor is one in which nothing was said.
    pub(super) fn open(
        source: Source,
        parts: &Parts,
        machine: &Machine,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let (mut id, mut folder) =
            source.row.as_ref().map(|row| (row.id.clone(), row.folder.clone())).unzip();
        let (mut base, mut is_subagent, mut has_words) = (None, false, false);
        let read = source.read(machine, |_, record| {
            let has_prompt = record.prompt.is_some() && !record.is_aside;
            has_words |= has_prompt || (record.reply.is_some() && !record.is_aside);
            if id.is_none() && record.id.is_some() {
                (id, base, is_subagent) = (record.id.map(str::to_owned), record.continues, record.is_aside);
            }
            folder = folder.take().or(record.folder.map(str::to_owned));
            if is_subagent || has_prompt { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let (earlier, is_whole) = parts.before(&source, base.filter(|_| !is_subagent), machine);
        if is_subagent || (!has_words && is_whole && earlier.is_empty()) {
            problems.extend(read.unwrap_or_else(|problem| vec![problem]));
            return None;
        }
        let name = source.path.file_name().unwrap_or_default();
        let id = id.unwrap_or_else(|| name.split('.').next().unwrap_or(name).to_owned());
        let folder = folder.or_else(|| source.folder_beside(machine)).map(Utf8PathBuf::from);
        Some(Self { source, id, folder, owner: None, earlier, lacks_a_part: !is_whole })
    }

    pub fn client(&self) -> &Client {
        &self.source.client
    }

    pub fn updated(&self) -> Timestamp {
        self.source.updated
    }

    /// What its folder is called today, if that is still there.
    pub fn folder_today(&self) -> Option<&Utf8Path> {
        self.owner.as_ref()?.folder.as_deref()
    }

    /// The user's, which also knows the secrets in the conversation's folder. If that is gone, its project's will do,
    /// or else those of the working folder, which it may have become.
    pub fn redactor(&self, machine: &Machine, users: &Redactor) -> Redactor {
        let root = self.owner.as_ref().map_or(&machine.cwd, |owner| &owner.project.root);
        users.and(Nearby::of(machine, self.folder_today().unwrap_or(root)).secrets())
    }

    /// Each file in order, with the end of what is shared, and whether it is this conversation's own.
    fn files(&self) -> impl Iterator<Item = (&Source, u64, bool)> {
        let earlier = self.earlier.iter().map(|part| (&part.source, part.end, part.is_own));
        earlier.chain([(&self.source, u64::MAX, true)])
    }

    /// Shows every record to `visit`, whether it stands or not: that is known only at the end.
    pub fn read(
        &self,
        machine: &Machine,
        redactor: &Redactor,
        mut visit: impl FnMut(&Record),
    ) -> Result<Reading, Diagnostic> {
        let (mut tree, mut ends, mut problems) = (Tree::new(), Vec::new(), Vec::new());
        // The latest that the user chose or that was made, with the place where it first came.
        let mut title = None::<(usize, Title)>;
        let (mut first, mut is_replaced, mut next) = (None::<Prompt>, false, 0);
        for (source, end, is_own) in self.files() {
            let (start, mut is_left_behind) = (next, end == 0);
            let read = source.read(machine, |place, record| {
                is_left_behind |= record.ordinal.is_some_and(|ordinal| ordinal >= end);
                if is_left_behind && !is_own {
                    return ControlFlow::Break(());
                }
                let place = start + place;
                next = place + 1;
                tree.add(place, &record, is_left_behind);
                visit(&record);
                if first.is_none() {
                    first = Prompt::of(place, &record);
                    // The client has deleted the first prompt itself.
                    is_replaced |= matches!(record.link.step, Step::Back(_));
                }
                if let Some(new) = record.title {
                    let same = title.as_ref().filter(|(_, old)| old.text == new.text);
                    title = Some((same.map_or(place, |(since, _)| *since), new));
                }
                ControlFlow::Continue(())
            });
            problems.extend(read.map_err(as_error)?);
            ends.push(next);
        }
        if self.lacks_a_part {
            let message = format!("{} goes on from a file that is missing", self.source.shown(machine));
            problems.push(Diagnostic::warning(codes::TRANSCRIPT_DAMAGED, message));
        }
        let branch = tree.finish();
        if first.as_ref().is_some_and(|first| !branch.stands(first.place)) {
            (first, is_replaced) = (None, true);
            self.read_some(
                machine,
                &ends,
                |place| branch.stands(place) && branch.says_something(place),
                |place, record| {
                    first = Prompt::of(place, record);
                    if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                },
            )?;
        }
        let named = self.named(title, first.as_ref(), is_replaced, redactor);
        Ok(Reading { named, problems, branch, ends })
    }

    /// Shows `visit` again the records in which something is said or done, and whether each stands.
    pub fn read_again(
        &self,
        machine: &Machine,
        Reading { branch, ends, .. }: &Reading,
        mut visit: impl FnMut(&Record, bool),
    ) -> Result<(), Diagnostic> {
        self.read_some(
            machine,
            ends,
            |place| branch.says_something(place),
            |place, record| {
                visit(record, branch.stands(place));
                ControlFlow::Continue(())
            },
        )
    }

    /// What has been written since the reading that found `ends` is left out.
    fn read_some(
        &self,
        machine: &Machine,
        ends: &[usize],
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, &Record) -> ControlFlow<()>,
    ) -> Result<(), Diagnostic> {
        let (mut start, mut flow) = (0, ControlFlow::Continue(()));
        for ((source, ..), end) in self.files().zip(ends) {
            let wanted = |place| start + place < *end && wanted(start + place);
            let read = source.read_some(machine, wanted, |place, record| {
                flow = visit(start + place, &record);
                flow
            });
            read.map_err(as_error)?;
            if flow.is_break() {
                break;
            }
            start = *end;
        }
        Ok(())
    }

    /// If the first prompt `is_replaced`, a title that the client made before the new one is of abandoned work.
    fn named(
        &self,
        title: Option<(usize, Title)>,
        first: Option<&Prompt>,
        is_replaced: bool,
        redactor: &Redactor,
    ) -> Named {
        let of_row = || {
            self.source.row.as_ref().map(|row| Title { text: row.title.clone(), is_chosen: false, at: None })
        };
        let beside = || (self.source.format.beside)(&self.source.path, &self.id).title;
        let title = title.or_else(|| Some((0, of_row().or_else(beside)?)));
        let is_current = |(place, title): &(usize, Title)| {
            let is_later = |first: &Prompt| {
                *place > first.place || title.at.zip(first.at).is_some_and(|(own, first)| own > first)
            };
            !is_replaced || title.is_chosen || first.is_some_and(is_later)
        };
        let short = |text: &str| excerpt::line(text, redactor, TITLE_BYTES);
        let opening = short(first.map_or("", |first| &first.text));
        let title = title
            .filter(is_current)
            .map(|(_, title)| short(&title.text))
            .filter(|title| !title.is_empty() && !is_brief(title))
            .unwrap_or_else(|| opening.clone());
        Named { client: self.client().name().to_owned(), id: self.id.clone(), title, opening }
    }
}

fn as_error(problem: Diagnostic) -> Diagnostic {
    Diagnostic { severity: Severity::Error, ..problem }
}
