//! What a short script in another language prints. It looks inside print calls, and parses nothing.

use crate::hooks::shell::{Command, listed};

const INTERPRETERS: &str = "python python2 python3 node bun deno ruby perl php tsx ts-node";
const PRINT_CALLS: &str =
    "print( pprint( console.log( console.error( console.dir( console.table( stdout.write( print_r( var_dump(";
/// Words that print the rest of their statement.
const PRINT_WORDS: [&str; 5] = ["puts ", "p ", "pp ", "print ", "echo "];
const ENVIRONMENTS: &str = "os.environ getenv process.env Deno.env ENV $_ENV dotenv_values .config";
const FILE_READS: &str = "open( readFileSync( File.read( file_get_contents( Path(";
/// Beside one of these, a value is only tested or counted, or its name is listed.
const HARMLESS_BEFORE: [&str; 9] =
    ["len(", "bool(", " in ", "!", "Boolean(", "keys(", "sorted(", "list(", "typeof "];
const HARMLESS_AFTER: [&str; 12] =
    ["?", "=", "!", "is ", "else", ".length", ".keys", ".key?", ".size", ".startswith", ".exists", "&&"];
/// A loop over names and values.
const PAIRS: [&str; 3] = ["os.environ.items()", "entries(process.env)", "ENV.each"];
const MOST_CALLS: usize = 64;
const LONGEST_CALL: usize = 400;

pub(in crate::hooks) fn is_interpreter(program: &str) -> bool {
    listed(INTERPRETERS, program) || program.starts_with("python3.")
}

/// The script in an interpreter's arguments or on its input.
pub(in crate::hooks) fn code(command: &Command) -> &str {
    if !is_interpreter(&command.program) {
        return "";
    }
    command.args("-c -e -r --eval").value("-c -e -r --eval").or(command.input.as_deref()).unwrap_or_default()
}

pub(super) enum Inline<'a> {
    Environment,
    Variable(&'a str),
    File(&'a str),
    /// The arguments of a print call, as written.
    Text(&'a str),
}

pub(super) fn prints(command: &Command) -> Vec<Inline<'_>> {
    if !is_interpreter(&command.program) {
        return Vec::new();
    }
    let code = code(command);
    let calls = PRINT_CALLS.split(' ').chain(PRINT_WORDS).flat_map(|call| code.match_indices(call));
    let is_whole_word =
        |(at, call): &(usize, &str)| call.ends_with('(') || !code[..*at].ends_with(char::is_alphanumeric);
    let mut printed: Vec<&str> = calls
        .filter(is_whole_word)
        .take(MOST_CALLS)
        .map(|(at, call)| arguments(&code[at + call.len()..]))
        .collect();
    let lists_pairs = PAIRS.iter().any(|pairs| code.contains(pairs))
        && printed.iter().any(|text| text.contains([',', '=']));
    printed.extend(
        command.args("-p --print").value("-p --print").filter(|_| listed("node bun", &command.program)),
    );
    printed
        .into_iter()
        .flat_map(|text| values(text).chain([Inline::Text(text)]))
        .chain(lists_pairs.then_some(Inline::Environment))
        .collect()
}

/// Up to the bracket or the end of statement that closes a call.
fn arguments(rest: &str) -> &str {
    let mut depth = 0;
    let end = rest.char_indices().find(|(at, letter)| {
        depth += i32::from(*letter == '(') - i32::from(*letter == ')');
        depth < 0 || (depth == 0 && matches!(letter, ';' | '\n')) || *at > LONGEST_CALL
    });
    &rest[..end.map_or(rest.len(), |(at, _)| at)]
}

fn values(text: &str) -> impl Iterator<Item = Inline<'_>> {
    let found = |sources: &'static str| {
        let all = sources.split(' ').flat_map(move |source| text.match_indices(source));
        let is_shown = move |(at, _): &(usize, &str)| {
            let before = text[..*at].trim_end_matches("os.").trim_end_matches("fs.");
            !HARMLESS_BEFORE.iter().any(|harmless| before.ends_with(harmless))
        };
        all.filter(is_shown).map(move |(at, source)| (&text[..at], source, &text[at + source.len()..]))
    };
    let files = found(FILE_READS).filter_map(|(_, source, rest)| {
        let name = rest.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?;
        let shows_all = (source != "Path(" || rest.contains(".read_"))
            && !rest.contains(['['])
            && !rest.contains(".keys");
        shows_all.then_some(Inline::File(name))
    });
    let variables = found(ENVIRONMENTS).filter_map(|(before, source, rest)| match source {
        ".config" => (before.ends_with("dotenv')") || before.ends_with("dotenv\")"))
            .then(|| variable(rest.trim_start_matches("()").trim_start_matches(".parsed")))?,
        "ENV"
            if before.ends_with(|c: char| c.is_alphanumeric() || "_'\"".contains(c))
                || (!before.is_empty() && !rest.starts_with(['[', '{', '.'])) =>
        {
            None
        }
        "dotenv_values" => variable(rest.split_once(')')?.1),
        _ => variable(rest),
    });
    files.chain(variables)
}

/// What the text after an environment's name takes from it.
fn variable(rest: &str) -> Option<Inline<'_>> {
    let is_harmless = |after: &str| {
        !after.starts_with("??") && HARMLESS_AFTER.iter().any(|harmless| after.starts_with(harmless))
    };
    if is_harmless(rest.trim_start()) {
        return None;
    }
    let rest = [".get", ".fetch", ".to_h", ".copy", ".toObject"]
        .iter()
        .fold(rest, |rest, call| rest.trim_start_matches(call));
    if rest.is_empty() || rest.starts_with([')', ',']) || rest.starts_with("()") {
        return Some(Inline::Environment);
    }
    let rest = rest.trim_start_matches(['.', '[', '(', '{', '\'', '"']);
    let (name, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
    let after = after.trim_start_matches(['\'', '"', ']', ')', ' ']);
    // A lower-case `key` is a loop's own variable.
    (!is_harmless(after) && !listed("key token secret", name)).then_some(Inline::Variable(name))
}
