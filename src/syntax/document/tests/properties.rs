use fastrand::Rng;

use super::samples::{NAMES, Sampler};
use super::*;
use crate::syntax::document::block::{self, Comment};

const FORMATS: [Format; 4] = [Format::Json, Format::Toml, Format::Yaml, Format::Ini];
const SEEDS: u64 = 300;

fn samplers() -> impl Iterator<Item = Sampler> {
    let of_format = |format| (0..SEEDS).map(move |seed| Sampler { rng: Rng::with_seed(seed), format });
    FORMATS.into_iter().flat_map(of_format)
}

fn random_path(sampler: &mut Sampler) -> String {
    let names: Vec<_> = (0..sampler.rng.usize(1..=3)).map(|_| sampler.pick(&NAMES)).collect();
    names.join(">")
}

/// Whether the edit asks for something that the value or the format rules out.
fn is_unreasonable(error: &Error) -> bool {
    ["is not a map", "is not a list", "must be maps", "INI"]
        .iter()
        .any(|reason| error.message.contains(reason))
}

/// In an implied parent this needs a new header, which then stays.
fn turns_a_toml_table_into_a_value(document: &Document, step: Step) -> bool {
    let Step::Set(path, value) = step else {
        return false;
    };
    let is_table = |old: &Value| old.is_object() || old[0].is_object();
    document.format == Format::Toml
        && path.contains('>')
        && !json(value).is_object()
        && document.get(&key(path)).is_some_and(is_table)
}

#[test]
fn edits_succeed_and_releasing_them_restores_the_bytes() {
    let mut edits = 0;
    for mut sampler in samplers() {
        let original = sampler.document();
        let mut document = parse(sampler.format, &original);
        let mut undos = Vec::new();
        for _ in 0..3 {
            let (path, value) = (random_path(&mut sampler), sampler.value(2).to_string());
            let steps = [
                Step::Set(&path, &value),
                Step::Remove(&path),
                Step::Append(&path, &value),
                Step::Insert(&path, 0, &value),
            ];
            let step = steps[sampler.rng.usize(..steps.len())];
            if turns_a_toml_table_into_a_value(&document, step) {
                continue;
            }
            let undo = Undo::of(&document, step);
            let before = document.text().to_owned();
            match step.apply(&mut document) {
                Ok(()) => undos.extend(undo.filter(|_| document.text() != before)),
                Err(error) => assert!(is_unreasonable(&error), "{error}: {step:?} on {before:?}"),
            }
        }
        let edited = document.text().to_owned();
        assert_eq!(document.value(), parse(sampler.format, &edited).value());
        for undo in undos.iter().rev() {
            undo.apply(&mut document).unwrap();
        }
        assert_eq!(document.text(), original, "by way of {edited:?}");
        edits += undos.len();
    }
    assert!(edits > 4 * SEEDS as usize, "too few of the edits were possible");
}

#[test]
fn every_member_can_be_replaced_and_removed() {
    let mut lists = 0;
    for mut sampler in samplers() {
        let original = sampler.document();
        let mut document = parse(sampler.format, &original);
        for path in
            NAMES.iter().flat_map(|outer| [outer.to_string(), format!("{outer}>a"), format!("{outer}>d")])
        {
            let Some(members) = document.members(&key(&path)).map(<[Value]>::to_vec) else {
                continue;
            };
            lists += 1;
            for (left, member) in members.iter().enumerate().rev() {
                let index = sampler.rng.usize(..=left);
                let value = if member.is_object() { r#"{"k": [1]}"# } else { "1" };
                for step in [Step::Replace(&path, index, value), Step::Drop(&path, index)] {
                    step.apply(&mut document)
                        .unwrap_or_else(|error| panic!("{error}: {step:?} on {:?}", document.text()));
                }
            }
            assert_eq!(document.members(&key(&path)).unwrap_or_default().len(), 0);
        }
    }
    assert!(lists > SEEDS, "too few of the samples had lists");
}

#[test]
fn damaged_text_is_refused_or_edited_but_never_panics() {
    let marks = [
        "\n", "\r", " ", "\t", "é", "\u{a0}", "\u{feff}", "\0", "\"", "'", "\\", "#", ",", ":", "=", ".",
        "-", "- ", "? ", "[", "]", "{", "}", "&x ", "*x", "!t ", "|", "|+", "---", "...", "/*", "<<", "a",
    ];
    for mut sampler in samplers() {
        let mut text = sampler.document();
        for _ in 0..sampler.rng.usize(1..4) {
            let start = text.floor_char_boundary(sampler.rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + sampler.rng.usize(..3));
            text.replace_range(start..end, sampler.pick(&marks));
        }
        match block::set(&text, Comment::for_file_name("a"), "n", "x") {
            Ok(with_block) => assert_eq!(block::remove(&with_block, "n").unwrap(), text),
            Err(error) => assert!(text.ends_with('\r'), "{text:?}: {error}"),
        }
        let Ok(original) = Document::parse(sampler.format, &text) else {
            continue;
        };
        let (path, value) = (random_path(&mut sampler), sampler.value(1).to_string());
        for path in [&path, &path[..path.find('>').unwrap_or(path.len())]] {
            for step in [
                Step::Set(path, &value),
                Step::Remove(path),
                Step::Insert(path, 1, &value),
                Step::Replace(path, 0, &value),
                Step::Drop(path, 0),
            ] {
                let mut document = original.clone();
                let undo = Undo::of(&document, step);
                if step.apply(&mut document).is_err() {
                    assert_eq!(document.text(), text);
                } else if let Some(undo) = undo {
                    undo.apply(&mut document).ok();
                }
                assert_eq!(document.value(), parse(sampler.format, document.text()).value());
            }
        }
    }
}
