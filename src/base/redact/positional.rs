//! Passwords that no name announces: their place in a command or a line tells.

use std::ops::Range;

/// Programs, their options that take a password, and whether `USER:` comes before it.
const OPTIONS: &[(&[&str], &[&str], bool)] = &[
    (&["curl"], &["-u", "-U", "--user", "--proxy-user"], true),
    (&["http", "https", "xh"], &["-a"], true),
    (&["sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "cqlsh"], &["-p"], false),
    (&["sqlcmd", "bcp", "zip", "unzip", "mosquitto_pub", "mosquitto_sub"], &["-P"], false),
    (&["ldapsearch", "ldapadd", "ldapmodify"], &["-w"], false),
    (&["redis-cli"], &["-a", "--pass"], false),
    // As in `docker login`.
    (&["login"], &["-p"], false),
];
/// Programs to which `-p WORD`, with a space, asks for the password and names a database.
const MYSQL: [&str; 4] = ["mysql", "mysqldump", "mysqladmin", "mariadb"];
/// Settings whose value is `USER:PASSWORD`, as in `.curlrc`.
const LOGINS: [&str; 7] = ["user", "proxy-user", "u", "login", "userpass", "userpwd", "basic-auth"];
/// Bundler keeps a login under `BUNDLE_` and a host. These groups of its settings are no hosts.
const BUNDLER_GROUPS: [&str; 5] = ["BUILD", "GEM", "LOCAL", "MIRROR", "PATH"];
/// How the clients' permission rules for a command start.
const RULES: [&str; 4] = ["Bash(", "Shell(", "shell(", "shell_command("];
const LONGEST_RULE: usize = 400;
/// Stand around a word in a shell line, or in a list of arguments.
const PUNCTUATION: [char; 7] = ['"', '\'', '\\', '`', ',', '[', ']'];

/// The passwords in a line, which comes without its indentation.
pub(super) fn passwords(line: &str) -> Vec<Range<usize>> {
    let inner = |part: &str| {
        let start = part.as_ptr() as usize - line.as_ptr() as usize;
        start..start + part.len()
    };
    let whole = [pgpass(line), netrc(line), xml(line), login(line), bundler(line)].into_iter().flatten();
    whole.chain(arguments(line)).map(inner).collect()
}

/// For a list of arguments, which does not say whose they are. Docker's `-u 1000:1000` is no login.
pub(super) fn user_before_password<'a>(previous: &str, argument: &'a str) -> Option<&'a str> {
    let (user, password) = argument.split_once(':').filter(|_| ["-u", "--user"].contains(&previous))?;
    (user.parse::<u32>().is_err() && super::shapes::literal_part(password).is_some()).then_some(user)
}

/// Whether `argument` stands where a password would: after `--login NAME`, or after an email address.
pub(super) fn follows_account(earlier: &str, previous: &str, argument: &str) -> bool {
    let is_address = previous.split_once('@').is_some_and(|(name, host)| {
        let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
        !name.is_empty()
            && !previous.contains(['/', ':'])
            && ending.len() > 1
            && ending.chars().all(char::is_alphabetic)
    });
    let is_other =
        argument.starts_with('-') || argument.contains("://") || super::harmless::is_path(argument);
    (is_address || (earlier == "--login" && !previous.starts_with('-'))) && !is_other
}

/// Whether `before` ends inside a permission rule, such as `Bash(mysql -p`.
pub(super) fn is_in_rule(before: &str) -> bool {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_RULE))..];
    RULES.iter().filter_map(|rule| before.rsplit_once(rule)).any(|(_, inside)| !inside.contains(')'))
}

/// A rule's word without the `:*)` or `)` that ends the rule, and without what follows that.
pub(super) fn without_rule_end(word: &str) -> &str {
    let inside = word.rsplit_once(')').map_or(word, |(inside, _)| inside);
    inside.strip_suffix(":*").unwrap_or(inside).trim_end_matches(['"', '\'', '\\'])
}

/// The name and the one word of `name = word`, `name: "word"` or `--name word`.
fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("export ").unwrap_or(line).split_once([' ', '\t', '=', ':'])?;
    let rest = rest.trim_start_matches([' ', '\t', '=', ':']);
    let value = rest.split_once(" #").map_or(rest, |(value, _)| value).trim_end().trim_matches(['"', '\'']);
    (!value.contains(' ')).then_some((name.trim_start_matches('-'), value))
}

/// `user = "me:password"`. In a container's `user: 1000:1000` or `user: app:app`, a group follows.
fn login(line: &str) -> Option<&str> {
    let (name, value) = setting(line)?;
    let (user, password) = value.split_once(':')?;
    let is_group = user == password || user.parse::<u32>().is_ok() || user.starts_with('$');
    (LOGINS.iter().any(|login| login.eq_ignore_ascii_case(name))
        && !is_group
        && !password.starts_with([':', '/']))
    .then_some(password)
}

/// `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`, or a token alone.
fn bundler(line: &str) -> Option<&str> {
    let (name, value) = setting(line)?;
    let (group, _) = name.strip_prefix("BUNDLE_")?.split_once("__")?;
    (!BUNDLER_GROUPS.contains(&group)).then_some(value)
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
