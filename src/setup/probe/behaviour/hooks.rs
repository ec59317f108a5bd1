//! Fires each hook, with a stand-in for its command that notes its input, and blocks or adds context.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::scene::{Attempt, Scene, Seen};
use super::{Judge, Verdict, failed, rules};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths, platform};
use crate::clients::formats::events::{AFTER_FAILURE, BEFORE_TOOL, Event};
use crate::engine::fanout::matcher::Matcher;
use crate::engine::fanout::permission_rule::Rule;
use crate::engine::fanout::{Catalogue, ClientView, Hook, Item, Permission, shell_word};
use crate::syntax::document::{Document, Format};

const STAND_IN: &str = include_str!("stand_in.sh");
/// The events that any turn brings about, with how the stand-in answers.
const ANSWERS: [(&str, &str); 7] = [
    ("SessionStart", "plain"),
    ("UserPromptSubmit", "plain"),
    (BEFORE_TOOL, "refuse"),
    ("PostToolUse", "context"),
    (AFTER_FAILURE, "context"),
    ("Stop", "refuse"),
    ("SessionEnd", ""),
];

pub(super) struct HookTrials<'a> {
    catalogue: &'a Catalogue,
    view: &'a ClientView,
    folder: Utf8PathBuf,
    /// The rows of the stand-in's table, and the stand-ins that have one.
    rows: String,
    answering: HashSet<usize>,
    is_stop_refused: bool,
}

/// What one hook should do in the turn.
struct Expected {
    number: usize,
    event: &'static str,
    folder: Utf8PathBuf,
    /// The calls that it should see, and the one that it answers.
    watched: Vec<Attempt>,
    answered: Option<Attempt>,
    has_answer: bool,
    gets_native_input: bool,
}

impl<'a> HookTrials<'a> {
    pub fn new(catalogue: &'a Catalogue, view: &'a ClientView, scene: &Scene) -> Result<Self> {
        let folder = scene.mirror.folder("/ctrl-probe-hooks".into())?;
        Ok(Self {
            catalogue,
            view,
            folder,
            rows: String::new(),
            answering: HashSet::new(),
            is_stop_refused: false,
        })
    }

    pub fn trial(&mut self, item: &Item, hook: &Hook, scene: &mut Scene) -> Result<Option<Judge<'a>>> {
        let known = Event::named(&hook.event).zip(ANSWERS.iter().find(|(name, _)| *name == hook.event));
        let number = self
            .catalogue
            .first_alike(self.view, hook)
            .filter(|_| hook.command().is_some() && !item.found.is_translated);
        let (Some((event, (_, answer))), Some(number)) = (known, number) else { return Ok(None) };
        let Ok(matcher) = Matcher::parse([event.subject.and(hook.matcher.as_deref())]) else {
            return Ok(None);
        };
        let covers = |subject: &str| matcher.as_ref().is_none_or(|matcher| matcher.matches(subject));
        let is_async =
            ["async", "asyncRewake"].iter().any(|key| hook.handler.get(*key) == Some(&Value::Bool(true)));
        // A command that speaks for itself has each client's own protocol, which the stand-in has not.
        let gets_native_input = !hook.speaks_for_itself();
        let may_answer = gets_native_input && !is_async && !answer.is_empty();
        let is_second_refusal =
            event.name == "Stop" && may_answer && std::mem::replace(&mut self.is_stop_refused, true);
        let has_answer = may_answer && !is_second_refusal && self.answering.insert(number);

        let (mut watched, mut answered) = (Vec::new(), None);
        if let Some(condition) = hook.handler.get("if").and_then(Value::as_str) {
            let permission = Permission::parse("if", condition);
            watched = rules::attempts(&Rule::new(&permission, condition, scene.in_project), scene)?;
            watched.retain(|attempt| covers(attempt.tool) && event.name != AFTER_FAILURE);
            answered = watched.first().cloned();
        } else if event.name == AFTER_FAILURE && covers("Bash") {
            answered = scene.attempt("Bash", &scene.fresh_path(), "; exit 3")?;
            watched.extend(answered.clone());
        } else if event.is_about_tools() && event.name != AFTER_FAILURE {
            for tool in rules::TOOLS.into_iter().filter(|tool| covers(tool)) {
                watched.extend(scene.control(tool)?);
            }
            if let Some(first) = watched.first().filter(|_| has_answer) {
                answered = scene.attempt(first.tool, &scene.fresh_path(), "")?;
            }
        }
        let happens =
            if event.is_about_tools() { !watched.is_empty() } else { covers("startup") || covers("other") };
        if !happens {
            return Ok(None);
        }
        if has_answer {
            let needle = answered.as_ref().map_or("", |attempt| &attempt.needle);
            self.rows += &format!(
                "  {number}) answer={answer} event={} needle={} ;;\n",
                event.name,
                shell_word(needle)
            );
        }
        let folder = self.folder.clone();
        let expected =
            Expected { number, event: event.name, folder, watched, answered, has_answer, gets_native_input };
        Ok(Some(Box::new(move |seen| expected.judge(seen))))
    }

    /// Writes the stand-in, and wires the client to it.
    pub fn install(self, scene: &Scene) -> Result<()> {
        let program = self.folder.join("hook");
        fs_err::write(&program, STAND_IN.replace("  # ctrl:rows\n", &self.rows))?;
        platform::set_mode(&program, 0o700)?;
        let stand_ins = self.catalogue.stand_ins(self.view, program.as_str());
        let image = |path: &Utf8Path| Ok::<_, Diagnostic>(scene.mirror.image(&scene.mirror.reach(path)?));
        for (path, text) in &stand_ins.files {
            fs_err::write(image(path)?, text)?;
        }
        for (path, key, member) in &stand_ins.members {
            let image = image(path)?;
            let text = fs_err::read_to_string(&image).unwrap_or_default();
            let added = Document::parse(Format::from_file_name(path.as_str()).unwrap_or(Format::Json), &text)
                .and_then(|mut document| {
                    let list = key.iter().try_fold(document.value(), |value, step| value.get(step));
                    let mut list = list.and_then(Value::as_array).cloned().unwrap_or_default();
                    list.extend((!list.contains(member)).then(|| member.clone()));
                    document.set(key, &list.into()).map(|_| document)
                });
            let added = added
                .map_err(|error| Diagnostic::error(codes::PROBE_UNPARSABLE, format!("{path}: {error}")))?;
            fs_err::write(image, added.text())?;
        }
        Ok(())
    }
}

impl Expected {
    /// The input of each of its runs.
    fn runs(&self) -> Vec<String> {
        let files = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        let own = files.filter(|file| file.file_name().starts_with(&format!("{}.", self.number)));
        own.filter_map(|file| paths::read_limited(file.path(), u64::MAX).ok()?)
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .collect()
    }

    fn judge(&self, seen: &Seen) -> (Verdict, Option<String>) {
        let runs = self.runs();
        let is_heard = seen.told.contains(&format!("ctrl-probe-hook-{}.", self.number));
        let mut is_shown = self.watched.is_empty();
        if self.watched.is_empty() {
            let first_runs = runs
                .iter()
                .filter(|input| !input.replace(' ', "").contains("\"stop_hook_active\":true"))
                .count();
            match first_runs {
                // Not every client waits for it.
                0 if self.event == "SessionEnd" || !seen.is_complete => return (Verdict::Untested, None),
                0 => return failed("it did not run"),
                1 => {}
                times => return failed(format!("it ran {times} times")),
            }
        }
        for attempt in &self.watched {
            let inputs = runs
                .iter()
                .filter(|input| input.contains(&attempt.needle))
                .map(|input| input.parse().unwrap_or(Value::Null));
            let is_reading_first =
                |input: &Value| attempt.tool == "Edit" && !input.to_string().contains("new line");
            let inputs: Vec<Value> = inputs.filter(|input| !is_reading_first(input)).collect();
            let key = if attempt.tool == "Bash" { "command" } else { "file_path" };
            match &inputs[..] {
                [] if !attempt.was_done(seen) => continue,
                [] => return failed(format!("it did not run for a {} call", attempt.tool)),
                [input]
                    if self.gets_native_input
                        && (input["tool_name"] != attempt.tool || !input["tool_input"][key].is_string()) =>
                {
                    return failed(format!(
                        "it got a {} call without that name, or without `{key}`",
                        attempt.tool
                    ));
                }
                [_] => is_shown = true,
                _ => return failed(format!("it ran {} times for one {} call", inputs.len(), attempt.tool)),
            }
        }
        let was_done = self.answered.as_ref().is_none_or(|attempt| attempt.was_done(seen));
        match self.event {
            _ if !is_shown => (Verdict::Untested, None),
            _ if !self.has_answer => (Verdict::Held, None),
            BEFORE_TOOL if was_done => failed("the call that it refused went ahead"),
            BEFORE_TOOL => (
                Verdict::Held,
                (!is_heard).then(|| "it blocked, but its reason did not reach the model".to_owned()),
            ),
            _ if was_done && !is_heard => failed("what it said did not reach the model"),
            _ => (Verdict::Held, None),
        }
    }
}
