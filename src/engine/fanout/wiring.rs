//! The files that connect a client to its hooks, with a stand-in for each of the user's commands.
//!
//! They are made from what fan-out would write, and never from the disk, so that a probe runs no code of a project's.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::catalogue::{Catalogue, ClientView};
use super::item::{Body, Hook};
use super::render::{self, shell_word};

#[derive(Default)]
pub(crate) struct Wiring {
    /// The files that the client reads hooks from.
    pub(super) places: Vec<Utf8PathBuf>,
    pub(super) entries: Vec<HookEntry>,
    pub(super) scripts: Vec<Script>,
}

/// A member of a list in one of those files.
#[derive(Clone)]
pub(super) struct HookEntry {
    pub item: usize,
    pub path: Utf8PathBuf,
    pub key: Vec<String>,
    pub member: Value,
    /// Whether it starts the generated adapter, and no command of the user's.
    pub is_adapted: bool,
}

#[derive(Clone)]
pub(super) struct Script {
    pub path: Utf8PathBuf,
    pub frame: &'static str,
    pub rows: String,
}

#[derive(Default)]
pub(crate) struct StandIns {
    pub files: Vec<(Utf8PathBuf, String)>,
    /// A document, the key of a list in it, and a member of that.
    pub members: Vec<(Utf8PathBuf, Vec<String>, Value)>,
}

impl Catalogue {
    fn hooks(&self) -> impl Iterator<Item = (usize, &Hook)> {
        self.items.iter().enumerate().filter_map(|(at, item)| match &item.body {
            Body::Hook(hook) => Some((at, hook)),
            _ => None,
        })
    }

    /// The first item that runs the same command at the same event. One stand-in serves both.
    pub fn first_alike(&self, view: &ClientView, hook: &Hook) -> Option<usize> {
        let identity = |hook: &Hook| {
            (hook.event.clone(), render::hook_text(&hook.for_client(view.client.name()), &view.client).ok())
        };
        self.hooks().find(|(_, other)| identity(other) == identity(hook)).map(|(at, _)| at)
    }

    /// The wiring of one client, in which each hook is `program` with the number of [`Self::first_alike`].
    pub fn stand_ins(&self, view: &ClientView, program: &str) -> StandIns {
        let mut result = StandIns::default();
        let command =
            |hook: &Hook| Some(format!("{} {}", shell_word(program), self.first_alike(view, hook)?));
        let replaced = |member: &Value, hook: &Hook| {
            let mut member = member.clone();
            let handler =
                if member.get("hooks").is_some() { member.pointer_mut("/hooks/0")? } else { &mut member };
            handler.get("command")?;
            handler["command"] = command(hook)?.into();
            if handler.get("args").is_some() {
                (handler["command"], handler["args"]) =
                    (program.into(), json!([self.first_alike(view, hook)?.to_string()]));
            }
            Some(member)
        };
        for HookEntry { item, path, key, member, is_adapted } in &view.wiring.entries {
            let member = match &self.items[*item].body {
                _ if *is_adapted => Some(member.clone()),
                Body::Hook(hook) => replaced(member, hook),
                _ => None,
            };
            result.members.extend(member.map(|member| (path.clone(), key.clone(), member)));
        }
        for (at, hook) in self.hooks() {
            let item = &self.items[at];
            if view.wiring.places.contains(&item.source) && !item.found.is_translated {
                let mut group = json!({"hooks": [hook.handler]});
                hook.matcher.iter().for_each(|matcher| group["matcher"] = matcher.as_str().into());
                let key = vec!["hooks".to_owned(), hook.event.clone()];
                result.members.extend(replaced(&group, hook).map(|group| (item.source.clone(), key, group)));
            }
        }

        // A hook that is no command has no stand-in, and may be why the client passes over a file.
        if self.hooks().any(|(_, hook)| hook.command().is_none()) {
            let is_read = |path: &Utf8PathBuf| {
                view.wiring.places.first() == Some(path)
                    || view.deliveries.iter().any(|delivery| delivery.via == *path)
            };
            result.members.retain(|(path, ..)| is_read(path));
        }

        // These lines come before the adapter reads its event and command.
        let case = |(_, hook): (usize, &Hook)| {
            let called = format!(
                "{} {}",
                hook.event,
                render::hook_text(&hook.for_client(view.client.name()), &view.client).ok()?
            );
            Some(format!("  {}) set -- \"$1\" {} ;;\n", shell_word(&called), shell_word(&command(hook)?)))
        };
        let cases: String = self.hooks().filter_map(case).collect();
        let own = format!("\"$1 \" | \"$1 \"{}", shell_word(&render::generated_command(render::GUARD)));
        let swap = format!("case \"$1 $2\" in\n  {own}) ;;\n{cases}  *) exit 0 ;;\nesac\n");
        for Script { path, frame, rows } in &view.wiring.scripts {
            let swap = if render::is_adapter(frame) { &swap } else { "" };
            // A variable such as BASH_ENV would run code of the user's.
            let rows: String =
                rows.split_inclusive('\n').filter(|row| !row.starts_with("row variable ")).collect();
            result.files.push((path.clone(), render::filled(frame, &(rows + swap))));
        }
        result
    }
}
