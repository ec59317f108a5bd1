//! Has a client's model make harmless calls, and says of each hook, denial and scoped text whether it held.

mod hooks;
mod rules;
mod samples;
mod scene;
mod texts;

use camino::Utf8PathBuf;
pub(super) use scene::Scene;
use scene::Seen;

use super::turn::{Capture, wire};
use crate::base::diagnostic::Result;
use crate::clients::Kind;
use crate::engine::fanout::{Body, Catalogue, ClientView, Delivery, Loading};

/// Each call runs every hook, so the items past this many stay untested.
const MOST_CALLS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// There is no harmless way to bring it about.
    Untested,
    /// The model is told where the text is, and must open it itself.
    Listed,
    Held,
    /// It did not hold, and the plan says so.
    Differs,
    Stale,
    Failed,
}

impl Verdict {
    pub fn is_gap(self) -> bool {
        self >= Self::Stale
    }

    pub fn name(self) -> &'static str {
        ["untested", "listed", "held", "differs", "stale", "failed"][self as usize]
    }
}

pub(crate) struct Tried {
    pub kind: Kind,
    pub name: String,
    pub verdict: Verdict,
    pub detail: Option<String>,
}

/// Reads the turn for one item.
type Judge<'a> = Box<dyn Fn(&Seen) -> (Verdict, Option<String>) + 'a>;

fn untested<'a>() -> Judge<'a> {
    Box::new(|_| (Verdict::Untested, None))
}

fn failed(why: impl Into<String>) -> (Verdict, Option<String>) {
    (Verdict::Failed, Some(why.into()))
}

pub(super) struct Trials<'a> {
    catalogue: &'a Catalogue,
    view: &'a ClientView,
    judges: Vec<(&'a Delivery, Judge<'a>)>,
}

/// What the client gets that only a turn with calls can show.
pub(super) fn due<'a>(catalogue: &'a Catalogue, view: &'a ClientView) -> impl Iterator<Item = &'a Delivery> {
    view.deliveries.iter().filter(|delivery| {
        let item = &catalogue.items[delivery.item];
        match &item.body {
            Body::Hook(_) => true,
            Body::Permission(rule) => rule.decision == "deny",
            _ => {
                matches!(item.kind, Kind::Instructions | Kind::Rule) && delivery.loading == Loading::OnDemand
            }
        }
    })
}

/// The folders that have instructions of their own.
pub(super) fn nested_folders(catalogue: &Catalogue) -> impl Iterator<Item = &str> {
    catalogue.items.iter().filter_map(|item| match &item.body {
        Body::Instructions { folder, .. } if !folder.is_empty() => Some(folder.as_str()),
        _ => None,
    })
}

impl<'a> Trials<'a> {
    /// Puts the calls and their files into the scene.
    pub fn prepare(catalogue: &'a Catalogue, view: &'a ClientView, scene: &mut Scene) -> Result<Self> {
        let mut hooks = hooks::HookTrials::new(catalogue, view, scene)?;
        let mut judges = Vec::new();
        for delivery in due(catalogue, view) {
            let item = &catalogue.items[delivery.item];
            let judge = match &item.body {
                _ if scene.calls.len() >= MOST_CALLS => None,
                Body::Hook(hook) => hooks.trial(item, hook, scene)?,
                Body::Permission(rule) => rules::trial(item, rule, scene)?,
                _ => texts::trial(item, scene)?,
            };
            judges.push((delivery, judge.unwrap_or_else(untested)));
        }
        hooks.install(scene)?;
        Ok(Self { catalogue, view, judges })
    }

    /// `outdated` are the files that an apply would change.
    pub fn judge(&self, scene: &Scene, capture: &Capture, outdated: &[Utf8PathBuf]) -> Vec<Tried> {
        let told = capture.requests.last().map(wire::text).unwrap_or_default();
        let seen = Seen {
            is_complete: capture.requests.len() > scene.calls.len(),
            opening: capture.opening(),
            told,
        };
        let tried = |(delivery, judge): &(&Delivery, Judge)| {
            let item = &self.catalogue.items[delivery.item];
            let (verdict, detail) = judge(&seen);
            let is_stale = outdated.iter().any(|path| {
                *path == delivery.via || (item.markdown().is_none() && self.view.is_wired_by(path))
            });
            let verdict = match verdict {
                Verdict::Held if is_stale => Verdict::Stale,
                Verdict::Failed if self.view.lossy.contains(&delivery.item) => Verdict::Differs,
                other => other,
            };
            Tried { kind: item.kind, name: item.name.clone(), verdict, detail }
        };
        self.judges.iter().map(tried).collect()
    }
}
