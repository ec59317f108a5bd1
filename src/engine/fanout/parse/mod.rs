//! The way back from `render`: one function for each format, which turns a client's file into the sources' format.
//!
//! They follow the same client data as rendering does, and touch no disk.

mod agent;
mod command;
mod hook;
mod permission;
mod rule;
pub(crate) mod rulesync;
mod server;

pub(super) use hook::is_generated;
pub(crate) use hook::{ADAPTER, hooks};
pub(super) use permission::permissions;
pub(crate) use server::{server, server_and_own_fields, server_table};

use super::item::Body;
use super::render::SIDECAR;
use crate::base::limits;
use crate::clients::formats::other_tools;
use crate::clients::{Client, Format, Kind, Place};
use crate::syntax::document::{self, Document};
use crate::syntax::markdown::text::Markdown;

/// A file or an entry, as the sources' format would have it.
pub(crate) struct Parsed<T> {
    /// The client's kind may have no equal. A rule that the model must ask for is a skill.
    pub kind: Kind,
    pub value: T,
    /// What other clients will not get.
    pub losses: Vec<String>,
    /// What only one client will not get, each after that client's name.
    pub losses_of: Vec<(String, String)>,
    /// Why it may not do in another client what it does in its own.
    pub doubt: Option<String>,
}

impl<T> Parsed<T> {
    fn new(kind: Kind, value: T) -> Self {
        Self { kind, value, losses: Vec::new(), losses_of: Vec::new(), doubt: None }
    }

    fn without<'k>(mut self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        self.losses.extend(super::losses::dropped(keys));
        self
    }
}

/// Whether the files at a place are in the sources' format as they stand.
pub(crate) fn is_native(client: &Client, place: &Place) -> bool {
    match place.kind {
        _ if client.name() == other_tools::rulesync::NAME => place.kind == Kind::Server,
        Kind::Rule => client.is_native() || (place.is_foreign && place.rules.scoped.is_none()),
        Kind::Server => client.is_native(),
        Kind::Instructions | Kind::Skill | Kind::Setting => true,
        Kind::Command | Kind::Agent | Kind::Hook | Kind::Permission => place.format == Format::Native,
    }
}

/// A rule, skill, command or agent, from the text of its file. `Err` says why it cannot be read.
pub(crate) fn file(
    client: &Client,
    place: &Place,
    name: &str,
    saved: &str,
) -> Result<Parsed<String>, String> {
    let markdown = || Markdown::parse(super::marks::without_banner(saved)).map_err(|limit| limit.to_string());
    match (place.kind, place.format) {
        _ if is_native(client, place) => Ok(Parsed::new(place.kind, saved.to_owned())),
        _ if client.name() == other_tools::rulesync::NAME => rulesync::file(place.kind, name, &markdown()?),
        (Kind::Command, Format::Toml) => command::from_toml(&toml(saved)?),
        (Kind::Command, format) => Ok(command::from_markdown(&markdown()?, format)),
        (Kind::Agent, Format::Toml) => Ok(agent::from_toml(client, place, name, &toml(saved)?)),
        (Kind::Agent, _) => Ok(agent::from_markdown(client, place, name, &markdown()?)),
        _ => Ok(rule::rule(place, name, &markdown()?)),
    }
}

/// Whether a skill is kept from the model by a file beside it, and not by its frontmatter.
pub(super) fn is_manual_by_sidecar(skill: &Body) -> bool {
    let Body::Skill { files, .. } = skill else { return false };
    let policy = || {
        let bytes = files.iter().find(|(name, _)| name == SIDECAR)?.1.data.read(limits::TEXT_BYTES).ok()?;
        let sidecar = Document::parse(document::Format::Yaml, str::from_utf8(&bytes).ok()?).ok()?;
        sidecar.value()["policy"]["allow_implicit_invocation"].as_bool()
    };
    policy() == Some(false)
}

fn toml(text: &str) -> Result<document::Value, String> {
    let document = Document::parse(document::Format::Toml, text).map_err(|error| error.to_string())?;
    Ok(document.value().clone())
}

fn keys(table: &document::Value) -> impl Iterator<Item = &str> {
    table.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str))
}

fn fields(text: &Markdown) -> impl Iterator<Item = &str> {
    text.head.fields.iter().map(|field| field.key.as_str())
}

/// The sources' names for one of the client's tools.
fn native_tools<'c>(client: &'c Client, own: &str) -> Vec<&'c str> {
    client.tools().filter(|(_, name)| name.eq_ignore_ascii_case(own)).map(|(native, _)| native).collect()
}

/// The sources' name for a server's tool, if `own` has the form of one. `any` is the client's word for every tool.
fn native_server_tool(client: &Client, own: &str, any: &str) -> Option<String> {
    let (before, rest) = client.server_tools()?.split_once("{server}")?;
    let (server, tool) = own.strip_prefix(before)?.split_once(rest.strip_suffix("{tool}")?)?;
    Some(if tool == any { format!("mcp__{server}") } else { format!("mcp__{server}__{tool}") })
}
