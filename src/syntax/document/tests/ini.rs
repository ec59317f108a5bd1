use std::process::Command;

use super::Step::*;
use super::*;

#[test]
#[rustfmt::skip]
fn npmrc() {
    check_round_trips(Format::Ini, &[
        ("", Set("min-release-age", "7"), "min-release-age=7\n"),
        ("//host/:_authToken=abc==", Set("k", "true"), "//host/:_authToken=abc==\nk=true"),
        ("; mine\na = 1\n[s]\nb=2\n", Set("k", "1"), "; mine\na = 1\nk = 1\n[s]\nb=2\n"),
        ("[s]\nb=2\n", Set("k", "1"), "k=1\n\n[s]\nb=2\n"),
        ("a=1 ; why\n", Set("a", "2"), "a=2 ; why\n"),
        ("a=1\nb=2\na=3\n", Set("a", "4"), "a=4\nb=2\n"),
        ("", Set("k", r#""a\nb=c;d""#), "k=\"a\\nb=c;d\"\n"),
        ("a=1\n", Append("l", "\"x\""), "a=1\nl[]=x\n"),
        ("l[]=x\na=1\n", Append("l", "2"), "l[]=x\nl[]=2\na=1\n"),
        ("l[]=x\n", Set("l", "2"), "l=2\n"),
        ("l[]=x\na=1\n", Drop("l", 0), "a=1\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn pip_conf() {
    check_round_trips(Format::Ini, &[
        ("", Set("global>k", "\"P7D\""), "[global]\nk = P7D\n"),
        ("[global]\nurl: https://a/#b\n\n[install]\n", Set("global>k", "1"), "[global]\nurl: https://a/#b\nk: 1\n\n[install]\n"),
        ("[global]\nl =\n  a\n  b\n", Set("global>k", "1"), "[global]\nl =\n  a\n  b\nk = 1\n"),
        ("[global]\nl =\n  a\nk = 1\n", Append("global>l", "\"b\""), "[global]\nl =\n  a\n  b\nk = 1\n"),
        ("[global]\nl = a\n", Append("global>l", "\"b\""), "[global]\nl = a\n    b\n"),
        ("[global]\nl = a\n", Insert("global>l", 0, "\"b\""), "[global]\nl = b\n    a\n"),
        ("[global]\nl = a\n", Set("global>l", "[1,2]"), "[global]\nl =\n    1\n    2\n"),
        ("[global]\nTimeout = 1\n", Set("global>timeout", "2"), "[global]\nTimeout = 2\n"),
    ]);
}

#[test]
#[rustfmt::skip]
fn gitconfig() {
    check_round_trips(Format::Ini, &[
        ("", Set("user>name", "\"A B\""), "[user]\n\tname = A B\n"),
        ("[User]\n  name = a\n", Set("delta>k", "\"#f00\""), "[User]\n  name = a\n\n[delta]\n  k = \"#f00\"\n"),
        ("[User]\n\tname = a\n", Set("user>email", "\"b\""), "[User]\n\tname = a\n\temail = b\n"),
        ("[core]\n\tbare # c\n", Set("core>bare", "false"), "[core]\n\tbare = false # c\n"),
        ("[remote \"x\"]\n\tfetch = a\n\turl = u\n", Append("remote \"x\">fetch", "\"b\""), "[remote \"x\"]\n\tfetch = a\n\tfetch = b\n\turl = u\n"),
        ("[alias]\n\tl = \"log \\\n\t-1\" ; c\n", Set("alias>l", "\"log\""), "[alias]\n\tl = log ; c\n"),
        ("[core]\n\ta = 1\n[user]\n[core]\n\tb = 2\n", Remove("core"), "[user]\n"),
    ]);
}

#[test]
fn git_reads_what_is_written() {
    let folder = tempfile::tempdir().unwrap();
    for text in ["plain words", " outer ", "a#b;c", "\"quoted\"", r"C:\Users\", "two\nlines\tand a tab", ""] {
        let mut document = parse(Format::Ini, "");
        document.set(&key("alias>x"), &text.into()).unwrap();
        std::fs::write(folder.path().join("config"), document.text()).unwrap();
        let mut git = Command::new("git");
        git.current_dir(folder.path()).env("HOME", folder.path());
        let output = git.args(["config", "--file", "config", "--null", "--list"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), format!("alias.x\n{text}\0"));
    }
}

#[test]
fn values_read_as_their_tools_read_them() {
    let text = "a=\"x;y\"\nb=x\\;y ; c\nflag\nl[]=1\n[global]\nc = \"x\" # y\nl = a\n  b\n[core]\n\td = \"x \"y  # c\n\tl = 1\n\tL = 2\n";
    let expected = r#"{"a":"x;y","b":"x;y","flag":"true","l":["1"],"global":{"c":"\"x\" # y","l":["a","b"]},"core":{"d":"x y","l":["1","2"]}}"#;
    assert_eq!(parse(Format::Ini, text).value(), &json(expected));
}

#[test]
#[rustfmt::skip]
fn bad_edits_and_bad_text_are_refused() {
    check_refusals(Format::Ini, &[
        ("", Set("global>k", r#""a\nb = c""#), "line break"),
        ("", Set("a\nb", "1"), "cannot be a name"),
        ("", Set("a=b", "1"), "cannot be a name"),
        ("", Set("a>b>c", "1"), "nests too deep"),
        ("", Append("a", "{}"), "nests too deep"),
        ("", Set("a", "[]"), "empty list"),
        ("", Set("a", "null"), "null"),
        ("a=1\n\u{feff}b=2\n", Remove("a"), "other values"),
    ]);
    check_unreadable(Format::Ini, &[
        ("a=1\n[canary\n", "line 2, column 1: invalid INI"),
        ("=canary\n", "line 1, column 1: invalid INI"),
        ("[core]\n\ta = \"canary\n", "line 2, column 6: invalid INI"),
        ("canary=1\n[canary]\n", "line 2, column 1: this section has the name of a key"),
    ]);
}
