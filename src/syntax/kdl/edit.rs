//! Edits a manifest by splicing its text, so that comments and layout stay.

use kdl::KdlValue;

use super::node::Node;
use crate::syntax::document::Value;

/// Text as a quoted KDL string.
pub(crate) fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        '\t' => "\\t".to_owned(),
        // KDL forbids these in a string, or takes them for a line break.
        '\u{2028}'
        | '\u{2029}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}' => c.escape_unicode().to_string(),
        c if c.is_control() => c.escape_unicode().to_string(),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A value as the last entry of `set`, `default` or `add`: an argument, or else `json=`.
pub(crate) fn value(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Bool(flag) => KdlValue::Bool(*flag).to_string(),
        Value::Null => KdlValue::Null.to_string(),
        Value::Number(number) if number.is_i64() => number.to_string(),
        _ => {
            let json = value.to_string();
            let is_plain =
                !json.contains("\"#") && !json.starts_with("\"\"") && quote(&json) == format!("{json:?}");
            format!("json={}", if is_plain { format!("#\"{json}\"#") } else { quote(&json) })
        }
    }
}

/// `text` with `lines` at its end, in its own line endings.
pub(crate) fn append(text: &str, lines: &str) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    lines.lines().fold([text, gap].concat(), |text, line| text + line + newline)
}

/// `text` without `node`, which was parsed from it. Its line goes too, unless something else is on it.
pub(crate) fn remove(text: &str, node: &Node) -> String {
    let (before, after) =
        (&text[..node.origin.span.start], &text[node.origin.span.start + node.written().len()..]);
    let after = after.trim_start_matches([' ', '\t']);
    let after = after.strip_prefix(';').map_or(after, |rest| rest.trim_start_matches([' ', '\t']));
    let line_start = before.trim_end_matches([' ', '\t']);
    match after.strip_prefix("\r\n").or(after.strip_prefix('\n')) {
        Some(next_line) if line_start.is_empty() || line_start.ends_with('\n') => {
            [line_start, next_line].concat()
        }
        Some(_) => [line_start, after].concat(),
        None => [before, after].concat(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::diagnostic::SourceText;
    use crate::syntax::kdl::decode::parse;
    use crate::syntax::kdl::spec::{MANY, Spec, Type};

    fn nodes(text: &str) -> Vec<Node> {
        const SPEC: Spec = Spec::new("n", "")
            .args(0, MANY)
            .arg_type(Type::Any)
            .props(&[("json", Type::Text)])
            .free_children();
        let mut problems = Vec::new();
        let nodes = parse(SourceText::new("m", "m", text), &[SPEC], &mut problems);
        assert!(problems.is_empty(), "{text}: {problems:?}");
        nodes
    }

    #[test]
    fn values_read_back() {
        let awkward = "a\"b\\c\r\n\u{0}\u{202e}\u{85}\"#é";
        for wanted in [
            json!(awkward),
            json!(true),
            json!(null),
            json!(-3),
            json!(1.5),
            json!([awkward]),
            json!({"a": ["b"]}),
        ] {
            let node = nodes(&format!("n {}", value(&wanted))).remove(0);
            let read =
                node.text("json").map_or_else(|| node.args[0].value.clone(), |json| json.parse().unwrap());
            assert_eq!(read, wanted);
        }
    }

    #[test]
    fn removing_keeps_comments_and_neighbours() {
        let table = [
            ("n 1\r\n  n 2\r\nn 3", "n 1\r\nn 3"),
            ("// why\nn 1\nn 2 {\n  x\n}\n// end\n", "// why\nn 1\n// end\n"),
            ("n 1\nn 2 // why\n", "n 1\n// why\n"),
            ("n 1; n 2; n 3\n", "n 1; n 3\n"),
            ("n 1\nn 2", "n 1\n"),
        ];
        for (text, expected) in table {
            assert_eq!(remove(text, &nodes(text)[1]), expected);
        }
        assert_eq!(append("n 1\r\nn 2", "n 3"), "n 1\r\nn 2\r\nn 3\r\n");
    }
}
