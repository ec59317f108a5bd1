use super::Step::*;
use super::*;

#[test]
#[rustfmt::skip]
fn keys_and_tables_land_where_people_put_them() {
    check_round_trips(Format::Toml, &[
        ("", Set("k", "\"7 days\""), "k = \"7 days\"\n"),
        ("", Set("install>age", "7"), "[install]\nage = 7\n"),
        ("[pip]\na = 1\n", Set("k", "1"), "k = 1\n\n[pip]\na = 1\n"),
        ("# mine\n\n# mirror\n[[index]]\n", Set("k", "1"), "# mine\nk = 1\n\n# mirror\n[[index]]\n"),
        ("#:schema x\n[t]\n", Set("k", "1"), "#:schema x\nk = 1\n[t]\n"),
        ("a=1 # one\n\n[t]\n", Set("k.x", "2"), "a=1 # one\n\"k.x\"=2\n\n[t]\n"),
        ("[t]\n  a = 1", Set("t>k", "[1,\"b\"]"), "[t]\n  a = 1\n  k = [1, \"b\"]"),
        ("a = 1\n", Set("mcp>x", r#"{"env":{"K":"v"},"command":"c"}"#), "a = 1\n\n[mcp.x]\ncommand = \"c\"\n\n[mcp.x.env]\nK = \"v\"\n"),
        ("[mcp.a]\nc = 1\n# c = 2\n\n# z\n[z]\n", Set("mcp>b>c", "2"), "[mcp.a]\nc = 1\n# c = 2\n\n[mcp.b]\nc = 2\n\n# z\n[z]\n"),
        ("[t.sub]\na = 1\n", Set("t>k", "2"), "[t.sub]\na = 1\n\n[t]\nk = 2\n"),
        ("[t]\n[t.sub]\n", Set("t>k", "2"), "[t]\nk = 2\n[t.sub]\n"),
        ("a.x = 1\nb = 2\na.y = 3\nc = 4\n", Set("a>z", "5"), "a.x = 1\nb = 2\na.y = 3\na.z = 5\nc = 4\n"),
        ("t = { a.x = 1 }\n", Set("t>a>y", "{\"z\":2}"), "t = { a.x = 1, a.y = { z = 2 } }\n"),
        ("t = {}\n", Set("t>k", "1"), "t = { k = 1 }\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn values_are_replaced_and_removed_in_place() {
    check_round_trips(Format::Toml, &[
        ("# above\na = 0x10 # beside\nd = 1979-05-27\n", Set("a", "1.5"), "# above\na = 1.5 # beside\nd = 1979-05-27\n"),
        ("d = 1979-05-27T07:32:00Z\n", Set("d", "\"7 days\""), "d = \"7 days\"\n"),
        ("s = '''\nx\n'''\n", Set("s", "\"a\\nb\""), "s = \"a\\nb\"\n"),
        ("# t\n[t] # in\na = 1\n\n[u]\n\n[t.s]\n", Set("t", "{\"b\":2}"), "# t\n[t]\nb = 2\n\n[u]\n"),
        ("a = 1\n\n[t]\nb = 2\n", Set("t", "3"), "a = 1\nt = 3\n"),
        ("# header\na = 1 # beside\nb = 2\n", Remove("a"), "# header\n# beside\nb = 2\n"),
        ("[t]\na = 1\n", Remove("t>a"), "[t]\n"),
        ("a.x = 1\nb = 2\na.y = 3", Remove("a"), "b = 2"),
        ("t = { a.x = 1, b = 2, a.y = 3 }", Remove("t>a"), "t = { b = 2 }"),
    ]);
}

#[test]
#[rustfmt::skip]
fn lists_keep_their_form() {
    check_round_trips(Format::Toml, &[
        ("l = []\n", Append("l", "\"a\""), "l = [\"a\"]\n"),
        ("l = [\n    1, # one\n]\n", Append("l", "{\"a\":2}"), "l = [\n    1, # one\n    { a = 2 },\n]\n"),
        ("", Append("h>l", "{\"a\":1}"), "[[h.l]]\na = 1\n"),
        ("[[l]]\n[l.s]\n\n[z]\n", Append("l", "{\"a\":1}"), "[[l]]\n[l.s]\n\n[[l]]\na = 1\n\n[z]\n"),
        ("# one\n[[l]]\na = 1\n", Insert("l", 0, "{\"a\":0}"), "[[l]]\na = 0\n\n# one\n[[l]]\na = 1\n"),
        ("[[l]]\na = 1\n[[l.s]]\n\n[[l]]\n", Replace("l", 0, "{\"b\":2}"), "[[l]]\nb = 2\n\n[[l]]\n"),
        ("l = [1]\n", Drop("l", 0), "l = []\n"),
        ("a = 1\n\n[[l]]\n", Drop("l", 0), "a = 1\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_edits_and_bad_text_are_refused() {
    check_refusals(Format::Toml, &[
        ("", Set("a", "{\"b\":null}"), "null"),
        ("", Set("a", "9223372036854775808"), "too large"),
        ("[[l]]\n", Append("l", "1"), "must be maps"),
        ("[[l]]\n", Set("l>a", "1"), "`l` is not a map"),
    ]);
    check_unreadable(Format::Toml, &[
        ("a = 1\nb = canary\n", "line 2, column 5: invalid TOML"),
        ("canary = 1\ncanary = 2\n", "line 2, column 1: invalid TOML: duplicate key"),
        ("canary = 1\n[canary.x]\n", "line 2, column 2: invalid TOML"),
    ]);
}

#[test]
#[rustfmt::skip]
fn comments_occupy_an_empty_table() {
    check_vacancy(Format::Toml, &[
        ("[t]\n# about u\n[u]\n", "t", true),
        ("[t]\n# a = 1\n\n[u]\n", "t", false),
        ("[t] # c\n", "t", false),
        ("l = [ # c\n]\n", "l", false),
        ("\n", "", true),
    ]);
}
