//! Lowering by itself: nodes in, claims out, with no ledger, plan or write.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::{Lowering, Outputs, Sources};
use crate::base::conditions::{Answers, Conditions};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::scope::{HOME_MANIFEST, PROJECT_MANIFEST, Scope};
use crate::base::{codes, limits, paths};
use crate::engine::manifest::{Facts, Manifest, Reading};
use crate::engine::model::{Claim, Desired, DesiredValue, Mode, OnEdit};
use crate::engine::source::SourceReader;
use crate::engine::state::Stamps;

/// The files beside every manifest of these tests.
const SOURCES: &[(&str, &str)] = &[
    ("a.md", "A\n"),
    ("b.md", "B"),
    ("crlf.sh", "\u{feff}one\r\ntwo"),
    ("empty.json", ""),
    ("tree/x", "x"),
    ("tree/sub/y", "y"),
    ("tree/sub/z.log", "z"),
    (
        "keys.json",
        r#"{"a": {"b": 1}, "list": [1, 2], "none": {}, "args": ["-v"], "mcpServers": {"s": {"url": "u"}}}"#,
    ),
];

/// A machine on which ctrl has written nothing.
struct NoOutputs;

impl Outputs for NoOutputs {
    fn is_own(&self, _: &Utf8Path) -> bool {
        false
    }
    fn is_own_behind_link(&self, _: &Utf8Path) -> bool {
        false
    }
    fn has_parts(&self, _: &Utf8Path) -> bool {
        false
    }
    fn reaches_into(&self, _: &Utf8Path) -> bool {
        false
    }
    fn preview(&self, _: &Utf8Path, _: &[&Claim]) -> Result<Option<String>> {
        Ok(None)
    }
}

/// Lowers the nodes of `text` in order. Returns a line for each claim and command, and each diagnostic's code.
fn lower(manifest_name: &str, text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let machine = Machine::new(folder.path(), folder.path(), [], std::time::SystemTime::now()).unwrap();
    let root = machine.home.join("repo");
    for (name, text) in SOURCES.iter().chain(&[(manifest_name, text)]) {
        std::fs::create_dir_all(paths::parent(&root.join(name))).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let scope = Scope::of(&root.join(manifest_name), &machine).unwrap();
    let conditions = Conditions::assuming(&machine, Answers::new());
    let stamps = Stamps::load(machine.home.join("stamps"), scope.comparison());
    let reader = SourceReader::new(&scope, &conditions, &stamps, None);
    let facts = Facts { scope: &scope, conditions: &conditions, profile: "", overrides: &BTreeMap::new() };
    let manifest = Manifest::load(&reader, &facts, &Vec::from_iter(super::specs()), Reading::default());
    assert!(manifest.problems.is_empty(), "{text}: {:?}", manifest.problems);

    let (mut lines, mut earlier) = (Vec::new(), super::Produced::default());
    for (unit, node) in manifest.nodes.iter().enumerate() {
        let sources = Sources::new(&reader, &NoOutputs, &earlier);
        let mut cx = Lowering::new(&facts, &manifest, sources, unit);
        super::lower(node, &mut cx);
        let lowered = cx.finish();
        lines.extend(lowered.claims.iter().map(|claim| describe(claim, &scope)));
        lines.extend(lowered.run.map(|run| format!("run {}", run.command.join(" "))));
        lines.extend(lowered.grants.iter().map(|_| "needs trust".to_owned()));
        lines.extend(lowered.diagnostics.iter().map(|problem| problem.code.to_owned()));
        earlier.push(lowered.claims);
    }
    lines.iter().map(|line| line.replace(machine.home.as_str(), "HOME")).collect()
}

fn describe(claim: &Claim, scope: &Scope) -> String {
    let desired = match &claim.desired {
        Desired::File(content) => {
            let text = String::from_utf8(content.data.read(limits::TEXT_BYTES).unwrap()).unwrap();
            match content.mode {
                Mode::Exact(bits) => format!("file {text:?} mode {bits:o}"),
                Mode::Like { .. } => format!("file {text:?}"),
            }
        }
        Desired::Link(target) => format!("link {target}"),
        Desired::Exact(_) => "exact".to_owned(),
        Desired::Absent => "absent".to_owned(),
        Desired::Block { name, text } => format!("block {name} {text:?}"),
        Desired::Part(part) => {
            let value = match &part.holds {
                DesiredValue::Value(value) => format!("= {value}"),
                DesiredValue::Member(member) => format!("has {member}"),
                DesiredValue::Container(empty) => format!("at least {empty}"),
                DesiredValue::Nothing => "unset".to_owned(),
            };
            format!("{} {} {value}", part.format.name(), part.key.join(">"))
        }
    };
    let flags = [
        (claim.once, " once"),
        (claim.by.overrides, " override"),
        (claim.by.on_edit == OnEdit::Keep, " keep"),
    ];
    let flags: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect();
    format!("{}: {desired}{flags}", scope.display_path(&claim.path))
}

#[track_caller]
fn check(manifest_name: &str, table: &[(&str, &[&str])]) {
    for (text, expected) in table {
        assert_eq!(lower(manifest_name, text), *expected, "{text}");
    }
}

#[test]
fn whole_files_and_links() {
    check(
        HOME_MANIFEST,
        &[
            (r#"file "~/f" from="a.md""#, &[r#"~/f: file "A\n""#]),
            (r#"file "~/d/../f" text="t" mode="600" once=#true"#, &[r#"~/f: file "t" mode 600 once"#]),
            (r#"file "~/f" text="t" on-edit="keep" override=#true"#, &[r#"~/f: file "t" override keep"#]),
            (r#"var "n" #true; file "~/f" text="{{ n }}" template=#true"#, &[r#"~/f: file "true""#]),
            (r#"file "~/f" text="{{ n }}""#, &[r#"~/f: file "{{ n }}""#]),
            (r#"generate "~/f" { part "*.md"; refs "a.md"; }"#, &[r#"~/f: file "A\n\nB\n\n@~/repo/a.md\n""#]),
            (r#"link "~/l" from="tree""#, &["~/l: link HOME/repo/tree"]),
            (
                r#"link "~/l" from="tree" each=#true"#,
                &["~/l/sub: link HOME/repo/tree/sub", "~/l/x: link HOME/repo/tree/x"],
            ),
            (
                r#"tree "~/t" from="tree" exact=#true { ignore "*.log"; }"#,
                &["~/t: exact", r#"~/t/sub/y: file "y""#, r#"~/t/x: file "x""#],
            ),
        ],
    );
}

#[test]
fn parts_of_shared_files() {
    check(
        HOME_MANIFEST,
        &[
            (r#"block "~/rc" name="n" from="crlf.sh""#, &[r#"~/rc: block n "one\ntwo\n""#]),
            (
                r#"merge "~/s.toml" { set "a" "b" 1; default "c" "d"; add "l" "m"; unset "u"; }"#,
                &[
                    "~/s.toml: toml a>b = 1",
                    r#"~/s.toml: toml c = "d" once"#,
                    r#"~/s.toml: toml l has "m""#,
                    "~/s.toml: toml u unset",
                ],
            ),
            (
                r#"merge "~/s" format="json" from="keys.json""#,
                &[
                    "~/s: json a>b = 1",
                    "~/s: json list has 1",
                    "~/s: json list has 2",
                    "~/s: json none at least {}",
                    r#"~/s: json args = ["-v"]"#,
                    r#"~/s: json mcpServers>s = {"url":"u"}"#,
                ],
            ),
            (
                r#"merge "~/s" format="json" from="keys.json" { whole "list"; set "a" 2; unset "mcpServers"; }"#,
                &[
                    "~/s: json list = [1,2]",
                    "~/s: json none at least {}",
                    r#"~/s: json args = ["-v"]"#,
                    "~/s: json a = 2",
                    "~/s: json mcpServers unset",
                ],
            ),
        ],
    );
}

#[test]
fn a_node_reads_what_an_earlier_one_will_write() {
    check(
        HOME_MANIFEST,
        &[(r#"file "~/f" text="new"; file "~/g" from="~/f""#, &[r#"~/f: file "new""#, r#"~/g: file "new""#])],
    );
}

#[test]
fn a_command_needs_trust_only_in_a_project() {
    let node = r#"run "r" { command "cat" "@root/a.md"; }"#;
    check(HOME_MANIFEST, &[(node, &["run cat HOME/repo/a.md"])]);
    check(PROJECT_MANIFEST, &[(node, &["run cat HOME/repo/a.md", "needs trust"])]);
}

#[test]
fn a_project_claims_relative_paths_and_stays_inside_itself() {
    check(
        PROJECT_MANIFEST,
        &[
            (r#"link "d/l" from="a.md""#, &["d/l: link ../a.md"]),
            (r#"file "../f" text="t""#, &[codes::PROJECT_OUTSIDE]),
        ],
    );
}

#[test]
fn a_bad_node_gives_an_error_and_no_claim() {
    check(
        HOME_MANIFEST,
        &[
            (r#"file "f" text="t""#, &[codes::MANIFEST_DESTINATION]),
            (r#"file "~/f" from="gone""#, &[codes::SOURCE_MISSING]),
            (r#"file "~/f" from="tree""#, &[codes::SOURCE_KIND]),
            (r#"file "~/f" text="t" mode="200""#, &[codes::MANIFEST_VALUE]),
            (r#"file "~/f" text="{{ n }}" template=#true"#, &[codes::TEMPLATE_UNDEFINED]),
            (r#"tree "@root/tree/in" from="tree""#, &[codes::PLAN_OWN_SOURCE]),
            (r#"block "~/rc" name="a b" text="t""#, &[codes::MANIFEST_VALUE]),
            (r#"merge "~/s" { set "a" 1; }"#, &[codes::MANIFEST_FORMAT]),
            (r#"merge "~/s.json" from="empty.json""#, &[codes::SOURCE_UNPARSABLE]),
            (
                r#"merge "~/s.json" { set "a"; set "b"; }"#,
                &[codes::MANIFEST_ARGUMENTS, codes::MANIFEST_ARGUMENTS],
            ),
        ],
    );
}
