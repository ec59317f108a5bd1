//! A lone text where a client also takes a list, as in `read: FILE`. It becomes a list while ctrl has members there.

use super::{Editor, Result, edit};
use crate::engine::model::{Desired, DesiredValue, LedgerEntry, Slot, StoredValue};
use crate::engine::plan::draft::Position;
use crate::engine::state::history::Move;
use crate::syntax::document::{Document, Format, Value};

impl Editor<'_> {
    /// Makes a list of the text at `key`, if there is one.
    pub(super) fn make_list(&mut self, path: &str, key: &[String], format: Format) -> Result<()> {
        let found = self.draft.at(key, format)?.excerpt(key);
        let Some(text) = found.filter(|found| found.value.is_string()) else { return Ok(()) };
        let list = StoredValue::Key(Value::Array(vec![text.value.clone()]).into());
        let (slot, text) = (Slot::Key(key.to_vec()), StoredValue::Key(text));
        self.draft.put(&slot, Some(format), Some(&list), Position::New)?;
        self.outcome.moves.push(Move::of(
            path,
            slot,
            Some(edit(Some(text.clone()), Some(&list), Some(format))),
        ));
        self.note_parent(path, key, Some(format)).displaced = Some(Box::new(text));
        Ok(())
    }

    /// If the list at `parent` holds just the text that it was made of, and no comment of its own: the move that
    /// takes that member out. Rollback cannot put back both a list and members of it, so the list itself is no move.
    pub(super) fn list_as_made(&mut self, parent: &LedgerEntry) -> Result<Option<Move>> {
        let (Some(StoredValue::Key(text)), Some(format)) = (self.planner.original(parent), parent.format)
        else {
            return Ok(None);
        };
        let key = parent.slot.key();
        if self.draft.at(key, format)?.members(key) != Some(std::slice::from_ref(&text.value)) {
            return Ok(None);
        }
        // Going back and forth drops the comments inside the list, and may change its spacing.
        let mut again = Document::parse(format, self.draft.text()?)?;
        again.restore(key, text)?;
        again.set(key, &Value::Array(vec![text.value.clone()]))?;
        let [now, again] = [self.draft.text()?, again.text()].map(|text| text.matches(['#', '/']).count());
        let member = Desired::part(format, key.to_vec(), DesiredValue::Member(text.value.clone()));
        Ok((now == again)
            .then(|| Move::of(&parent.path, member.slot(), Some(edit(member.held(), None, Some(format))))))
    }
}
