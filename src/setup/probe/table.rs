//! Findings as a table for a person, and as JSON.

use anstyle::Style;
use serde_json::{Value, json};

use super::{Arrival, Finding, Observed, Tried, Verdict};
use crate::base::redact::Redactor;
use crate::base::style::{
    BAD, CHANGED, Cell, FAINT, GOOD, STRONG, columns, count, one_line, paint, strip_control,
};
use crate::clients::Kind;

/// A row for each item and a column for each client, then what went wrong.
pub(crate) fn text(findings: &[Finding], redactor: &Redactor) -> String {
    let mut labels = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for item in findings.iter().flat_map(|finding| &finding.items) {
        if seen.insert((item.kind, &item.name)) {
            labels.push((item.kind, &item.name));
        }
    }
    labels.sort_by_key(|(kind, _)| *kind);

    let row = |label: String, cell: &dyn Fn(&Finding) -> Cell| -> Vec<Cell> {
        [(Style::new(), label)].into_iter().chain(findings.iter().map(cell)).collect()
    };
    let mut rows = vec![row(String::new(), &|finding| (STRONG, finding.label()))];
    rows.extend(labels.into_iter().map(|(kind, name)| {
        row(format!("{} {name}", kind.noun()), &|finding| {
            let matching = finding.items.iter().filter(|item| item.kind == kind && item.name == *name);
            cell(matching.max_by_key(|item| item.arrival.is_gap()))
        })
    }));
    let all_tried = findings.iter().flat_map(|finding| &finding.tried);
    let mut tried: Vec<_> = all_tried.map(|tried| (tried.kind, &tried.name)).collect();
    seen.clear();
    tried.retain(|label| seen.insert(*label));
    tried.sort_by_key(|(kind, _)| *kind);
    if !tried.is_empty() {
        rows.extend([Vec::new(), vec![(STRONG, "in a turn with calls".to_owned())]]);
    }
    rows.extend(tried.into_iter().map(|(kind, name)| {
        row(label(kind, name, redactor), &|finding| {
            let matching = finding.tried.iter().filter(|tried| tried.kind == kind && tried.name == *name);
            verdict_cell(matching.map(|tried| tried.verdict).max())
        })
    }));
    rows.push(Vec::new());
    rows.push(row("always loaded".to_owned(), &|finding| size(finding, finding.context_bytes)));
    rows.push(row("  your instructions and rules".to_owned(), &|finding| {
        size(finding, finding.declared_bytes)
    }));
    [columns("", &rows).concat(), remarks(findings, redactor), verdict(findings)].concat()
}

fn cell(item: Option<&Observed>) -> Cell {
    let Some(item) = item else { return (FAINT, "-".to_owned()) };
    let style = match item.arrival {
        Arrival::Twice | Arrival::Missing | Arrival::Stale => BAD,
        Arrival::OnDemand => FAINT,
        Arrival::Once if item.needs_trust => CHANGED,
        Arrival::Once => GOOD,
    };
    (style, [item.arrival.name(), if item.needs_trust { "*" } else { "" }].concat())
}

/// A hook is named by its command, which may be long or hold a secret.
fn label(kind: Kind, name: &str, redactor: &Redactor) -> String {
    const WIDTH: usize = 60;
    let name = one_line(&redactor.text(name));
    let cut = name.char_indices().nth(WIDTH).map(|(end, _)| format!("{}…", &name[..end]));
    format!("{} {}", kind.noun(), strip_control(&cut.unwrap_or(name)))
}

fn verdict_cell(verdict: Option<Verdict>) -> Cell {
    let style = match verdict {
        None | Some(Verdict::Untested | Verdict::Listed) => FAINT,
        Some(Verdict::Held) => GOOD,
        Some(Verdict::Differs) => CHANGED,
        Some(Verdict::Stale | Verdict::Failed) => BAD,
    };
    (style, verdict.map_or("-", Verdict::name).to_owned())
}

fn size(finding: &Finding, bytes: usize) -> Cell {
    match bytes {
        _ if !finding.reached_model() => (BAD, "failed".to_owned()),
        0..1000 => (Style::new(), format!("{bytes} B")),
        _ => (Style::new(), format!("{:.1} kB", bytes as f64 / 1000.0)),
    }
}

fn remarks(findings: &[Finding], redactor: &Redactor) -> String {
    let mut remarks = String::new();
    for finding in findings {
        let client = finding.label();
        if finding.items.iter().any(|item| item.needs_trust) {
            remarks += &format!(
                "* {client} loads this only in a folder that you trust; the probe trusted its copy.\n"
            );
        }
        for item in &finding.items {
            if let Some(detail) = &item.detail {
                let remark =
                    format!("{client}, {} {}: {}\n", item.kind.noun(), item.name, redactor.text(detail));
                remarks += &strip_control(&remark);
            }
        }
        for Tried { kind, name, detail, .. } in &finding.tried {
            remarks.extend(
                detail.iter().map(|detail| format!("{client}, {}: {detail}\n", label(*kind, name, redactor))),
            );
        }
    }
    if remarks.is_empty() { remarks } else { format!("\n{remarks}") }
}

/// Whether there was no item to look for.
pub(crate) fn is_empty(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| {
        finding.items.is_empty() && finding.tried.iter().all(|tried| tried.verdict == Verdict::Untested)
    })
}

fn verdict(findings: &[Finding]) -> String {
    let failed: Vec<_> = findings.iter().filter(|finding| finding.has_gap()).map(Finding::label).collect();
    let verdict = if failed.is_empty() && is_empty(findings) {
        paint(BAD, "Nothing was checked: the manifest gives these clients nothing that a probe can see.")
    } else if failed.is_empty() {
        paint(GOOD, format!("No gap in {}.", count(findings.len(), "client")))
    } else {
        paint(BAD, format!("Gaps in {}.", failed.join(", ")))
    };
    format!("\n{verdict}\n")
}

pub(crate) fn json(findings: &[Finding], redactor: &Redactor) -> Value {
    let item = |item: &Observed| {
        json!({
            "kind": item.kind.noun(),
            "name": item.name,
            "arrival": item.arrival.name(),
            "needs_trust": item.needs_trust,
            "detail": item.detail.as_ref().map(|detail| redactor.text(detail)),
        })
    };
    let tried = |tried: &Tried| json!({"kind": tried.kind.noun(), "name": redactor.text(&tried.name), "verdict": tried.verdict.name(), "detail": tried.detail});
    let client = |finding: &Finding| {
        let mut client = json!({
            "name": finding.client,
            "ok": !finding.has_gap(),
            "reached_model": finding.reached_model(),
            "context_bytes": finding.context_bytes,
            "declared_bytes": finding.declared_bytes,
            "tried": finding.tried.iter().map(tried).collect::<Value>(),
            "items": finding.items.iter().map(item).collect::<Value>(),
        });
        finding.folder.iter().for_each(|folder| client["folder"] = folder.as_str().into());
        client
    };
    findings.iter().map(client).collect()
}
