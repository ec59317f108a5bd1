use super::Step::*;
use super::*;

#[test]
#[rustfmt::skip]
fn edits_follow_the_style_around_them() {
    check_round_trips(Format::Yaml, &[
        ("", Set("a>l", r#"[1,{"x":1,"z":[]}]"#), "a:\n  l:\n    - 1\n    - x: 1\n      z: []\n"),
        ("# only a comment", Set("k", "1"), "# only a comment\nk: 1"),
        ("---\n# c\n...\n", Set("k", "1"), "---\n# c\nk: 1\n...\n"),
        ("a:\n    b: 1\n    # c: 2\n\n# end\n", Set("k>x", "1"), "a:\n    b: 1\n    # c: 2\nk:\n    x: 1\n\n# end\n"),
        ("a: # soon\nb: 1\n", Set("a>k", "1"), "a: # soon\n  k: 1\nb: 1\n"),
        ("a: {x: 1}\n", Set("a>k", "\"a,b\""), "a: {x: 1, k: \"a,b\"}\n"),
        ("{}\n", Set("k", "1"), "{ k: 1 }\n"),
        ("s: |\n  text\n\n# end\n", Set("k", "1"), "s: |\n  text\nk: 1\n\n# end\n"),
        ("s: |+\n  text\n\n", Set("k", "1"), "s: |+\n  text\n\nk: 1\n"),
        ("s: |\n  text", Set("k", "1"), "s: |\n  text\nk: 1"),
        ("a:   'x'  # c\n", Set("a", "2"), "a:   2  # c\n"),
        ("a: >-\n  x\n  y\nb: 1\n", Set("a", "{\"k\":1}"), "a:\n  k: 1\nb: 1\n"),
        ("a:\n  # in\n  - 1\nb:\n", Set("a", "0"), "a: 0\nb:\n"),
        ("a: [1]\nb:\n", Set("a", "[2,3]"), "a: [2, 3]\nb:\n"),
        ("a:\nb: 1\n", Set("a", "1"), "a: 1\nb: 1\n"),
        ("# above\na: \"1\" # beside\nb: 2\n", Remove("a"), "# above\n# beside\nb: 2\n"),
        ("a:\n  b: 1\n", Remove("a>b"), "a:\n"),
        ("l:\n- a # one\nk: 1\n", Append("l", r#"{"x":[1]}"#), "l:\n- a # one\n- x:\n  - 1\nk: 1\n"),
        ("l:\n", Append("l", "1"), "l:\n  - 1\n"),
        ("l: [//a, /*b]\n", Insert("l", 1, "1"), "l: [//a, 1, /*b]\n"),
        ("l:\n  -\n  - b\n", Insert("l", 0, "1"), "l:\n  - 1\n  -\n  - b\n"),
        ("l:\n  - a: 1\n    b: 2\n  - c\n", Replace("l", 0, "1"), "l:\n  - 1\n  - c\n"),
        ("l:\n  - a: 1\n    b: 2\n  - c\n", Drop("l", 0), "l:\n  - c\n"),
        ("a: &x\n  k: 1\nb:\n  <<: *x\n", Set("b>j", "2"), "a: &x\n  k: 1\nb:\n  <<: *x\n  j: 2\n"),
        ("a: &x 1\nb: *x\n", Set("b", "2"), "a: &x 1\nb: 2\n"),
    ]);
}

#[test]
fn strings_that_some_reader_would_mistake_are_quoted() {
    for text in [
        "no",
        "On",
        "null",
        "~",
        "",
        "1.10",
        "0x1",
        "1:30",
        "2026-01-01",
        ".inf",
        "*.ts",
        "a: b",
        "a #b",
        " a",
        "a\nb",
        "- a",
        "@a",
        "<<",
    ] {
        let mut document = parse(Format::Yaml, "");
        document.set(&key("k"), &text.into()).unwrap();
        assert_eq!(document.text(), format!("k: {}\n", Value::from(text)));
    }
}

#[test]
fn scalars_read_by_the_core_schema() {
    let text = "a: [no, True, ~, 0x10, 007, +.5, 1e3, '1', !!str 2, 1_0, 123456789012345678901234567890]\nb: &b {x: 1, y: 1}\nc: {y: 2, <<: *b}\n";
    let expected = r#"{"a":["no",true,null,16,7,0.5,1000,"1","2","1_0",123456789012345678901234567890],"b":{"x":1,"y":1},"c":{"x":1,"y":2}}"#;
    assert_eq!(crate::syntax::document::value::canonical(parse(Format::Yaml, text).value()), expected);
}

#[test]
#[rustfmt::skip]
fn bad_edits_and_bad_text_are_refused() {
    let shared = "a: &x\n  k: [1]\nb: *x\nc:\n  <<: *x\n";
    check_refusals(Format::Yaml, &[
        (shared, Set("a>k", "2"), "anchor"),
        (shared, Remove("a"), "anchor"),
        (shared, Set("b>j", "2"), "`b` is an alias"),
        (shared, Drop("c>k", 0), "`c.k` comes from an alias"),
        ("a: 1\n", Set("a>b", "2"), "`a` is not a map"),
    ]);
    check_unreadable(Format::Yaml, &[
        ("a: 1\nb: \"canary\n", "line 2, column 4: invalid YAML"),
        ("canary: 1\ncanary: 2\n", "line 2, column 1: this key is set more than once"),
        ("a: 1\n---\nb: 2\n", "line 2, column 1: a second YAML document"),
        ("- canary\n", "line 1, column 1: the top level is not a map"),
        ("a: &x [*x]\n", "line 1, column 8: this alias is inside its own anchor"),
    ]);
}

#[test]
#[rustfmt::skip]
fn comments_occupy_an_empty_value() {
    check_vacancy(Format::Yaml, &[
        ("a:\n# about b\nb: 1\n", "a", true),
        ("a:\n  # k: 1\nb: 1\n", "a", false),
        ("a: []\n", "a", true),
        ("---\n", "", true),
        ("# c\n", "", false),
    ]);
}
