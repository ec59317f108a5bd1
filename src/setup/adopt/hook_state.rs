//! Tells what scripts have written in their own folder from what they need. Such a file may hold prompts.

use std::cell::LazyCell;

use camino::Utf8Path;

use super::clients::children;
use super::scripts::has_script_ending;
use crate::base::paths;
use crate::engine::source::git::trust::words;
use crate::engine::workspace::edits::read_text;

/// A file or folder with such a word in its name holds state.
const STATE_WORDS: [&str; 8] = ["state", "cache", "sessions", "history", "transcripts", "tmp", "last", "pid"];

fn is_named_as_state(name: &str) -> bool {
    name.split(['-', '_', '.']).any(|word| STATE_WORDS.contains(&word))
}

/// Whether one of the folders of a relative path is for state.
pub(super) fn is_in_state_folder(rest: &str) -> bool {
    rest.split('/').rev().skip(1).any(is_named_as_state)
}

/// The names of the files that a script sends output to.
fn written_by(script: &str) -> Vec<String> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let targets = code.flat_map(|line| line.split(" >").skip(1));
    let targets = targets.map(|rest| rest.trim_start_matches(['>', ' ']).replace("\"/", "/"));
    targets
        .filter_map(|rest| {
            let path = words(&rest).find(|word| word.contains('/'))?;
            Some(path.rsplit('/').next()?.to_owned())
        })
        .collect()
}

/// The test for whether a file below `top` is state. Only a folder of scripts has any.
pub(super) fn state_in(top: &Utf8Path) -> impl Fn(&Utf8Path) -> bool {
    let written = LazyCell::new(move || {
        let mut scripts = children(top).unwrap_or_default();
        scripts.retain(|path| has_script_ending(path.as_str()));
        let texts = scripts.iter().filter_map(|path| read_text(path).ok().flatten());
        (top.ends_with("hooks") || !scripts.is_empty())
            .then(|| texts.flat_map(|text| written_by(&text)).collect::<Vec<_>>())
    });
    move |path: &Utf8Path| {
        let (rest, name) =
            (paths::below(path, top).unwrap_or_default(), path.file_name().unwrap_or_default());
        let is_state = |written: &Vec<String>| {
            is_in_state_folder(rest)
                || (is_named_as_state(name) && path.extension() != Some("md"))
                || written.iter().any(|target| target == name)
        };
        // A script with no ending, and a client's own file of hooks, may have any name.
        let is_setup = |text: String| {
            text.starts_with("#!")
                || serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}'))
                    .is_ok_and(|file| file["hooks"].is_object())
        };
        !rest.is_empty()
            && !has_script_ending(name)
            && (*written).as_ref().is_some_and(is_state)
            && !read_text(path).ok().flatten().is_some_and(is_setup)
    }
}
