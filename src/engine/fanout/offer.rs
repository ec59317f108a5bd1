//! Works out what one client should get of one item, and the places in which it could find that.

use std::borrow::Cow;

use camino::Utf8Path;

use super::Fanout;
use super::audience::Shaped;
use super::catalogue::Loading;
use super::imports::Importer;
use super::item::{Body, Item, Kind};
use super::links;
use super::losses::Loss;
use super::own_fields::OwnFields;
use super::placement::{Needs, SourceUse};
use super::render::{self, Job, Rendered};
use super::route::{Outcome, Rule};
use super::target::{ClientPath, Target};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::resource::Sources;
use crate::syntax::markdown::text::Markdown;

/// The item as one client should get it.
pub(super) struct ClientRendering<'a> {
    pub needs: Needs,
    pub places: Vec<&'a ClientPath<'a>>,
    pub rendered: Rendered,
    pub outcome: Outcome,
}

/// The place whose format the client gets. One with no commands of its own takes them as skills.
pub(super) fn home_of<'a>(item: &Item, target: &'a Target<'a>) -> Option<&'a ClientPath<'a>> {
    target
        .own_place(item.kind)
        .or_else(|| target.own_place(Kind::Skill).filter(|_| item.kind == Kind::Command))
}

fn places<'a>(item: &Item, target: &'a Target<'a>) -> Vec<&'a ClientPath<'a>> {
    let as_skill = target.places(Kind::Skill).filter(|_| item.kind == Kind::Command);
    // Elsewhere, a name with folders in it is laid flat; in another client's folder it is out of sight.
    let is_nested = matches!(item.kind, Kind::Rule | Kind::Command) && item.name.contains('/');
    let names_tools = matches!(&item.body, Body::Hook(hook) if hook.for_client(target.name()).names_tools());
    let in_sight = |place: &&ClientPath| {
        place.is_own
            || ((!is_nested || place.takes_folders) && !(names_tools && place.about.hooks.matches_own_tools))
    };
    let mut places: Vec<&ClientPath> = Vec::new();
    // A link may have made two of them one.
    for place in as_skill.chain(target.places(item.kind).filter(in_sight)) {
        match places.iter_mut().find(|earlier| earlier.identity() == place.identity()) {
            Some(earlier) if !earlier.is_own => *earlier = place,
            Some(_) => {}
            None => places.push(place),
        }
    }
    places
}

pub(super) fn offer<'a>(
    fanout: &Fanout<'a>,
    item: &Item,
    target: &'a Target<'a>,
    sources: &Sources,
    may_reshape: bool,
    remainder: Option<&String>,
    variants: &mut Vec<(Option<String>, bool)>,
) -> Result<ClientRendering<'a>> {
    let (needs, rendered, outcome) = (Needs::Refuses, Rendered::default(), Outcome::default());
    let mut offer = ClientRendering { needs, places: places(item, target), rendered, outcome };
    if item.kind == Kind::Hook {
        offer.places.retain(|place| {
            place.is_own || !place.is_voided.get_or_init(|| is_voided(fanout, target, place))
        });
    }
    if fanout.audience.excludes(item, target.name()) || remainder.is_some_and(String::is_empty) {
        return Ok(offer);
    }
    let has_own = item.is_written_for(target.name());
    if has_own && !offer.places.iter().any(|place| has_source(item, place)) {
        let loading = if item.markdown().is_some() { Loading::OnDemand } else { Loading::Setting };
        offer.outcome.delivery = Some((item.source.clone(), loading));
        return Ok(offer);
    }
    let shape: &dyn Fn(&str) -> Shaped<'_> = &|text| fanout.audience.shape(text, item, target.name());
    let shaped = item.markdown().filter(|_| may_reshape).map(|source| shape(&source.text));
    let mut own_text =
        shaped.as_ref().filter(|shaped| shaped.is_altered).map(|shaped| shaped.text.to_string());
    let reshaped = match shaped.map(|shaped| shaped.text) {
        Some(Cow::Owned(text)) => Some(Markdown::parse(text).map_err(|limit| {
            Diagnostic::error(codes::LIMIT, format!("{}: {limit}", sources.reader.display_path(&item.source)))
        })?),
        _ => None,
    };
    if let (Kind::Rule, Some(source)) = (item.kind, item.markdown()) {
        let importer = Importer { sources, registry: fanout.registry, shape, destination: None };
        let expanded = importer.expand_part(&item.source, source.body(), remainder)?;
        if expanded.chunks.iter().any(|chunk| chunk.variant.is_some()) {
            own_text = Some(expanded.text());
        }
        offer.outcome.rule = Some(Rule { expanded, lacks_imports: false });
    }

    offer.needs = Needs::Indifferent;
    // Where a rule for some paths would hold for all, the index in the instructions serves better.
    let is_scoped = || item.markdown().is_some_and(|text| !text.globs().is_empty());
    let is_unfit =
        |place: &&ClientPath| place.kind == Kind::Rule && place.about.rules.scoped.is_none() && is_scoped();
    let place = home_of(item, target).filter(|place| !is_unfit(place));
    // A client with no rules of its own may still read another's, and must not get them in its instructions too.
    let only_borrows = item.kind == Kind::Rule && home_of(item, target).is_none() && !offer.places.is_empty();
    if place.is_none() && matches!(item.kind, Kind::Setting | Kind::Rule) && !only_borrows {
        return Ok(offer);
    }
    let text = reshaped.as_ref().or(item.markdown());
    let own = OwnFields::of(item, text, target.name());
    let with_own = text.and_then(|text| own.text(text));
    let text = with_own.as_ref().or(text);
    if let Some(fields) = own.identity() {
        own_text.get_or_insert_default().push_str(&fields);
    }
    let folder = place.filter(|_| text.is_some()).map(|place| match place.path_of(&item.name) {
        path if place.kind == Kind::Skill => path,
        path => paths::parent(&path).to_owned(),
    });
    let relinked =
        text.zip(folder.as_deref()).and_then(|(text, folder)| relinked(item, text, folder, sources));
    let rule = offer.outcome.rule.as_ref().zip(folder.as_deref());
    let rule = rule.map(|(rule, folder)| rule.expanded.moved(folder, sources));
    let job = Job {
        item,
        items: fanout.items,
        text: relinked.as_ref().or(text),
        own: &own,
        rule: rule.as_ref(),
        is_accepted: fanout.audience.accepts_loss(item, target.name()),
        model: fanout.audience.model(item, target.client),
        target,
        scope: sources.reader.scope,
        launcher: fanout.launcher.as_ref(),
    };
    let is_as_skill = place.is_some_and(|place| place.kind != item.kind);
    let rendered = if is_as_skill && has_skill(fanout, item, target) {
        Err("a skill has the same name".to_owned())
    } else {
        render::item(&job, place).map(|mut rendered| {
            let own = item
                .found
                .losses_of
                .iter()
                .filter(|(client, _)| client == target.name())
                .map(|(_, loss)| loss);
            rendered.losses.extend(item.found.losses.iter().chain(own).cloned());
            Rendered { gains: rendered.gains.or(item.found.doubt.clone()), ..rendered }
        })
    };
    offer.outcome.would_gain = rendered.as_ref().is_ok_and(|rendered| rendered.gains.is_some());
    // It reads its own file as that is, whatever a rendering would be like.
    let rendered = if only_borrows || (has_own && item.kind != Kind::Skill) {
        Ok(Rendered::default())
    } else {
        rendered
    };
    match rendered {
        Err(reason) => offer.outcome.losses.push(Loss::Unsupported(reason)),
        Ok(Rendered { gains: Some(reason), .. })
            if !has_own && !fanout.audience.accepts_loss(item, target.name()) =>
        {
            offer.needs = Needs::Refuses;
            offer.outcome.losses.push(Loss::Withheld(reason));
        }
        Ok(rendered) => {
            let source = match own_text {
                Some(_) => SourceUse::Differs,
                None if rendered.is_mended && !target.client.is_native() => SourceUse::Skipped,
                None => SourceUse::Serves,
            };
            let key = (own_text, rendered.is_cut);
            let variant = variants.iter().position(|known| *known == key).unwrap_or_else(|| {
                variants.push(key);
                variants.len() - 1
            });
            offer.needs = Needs::Wants { variant, source, is_worded: rendered.is_worded };
            offer.rendered = rendered;
        }
    }
    Ok(offer)
}

/// A skill, command or agent as it must read in `folder`, if that differs.
fn relinked(item: &Item, text: &Markdown, folder: &Utf8Path, sources: &Sources) -> Option<Markdown> {
    let moves_along = match item.kind {
        Kind::Rule => return None,
        // The skills beside it are copied too.
        Kind::Skill => Some(paths::parent(paths::parent(&item.source))),
        _ => None,
    };
    let Cow::Owned(body) = links::moved(text.body(), &item.source, folder, moves_along, sources) else {
        return None;
    };
    Some(Markdown { text: [&text.text[..text.head.body], &body].concat(), head: text.head.clone() })
}

/// Whether another client's file of hooks holds one for which this client passes over all of it.
fn is_voided(fanout: &Fanout, target: &Target, place: &ClientPath) -> bool {
    let writes_here = |other: &&Target| other.own_place(Kind::Hook).is_some_and(|own| own.path == place.path);
    let writer = fanout.targets.iter().find(writes_here);
    fanout.live.iter().map(|&at| &fanout.items[at]).any(|item| {
        let Body::Hook(hook) = &item.body else { return false };
        let text = |key: &str| {
            if key == "matcher" { hook.matcher.as_deref() } else { hook.handler.get(key)?.as_str() }
        };
        target.client.event(&hook.event).is_some()
            && target.client.adapter.is_voided_by(&hook.event, text)
            && (has_source(item, place)
                || writer.is_some_and(|writer| !fanout.audience.excludes(item, writer.name())))
    })
}

fn has_skill(fanout: &Fanout, command: &Item, target: &Target) -> bool {
    let name = command.name.replace('/', "-");
    let is_it = |item: &&Item| {
        item.kind == Kind::Skill && item.name == name && item.found.package == command.found.package
    };
    let mut skills = fanout.items.iter().filter(is_it);
    skills.any(|skill| !fanout.audience.excludes(skill, target.name()))
}

/// Whether the client finds the source itself at `place`.
pub(super) fn has_source(item: &Item, place: &ClientPath) -> bool {
    match &item.body {
        _ if place.kind != item.kind => false,
        _ if item.found.paths.iter().any(|path| place.finds(path)) => true,
        Body::Skill { real, .. } => place.finds(paths::parent(&item.source)) || place.finds(real),
        _ => place.finds(&item.source),
    }
}
