//! What `doctor` and `adopt` need to know of a client.

use serde::Deserialize;

use super::Kind;
use super::formats::settings::{self, Check};
use super::properties::{arguments, arguments_of, choice, text};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::below_tilde;
use crate::syntax::kdl::Node;

pub(crate) struct Doctor {
    pub files: Vec<SettingsFile>,
    /// Where a deny rule or a guard would be: a file, and a JSON pointer unless it is searched as text.
    pub denies: Vec<(String, Option<String>)>,
}

/// Settings that the client discards if it finds them invalid.
pub(crate) struct SettingsFile {
    /// Under `~`, or in the project. The last part may be `*.ending`.
    pub paths: Vec<String>,
    pub syntax: Syntax,
    /// What the client does with a file that it finds invalid.
    pub consequence: String,
    pub skips_links: bool,
    pub check: Option<Check>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Syntax {
    /// No comments, and no trailing commas.
    StrictJson,
    /// What the file's name says, with all that ctrl itself accepts.
    #[default]
    Lenient,
    /// A language that is not checked.
    Other,
}

pub(crate) struct Adopt {
    /// What people write for this client, and fan-out does not.
    pub extras: Vec<String>,
    /// The dotted keys in which it notes what happened on this machine.
    pub runtime_keys: Vec<String>,
    /// The dotted keys that it rewrites when the user picks something in it, such as a model.
    pub preferences: Vec<String>,
    /// The dotted keys whose values name more files that it reads.
    pub followed_keys: Vec<String>,
    /// More places that it reads a kind from, in the format of its first, and that ctrl never writes to.
    pub other_places: Vec<(Kind, String)>,
}

impl Doctor {
    pub(super) fn read(client: &Node) -> Self {
        let all = |name| client.children_named("doctor").flat_map(move |doctor| doctor.children_named(name));
        let file = |node: &Node| SettingsFile {
            paths: arguments(node),
            syntax: choice(node, "syntax").unwrap_or_default(),
            consequence: node.text("if-invalid").unwrap_or("the client cannot use it").to_owned(),
            skips_links: node.flag("skips-links"),
            check: node.text("checks").and_then(settings::check_named),
        };
        let denies =
            all("denies").flat_map(|node| node.texts().map(|path| (path.to_owned(), text(node, "at"))));
        Self { files: all("file").map(file).collect(), denies: denies.collect() }
    }
}

impl Adopt {
    pub(super) fn read(client: &Node) -> Result<Self> {
        let sections = || client.children_named("adopt");
        let mut extras =
            sections().flat_map(|adopt| adopt.children_named("also")).flat_map(|also| &also.args);
        if let Some(entry) = extras.find(|entry| below_tilde(entry.text()).is_none_or(str::is_empty)) {
            let problem = Diagnostic::error(codes::FANOUT_CLIENT, "`also` needs paths that start with `~/`");
            return Err(problem.at(&entry.origin));
        }
        let all = |name| sections().flat_map(|adopt| arguments_of(adopt, name)).collect();
        let mut other_places = Vec::new();
        for node in sections().flat_map(|adopt| adopt.children_named("reads")) {
            let is_at_home =
                node.texts().skip(1).all(|path| below_tilde(path).is_some_and(|rest| !rest.is_empty()));
            let Some(kind) = Kind::all().find(|kind| kind.node() == node.arg(0) && is_at_home) else {
                let message = "`reads` needs a kind, such as `agents`, and then paths that start with `~/`";
                return Err(Diagnostic::error(codes::FANOUT_CLIENT, message).at(&node.origin));
            };
            other_places.extend(node.texts().skip(1).map(|path| (kind, path.to_owned())));
        }
        Ok(Self {
            extras: all("also"),
            runtime_keys: all("runtime-keys"),
            preferences: all("preferences"),
            followed_keys: all("follow"),
            other_places,
        })
    }
}
