//! The variables: `.chezmoidata`, the questions of the config's template, and this machine's answers.

use camino::Utf8Path;
use regex_automata::meta::Regex;
use serde_json::{Map, Value};

use super::Conversion;
use super::entries::{Entry, joined};
use super::go::Asked;
use crate::base::diagnostic::Result;
use crate::base::{limits, paths};
use crate::engine::manifest::variables::{self, TEMPLATE_ENDING};
use crate::engine::resource::SCRIPTS_DONE;
use crate::engine::workspace::edits::{PRIVATE, read_text};
use crate::engine::workspace::manifest_draft::{block, line, prop};
use crate::syntax::kdl::edit;

/// This machine's variables. Git ignores it.
pub(super) const LOCAL: &str = "local.json";
/// The same for the scripts that chezmoi has run here.
pub(super) const DONE: &str = "local-scripts.json";
const FORMATS: [&str; 5] = ["toml", "yaml", "yml", "json", "jsonc"];
const CONFIG: &str = ".config/chezmoi";
/// The settings of the config that change what chezmoi makes.
const SETTINGS: [&str; 6] = ["env", "scriptEnv", "hooks", "interpreters", "umask", "mode"];
const FACTS: [&str; 8] = ["os", "arch", "host", "user", "home", "root", "state", "profile"];

#[derive(Default)]
pub(super) struct Data {
    files: Vec<String>,
    /// The `data` of this machine's config, if it has one.
    local: Option<Map<String, Value>>,
    /// The path of the config's template, once it is converted, and its questions.
    config: Option<(String, Vec<Asked>)>,
    /// The names that the files give.
    shared: Vec<String>,
}

impl Conversion<'_> {
    /// Reads the variables, so that templates can be converted with their types in view.
    pub(super) fn read_data(&mut self, top: &Entry) -> Result<Data> {
        let (mut data, root) = (Data::default(), self.library.root);
        for folder in top.all() {
            for name in folder.special.iter().filter(|name| name.starts_with(".chezmoidata")) {
                let walk = walkdir::WalkDir::new(root.join(&folder.source).join(name)).sort_by_file_name();
                let files =
                    walk.into_iter().flatten().filter_map(|found| paths::utf8(found.into_path()).ok());
                let files =
                    files.filter(|path| path.extension().is_some_and(|ending| FORMATS.contains(&ending)));
                data.files.extend(files.filter_map(|path| paths::below(&path, root).map(str::to_owned)));
            }
        }
        let mut known = Value::from(Map::new());
        for file in std::mem::take(&mut data.files) {
            if let Some(mut table) = self.table(&root.join(&file), &file)? {
                data.shared.extend(table.as_object().into_iter().flat_map(|table| table.keys().cloned()));
                variables::fill(&mut table, &known);
                known = table;
                data.files.push(file);
            }
        }
        let config = FORMATS
            .iter()
            .map(|ending| self.machine.in_home(&format!("{CONFIG}/chezmoi.{ending}")))
            .find(|path| path.is_file());
        if let Some(path) = config
            && let Some(config) = self.table(&path, &self.machine.abbreviate(&path))?
        {
            for key in SETTINGS.iter().filter(|key| config.get(key).is_some()) {
                self.leave(
                    &format!("`{key}` in chezmoi's config"),
                    "ctrl has no such setting",
                    "see whether a file or script depends on it",
                );
            }
            let mut table = config["data"].clone();
            data.local = table.as_object().cloned();
            variables::fill(&mut table, &known);
            known = if table.is_object() { table } else { known };
        }
        self.library.data = known;
        data.config = self.config(top)?;
        Ok(data)
    }

    fn table(&mut self, path: &Utf8Path, shown: &str) -> Result<Option<Value>> {
        let parsed =
            variables::parse(path.file_name().unwrap_or_default(), &read_text(path)?.unwrap_or_default());
        Ok(parsed
            .map_err(|why| {
                self.leave(
                    shown,
                    &format!("ctrl cannot read it: {why}"),
                    "mend it, and name it in a `vars` node",
                )
            })
            .ok())
    }

    fn config(&mut self, top: &Entry) -> Result<Option<(String, Vec<Asked>)>> {
        let format = |name: &str| name.strip_prefix(".chezmoi.")?.strip_suffix(".tmpl").map(str::to_owned);
        let Some((name, format)) = top.special.iter().find_map(|name| Some((name, format(name)?))) else {
            return Ok(None);
        };
        let source = joined(&top.source, name);
        let text = read_text(&self.library.root.join(&source))?.unwrap_or_default();
        match self.library.convert_config(&text) {
            Ok((jinja, asked)) => {
                Ok(Some((self.write(&format!("data.{format}{TEMPLATE_ENDING}"), jinja), asked)))
            }
            Err(what) => {
                self.leave(
                    &source,
                    &format!("it uses {what}"),
                    "a new machine is asked for each variable instead",
                );
                Ok(None)
            }
        }
    }

    /// The nodes that declare the variables. It comes last, since it asks for those that the templates lack.
    pub(super) fn declare(&mut self, data: Data, has_scripts: bool) -> Result<Vec<String>> {
        let mut lines: Vec<_> = data.files.iter().map(|file| line("vars", [file])).collect();
        let local = data.local.clone().unwrap_or_default();
        let asking: Vec<_> = match &data.config {
            Some((path, asked)) => asked
                .iter()
                .map(prompt)
                .chain([line("vars", [path]) + " template=#true key=\"data\""])
                .collect(),
            None => {
                let lacking = self.library.needed.iter().filter(|name| !data.shared.contains(name));
                let asked = |name: &String| {
                    let mut asked = Asked::default();
                    (asked.name, asked.question) = (name.clone(), name.clone());
                    asked.kind = match local.get(name) {
                        Some(Value::String(_)) => "text",
                        Some(Value::Bool(_)) => "bool",
                        _ => "any",
                    };
                    prompt(&asked)
                };
                lacking.filter(|name| !FACTS.contains(&name.as_str())).map(asked).collect()
            }
        };
        if !asking.is_empty() {
            lines.push(format!(
                "// A new machine is asked for these. One that moved from chezmoi has them in {LOCAL}."
            ));
            lines.push(block(&format!("unless{}", prop("exists", LOCAL)), &asking));
        }
        if data.local.is_some() || !asking.is_empty() {
            lines.push(line("vars", [LOCAL]) + " optional=#true");
        }
        if data.local.is_some() {
            self.start.edits.put(
                self.library.root.join(LOCAL),
                format!("{:#}\n", Value::from(local)),
                Some(PRIVATE),
            );
        }
        let done = if has_scripts { self.scripts_done()? } else { Vec::new() };
        if !done.is_empty() {
            lines.push(
                "// The scripts that chezmoi has run on this machine, and that do not run again.".to_owned(),
            );
            lines.push(line("vars", [DONE]) + " optional=#true");
            self.start.edits.put(
                self.library.root.join(DONE),
                format!("{:#}\n", serde_json::json!({SCRIPTS_DONE: done})),
                None,
            );
        }
        Ok(lines)
    }

    /// The SHA-256 of each script that chezmoi has run. Its database has that as the key before a record of the run.
    fn scripts_done(&self) -> Result<Vec<String>> {
        let path = self.machine.in_home(&format!("{CONFIG}/chezmoistate.boltdb"));
        let bytes = paths::read_limited(&path, limits::TEXT_BYTES)?.unwrap_or_default();
        let Ok(record) = Regex::new(r#"[0-9a-f]{64}\{[ \n]*"name":"#) else { return Ok(Vec::new()) };
        let hashes = record
            .find_iter(&bytes)
            .map(|found| String::from_utf8_lossy(&bytes[found.start()..][..64]).into_owned());
        Ok(hashes.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }
}

fn prompt(asked: &Asked) -> String {
    let default = asked.default.as_ref().map(|value| format!(" {}", edit::value(value))).unwrap_or_default();
    let kind = prop("type", Some(asked.kind).filter(|kind| *kind != "text"));
    line("var", [&asked.name]) + &default + &prop("prompt", asked.question.as_str()) + &kind
}
