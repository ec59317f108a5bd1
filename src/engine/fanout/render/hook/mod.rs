//! Hooks: events, matchers and timeouts in the client's words, and an adapter where its protocol differs.

mod adapter;
mod command;
mod in_place;
mod plugin;
mod selection;

use serde_json::{Map, Value, json};

use super::{Job, Rendered, Write};
use crate::clients::Format;
use crate::clients::formats::events::{BEFORE_TOOL, Event};
use crate::clients::formats::native::NO_HOOKS;
use crate::engine::fanout::item::{Body, Hook, Item};
use crate::engine::fanout::matcher::Matcher;
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;

pub(super) use adapter::{can, script, script_path};
pub(in crate::engine::fanout) use adapter::{is_adapter, is_script_of};
pub(in crate::engine::fanout) use command::text;
pub(super) use selection::{server_names, servers, tools};

/// Longer timeouts were most likely meant as milliseconds.
const PLAUSIBLE_SECONDS: f64 = 3600.0;
/// Past a 32-bit count of milliseconds, a JavaScript timer fires at once.
const MOST_SECONDS: f64 = 2_000_000.0;

/// A hook as it is written into the client's file.
struct Entry<'a> {
    pub event: &'static Event,
    pub matcher: Option<&'a Matcher>,
    /// Shell text that speaks the source format's protocol.
    pub command: &'a str,
    /// The adapter's options, other than the matcher.
    pub options: Vec<String>,
    pub seconds: Option<f64>,
    pub is_adapted: bool,
}

pub(super) fn render(job: &Job, hook: &Hook, place: &ClientPath) -> Result<Rendered, String> {
    let (mut rendered, client) = (Rendered::default(), job.target.client);
    if place.about.format == Format::Native {
        let mut handler = hook.handler.clone();
        handler.extend(
            hook.command().map(|text| ("command".into(), command::for_client(text, hook, client).into())),
        );
        rendered.shared.push(Write::part(
            place,
            &["hooks", &hook.event],
            group(hook.matcher.as_deref(), handler),
        ));
        return Ok(rendered);
    }
    if switches(job).any(|switch| switch.source == job.item.source) {
        return Err(format!("`{NO_HOOKS}` switches it off"));
    }
    let event = Event::named(&hook.event).filter(|event| client.event(event.name).is_some());
    let event = event.ok_or_else(|| format!("the client has no {} event", hook.event))?;

    // Claude Code runs a handler once, however many of its groups match. The first stands for them all.
    let alike: Vec<_> = alike(job, hook).collect();
    if alike.first().is_some_and(|first| *first != hook) {
        return Ok(rendered);
    }
    let texts =
        alike.iter().copied().chain([hook]).take(alike.len().max(1)).map(|hook| hook.matcher.as_deref());
    let matcher = Matcher::parse(texts.map(|text| event.subject.and(text)))?;

    let is_adapted = place.about.format == Format::Plugin
        || (place.about.hooks.adapts(event.name) && !hook.speaks_for_itself());
    let command = command::text(hook, client)?;
    let mut entry = Entry {
        event,
        matcher: matcher.as_ref(),
        command: &command,
        options: Vec::new(),
        seconds: None,
        is_adapted,
    };
    let condition = command::options(job, hook, &mut entry, &mut rendered)?;
    entry.seconds = hook.handler.get("timeout").and_then(Value::as_f64);
    if let Some(seconds) = entry.seconds.filter(|seconds| *seconds > PLAUSIBLE_SECONDS) {
        rendered.oversize = Some(format!("its timeout is {seconds} seconds; were milliseconds meant?"));
    }
    if !hook.speaks_for_itself() {
        let is_sooner = place.about.hooks.usual_seconds.is_some_and(|usual| usual < event.seconds);
        entry.seconds = entry.seconds.or(is_sooner.then_some(event.seconds as f64));
        if is_adapted {
            adapter::report_limits(job, place, &entry, &mut rendered);
        }
        rendered.in_place = in_place::beside(job, place, &alike, &entry, &condition);
    } else {
        rendered.in_place = in_place::of_guard(job);
    }
    rendered.shared = [entry.writes(job, place)?, condition].concat();
    if is_adapted {
        adapter::add_variables(job, place, &mut rendered);
    }
    Ok(rendered)
}

/// The command of a hook that is one of ctrl's own scripts. The adapter sets the variable to its own folder.
pub(in crate::engine::fanout) fn generated_command(script: &str) -> String {
    format!("sh \"${{CTRL_HOOKS}}/{script}\"")
}

/// The settings that switch all hooks off.
pub(super) fn switches<'a>(job: &Job<'a>) -> impl Iterator<Item = &'a Item> + use<'a> {
    job.items
        .iter()
        .filter(|item| item.name == NO_HOOKS && matches!(item.body, Body::Setting(Value::Bool(true))))
}

/// The hook that runs a generated script before every call.
pub(super) fn before_each_call(job: &Job, place: &ClientPath, script: &str) -> Option<Vec<Write>> {
    let (event, command) = (Event::named(BEFORE_TOOL)?, &generated_command(script));
    Entry { event, matcher: None, command, options: Vec::new(), seconds: None, is_adapted: true }
        .writes(job, place)
        .ok()
}

/// The hooks of the same file that differ from this one at most in their matcher, itself among them.
fn alike<'a>(job: &Job<'a>, hook: &'a Hook) -> impl Iterator<Item = &'a Hook> {
    job.siblings().filter_map(move |body| match body {
        Body::Hook(other) if other.event == hook.event && other.handler == hook.handler => Some(other),
        _ => None,
    })
}

impl Entry<'_> {
    fn writes(&self, job: &Job, place: &ClientPath) -> Result<Vec<Write>, String> {
        let about = &place.about.hooks;
        let matchers = selection::matchers(job, place, self)?;
        let mut writes = if self.is_adapted { adapter::writes(job, place, self.event) } else { Vec::new() };
        let args = adapter::arguments(job, place, self);
        let unit = if about.counts_milliseconds { 1000.0 } else { 1.0 };
        let in_units = |seconds: f64| (seconds.min(MOST_SECONDS) * unit).ceil() as u64;
        for event in job.target.client.event(self.event.name).unwrap_or_default().split_whitespace() {
            for matcher in &matchers {
                if place.about.format == Format::Plugin {
                    let timeout = in_units(self.seconds.unwrap_or(self.event.seconds as f64));
                    let mut row =
                        json!({"event": event, "matcher": matcher, "args": args, "timeout": timeout});
                    row.as_object_mut().into_iter().for_each(|row| row.retain(|_, value| !value.is_null()));
                    writes.push(Write::Row {
                        path: place.path.clone(),
                        frame: plugin::frame(about.interface),
                        row: format!("  {row},\n"),
                    });
                    continue;
                }
                let command = command::line(job, place, self, &args);
                let mut handler =
                    Map::from_iter([("type".into(), "command".into()), ("command".into(), command.into())]);
                handler.extend(self.seconds.map(|seconds| ("timeout".into(), in_units(seconds).into())));
                let holds =
                    if place.about.format == Format::Flat || about.flat.iter().any(|flat| flat == event) {
                        handler.extend(matcher.as_deref().map(|matcher| ("matcher".into(), matcher.into())));
                        DesiredValue::Member(handler.into())
                    } else {
                        group(matcher.as_deref(), handler)
                    };
                let key = [place.about.key.as_deref().unwrap_or("hooks"), event];
                writes.push(Write::part(place, &key[usize::from(key[0].is_empty())..], holds));
            }
        }
        Ok(writes)
    }
}

/// One group for each handler, so that each can be taken back alone.
fn group(matcher: Option<&str>, handler: Map<String, Value>) -> DesiredValue {
    DesiredValue::Member(match matcher {
        Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    })
}
