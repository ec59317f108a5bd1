//! Checks each node against its spec.

use super::node::Node;
use super::spec::{Children, Spec};
use crate::base::codes;
use crate::base::diagnostic::{Diagnostic, Origin, did_you_mean};

/// Those of `nodes`, which stand at the top of a file, that match `specs`.
pub(crate) fn checked(nodes: Vec<Node>, specs: &[Spec], problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    Checker { top_level: specs, problems }.nodes(nodes, Children::TopLevel, "the file")
}

pub(crate) struct Checker<'a> {
    pub top_level: &'a [Spec],
    pub problems: &'a mut Vec<Diagnostic>,
}

impl Checker<'_> {
    /// Those of `nodes` that are sound.
    pub fn nodes(&mut self, nodes: Vec<Node>, allowed: Children, parent: &str) -> Vec<Node> {
        let specs = match allowed {
            Children::Listed(specs) => specs,
            Children::TopLevel => self.top_level,
            Children::Free => return nodes,
        };
        nodes.into_iter().filter_map(|node| self.node(node, specs, parent)).collect()
    }

    fn node(&mut self, mut node: Node, specs: &[Spec], parent: &str) -> Option<Node> {
        let name = &node.name;
        let Some(spec) = specs.iter().find(|spec| spec.name == name) else {
            let names = || specs.iter().map(|spec| spec.name);
            let hint = did_you_mean(name, names()).unwrap_or_else(|| takes(parent, "nodes", names()));
            let problem = Diagnostic::error(codes::MANIFEST_UNKNOWN_NODE, format!("unknown node `{name}`"));
            if node.written().starts_with(name) {
                node.origin.span.end = node.origin.span.start + name.len();
            }
            self.problems.push(problem.hint(hint).at(&node.origin));
            return None;
        };
        let problems = check(&node, spec);
        let is_sound = problems.is_empty();
        self.problems.extend(problems);
        node.children = self.nodes(node.children, spec.children, &format!("`{name}`"));
        is_sound.then_some(node)
    }
}

fn takes<'a>(owner: &str, things: &str, names: impl Iterator<Item = &'a str>) -> String {
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => format!("{owner} takes no {things}"),
        names => format!("{owner} takes these {things}: {names}"),
    }
}

fn check(node: &Node, spec: &Spec) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let name = spec.name;
    let misused = |code, message: String, origin: &Origin| {
        Diagnostic::error(code, message).hint(format!("for example: {}", spec.example)).at(origin)
    };
    if node.args.len() < spec.least_args {
        let message = format!("`{name}` is missing an argument");
        problems.push(misused(codes::MANIFEST_ARGUMENTS, message, &node.origin));
    } else if let Some(extra) = node.args.get(spec.most_args) {
        let message = format!("`{name}` has too many arguments");
        problems.push(misused(codes::MANIFEST_ARGUMENTS, message, &extra.origin));
    } else if let Some(arg) = node.args.iter().find(|arg| !spec.arg_type.admits(&arg.value)) {
        let message = format!("this argument must be {}", spec.arg_type.describe());
        problems.push(misused(codes::MANIFEST_VALUE, message, &arg.origin));
    }

    let mut meant = Vec::new();
    for prop in &node.props {
        let key = prop.name.as_deref().unwrap_or_default();
        let names = || spec.known_props().map(|(name, _)| *name);
        let Some((_, wanted)) = spec.known_props().find(|(name, _)| *name == key) else {
            let suggestion = did_you_mean(key, names());
            meant.extend(suggestion.clone());
            let hint = suggestion.unwrap_or_else(|| takes(&format!("`{name}`"), "properties", names()));
            let message = format!("`{name}` has no property `{key}`");
            problems.push(
                Diagnostic::error(codes::MANIFEST_UNKNOWN_PROPERTY, message).hint(hint).at(&prop.origin),
            );
            continue;
        };
        if let Some(first) = node.prop(key).filter(|first| first.origin.span != prop.origin.span) {
            problems.push(
                Diagnostic::error(codes::MANIFEST_REPEATED_PROPERTY, format!("`{key}` is given twice"))
                    .hint("keep one of them")
                    .label(&first.origin, "first")
                    .label(&prop.origin, "again"),
            );
        } else if !wanted.admits(&prop.value) {
            let message = format!("`{key}` must be {}", wanted.describe());
            let problem = misused(codes::MANIFEST_VALUE, message, &prop.origin);
            let quoted = prop.value.to_string();
            let is_unquoted = wanted.admits(&quoted.as_str().into());
            problems.push(if is_unquoted {
                problem.hint(format!("write {key}={quoted:?}"))
            } else {
                problem
            });
        }
    }

    for group in spec.required {
        let given = group.iter().filter(|key| node.prop(key).is_some()).count();
        // A misspelt property has been reported already.
        let misspelt = group.iter().any(|key| meant.iter().any(|hint| hint.contains(&format!("`{key}`"))));
        if given != 1 && !misspelt {
            let only = if given > 1 { "only one of " } else { "" };
            let message = format!("`{name}` needs {only}`{}=`", group.join("=` or `"));
            problems.push(misused(codes::MANIFEST_ARGUMENTS, message, &node.origin));
        }
    }
    problems
}
