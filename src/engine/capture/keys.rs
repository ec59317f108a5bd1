//! Takes a changed key or list member back to its `from=` file, or to its line in the manifest.

use super::{Capture, template_tags, unclear};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::redact::Redactor;
use crate::engine::model::{Claim, DesiredValue, Part};
use crate::engine::plan::Change;
use crate::engine::resource::merge;
use crate::syntax::document::{Document, Value, value_digest};
use crate::syntax::kdl::edit;

impl Capture<'_> {
    pub(super) fn key(&mut self, change: &Change, claim: &Claim, part: &Part, value: &Value) -> Result<()> {
        let name = part.key.join(".");
        let node = self.node(claim);
        let is_its_line = |child: &&crate::syntax::kdl::Node| {
            claim.by.origin.as_ref().is_some_and(|origin| origin.span == child.origin.span)
        };
        let line = node
            .children
            .iter()
            .find(is_its_line)
            .filter(|child| matches!(child.name.as_str(), "set" | "add"));
        let entry = line.and_then(|line| line.prop("json").or(line.args.last()));
        let Some(target) = entry.map(|entry| &entry.origin.file.path).or(claim.made_from.first()) else {
            return Err(unclear(
                change,
                format!("`{}` works out {name}", node.name),
                "change that node by hand",
            ));
        };
        if !self.edits.is_editable(target) {
            return Err(self.foreign(change, target));
        }
        if node.flag("template") && template_tags(&value.to_string()) > 0 {
            return Err(unclear(
                change,
                "the new value would be read as template syntax",
                "edit the template by hand",
            ));
        }
        // What a diff would hide must not be committed unseen.
        if Redactor::default().value(&part.key, value) != *value && self.edits.is_tracked(target)? {
            return Err(self.edits.secret(target));
        }
        if let Some(entry) = entry {
            return self.edits.splice(change, &entry.origin, edit::value(value));
        }

        let spelled = self.display_path(target);
        let translated = || {
            unclear(
                change,
                format!("{name} does not stand in {spelled} as it does here"),
                "edit that file by hand",
            )
        };
        let text = self.edits.text(target)?;
        let mut source = Document::parse(merge::format_of(target).unwrap_or(part.format), &text)
            .map_err(|_| translated())?;
        let is_declared = |value: &Value| value_digest(value) == claim.desired.digest();
        let edited = match part.holds {
            DesiredValue::Member(_) => {
                let index = source.members(&part.key).unwrap_or_default().iter().position(is_declared);
                source.replace_member(&part.key, index.ok_or_else(translated)?, value)
            }
            _ if source.get(&part.key).is_some_and(is_declared) => source.set(&part.key, value),
            _ if source.get(&part.key) == Some(value) => Ok(()),
            _ => return Err(translated()),
        };
        edited.map_err(|error| {
            Diagnostic::error(codes::DOCUMENT_VALUE, format!("{spelled} cannot be edited: {error}"))
        })?;
        self.edits.update(target, source.text().into());
        Ok(())
    }
}
