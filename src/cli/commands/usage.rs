//! `ctrl usage`

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use crate::base::style::table;
use crate::cli::common::conversations::readable;
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::services::project::Project;
use crate::services::transcripts::usage::{Group, Sum, Usage};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Column {
    Day,
    Client,
    Project,
}

/// Show the tokens that your agents used, and their skills, from the clients' transcripts
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Add up by these alone
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', default_value = "day,client,project")]
    by: Vec<Column>,
    /// Count from this day on, given as YYYY-MM-DD
    #[arg(long, value_name = "DAY", value_parser = day)]
    since: Option<String>,
    /// Count only this client
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// Count only the project of the working folder
    #[arg(long)]
    here: bool,
}

fn day(typed: &str) -> Result<String, &'static str> {
    let midnight = format!("{typed}T00:00:00Z").parse::<jiff::Timestamp>();
    midnight.map(|time| time.strftime("%F").to_string()).map_err(|_| "write a day as in 2026-03-31")
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    group: &'a Group,
    #[serde(flatten)]
    sum: &'a Sum,
}

pub(super) fn run(args: &Args, context: &Context) -> Outcome {
    let machine = &context.machine;
    let since = args.since.as_deref().unwrap_or_default();
    // First, so that a project which has been renamed is known by its new name.
    let own = Project::at(machine, &machine.cwd)?;
    let usage = Usage::of(machine, readable(args.client.as_deref())?, since, &jiff::tz::TimeZone::system())?;
    let here = args.here.then_some(own.root);
    let counts = |group: &Group| here.as_ref().is_none_or(|root| *root == group.project);

    let (mut sums, mut total) = (BTreeMap::<Group, Sum>::new(), Sum::default());
    for (group, sum) in usage.sums.iter().filter(|(group, _)| counts(group)) {
        let kept =
            |column, text: &String| if args.by.contains(&column) { text.clone() } else { String::new() };
        let (day, client) = (kept(Column::Day, &group.day), kept(Column::Client, &group.client));
        sums.entry(Group { day, client, project: kept(Column::Project, &group.project) })
            .or_default()
            .add(sum);
        total.add(sum);
    }
    let mut skills = BTreeMap::<&str, (u64, BTreeSet<&str>, &str)>::new();
    for ((name, group), uses) in usage.skills.iter().filter(|((_, group), _)| counts(group)) {
        let (all, clients, last) = skills.entry(name).or_default();
        (*all, *last) = (*all + uses, group.day.as_str().max(*last));
        clients.insert(&group.client);
    }
    let mut skills = Vec::from_iter(skills);
    skills.sort_by_key(|(_, (uses, ..))| std::cmp::Reverse(*uses));

    let columns = [(Column::Day, "day"), (Column::Client, "client"), (Column::Project, "project")];
    let is_shown = columns.map(|(column, _)| args.by.contains(&column));
    let shown = |cells: [String; 3]| {
        cells.into_iter().zip(is_shown).filter_map(|(cell, is_shown)| is_shown.then_some(cell))
    };
    let rows = sums.iter().map(|(Group { day, client, project }, sum)| {
        shown([day.clone(), client.clone(), machine.abbreviate(project.as_str().into())])
            .chain(numbers(sum))
            .collect()
    });
    let mut last: Vec<_> = shown(Default::default()).chain(numbers(&total)).collect();
    "total".clone_into(&mut last[0]);
    let heading = columns.iter().filter(|(column, _)| args.by.contains(column)).map(|(_, name)| *name);
    let heading = heading.chain(["requests", "input", "cache read", "cache write", "output"]);
    let mut text = if sums.is_empty() {
        "No transcript records any tokens.\n".to_owned()
    } else {
        table(heading, rows.chain([last]))
    };
    if !skills.is_empty() {
        let rows = skills.iter().map(|(name, (uses, clients, last))| {
            vec![
                (*name).to_owned(),
                uses.to_string(),
                (*last).to_owned(),
                Vec::from_iter(clients.iter().copied()).join(", "),
            ]
        });
        text += &format!("\n{}", table(["skill", "uses", "last", "clients"], rows));
    }
    let skills = skills.iter().map(
        |(name, (uses, clients, last))| json!({"name": name, "uses": uses, "last": last, "clients": clients}),
    );
    let rows: Vec<_> = sums.iter().map(|(group, sum)| Row { group, sum }).collect();
    let reply = Reply::report(text)
        .field("rows", rows)
        .field("total", total)
        .field("skills", skills.collect::<Vec<_>>());
    Ok(reply.diagnostics(usage.problems))
}

/// With a comma after each three digits.
fn numbers(sum: &Sum) -> [String; 5] {
    [sum.requests, sum.tokens.input, sum.tokens.cache_read, sum.tokens.cache_write, sum.tokens.output].map(
        |number| {
            let mut digits = number.to_string();
            (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
            digits
        },
    )
}
