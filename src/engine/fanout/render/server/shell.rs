//! Has `sh` expand a local server's references, for a client that cannot be trusted to. No value is ever written.

use std::collections::BTreeMap;

use crate::clients::formats::native::PROJECT_VARIABLE;
use crate::engine::fanout::item::Server;
use crate::engine::fanout::references::{Piece, is_variable, pieces, texts, variables};
use crate::engine::fanout::render::shell_word;
use crate::syntax::dotenv;

/// What a client that fills in its own settings would act on.
pub(super) const ACTED_ON: [&str; 2] = ["{env:", "{file:"];

/// A local server with nothing left for the client to expand.
pub(super) struct Literal {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// `marker` is a file at the project's top, by which that folder is found from one below.
pub(super) fn literal(server: &Server, marker: Option<&str>) -> Result<Literal, String> {
    let is_plain =
        |text: &str| variables(text).next().is_none() && !ACTED_ON.iter().any(|sign| text.contains(sign));
    let is_passed_on = |name: &str, text: &str| {
        name != PROJECT_VARIABLE && pieces(text) == [Piece::Variable { name, default: None }]
    };
    let given = server.env.iter().filter(|(name, text)| !is_passed_on(name, text));
    let (env, computed): (BTreeMap<_, _>, BTreeMap<_, _>) =
        given.map(|(name, text)| (name.clone(), text.clone())).partition(|(_, text)| is_plain(text));
    let words: Vec<_> = server.command.iter().chain(&server.args).cloned().collect();
    if computed.is_empty() && words.iter().all(|word| is_plain(word)) {
        return Ok(Literal { words, env });
    }
    if let Some(name) = computed.keys().find(|name| !is_variable(name)) {
        return Err(format!("a shell cannot set the variable {name:?}"));
    }
    let mut line = String::new();
    let names_project = texts(server).flat_map(|text| variables(text)).any(|name| name == PROJECT_VARIABLE);
    if names_project {
        let climb = |marker| format!("until [ -f {} ] || [ / -ef . ]; do cd ..; done; ", shell_word(marker));
        line += &format!("{PROJECT_VARIABLE}=$({}pwd); ", marker.map(climb).unwrap_or_default());
    }
    line.extend(computed.iter().map(|(name, text)| format!("{name}={} ", word(text))));
    line += "exec";
    line.extend(words.iter().map(|text| format!(" {}", word(text))));
    Ok(Literal { words: vec!["sh".to_owned(), "-c".to_owned(), line], env })
}

fn word(text: &str) -> String {
    let apart = |word: String, sign: &&str| word.replace(sign, &sign.replace('{', "{''"));
    let piece = |piece| match piece {
        Piece::Text(text) => ACTED_ON.iter().fold(shell_word(text), apart),
        Piece::Variable { name, default: None } => format!("\"${{{name}}}\""),
        Piece::Variable { name, default: Some(default) } => {
            format!("\"${{{name}:-{}}}\"", dotenv::double_quoted(default))
        }
    };
    if text.is_empty() { shell_word("") } else { pieces(text).into_iter().map(piece).collect() }
}
