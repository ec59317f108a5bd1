//! A chosen client, and the places that it reads on this machine.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::item::Kind;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, limits, paths};
use crate::clients::{Client, Companion, Place, Storage, in_scope};
use crate::engine::resource::{Lowering, merge};
use crate::syntax::document::Document;

/// Somewhere that a chosen client reads one kind of item from.
pub(super) struct ClientPath<'a> {
    pub kind: Kind,
    pub about: &'a Place,
    pub written: &'a str,
    /// Absolute. A `*` stands for an item's name, and `**` for one that may have folders in it.
    pub path: Utf8PathBuf,
    /// Whether ctrl may write here on this client's behalf.
    pub is_own: bool,
    pub takes_folders: bool,
    /// The lengths of what precedes and follows the stars.
    around_name: Option<(usize, usize)>,
}

impl<'a> ClientPath<'a> {
    fn new(about: &'a Place, written: &'a str, cx: &Lowering) -> Result<Self> {
        let kind = about.kind;
        let path = cx.place(written).map_err(|problem| problem.at(&about.origin))?;
        let from_stars = written.find('*').map(|star| &written[star..]);
        let around_name = from_stars
            .filter(|tail| path.as_str().len() > tail.len())
            .map(|tail| (path.as_str().len() - tail.len(), tail.trim_start_matches('*').len()));
        let holds_many = kind.storage() == Storage::Named;
        let is_normal =
            from_stars.is_none_or(|tail| paths::normalize(tail.into()).as_str().len() == tail.len());
        if around_name.is_some() != holds_many || !is_normal {
            let needs = if holds_many { "needs a `*` for the item's name" } else { "cannot hold a `*`" };
            let message = format!("the path {written:?} {needs}, and nothing to tidy after it");
            return Err(Diagnostic::error(codes::FANOUT_CLIENT, message).at(&about.origin));
        }
        Ok(Self {
            kind,
            about,
            written,
            path,
            is_own: !about.is_foreign,
            takes_folders: written.contains("**"),
            around_name,
        })
    }

    fn ends(&self) -> Option<(&str, &str)> {
        let (path, (before, after)) = (self.path.as_str(), self.around_name?);
        Some((&path[..before], &path[path.len() - after..]))
    }

    /// The same for every client that reads this place, however deep it looks.
    pub fn identity(&self) -> &str {
        self.ends().map_or(self.path.as_str(), |(before, _)| before)
    }

    pub fn path_of(&self, name: &str) -> Utf8PathBuf {
        match self.ends() {
            Some((before, after)) if self.takes_folders || !name.contains('/') => {
                [before, name, after].concat().into()
            }
            Some((before, after)) => [before, &name.replace('/', "-"), after].concat().into(),
            None => self.path.clone(),
        }
    }

    /// Whether the client finds `path` by looking here.
    pub fn finds(&self, path: &Utf8Path) -> bool {
        let Some((before, after)) = self.ends() else { return self.path == path };
        let name = path.as_str().strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        name.is_some_and(|name| self.takes_folders || !name.contains(std::path::is_separator))
    }
}

/// A chosen client, with its places on this machine.
pub(super) struct Target<'a> {
    pub client: &'a Arc<Client>,
    /// For each kind, in the client's order of precedence.
    places: Vec<ClientPath<'a>>,
}

impl<'a> Target<'a> {
    pub fn new(client: &'a Arc<Client>, cx: &Lowering) -> Result<Self> {
        let mut places = Vec::new();
        for kind in Kind::all() {
            for (about, written) in client.paths(kind, cx.scope.is_project) {
                let is_moved = |variable: &String| cx.conditions.folder_var(variable).is_some();
                if !cx.scope.is_project && about.unless_env.iter().any(is_moved) {
                    continue;
                }
                if about.conditions.iter().all(|condition| is_listed(condition, cx).unwrap_or_default()) {
                    places.push(ClientPath::new(about, written, cx)?);
                }
            }
        }
        Ok(Self { client, places })
    }

    pub fn name(&self) -> &str {
        self.client.name()
    }

    pub fn places(&self, kind: Kind) -> impl Iterator<Item = &ClientPath<'a>> {
        self.places.iter().filter(move |place| place.kind == kind)
    }

    pub fn own_place(&self, kind: Kind) -> Option<&ClientPath<'a>> {
        self.places(kind).find(|place| place.is_own)
    }
}

/// Whether the user's settings make a client read one more file. `None` if they are absent or unreadable.
fn is_listed(condition: &Companion, cx: &Lowering) -> Option<bool> {
    let path = cx.place(in_scope(condition.paths.as_ref()?, cx.scope.is_project).next()?).ok()?;
    let reader = cx.sources.reader;
    let bytes = reader.bytes(&path, limits::TEXT_BYTES).ok()?.filter(|_| !reader.is_git_ignored(&path))?;
    let document = Document::parse(merge::format_of(&path)?, str::from_utf8(&bytes).ok()?).ok()?;
    let found = document.get(&condition.key)?;
    Some(*found == condition.value || found.as_array()?.contains(&condition.value))
}
