//! Follows secrets through a command line: pipes, substitutions, variables and copies.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use camino::Utf8Path;

use super::archives::Archive;
use super::copies::Copies;
use super::downloads::{CURL_VALUED, Downloads};
use super::files::{holds_secrets, is_named_secret};
use super::inline::{self, Inline};
use super::names::{self, is_secret_variable};
use super::printers::{self, Printed};
use super::selection::Selection;
use super::{Secret, shown_of};
use crate::engine::guard_rules::Effect;
use crate::engine::model::secret_files::placeholder;
use crate::hooks::case::Case;
use crate::hooks::shell::{self, Channel, Command, Output, SHELLS, Word, is_pattern, listed};
use crate::hooks::state::{expand, read_text};
use crate::hooks::{Verdict, writes};

/// Programs that pass on whole lines, so that a later filter sees them as they are in the file.
const KEEP_LINES: &str = "cat grep egrep rg sort uniq head tail";

/// Where secrets and downloads have got to so far.
#[derive(Default)]
pub(super) struct Flow {
    /// Each with whether its lines are still as in their file.
    channels: BTreeMap<Channel, (Secret, bool)>,
    copies: Copies,
    /// The names in `.env.secrets`, read when the first one is needed.
    stored: OnceCell<Vec<String>>,
    downloads: Downloads,
}

impl Flow {
    pub fn step(&mut self, case: &Case) -> Option<Verdict> {
        let Case { command, rules, machine, .. } = *case;
        let finding = |row, what: Option<String>| Some(Verdict::by(rules.named(row)?, &what?));
        let traced = self.traced(case).or_else(|| traced_in_script(case)).and_then(Secret::settled);
        let objection = finding("run-download", self.downloads.is_run_by(command).then(String::new))
            .or_else(|| finding("secret-upload", self.uploaded(case).map(|secret| secret.describe(machine))))
            .or_else(|| finding("secret-trace", traced.map(|secret| secret.describe(machine))));
        let shown = self.follow(case);
        objection.or_else(|| shown?.objection(rules, machine)).or_else(|| self.copies.committed(case))
    }

    /// Gives the secret that the agent would see.
    fn follow(&mut self, case: &Case) -> Option<Secret> {
        let command = case.command;
        self.downloads.follow(command);
        self.follow_copies(case);
        let packed = Archive::made_by(command)
            .and_then(|archive| Some((archive.file.clone(), self.in_archive(case, archive)?)));
        let secret = match packed {
            Some((Some(file), secret)) => {
                self.copies.files.insert(file, secret);
                return None;
            }
            Some((None, secret)) => secret,
            None => self.printed_by(case)?,
        };
        if command.program == "tee" {
            let files = command.args("").texts().map(|name| command.path(name)).collect::<Vec<_>>();
            self.copies.files.extend(
                files.into_iter().filter(|file| !file.starts_with("/dev")).map(|file| (file, secret.clone())),
            );
        }
        match &command.stdout {
            Output::Shown => return Some(secret),
            Output::Channel(channel) => {
                let were_whole =
                    command.stdin.and_then(|input| self.channels.get(&input)).is_none_or(|(_, whole)| *whole);
                let is_one_file =
                    command.args("").operands.len() <= 1 + usize::from(command.program != "cat");
                let are_whole = were_whole && is_one_file && listed(KEEP_LINES, &command.program);
                self.channels.insert(*channel, (secret, are_whole));
            }
            Output::File(file) if file.starts_with("/dev") => {}
            Output::File(file) => _ = self.copies.files.insert(file.clone(), secret),
        }
        None
    }

    fn follow_copies(&mut self, case: &Case) {
        let command = case.command;
        let mut made = Vec::new();
        for (from, to) in writes::copied_by(command).into_iter().chain(writes::copied_aside(command)) {
            // A pattern's matches keep their names.
            let matches =
                (is_pattern(from.as_str()) && to.file_name() == from.file_name()).then(|| expand(&from));
            let pairs = match matches {
                Some(files) => files
                    .into_iter()
                    .map(|file| (to.with_file_name(file.file_name().unwrap_or_default()), file))
                    .collect(),
                None => vec![(to, from)],
            };
            for (to, from) in pairs {
                match self.in_file(case, &from, &Selection::All) {
                    Some(secret) => made.push((to, secret)),
                    None if from.is_dir() && !command.args("").has("--exclude") => {
                        self.copies.folders.push((from, to))
                    }
                    None => {}
                }
            }
        }
        self.copies.forget(command);
        self.copies.files.extend(made);
    }

    fn in_archive(&self, case: &Case, archive: Archive) -> Option<Secret> {
        let mut members = archive.members.iter().filter(|member| !archive.leaves_out(member));
        let named = members.find_map(|member| self.in_file(case, member, &Selection::All));
        named.or_else(|| case.command.remote.is_none().then_some(Secret::Packed(archive)))
    }

    fn stored(&self, case: &Case) -> &[String] {
        self.stored.get_or_init(|| names::stored(case.machine))
    }

    fn variable(&self, case: &Case, name: &str) -> Option<Secret> {
        let is_among = |names: &[String]| names.iter().any(|known| known == name);
        let is_secret = is_secret_variable(name)
            || is_among(&case.command.handed)
            || (names::may_be_stored(name) && is_among(self.stored(case)));
        is_secret.then(|| Secret::Variable(name.to_owned()))
    }

    fn in_file(&self, case: &Case, file: &Utf8Path, selection: &Selection) -> Option<Secret> {
        let by_name = || is_named_secret(file).then(|| Secret::File(file.to_owned()));
        if let Some(copied) = self.copies.files.get(file) {
            return Some(copied.clone());
        }
        if case.command.remote.is_some() || !case.has_time() {
            return by_name();
        }
        if is_pattern(file.as_str()) {
            let matches = expand(file);
            return if matches.is_empty() {
                by_name()
            } else {
                matches.iter().find_map(|file| shown_of(file, selection))
            };
        }
        // Whoever asks a file of secrets for one by name wants to see it, whether or not it is there today.
        let seeks_one = matches!(selection, Selection::Matching(pattern) if pattern.seeks_secret())
            && super::is_env_file(file);
        shown_of(file, if seeks_one { &Selection::All } else { selection })
    }

    fn in_channels(&self, channels: &[Channel]) -> Option<Secret> {
        channels.iter().find_map(|channel| self.channels.get(channel)).map(|(secret, _)| secret.clone())
    }

    fn in_word(&self, case: &Case, word: &Word) -> Option<Secret> {
        self.in_channels(&word.channels)
            .or_else(|| word.variables.iter().find_map(|name| self.variable(case, name)))
            .or_else(|| in_placeholder(case.command, &word.text))
    }

    fn in_stdin(&self, case: &Case, printed: &Printed) -> Option<Secret> {
        match (self.channels.get(&case.command.stdin.filter(|_| printed.stdin)?)?, &printed.selection) {
            (
                (Secret::File(file), true),
                Selection::Matching(_) | Selection::Replaced(..) | Selection::Json(_),
            )
            | ((Secret::File(file), _), Selection::Names) => self.in_file(case, file, &printed.selection),
            ((Secret::Environment, _), Selection::Matching(pattern)) if printed.hides_values => {
                let mut secrets = case
                    .machine
                    .env
                    .keys()
                    .filter_map(|name| name.to_str())
                    .filter(|name| is_secret_variable(name))
                    .chain(
                        case.command
                            .handed
                            .iter()
                            .chain(case.earlier.iter().flat_map(|earlier| &earlier.handed))
                            .map(String::as_str),
                    )
                    .chain(self.stored(case).iter().map(String::as_str));
                secrets
                    .find(|name| pattern.matches(&format!("{name}=")) && !case.command.args("").has("-o"))
                    .map(|name| Secret::Variable(name.to_owned()))
            }
            // A search puts the file's name first.
            ((Secret::Found(_), _), _) if is_first_field(case.command) => None,
            ((Secret::Stored(_, row), _), selection) if row.is("asks") && selection.picks_harmless_part() => {
                None
            }
            ((secret, _), _) => Some(secret.clone()),
        }
    }

    fn printed_by(&self, case: &Case) -> Option<Secret> {
        let command = case.command;
        if let Some(names) = printers::environment_shown(command) {
            return if names.is_empty() {
                Some(Secret::Environment)
            } else {
                names.into_iter().find_map(|name| self.variable(case, name))
            };
        }
        let stored = case.forms().find_map(|case| {
            let row =
                case.command.rows(case.rules, Effect::PrintsSecret).find(|row| case.meets(row).is_some())?;
            Some(Secret::Stored(case.command.program.clone(), row.clone()))
        });
        let in_named = |name: &str| self.in_file(case, &command.path(name), &Selection::All);
        let inline = inline::prints(command).into_iter().find_map(|printed| match printed {
            Inline::Environment => Some(Secret::Environment),
            Inline::Variable(name) => self.variable(case, name),
            Inline::Text(text) => in_placeholder(command, text),
            Inline::File(name) => in_named(name),
        });
        let printed = printers::printed(command, case.rules);
        let in_path = |name: &str| match (command.path(name), &printed.search) {
            (top, Some(search)) if top.is_dir() && command.remote.is_none() => {
                case.has_time().then(|| search.leak(&top, &printed.selection, case.git))?.map(Secret::Found)
            }
            (file, _) => self.in_file(case, &file, &printed.selection),
        };
        let in_operand = |file: &&Word| match file.text.as_str() {
            _ if file.is_pipe() => self.in_channels(&file.channels),
            // `head -n 5` in the secrets folder reads no file named 5.
            count if count.chars().all(|c| c.is_ascii_digit() || c == '-') => None,
            name => in_path(name),
        };
        let searches_here = printed.search.is_some() && printed.files.is_empty() && command.stdin.is_none();
        // The name of a file that can be read is no longer the only evidence.
        let is_hidden = |secret: &Secret| match secret {
            Secret::File(file)
                if file.is_file() && command.remote.is_none() && !self.copies.files.contains_key(file) =>
            {
                printed.hides_values
                    && matches!(printed.selection, Selection::Matching(_))
                    && command.args("").has("-o")
            }
            Secret::Found(_) if command.stdin.is_none() => false,
            _ => printed.hides_values && secret.has_names(),
        };
        let mut shown = (stored.into_iter().chain(inline))
            .chain(printed.files.iter().filter_map(in_operand))
            .chain(searches_here.then_some(".").and_then(in_path))
            .chain(
                printed
                    .globs
                    .iter()
                    .filter(|_| !command.dir.is_dir() || command.remote.is_some())
                    .filter_map(|glob| in_named(glob)),
            )
            .chain(named_inside_arguments(command).into_iter().filter_map(|name| in_history(command, name)))
            .chain(printed.words.iter().filter_map(|word| self.in_word(case, word)))
            .chain(printed.files.iter().filter_map(|word| in_placeholder(command, &word.text)))
            .chain(self.in_stdin(case, &printed))
            .filter(|secret| !is_hidden(secret));
        let first = shown.next()?;
        if first.is_certain() { Some(first) } else { shown.find(Secret::is_certain).or(Some(first)) }
    }

    /// The secret that `set -x` or a verbose option would show.
    fn traced(&self, case: &Case) -> Option<Secret> {
        let command = case.command;
        if !command.is_traced
            && !command.rows(case.rules, Effect::PrintsArguments).any(|row| row.is("traces"))
        {
            return None;
        }
        let sourced = command.args.first().filter(|_| listed("source .", &command.program));
        let in_sourced = || self.in_file(case, &command.path(&sourced?.text), &Selection::All);
        command
            .args
            .iter()
            .filter(|word| !word.is_pipe())
            .find_map(|word| self.in_word(case, word))
            .or_else(in_sourced)
    }

    fn uploaded(&self, case: &Case) -> Option<Secret> {
        let command = case.command;
        let mut names = Vec::new();
        if command.program == "curl" {
            let args = command.args(CURL_VALUED);
            names.extend(args.values("-T --upload-file"));
            names.extend(args.values("-d --data --data-binary").filter_map(|data| data.strip_prefix('@')));
            names.extend(args.values("-F --form").filter_map(|field| Some(field.split_once("=@")?.1)));
        }
        if let Some(row) = command.rows(case.rules, Effect::Uploads).next() {
            names.extend(command.args(row.clause("valued")).texts().take_while(|name| !name.contains(':')));
        }
        // Sending an archive of the whole project is how many people deploy.
        let mut secrets =
            names.into_iter().filter_map(|name| self.in_file(case, &command.path(name), &Selection::All));
        secrets.find(Secret::is_certain)
    }
}

fn is_first_field(command: &Command) -> bool {
    let args = command.args("-d -f");
    command.program == "cut" && args.value("-d") == Some(":") && args.value("-f") == Some("1")
}

/// The secret that `ctrl secrets launch` puts where `{{NAME}}` stands.
fn in_placeholder(command: &Command, text: &str) -> Option<Secret> {
    command.handed.iter().find(|name| text.contains(&placeholder(name))).cloned().map(Secret::Variable)
}

/// An old version of a file is taken to be as harmless as the present one.
fn in_history(command: &Command, name: &str) -> Option<Secret> {
    let file = command.path(name);
    holds_secrets(&file).then_some(Secret::File(file))
}

/// The secret that `bash -x SCRIPT` would show.
fn traced_in_script(case: &Case) -> Option<Secret> {
    let command = case.command;
    let (options, operands) = shell::Args::leading(&command.args, "-o");
    if !listed(SHELLS, &command.program)
        || !options.has("-x")
        || options.has("-c -n")
        || command.remote.is_some()
    {
        return None;
    }
    let script = format!("set -x\n{}", read_text(&command.path(&operands.first()?.text))?);
    let mut flow = Flow::default();
    shell::commands(&script, &command.dir, &case.machine.home, case.rules)
        .ok()?
        .iter()
        .take_while(|_| case.has_time())
        .find_map(|command| {
            let case = Case { command, ..*case };
            let traced = flow.traced(&case);
            flow.follow(&case);
            traced
        })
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
