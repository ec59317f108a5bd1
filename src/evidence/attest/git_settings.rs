//! Which of the user's git settings a lane gets: those that lead to a remote, and none that shape its files.

use camino::Utf8Path;

use crate::base::machine::Machine;
use crate::base::{git, paths};

/// How remotes, submodules and LFS files are reached.
const ACCESS: &str = concat!(
    r"^((http|protocol|filter\.lfs)\..*|url\..*\.insteadof|safe\.directory|ssh\.variant",
    r"|lfs\.(.*\.access|standalonetransferagent|customtransfer\..*)",
    r"|core\.(sshcommand|longpaths)|credential\.(.*\.)?usehttppath)$"
);
/// Where the remotes are, and how git gets what a partial clone or an LFS pointer lacks.
const REMOTES: &str = r"^(remote\..*\.(url|fetch|promisor|partialclonefilter|uploadpack|lfsurl|proxy)|lfs\.url|filter\.lfs\..*|extensions\.partialclone)$";

fn matching(machine: &Machine, root: &Utf8Path, pattern: &str) -> Vec<(String, String)> {
    // Git exits 1 if there is none.
    let listed = git::output(machine, root, &["config", "-z", "--get-regexp", pattern]).unwrap_or_default();
    let entries =
        listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// The text of the lane's `~/.gitconfig`.
pub(super) fn global(machine: &Machine, root: &Utf8Path) -> String {
    let home = format!(" {}/", machine.home);
    let settings = matching(machine, root, ACCESS).into_iter();
    let settings = settings.map(|(key, value)| (key, machine.expand(&value).as_str().replace(" ~/", &home)));
    text(settings.chain(credential_helper(machine, root).map(|helper| ("credential.helper".into(), helper))))
}

/// Asks the user's own git for a login, since their helpers keep it in their home.
fn credential_helper(machine: &Machine, root: &Utf8Path) -> Option<String> {
    let names = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "DBUS_SESSION_BUS_ADDRESS"];
    let own = names.into_iter().filter_map(|name| Some(format!("{name}={}", machine.var(name)?)));
    let variables: Vec<_> = own.chain([format!("HOME={}", machine.home)]).collect();
    let variables = shlex::try_join(variables.iter().map(String::as_str)).ok()?;
    Some(format!(
        "!f() {{ test \"$1\" = get || exit 0; unset GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_DIR GIT_WORK_TREE; \
         env {variables} GIT_TERMINAL_PROMPT=0 git -C {} credential fill; }}; f",
        shlex::try_quote(root.as_str()).ok()?
    ))
}

/// What the lane's repository adds to its own settings.
pub(super) fn local(machine: &Machine, root: &Utf8Path) -> String {
    text(matching(machine, root, REMOTES).into_iter().map(|(key, value)| match key.as_str() {
        "extensions.partialclone" => (format!("remote.{value}.promisor"), "true".to_owned()),
        _ if key.ends_with(".url") && value.starts_with('.') => {
            (key, paths::normalize(&root.join(value)).into())
        }
        _ => (key, value),
    }))
}

/// Written here and not by `git config`, since a value may be a secret and others can read a command line.
fn text(settings: impl Iterator<Item = (String, String)>) -> String {
    let quote =
        |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let entry = |(key, value): (String, String)| {
        let (section, name) = key.rsplit_once('.')?;
        let section =
            section.split_once('.').map_or(section.into(), |(top, sub)| format!("{top} {}", quote(sub)));
        Some(format!("[{section}]\n\t{name} = {}\n", quote(&value)))
    };
    settings.filter_map(entry).collect()
}
