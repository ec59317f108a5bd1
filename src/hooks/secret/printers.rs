//! What programs print: their files and input, their arguments, or the environment.

use super::names::is_secret_variable;
use super::search::Search;
use super::selection::Selection;
use crate::engine::guard_rules::{Effect, Rules};
use crate::hooks::shell::{Args, Command, Word, fits_any, listed};

/// Programs that print their input, and whose operands are not files to read.
const FILTERS: &str = "tee tr";
/// Searching the environment for one of these is routine, and finds no secret.
const PLAIN_SETTINGS: &str = "\
    *PATH *HOME SHELL LANG LC_* TERM EDITOR DISPLAY PORT TZ USER XDG* NODE NODE_ *_ENV NODE_OPTIONS NVM* PYTHON* JAVA* \
    CONDA* CUDA* RUST* VIRTUAL* DEBUG CI GO CARGO* TMP* LD_* LOG* HOST* LOCALE PWD";

/// Where a command's output comes from.
#[derive(Default)]
pub(super) struct Printed<'a> {
    pub files: Vec<&'a Word>,
    /// Patterns that pick the files of a search.
    pub globs: Vec<&'a str>,
    pub words: &'a [Word],
    pub stdin: bool,
    /// Whether it leaves out the values of `NAME=value` lines.
    pub hides_values: bool,
    pub selection: Selection,
    pub search: Option<Search<'a>>,
}

pub(super) fn printed<'a>(command: &'a Command, rules: &Rules) -> Printed<'a> {
    let program = command.program.as_str();
    if command.rows(rules, Effect::PrintsArguments).any(|row| !row.is("traces")) {
        let assigns = program == "printf" && command.args.first().is_some_and(|arg| arg.text == "-v");
        return Printed { words: if assigns { &[] } else { &command.args }, ..Printed::default() };
    }
    if listed(FILTERS, program) {
        return Printed { stdin: true, ..Printed::default() };
    }
    let Some(reader) = command.rows(rules, Effect::PrintsFiles).next() else {
        return Printed::default();
    };
    let (valued, greps) = (reader.clause("valued"), reader.is("greps"));
    let args = command.args(valued);
    let subcommands = reader.command.split_ascii_whitespace().count() - 1;
    let mut files: Vec<_> = args.operands.iter().copied().skip(subcommands).collect();
    let script = match reader.clauses("script").next() {
        Some(options) if args.has(options) => args.value(options),
        Some(_) if !files.is_empty() => Some(files.remove(0).text.as_str()),
        _ => None,
    };
    if listed("jq yq", program) {
        // Options that take two values can leave a filter such as `.spec.env` among the files.
        files.retain(|file| !file.text.starts_with('.') || file.text.contains('/'));
    }
    // `head -n 5` has an operand, so only programs with known options can be said to leave their input alone.
    let stdin = valued.is_empty() || files.iter().all(|file| file.text == "-");
    let globs = args.values("-g --glob --include").filter(|glob| !glob.starts_with('!')).collect();
    let script = script.unwrap_or_default();
    let hides_values = hides_values(if greps { "grep" } else { program }, &args, script);
    let selection =
        if hides_values && !greps { Selection::Names } else { Selection::of(command, &args, script, greps) };
    let search = greps.then(|| Search::of(program, &args)).flatten();
    Printed { files, globs, words: &[], stdin, hides_values, selection, search }
}

/// Whether it is a `sed` that takes the values out of `NAME=value` lines.
pub(super) fn blanks_values(command: &Command) -> bool {
    listed("sed gsed", &command.program) && {
        let args = command.args("");
        args.texts().any(|script| hides_values("sed", &args, script))
    }
}

/// The usual ways to list the names in `NAME=value` lines, or to pick one harmless line.
fn hides_values(program: &str, args: &Args, script: &str) -> bool {
    match program {
        "cut" => args.value("-d --delimiter") == Some("=") && args.value("-f --fields") == Some("1"),
        "awk" | "gawk" | "mawk" => {
            let splits_at_equals =
                args.value("-F") == Some("=") || script.replace(' ', "").contains("FS=\"=\"");
            splits_at_equals && script.contains("print $1") && script.matches('$').count() == 1
        }
        "sed" | "gsed" => script.get(2..).is_some_and(|rest| {
            let drops_the_rest = rest.starts_with("=.") && !rest.contains(['&', '\\']);
            drops_the_rest || keeps_only_names(rest)
        }),
        "grep" if !args.has("-v --invert-match -A -B -C") => {
            let Some(start) = script.strip_prefix('^') else {
                let is_plain = |name: &str| fits_any(PLAIN_SETTINGS, name.trim_matches(['\\', '(', ')']));
                return script.split('|').all(is_plain);
            };
            let names = start.trim_end_matches('=');
            if args.has("-o") {
                let names = names.trim_end_matches("(?==)").replace("\\w", "a").replace("\\+", "+");
                return !names.replace("[^=]", "").contains(['.', '=', '\\', '^', '$']);
            }
            let is_harmless = |name: &str| {
                name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_secret_variable(name)
            };
            let is_named =
                |name: &str| is_harmless(name) && (start.ends_with('=') || fits_any(PLAIN_SETTINGS, name));
            names.trim_matches(['(', ')']).split('|').all(is_named)
        }
        _ => false,
    }
}

/// A substitution such as `^([A-Z_]+)=.*/\1=***/`. A group of `.*` would keep a value up to its last `=`.
fn keeps_only_names(substitution: &str) -> bool {
    substitution.split_once(")=.*").is_some_and(|(group, replacement)| {
        group.trim_start_matches(['^', '\\']).starts_with("([")
            && !group.contains('.')
            && !replacement.contains('&')
    })
}

/// The variables that a command prints by name. An empty list stands for all of them.
pub(super) fn environment_shown(command: &Command) -> Option<Vec<&str>> {
    let args = command.args("-u --unset");
    let names: Vec<&str> = args.texts().collect();
    let shows = match command.program.as_str() {
        "env" => return (!args.has("-i --ignore-environment --help --version")).then(Vec::new),
        "printenv" => !args.has("--help --version"),
        "set" => command.args.is_empty(),
        "export" => names.is_empty(),
        "declare" | "typeset" => !args.has("-f -F") && (names.is_empty() || args.has("-p")),
        _ => false,
    };
    shows.then_some(names)
}
