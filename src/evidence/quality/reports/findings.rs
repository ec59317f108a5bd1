//! The formats that list findings or mutants.

use serde_json::Value;

use super::{Found, Report, Weight, items, number};

/// Reads a finding by the JSON pointers to its file, line, code and message.
fn found(item: &Value, [file, line, code, message]: [&str; 4]) -> Found {
    let text = |pointer| item.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let line = item.pointer(line).map_or(0, number);
    Found { file: text(file), line, code: text(code), message: text(message), weight: Weight::Fault }
}

/// `FILE:LINE: MESSAGE`, with or without a column, or a bare `FILE`.
pub(super) fn lines(text: &str) -> Vec<Found> {
    let read = |line: &str| {
        let located = line.match_indices(':').find_map(|(at, _)| {
            let (number, rest) = line[at + 1..].split_once(':')?;
            let rest = rest
                .split_once(':')
                .filter(|(column, _)| column.parse::<u32>().is_ok())
                .map_or(rest, |(_, rest)| rest);
            Some((&line[..at], number.parse().ok()?, rest.trim()))
        });
        let (file, line, message) = located.unwrap_or((line, 0, ""));
        Found { file: file.to_owned(), line, message: message.to_owned(), ..Found::default() }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(read).collect()
}

pub(super) fn sarif(log: &Value) -> Option<Vec<Found>> {
    let mut findings = Vec::new();
    for run in log["runs"].as_array().filter(|runs| !runs.is_empty())? {
        if items(&run["invocations"]).any(|invocation| invocation["executionSuccessful"] == false) {
            return None;
        }
        let stands = |result: &&Value| {
            let is_suppressed = items(&result["suppressions"])
                .any(|entry| entry["status"].as_str().is_none_or(|status| status == "accepted"));
            !is_suppressed && result["kind"].as_str().is_none_or(|kind| kind == "fail")
        };
        for result in run["results"].as_array()?.iter().filter(stands) {
            let mut finding = found(
                result,
                [
                    "/locations/0/physicalLocation/artifactLocation/uri",
                    "/locations/0/physicalLocation/region/startLine",
                    "/ruleId",
                    "/message/text",
                ],
            );
            let path = finding.file.trim_start_matches("file://");
            finding.file = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
            let rule = items(&run["tool"]["driver"]["rules"]).find(|rule| rule["id"] == result["ruleId"]);
            let level = result["level"]
                .as_str()
                .or(rule.and_then(|rule| rule["defaultConfiguration"]["level"].as_str()));
            if matches!(level, Some("note" | "none")) {
                finding.weight = Weight::Advice;
            }
            findings.push(finding);
        }
    }
    Some(findings)
}

pub(super) fn cargo(text: &str) -> Option<Vec<Found>> {
    let records: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let end = records.iter().find(|record| record["reason"] == "build-finished")?;
    let read = |record: &Value| {
        let message = &record["message"];
        let mut span = items(&message["spans"]).find(|span| span["is_primary"] == true)?;
        // Code from a macro belongs to the place that calls it.
        while span["expansion"].is_object() {
            span = &span["expansion"]["span"];
        }
        let Found { file, line, .. } = found(span, ["/file_name", "/line_start", "", ""]);
        let finding = found(message, ["", "", "/code/code", "/message"]);
        let is_lint = finding.code.starts_with(char::is_lowercase);
        let weight = if message["level"] == "error" && !is_lint { Weight::Fatal } else { Weight::Fault };
        Some(Found { file, line, weight, ..finding })
    };
    let mut findings: Vec<_> = records.iter().filter_map(read).collect();
    // A library and its unit tests are compiled apart, and each gives the same messages.
    findings.sort_by(|a, b| (&a.file, a.line, &a.message).cmp(&(&b.file, b.line, &b.message)));
    findings.dedup();
    // A build script or a linker can stop the build without any message about the code.
    (end["success"] == true || findings.iter().any(|found| found.weight == Weight::Fatal)).then_some(findings)
}

pub(super) fn eslint(files: &Value) -> Option<Report> {
    let mut report = Report::default();
    for file in files.as_array()? {
        for message in file["messages"].as_array()? {
            let file = file["filePath"].as_str()?.to_owned();
            let weight = match number(&message["severity"]) {
                _ if message["fatal"] == true => Weight::Fatal,
                2 => Weight::Fault,
                // The only remark about a whole file.
                _ if message["line"].is_null() => {
                    report.ignored.push(file);
                    continue;
                }
                _ => Weight::Advice,
            };
            report.findings.push(Found {
                file,
                weight,
                ..found(message, ["", "/line", "/ruleId", "/message"])
            });
        }
    }
    Some(report)
}

pub(super) fn ruff(list: &Value) -> Option<Vec<Found>> {
    let read = |item| {
        let finding = found(item, ["/filename", "/location/row", "/code", "/message"]);
        let is_fatal = matches!(finding.code.as_str(), "" | "invalid-syntax" | "E902");
        Found { weight: if is_fatal { Weight::Fatal } else { Weight::Fault }, ..finding }
    };
    Some(list.as_array()?.iter().map(read).collect())
}

pub(super) fn bandit(report: &Value) -> Option<Vec<Found>> {
    let issue = |item| found(item, ["/filename", "/line_number", "/test_id", "/issue_text"]);
    let unread = |item| Found { weight: Weight::Fatal, ..found(item, ["/filename", "", "", "/reason"]) };
    Some(
        report["results"].as_array()?.iter().map(issue).chain(items(&report["errors"]).map(unread)).collect(),
    )
}

pub(super) fn deptry(list: &Value) -> Option<Vec<Found>> {
    let read = |item| found(item, ["/location/file", "/location/line", "/error/code", "/error/message"]);
    Some(list.as_array()?.iter().map(read).collect())
}

pub(super) fn knip(report: &Value) -> Option<Vec<Found>> {
    const KINDS: [(&str, &str); 6] = [
        ("files", "file"),
        ("exports", "export"),
        ("types", "type"),
        ("enumMembers", "enum member"),
        ("dependencies", "dependency"),
        ("devDependencies", "dependency"),
    ];
    let unused = |file: &str, item: &Value, (code, noun): (&str, &str)| {
        let message = format!("unused {noun} {}", item["name"].as_str().unwrap_or(file));
        Found {
            file: file.to_owned(),
            line: number(&item["line"]),
            code: code.to_owned(),
            message,
            ..Found::default()
        }
    };
    // Before version 6, unused files had a list of their own.
    let mut findings: Vec<_> =
        items(&report["files"]).filter_map(|file| Some(unused(file.as_str()?, file, KINDS[0]))).collect();
    for issue in report["issues"].as_array()? {
        let file = issue["file"].as_str()?;
        findings.extend(
            KINDS.iter().flat_map(|kind| items(&issue[kind.0]).map(|item| unused(file, item, *kind))),
        );
    }
    Some(findings)
}

pub(super) fn jscpd(report: &Value) -> Option<Report> {
    let read = |clone: &Value| {
        let first = found(clone, ["/firstFile/name", "/firstFile/start", "", ""]);
        let message =
            format!("{} lines are a copy of {}:{}", number(&clone["lines"]), first.file, first.line);
        Found { message, ..found(clone, ["/secondFile/name", "/secondFile/start", "", ""]) }
    };
    let total = &report["statistics"]["total"];
    let percent = Some(total["percentage"].as_f64()?).filter(|_| total["lines"] != 0);
    Some(Report { findings: items(&report["duplicates"]).map(read).collect(), percent, ..Report::default() })
}

pub(super) fn stryker(report: &Value) -> Option<Vec<(Found, bool)>> {
    let mut mutants = Vec::new();
    for (file, entry) in report["files"].as_object()? {
        for mutant in items(&entry["mutants"]) {
            let is_caught = match mutant["status"].as_str()? {
                "Killed" | "Timeout" => true,
                "CompileError" | "RuntimeError" | "Ignored" => continue,
                _ => false,
            };
            let finding = found(mutant, ["", "/location/start/line", "/mutatorName", "/replacement"]);
            let message = format!("no test fails with `{}` here", finding.message);
            mutants.push((Found { file: file.clone(), message, ..finding }, is_caught));
        }
    }
    Some(mutants)
}

pub(super) fn cargo_mutants(report: &Value) -> Option<Vec<(Found, bool)>> {
    let mut mutants = Vec::new();
    for outcome in report["outcomes"].as_array()? {
        let is_caught = match outcome["summary"].as_str()? {
            "Success" | "Unviable" => continue,
            // The tests fail without any mutant.
            _ if outcome["scenario"] == "Baseline" => return None,
            summary => matches!(summary, "CaughtMutant" | "Timeout"),
        };
        let finding =
            found(&outcome["scenario"]["Mutant"], ["/file", "/span/start/line", "/genre", "/replacement"]);
        mutants.push((
            Found { message: format!("no test fails with `{}` here", finding.message), ..finding },
            is_caught,
        ));
    }
    Some(mutants)
}
