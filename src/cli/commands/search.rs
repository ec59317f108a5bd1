//! `ctrl search`

use super::list::{Filter, listing, shortened};
use crate::cli::common::library::from_manifest;
use crate::cli::context::Context;
use crate::cli::planning::PlanFlags;
use crate::cli::reply::Outcome;
use crate::setup::library::index;

const WIDEST_DESCRIPTION: usize = 60;

/// Find items by words in their name, description or text
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// An item must hold all of these, in any letter case
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    flags: PlanFlags,
}

pub(super) fn run(Args { words, filter, flags }: Args, context: &Context) -> Outcome {
    from_manifest(&flags, context, |workspace, declaration| {
        let found =
            index::search(filter.entries(&declaration.catalogue, &workspace.scope)?, &words.join(" "));
        let widest = if context.globals.verbose { usize::MAX } else { WIDEST_DESCRIPTION };
        let redactor = context.redactor();
        Ok(listing(&found, context, "description", |entry| {
            shortened(&redactor.text(&entry.description()), widest)
        }))
    })
}
