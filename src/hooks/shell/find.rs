//! What `find` would find, as patterns in which `**` stands for any depth.

use super::{Word, listed};

/// Stands for files that a test other than their name picks, such as empty folders.
const SOME_FILES: &str = "${__found}";

pub(super) fn found(args: &[Word]) -> Vec<Word> {
    let args = &args[args.iter().take_while(|arg| listed("-H -L -P -E", &arg.text)).count()..];
    let (roots, tests) =
        args.split_at(args.iter().take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).count());
    let text = |at: usize| tests.get(at).map_or("", |word| word.text.as_str());
    let is_wanted = |at: &usize| {
        let is_negated = *at > 0 && listed("! -not", text(at - 1));
        let is_left_out = text(at + 2) == "-prune" && text(at + 3) == "-o";
        listed("-name -iname -path -ipath", text(*at)) && !is_negated && !is_left_out
    };
    let has = |test: &str, value: &str| (0..tests.len()).any(|at| text(at) == test && text(at + 1) == value);
    let mut names: Vec<&str> = (0..tests.len()).filter(is_wanted).map(|at| text(at + 1)).take(16).collect();
    if names.is_empty() {
        if has("-type", "l")
            || tests.iter().any(|test| listed("-empty -xtype -regex -iregex -inum", &test.text))
        {
            return vec![Word::literal(SOME_FILES)];
        }
        names.push("*");
    }
    let depth = if has("-maxdepth", "1") && names != ["*"] { "" } else { "**/" };
    let here = [Word::literal(".")];
    let roots = if roots.is_empty() { &here } else { roots };
    let below = |root: &Word, name: &str| {
        root.with_text(format!(
            "{}/{depth}{}",
            root.text,
            name.trim_start_matches("./").trim_start_matches("*/")
        ))
    };
    roots.iter().take(16).flat_map(|root| names.iter().map(move |name| below(root, name))).collect()
}
