use crate::syntax::document::block::{self, Comment};

#[test]
#[rustfmt::skip]
fn a_block_is_appended_and_taken_back() {
    let cases = [
        (".bashrc", "", "# ctrl:begin n\nx\n# ctrl:end n\n"),
        (".bashrc", "a", "a\n\n# ctrl:begin n\nx\n# ctrl:end n"),
        (".bashrc", "a\n\n", "a\n\n# ctrl:begin n\nx\n# ctrl:end n\n\n"),
        ("init.lua", "\u{feff}a\r\n", "\u{feff}a\r\n\r\n-- ctrl:begin n\r\nx\r\n-- ctrl:end n\r\n"),
        ("README.MD", "<!-- ctrl:end -->\n", "<!-- ctrl:end -->\n\n<!-- ctrl:begin n -->\nx\n<!-- ctrl:end n -->\n"),
        (".vimrc", "\u{feff}", "\u{feff}\" ctrl:begin n\nx\n\" ctrl:end n\n"),
        ("a.css", "\n", "/* ctrl:begin n */\nx\n/* ctrl:end n */\n\n"),
    ];
    for (file, before, after) in cases {
        assert_eq!(block::get(before, "n").unwrap(), None);
        assert_eq!(block::set(before, Comment::for_file_name(file), "n", "x").unwrap(), after);
        assert_eq!(block::get(after, "n").unwrap().unwrap(), "x\n");
        assert_eq!(block::remove(after, "n").unwrap(), before);
    }
}

#[test]
fn a_block_changes_in_place_and_keeps_its_markers() {
    let around = |body| {
        format!("a\r\n  ;; ctrl:begin n \r\n{body}  ;; ctrl:end n\r\n# ctrl:begin n2\n# ctrl:end n2\n")
    };
    for (body, written) in [("y\r\n\nz", "y\r\n\r\nz\r\n"), ("", "")] {
        let edited = block::set(&around("x\r\n"), Comment::for_file_name("a"), "n", body);
        assert_eq!(edited.unwrap(), around(written));
    }
}

#[test]
fn faulty_markers_are_refused_by_line() {
    let cases = [
        ("a\n# ctrl:begin n\n", 2),
        ("# ctrl:end n\n", 1),
        ("# ctrl:begin n\n# ctrl:end m\n", 2),
        ("# ctrl:begin n\n# ctrl:begin m\n# ctrl:end m\n# ctrl:end n\n", 2),
        ("# ctrl:begin n\n# ctrl:end n\n# ctrl:begin n\n# ctrl:end n\n", 3),
    ];
    for (text, line) in cases {
        assert_eq!(block::remove(text, "n").unwrap_err().position, Some((line, 1)), "{text}");
    }
    let error = block::set("", Comment::for_file_name("a"), "n", "x\n// ctrl:end m\n").unwrap_err();
    assert!(error.message.starts_with("line 2 of the block"));
}
