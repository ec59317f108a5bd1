//! `secret-guard`: follows secrets and downloads through a command line, and objects where a secret
//! would reach the agent's eyes or a download would be run.

mod inline;
mod names;
mod printers;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::event::Tool;
use super::shell::{Channel, Command, Output, SHELLS, Word, listed};
use super::{Event, Verdict};
use crate::diagnostic::Result;
use crate::machine::Machine;
use inline::Inline;
use names::{is_secret_file, is_secret_variable};

const INSTEAD: &str = "To use a secret without seeing it, run `ctrl secrets run -- COMMAND`.";
const LIST_NAMES: &str = " To list the names in the file, run `grep -o '^[A-Z0-9_]*=' FILE`.";
const DOWNLOADERS: &str = "curl wget fetch http https xh";
const CURL_VALUED: &str = "-o --output -d --data --data-binary -F --form -T --upload-file -H -X -u -A";

#[derive(Clone)]
enum Secret {
    File(Utf8PathBuf),
    Variable(String),
    Environment,
    Stored { by: String },
}

impl Secret {
    /// Whether it is made of `NAME=value` lines.
    fn has_names(&self) -> bool {
        match self {
            Self::File(path) => path.file_name().is_some_and(|name| name.contains(".env")),
            other => matches!(other, Self::Environment),
        }
    }

    fn objection(&self, machine: &Machine) -> String {
        match self {
            Self::File(path) => {
                let listing = if self.has_names() { LIST_NAMES } else { "" };
                format!(
                    "this would show {}, which holds secrets. {INSTEAD}{listing}",
                    machine.abbreviate(path)
                )
            }
            Self::Variable(name) => format!(
                "this would print ${name}, which looks like a secret. To see whether it is set, run `echo \"${{{name}:+set}}\"`."
            ),
            Self::Environment => {
                "this would print the environment, which may hold secrets. Ask for one variable with \
                `printenv NAME`, or for the names with `env | cut -d= -f1`."
                    .to_owned()
            }
            Self::Stored { by } => {
                format!("`{by}` would print a secret. Capture it instead, as in `TOKEN=$({by} …) COMMAND`.")
            }
        }
    }
}

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let shows_content = match event.tool() {
        Some(Tool::Read) => true,
        Some(Tool::Search) => event.argument("output_mode").is_none_or(|mode| mode == "content"),
        _ => false,
    };
    let mut flow = Flow::default();
    if shows_content {
        return Ok(event
            .files(machine)
            .iter()
            .find_map(|file| flow.in_file(file))
            .map(|secret| secret.objection(machine))
            .into());
    }
    Ok(event.commands(machine)?.iter().find_map(|command| flow.step(command, machine)).into())
}

/// Where secrets and downloads have got to so far.
#[derive(Default)]
struct Flow {
    channels: BTreeMap<Channel, Secret>,
    copies: BTreeMap<Utf8PathBuf, Secret>,
    downloads: Vec<Channel>,
}

impl Flow {
    fn step(&mut self, command: &Command, machine: &Machine) -> Option<String> {
        if self.runs_download(command) {
            return Some(
                "this would run a download unseen. Save it to a file, read it, and then run that.".to_owned(),
            );
        }
        if let Some(file) = uploads(command).find(|file| self.in_file(file).is_some()) {
            return Some(format!("this would upload {}, which holds secrets.", machine.abbreviate(&file)));
        }
        self.follow_download(command);
        self.follow_copy(command);
        let secret = self.printed_by(command)?;
        match &command.stdout {
            Output::Shown => return Some(secret.objection(machine)),
            Output::Channel(channel) => _ = self.channels.insert(*channel, secret),
            Output::File(file) if file.starts_with("/dev") => {}
            Output::File(file) => _ = self.copies.insert(file.clone(), secret),
        }
        None
    }

    fn in_file(&self, file: &Utf8Path) -> Option<Secret> {
        let links_to_secret =
            || file.is_symlink() && file.canonicalize_utf8().is_ok_and(|real| is_secret_file(&real));
        let named = (is_secret_file(file) || links_to_secret()).then(|| Secret::File(file.to_owned()));
        named.or_else(|| self.copies.get(file).cloned())
    }

    fn in_channels(&self, channels: &[Channel]) -> Option<Secret> {
        channels.iter().find_map(|channel| self.channels.get(channel)).cloned()
    }

    fn in_word(&self, word: &Word) -> Option<Secret> {
        self.in_channels(&word.channels).or_else(|| word.variables.iter().find_map(|name| variable(name)))
    }

    fn printed_by(&self, command: &Command) -> Option<Secret> {
        if let Some(names) = printers::environment_shown(command) {
            return if names.is_empty() {
                Some(Secret::Environment)
            } else {
                names.into_iter().find_map(variable)
            };
        }
        if printers::opens_vault(command) {
            return Some(Secret::Stored { by: command.program.clone() });
        }
        let in_named = |name: &str| self.in_file(&command.path(name));
        let inline = inline::prints(command).into_iter().find_map(|printed| match printed {
            Inline::Environment => Some(Secret::Environment),
            Inline::Variable(name) => variable(name),
            Inline::File(name) => in_named(name),
        });
        let printed = printers::printed(command);
        let in_operand = |file: &&Word| match file.text.as_str() {
            _ if file.is_pipe() => self.in_channels(&file.channels),
            // `head -n 5` in the secrets folder reads no file named 5.
            count if count.chars().all(|c| c.is_ascii_digit() || c == '-') => None,
            name => in_named(name),
        };
        (inline.into_iter())
            .chain(printed.files.iter().filter_map(in_operand))
            .chain(printed.globs.iter().copied().chain(named_inside_arguments(command)).filter_map(in_named))
            .chain(printed.words.iter().filter_map(|word| self.in_word(word)))
            .chain(self.in_channels(command.stdin.filter(|_| printed.stdin).as_slice()))
            .find(|secret| !(printed.hides_values && secret.has_names()))
    }

    fn follow_copy(&mut self, command: &Command) {
        if listed("cp mv ln", &command.program)
            && let [from, to] = command.args("").operands[..]
            && let Some(secret) = self.in_file(&command.path(&from.text))
        {
            self.copies.insert(command.path(&to.text), secret);
        }
    }

    fn is_download(&self, channels: &[Channel]) -> bool {
        channels.iter().any(|channel| self.downloads.contains(channel))
    }

    fn follow_download(&mut self, command: &Command) {
        let Output::Channel(channel) = command.stdout else { return };
        let program = command.program.as_str();
        let passes_on = match program {
            "cat" | "tee" | "gunzip" | "gzip" | "zcat" | "base64" | "sed" | "tr" => {
                self.is_download(command.stdin.as_slice())
            }
            "echo" | "printf" => command.args.iter().any(|arg| self.is_download(&arg.channels)),
            _ => false,
        };
        let saves = program == "curl"
            && command.args(CURL_VALUED).value("-o --output").is_some_and(|file| file != "-");
        if passes_on || (listed(DOWNLOADERS, program) && !saves) {
            self.downloads.push(channel);
        }
    }

    fn runs_download(&self, command: &Command) -> bool {
        if self.is_download(&command.program_from) {
            return true;
        }
        let program = command.program.as_str();
        let is_shell = listed(SHELLS, program) || listed("source . pwsh", program);
        if !is_shell && !inline::is_interpreter(program) {
            return false;
        }
        let args = command.args(if is_shell { "-c -o" } else { "-c -e -m -p -r --eval" });
        match args.operands.first() {
            _ if args.has(if is_shell { "-c -n" } else { "-c -e -m -p -r --eval" }) => false,
            Some(script) if script.is_pipe() => self.is_download(&script.channels),
            Some(script) if !listed("- /dev/stdin", &script.text) && !args.has("-s") => false,
            _ => self.is_download(command.stdin.as_slice()),
        }
    }
}

fn variable(name: &str) -> Option<Secret> {
    is_secret_variable(name).then(|| Secret::Variable(name.to_owned()))
}

/// The files in `git show REVISION:FILE`, `git diff FILE` and `dd if=FILE`.
fn named_inside_arguments(command: &Command) -> Vec<&str> {
    let args = command.args(if command.starts_with("git log") { "-S -G --grep" } else { "" });
    let shows_lines =
        command.starts_with("git diff|blame") || (command.starts_with("git log") && args.has("-p --patch"));
    if command.starts_with("git show|cat-file") {
        args.texts().filter_map(|object| Some(object.split_once(':')?.1)).collect()
    } else if shows_lines && !args.has("--stat --name-only --name-status --quiet") {
        let is_excluded = |name: &str| [":!", ":^", ":(exclude"].iter().any(|magic| name.starts_with(magic));
        args.texts().filter(|name| name.contains(".env") && !is_excluded(name)).collect()
    } else if command.program == "dd" && !args.texts().any(|operand| operand.starts_with("of=")) {
        args.texts().filter_map(|operand| operand.strip_prefix("if=")).collect()
    } else {
        Vec::new()
    }
}

fn uploads(command: &Command) -> impl Iterator<Item = Utf8PathBuf> {
    let mut names = Vec::new();
    if command.program == "curl" {
        let args = command.args(CURL_VALUED);
        names.extend(args.values("-T --upload-file"));
        names.extend(args.values("-d --data --data-binary").filter_map(|data| data.strip_prefix('@')));
        names.extend(args.values("-F --form").filter_map(|field| Some(field.split_once("=@")?.1)));
    }
    names.into_iter().map(|name| command.path(name))
}
