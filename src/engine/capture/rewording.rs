//! Takes an edit of a hook that runs through ctrl's adapter back to the command in its source.

use super::is_editable;
use super::keys::{find_member, group_of};
use super::removal::{Step, parsed};
use super::subject::item_of;
use super::values::with_texts;
use crate::base::paths;
use crate::base::redact::{self, Role};
use crate::engine::fanout::parse::ADAPTER;
use crate::engine::fanout::{Body, is_bare_word, shell_word};
use crate::engine::model::{Claim, Desired, DesiredValue, identity};
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::{Declaration, Workspace};
use crate::syntax::document::{Document, Value};

/// The hook of a claim, if it runs through the adapter.
fn adapted(claim: &Claim) -> Option<&Value> {
    let Desired::Part(part) = &claim.desired else { return None };
    let DesiredValue::Member(member) = &part.holds else { return None };
    member.to_string().contains(ADAPTER).then_some(member)
}

/// In the list of an adapted hook that is gone: all that are gone, and those that nothing declares.
fn differences<'d>(declaration: &'d Declaration, claim: &Claim) -> Option<(Vec<&'d Value>, Vec<Value>)> {
    let (Desired::Part(part), Some(own)) = (&claim.desired, adapted(claim)) else { return None };
    let document = Document::parse(part.format, &read_text(&claim.path).ok()??).ok()?;
    let mut found: Vec<Value> =
        document.members(&part.key)?.iter().flat_map(|member| identity::singles(&part.key, member)).collect();
    let mut gone: Vec<_> = declaration
        .claims()
        .filter(|other| other.path == claim.path && other.desired.slot().key() == &part.key[..])
        .filter_map(adapted)
        .collect();
    let [declared, present]: [Vec<_>; 2] = [gone.clone(), found.iter().collect()]
        .map(|hooks| hooks.into_iter().map(|hook| identity::of(&part.key, hook)).collect());
    gone.retain(|hook| !present.contains(&identity::of(&part.key, hook)));
    found.retain(|hook| {
        hook.to_string().contains(ADAPTER) && !declared.contains(&identity::of(&part.key, hook))
    });
    gone.contains(&own).then_some((gone, found))
}

/// Whether a hook that ctrl wrote through its adapter is still there, with another command.
pub(crate) fn is_rewritten(declaration: &Declaration, claim: &Claim) -> bool {
    differences(declaration, claim).is_some_and(|(_, found)| !found.is_empty())
}

/// A command as it is passed to the adapter.
fn argument(text: &str) -> String {
    if is_bare_word(text) { text.to_owned() } else { shell_word(text) }
}

fn command_of(member: &Value) -> Option<&str> {
    let handler = identity::handlers(member).first()?;
    ["command", "bash"].iter().find_map(|field| handler[field].as_str())
}

/// What the user has made of a hook, and the edit of its source after which ctrl writes just that.
pub(super) fn rewording(
    workspace: &Workspace,
    declaration: &Declaration,
    claim: &Claim,
) -> Option<(Value, Step)> {
    let (gone, found) = differences(declaration, claim).filter(|(gone, found)| gone.len() == found.len())?;
    let (declared, item) = (adapted(claim)?, item_of(declaration, claim)?);
    let edited = gone.into_iter().zip(found).find(|(hook, _)| *hook == declared)?.1;
    let Body::Hook(hook) = &item.body else { return None };
    let (old, new) = (command_of(declared)?, command_of(&edited)?);
    let word = new.strip_prefix(old.strip_suffix(&argument(hook.command()?))?)?;
    let command = shlex::split(word)?.pop().filter(|command| argument(command) == word)?;
    let (key, group) = group_of(hook);
    let mut reworded = group.clone();
    reworded["hooks"][0]["command"] = command.as_str().into();
    find_member(&parsed(&item.source, &read_text(&item.source).ok()??).ok()?, &key, &group)?;
    let is_clear = with_texts(declared, &|text| if text == old { new } else { text }.to_owned()) == edited
        // Some clients need another quoting for a variable. The old command shows that this one does not.
        && (!command.contains('$') || hook.command()?.contains('$'))
        && is_editable(workspace, &item.source)
        && item.found.plugin.is_none()
        && paths::is_within(&item.source, &workspace.scope.root)
        && redact::private_values(&key, &reworded, Role::Setting).is_empty()
        && !redact::passes_password(&command);
    is_clear.then(|| (edited, Step::Reword(item.source.clone(), key, group, reworded)))
}

/// Whether capture can take this edited hook back to the source of `claim`.
pub(crate) fn is_rewording(
    workspace: &Workspace,
    declaration: &Declaration,
    claim: &Claim,
    hook: &Value,
) -> bool {
    rewording(workspace, declaration, claim).is_some_and(|(edited, _)| edited == *hook)
}
