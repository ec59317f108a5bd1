use super::*;
use crate::syntax::document::value::canonical;

/// Hashes of these strings are in users' repositories.
#[test]
#[rustfmt::skip]
fn the_canonical_form_never_changes() {
    let cases = [
        (r#"{"b": [true, null], "a": {"é": "\"\n\u0001/", "Z": 1}}"#, r#"{"a":{"Z":1,"é":"\"\n\u0001/"},"b":[true,null]}"#),
        ("[1, 1.0, 10e-1, 0.1E1, 100, 1e2, -0, 0.0e5]", "[1,1,1,1,100,100,0,0]"),
        ("[-1.50, 0.001, 1e20, 1e21, 1.5e-30, 1e400]", "[-1.5,0.001,100000000000000000000,1e21,15e-31,1e400]"),
        ("[123456789012345678901234567891, 0.1000000000000000001]", "[123456789012345678901234567891,0.1000000000000000001]"),
    ];
    for (value, expected) in cases {
        assert_eq!(canonical(&json(value)), expected);
    }
}

#[test]
#[rustfmt::skip]
fn formats_are_known_by_name_and_file_name() {
    let cases = [("Settings.JSON", "json"), ("a.code-workspace", "json"), ("uv.toml", "toml"), (".yarnrc.yml", "yaml"), (".npmrc", "ini"), ("etc/npmrc", "ini"), ("pip.conf", "ini")];
    for (file, name) in cases {
        assert_eq!(Format::from_file_name(file).map(Format::name), Some(name));
        assert_eq!(Format::from_name(name), Format::from_file_name(file));
    }
    assert_eq!(Format::from_file_name(".bashrc"), None);
}

/// Ledgers hold excerpts of this shape.
#[test]
fn a_stored_excerpt_still_restores() {
    let before = "{\n  \"a\": 1,\n  \"b\": 2.0 // why\n}\n";
    let stored = r#"{"value":2.0,"spelling":{"value":"2.0"},"position":{"after":"a"},"removal":{"lengths":[0,22,0],"hash":"4f4b50c01689044b","pieces":[[10,","],[13,"\"b\": 2.0 "]]}}"#;
    assert_eq!(serde_json::to_string(&parse(Format::Json, before).excerpt(&key("b"))).unwrap(), stored);
    let mut document = parse(Format::Json, "{\n  \"a\": 1\n  // why\n}\n");
    document.restore(&key("b"), &serde_json::from_str(stored).unwrap()).unwrap();
    assert_eq!(document.text(), before);
    assert_eq!(serde_json::from_str::<Excerpt>(r#"{"value":1}"#).unwrap(), json("1").into());
}

#[test]
#[rustfmt::skip]
fn a_value_returns_in_its_own_spelling_to_a_file_that_has_changed() {
    let cases = [
        (Format::Json, r#"{"a": 1, "k": [ 1.0 ]}"#, r#"{"a": 22, "z": 3}"#, r#"{"a": 22, "k": [ 1.0 ], "z": 3}"#),
        (Format::Json, r#"{"k": 1e3}"#, r#"{"z": 3, "k": 0}"#, r#"{"z": 3, "k": 1e3}"#),
        (Format::Toml, "k = 0x10\na = 1\n", "z = 3\n", "k = 0x10\nz = 3\n"),
        (Format::Toml, "[a]\n\n[k] # c\nd = 2026-01-01\n", "[a]\nx = 1\n\n[z]\n", "[a]\nx = 1\n\n[k] # c\nd = 2026-01-01\n\n[z]\n"),
        (Format::Yaml, "a: 1\nk:\n  # c\n  - 'x'\n", "a: 2\nz: 3\n", "a: 2\nk:\n  # c\n  - 'x'\nz: 3\n"),
        (Format::Yaml, "k: |\n  x\n", "{z: 3}\n", "{z: 3, k: \"x\\n\"}\n"),
        (Format::Ini, "a=1\nk = 'x'\n", "a=2\nz=3\n", "a=2\nk = 'x'\nz=3\n"),
    ];
    for (format, original, changed, expected) in cases {
        let mut document = parse(format, changed);
        document.restore(&key("k"), &parse(format, original).excerpt(&key("k")).unwrap()).unwrap();
        assert_eq!(document.text(), expected);
    }
}
