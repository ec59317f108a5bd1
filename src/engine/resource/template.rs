//! Jinja templates, for nodes that say `template=#true`.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::base::{codes, limits};
use crate::engine::source::Kind;
use crate::syntax::document::Value;
use crate::syntax::kdl::Node;

impl Lowering<'_> {
    /// The text that a node's `from=` or `text=` gives, rendered if it is a template.
    pub(super) fn body(&self, node: &Node) -> Result<String> {
        let (text, name) = match node.prop("from") {
            Some(from) => {
                let path = self.sources.require_kind(from, Kind::File)?;
                (self.sources.verbatim(&path)?.unwrap_or_default(), self.sources.reader.display_path(&path))
            }
            None => (node.text("text").unwrap_or_default().to_owned(), "text=".to_owned()),
        };
        if node.flag("template") { self.render(&text, &name) } else { Ok(text) }
    }

    pub(super) fn render(&self, text: &str, name: &str) -> Result<String> {
        let failed = |error: Error| self.explain(&error, text, name);
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().map_err(failed)?);
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_auto_escape_callback(|_| AutoEscape::None);
        jinja.set_fuel(Some(limits::TEMPLATE_STEPS));
        // Config files spell booleans in lower case; Jinja prints `True`.
        jinja.set_formatter(|out, state, value| match value.kind() {
            minijinja::value::ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
            _ => minijinja::escape_formatter(out, state, value),
        });
        let template = jinja.template_from_str(text).map_err(failed)?;
        let mut context = BTreeMap::new();
        for variable in template.undeclared_variables(false) {
            self.variables.borrow_mut().push(variable.clone());
            if let Some(value) = self.variable(&variable)? {
                context.insert(variable, value);
            }
        }
        template.render(context).map_err(failed)
    }

    fn variable(&self, name: &str) -> Result<Option<minijinja::Value>> {
        if let Some(fact) = self.facts.get(name) {
            self.scope.require_home(&format!("the machine's `{name}`"))?;
            return Ok(Some(fact.into()));
        }
        let declared = self.manifest.vars.get(name);
        if let Some(entry) = declared {
            self.sources.depends_on(&entry.origin.file.path)?;
        }
        let declared = declared.map(|entry| &entry.value);
        // `--var gui=false` must not be the text "false", which is true, where a boolean is declared.
        let given = self.facts.overrides.get(name).map(|text| match (declared, text.parse::<Value>()) {
            (Some(Value::Bool(_) | Value::Number(_)), Ok(typed @ (Value::Bool(_) | Value::Number(_)))) => {
                typed
            }
            _ => text.as_str().into(),
        });
        Ok(given.as_ref().or(declared).map(|value| match (value.as_i64(), value.as_f64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(fraction)) => fraction.into(),
            _ => Serde(value).into(),
        }))
    }

    /// Turns a template error into a diagnostic. It avoids the error's long form, which lists the values of variables.
    fn explain(&self, error: &Error, text: &str, name: &str) -> Diagnostic {
        let place = format!("{name}, line {}", error.line().unwrap_or(1));
        let culprit = error.range().and_then(|range| text.get(range)).unwrap_or_default();
        if error.kind() == ErrorKind::UndefinedError {
            let hint = did_you_mean(culprit, self.manifest.vars.keys().map(String::as_str));
            return Diagnostic::error(
                codes::TEMPLATE_UNDEFINED,
                format!("{place}: `{culprit}` is not defined"),
            )
            .hint(hint.unwrap_or_else(|| "declare it with `var`, or pass it with --var".to_owned()));
        }
        let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
        Diagnostic::error(codes::TEMPLATE_INVALID, format!("{place}: {}{detail}", error.kind()))
            .hint("put literal {{, {% and {# between {% raw %} and {% endraw %}")
    }
}
