//! Opens a file under nested instructions or a scoped rule, and looks for the text.

use super::scene::Scene;
use super::{Judge, Verdict, failed, samples};
use crate::base::diagnostic::Result;
use crate::engine::fanout::{Body, Item};
use crate::setup::probe::arrival::Tally;

pub(super) fn trial<'a>(item: &'a Item, scene: &mut Scene) -> Result<Option<Judge<'a>>> {
    let fresh = scene.fresh_path();
    let name = fresh.file_stem().unwrap_or_default();
    let (text, file) = match &item.body {
        Body::Instructions { text, folder, .. } if !folder.is_empty() => {
            (text, Some(format!("{folder}/{name}.txt")))
        }
        Body::Text(text) => (text, text.globs().first().and_then(|glob| samples::path(glob, name))),
        _ => return Ok(None),
    };
    // Markers and imports make the text differ between clients, and some escape it as XML, so one plain
    // stretch of a line stands for it.
    let own = text.body().split("<!--").next().unwrap_or_default();
    let line = own
        .lines()
        .filter(|line| !line.contains(['@', '[']))
        .flat_map(|line| line.split(['\'', '"', '<', '>', '&']))
        .max_by_key(|line| line.len());
    let (Some(file), Some(line)) = (file, line.filter(|line| line.contains(char::is_alphanumeric))) else {
        return Ok(None);
    };
    let opened = scene.attempt("Read", &scene.work.join(&item.found.package).join(file), "")?;
    Ok(Some(Box::new(move |seen| {
        let [before, after] =
            [&seen.opening, &seen.told].map(|request| Tally::new(request, [].into_iter()).times(line));
        let is_listed = match &item.body {
            Body::Instructions { folder, .. } => seen.opening.contains(&format!("`{folder}/**`")),
            _ => item.source.file_name().is_some_and(|name| seen.opening.contains(name)),
        };
        match after.saturating_sub(before) {
            1 => (Verdict::Held, None),
            0 if before > 0 => (Verdict::Held, Some("it is loaded from the start".to_owned())),
            0 if is_listed => (Verdict::Listed, None),
            0 if opened.as_ref().is_some_and(|opened| opened.was_done(seen)) => {
                failed("it did not arrive when a file under it was opened")
            }
            0 => (Verdict::Untested, None),
            times => failed(format!("it arrived {times} times")),
        }
    })))
}
