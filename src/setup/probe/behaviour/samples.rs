//! A command or a path that a pattern covers.

use camino::Utf8PathBuf;

use super::scene::Scene;
use crate::engine::fanout::permission_rule::{Anchor, PathPattern, Token, tokens};

/// Only plain words, so that nothing in it can end the list that keeps it from running.
pub(super) fn command(glob: &str) -> Option<String> {
    let command = glob.replace('*', "ctrl-probe");
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./:=@+,~%".contains(c);
    let is_keyword =
        ["if", "for", "while", "until", "case", "function", "select"].contains(&command.split(' ').next()?);
    Some(command).filter(|command| command.chars().all(is_plain) && !is_keyword)
}

/// `name` stands for each `*`, and is the file below a glob that is written as a folder.
pub(super) fn path(glob: &str, name: &str) -> Option<String> {
    let mut glob = glob.to_owned();
    while let Some((open, close)) = glob.find('}').and_then(|close| Some((glob[..close].rfind('{')?, close)))
    {
        let first = glob[open + 1..close].split(',').next()?.to_owned();
        glob.replace_range(open..=close, &first);
    }
    let glob = glob.replace("**/", "").replace("**", "*");
    let spell = |token| match token {
        Token::Literal(c) => Some(c.to_string()),
        Token::Star => Some(name.to_owned()),
        Token::AnyOne => Some("x".to_owned()),
        Token::Class(class) => class.chars().next().filter(char::is_ascii_alphanumeric).map(String::from),
    };
    let path: String = tokens(&glob).into_iter().map(spell).collect::<Option<_>>()?;
    let path = path.trim_start_matches("./").trim_start_matches('/');
    Some(if path.ends_with('/') { [path, name].concat() } else { path.to_owned() })
}

/// A fixed path outside the home and the project has no stand-in, since only the real one would match.
pub(super) fn of_rule(pattern: &PathPattern, scene: &Scene) -> Option<Utf8PathBuf> {
    let fresh = scene.fresh_path();
    let name = fresh.file_stem()?;
    let top = match pattern.anchor {
        _ if pattern.is_exception || pattern.glob.contains('{') => return None,
        Anchor::Home => scene.home.to_owned(),
        Anchor::Project if !pattern.at_any_depth => scene.work.to_owned(),
        _ if pattern.at_any_depth => fresh.with_extension(""),
        _ => return None,
    };
    let path = top.join(path(pattern.glob, name)?);
    Some(if path.is_dir() { path.join(name) } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_only_plain_words() {
        assert_eq!(command("git push *").unwrap(), "git push ctrl-probe");
        for glob in ["a; rm b", "a && b", "a | b", "a $(b)", "a `b`", "a > b", "a\nb", "a & b", "'a"] {
            assert_eq!(command(glob), None, "{glob}");
        }
    }

    #[test]
    fn a_path_fits_its_glob() {
        for (glob, expected) in [
            ("src/**/*.{ts,tsx}", "src/N.ts"),
            ("logs/[0-9]?.log", "logs/0x.log"),
            (r"\[id\]/**", "[id]/N"),
            ("docs/", "docs/N"),
        ] {
            assert_eq!(path(glob, "N").unwrap(), expected);
        }
    }
}
