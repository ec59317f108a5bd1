use std::sync::Arc;

use kdl::{KdlDocument, KdlNode};
use serde_json::{Value, json};

use super::node::Node;
use super::{builtin, decode};
use crate::base::diagnostic::{Diagnostic, SourceText};

fn read(text: &str) -> Result<Vec<Node>, Vec<Diagnostic>> {
    let file = Arc::new(SourceText::new("a.kdl", "a.kdl", text));
    let mut problems = Vec::new();
    decode::read_text(&file, &mut problems).filter(|_| problems.is_empty()).ok_or(problems)
}

#[test]
fn the_build_reads_built_in_files_as_a_run_would() {
    fn outline(node: &Node) -> Value {
        let entries = node.args.iter().chain(&node.props);
        let entries: Vec<_> = entries.map(|entry| (&entry.name, &entry.value, &entry.origin.span)).collect();
        json!([
            node.name,
            node.origin.span,
            node.end,
            entries,
            Value::from_iter(node.children.iter().map(outline))
        ])
    }
    assert!(builtin::FILES.iter().any(|file| file.path.starts_with("modules/")));
    for file in builtin::FILES {
        let both = [file.nodes(), read(&file.source().text).expect(file.path)];
        let [built, parsed] = both.map(|nodes| Value::from_iter(nodes.iter().map(outline)));
        assert_eq!(built, parsed, "{}", file.path);
    }
}

#[test]
fn a_node_at_a_time_reads_as_the_whole_document() {
    fn ours(node: &Node) -> Value {
        let children = Value::from_iter(node.children.iter().map(ours));
        json!([node.name, node.origin.span.start, node.args.len() + node.props.len(), children])
    }
    fn theirs(node: &KdlNode) -> Value {
        let children = Value::from_iter(node.iter_children().map(theirs));
        json!([node.name().value(), node.name().span().offset(), node.entries().len(), children])
    }
    const SAMPLES: [&str; 4] = [
        "a \"x\\n\\\"\" 10 k=#true { b; c-d k=\"é\" } // note\ne \\\n  #\"r\"#\n",
        "a t=#\"\"\"\n  one\n\n   two\n  \"\"\"# 0\nb",
        "\u{feff}a {\r\n\tb 1 { c }\r\n}\r\nd \\ // why\r\n 1; e",
        "/- a {\n b\n}\n/-\nc\n(t)d /- 1 /* x\n */ 2 /-{ e }\nf",
    ];
    const PIECES: [&str; 26] = [
        " ", "\t", "\n", "\r", "\\", "\\\n", "\"", "#", "{", "}", ";", "/", "//", "/-", "/*", "=", "-", ".",
        "0", "a", "true", "(", "’", "\u{85}", "\u{202e}", "",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut valid, mut differences) = (0, Vec::new());
    for sample in SAMPLES.iter().flat_map(|sample| [sample; 500]) {
        let mut text = (*sample).to_owned();
        for _ in 0..random.usize(0..3) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.ceil_char_boundary(start + random.usize(..2));
            text.replace_range(start..end, PIECES[random.usize(..PIECES.len())]);
        }
        let whole =
            KdlDocument::parse_v2(&text).ok().map(|whole| Value::from_iter(whole.nodes().iter().map(theirs)));
        valid += usize::from(whole.is_some());
        let split = read(&text).ok().map(|nodes| Value::from_iter(nodes.iter().map(ours)));
        // Against KDL's grammar, the whole-document parser lets a node follow `/- a {}` on its line.
        let is_its_leniency = split.is_none() && text.starts_with("/- a {") && !text.contains("\n}\n");
        if split != whole && !is_its_leniency {
            differences.push((text, whole.is_some()));
        }
    }
    assert_eq!(differences, []);
    assert!(valid > 500, "only {valid} were valid");
}

/// A test's thread has a stack of 2 MiB, which a parser that recursed on errors would overflow.
#[test]
fn a_typo_before_much_text_is_one_error_on_its_line() {
    let many = "file \"~/a\" text=\"b\"\r\n".repeat(2000);
    for (text, line) in [
        (format!("a\r\nfile \"x\"\"y\"\r\n{many}"), 2),
        (format!("when {{\r\nb\r\nfile \"x\"\"y\"\r\n{many}}}"), 3),
        (format!("a {}", ")".repeat(20_000)), 1),
    ] {
        let problems = read(&text).expect_err("a typo");
        assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.labels[0].0.line())), [line]);
    }
}

#[test]
fn invalid_kdl_is_refused_with_its_cause() {
    for (text, cause) in [
        ("a \"\"\" \n  b\n  \"\"\"", "an opening \"\"\" must end its line"),
        ("a b=true", "a bare `true` is not KDL 2"),
        ("a C:\\Users", "a \\ outside quotes must end its line"),
        ("a\n/-\n", "this /- has nothing to comment out"),
    ] {
        assert_eq!(read(text).expect_err(text)[0].message, cause);
    }
}
