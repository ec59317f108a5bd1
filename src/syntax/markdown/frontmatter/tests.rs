use super::*;

fn read(yaml: &str) -> Frontmatter {
    parse(&format!("---\n{yaml}\n---\nBody\n")).expect("within the limits")
}

#[test]
fn text_is_read_as_people_mean_it() {
    let cases = [
        ("description: Lint first: then test", "Lint first: then test", false),
        ("description: Fixes issue #4 quickly", "Fixes issue #4 quickly", false),
        ("description: \"Lint: all\" # why", "Lint: all", true),
        ("description: \"Quoted\" at the start", "\"Quoted\" at the start", false),
        ("description: 'It''s fine'", "It's fine", true),
        ("description: >\n  Folded\n  text", "Folded text", true),
        ("description: |\n  # One\n\n  two: 2", "# One\n\ntwo: 2", true),
        ("description: Wrapped\n  plainly", "Wrapped plainly", true),
        ("description: 1.10", "1.10", false),
        (r"description: Examples:\nuser: hi", r"Examples:\nuser: hi", false),
        ("argument-hint: [env]", "[env]", false),
        ("argument-hint: [env] [tag]", "[env] [tag]", false),
        ("model: sonnet # cheap", "sonnet", true),
        ("name: first\nname: last", "last", false),
    ];
    for (yaml, expected, strict) in cases {
        let found = read(yaml);
        assert_eq!(found.text(&found.fields[0].key), Some(expected), "{yaml}");
        assert_eq!(found.strict, strict, "{yaml}");
    }
}

#[test]
fn lists_are_read_in_every_spelling() {
    let cases: [(&str, &[&str]); 7] = [
        ("k: *.rs, {a,b}/*.md", &["*.rs", "{a,b}/*.md"]),
        ("k:\n  - **/*.rs\n  - \"src/**\" # all", &["**/*.rs", "src/**"]),
        ("k:\n- a\n# between\n- b", &["a", "b"]),
        ("k: [**/*.ts, \"x\"]", &["**/*.ts", "x"]),
        ("k: Read, Bash(a, b)", &["Read", "Bash(a, b)"]),
        ("k: \"a\", \"b\"", &["a", "b"]),
        ("k: []", &[]),
    ];
    for (yaml, expected) in cases {
        assert_eq!(read(yaml).list("k").expect(yaml), expected, "{yaml}");
    }
}

#[test]
fn a_description_runs_on_until_a_known_key() {
    let found = read("description: Use it. <example>\nContext: a\nuser: b\n</example>\ntools: Read");
    assert_eq!(found.text("description"), Some("Use it. <example>\nContext: a\nuser: b\n</example>"));
    assert_eq!(found.list("tools"), Some(vec!["Read".to_owned()]));
    assert_eq!(read("description: Short\npersonas: x").fields.len(), 2);
}

#[test]
fn the_way_a_file_was_saved_changes_no_value() {
    let text = "\u{feff}---\r\nname: a\r\ndescription: >\r\n  b\r\n  c\r\n--- \r\nBody";
    let found = parse(text).expect("small");
    assert_eq!((found.text("name"), found.text("description")), (Some("a"), Some("b c")));
    assert_eq!(&text[found.body..], "Body");
    assert!(!found.strict, "Codex rejects a BOM");
}

#[test]
fn without_both_fences_everything_is_body() {
    for text in ["", "Body", "---\nname: a\n", "\n---\nname: a\n---\n"] {
        let found = parse(text).expect("small");
        assert_eq!((found.fields.len(), found.body), (0, 0), "{text:?}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let refusal = |yaml: String| parse(&format!("---\n{yaml}---\n")).err();
    assert_eq!(refusal(format!("a: {}\n", "x".repeat(MAX_BYTES))), Some(TooLarge::Bytes));
    assert_eq!(refusal("a: b\n".repeat(MAX_FIELDS + 1)), Some(TooLarge::Fields));
    assert_eq!(refusal(format!("a: {}\n", "[".repeat(50_000))), None);
}

#[test]
fn whatever_is_read_is_written_as_yaml_with_the_same_description() {
    let pieces = [
        "a",
        "é",
        " ",
        ": ",
        " #",
        "\"",
        "'",
        "[",
        "]",
        "{",
        "*",
        "&",
        "!",
        "|",
        ">",
        "\\",
        "\t",
        "\n",
        "\n  ",
        "\r\n",
        "- ",
        "\u{85}",
        "\0",
        "no",
        "1",
        "%",
        "@",
        "\ntools: ",
        "\nuser: ",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let noise: String = (0..random.usize(1..8)).filter_map(|_| random.choice(pieces)).collect();
        let text = format!("---\ndescription: {noise}\n---\n");
        let found = parse(&text).expect("small");
        let yaml: String = found.fields.iter().map(|field| field.to_yaml(&text)).collect();
        let strict: serde_json::Value =
            serde_saphyr::from_str(&yaml).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let description = strict["description"].as_str().unwrap_or_default().trim();
        assert_eq!(description, found.text("description").unwrap_or_default(), "{text:?}");
    }
}

#[test]
fn broken_metadata_is_mended_as_a_map() {
    let text = "---\nmetadata:\n  source: here\n  version: \"1.0\". Not for that.\n---\n";
    let head = parse(text).unwrap();
    assert!(!head.strict);
    assert_eq!(
        head.fields[0].to_yaml(text),
        "metadata: {\"source\":\"here\",\"version\":\"\\\"1.0\\\". Not for that.\"}\n"
    );
}
