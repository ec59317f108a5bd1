//! What a one-line script in another language prints.

use crate::guard::shell::{Command, listed};

const INTERPRETERS: &str = "python python2 python3 node bun deno ruby perl php";
const PRINT_CALLS: [&str; 4] = ["print(", "console.log(", "puts ", "JSON.stringify("];
const ENVIRONMENTS: [&str; 5] = ["os.environ", "dict(os.environ", "os.getenv", "process.env", "ENV"];
const FILE_READS: [&str; 4] = ["open(", "fs.readFileSync(", "require('fs').readFileSync(", "File.read("];

pub(super) fn is_interpreter(program: &str) -> bool {
    listed(INTERPRETERS, program) || program.starts_with("python3.")
}

pub(super) enum Inline<'a> {
    Environment,
    Variable(&'a str),
    File(&'a str),
}

/// What a one-line script hands straight to its print call. Other languages are not parsed.
pub(super) fn prints(command: &Command) -> Vec<Inline<'_>> {
    if !is_interpreter(&command.program) {
        return Vec::new();
    }
    let args = command.args("-c -e -p --eval --print");
    let code = args.value("-c -e --eval").unwrap_or_default();
    let calls = PRINT_CALLS
        .iter()
        .flat_map(|call| code.match_indices(call))
        .map(|(at, call)| &code[at + call.len()..]);
    calls.chain(args.value("-p --print")).filter_map(inline_value).collect()
}

fn inline_value(expression: &str) -> Option<Inline<'_>> {
    if let Some(rest) = FILE_READS.iter().find_map(|read| expression.strip_prefix(read)) {
        return rest.split(['\'', '"']).nth(1).map(Inline::File);
    }
    let rest = ENVIRONMENTS.iter().find_map(|environment| expression.strip_prefix(environment))?;
    if rest.is_empty() || rest.starts_with(')') {
        return Some(Inline::Environment);
    }
    let rest = rest.trim_start_matches(".get").trim_start_matches(['.', '[', '(', '\'', '"']);
    let (name, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
    // `process.env.KEY ? "set" : "unset"` prints no value.
    let after = after.trim_start_matches(['\'', '"', ']', ')']);
    (after.is_empty() || after.starts_with([';', ',', '\n'])).then_some(Inline::Variable(name))
}
