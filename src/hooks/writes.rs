//! The files that a command writes.

use camino::{Utf8Path, Utf8PathBuf};

use super::secret::inline_code;
use super::shell::{Command, Output, Word, listed};

pub(super) const TAR_VALUED: &str = "-f --file -C --directory --exclude -X -T -I -b";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteMode {
    Replace,
    /// It writes only where there is no file, or keeps the old one as a backup.
    Create,
    Append,
    /// In place, by a script.
    Edit,
}

pub(super) fn written_by(command: &Command) -> Vec<(Utf8PathBuf, WriteMode)> {
    let (names, mode) = named_in(command);
    let mut files: Vec<_> = names.iter().map(|name| (command.path(name), mode)).collect();
    if let Output::File(file) = &command.stdout {
        files.push((file.clone(), if command.appends { WriteMode::Append } else { WriteMode::Replace }));
    }
    files
}

/// Each source of `cp` and its like, with where it goes.
pub(super) fn copied_by(command: &Command) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
    if !listed("cp mv install ln rsync", &command.program) {
        return Vec::new();
    }
    let is_rsync = command.program == "rsync";
    let args =
        command.args(if is_rsync { "-e --exclude --include" } else { "-m -o -g -t --target-directory" });
    let mut sources: Vec<&str> = args.texts().collect();
    let folder = args.value("-t --target-directory");
    let Some(target) = folder.or_else(|| sources.pop()) else { return Vec::new() };
    let place = command.path(target);
    let is_folder = folder.is_some() || sources.len() > 1 || target.ends_with('/') || place.is_dir();
    let pair = |source: &str| {
        let is_content = source.ends_with("/.") || (is_rsync && source.ends_with('/'));
        let name = Utf8Path::new(source).file_name().filter(|_| is_folder && !is_content);
        (command.path(source), name.map_or_else(|| place.clone(), |name| place.join(name)))
    };
    sources.into_iter().map(pair).collect()
}

/// The copies that `sed -i.bak` and `dd` leave, each after its source.
pub(super) fn copied_aside(command: &Command) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
    let after = |start: &str| command.args.iter().find_map(|word| word.text.strip_prefix(start));
    match command.program.as_str() {
        "dd" => after("if=")
            .zip(after("of="))
            .map(|(from, to)| (command.path(from), command.path(to)))
            .into_iter()
            .collect(),
        "sed" | "gsed" | "perl" => {
            let suffix = after("--in-place=").or_else(|| after("-i")).or_else(|| after("-pi"));
            let Some(suffix) = suffix.filter(|suffix| !suffix.is_empty()) else { return Vec::new() };
            let files = named_in(command).0.into_iter();
            files.map(|name| (command.path(&name), command.path(&format!("{name}{suffix}")))).collect()
        }
        _ => Vec::new(),
    }
}

/// The arguments of `tar`, with the old form `czf FILE` spelled as options.
pub(super) fn tar_words(command: &Command) -> Vec<Word> {
    let mut rest = command.args.iter().cloned().peekable();
    let mut words = Vec::new();
    for letter in rest.next_if(|word| !word.text.starts_with('-')).unwrap_or_default().text.chars() {
        let option = format!("-{letter}");
        let value = listed(TAR_VALUED, &option).then(|| rest.next()).flatten();
        words.extend([Word::literal(option)].into_iter().chain(value));
    }
    words.extend(rest);
    words
}

fn named_in(command: &Command) -> (Vec<String>, WriteMode) {
    let replacing_unless = |is_mild: bool, mild| if is_mild { mild } else { WriteMode::Replace };
    let (names, mode): (Vec<&str>, _) = match command.program.as_str() {
        "tee" | "sponge" => {
            let args = command.args("");
            (args.texts().collect(), replacing_unless(args.has("-a --append"), WriteMode::Append))
        }
        "sed" | "gsed" | "perl" => {
            let args = command.args("-e --expression -f");
            let script = usize::from(!args.has("-e --expression -f"));
            let files = args.texts().filter(|name| !name.is_empty()).skip(script);
            (files.filter(|_| args.has("-i --in-place")).collect(), WriteMode::Edit)
        }
        "cp" | "mv" | "install" | "ln" | "rsync" => {
            let args = command.args("-m -o -g");
            let keeps = match command.program.as_str() {
                "ln" => !args.has("-f --force"),
                _ => {
                    args.has("-n --no-clobber -i -b --backup --ignore-existing")
                        || args.value("--update") == Some("none")
                }
            };
            let names = copied_by(command).into_iter().map(|(_, to)| to.into_string()).collect();
            return (names, replacing_unless(keeps, WriteMode::Create));
        }
        "dd" => (
            command.args("").texts().filter_map(|operand| operand.strip_prefix("of=")).collect(),
            WriteMode::Replace,
        ),
        "curl" => (command.args("-o --output -H -d -X").values("-o --output").collect(), WriteMode::Replace),
        "wget" => (command.args("-O").values("-O --output-document").collect(), WriteMode::Replace),
        "vercel" if command.starts_with("vercel env pull") => {
            (vec![command.args("--environment").texts().nth(2).unwrap_or(".env.local")], WriteMode::Replace)
        }
        _ => (replaced_inline(inline_code(command)).collect(), WriteMode::Replace),
    };
    (names.into_iter().map(str::to_owned).collect(), mode)
}

/// The files in `open("FILE", "w")` and `writeFileSync("FILE", …)`.
fn replaced_inline(code: &str) -> impl Iterator<Item = &str> {
    let calls =
        ["open(", "writeFileSync(", "File.write("].into_iter().flat_map(|call| code.match_indices(call));
    calls.take(64).filter_map(|(at, call)| {
        let (name, rest) = code[at + call.len()..].strip_prefix(['\'', '"'])?.split_once(['\'', '"'])?;
        let is_write = call != "open(" || rest.trim_start_matches([',', ' ', '\'', '"']).starts_with('w');
        // A script that has named the file before has most likely read it, and writes it back edited.
        (is_write && !code[..at].contains(name)).then_some(name)
    })
}

/// Whether the script has looked for `file` or has copied it, before it writes there.
pub(super) fn is_provided_for(file: &Utf8Path, earlier: &[Command]) -> bool {
    earlier.iter().any(|command| match command.program.as_str() {
        "test" | "[" => command.args.windows(2).any(|pair| {
            matches!(pair[0].text.as_str(), "-e" | "-f" | "-s") && command.path(&pair[1].text) == file
        }),
        "cp" | "mv" => command.args("").texts().next().is_some_and(|source| command.path(source) == file),
        _ => false,
    })
}
