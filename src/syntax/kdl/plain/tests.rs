use std::sync::Arc;

use serde_json::{Value, json};

use super::read;
use crate::base::diagnostic::SourceText;
use crate::syntax::kdl::decode;
use crate::syntax::kdl::node::Node;

fn outline(nodes: &[Node]) -> Value {
    let one = |node: &Node| {
        let entries = node.args.iter().chain(&node.props);
        let entries: Vec<_> = entries.map(|entry| (&entry.name, &entry.value, &entry.origin.span)).collect();
        json!([node.name, node.origin.span, node.end, entries, outline(&node.children)])
    };
    nodes.iter().map(one).collect()
}

/// Whether `text` is plain. If so, the KDL parser must read the same from it.
fn is_plain(text: &str) -> bool {
    let file = Arc::new(SourceText { path: "a.kdl".into(), name: "a.kdl".into(), text: text.into() });
    let Some(nodes) = read(&file) else { return false };
    let parsed = decode::read_any(&file, &mut Vec::new());
    assert_eq!(Some(outline(&nodes)), parsed.as_deref().map(outline), "{text}");
    true
}

#[test]
fn the_files_that_ship_are_plain() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["manifest.kdl", "modules", "clients"].map(|top| walkdir::WalkDir::new(root.join(top)));
    for path in files.into_iter().flatten().map(|entry| entry.expect("readable").into_path()) {
        if path.extension().is_some_and(|ending| ending == "kdl")
            && !path.starts_with(root.join("clients/headless"))
        {
            let text = std::fs::read_to_string(&path).expect("readable").replace('\r', "");
            assert!(is_plain(&text), "{}", path.display());
        }
    }
}

#[test]
fn what_is_plain_reads_as_the_kdl_parser_reads_it() {
    const SAMPLES: [&str; 3] = [
        "a \"x\\n\\\"\" 10 k=#true { b; c-d k=\"é\" } // note\ne \\\n  #\"r\"#\n",
        "a t=#\"\"\"\n  one\n\n   two\n  \"\"\"# 0\n",
        "a {\n\tb 1 { c }\n}\nd",
    ];
    const PIECES: [&str; 30] = [
        " ", "\t", "\n", "\r", "\\", "\\\n", "\"", "#", "{", "}", ";", "/", "//", "/-", "/*", "=", "-", ".",
        "0", "7", "a", "s", "u", "true", "nan", "(", "’", "\u{85}", "\u{202e}", "",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut plain = 0;
    for sample in SAMPLES.iter().inspect(|sample| assert!(is_plain(sample))).flat_map(|sample| [sample; 1500])
    {
        let mut text = (*sample).to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.ceil_char_boundary(start + random.usize(..2));
            text.replace_range(start..end, PIECES[random.usize(..PIECES.len())]);
        }
        plain += usize::from(is_plain(&text));
    }
    assert!(plain > 300, "only {plain} were compared");
}
