//! One diagnostic as text or JSON.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};
use serde_json::{Value, json};

use crate::base::diagnostic::{Diagnostic, Origin, Severity};
use crate::base::redact::Redactor;
use crate::base::style::{ACCENT, BAD, CHANGED, FAINT, paint, strip_control};

/// The masked text of each file that has been quoted, by its text as read.
pub(crate) type Quoted<'d> = HashMap<&'d str, Arc<str>>;

pub(crate) fn text<'d>(
    diagnostic: &'d Diagnostic,
    verbose: bool,
    redactor: &Redactor,
    quoted: &mut Quoted<'d>,
) -> String {
    let clean = |text: &str| strip_control(&redactor.text(text)).replace('\n', "\n  ");
    let style = match diagnostic.severity {
        Severity::Error => BAD,
        Severity::Warning => CHANGED,
        Severity::Note => ACCENT,
    };
    let head = paint(style.bold(), format_args!("{}[{}]", diagnostic.severity.name(), diagnostic.code));
    let mut out = format!("{head}: {}\n", clean(&diagnostic.message));
    for labels in diagnostic.labels.chunk_by(|a, b| a.0.file.path == b.0.file.path) {
        if diagnostic.is_error() {
            let text = labels[0].0.file.text.as_str();
            let mask = || strip_control(&redactor.text(&text.replace("\r\n", "\n"))).into();
            out += &snippet(labels, quoted.entry(text).or_insert_with(mask));
        } else {
            let _ = writeln!(out, "  {}", paint(FAINT, format_args!("at {}", labels[0].0)));
        }
    }
    if verbose || diagnostic.is_error() {
        out.extend(diagnostic.details.iter().map(|detail| format!("  {}\n", clean(detail))));
    }
    if let Some(hint) = &diagnostic.hint {
        let hint = strip_control(&redactor.hint(hint)).replace('\n', "\n  ");
        let _ = writeln!(out, "  {} {}", paint(ACCENT, "hint:"), hint);
    }
    out
}

/// The lines that `labels`, all in one file, point at.
fn snippet(labels: &[(Origin, String)], masked: &Arc<str>) -> String {
    let file = &labels[0].0.file;
    let spans = labels.iter().map(|(origin, label)| {
        let line = origin.line() - 1;
        let locate = |text: &str| text.split_inclusive('\n').take(line).map(str::len).sum::<usize>();
        let (was, is) = (locate(&file.text), locate(masked));
        let shown = masked[is..].lines().next().unwrap_or_default();
        // Masking may have moved the columns; then the whole line is marked.
        let span = match file.text[was..].lines().next() {
            Some(original) if original == shown => {
                let column = |offset: usize| is + (offset - was).min(shown.len());
                column(origin.span.start)..column(origin.span.end)
            }
            _ => is..is + shown.len(),
        };
        LabeledSpan::new_with_span(Some(label.clone()).filter(|label| !label.is_empty()), span)
    });
    let report = Report::new(MietteDiagnostic::new("").with_labels(spans.collect::<Vec<_>>()))
        .with_source_code(NamedSource::new(strip_control(&file.name), masked.clone()));
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode());
    let mut out = String::new();
    let _ = handler.render_report(&mut out, report.as_ref());
    // The first lines are miette's own heading.
    out.split_inclusive('\n').skip_while(|line| !line.contains('╭')).collect()
}

pub(crate) fn json(diagnostic: &Diagnostic, redactor: &Redactor) -> Value {
    let mut json = json!({
        "code": diagnostic.code,
        "severity": diagnostic.severity.name(),
        "message": redactor.text(&diagnostic.message),
    });
    if let Some(hint) = &diagnostic.hint {
        json["hint"] = redactor.hint(hint).into();
    }
    let mut origins = diagnostic.labels.iter().map(|(origin, _)| origin.to_string());
    if let Some(origin) = origins.next() {
        json["origin"] = origin.into();
    }
    if origins.len() > 0 {
        json["related"] = origins.collect();
    }
    if !diagnostic.details.is_empty() {
        json["details"] = diagnostic.details.iter().map(|detail| redactor.text(detail)).collect();
    }
    json
}
