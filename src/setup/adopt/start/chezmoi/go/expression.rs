//! Values: variables, fields and pipelines.

use std::collections::HashSet;

use super::parse::{Operand, Pipeline};
use super::{Asked, Converted, Library, literal};
use crate::engine::resource::template::GLOBALS;
use crate::syntax::document::Value;

/// Names that mean something else in a template.
const RESERVED: &str = "os arch host user home root state profile loop self super caller true false none True False None \
    and or not in is if else";

/// What is known of a value before the template runs.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Shape {
    #[default]
    Unknown,
    /// Text, a whole number or a boolean, which both languages print alike.
    Plain,
    Literal(String),
    /// A path in the repository, from its top.
    Path(String),
    List,
    Data(Value),
    /// All the variables.
    Root,
    /// `.chezmoi`, or a table in it.
    Facts(&'static str),
    /// One of ctrl's facts, with ctrl's words and Go's where they differ.
    Renamed(&'static str, &'static [(&'static str, &'static str)]),
    /// It can be tested, and nothing else.
    Test,
}

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub text: String,
    pub shape: Shape,
    /// Whether it needs brackets inside another.
    pub is_compound: bool,
    /// The prompt whose answer it is.
    pub answer: Option<usize>,
}

const SYSTEMS: &[(&str, &str)] = &[("macos", "darwin")];
const PROCESSORS: &[(&str, &str)] = &[("x86_64", "amd64"), ("aarch64", "arm64"), ("x86", "386")];

impl Expression {
    pub fn new(text: impl Into<String>, shape: Shape) -> Self {
        Self { text: text.into(), shape, ..Self::default() }
    }

    pub fn compound(text: String, shape: Shape) -> Self {
        Self { is_compound: true, ..Self::new(text, shape) }
    }

    pub fn root() -> Self {
        Self::new("vars", Shape::Root)
    }

    /// As a part of another.
    pub fn inner(&self) -> Converted<String> {
        match self.shape {
            Shape::Facts(name) => Err(format!("`.{name}` as a whole")),
            Shape::Test => Err("`stat`, other than as a test".to_owned()),
            _ => Ok(self.test()),
        }
    }

    /// As a part of another, which only asks whether it holds.
    pub fn test(&self) -> String {
        if self.is_compound { format!("({})", self.text) } else { self.text.clone() }
    }

    /// The text that Go would print.
    pub fn printed(&self) -> Converted<String> {
        match self.shape {
            Shape::Root => Err("`.` as a whole".to_owned()),
            Shape::Plain | Shape::Literal(_) | Shape::Path(_) | Shape::Renamed(..) => self.inner(),
            _ => Ok(format!("({} | go_text)", self.inner()?)),
        }
    }
}

pub(in crate::setup) struct Converter<'c, 'a> {
    pub(super) library: &'c mut Library<'a>,
    pub(super) dot: Expression,
    /// Go's variables that are in scope, the innermost last.
    pub(super) variables: Vec<(String, Expression)>,
    pub(super) names: HashSet<String>,
    /// Statements that must come before the tag at hand.
    pub(super) before: Vec<String>,
    /// The prompts so far. Only the template of the config may have any.
    pub(super) asked: Option<Vec<Asked>>,
    /// What an earlier pass has found out about them.
    pub(super) settled: Vec<Asked>,
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a variable can be called this in a template.
pub(super) fn is_free_name(name: &str) -> bool {
    is_name(name) && !GLOBALS.contains(&name) && RESERVED.split_whitespace().all(|word| word != name)
}

impl<'c, 'a> Converter<'c, 'a> {
    pub fn new(library: &'c mut Library<'a>) -> Self {
        Self::with_dot(library, Expression::root())
    }

    pub(super) fn with_dot(library: &'c mut Library<'a>, dot: Expression) -> Self {
        let (variables, names, before, settled) =
            (vec![("$".to_owned(), dot.clone())], HashSet::new(), Vec::new(), Vec::new());
        Self { library, dot, variables, names, before, asked: None, settled }
    }

    /// A pipeline as a test that stands alone.
    pub fn condition(&mut self, pipeline: &Pipeline) -> Converted<String> {
        let test = self
            .pipeline(pipeline)
            .and_then(|value| if value.shape == Shape::Test { Ok(value.test()) } else { value.inner() });
        if std::mem::take(&mut self.before).is_empty() {
            test
        } else {
            Err("a template in a test".to_owned())
        }
    }

    /// Has a variable stand for its value from now on, or for nothing that can be converted.
    pub fn substitute(&mut self, pipeline: &Pipeline, is_certain: bool) {
        let value = self
            .pipeline(pipeline)
            .ok()
            .filter(|_| is_certain && std::mem::take(&mut self.before).is_empty());
        self.variables.retain(|(name, _)| !pipeline.variables.contains(&name.as_str()));
        self.variables.extend(pipeline.variables.first().map(|name| (*name).to_owned()).zip(value));
    }

    pub(super) fn pipeline(&mut self, pipeline: &Pipeline) -> Converted<Expression> {
        let mut value = None;
        for command in &pipeline.commands {
            value = Some(match command.as_slice() {
                [Operand::Word(name), rest @ ..] if is_function(name) => {
                    let mut arguments =
                        rest.iter().map(|operand| self.operand(operand)).collect::<Converted<Vec<_>>>();
                    // To name the function tells more than to name an argument of it.
                    super::functions::check(name)?;
                    arguments.iter_mut().for_each(|arguments| arguments.extend(value.take()));
                    self.call(name, &arguments?)?
                }
                [only] if value.is_none() => self.operand(only)?,
                _ => return Err("a call of a method".to_owned()),
            });
        }
        value.ok_or_else(|| "an empty action".to_owned())
    }

    fn operand(&mut self, operand: &Operand) -> Converted<Expression> {
        let (start, fields) = match operand {
            Operand::Text(text) => return Ok(Expression::new(literal(text), Shape::Literal(text.clone()))),
            Operand::Group(inner, _) if !inner.variables.is_empty() => {
                return Err("an assignment in brackets".to_owned());
            }
            Operand::Group(inner, fields) => (self.pipeline(inner)?, *fields),
            Operand::Word("nil") => return Ok(Expression::new("none", Shape::Unknown)),
            Operand::Word(name) if is_function(name) => {
                let (name, fields) = name.split_once('.').unwrap_or((name, ""));
                (self.call(name, &[])?, fields)
            }
            Operand::Word(word) if word.starts_with('.') => (self.dot.clone(), *word),
            Operand::Word(word) if word.starts_with('$') => {
                let (name, fields) = word.split_once('.').unwrap_or((word, ""));
                let known = self.variables.iter().rfind(|(known, _)| known == name);
                (known.ok_or_else(|| format!("the variable `{name}`"))?.1.clone(), fields)
            }
            Operand::Word(word)
                if ["true", "false"].contains(word)
                    || word.parse::<i64>().is_ok_and(|number| number.to_string() == *word) =>
            {
                return Ok(Expression::new(*word, Shape::Plain));
            }
            Operand::Word(word) => return Err(format!("the number {word}")),
        };
        let mut fields = fields.split('.').filter(|name| !name.is_empty());
        fields.try_fold(start, |value, name| {
            if value.shape == Shape::Root && name != "chezmoi" {
                self.library.needed.insert(name.to_owned());
            }
            self.field(&value, name)
        })
    }

    pub(super) fn field(&self, of: &Expression, name: &str) -> Converted<Expression> {
        let shape = |value: &Value| match value {
            Value::String(_) | Value::Bool(_) => Shape::Plain,
            Value::Number(number) if number.is_i64() => Shape::Plain,
            Value::Array(_) => Shape::List,
            Value::Object(_) => Shape::Data(value.clone()),
            _ => Shape::Unknown,
        };
        let key = if is_name(name) { format!(".{name}") } else { format!("[{}]", literal(name)) };
        Ok(match &of.shape {
            Shape::Root if name == "chezmoi" => Expression::new("", Shape::Facts("chezmoi")),
            Shape::Root if is_free_name(name) => Expression::new(name, shape(&self.library.data[name])),
            Shape::Root => Expression::new(format!("vars{key}"), shape(&self.library.data[name])),
            Shape::Facts(table) => self.fact(table, name).ok_or_else(|| format!("`.{table}.{name}`"))?,
            _ if name == "chezmoi" => return Err("`.chezmoi` through a variable".to_owned()),
            Shape::Data(table) => Expression::new(of.inner()? + &key, shape(&table[name])),
            _ => Expression::new(of.inner()? + &key, Shape::Unknown),
        })
    }

    fn fact(&self, table: &str, name: &str) -> Option<Expression> {
        let plain = |text: &str| Expression::new(text, Shape::Plain);
        let renamed = |fact, words: &'static [(&str, &str)]| {
            let pairs: Vec<_> =
                words.iter().map(|(ours, theirs)| format!("\"{ours}\": \"{theirs}\"")).collect();
            Expression::compound(
                format!("{{{}}}[{fact}] | default({fact})", pairs.join(", ")),
                Shape::Renamed(fact, words),
            )
        };
        Some(match (table, name) {
            ("chezmoi", "os") => renamed("os", SYSTEMS),
            ("chezmoi", "arch") => renamed("arch", PROCESSORS),
            ("chezmoi", "hostname") => plain("(host | split(\".\") | first)"),
            ("chezmoi", "username") => plain("user"),
            ("chezmoi", "homeDir" | "destDir") => plain("home"),
            ("chezmoi", "pathSeparator") => plain("\"/\""),
            ("chezmoi", "workingTree") => in_repository(""),
            ("chezmoi", "sourceDir") => in_repository(self.library.source),
            ("chezmoi", "osRelease") => Expression::new("", Shape::Facts("chezmoi.osRelease")),
            ("chezmoi", "kernel") => Expression::new("", Shape::Facts("chezmoi.kernel")),
            ("chezmoi.kernel", _) if is_name(name) => plain(&format!("kernel.{name}")),
            ("chezmoi.osRelease", _) if is_name(name) => {
                let name = name.replace("ID", "Id").replace("URL", "Url");
                let spelled =
                    |c: char| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.to_string() };
                plain(&format!("distro.{}", name.chars().map(spelled).collect::<String>()))
            }
            _ => return None,
        })
    }
}

pub(super) fn in_repository(path: &str) -> Expression {
    match path {
        "" => Expression::new("root", Shape::Path(String::new())),
        _ => Expression::compound(
            format!("root ~ {}", literal(&format!("/{path}"))),
            Shape::Path(path.to_owned()),
        ),
    }
}

fn is_function(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && !["true", "false", "nil"].contains(&word)
}
