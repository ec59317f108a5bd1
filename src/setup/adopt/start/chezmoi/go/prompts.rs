//! The template of chezmoi's config. Each of its questions becomes a variable that ctrl prompts for.

use super::expression::{Converter, Expression, Shape, is_free_name};
use super::parse::Piece;
use super::{Converted, Library};
use crate::engine::manifest::variables;
use crate::syntax::document::Value;

#[derive(Clone, Default)]
pub(in crate::setup) struct Asked {
    pub name: String,
    pub question: String,
    /// As a `var` spells its `type=`.
    pub kind: &'static str,
    pub default: Option<Value>,
    /// The key of the config that gets the answer unchanged.
    key: Option<String>,
    /// A word for what it is about.
    about: Option<String>,
}

impl Library<'_> {
    /// The converted template, and its questions.
    pub fn convert_config(&mut self, text: &str) -> Converted<(String, Vec<Asked>)> {
        let needed = self.needed.clone();
        let mut pass = |settled| {
            let mut converter = Converter { asked: Some(Vec::new()), settled, ..Converter::new(self) };
            converter.template(text).map(|jinja| (jinja, converter.asked.unwrap_or_default()))
        };
        // What a question is for shows only after it, so a first pass finds the names.
        let converted = pass(Vec::new()).and_then(|(_, asked)| pass(named(asked)));
        self.needed = needed;
        let (jinja, mut asked) = converted?;
        let mut seen = std::collections::HashSet::new();
        asked.retain(|asked| seen.insert(asked.name.clone()));
        Ok((jinja, asked))
    }
}

/// An answer has the name of the key that it goes to, so that `--var` sets both. Any other has a name of its own.
fn named(asked: Vec<Asked>) -> Vec<Asked> {
    let mut all = asked.clone();
    for (at, own) in all.iter_mut().enumerate() {
        let is_alike =
            |other: &&Asked| other.key == own.key && other.about == own.about && other.kind == own.kind;
        let first =
            asked.iter().position(|other| is_alike(&other)).filter(|_| own.about.is_some()).unwrap_or(at);
        let differs =
            own.about.is_some() && asked.iter().filter(is_alike).any(|other| other.default != own.default);
        let is_shared =
            asked.iter().any(|other| other.about == own.about && !is_alike(&other)) || own.about.is_none();
        let number = if is_shared { (first + 1).to_string() } else { String::new() };
        own.name = match own.key.clone().filter(|key| is_free_name(key) && !differs && !is_shared) {
            Some(key) => key,
            None => match own.about.as_ref().map(|about| format!("{about}_answer{number}")) {
                Some(name) if is_free_name(&name) => name,
                _ => format!("answer{}", first + 1),
            },
        };
        // Each place then keeps its own default, for an empty answer.
        if differs {
            (own.default, own.kind) = (Some("".into()), if own.kind == "text" { "text" } else { "any" });
        }
    }
    all
}

impl Converter<'_, '_> {
    pub(super) fn prompt(&mut self, function: &str, arguments: &[Expression]) -> Converted<Expression> {
        let refused = || format!("`{function}`");
        let text = |at: usize| match arguments.get(at).map(|argument| &argument.shape) {
            Some(Shape::Literal(text)) => Ok(text.clone()),
            _ => Err(format!("`{function}` with a question that is not plain text")),
        };
        let (name, start) = function.strip_suffix("Once").map_or((function, 0), |name| (name, 2));
        let kinds = [
            ("promptString", "text"),
            ("promptChoice", "text"),
            ("promptBool", "bool"),
            ("promptInt", "number"),
        ];
        let (_, kind) = kinds.into_iter().find(|(known, _)| *known == name).ok_or_else(refused)?;
        let choices = arguments.get(start + 1).filter(|_| name == "promptChoice");
        let default = arguments.get(start + 1 + usize::from(choices.is_some()));
        let listed = choices.and_then(|choices| serde_json::from_str::<Vec<String>>(&choices.text).ok());
        let question =
            text(start)? + &listed.map(|words| format!(" ({})", words.join(", "))).unwrap_or_default();
        let about = (start > 0).then(|| text(1)).transpose()?.map(|path| path.replace('.', "_"));
        let known = default.and_then(|default| default.text.parse::<Value>().ok());

        let all = self.asked.as_mut().ok_or_else(refused)?;
        let first =
            Asked { name: "answer".to_owned(), question, kind, default: known.clone(), key: None, about };
        let mut own = self.settled.get(all.len()).cloned().unwrap_or(first);
        let mut value = Expression { answer: Some(all.len()), ..Expression::new(&own.name, Shape::Plain) };
        if let Some(default) = default.filter(|_| known.is_none() || own.default != known) {
            (own.default, own.kind) = (Some("".into()), if kind == "text" { "text" } else { "any" });
            value = Expression::compound(
                format!("{} if {1} == \"\" else {1}", default.inner()?, own.name),
                Shape::Plain,
            );
        } else if self.settled.len() > all.len() {
            variables::fill(&mut self.library.data, &serde_json::json!({&own.name: ""}));
        }
        all.push(own);
        Ok(value)
    }

    /// The prompt that a value comes from: the one that it is the answer of, or else one that was just made.
    fn last_asked(&mut self, value: &Expression) -> Option<&mut Asked> {
        let all = self.asked.as_mut()?;
        match value.answer {
            Some(at) => all.get_mut(at),
            None => all.last_mut().filter(|last| last.about.is_none()),
        }
    }

    pub(super) fn note_variable(&mut self, value: &Expression, name: &str) {
        if let Some(asked) = self.last_asked(value) {
            asked.about.get_or_insert_with(|| name.trim_start_matches('$').to_owned());
        }
    }

    /// Notes the key, if a value is printed as that of one: `key = VALUE` or `key: "VALUE"`.
    pub(super) fn note_key(&mut self, value: &Expression, before: &Piece, after: &Piece) {
        let (Piece::Text(before), Piece::Text(after)) = (before, after) else { return };
        let line = before.rsplit('\n').next().unwrap_or_default().trim_end_matches(['"', '\'']);
        let Some(key) = line.trim_end().strip_suffix(['=', ':']).map(|key| key.trim().trim_matches('"'))
        else {
            return;
        };
        let rest = after.split('\n').next().unwrap_or_default().trim_matches(['"', '\'', ',', ' ', '\r']);
        if let Some(asked) = self.last_asked(value).filter(|asked| asked.key.is_none()) {
            asked.about = Some(key.to_owned());
            asked.key = (value.answer.is_some() && rest.is_empty()).then(|| key.to_owned());
        }
    }
}
