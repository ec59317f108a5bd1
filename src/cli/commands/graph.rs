//! `ctrl graph`

use serde_json::json;

use crate::cli::context::Context;
use crate::cli::planning::PlanFlags;
use crate::cli::reply::{Outcome, Reply};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The language to print it in
    #[arg(long, value_enum, default_value = "dot")]
    format: Format,
    #[command(flatten)]
    flags: PlanFlags,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// For Graphviz
    Dot,
    Mermaid,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let (declaration, warnings) = context.workspace()?.declare(&args.flags.options())?;
    let edges = declaration.graph.edges();
    let nodes = declaration
        .order
        .iter()
        .map(|&id| (id, declaration.units[id].label(), declaration.units[id].head().origin.to_string()));
    let mut text = String::from(match args.format {
        Format::Dot => "digraph ctrl {\n    rankdir=LR\n    node [shape=box]\n",
        Format::Mermaid => "flowchart LR\n",
    });
    text.extend(nodes.clone().map(|(id, label, origin)| match args.format {
        Format::Dot => format!("    n{id} [label={}]\n", json!(format!("{label}\n{origin}"))),
        Format::Mermaid => format!("    n{id}[\"{}<br>{}\"]\n", mermaid(&label), mermaid(&origin)),
    }));
    text.extend(edges.iter().map(|(from, to, reason)| match args.format {
        Format::Dot => format!("    n{from} -> n{to} [label=\"{}\"]\n", reason.name()),
        Format::Mermaid => format!("    n{from} -->|{}| n{to}\n", reason.name()),
    }));
    if matches!(args.format, Format::Dot) {
        text += "}\n";
    }
    let nodes: Vec<_> =
        nodes.map(|(id, label, origin)| json!({"id": id, "label": label, "origin": origin})).collect();
    let edges: Vec<_> = edges
        .iter()
        .map(|(from, to, reason)| json!({"from": from, "to": to, "reason": reason.name()}))
        .collect();
    Ok(Reply::data(text).field("nodes", nodes).field("edges", edges).diagnostics(warnings))
}

fn mermaid(text: &str) -> String {
    let escape = |c: char| {
        if "\"#<>&`".contains(c) || c.is_control() { format!("#{};", u32::from(c)) } else { c.into() }
    };
    text.chars().map(escape).collect()
}
