//! Corners of the formats. `tests/real_quality.rs` reads what the real tools write.

use serde_json::json;

use super::*;
use crate::services::checks::by_name;

#[test]
fn what_is_not_a_report_is_never_an_empty_one() {
    for name in Format::NAMES.iter().filter(|name| !matches!(**name, "exit-code" | "lines")) {
        for text in ["", "Traceback (most recent call last):", "null", r#"{"error": 1}"#, "SF:a\nDA:1,1\n"] {
            // A formatter that would change nothing prints nothing.
            let expected = (*name == "diff" && text.is_empty()).then(Report::default);
            assert_eq!(Report::read(by_name(name).unwrap(), text), expected, "{name}: {text}");
        }
    }
}

#[test]
fn coverage_formats_agree() {
    let istanbul = json!({"a": {
        "statementMap": {"0": {"start": {"line": 1}}, "1": {"start": {"line": 2}}}, "s": {"0": 3, "1": 0},
        "branchMap": {"0": {"loc": {"start": {"line": 1}}}}, "b": {"0": [3, 0]},
    }});
    let python = json!({"files": {"a": {
        "executed_lines": [1], "missing_lines": [2], "executed_branches": [[1, -1]], "missing_branches": [[1, 2]],
    }}});
    let lcov =
        "\u{feff}TN:\r\nSF:a\r\nDA:1,3,sum\r\nDA:2,0\r\nBRDA:1,0,a, b,3\r\nBRDA:1,0,c,-\r\nend_of_record";
    for (format, text) in [
        (Format::Lcov, lcov.to_owned()),
        (Format::Istanbul, istanbul.to_string()),
        (Format::CoveragePy, python.to_string()),
    ] {
        let (name, covered) = Report::read(format, &text).unwrap().coverage.remove(0);
        assert_eq!((name.as_str(), covered.lines), ("a", [(1, true), (2, false)].into()), "{format:?}");
        let branches: Vec<_> =
            covered.branches.into_iter().map(|((line, _), is_hit)| (line, is_hit)).collect();
        assert_eq!(branches, [(1, true), (1, false)], "{format:?}");
    }
}

#[test]
fn sarif_results_that_are_not_faults_do_not_fail() {
    let place = json!([{"physicalLocation": {"artifactLocation": {"uri": "file:///a%20b.py"}, "region": {"startLine": 4}}}]);
    let mut log = json!({"runs": [{
        "tool": {"driver": {"rules": [{"id": "hint", "defaultConfiguration": {"level": "note"}}]}},
        "results": [
            {"ruleId": "bad", "locations": place},
            {"ruleId": "hint"},
            {"ruleId": "silenced", "suppressions": [{"kind": "inSource"}]},
            {"ruleId": "refused", "suppressions": [{"status": "rejected"}]},
            {"ruleId": "fine", "kind": "pass"},
        ],
    }]});
    let findings = Report::read(Format::Sarif, &log.to_string()).unwrap().findings;
    let seen: Vec<_> =
        findings.iter().map(|found| (&*found.code, &*found.file, found.line, found.weight)).collect();
    assert_eq!(
        seen,
        [
            ("bad", "/a b.py", 4, Weight::Fault),
            ("hint", "", 0, Weight::Advice),
            ("refused", "", 0, Weight::Fault)
        ]
    );

    log["runs"][0]["invocations"] = json!([{"executionSuccessful": false}]);
    assert_eq!(Report::read(Format::Sarif, &log.to_string()), None);
}

#[test]
fn lines_may_have_columns_and_colons() {
    let findings = Report::read(Format::Lines, "C:\\a.c:3:14: x: y\n\nb.c:7: z\nc.go\n").unwrap().findings;
    let seen: Vec<_> = findings.iter().map(|found| (&*found.file, found.line, &*found.message)).collect();
    assert_eq!(seen, [("C:\\a.c", 3, "x: y"), ("b.c", 7, "z"), ("c.go", 0, "")]);
}

#[test]
fn a_build_that_stopped_without_a_cause_in_the_code_is_not_a_report() {
    let warning = json!({"message": {"level": "warning", "code": {"code": "dead_code"}, "spans": [{"is_primary": true}]}});
    let read = |success| {
        let end = json!({"reason": "build-finished", "success": success});
        Report::read(Format::Cargo, &format!("{warning}\n{warning}\n{end}"))
            .map(|report| report.findings.len())
    };
    assert_eq!((read(true), read(false)), (Some(1), None));
}
