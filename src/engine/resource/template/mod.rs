//! Jinja templates, for nodes that say `template=#true`.

mod filters;
mod jinja;
mod machine;
mod secrets;
mod variables;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use minijinja::{Error, ErrorKind, Value};

use super::{Lowering, Sources};
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::base::{codes, paths, redact};
use crate::engine::manifest::{Facts, Manifest};
use crate::engine::model::secret_files;
use crate::engine::source::Kind;
use crate::syntax::kdl::{Node, NodeEntry};
use jinja::Question;
pub(crate) use jinja::{GLOBALS, compiles};
use secrets::SecretReader;

/// What a node's templates have read.
#[derive(Default)]
pub(crate) struct Used {
    pub variables: Vec<String>,
    /// The first variable of the environment.
    pub env: Option<String>,
    /// The texts that only this machine has, each with its name: answers, the environment, optional files of variables.
    pub own: std::collections::BTreeMap<String, String>,
    pub secret_readers: Vec<SecretReader>,
    /// The dotted names of the variables that a template of variables has made from secrets.
    made_of_secrets: std::collections::HashSet<String>,
}

/// A shorter text turns up anywhere by chance.
const SHORTEST_OWN: usize = 4;

/// Renders for one node. Unlike a [`Lowering`], several threads can share it.
#[derive(Clone, Copy)]
pub(crate) struct Templates<'a> {
    facts: &'a Facts<'a>,
    manifest: &'a Manifest,
    sources: &'a Sources<'a>,
    used: &'a Mutex<Used>,
    /// The client that an item is rendered for.
    client: Option<&'a str>,
    /// Whether the template is itself a file of variables, and so cannot see others of its kind.
    is_data: bool,
    /// Whether it gets altered secrets, which shows what depends on them.
    alters_secrets: bool,
}

/// A template, or a file that one includes.
struct Text {
    /// For `text=`, the manifest.
    path: Utf8PathBuf,
    name: String,
    text: String,
}

impl Lowering<'_> {
    pub fn templates(&self) -> Templates<'_> {
        let Self { facts, manifest, sources, used, .. } = self;
        Templates { facts, manifest, sources, used, client: None, is_data: false, alters_secrets: false }
    }

    /// The text that a node's `from=` or `text=` gives, rendered if it is a template.
    pub(super) fn body(&self, node: &Node) -> Result<String> {
        match (node.prop("from"), node.prop("text")) {
            (Some(from), _) => self.text_of(from, node.flag("template")),
            (_, Some(text)) => self.inline(text, node.flag("template")),
            _ => Ok(String::new()),
        }
    }

    /// The text of the file that `entry` names.
    pub(super) fn text_of(&self, entry: &NodeEntry, is_template: bool) -> Result<String> {
        let path = self.sources.require_kind(entry, Kind::File)?;
        let text = self.sources.verbatim(&path)?.unwrap_or_default();
        if is_template { self.templates().render(text, &path) } else { Ok(text) }
    }

    /// The text of `entry` itself.
    pub(super) fn inline(&self, entry: &NodeEntry, is_template: bool) -> Result<String> {
        let text = entry.text().to_owned();
        if is_template { self.templates().render_text(Text::inline(entry, text)) } else { Ok(text) }
    }

    /// Whether the node's `if=` holds, or it has none.
    pub fn applies(&self, node: &Node) -> Result<bool> {
        let Some(test) = node.prop("if") else { return Ok(true) };
        let readers = self.templates().used().secret_readers.len();
        let text = format!("{{% if {} %}}yes{{% endif %}}", test.text());
        let said = self.templates().render_text(Text::inline(test, text));
        // A condition puts nothing of a secret in a file.
        self.templates().used().secret_readers.truncate(readers);
        Ok(said.map_err(|problem| problem.at(&test.origin))? == "yes")
    }
}

impl Text {
    fn inline(entry: &NodeEntry, text: String) -> Self {
        let name = entry.name.as_ref().map_or_else(|| "the text".to_owned(), |name| format!("{name}="));
        Self { path: entry.origin.file.path.clone(), name, text }
    }
}

impl<'a> Templates<'a> {
    fn note_own(&self, name: &str, value: &serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text)
                if text.trim().len() >= SHORTEST_OWN && self.facts.conditions.machine.home != *text =>
            {
                self.used().own.entry(text.clone()).or_insert_with(|| name.to_owned());
            }
            Value::Array(members) => members.iter().for_each(|member| self.note_own(name, member)),
            Value::Object(map) => {
                map.iter().for_each(|(key, inner)| self.note_own(&format!("{name}.{key}"), inner))
            }
            _ => {}
        }
    }

    pub fn for_client(self, client: &'a str) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Renders `text`, which is that of the file at `path`.
    pub fn render(&self, text: String, path: &Utf8Path) -> Result<String> {
        self.render_text(Text { path: path.to_owned(), name: self.sources.reader.display_path(path), text })
    }

    fn render_text(&self, top: Text) -> Result<String> {
        if !["{{", "{%", "{#"].iter().any(|tag| top.text.contains(tag)) {
            return Ok(top.text);
        }
        let (text, path) = (top.text.clone(), top.path.clone());
        let mut files = HashMap::from([(jinja::TOP.to_owned(), top)]);
        let (mut lacking, mut secrets) = (None, Vec::new());
        let (rendered, names) = jinja::render(&text, |question| {
            let name = question.name();
            let is_value = !matches!(question, Question::Machine("which" | "exists", _));
            let answer = match (self.answer(question, &path, &mut files)?, &name) {
                (Some(answer), Some(name)) if is_value => Some(self.watched(name, answer, &mut secrets)),
                (answer, _) => answer,
            };
            lacking = name.filter(|_| answer.is_none()).or(lacking.take());
            Ok(answer)
        })?;
        self.used().variables.extend(names);
        self.note_secrets(&secrets, &files);
        rendered.map_err(|error| self.explain(&error, &files, lacking.as_deref()))
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(
        &self,
        question: Question,
        top: &Utf8Path,
        files: &mut HashMap<String, Text>,
    ) -> Result<Option<Value>> {
        Ok(match question {
            Question::Variable(name) => self.variable(&name, top)?,
            Question::Declared(name) => self.declared(&name, top)?,
            Question::File { from, written, is_template } => {
                let from = files.get(&from).map_or(top, |file| &file.path);
                let path = self.included(from, &written, top)?;
                let Some(text) = self.sources.verbatim(&path)? else {
                    // A template that is missing may be one of several, or have `ignore missing`.
                    return if is_template { Ok(None) } else { Err(self.sources.reader.missing(&path)) };
                };
                let name = self.sources.reader.display_path(&path);
                let answer = vec![Value::from(path.as_str()), Value::from(text.as_str())];
                files.insert(path.to_string(), Text { path, name, text });
                Some(answer.into())
            }
            Question::Machine(function, argument) => {
                self.require_own(top, function)?;
                self.of_machine(function, &argument)
            }
        })
    }

    /// Only the user's own templates may look at the machine, and only at home.
    fn require_own(&self, top: &Utf8Path, what: &str) -> Result<()> {
        self.facts.scope.require_home(&format!("`{what}` in a template"))?;
        if self.sources.reader.remotes.top_of(top).is_none() {
            return Ok(());
        }
        let message = format!(
            "{} comes from someone else's source, so it cannot use `{what}`",
            self.sources.reader.display_path(top)
        );
        Err(Diagnostic::error(codes::TEMPLATE_REFUSED, message)
            .hint("have it read a variable, and give that a value with `var`"))
    }

    /// The file that `written` names: beside the file that names it, or else from the top of its source.
    fn included(&self, from: &Utf8Path, written: &str, top: &Utf8Path) -> Result<Utf8PathBuf> {
        let (reader, root) = (self.sources.reader, &self.facts.scope.root);
        let own = if paths::is_within(top, root) { root } else { paths::parent(top) };
        let source = reader.remotes.top_of(top).unwrap_or(own);
        let refused = |reason: &str| {
            let message = format!("{} cannot include {written:?}: {reason}", reader.display_path(from));
            Diagnostic::error(codes::TEMPLATE_REFUSED, message)
                .hint("a template includes only files of its own repository, and none that holds secrets")
        };
        let mut path = reader.locate_from(paths::parent(from), written)?;
        if !paths::is_builtin(&path) && !paths::is_within(&path, source) {
            return Err(refused("it is outside the repository"));
        }
        if self.sources.kind(&path)?.is_none() {
            let from_top =
                reader.locate_from(source, written).ok().filter(|path| paths::is_within(path, source));
            path = from_top.unwrap_or(path);
        }
        if paths::is_builtin(&path) {
            return Ok(path);
        }
        let (real, real_source) = (reader.real(&path)?, paths::resolve(source)?);
        let is_private = |inside: &str| {
            let inside = Utf8Path::new(inside);
            redact::is_credential_file(inside)
                || inside.starts_with(secret_files::FOLDER)
                || inside.iter().any(|part| part == ".git")
        };
        match paths::below(&real, &real_source) {
            Some(_) if reader.remotes.top_of(&real).is_some() != reader.remotes.top_of(top).is_some() => {
                Err(refused("it belongs to someone else's source"))
            }
            Some(inside) if is_private(inside) => Err(refused("it may hold secrets")),
            Some(_) => Ok(path),
            None => Err(refused("it leads out of the repository")),
        }
    }

    /// Turns a template error into a diagnostic. It avoids the error's long form, which lists the values of variables.
    /// `lacking` is the last name that had no value.
    fn explain(&self, error: &Error, files: &HashMap<String, Text>, lacking: Option<&str>) -> Diagnostic {
        let causes =
            std::iter::successors(Some(error), |&error| std::error::Error::source(error)?.downcast_ref());
        let error = causes.last().unwrap_or(error);
        let file = error.name().and_then(|name| files.get(name)).or(files.get(jinja::TOP));
        let place = format!("{}, line {}", file.map_or("", |file| &file.name), error.line().unwrap_or(1));
        let culprit = error.range().and_then(|range| file?.text.get(range)).unwrap_or_default();
        if error.kind() == ErrorKind::UndefinedError {
            // Jinja points at where the value was needed, which may be a filter or a test far from its name.
            let is_field = culprit.contains('.') && !culprit.contains(' ');
            let culprit = lacking.filter(|name| !is_field || culprit.contains(name)).unwrap_or(culprit);
            let word = culprit.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let unanswered =
                self.manifest.variables.unanswered(self.facts).find(|prompt| prompt.name == word);
            let near = || did_you_mean(culprit, self.manifest.variables.names());
            let hint = match unanswered {
                Some(prompt) => {
                    format!("run `ctrl apply` at a terminal to be asked, or pass --var {}=VALUE", prompt.name)
                }
                None if word == "env" => r#"set it, or give a default: env("NAME", "default")"#.to_owned(),
                None => near().unwrap_or_else(|| "declare it with `var`, or pass it with --var".to_owned()),
            };
            return Diagnostic::error(
                codes::TEMPLATE_UNDEFINED,
                format!("{place}: `{culprit}` is not defined"),
            )
            .hint(hint);
        }
        let detail =
            error.detail().map(|detail| format!(": {}", jinja::readable(detail))).unwrap_or_default();
        let problem =
            Diagnostic::error(codes::TEMPLATE_INVALID, format!("{place}: {}{detail}", error.kind()));
        match error.kind() {
            ErrorKind::TemplateNotFound => {
                problem.hint("name it from the folder of the file that includes it")
            }
            ErrorKind::SyntaxError => {
                problem.hint("put literal {{, {% and {# between {% raw %} and {% endraw %}")
            }
            _ => problem.hint("fix the template"),
        }
    }
}
