//! What programs print: their files and input, their arguments, or a secret of their own.

use super::names::is_secret_variable;
use crate::guard::shell::{Args, Command, Word, listed};

/// A program that prints its files, or else its input.
struct Reader {
    programs: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// If its first operand is a pattern or script, the options that give that instead.
    script: Option<&'static str>,
    /// Options with which it prints no content.
    quiet: &'static str,
}

const GREPS: &str = "grep egrep fgrep zgrep rg ag ack";

const READERS: &[Reader] = &[
    Reader {
        programs: "cat tac nl less more bat batcat head tail sort uniq rev paste fold fmt pr column expand strings xxd od \
            hexdump base64 base32 zcat iconv comm join envsubst get-content",
        valued: "",
        script: None,
        quiet: "",
    },
    Reader { programs: "cut", valued: "-d -f -c -b --delimiter --fields", script: None, quiet: "" },
    Reader { programs: "diff sdiff colordiff", valued: "-x --exclude", script: None, quiet: "-q --brief" },
    // Before the other greps, since `-r`, `-L` and `-E` mean something else to it.
    Reader {
        programs: "rg",
        valued: "-e --regexp -f --file -A -B -C -m -g --glob --iglob -t -T -M -j -r -d -E --max-count --type \
            --type-not --type-add --context --max-depth --max-columns --threads --replace --color --sort",
        script: Some("-e --regexp -f --file"),
        quiet: "-q --quiet -l -c --count --count-matches --files --files-with-matches --files-without-match",
    },
    Reader {
        programs: GREPS,
        valued: "-e --regexp -f --file -A -B -C -m -g -t --include --exclude --exclude-dir --max-count --context",
        script: Some("-e --regexp -f --file"),
        quiet: "-q --quiet --silent -l -L -c --count --files --files-with-matches --files-without-match",
    },
    Reader {
        programs: "sed gsed",
        valued: "-e --expression -f",
        script: Some("-e --expression -f"),
        quiet: "-i --in-place",
    },
    Reader { programs: "awk gawk mawk", valued: "-F -v -f", script: Some("-f"), quiet: "" },
    Reader { programs: "jq yq", valued: "-f", script: Some("-f"), quiet: "" },
];

/// These print their input, and their operands are not files to read.
const FILTERS: &str = "tee tr";
/// Searching the environment for one of these is routine, and finds no secret.
const PLAIN_SETTINGS: &str = "PATH HOME SHELL LANG TERM EDITOR DISPLAY NODE_ENV VIRTUAL_ENV";
const ECHOES: &str = "echo printf print";

/// Commands that print a stored secret, each with the options that send it elsewhere.
const VAULTS: &[(&str, &str)] = &[
    ("pass|gopass show|grep|otp", "-c --clip"),
    ("op read|inject", "-o --out-file"),
    ("op item|document get", "-o --out-file"),
    ("bw get", ""),
    ("gh auth token", ""),
    ("git credential fill", ""),
    ("gcloud auth print-access-token|print-identity-token", ""),
    ("gcloud auth application-default print-access-token", ""),
    ("gcloud secrets versions access", "--out-file"),
    ("aws secretsmanager get-secret-value", ""),
    ("aws ecr get-login-password", ""),
    ("aws configure export-credentials", ""),
    ("aws sts get-session-token", ""),
    ("az account get-access-token", ""),
    ("az keyvault secret show", ""),
    ("vault kv get", ""),
    ("vault read", ""),
    ("secret-tool lookup", ""),
    ("heroku auth:token|config|config:get", ""),
    ("fly|flyctl auth token", ""),
    ("aws configure get aws_secret_access_key|aws_session_token", ""),
    ("doppler secrets", "--only-names --silent"),
    ("sops decrypt", "--output -i --in-place"),
];

/// Commands that print one only with one of these options.
const REVEALING: &[(&str, &str)] = &[
    ("gh|glab auth status", "-t --show-token"),
    ("op signin", "--raw"),
    ("bw unlock", "--raw"),
    ("kubectl config view", "--raw"),
    ("security find-generic-password|find-internet-password", "-w -g"),
    ("aws ssm get-parameter|get-parameters", "--with-decryption"),
];

/// `pass NAME` is short for `pass show NAME`.
const PASS_COMMANDS: &str = "show init ls list find search insert add edit generate rm remove delete mv rename cp copy git help version";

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
}

pub(super) fn printed(command: &Command) -> Printed<'_> {
    let program = command.program.as_str();
    if listed(ECHOES, program) {
        let assigns = program == "printf" && command.args.first().is_some_and(|arg| arg.text == "-v");
        return Printed { words: if assigns { &[] } else { &command.args }, ..Printed::default() };
    }
    if listed(FILTERS, program) {
        return Printed { stdin: true, ..Printed::default() };
    }
    let Some(reader) = READERS.iter().find(|reader| listed(reader.programs, program)) else {
        return Printed::default();
    };
    let args = command.args(reader.valued);
    let mut files = args.operands.clone();
    let script = match reader.script {
        Some(options) if args.has(options) => args.value(options),
        Some(_) if !files.is_empty() => Some(files.remove(0).text.as_str()),
        _ => None,
    };
    if listed("jq yq", program) {
        // Options that take two values can leave a filter such as `.spec.env` among the files.
        files.retain(|file| !file.text.starts_with('.') || file.text.contains('/'));
    }
    if args.has(reader.quiet) {
        return Printed::default();
    }
    // `head -n 5` has an operand, so only programs with known options can be said to leave their input alone.
    let stdin = reader.valued.is_empty() || files.iter().all(|file| file.text == "-");
    let globs = args.values("-g --glob --include").filter(|glob| !glob.starts_with('!')).collect();
    Printed {
        files,
        globs,
        words: &[],
        stdin,
        hides_values: hides_values(program, &args, script.unwrap_or_default()),
    }
}

/// The usual ways to list the names in `NAME=value` lines, or to pick one harmless line.
fn hides_values(program: &str, args: &Args, script: &str) -> bool {
    match program {
        "cut" => args.value("-d --delimiter") == Some("=") && args.value("-f --fields") == Some("1"),
        "awk" | "gawk" | "mawk" => {
            args.value("-F") == Some("=") && script.contains("print $1") && script.matches('$').count() == 1
        }
        "sed" | "gsed" => script.get(2..).is_some_and(|rest| {
            let drops_the_rest = rest.starts_with("=.") && !rest.contains(['&', '\\']);
            drops_the_rest || keeps_only_names(rest)
        }),
        _ if listed(GREPS, program) && !args.has("-v --invert-match -A -B -C") => {
            let Some(start) = script.strip_prefix('^') else {
                return listed(PLAIN_SETTINGS, &script.to_uppercase());
            };
            let names = start.trim_end_matches('=');
            if args.has("-o") {
                return !names.replace("[^=]", "").contains(['.', '=', '\\', '^', '$']);
            }
            let is_harmless = |name: &str| {
                name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_secret_variable(name)
            };
            start.ends_with('=') && names.trim_matches(['(', ')']).split('|').all(is_harmless)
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

pub(super) fn opens_vault(command: &Command) -> bool {
    let args = command.args("");
    let is_bare_pass = command.program == "pass"
        && args.texts().next().is_some_and(|first| !listed(PASS_COMMANDS, first))
        && !args.has("-c --clip");
    let decrypts =
        command.program == "sops" && args.has("-d --decrypt") && !args.has("--output -i --in-place");
    let dumps_cluster_secret = command.starts_with("kubectl get secret|secrets")
        && command.args("-o --output").value("-o --output").is_some_and(|form| !listed("name wide", form));
    !args.has("-h --help")
        && (is_bare_pass
            || decrypts
            || dumps_cluster_secret
            || VAULTS.iter().any(|(phrase, elsewhere)| command.starts_with(phrase) && !args.has(elsewhere))
            || REVEALING.iter().any(|(phrase, options)| command.starts_with(phrase) && args.has(options)))
}
