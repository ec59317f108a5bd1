//! Passwords that no name announces: their place in a command or a line tells.

use std::ops::Range;

/// Programs, their options that take a password, and whether `USER:` comes before it.
const OPTIONS: &[(&[&str], &[&str], bool)] = &[
    (&["curl"], &["-u", "-U", "--user", "--proxy-user"], true),
    (&["http", "https", "xh"], &["-a"], true),
    (&["sshpass"], &["-p"], false),
    (&["redis-cli"], &["-a", "--pass"], false),
    // As in `docker login`.
    (&["login"], &["-p"], false),
];
/// To these, `-p WORD` with a space asks for the password and names a database.
const MYSQL: [&str; 4] = ["mysql", "mysqldump", "mysqladmin", "mariadb"];
/// Stand around a word in a shell line, or in a list of arguments.
const PUNCTUATION: [char; 7] = ['"', '\'', '\\', '`', ',', '[', ']'];

/// The passwords in a line, which comes without its indentation.
pub(super) fn passwords(line: &str) -> Vec<Range<usize>> {
    let inner = |part: &str| {
        let start = part.as_ptr() as usize - line.as_ptr() as usize;
        start..start + part.len()
    };
    let whole = [pgpass(line), netrc(line), xml(line)].into_iter().flatten();
    whole.chain(arguments(line)).map(inner).collect()
}

/// For a list of arguments, which does not say whose they are. Docker's `-u 1000:1000` is no login.
pub(super) fn user_before_password<'a>(previous: &str, argument: &'a str) -> Option<&'a str> {
    let (user, password) = argument.split_once(':').filter(|_| ["-u", "--user"].contains(&previous))?;
    (user.parse::<u32>().is_err() && super::shapes::literal_part(password).is_some()).then_some(user)
}

/// `host:port:database:user:password`
fn pgpass(line: &str) -> Option<&str> {
    let mut fields = line.splitn(5, ':');
    let [host, port, database, user] = std::array::from_fn(|_| fields.next().unwrap_or_default());
    let password = fields.next()?;
    let is_name =
        |field: &str| !field.is_empty() && field.chars().all(|c| c.is_alphanumeric() || "*_-./@".contains(c));
    let is_port = port == "*" || port.parse::<u16>().is_ok_and(|port| port >= 1024);
    let is_ipv6 = database.chars().chain(user.chars()).all(|c| c.is_ascii_hexdigit());
    (is_port && [host, database, user].into_iter().all(is_name) && !is_ipv6).then_some(password)
}

/// `password WORD`, alone or after `login NAME`.
fn netrc(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    match std::array::from_fn::<_, 5, _>(|_| words.next()) {
        [Some("password"), Some(password), None, ..] => Some(password),
        [Some("login"), Some(_), Some("password"), Some(password), None] => Some(password),
        _ => None,
    }
    .filter(|password| password.contains(char::is_alphanumeric))
}

/// As in Maven's `settings.xml`.
fn xml(line: &str) -> Option<&str> {
    Some(line.split_once("<password>")?.1.split_once("</")?.0)
}

fn arguments(line: &str) -> Vec<&str> {
    let (mut found, mut program, mut previous) = (Vec::new(), "", "");
    if !line.contains('-') {
        return found;
    }
    let is_known =
        |name: &&str| MYSQL.contains(name) || OPTIONS.iter().any(|(names, ..)| names.contains(name));
    let words = line.split(char::is_whitespace).flat_map(|word| word.split("\",\""));
    for word in words.map(|word| word.trim_matches(PUNCTUATION)).filter(|word| !word.is_empty()) {
        found.extend(password_in(program, previous, word));
        if ["|", "||", "&&", "ssh"].contains(&word) || word.ends_with(';') {
            program = "";
        }
        program = word.rsplit(['/', '(', '"', '\'']).next().filter(is_known).unwrap_or(program);
        previous = word;
    }
    found
}

/// The password in one argument of `program`, which follows `previous`.
fn password_in<'a>(program: &str, previous: &str, word: &'a str) -> Option<&'a str> {
    if MYSQL.contains(&program) {
        return word.strip_prefix("-p").map(|rest| rest.trim_start_matches(PUNCTUATION));
    }
    let (_, options, has_user) = OPTIONS.iter().find(|(names, ..)| names.contains(&program))?;
    let attached =
        || options.iter().find_map(|option| word.strip_prefix(option).filter(|_| option.len() == 2));
    let value = if options.contains(&previous) { word } else { attached()? };
    if *has_user { value.split_once(':').map(|(_, password)| password) } else { Some(value) }
}
