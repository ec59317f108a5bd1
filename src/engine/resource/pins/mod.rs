//! `pins`: one minimum age for packages, in each tool's own file, key and unit.
//!
//! At home the installed version decides what is written, and in a project the declared one. A version is no part
//! of the [`Conditions`](crate::base::conditions::Conditions), whose earlier answers keep things in place: a pin
//! must go once it breaks the tool.

mod declared;
mod exempt;
mod installed;
mod outer;
mod pin;
mod spelling;
mod target;
mod tools;
mod version;

use std::cell::RefCell;
use std::collections::HashMap;

use camino::Utf8Path;
pub(crate) use declared::Project;
pub(crate) use installed::recheck_versions;
pub(crate) use outer::Ancestry;
use pin::Pin;
use spelling::DAY;
pub(crate) use target::{Fit, PinTarget};
pub(crate) use tools::{TOOLS, Tool};
pub(crate) use version::Version;
use version::Versions;

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, git};
use crate::syntax::kdl::{Node, Spec, Type};

const MOST_DAYS: f64 = 3650.0;
const EXAMPLE: &str = r#"pins days=7 { npm; uv; exempt "@acme/*" }"#;
/// Pins a tool although it uses an index other than PyPI.
const INDEX_FLAG: &str = "custom-index";

const CHILDREN: [Spec; TOOLS.len() + 1] = {
    let mut specs = [exempt::SPEC; TOOLS.len() + 1];
    let mut index = 0;
    while index < TOOLS.len() {
        specs[index] = Spec::new(TOOLS[index].name, EXAMPLE).children(&[exempt::SPEC]);
        if !TOOLS[index].index_keys.is_empty() {
            specs[index] = specs[index].props(&[(INDEX_FLAG, Type::Flag)]);
        }
        index += 1;
    }
    specs
};

pub(crate) const SPEC: Spec = Spec::new("pins", EXAMPLE)
    .props(&[("days", Type::Number)])
    .requires(&[&["days"]])
    .children(&CHILDREN)
    .resource();

/// What is known of the version of a tool that will read a pin.
pub(crate) struct KnownVersion {
    /// `None` if a program does not tell, or a project's file cannot be read.
    pub versions: Option<Versions>,
    /// As messages name it: `uv 0.9.16 (~/.local/bin/uv)`. It starts with the tool's name.
    pub subject: String,
}

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let days = node.prop("days").and_then(|days| days.value.as_f64()).unwrap_or_default();
    if days > MOST_DAYS {
        return Err(Diagnostic::error(codes::MANIFEST_VALUE, format!("`days` may be {MOST_DAYS} at most")));
    }
    let (scope, reader, machine) = (cx.scope, cx.sources.reader, cx.conditions.machine);
    // The listing of the checkout starts at the project, so git is asked about each file above it, once.
    let asked = RefCell::new(HashMap::new());
    let is_private = |file: &Utf8Path| match file.parent().zip(file.file_name()) {
        Some((folder, name)) if reader.checkout.is_some() && !folder.starts_with(&scope.root) => {
            let ask = || git::ignored(machine, folder, &[name]).is_ok_and(|ignored| !ignored.is_empty());
            *asked.borrow_mut().entry(file.to_owned()).or_insert_with(ask)
        }
        _ => reader.is_git_ignored(file),
    };
    let project = Project { root: &scope.root, is_private: &is_private };
    let project = scope.is_project.then_some(&project);
    let tools = choose(node, project, cx);
    exempt::check(node, &tools)?;
    // A project's pin does not depend on what is installed, which is worth a word only as the pin is added.
    let matters = |tool: &'static Tool| {
        !scope.is_project || tool.target_in_project(&scope.root).is_some_and(|target| !target.is_pinned())
    };
    let ask = |tool: &'static Tool| if matters(tool) { tool.installed(machine) } else { Vec::new() };
    // Side by side, so that tools which hang share one wait.
    let installed: Vec<Vec<KnownVersion>> = std::thread::scope(|threads| {
        let asking: Vec<_> = tools.iter().map(|tool| threads.spawn(|| ask(tool))).collect();
        asking.into_iter().map(|thread| thread.join().unwrap_or_default()).collect()
    });
    for (tool, installed) in tools.into_iter().zip(installed) {
        let mut pin =
            Pin { node, tool, seconds: (days * DAY as f64).round() as u64, cx, warnings: Vec::new() };
        match project {
            Some(project) => pin.in_project(project, installed)?,
            None => pin.at_home(installed)?,
        }
        let mut warnings = pin.warnings;
        // Each of a tool's files gives the same ones.
        let mut seen = std::collections::HashSet::new();
        warnings.retain(|warning| seen.insert(warning.message.clone()));
        warnings.into_iter().for_each(|warning| cx.report(warning.at(&node.origin)));
    }
    Ok(())
}

/// The children with this tool's name, in every `pins` node of the manifest.
fn mentions<'a>(tool: &Tool, cx: &Lowering<'a>) -> impl Iterator<Item = &'a Node> + use<'a> {
    let name = tool.name;
    cx.manifest
        .nodes
        .iter()
        .filter(|node| node.name == SPEC.name)
        .flat_map(move |node| node.children_named(name))
}

/// The tools that a node names. If it names none: npm, uv, and the one that a project is installed with.
fn choose(node: &Node, project: Option<&Project>, cx: &mut Lowering) -> Vec<&'static Tool> {
    let named = |node: &Node| -> Vec<&'static Tool> {
        TOOLS.iter().filter(|tool| node.children_named(tool.name).next().is_some()).collect()
    };
    let unnamed_manager =
        project.and_then(Project::manager).filter(|tool| mentions(tool, cx).next().is_none());
    let tools = named(node);
    if tools.is_empty() {
        let is_default = |tool: &&Tool| match tool.name {
            "npm" => true,
            "uv" => project.is_none_or(Project::has_python),
            name => unnamed_manager.is_some_and(|manager| manager.name == name),
        };
        return TOOLS.iter().filter(is_default).collect();
    }
    let has_default_node =
        cx.manifest.nodes.iter().any(|node| node.name == SPEC.name && named(node).is_empty());
    if let Some(Tool { name, registry, .. }) = unnamed_manager
        && !has_default_node
        && tools.iter().any(|tool| tool.registry == *registry)
    {
        let message = format!("{name} installs this project's packages (package.json), and is not pinned");
        let warning = Diagnostic::warning(codes::PINS_OTHER_MANAGER, message);
        cx.report(warning.hint(format!("add `{name}` to `pins`")).at(&node.origin));
    }
    tools
}
