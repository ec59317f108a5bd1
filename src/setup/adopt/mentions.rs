//! Follows skills, subagents, commands and rules to the files of the home that they run or name.

use camino::Utf8Path;

use super::hook_state::is_in_state_folder;
use super::scripts::has_script_ending;
use super::{Adoption, Original, SHARED};
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::base::digest::plain_text;
use crate::base::{codes, paths};
use crate::engine::fanout::Body;
use crate::syntax::markdown::frontmatter::{self, Value};

/// In a folder of such a name, an agent keeps what it has written itself.
const AGENTS_NOTES: [&str; 4] = ["projects", "plans", "memory", "memories"];

/// The words of a text that may be paths, without the Markdown and the punctuation around them.
fn path_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`;&|<>()[]=,*@#".contains(c))
        .filter(|word| word.contains('/'))
        .map(|word| word.trim_end_matches(['.', ':', '!', '?']))
}

/// The Markdown among the files that were read at `top`.
pub(super) fn markdown(top: &Utf8Path, files: &[Original]) -> Vec<String> {
    let texts = files.iter().filter(|file| paths::join(top, &file.name).extension() == Some("md"));
    texts.filter_map(|file| Some(plain_text(str::from_utf8(&file.bytes).ok()?).to_string())).collect()
}

impl Adoption<'_> {
    /// Takes what the new items need, and offers what the repository's own need by now.
    pub(super) fn mentions(&mut self) -> Result<(), Failure> {
        for text in std::mem::take(&mut self.new_texts) {
            self.needs_of(&text, true)?;
        }
        let (declaration, own) = (self.declaration, self.root().join(SHARED));
        for item in &declaration.catalogue.items {
            if let Body::Text(text) | Body::Skill { text, .. } = &item.body
                && self.wanted.is_empty()
                && paths::is_within(&item.source, &own)
            {
                self.needs_of(&text.text, false)?;
            }
        }
        Ok(())
    }

    fn needs_of(&mut self, text: &str, is_new: bool) -> Result<(), Failure> {
        if !["~/", "HOME", self.machine.home.as_str()].iter().any(|home| text.contains(home)) {
            return Ok(());
        }
        let head = frontmatter::parse(text).ok();
        for field in head.iter().flat_map(|head| &head.fields) {
            if let Value::Nested(value) = &field.value {
                self.scripts(std::slice::from_ref(&field.key), value, is_new)?;
            }
        }
        let body = &text[head.map_or(0, |head| head.body)..];
        let named: Vec<_> = path_words(body).filter_map(|word| self.in_this_home(word)).collect();
        named.iter().try_for_each(|path| self.mentioned(path, is_new))
    }

    /// A text may name any file, such as a diary to write in. So only prose and scripts in a client's folder are taken.
    fn mentioned(&mut self, path: &Utf8Path, is_new: bool) -> Result<(), Failure> {
        let is_setup = self.client_folder_of(path).is_some_and(|top| {
            let rest = paths::below(path, &top).unwrap_or_default();
            !is_in_state_folder(rest) && !rest.split('/').any(|name| AGENTS_NOTES.contains(&name))
        });
        if is_setup && has_script_ending(path.as_str()) {
            self.script(path, is_new, false)?;
        } else if is_setup && matches!(path.extension(), Some("md" | "txt")) {
            if let Some(text) = self.companion(path, is_new)? {
                self.needs_of(&text, true)?;
            }
        } else if is_new
            && !self.is_client_state(path)
            && !self.taken.iter().any(|taken| paths::is_within(path, &taken.from))
            && !self.wanted.iter().any(|wanted| paths::is_within(path, wanted))
            && self.is_loose(path)
        {
            let message =
                format!("{} is named in an adopted text, and is not adopted", self.display_path(path));
            let hint = "if your other machines need it, adopt it by its path";
            self.remarks.push(Diagnostic::note(codes::ADOPT_LEFT, message).hint(hint));
        }
        Ok(())
    }
}
