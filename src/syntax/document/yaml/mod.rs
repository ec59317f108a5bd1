//! YAML, in block and flow style.

mod read;
mod write;

use std::sync::{Arc, OnceLock};

use write::{Block, FLOW};

use super::flow::{Comments, Flow};
use super::syntax::{Child, Edit, Insertion, New, Node, OBSTACLE, Spelling, Syntax, split_key};
use super::text::{self, Splice};
use super::{Error, Value, value};

pub(super) fn read(text: &str) -> Result<(Value, Arc<dyn Syntax>), Error> {
    let (value, root) = read::read(text)?;
    let has_aliases = has_aliases(text, &root);
    Ok((value, Arc::new(Yaml { root, has_aliases, block: OnceLock::new() })))
}

fn flow<'a>(text: &'a str, node: &'a Node) -> Flow<'a> {
    Flow { text, node, comments: Comments::Hash }
}

struct Yaml {
    root: Node,
    has_aliases: bool,
    block: OnceLock<Block>,
}

fn starts_with(text: &str, node: &Node, marks: &[char]) -> bool {
    !node.range.is_empty() && text[node.range.start..].starts_with(marks)
}

fn is_flow(text: &str, node: &Node) -> bool {
    starts_with(text, node, &['{', '['])
}

fn has_aliases(text: &str, node: &Node) -> bool {
    starts_with(text, node, &['*']) || node.entries.iter().any(|entry| has_aliases(text, &entry.node))
}

fn column(text: &str, entry: &Child) -> usize {
    entry.start - text::line_start(text, entry.start)
}

/// The start of the line after an entry and the comments that are indented below it.
fn below(text: &str, entry: &Child) -> usize {
    let mut end = text::next_line(text, entry.node.range.end);
    let column = column(text, entry);
    for (start, line) in text::lines(text, end).filter(|(_, line)| !text::is_blank(line)) {
        if !line.trim_start().starts_with('#') || text::indent(text, start).len() <= column {
            break;
        }
        end = text::next_line(text, start);
    }
    end
}

/// How far the first block list, or else map, is indented below its key.
fn step(text: &str, map: &Node, of_list: bool) -> Option<usize> {
    map.entries.iter().filter(|entry| !is_flow(text, &entry.node)).find_map(|entry| {
        let first = entry.node.entries.first()?;
        let is_list = |entry: &Child| entry.name.is_empty();
        let own = column(text, first).checked_sub(column(text, entry));
        own.filter(|_| !is_list(entry) && is_list(first) == of_list)
            .or_else(|| step(text, &entry.node, of_list))
    })
}

impl Yaml {
    fn block(&self, text: &str) -> Block {
        *self.block.get_or_init(|| {
            let map_step = step(text, &self.root, false).unwrap_or(2).max(1);
            Block { map_step, list_step: step(text, &self.root, true).unwrap_or(map_step) }
        })
    }

    /// The map or list at `key`, which must be written out there.
    fn collection(&self, text: &str, key: &[String]) -> Result<&Node, Error> {
        let node = self.root.find(text, key)?;
        if starts_with(text, node, &['*']) {
            return Err(Error::about(key, "is an alias; edit its anchor instead"));
        }
        Ok(node)
    }

    /// Gives a null at `key`, or an empty file, its first entry.
    fn fill(&self, text: &str, key: &[String], value: &Value) -> Edit {
        let block = self.block(text);
        if key.is_empty() {
            let lines = block.lines(value, 0).unwrap_or_default();
            return Ok(vec![text::insert_lines(text, self.root.range.end, lines.trim_start())]);
        }
        let (parent, index) = self.root.locate(text, key)?;
        let entry = &parent.entries[index];
        if is_flow(text, parent) {
            return Ok(self.overwrite(text, parent, index, New::plain(value), Block::after_key));
        }
        let null = text::skip_blanks_back(text, entry.node.range.start)..entry.node.range.end;
        let lines = block.after_key(value, column(text, entry));
        Ok(vec![Splice::delete(null), text::insert_lines(text, below(text, entry), &lines[1..])])
    }

    /// Adds an entry to a block collection. `render` gets the column of its siblings.
    fn add_lines(text: &str, node: &Node, index: usize, render: impl Fn(usize) -> String) -> Vec<Splice> {
        let first = &node.entries[0];
        let at = node.entries[..index]
            .last()
            .map_or(text::line_start(text, first.start), |previous| below(text, previous));
        let column = column(text, first);
        vec![text::insert_lines(text, at, &(" ".repeat(column) + &render(column)))]
    }

    fn overwrite(
        &self,
        text: &str,
        parent: &Node,
        index: usize,
        new: New,
        in_block: fn(Block, &Value, usize) -> String,
    ) -> Vec<Splice> {
        let entry = &parent.entries[index];
        let mut range = entry.slot..entry.node.range.end;
        if let Some(Spelling::Value(spelling)) = new.spelling {
            return vec![Splice::replace(range, spelling)];
        }
        let was_flow = is_flow(text, &entry.node) && (new.value.is_object() || new.value.is_array());
        let mut rendered = if is_flow(text, parent) || was_flow {
            let space = if entry.slot == entry.start { "" } else { " " };
            format!("{space}{}", FLOW.value(new.value))
        } else {
            in_block(self.block(text), new.value, column(text, entry))
        };
        // Values that were lined up stay so.
        let value_start = text::skip_blanks(text, range.start);
        if rendered.starts_with(' ')
            && !rendered.contains('\n')
            && value_start > range.start
            && value_start == entry.node.range.start
        {
            range.start = value_start;
            rendered.remove(0);
        }
        vec![Splice::replace(range, text::with_newlines(text, entry.slot, &rendered))]
    }

    fn remove_entry(text: &str, node: &Node, index: usize) -> Vec<Splice> {
        if is_flow(text, node) {
            return flow(text, node).remove(&[index]);
        }
        vec![text::remove_lines(text, node.entries[index].range())]
    }
}

impl Syntax for Yaml {
    fn insert(&self, text: &str, key: &[String], new: New, place: Insertion) -> Edit {
        let (parent, name) = split_key(key)?;
        let node = self.collection(text, parent)?;
        let index = place.index(node);
        if is_flow(text, node) {
            let value = new.spelled_or(|value| FLOW.value(value));
            return Ok(flow(text, node).insert_inline(index, &FLOW.entry(name, value.trim_start())));
        }
        if node.entries.is_empty() {
            return self.fill(text, parent, &value::nest(&key[parent.len()..], new.value));
        }
        let block = self.block(text);
        let render = |column| {
            format!("{}:{}", write::string(name), new.spelled_or(|value| block.after_key(value, column)))
        };
        Ok(Self::add_lines(text, node, index, render))
    }

    fn replace(&self, text: &str, key: &[String], new: New) -> Result<Option<Vec<Splice>>, Error> {
        let (parent, index) = self.root.locate(text, key)?;
        Ok(Some(self.overwrite(text, parent, index, new, Block::after_key)))
    }

    fn remove(&self, text: &str, key: &[String]) -> Edit {
        let (parent, index) = self.root.locate(text, key)?;
        Ok(Self::remove_entry(text, parent, index))
    }

    fn insert_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        let node = self.collection(text, key)?;
        if is_flow(text, node) {
            return Ok(flow(text, node).insert_inline(index, &FLOW.value(value)));
        }
        if node.entries.is_empty() {
            return self.fill(text, key, &Value::Array(vec![value.clone()]));
        }
        let block = self.block(text);
        Ok(Self::add_lines(text, node, index, |column| format!("-{}", block.after_dash(value, column))))
    }

    fn replace_member(&self, text: &str, key: &[String], index: usize, value: &Value) -> Edit {
        let list = self.collection(text, key)?;
        Ok(self.overwrite(text, list, index, New::plain(value), Block::after_dash))
    }

    fn remove_member(&self, text: &str, key: &[String], index: usize) -> Edit {
        Ok(Self::remove_entry(text, self.collection(text, key)?, index))
    }

    fn spelling(&self, text: &str, key: &[String]) -> Option<Spelling> {
        let (parent, index) = self.root.locate(text, key).ok()?;
        let entry = &parent.entries[index];
        Some(Spelling::Value(text.get(entry.slot..entry.node.range.end)?.to_owned()))
    }

    fn has_comment(&self, text: &str, key: &[String]) -> bool {
        let Ok((parent, index)) = self.root.locate(text, key) else {
            return true;
        };
        let entry = &parent.entries[index];
        let end = if entry.node.range.is_empty() && !is_flow(text, parent) {
            below(text, entry)
        } else {
            entry.node.range.end
        };
        text.get(entry.slot..end).is_none_or(|inside| inside.contains('#'))
    }

    fn obstacle(&self) -> &'static str {
        if self.has_aliases {
            "cannot be edited without changing other values; it may be shared through an anchor and its aliases"
        } else {
            OBSTACLE
        }
    }
}
