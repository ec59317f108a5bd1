//! A project's first manifest: the layouts that it has, and the clients to write for.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::gains::Gain;
use super::{Start, dotbabel, gains, old_outputs, read_json, skills_lock};
use crate::base::diagnostic::{Diagnostic, Result, Severity};
use crate::base::{codes, paths, platform};
use crate::clients::formats::native;
use crate::clients::formats::other_tools::{CONVERTERS, ruler, rulesync};
use crate::clients::{Client, Kind, Storage, client_folder, embedded};
use crate::engine::fanout::{Body, Catalogue, SHARED_LAYOUT, parse};
use crate::engine::workspace::Workspace;
use crate::engine::workspace::edits::read_text;
use crate::engine::workspace::manifest_draft::{block, line, prop};
use crate::engine::workspace::survey::{Unstarted, ignored_warning};
use crate::setup::adopt::ranked_clients;
use crate::syntax::document::{Document, Format, Value};

const HEADING: &str = "// `ctrl apply` gives each of these clients the instructions, rules, skills and servers of this project.\n\
                       // Commit what it writes with .ctrl/, and let `ctrl drift` check it.\n";

/// The clients that have left a file or a folder at a project's top.
fn clients_in(root: &Utf8Path) -> Vec<String> {
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for client in ranked_clients(&[]) {
        let places =
            Kind::all().flat_map(|kind| client.paths(kind, true)).filter(|(place, _)| !place.is_foreign);
        let own = places
            .map(|(_, written)| client_folder(written).to_owned())
            .filter(|sign| seen.insert(sign.clone()));
        // `any` would stop early, and leave this client's other places to count for a later one.
        if own.filter(|sign| root.join(sign).exists()).count() > 0 || client.is_native() {
            found.push(client.name().to_owned());
        }
    }
    found
}

fn manifest(clients: &[String], layouts: &BTreeSet<String>, is_private: bool, children: &[String]) -> String {
    let named =
        layouts.iter().map(String::as_str).filter(|name| ![native::CLIENT, SHARED_LAYOUT].contains(name));
    let named = named.collect::<Vec<_>>().join(" ");
    let head = format!("fanout{}", prop("layout", Some(named.as_str()).filter(|named| !named.is_empty())));
    let head = head + if is_private { " committed=#false" } else { "" };
    format!("{HEADING}\n{}\n{}\n", line("clients", clients), block(&head, children))
}

impl Start {
    pub fn project(workspace: &Workspace) -> Result<Self> {
        let (mut start, scope) = (Self::default(), &workspace.scope);
        let mut project = workspace.unstarted()?;
        let mut layouts: BTreeSet<_> =
            project.agent_files.iter().filter_map(|file| file.layout.clone()).collect();
        let converted = dotbabel::convert(&scope.root, &mut layouts, &mut start)?;
        let is_converted = converted.is_some();
        let (clients, mut children) = match converted {
            Some(converted) => converted,
            None => (start.choose_clients(workspace, &layouts)?, Vec::new()),
        };
        let is_committed = |path: &str| project.agent_files.iter().any(|file| file.path == path);
        let locked = skills_lock::convert(&scope.root, &mut start, &is_committed)?;

        let trial = project.try_out(&manifest(&clients, &layouts, false, &children))?;
        let catalogue = &trial.declaration.catalogue;
        let kinds_ignored = old_outputs::kinds_ignored(catalogue, &trial.ignored_outputs);
        let is_private = start.remove_old_outputs(&scope.root, catalogue, &project, &kinds_ignored)?;
        let kept_in_step = if is_converted {
            String::new()
        } else {
            start.reconcile(scope, catalogue, &layouts, &kinds_ignored)?
        };
        let ignored = start.stop_ignoring(&scope.root, catalogue, &project, trial.ignored_outputs)?;
        start.remarks.extend(ignored_warning(&ignored, scope).filter(|_| !is_private));
        start
            .remarks
            .extend(trial.unread.into_iter().chain(trial.hidden.into_iter().filter(|_| !is_private)));
        let errors = trial
            .problems
            .into_iter()
            .filter(|problem| problem.is_error() || problem.code == codes::FANOUT_IGNORED);
        start.remarks.extend(errors.map(|problem| Diagnostic { severity: Severity::Warning, ..problem }));
        if catalogue
            .items
            .iter()
            .any(|item| matches!(&item.body, Body::Permission(rule) if rule.decision == "allow"))
        {
            children.push(r#"accept-loss "permission:allow" // Each client keeps its own list of what needs no asking."#.to_owned());
        }
        children.extend(Self::losses_accepted_before(catalogue));
        start.gains = gains::of(&trial.declaration, &scope.root);

        let text = manifest(&clients, &layouts, is_private, &children) + &kept_in_step;
        let is_text = |path: &Utf8Path| path.extension() == Some("md");
        let changes_sources = start.edits.paths().any(is_text) || start.edits.removed().next().is_some();
        start.retrial = changes_sources.then(|| text.clone());
        start.edits.put(scope.manifest.clone(), text + &locked, None);
        // A link that leads nowhere yet would be written through.
        start.edits.paths().try_for_each(|path| scope.confine(&paths::resolve(path)?, path))?;
        Ok(start)
    }

    /// What each client gets. If sources are edited, that is known only once the edits `are_written`.
    pub fn gains(&mut self, workspace: &Workspace, are_written: bool) -> Result<Vec<Gain>> {
        let first = std::mem::take(&mut self.gains);
        let Some(manifest) = &self.retrial else { return Ok(first) };
        if !are_written {
            return Ok(Vec::new());
        }
        let trial = workspace.unstarted()?.try_out(manifest)?;
        Ok(gains::since(&first, gains::of(&trial.declaration, &workspace.scope.root)))
    }

    /// Those that have files here, that a converter wrote for, or that are installed.
    fn choose_clients(
        &mut self,
        Workspace { machine, scope, .. }: &Workspace,
        layouts: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        let mut wanted = clients_in(&scope.root);
        for name in layouts.iter().filter(|name| !CONVERTERS.contains(&name.as_str())) {
            let layout = embedded::layout(name);
            wanted
                .push(layout.as_ref().and_then(|layout| layout.commands().next()).unwrap_or(name).to_owned());
        }
        let known = ranked_clients(&[]);
        let targets = converters_targets(&scope.root, layouts)?;
        let unknown: Vec<_> = targets
            .iter()
            .filter(|name| known.iter().all(|client| client.name() != *name))
            .cloned()
            .collect();
        if !unknown.is_empty() {
            self.lose(
                format!("the targets {}", unknown.join(", ")),
                "their files stay as they are; a `client` node can describe one",
            );
        }
        wanted.extend(targets);
        let is_chosen =
            |client: &Client| wanted.iter().any(|name| name == client.name()) || client.is_installed(machine);
        Ok(known.iter().filter(|client| is_chosen(client)).map(|client| client.name().to_owned()).collect())
    }

    /// Where `.gitignore` lists the items of a folder that git is to see, adds the new ones. Returns the other outputs.
    fn stop_ignoring(
        &mut self,
        root: &Utf8Path,
        catalogue: &Catalogue,
        project: &Unstarted,
        mut ignored: Vec<Utf8PathBuf>,
    ) -> Result<Vec<Utf8PathBuf>> {
        let list = root.join(".gitignore");
        let rules = if ignored.is_empty() { String::new() } else { self.edits.text(&list)? };
        let kinds = Kind::all().filter(|kind| kind.storage() == Storage::Named);
        let places =
            kinds.flat_map(|kind| catalogue.views.iter().flat_map(move |view| view.client.paths(kind, true)));
        let folders: BTreeSet<_> =
            places.filter_map(|(_, written)| Some(written.split_once("/*")?.0)).collect();
        let mut lines = BTreeSet::new();
        for folder in folders {
            let mut exceptions = rules.lines().filter_map(|rule| rule.strip_prefix('!'));
            if !exceptions.any(|rule| rule.trim_start_matches('/').starts_with(folder))
                || project.is_git_ignored(&root.join(folder))
            {
                continue;
            }
            ignored.retain(|path| {
                let rest = paths::below(path, &root.join(folder)).map(platform::with_slashes);
                let item = rest
                    .as_ref()
                    .and_then(|rest| rest.split('/').next())
                    .filter(|item| !item.contains(['*', '[', '?', '\\']));
                lines.extend(item.map(|item| format!("!/{folder}/{item}")));
                item.is_none()
            });
        }
        self.edits.ensure_lines(&list, &lines.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(ignored)
    }
}

/// The clients that rulesync or ruler is set up to write for.
fn converters_targets(root: &Utf8Path, layouts: &BTreeSet<String>) -> Result<Vec<String>> {
    let mut targets = Vec::new();
    if layouts.contains(rulesync::NAME) {
        let config = read_json(root, rulesync::CONFIG)?.unwrap_or_default();
        let listed = config["targets"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let keyed = config["targets"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        targets.extend(parse::rulesync::clients(listed.chain(keyed).filter(|name| *name != "*")));
    }
    if layouts.contains(ruler::NAME) {
        let text = read_text(&root.join(ruler::CONFIG))?.unwrap_or_default();
        let config =
            Document::parse(Format::Toml, &text).map(|config| config.value().clone()).unwrap_or_default();
        for name in config["default_agents"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            targets.push(
                ruler::AGENTS
                    .iter()
                    .find(|(own, _)| *own == name)
                    .map_or(name, |(_, client)| client)
                    .to_owned(),
            );
        }
    }
    Ok(targets)
}
