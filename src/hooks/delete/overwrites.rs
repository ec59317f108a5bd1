//! Writes that throw away a file's uncommitted changes. Most writes are edits, so git is asked only where the new
//! text is an old version, nothing at all, or another file's.

use camino::Utf8Path;

use super::{TEMPORARY_FOLDERS, is_loss, is_made_again, real};
use crate::base::{git, paths};
use crate::engine::guard_rules::Effect;
use crate::hooks::case::Case;
use crate::hooks::git::{is_put_away, unsaved};
use crate::hooks::shell::{Command, Output, listed};
use crate::hooks::state::{Change, read_text};
use crate::hooks::writes::{copied_by, written_by};

/// What would be lost when the command replaces `file`.
pub(super) fn lost_in(case: &Case, file: &Utf8Path) -> Option<String> {
    let command = case.command;
    if command.remote.is_some() || file.starts_with("/dev") {
        return None;
    }
    if file.as_str().contains("${") {
        // A loop over files that only the run reveals.
        let restores = |name| command.path(name) == file;
        return old_version(command).is_some_and(restores).then(|| unsaved(case, &[], false))?;
    }
    if !file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        return None;
    }
    let mut makers = case.feeders();
    let is_fed = !makers.is_empty();
    makers.push(command);
    let discards = makers.iter().any(|maker| old_version(maker).is_some())
        || makers.iter().all(|maker| gives_nothing(maker))
        || is_emptied_before_read(case, file);
    let source = copied_by(command).into_iter().find(|(_, to)| to == file).map(|(from, _)| from);
    let source = source.filter(|from| !is_fed && from.is_file());
    if (!discards && source.is_none()) || is_backed_up(case, file) || is_put_away(case) {
        return None;
    }
    let target = real(file, true);
    let root = git::root_of(paths::parent(&target))?;
    let inside = paths::below(&target, root)?;
    if let Some(source) = source.filter(|_| !discards)
        && is_new_version(case, &source, root, inside)
    {
        return None;
    }
    let is_lost = case.git.status(root, &["-uno"], &[&format!(":(literal){inside}")]).is_none_or(|entries| {
        let mut unstaged =
            entries.iter().filter(|entry| matches!(entry.change, Change::Edited { is_unstaged: true, .. }));
        unstaged.any(|entry| is_loss(entry, root))
    });
    is_lost.then(|| format!("the uncommitted changes in {}", case.display_path(file)))
}

/// The path in `git show REVISION:PATH`. Taking one side of a conflict, as in `:2:PATH`, is ordinary work.
fn old_version(command: &Command) -> Option<&str> {
    if !command.starts_with("git show|cat-file") {
        return None;
    }
    let is_side = |object: &str| [":1:", ":2:", ":3:"].iter().any(|side| object.starts_with(side));
    command
        .args("")
        .texts()
        .filter(|object| !is_side(object))
        .find_map(|object| Some(object.split_once(':')?.1))
}

/// Whether the command adds no text of its own to what it is fed.
fn gives_nothing(command: &Command) -> bool {
    let args = || command.args("-m -o -g");
    match command.program.as_str() {
        ":" | "true" | "tee" | "sponge" => true,
        "echo" | "printf" | "cat" => {
            args().texts().all(|text| text.is_empty() || listed("/dev/null \\n", text))
        }
        "cp" | "install" | "ln" => args().texts().next() == Some("/dev/null"),
        "dd" => args().texts().any(|operand| listed("if=/dev/null if=/dev/zero", operand)),
        _ => false,
    }
}

/// Whether the shell empties `file` before the command reads it, as in `sort a > a`.
fn is_emptied_before_read(case: &Case, file: &Utf8Path) -> bool {
    let reads = |command: &Command| {
        command.args.iter().any(|word| command.path(&word.text) == file)
            && command.rows(case.rules, Effect::PrintsFiles).next().is_some()
    };
    let mut piped = case.command.stdin;
    let mut stages = case.earlier.iter().rev().filter(|earlier| {
        let is_stage = matches!(earlier.stdout, Output::Channel(channel) if piped == Some(channel));
        piped = if is_stage { earlier.stdin } else { piped };
        is_stage
    });
    matches!(&case.command.stdout, Output::File(target) if target == file)
        && (reads(case.command) || stages.any(reads))
}

fn is_backed_up(case: &Case, file: &Utf8Path) -> bool {
    case.earlier.iter().any(|earlier| {
        let saves = || {
            listed("cat", &earlier.program) && earlier.args("").texts().any(|name| earlier.path(name) == file)
        };
        copied_by(earlier).iter().any(|(from, _)| file.starts_with(from))
            || ((saves() || earlier.starts_with("git diff")) && !written_by(earlier).is_empty())
    })
}

/// Whether copying `source` over the file is an edit: it has the same text, or it is a draft, a backup or a
/// build's output that is neither empty nor the committed text.
fn is_new_version(case: &Case, source: &Utf8Path, root: &Utf8Path, inside: &str) -> bool {
    let Some(text) = read_text(source) else { return false };
    let is_draft = match paths::below(&real(source, true), root) {
        Some(name) => is_made_again(name) || name.ends_with(".new") || name.ends_with(".backup"),
        None => TEMPORARY_FOLDERS.split(' ').any(|folder| source.starts_with(folder)),
    };
    let is_committed = || {
        let committed = case.git.output(root, &["show", &format!("HEAD:{inside}")]);
        committed.is_some_and(|committed| committed == text.trim_end_matches('\n'))
    };
    read_text(&root.join(inside)).is_some_and(|present| present == text)
        || (is_draft && !text.is_empty() && !is_committed())
}
