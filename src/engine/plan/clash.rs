//! Several claims on one file: those that agree count once, and those that do not are an error.

use crate::base::diagnostic::Diagnostic;
use crate::base::scope::Scope;
use crate::engine::model::{Claim, Spot, Want};

/// Drops repeats and what is overridden. Gives the pairs that still disagree.
pub(crate) fn settle<'c>(claims: &mut Vec<&'c Claim>) -> Vec<(&'c Claim, &'c Claim)> {
    if claims.len() < 2 {
        return Vec::new();
    }
    let mut ranked: Vec<_> =
        claims.iter().enumerate().map(|(at, claim)| (at, *claim, claim.want.spot())).collect();
    ranked.sort_by_key(|(_, claim, spot)| rank(claim, spot));
    let mut standing: Vec<(usize, &Claim, Spot)> = Vec::new();
    let mut clashes = Vec::new();
    for (at, claim, spot) in ranked {
        match standing.iter().find(|(_, _, other)| overlaps(other, &spot)) {
            None => standing.push((at, claim, spot)),
            Some((_, first, place)) => {
                let is_outranked = (first.by.overrides && !claim.by.overrides)
                    || (claim.once && !first.once && *place == spot)
                    || matches!((place, &spot), (Spot::Key(_) | Spot::Parent(_), Spot::Parent(_)));
                let is_repeat = *place == spot && agree(&first.want, &claim.want);
                if !is_outranked && !is_repeat {
                    clashes.push((*first, claim));
                }
            }
        }
    }
    standing.sort_by_key(|(at, ..)| *at);
    *claims = standing.into_iter().map(|(_, claim, _)| claim).collect();
    clashes
}

/// Lower comes first: an override, then a firm wish, then a default, then a mere container.
fn rank(claim: &Claim, spot: &Spot) -> (bool, bool, bool) {
    (matches!(spot, Spot::Parent(_)), !claim.by.overrides, claim.once)
}

fn overlaps(a: &Spot, b: &Spot) -> bool {
    match (a, b) {
        (Spot::Folder, Spot::Folder) => false,
        (Spot::Whole | Spot::Folder, _) | (_, Spot::Whole | Spot::Folder) => true,
        (Spot::Block(_), _) | (_, Spot::Block(_)) | (Spot::Parent(_), Spot::Parent(_)) => a == b,
        (Spot::Key(key), Spot::Parent(inner)) | (Spot::Parent(inner), Spot::Key(key)) => {
            inner.starts_with(key)
        }
        (Spot::Parent(_), _) | (_, Spot::Parent(_)) => false,
        (Spot::Member(list, _), Spot::Member(other, _)) if list == other => a == b,
        _ => a.key().starts_with(b.key()) || b.key().starts_with(a.key()),
    }
}

fn agree(a: &Want, b: &Want) -> bool {
    let same_mode = match (a, b) {
        (Want::File(a), Want::File(b)) => a.mode.tracked() == b.mode.tracked(),
        _ => true,
    };
    same_mode && a.digest() == b.digest()
}

pub(super) fn error(scope: &Scope, first: &Claim, second: &Claim) -> Diagnostic {
    let key = second.want.spot().key().join(".");
    let place: Vec<_> =
        [key, scope.spell(&second.path)].into_iter().filter(|part| !part.is_empty()).collect();
    let [a, b] =
        [first, second].map(|claim| claim.by.origin.as_ref().map(ToString::to_string).unwrap_or_default());
    let message = format!("{a} and {b} want different things for {}", place.join(" in "));
    let hint = if first.by.overrides {
        "only one of them may say override=#true"
    } else {
        "remove one, or add override=#true to the one that should win"
    };
    label_both(Diagnostic::error("ctrl::plan::clash", message).hint(hint), first, second)
}

pub(super) fn label_both(mut problem: Diagnostic, first: &Claim, second: &Claim) -> Diagnostic {
    for (claim, label) in [(first, "this"), (second, "and this")] {
        if let Some(origin) = &claim.by.origin {
            problem = problem.label(origin, label);
        }
    }
    problem
}
