//! `ctrl show`

use anstyle::Style;
use serde_json::{Value, json};

use super::list::{Filter, document};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, did_you_mean};
use crate::base::redact::Redactor;
use crate::base::scope::Scope;
use crate::base::style::{FAINT, STRONG, columns, paint, strip_control};
use crate::cli::common::library::from_manifest;
use crate::cli::context::Context;
use crate::cli::planning::PlanFlags;
use crate::cli::reply::{Outcome, Reply};
use crate::engine::fanout::{self, Body, Loading};
use crate::setup::library::index::IndexEntry;

/// Show an item: its source, how each client gets it, and its text
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Its name, such as tdd, skill:tdd or "git*"
    name: String,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    flags: PlanFlags,
}

pub(super) fn run(Args { name, filter, flags }: Args, context: &Context) -> Outcome {
    from_manifest(&flags, context, |workspace, declaration| {
        let scope = &workspace.scope;
        let entries = filter.entries(&declaration.catalogue, scope)?;
        let named: Vec<_> = entries.iter().filter(|entry| fanout::is_named(entry.item, &name)).collect();
        if named.is_empty() {
            let near = did_you_mean(&name, entries.iter().map(|entry| entry.item.name.as_str()));
            let problem = Diagnostic::error(codes::SHOW_UNKNOWN_ITEM, format!("nothing is named `{name}`"));
            return Err(problem
                .hint(near.unwrap_or_else(|| "`ctrl list` shows the names".to_owned()))
                .into());
        }
        let redactor = context.redactor();
        let (texts, documents): (Vec<_>, Vec<_>) =
            named.iter().map(|entry| describe(entry, scope, &redactor)).unzip();
        Ok(Reply::report(texts.join("\n")).field("items", documents))
    })
}

fn describe(entry: &IndexEntry, scope: &Scope, redactor: &Redactor) -> (String, Value) {
    let item = entry.item;
    let files: Vec<_> = match &item.body {
        Body::Skill { files, .. } => files.iter().map(|(name, _)| name.as_str()).collect(),
        _ => Vec::new(),
    };
    let mut facts = vec![("source", entry.source.clone()), ("declared", item.origin.to_string())];
    facts.extend((!files.is_empty()).then(|| ("files", files.join(", "))));
    let mut deliveries = Vec::new();
    for (client, delivery) in &entry.deliveries {
        let (path, loading) = (scope.display_path(&delivery.via), loading(&delivery.loading));
        facts.push((client.name(), format!("{path} ({loading})")));
        deliveries.push(json!({"client": client.name(), "path": path, "loading": loading}));
    }
    let content = redactor.text(&match &item.body {
        Body::Setting(value) => format!("{:#}", redactor.value(std::slice::from_ref(&item.name), value)),
        _ => item.markdown().map_or_else(|| entry.description(), |markdown| markdown.text.clone()),
    });

    let mut text = paint(STRONG, format_args!("{} {}", item.kind.noun(), redactor.text(&item.name))) + "\n";
    let cells = |(label, fact): (&str, String)| [(FAINT, label.to_owned()), (Style::new(), fact)];
    text.extend(columns("  ", &facts.into_iter().map(cells).collect::<Vec<_>>()));
    if !content.is_empty() {
        text += &format!("\n{}\n", strip_control(content.trim_end()));
    }
    let mut document = document(entry, redactor);
    (document["deliveries"], document["files"], document["text"]) =
        (json!(deliveries), json!(files), json!(content));
    (text, document)
}

fn loading(loading: &Loading) -> &'static str {
    match loading {
        Loading::Always => "always",
        Loading::Listed(_) => "listed",
        Loading::OnDemand => "on-demand",
        Loading::Setting => "setting",
    }
}
