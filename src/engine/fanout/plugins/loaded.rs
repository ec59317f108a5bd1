//! Finds the scripts of a plugin that a command may come to run, so that trust in the command covers them too.

use std::collections::{BTreeSet, HashSet};

use camino::Utf8Path;

use super::mentions::is_program;
use super::{Installed, text_of};
use crate::base::paths;

/// The stems of the files that are loaded by the name of their folder.
const FOLDER_MODULES: [&str; 3] = ["__init__", "__main__", "index"];
/// Words after which a script is named without its ending.
const LOADING: [&str; 5] = ["import", "from", "require", "require_relative", "-m"];

fn words<'t>(text: &'t str, signs: &'static str) -> impl Iterator<Item = &'t str> {
    text.split(move |c: char| !c.is_alphanumeric() && !signs.contains(c)).filter(|word| !word.is_empty())
}

/// The words of a text that may be names of files, and those that may be names of modules.
fn named(text: &str) -> [HashSet<&str>; 2] {
    // An import may go on over lines of one word each.
    let loads =
        |line: &&str| words(line, "-_").count() == 1 || words(line, "-_").any(|word| LOADING.contains(&word));
    [words(text, "-_.").collect(), text.lines().filter(loads).flat_map(|line| words(line, "-_")).collect()]
}

fn is_among(script: &Utf8Path, [files, modules]: &[HashSet<&str>; 2]) -> bool {
    let own = script.file_stem().filter(|stem| !FOLDER_MODULES.contains(stem));
    script.file_name().is_some_and(|name| name.split(' ').all(|word| files.contains(word)))
        || own.or(paths::parent(script).file_name()).is_some_and(|module| modules.contains(module))
}

impl Installed {
    /// The end of a sentence that names them, at any depth. It is empty if the command names all itself.
    pub(in crate::engine::fanout) fn loaded_by(&self, command: &str) -> String {
        let mut unseen: Vec<_> = self.files.iter().filter(|(name, _)| is_program(name)).collect();
        let (mut texts, mut loaded) = (vec![command.to_owned()], BTreeSet::new());
        while let Some(text) = texts.pop() {
            let named = named(&text);
            for (name, content) in unseen.extract_if(.., |(name, _)| is_among(name.as_ref(), &named)) {
                texts.extend(text_of(content));
                loaded.insert(name.as_str());
            }
        }
        let [own, _] = named(command);
        loaded.retain(|name| !own.contains(name.rsplit('/').next().unwrap_or(name)));
        if loaded.is_empty() {
            String::new()
        } else {
            format!(", which may load {}", Vec::from_iter(loaded).join(" "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_known_by_its_file_name_or_by_an_import() {
        for (text, script, expected) in [
            (r#". "$DIR/lib.sh""#, "hooks/lib.sh", true),
            ("from core.rules import (\n    engine,\n)", "core/rules/engine.py", true),
            ("from core.rules import x", "core/__init__.py", true),
            ("const a = require('./util')", "lib/util.js", true),
            ("# Run the test first", "tests/test.sh", false),
        ] {
            assert_eq!(is_among(script.into(), &named(text)), expected, "{text}");
        }
    }
}
