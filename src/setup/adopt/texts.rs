//! Rules, commands and subagents.

use super::clients::{ClientPath, children};
use super::{Adoption, Original, SHARED, mentions};
use crate::base::diagnostic::Failure;
use crate::base::digest::plain_text;
use crate::base::paths;
use crate::clients::{Kind, is_valid_name};
use crate::engine::fanout::parse;
use crate::syntax::markdown::frontmatter;

/// A client's own file in the sources' format, if other clients would get all that it says.
fn translation(place: &ClientPath, name: &str, file: &Original) -> Option<Original> {
    let is_plain = name.split('/').all(is_valid_name);
    let text = plain_text(str::from_utf8(&file.bytes).ok().filter(|_| is_plain && file.name.is_empty())?);
    let parsed = parse::file(place.client, place.about, name, &text).ok()?;
    let head = frontmatter::parse(&parsed.value).ok()?;
    let is_whole = parsed.kind == place.kind && parsed.losses.is_empty() && parsed.doubt.is_none();
    (is_whole && head.text("name").is_none_or(|own| own == name)).then(|| Original {
        name: String::new(),
        bytes: parsed.value.into(),
        mode: file.mode,
    })
}

impl Adoption<'_> {
    /// Adopts rules, commands and agents. Claude Code's are shared; another client's stay in its own format, and
    /// the others get a translation.
    pub(super) fn texts(&mut self, place: &ClientPath) -> Result<(), Failure> {
        let is_native = place.client.is_native();
        let from =
            if is_native { format!("{SHARED}/{}", place.kind.node()) } else { self.verbatim(place.written) };
        let mut paths = children(&place.path)?;
        while let Some(path) = paths.pop() {
            let rest = paths::below(&path, &place.path).unwrap_or_default();
            let stem = rest.strip_suffix(place.ending).or(rest.rsplit_once('.').map(|(stem, _)| stem));
            let to = self.root().join(&from).join(rest);
            if self.is_managed(&path) {
                if !is_native && !self.newly_shared.is_empty() && to.exists() {
                    self.keep_apart(place.kind, stem.unwrap_or(rest), place.client, false);
                }
                continue;
            }
            if path.is_dir() && !path.is_symlink() {
                paths.extend(children(&path)?);
                continue;
            }
            let Some(files) = self.is_wanted(&path).then(|| self.read(&path)).transpose()?.flatten() else {
                continue;
            };
            let head = files
                .first()
                .and_then(|file| frontmatter::parse(&plain_text(str::from_utf8(&file.bytes).ok()?)).ok());
            let declared =
                head.as_ref().and_then(|head| head.text("name")).filter(|_| place.kind == Kind::Agent);
            let name = declared.or(stem).unwrap_or(rest).to_owned();
            let translation = files
                .first()
                .filter(|_| !is_native && rest.ends_with(place.ending))
                .and_then(|file| translation(place, &name, file));
            let texts = mentions::markdown(&path, &files);
            if self.is_taken_elsewhere(place.kind, &name, &path, Some(&to))
                || !self.fits(&path, &to, &files)?
                || !self.offer(place.kind.noun(), &name, &path)
                || !self.copy(&path, &to, files)?
            {
                continue;
            }
            self.new_texts.extend(texts);
            if !is_native {
                self.declare("tree", place.written, &from, "")?;
                let shared = self.root().join(SHARED).join(place.kind.node()).join(format!("{name}.md"));
                let is_free = |_: &Original| {
                    !self.edits.occupies(&shared)
                        && self
                            .shared
                            .iter()
                            .all(|(kind, taken)| *kind != place.kind || !taken.eq_ignore_ascii_case(&name))
                };
                if let Some(file) = translation.filter(is_free) {
                    self.edits.put(shared, file.bytes, Some(file.mode));
                    self.share(place.kind, &name);
                }
                self.keep_apart(place.kind, &name, place.client, true);
                continue;
            }
            // Fan-out passes over what is no item, such as a README, and the file must stay all the same.
            let is_item = self.can_promise(place.client, place.kind, &name);
            // It would write an agent a second time, under its name.
            let is_misnamed = declared.is_some_and(|name| rest != format!("{name}.md"));
            if is_item {
                self.share(place.kind, &name);
            }
            if is_item && !is_misnamed && !path.is_dir() {
                self.promise(place.client, place.kind, &name);
            } else if !path.is_dir() {
                self.declare("file", &format!("{}/{rest}", place.written), &format!("{from}/{rest}"), "")?;
                self.keep_apart(place.kind, &name, place.client, is_item);
            }
        }
        Ok(())
    }
}
