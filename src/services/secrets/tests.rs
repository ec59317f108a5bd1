use std::time::SystemTime;

use super::Variables;
use super::file::{Commands, EnvFile};
use crate::base::machine::Machine;

fn machine() -> Machine {
    let env = [("OUTER".into(), "outer".into())];
    Machine::new("/nowhere/home", "/", env, SystemTime::UNIX_EPOCH).unwrap()
}

/// The last value of `A`, or the first error.
fn value_of_a(text: &str) -> Result<String, String> {
    let file = EnvFile::parse("file", text);
    match file.syntax_errors().chain(file.value_errors(Commands::Refuse)).next() {
        Some(problem) => Err(problem.message),
        None => {
            Ok(file.literals(&machine(), &Variables::new()).into_iter().collect::<Variables>()["A"].clone())
        }
    }
}

#[test]
fn values_read_as_their_authors_meant() {
    let cases = [
        ("A=1", "1"),
        ("\u{feff}A=1\r\nB=2\r\n", "1"),
        ("B=2\rA=1\r", "1"),
        ("  export\tA = two words \u{a0} # note\n", "two words"),
        ("# A=0\n\nA=1\nexport A\nA=2", "2"),
        ("export=1\nA=$export", "1"),
        ("A=", ""),
        ("A= # note", ""),
        ("A=#fff", "#fff"),
        ("A=a#b;c==", "a#b;c=="),
        (r#"A='$OUTER \n "x" `y` $(z) ~' # note"#, r#"$OUTER \n "x" `y` $(z) ~"#),
        (r#"A="\"\$\\\` \n 'x' # y";"#, r#""$\` \n 'x' # y"#),
        (r"A='it'\''s'", "it's"),
        ("A=it's\nB=it's", "it's"),
        ("A=\"one\r\nB=two\\\r\nthree\"", "one\nB=twothree"),
        (r#"A=$OUTER/"My Files"/a\ b"#, "outer/My Files/a b"),
        (r#"A={"k": "v \"w\""}"#, r#"{"k": "v \"w\""}"#),
        (r"A=C:\Users\me\", r"C:\Users\me\"),
        ("A=~/x:~:~y/~", "/nowhere/home/x:/nowhere/home:~y/~"),
        ("A=\"~/x\"", "~/x"),
        ("A=pa$word$", "pa$word$"),
        ("A=$2b$10$", "$2b$10$"),
        ("OUTER=inner\nA=${OUTER}/$OUTER", "inner/inner"),
        ("A=${UNSET}${UNSET:-d}${OUTER:-d}", "douter"),
        ("B=\nA=<$B${B:-d}>", "<d>"),
        ("A=$A:x\nA=$A:y", ":x:y"),
        ("A='cmd:true'", "cmd:true"),
        ("A=é😀", "é😀"),
    ];
    for (text, value) in cases {
        assert_eq!(value_of_a(text).as_deref(), Ok(value), "{text:?}");
    }
}

#[test]
fn errors_give_the_line_and_never_its_text() {
    let cases = [
        ("A=1\ncanary\n", "line 2: this is not NAME=value"),
        ("B='1\n2'\n\nsource canary", "line 4: this is not NAME=value"),
        ("1canary=2", "line 1: this is not NAME=value"),
        ("\nA=\"canary\nB=2\n", "line 2: a quote is never closed"),
        ("export A=canary B=2", "line 1: it is unclear"),
        ("A=canary; export B=2", "line 1: it is unclear"),
        ("A='x' canary", "line 1: it is unclear"),
        ("A=$(canary)", "line 1: the value holds a command substitution"),
        ("A=\"x\n`canary`\"", "line 1: the value holds a command substitution"),
        ("A=${canary%x}", "line 1: the value needs a shell"),
        (r"A=$'canary\n'", "line 1: the value needs a shell"),
        ("A=cmd:'canary", "line 1: `cmd:` is not followed"),
        ("A=cmd:canary", "line 1: only .env.secrets"),
        ("A=canary\0", "line 1: the line holds a NUL"),
    ];
    for (text, expected) in cases {
        let message = value_of_a(text).unwrap_err();
        assert!(message.contains(expected) && !message.contains("canary"), "{text:?}: {message}");
    }
}

#[test]
fn values_around_a_bad_line_are_still_known() {
    let file = EnvFile::parse("file", "A=1\nB=\"open\nC=$(x)\nD=cmd:x\nE=2\n");
    let literals = file.literals(&machine(), &Variables::new());
    assert_eq!(literals, [("A".into(), "1".into()), ("E".into(), "2".into())]);
}

#[test]
fn a_value_that_keeps_doubling_is_refused() {
    let file = EnvFile::parse("file", &format!("A=x\n{}", "A=$A$A\n".repeat(64)));
    let problem = file.resolve(&machine(), &Variables::new(), &["A"].into()).unwrap_err();
    assert!(problem.message.contains("limit of 1 MiB"), "{problem}");
}

#[test]
fn any_text_is_read_and_any_quoted_value_comes_back() {
    const PARTS: [&str; 20] = [
        "A", "=", "'", "\"", "\\", "$", "{", "}", "(", "`", "~", " ", "#", "\n", ":", "é", ";", "cmd:",
        "export ", ":-",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..14)).map(|_| PARTS[random.usize(..PARTS.len())]).collect();
        let noise = EnvFile::parse("file", &format!("A={text}"));
        assert!(noise.names().count() + noise.syntax_errors().count() > 0, "{text:?}");
        assert_eq!(value_of_a(&format!("A='{}'", text.replace('\'', r"'\''"))), Ok(text));
    }
}
