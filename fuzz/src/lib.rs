//! What must hold for any text. The readers are compiled in from the product's own files, which keeps
//! them private there and the instrumented build small.

// The product uses the rest of these modules.
#![allow(dead_code, unused_imports)]

#[path = "../../src/base"]
mod base {
    pub mod codes;
    pub mod diagnostic;
    pub mod digest;
    pub mod limits;
}
#[path = "../../src/syntax/mod.rs"]
mod syntax;

use base::diagnostic::SourceText;
use syntax::document::{Document, Format, block};
use syntax::kdl::{self, MANY, Spec, Type};
use syntax::markdown::frontmatter;

/// Decoding ends, and every span that it gives lies in the text.
pub fn manifest(text: &str) {
    const SPECS: &[Spec] = &[
        Spec::new("a", "")
            .args(1, 2)
            .props(&[("b", Type::Flag), ("c", Type::Text)])
            .requires(&[&["c"]])
            .resource(),
        Spec::new("n", "").args(0, MANY).arg_type(Type::Any).free_children(),
    ];
    let mut problems = Vec::new();
    let file = SourceText::new("m", "m", text);
    let nodes = kdl::parse(file, SPECS, &mut problems);
    assert!(nodes.iter().all(|node| node.written().contains(|c: char| !c.is_whitespace())));
    for (origin, _) in problems.iter().flat_map(|problem| &problem.labels) {
        assert!(text.get(origin.span.clone()).is_some());
    }
}

/// What is read leniently is written as strict YAML, and reads back the same.
pub fn frontmatter(text: &str) {
    let Ok(read) = frontmatter::parse(&format!("---\n{text}\n---\nBody\n")) else { return };
    let Some(description) = read.text("description") else { return };
    let line = format!("description: {}\n", frontmatter::scalar(description));
    let strict = Document::parse(Format::Yaml, &line).expect("strict YAML");
    assert_eq!(strict.value()["description"], description);
}

/// An edit is refused, or reads back and can be taken out again.
pub fn editors(text: &str) {
    let (file, value) = text.split_once('\u{1}').unwrap_or((text, "v"));
    for format in [Format::Ini, Format::Json, Format::Toml, Format::Yaml] {
        let Ok(original) = Document::parse(format, file) else { continue };
        let key = ["fuzzed".to_owned()];
        let (mut document, value) = (original.clone(), value.into());
        if original.get(&key).is_some() || document.set(&key, &value).is_err() {
            continue;
        }
        let again = Document::parse(format, document.text()).expect("an edit parses");
        assert_eq!(again.get(&key), format.as_stored(&key, &value).ok().as_ref());
        if document.remove(&key).is_ok() {
            assert_eq!(document.value(), original.value());
        }
    }
    if let (Ok(None), Ok(marked)) =
        (block::get(file, "b"), block::set(file, block::Comment::for_file_name("rc"), "b", value))
    {
        assert!(block::get(&marked, "b").expect("markers balance").is_some());
        assert_eq!(block::remove(&marked, "b").expect("markers balance"), file);
    }
}
