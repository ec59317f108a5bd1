//! Drafts an `attest` node from GitHub Actions workflows. Whatever is not translated becomes a `todo`.

use std::collections::{BTreeMap, HashSet};

use camino::Utf8Path;

use super::trigger::Trigger;
use super::{Config, toolchain};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::machine::Machine;
use crate::base::scope::{HOME_MANIFEST, PROJECT_MANIFEST};
use crate::base::{codes, paths};
use crate::services::checks::project::{self, bad_value};
use crate::syntax::document::{Document, Format, Value};
use crate::syntax::kdl::edit::{self, quote};

const WORKFLOWS: &str = ".github/workflows";
const VERIFY: &str = "ctrl attest verify";

const CHECKOUT: &str = "actions/checkout";
/// Actions that a local run does not need.
const NEEDLESS: [&str; 4] = [CHECKOUT, "actions/cache", "actions/upload-artifact", "swatinem/rust-cache"];
/// Inputs with which a checkout is not simply the pull request's merge, at the top of the workspace.
const CHECKOUT_INPUTS: [&str; 4] = ["repository", "ref", "path", "sparse-checkout"];
/// An action, the toolchain that it sets up, and its input for the version. With `-file`, that names a file.
const SETUPS: [(&str, &str, &str); 8] = [
    ("actions/setup-node", "node", "node-version"),
    ("oven-sh/setup-bun", "bun", "bun-version"),
    ("actions/setup-python", "python", "python-version"),
    ("actions/setup-go", "go", "go-version"),
    ("actions/setup-java", "java", "java-version"),
    ("ruby/setup-ruby", "ruby", "ruby-version"),
    ("dtolnay/rust-toolchain", "rust", "toolchain"),
    ("actions-rust-lang/setup-rust-toolchain", "rust", "toolchain"),
];
/// Keys of a job that change what it proves.
const JOB_KEYS: [&str; 5] = ["strategy", "services", "container", "environment", "uses"];
/// Text in a step that needs a runner, or that a person should see before it runs on their machine.
const RUNNER_ONLY: [&str; 4] = ["${{", "GITHUB_", "RUNNER_", "sudo "];

#[derive(Default)]
pub(crate) struct Draft {
    lanes: String,
    /// Each toolchain's property.
    pins: BTreeMap<&'static str, String>,
    names: HashSet<String>,
    pub legs: usize,
    pub todos: usize,
}

impl Draft {
    pub fn of(root: &Utf8Path) -> Result<Self, Failure> {
        let mut names = Vec::new();
        for entry in paths::if_present(fs_err::read_dir(root.join(WORKFLOWS)))?.into_iter().flatten() {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.retain(|name| Format::from_file_name(name) == Some(Format::Yaml));
        names.sort();
        let mut draft = Self::default();
        for name in names {
            let path = format!("{WORKFLOWS}/{name}");
            let text = project::read(&root.join(&path), &path)?.map(|file| file.text).unwrap_or_default();
            match Document::parse(Format::Yaml, &text) {
                Ok(workflow) => draft.workflow(&name, workflow.value(), root),
                Err(error) => draft.todo(1, &format!("{name} cannot be read: {error}")),
            }
        }
        if draft.legs + draft.todos == 0 {
            return Err(
                bad_value(format!("no workflow in {WORKFLOWS} runs a command for pull requests")).into()
            );
        }
        Ok(draft)
    }

    pub fn text(&self) -> String {
        let pins: String =
            self.pins.iter().map(|(name, pin)| format!("    toolchain {} {pin}\n", quote(name))).collect();
        format!("attest {{\n    shell \"bash\"\n{pins}{}}}\n", self.lanes)
    }

    /// Adds it to the project's manifest.
    pub fn save(&self, machine: &Machine, root: &Utf8Path) -> Result<(), Failure> {
        let manifest = project::read(&root.join(PROJECT_MANIFEST), PROJECT_MANIFEST)?;
        let refusal = |message, hint| Err(Diagnostic::error(codes::ATTEST_INIT, message).hint(hint).into());
        if !Config::load(machine, root)?.is_empty() {
            return refusal(
                "ctrl.kdl has an `attest` node already",
                "--dry-run prints a new draft to compare it with",
            );
        }
        if manifest.is_none() && root.join(HOME_MANIFEST).exists() {
            return refusal(
                "a ctrl.kdl here would take the place of manifest.kdl for `ctrl apply`",
                "--dry-run prints the draft",
            );
        }
        let old = manifest.map(|file| file.text).unwrap_or_default();
        project::replace(machine, root, PROJECT_MANIFEST, &edit::append(&old, &self.text()))
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.lanes += &format!("{}{line}\n", "    ".repeat(depth));
    }

    fn todo(&mut self, depth: usize, what: &str) {
        self.todos += 1;
        self.line(depth, &format!("todo {}", quote(what)));
    }

    fn workflow(&mut self, file: &str, workflow: &Value, root: &Utf8Path) {
        let (filters, doubt) = match Trigger::of(&workflow["on"]) {
            Trigger::Always(filters) => (filters, None),
            Trigger::Sometimes(filters, when) => (filters, Some(format!("it runs only on {when}"))),
            Trigger::Related(event) => {
                return self.todo(1, &format!("{file} runs on {event}, and is not drafted"));
            }
            Trigger::Never => {
                return self.line(1, &format!("// {} does not run for open pull requests.", quote(file)));
            }
        };
        let jobs = || entries(&workflow["jobs"]);
        let only_verifies = |job: &Value| {
            steps(job).any(verifies) && steps(job).all(|step| verifies(step) || step["run"].is_null())
        };
        let gates: Vec<_> = jobs().filter(|(_, job)| only_verifies(job)).map(|(id, _)| id.as_str()).collect();
        for (id, job) in jobs().filter(|(id, _)| !gates.contains(&id.as_str())) {
            self.line(
                1,
                &format!(
                    "lane {} {{",
                    quote(&format!("{}/{id}", Utf8Path::new(file).file_stem().unwrap_or(file)))
                ),
            );
            if let Some(doubt) = &doubt {
                self.todo(2, doubt);
            }
            self.filters(filters);
            self.history(job);
            self.job_keys(job, &gates);
            self.variables(2, entries(&workflow["env"]).chain(entries(&job["env"])));
            let default =
                |key: &str| [job, workflow].iter().find_map(|owner| owner["defaults"]["run"][key].as_str());
            for step in steps(job).filter(|step| !verifies(step)) {
                match step["uses"].as_str() {
                    Some(action) => {
                        self.action(action, step, root);
                        if let Some(step) = submodules_step(action, step) {
                            self.command(id, job, &step, |_| None);
                        }
                    }
                    None => self
                        .command(id, job, step, |key| step[key].as_str().or(default(key)).map(str::to_owned)),
                }
            }
            self.line(1, "}");
        }
    }

    fn filters(&mut self, trigger: &Value) {
        for key in ["paths", "paths-ignore"] {
            let patterns = list(&trigger[key]);
            if patterns.iter().any(|pattern| pattern.contains(['!', '?', '+', '[', '{'])) {
                self.todo(2, &format!("{key}: {}", patterns.join(", ")));
            } else if !patterns.is_empty() {
                // GitHub's `**` also matches inside a name.
                let globs: Vec<_> =
                    patterns.iter().map(|pattern| quote(&pattern.replace("**.", "**/*."))).collect();
                self.line(2, &format!("{key} {}", globs.join(" ")));
            }
        }
    }

    fn history(&mut self, job: &Value) {
        let is_checkout = |step: &&Value| {
            plain(&step["uses"]).split('@').next().is_some_and(|action| action.eq_ignore_ascii_case(CHECKOUT))
        };
        let Some(inputs) = steps(job).find(is_checkout).map(|step| &step["with"]) else { return };
        let depth = inputs.get("fetch-depth").map_or("1".to_owned(), plain);
        match depth.parse::<u32>() {
            Ok(0) => {}
            Ok(_) if !matches!(plain(&inputs["fetch-tags"]).as_str(), "" | "false") => {
                self.todo(2, &format!("fetch-tags with fetch-depth: {depth}"));
            }
            Ok(depth) => self.line(2, &format!("fetch-depth {depth}")),
            Err(_) => self.todo(2, &format!("fetch-depth: {depth}")),
        }
    }

    fn job_keys(&mut self, job: &Value, gates: &[&str]) {
        for key in JOB_KEYS.iter().filter(|key| !job[key].is_null()) {
            self.todo(2, &format!("{key}: {}", plain(&job[key])));
        }
        let needs = list(&job["needs"]);
        for other in needs.iter().filter(|other| !gates.contains(&other.as_str())) {
            self.todo(2, &format!("needs: {other}, but lanes run side by side"));
        }
        if !job["if"].is_null() && !needs.iter().any(|other| gates.contains(&other.as_str())) {
            self.todo(2, &format!("if: {}", plain(&job["if"])));
        }
        let may_differ = |system: &&String| {
            ["windows", "macos", "${{"].iter().any(|sign| system.to_lowercase().contains(sign))
        };
        if let Some(system) = list(&job["runs-on"]).iter().find(may_differ) {
            self.todo(2, &format!("runs-on: {system}"));
        }
    }

    fn variables<'v>(&mut self, depth: usize, variables: impl Iterator<Item = (&'v String, &'v Value)>) {
        for (name, value) in variables.map(|(name, value)| (name, plain(value))) {
            if value.contains("${{") {
                self.todo(depth, &format!("env {name}: {value}"));
            } else {
                self.line(depth, &format!("env {} {}", quote(name), quote(&value)));
            }
        }
    }

    fn action(&mut self, uses: &str, step: &Value, root: &Utf8Path) {
        let (action, revision) = uses.split_once('@').unwrap_or((uses, ""));
        if action.eq_ignore_ascii_case(CHECKOUT) {
            for input in CHECKOUT_INPUTS.iter().filter(|input| !step["with"][input].is_null()) {
                self.todo(2, &format!("{uses} with {input}: {}", plain(&step["with"][input])));
            }
        }
        let Some((_, name, input)) = SETUPS.iter().find(|(known, ..)| action.eq_ignore_ascii_case(known))
        else {
            if !NEEDLESS.iter().any(|known| action.eq_ignore_ascii_case(known)) {
                self.todo(2, &format!("uses: {uses}"));
            }
            return;
        };
        let has_pin = |file: &&str| matches!(project::read(&root.join(file), file), Ok(Some(file)) if toolchain::in_file(&file.text).is_some());
        let from = step["with"][format!("{input}-file")]
            .as_str()
            .filter(has_pin)
            .map(|file| format!("from={}", quote(file)));
        // One of Rust's actions takes the version as its own revision.
        let given =
            step["with"].get(input).map(plain).or(action.starts_with("dtolnay").then(|| revision.to_owned()));
        let pin = given
            .as_deref()
            .and_then(toolchain::pin)
            .map(|version| format!("version={}", quote(&version)))
            .or(from);
        match pin {
            Some(pin) if *self.pins.entry(name).or_insert_with(|| pin.clone()) == pin => {}
            Some(pin) => self.todo(2, &format!("toolchain {name} {pin} differs from another job's")),
            None => self.todo(2, &format!("{uses} pins no version of {name}")),
        }
    }

    /// `setting` gives a key of the step, or its default.
    fn command(&mut self, id: &str, job: &Value, step: &Value, setting: impl Fn(&str) -> Option<String>) {
        let run = plain(&step["run"]).trim_end().to_owned();
        let title = step["name"].as_str().or(run.lines().next()).unwrap_or_default();
        let mut names = (1..)
            .map(|nth| if nth == 1 { format!("{id}: {title}") } else { format!("{id}: {title} ({nth})") });
        let name = names.find(|name| self.names.insert(name.clone())).unwrap_or_default();
        let folder = setting("working-directory");
        let doubts = [
            step.get("if")
                .map(plain)
                .filter(|test| !test.contains("steps.attest."))
                .map(|test| format!("if: {test}")),
            setting("shell")
                .filter(|shell| !matches!(shell.as_str(), "bash" | "sh"))
                .map(|shell| format!("shell: {shell}")),
            RUNNER_ONLY
                .iter()
                .find(|text| {
                    run.contains(**text) || folder.as_ref().is_some_and(|folder| folder.contains(**text))
                })
                .map(|text| format!("it uses `{}`", text.trim())),
        ];
        for doubt in doubts.into_iter().flatten() {
            self.todo(2, &format!("{name}: {doubt}"));
        }
        let (unknown, known): (Vec<_>, Vec<_>) =
            entries(&step["env"]).partition(|(_, value)| plain(value).contains("${{"));
        self.variables(2, unknown.into_iter());

        let mut leg = format!("leg {} run={}", quote(&name), quote(&run));
        leg.extend(folder.map(|folder| format!(" in={}", quote(&folder))));
        leg.extend(
            [step, job].iter().any(|owner| owner["continue-on-error"] == true).then_some(" advisory=#true"),
        );
        let minutes = [step, job].iter().find_map(|owner| owner["timeout-minutes"].as_u64());
        leg.extend(minutes.map(|minutes| format!(" timeout={}", minutes.saturating_mul(60))));
        self.legs += 1;
        if known.is_empty() {
            return self.line(2, &leg);
        }
        self.line(2, &(leg + " {"));
        self.variables(3, known.into_iter());
        self.line(2, "}");
    }
}

/// The step that does what a checkout's `submodules` input does.
fn submodules_step(uses: &str, step: &Value) -> Option<Value> {
    let depth = match plain(&step["with"]["submodules"]).as_str() {
        _ if !uses.to_lowercase().starts_with(CHECKOUT) => return None,
        "" | "false" => return None,
        "recursive" => " --recursive",
        _ => "",
    };
    Some(serde_json::json!({"name": "submodules", "run": format!("git submodule update --init{depth}")}))
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn steps(job: &Value) -> impl Iterator<Item = &Value> {
    job["steps"].as_array().into_iter().flatten()
}

fn verifies(step: &Value) -> bool {
    step["run"]
        .as_str()
        .is_some_and(|run| run.trim().starts_with(VERIFY) && !run.trim().contains(['\n', ';', '|', '&']))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A list, or a single value in its place.
pub(super) fn list(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(plain).collect(),
        single => vec![plain(single)],
    }
}
