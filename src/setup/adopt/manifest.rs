//! The lines that adopting adds to the manifest.

use camino::Utf8Path;

use super::proof::Delivery;
use super::{Adoption, SHARED, start};
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::{codes, paths};
use crate::clients::formats::native::TITLE;
use crate::clients::{Client, Kind};
use crate::engine::workspace::manifest_draft::{Draft, line, prop};

impl Adoption<'_> {
    /// Adds `kind "written" from="…"` to the manifest, unless it is there.
    pub(super) fn declare(
        &mut self,
        kind: &str,
        written: &str,
        from: &str,
        more: &str,
    ) -> Result<(), Failure> {
        let is_same = |node: &&crate::syntax::kdl::Node| {
            (&*node.name, node.arg(0), node.text("from")) == (kind, written, Some(from))
        };
        if !self.draft.all().iter().any(is_same) {
            self.draft.append(&[&line(kind, [written]), &prop("from", from), more].concat())?;
        }
        Ok(())
    }

    /// Notes an item for fan-out. The user's own wins over a module's of the same name.
    pub(super) fn share(&mut self, kind: Kind, name: &str) {
        let own = self.root().join(SHARED);
        let mut items = self.declaration.catalogue.items.iter();
        self.needs_override |= items.any(|item| {
            item.kind == kind && item.name.eq_ignore_ascii_case(name) && !paths::is_within(&item.source, &own)
        });
        if self.shared.insert((kind, name.to_owned())) {
            self.newly_shared.insert((kind, name.to_owned()));
        }
    }

    /// Whether adopting an item would change what other machines get under its name. It is then left, with a remark.
    /// `to` is the file or folder of its own that the repository would keep it in.
    pub(super) fn is_taken_elsewhere(
        &mut self,
        kind: Kind,
        name: &str,
        from: &Utf8Path,
        to: Option<&Utf8Path>,
    ) -> bool {
        let mut items = self
            .declaration
            .catalogue
            .items
            .iter()
            .filter(|item| item.kind == kind && item.name.eq_ignore_ascii_case(name));
        let is_taken =
            items.next().is_some() && !to.is_some_and(|to| self.edits.occupies(to)) && self.has_followers();
        if is_taken {
            let what = format!("the {} `{name}` of {}", kind.noun(), self.display_path(from));
            self.leave(what, "the repository has another of that name, which your other machines use");
        }
        is_taken
    }

    /// Notes that a client has an item in a file of its own, and must not get fan-out's of that name too.
    pub(super) fn keep_apart(&mut self, kind: Kind, name: &str, client: &Client, is_new: bool) {
        self.own.push((Delivery::new(client, kind, name), is_new));
    }

    /// Adds a child such as `exclude "skill:x" for="codex"`.
    pub(super) fn select(&mut self, verb: &str, Delivery { client, kind, name }: &Delivery) {
        self.fanout_children
            .push(line(verb, [format!("{}:{name}", kind.noun())]) + &prop("for", client.as_str()));
    }

    /// Adds the exceptions that leave each client with what it had. All that is shared must be known by now.
    pub(super) fn declare_exceptions(&mut self) {
        for (own, is_new) in std::mem::take(&mut self.own) {
            let shared = if is_new { &self.shared } else { &self.newly_shared };
            if shared.contains(&(own.kind, own.name.clone())) {
                self.select("exclude", &own);
            }
        }
        for doubled in &self.lessons.doubled {
            self.select("exclude", doubled);
            let message = format!(
                "{} gets no commands, since they would be written through a link into the skills of {TITLE}",
                doubled.client
            );
            let hint = "to give it them, delete the link between the folders of skills and that `exclude` line, and apply";
            self.remarks.push(Diagnostic::note(codes::ADOPT_LINK, message).hint(hint));
        }
        self.lessons.accepted.iter().for_each(|had| self.select("accept-loss", had));
    }

    /// Makes sure of a `fanout` of the shared folder, for these clients.
    pub(super) fn declare_fanout(&mut self, clients: &[&str]) -> Result<(), Failure> {
        let is_chosen =
            |name: &&str| self.declaration.catalogue.views.iter().any(|got| got.client.name() == *name);
        let missing: Vec<_> = clients.iter().copied().filter(|name| !is_chosen(name)).collect();
        if !missing.is_empty() {
            self.draft.append(&line("clients", missing))?;
        }
        let find = |draft: &Draft| {
            draft
                .nodes
                .iter()
                .find(|node| node.name == "fanout" && node.text("from") == Some(SHARED))
                .cloned()
        };
        if find(&self.draft).is_none() {
            self.draft.append(&format!("fanout{}", prop("from", SHARED)))?;
        }
        if !self.edits.occupies(&self.root().join(SHARED)) {
            self.edits.put(self.root().join(SHARED).join(start::KEEP), "", None);
        }
        if let Some(node) =
            find(&self.draft).filter(|node| self.needs_override && node.prop("override").is_none())
        {
            self.draft.extend(&node, "override=#true")?;
        }
        for child in std::mem::take(&mut self.fanout_children) {
            if let Some(node) = find(&self.draft).filter(|node| !node.written().contains(&child)) {
                self.draft.add_child(&node, &child)?;
            }
        }
        Ok(())
    }
}
