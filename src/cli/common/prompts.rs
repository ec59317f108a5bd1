//! Asks for the variables that a manifest declares as prompts.

use crate::base::diagnostic::Result;
use crate::base::redact;
use crate::cli::context::Context;
use crate::cli::terminal;
use crate::engine::manifest::variables::Prompt;
use crate::engine::workspace::{Options, Workspace};
use crate::syntax::document::Value;

impl Context {
    /// Adds the answers to `options`, so that an apply remembers them. With nobody to ask, it does nothing.
    pub(in crate::cli) fn ask_prompts(&self, workspace: &Workspace, options: &mut Options) -> Result<()> {
        if workspace.scope.is_project || !self.can_ask() {
            return Ok(());
        }
        for prompt in workspace.unanswered(options)? {
            let Some(answer) = self.answer(&prompt) else { break };
            options.vars.insert(prompt.name, answer);
        }
        Ok(())
    }

    /// `None` at the end of input.
    fn answer(&self, prompt: &Prompt) -> Option<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let default = prompt.default.as_ref().map(text);
        let choices = if prompt.is_yes_or_no() { " (yes or no)" } else { "" };
        let offered = default.as_ref().map(|default| format!(" [{default}]")).unwrap_or_default();
        let question =
            self.shown(&format!("{}{choices}{offered}", prompt.question.trim_end_matches([':', ' ']))) + ": ";
        loop {
            let typed = match redact::is_secret_key(&prompt.name) && !prompt.is_yes_or_no() {
                true => rpassword::prompt_password(&question).ok()?,
                false => terminal::ask_exactly(&question)?,
            };
            let answer = default.clone().filter(|_| typed.is_empty()).unwrap_or(typed);
            match prompt.value_of(&answer) {
                Ok(_) => return Some(answer),
                Err(problem) => terminal::eprint(&format!("{}\n", self.shown(&problem.message))),
            }
        }
    }
}
