//! Skills. Every client gets the same text unless it must be cut, since some pick a copy at random.

use super::{Job, Rendered};
use crate::base::limits;
use crate::clients::Manual;
use crate::engine::fanout::item::Body;
use crate::engine::fanout::parse;
use crate::engine::fanout::target::Target;
use crate::syntax::document::{Document, Format};
use crate::syntax::markdown::frontmatter::scalar;
use crate::syntax::markdown::text::Markdown;

pub(in crate::engine::fanout) const SIDECAR: &str = "agents/openai.yaml";
/// Keys that change what a skill does in Claude Code, and that other clients pass over.
pub(super) const BEHAVIOUR: [&str; 6] = ["model", "effort", "context", "agent", "paths", "allowed-tools"];
pub(super) const RESTRICTIONS: [&str; 3] = ["hooks", "disallowed-tools", "disallowedTools"];

/// Whether the client can keep a skill from the model while the user may still invoke it.
pub(in crate::engine::fanout) fn hides_manual(target: &Target) -> bool {
    target.client.is_native() || target.client.skills.manual.is_some()
}

pub(super) fn render(job: &Job, text: &Markdown) -> Result<Rendered, String> {
    let mut rendered = Rendered::named(&job.item.name.replace('/', "-"));
    let support = &job.target.client.skills;
    let [max_name, max_description, shown_description] =
        [support.max_name, support.max_description, support.shown_description]
            .map(|limit| limit.unwrap_or(usize::MAX));
    let name = text.head.text("name").unwrap_or(&rendered.name).to_owned();
    if name.chars().count() > max_name {
        return Err(format!("its name is longer than {max_name} characters"));
    }

    let mut changes = Vec::new();
    if text.head.text("name").is_none() {
        changes.push(("name", scalar(&name).into_owned()));
    }
    let description = Some(text.description()).filter(|text| !text.is_empty()).unwrap_or(&name);
    let fitting = cut(description, max_description);
    rendered.is_cut = fitting.len() < description.len();
    if rendered.is_cut || text.head.text("description").is_none() {
        changes.push(("description", scalar(fitting).into_owned()));
    }
    let shown = max_description.min(shown_description);
    if cut(description, shown).len() < description.len() {
        rendered.oversize = Some(format!("its description is cut at {shown} characters"));
    }
    rendered.is_mended = !changes.is_empty() || job.item.markdown().is_some_and(|source| !source.head.strict);
    rendered.files.push(("SKILL.md", text.strictly(&changes)));
    if job.target.client.is_native() {
        return Ok(rendered);
    }

    let is_kept = |key: &str| support.keeps.iter().any(|kept| kept == key);
    rendered.drop_keys(text, |key| BEHAVIOUR.contains(&key) && !is_kept(key));
    let restriction = RESTRICTIONS.iter().find(|key| text.head.get(key).is_some() && !is_kept(key));
    rendered.gains = restriction.map(|key| format!("its `{key}` would not hold"));
    match support.manual {
        _ if !text.is_manual() => {}
        Some(Manual::OpenaiYaml) => {
            rendered
                .files
                .push((SIDECAR, sidecar(job).ok_or_else(|| format!("its {SIDECAR} cannot be read"))?));
            rendered.lost_in_place = (!parse::is_manual_by_sidecar(&job.item.body))
                .then(|| format!("`disable-model-invocation` holds only with an {SIDECAR} that says so"));
        }
        Some(Manual::Setting) => rendered.needs_setting = Some(name),
        Some(Manual::Frontmatter) => {}
        None => {
            rendered.gains = Some("the model could invoke it, despite `disable-model-invocation`".to_owned())
        }
    }
    Ok(rendered)
}

/// Clients count in UTF-16 units, as JavaScript does.
fn cut(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    let mut units = 0;
    let past = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > limit
    });
    &text[..past.map_or(text.len(), |(at, _)| at)]
}

/// The skill's own sidecar, if it has one, with implicit invocation switched off.
fn sidecar(job: &Job) -> Option<String> {
    let mut text = String::new();
    if let Body::Skill { files, .. } = &job.item.body
        && let Some((_, content)) = files.iter().find(|(name, _)| name == SIDECAR)
    {
        text = String::from_utf8(content.data.read(limits::TEXT_BYTES).ok()?).ok()?;
    }
    let mut document = Document::parse(Format::Yaml, &text).ok()?;
    document.set(&["policy".to_owned(), "allow_implicit_invocation".to_owned()], &false.into()).ok()?;
    Some(document.text().to_owned())
}
