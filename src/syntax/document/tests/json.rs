use super::Step::*;
use super::*;

#[test]
#[rustfmt::skip]
fn edits_touch_only_their_own_bytes() {
    check_round_trips(Format::Json, &[
        ("{}\n", Set("a>b", "[1]"), "{\n  \"a\": {\n    \"b\": [\n      1\n    ]\n  }\n}\n"),
        (r#"{ /* why */ "z":1, "a":2, }"#, Set("k", "3"), r#"{ /* why */ "z":1, "a":2, "k":3, }"#),
        (r#"{"a":1}"#, Set("k", r#"{"x":[1,2]}"#), r#"{"a":1,"k":{"x":[1,2]}}"#),
        ("{\n\t\"a\": 1 // one\n}", Set("k>x", "2"), "{\n\t\"a\": 1, // one\n\t\"k\": {\n\t\t\"x\": 2\n\t}\n}"),
        ("{\n    \"a\": 1,\n    // \"b\": 2,\n}\n", Set("k", "2"), "{\n    \"a\": 1,\n    \"k\": 2,\n    // \"b\": 2,\n}\n"),
        ("{\n  \"a\": { \"x\": 1 }\n}\n", Set("a>y", "2"), "{\n  \"a\": { \"x\": 1, \"y\": 2 }\n}\n"),
        ("{\n  // soon\n}\n", Set("k", "1"), "{\n  // soon\n  \"k\": 1\n}\n"),
        ("{\n  \"a\": 1,\r\n  \"b\": 2\r\n}\n", Set("k", "3"), "{\n  \"a\": 1,\r\n  \"b\": 2,\r\n  \"k\": 3\r\n}\n"),
        ("{\"a\": 1.50 /* c */, \"n\": 123456789012345678901234567890}", Set("a", "\"x\\n\""), "{\"a\": \"x\\n\" /* c */, \"n\": 123456789012345678901234567890}"),
        ("{\n  \"a\": [ /* c */ 1 ]\n}", Set("a", "[2,3]"), "{\n  \"a\": [2, 3]\n}"),
        ("{\"a\": 1, \"a\": 2}", Set("k", "3"), "{\"a\": 1, \"a\": 2, \"k\": 3}"),
        ("{\n  // above\n  \"a\": 1, // beside\n  \"b\": 2\n}", Remove("a"), "{\n  // above\n  // beside\n  \"b\": 2\n}"),
        ("{\n  \"a\": 1, // beside\n  \"b\": 2\n}", Remove("b"), "{\n  \"a\": 1 // beside\n}"),
        (r#"{ "a": 1, "b": 2 }"#, Remove("a"), r#"{ "b": 2 }"#),
        (r#"{ "a": 1 }"#, Remove("a>b"), r#"{ "a": 1 }"#),
        ("{\n  \"l\": []\n}", Append("l", "1"), "{\n  \"l\": [\n    1\n  ]\n}"),
        (r#"{"l": [1, 2]}"#, Insert("l", 0, "0"), r#"{"l": [0, 1, 2]}"#),
        ("{\"l\": [\n  // one\n  1\n]}", Insert("l", 0, "0"), "{\"l\": [\n  0,\n  // one\n  1\n]}"),
        ("{\"l\": [\n  1, // one\n  2\n]}", Replace("l", 0, r#"{"x":1}"#), "{\"l\": [\n  {\n    \"x\": 1\n  }, // one\n  2\n]}"),
        ("{\"l\": [\n  1\n]}", Drop("l", 0), "{\"l\": []}"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_file_without_a_value_gains_one() {
    check_edits(Format::Json, &[
        ("", Set("a", "1"), "{\n  \"a\": 1\n}\n"),
        ("// mine\n", Set("a", "1"), "// mine\n{\n  \"a\": 1\n}\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_edits_and_bad_text_are_refused() {
    check_refusals(Format::Json, &[
        (r#"{"a": 1}"#, Set("a>b", "1"), "`a` is not a map"),
        (r#"{"a": null}"#, Set("a>b", "1"), "`a` is not a map"),
        (r#"{"a": {}}"#, Append("a", "1"), "`a` is not a list"),
        (r#"{"a": []}"#, Drop("a", 0), "`a` has no member 1"),
        ("{}", Set("", "1"), "needs a key"),
        ("{\"a\": {},\n \"a\": {}}", Set("a>b", "1"), "line 2, column 2: `a` is set more than once"),
    ]);
    check_unreadable(Format::Json, &[
        ("{\"a\":\n  {\"canary\":", "line 2, column 13: invalid JSON"),
        ("{\"é\": canary}", "line 1, column 7: invalid JSON"),
        ("{'a': 1}", "line 1, column 2: invalid JSON"),
        ("{\"a\": 1 \"b\": 2}", "line 1, column 8: invalid JSON"),
        ("\n[]", "line 2, column 1: the top level is not a map"),
    ]);
}

#[test]
#[rustfmt::skip]
fn comments_occupy_an_empty_value() {
    check_vacancy(Format::Json, &[
        ("{\"a\": {\n}} // c", "a", true),
        ("{\"a\": [/**/]}", "a", false),
        ("{\"a\": null}", "a", false),
        ("{}", "a", false),
        ("\u{feff}{\n}\n", "", true),
        ("// c\n{}", "", false),
    ]);
}
