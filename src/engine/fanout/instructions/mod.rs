//! The text that is always loaded: instructions, and the rules of clients that have no place for rules.

mod folder;
mod layout;
mod write;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use super::Fanout;
use super::catalogue::{Loaded, Loading};
use super::imports::{self, Chunk, Expanded, Importer};
use super::item::{Body, Kind, Role};
use super::losses::Loss;
use super::output::{Output, RoutedRule};
use crate::base::diagnostic::Result;
use crate::base::digest::Digest;
use crate::base::paths;
use crate::clients::Imports;
use crate::clients::formats::native;
use crate::engine::resource::generate;

/// Where a scoped rule is copied when the index cannot point at its source.
const INDEXED: &str = ".agents/indexed-rules";
const INDEX_HEADING: &str =
    "## Rules for some paths\n\nBefore you work on a file that matches, read the rule for it.\n\n";

/// One item's text, as one client should get it.
struct Passage {
    item: usize,
    chunks: Vec<Chunk>,
    form: Form,
}

#[derive(PartialEq)]
enum Form {
    Instructions,
    /// A line that makes the client import it.
    Reference(String),
    Overlay,
    Rule,
    Index,
}

pub(super) fn lay_out(fanout: &Fanout, rules: Vec<RoutedRule>, output: &mut Output) {
    let for_each_target = || fanout.targets.iter().map(|_| Vec::new()).collect::<Vec<Vec<Passage>>>();
    let mut folders = BTreeMap::from([("", for_each_target())]);
    for &at in &fanout.live {
        let Body::Instructions { folder, .. } = &fanout.items[at].body else { continue };
        let passages = folders.entry(folder).or_insert_with(for_each_target);
        for (target, passages) in passages.iter_mut().enumerate() {
            let passage = passage(fanout, at, target, output);
            passages.extend(output.cx.attempt(&fanout.items[at].origin, passage).flatten());
        }
    }
    if let Some(passages) = folders.get_mut("") {
        add_rules(fanout, rules, passages, output);
    }
    let mut sizes = Vec::new();
    for (name, passages) in folders {
        match folder::lay_out(fanout, name, &passages, output) {
            Ok(bytes) => sizes.push((name, bytes)),
            Err(problem) => output.cx.report(problem),
        }
    }
    check_totals(fanout, &sizes, output);
}

fn passage(fanout: &Fanout, at: usize, target: usize, output: &mut Output) -> Result<Option<Passage>> {
    let (item, client) = (&fanout.items[at], &fanout.targets[target]);
    let Body::Instructions { text, role, folder } = &item.body else { return Ok(None) };
    if fanout.audience.excludes(item, client.name()) {
        return Ok(None);
    }
    let cx = &output.cx;
    if let Some(kind) = imports::private_kind(&item.source, &cx.sources).filter(|_| !cx.scope.is_project) {
        output.fall_short(target, at, Loss::Dropped(format!("it is left out, since {kind}")));
        return Ok(None);
    }
    let destination = if cx.scope.is_project {
        cx.scope.root.join(folder)
    } else {
        cx.place(&format!("~/{}", native::FOLDER))?
    };
    let importer = Importer {
        sources: &cx.sources,
        registry: fanout.registry,
        shape: &|text| fanout.audience.shape(text, item, client.name()),
        destination: Some(destination.as_path()).filter(|folder| *folder != paths::parent(&item.source)),
    };
    let Expanded { chunks, unreachable, withheld } = importer.expand(&item.source, text.body())?;
    let imports_any =
        client.own_place(Kind::Instructions).filter(|place| place.about.imports == Some(Imports::Any));
    let can_refer = !cx.scope.is_project
        && !paths::is_builtin(&item.source)
        && cx.sources.reader.remotes.top_of(&item.source).is_none()
        && chunks.iter().all(|chunk| chunk.variant.is_none());
    let form = match (role, imports_any) {
        (Role::Reference, Some(place)) if can_refer => {
            Form::Reference(generate::reference(cx, &item.source, &place.path)?)
        }
        (Role::Overlay, _) => Form::Overlay,
        _ => Form::Instructions,
    };
    for path in unreachable.into_iter().filter(|_| imports_any.is_none()) {
        output.fall_short(
            target,
            at,
            Loss::Dropped(format!("the import of {path}, outside the project, is not followed")),
        );
    }
    withheld.into_iter().for_each(|reason| output.fall_short(target, at, Loss::Dropped(reason)));
    Ok(Some(Passage { item: at, chunks, form }))
}

/// Adds each rule that did not reach a client whole, as its text or as a line of the index.
fn add_rules(fanout: &Fanout, rules: Vec<RoutedRule>, passages: &mut [Vec<Passage>], output: &mut Output) {
    let mut indexes: BTreeMap<usize, (usize, String)> = BTreeMap::new();
    for RoutedRule { item, target, rule, via } in rules {
        let source = &fanout.items[item].source;
        let globs = fanout.items[item].markdown().map(|text| text.globs()).unwrap_or_default();
        for reason in rule.expanded.withheld.iter().filter(|_| via.is_none() || rule.lacks_imports) {
            output.fall_short(target, item, Loss::Dropped(reason.clone()));
        }
        match via {
            Some(_) if !globs.is_empty() && rule.lacks_imports => {
                output.fall_short(target, item, Loss::Dropped("its imports are not followed".to_owned()));
            }
            Some(_) if !globs.is_empty() => {}
            Some(via) => {
                let (chunks, arrived): (Vec<_>, Vec<_>) = rule
                    .expanded
                    .chunks
                    .into_iter()
                    .partition(|chunk| rule.lacks_imports && chunk.file != *source);
                let loaded =
                    Loaded { item: Some(item), source: source.clone(), via, text: imports::join(&arrived) };
                output.views[target].always_loaded.push(loaded);
                passages[target].push(Passage { item, chunks, form: Form::Rule });
            }
            None if globs.is_empty() => {
                passages[target].push(Passage { item, chunks: rule.expanded.chunks, form: Form::Rule })
            }
            None => {
                let pointed = pointed_at(fanout, item, target, &rule.expanded, output);
                let Some(path) = output.cx.attempt(&fanout.items[item].origin, pointed) else { continue };
                let (_, index) = indexes.entry(target).or_insert_with(|| (item, INDEX_HEADING.to_owned()));
                *index += &format!("- `{}`: `{}`\n", globs.join("`, `"), output.cx.scope.display_path(&path));
                output.deliver(target, item, path, Loading::OnDemand);
            }
        }
    }
    for (target, (item, text)) in indexes {
        let chunk = Chunk { file: INDEXED.into(), variant: Some(Digest::of(&text)), text };
        passages[target].push(Passage { item, chunks: vec![chunk], form: Form::Index });
    }
}

/// The file that a client's index names for a scoped rule: the source if that will do, or else a copy.
fn pointed_at(
    fanout: &Fanout,
    item: usize,
    target: usize,
    expanded: &Expanded,
    output: &mut Output,
) -> Result<Utf8PathBuf> {
    let (rule, scope) = (&fanout.items[item], output.cx.scope);
    let is_altered = expanded.chunks.iter().any(|chunk| chunk.variant.is_some());
    if scope.is_project
        && paths::is_within(&rule.source, &scope.root)
        && !is_altered
        && !expanded.has_imports()
    {
        return Ok(rule.source.clone());
    }
    let folder = output.cx.place(&format!("{}{INDEXED}", if scope.is_project { "" } else { "~/" }))?;
    let own = if is_altered { format!(".{}", fanout.targets[target].name()) } else { String::new() };
    let path = folder.join(format!("{}{own}.md", rule.name));
    output.file(item, path.clone(), output.cx.content(expanded.text()), expanded.files());
    Ok(path)
}

/// Some clients have one budget for all the files from the root down to the working folder.
fn check_totals(fanout: &Fanout, sizes: &[(&str, Vec<usize>)], output: &mut Output) {
    for (at, target) in fanout.targets.iter().enumerate() {
        let Some(limit) =
            target.places(Kind::Instructions).find_map(|place| place.about.instructions.max_total)
        else {
            continue;
        };
        for (folder, bytes) in sizes {
            let above = sizes.iter().filter(|(other, _)| camino::Utf8Path::new(folder).starts_with(other));
            let total: usize = above.map(|(_, bytes)| bytes[at]).sum();
            if total > limit && bytes[at] > 0 {
                let subject = if folder.is_empty() {
                    "instructions".to_owned()
                } else {
                    format!("instructions down to {folder}/")
                };
                output.warn(
                    at,
                    subject,
                    Loss::Oversize(format!("they have {total} bytes, and the client reads {limit}")),
                );
            }
        }
    }
}
