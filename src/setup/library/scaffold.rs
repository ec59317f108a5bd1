//! The first file of a new item or module, and where it belongs.

use camino::{Utf8Path, Utf8PathBuf};

use super::{PRIVATE_FOLDER, is_plain_name};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::scope::Scope;
use crate::base::{codes, paths};
use crate::clients::Kind;
use crate::clients::formats::native;
use crate::engine::fanout::{SKILL, is_foreign_folder};
use crate::engine::source;
use crate::engine::workspace::Declaration;
use crate::syntax::kdl::Node;
use crate::syntax::markdown::frontmatter::{flow_list, scalar};
use crate::syntax::markdown::text::with_head;

/// The limit of the Agent Skills format.
const LONGEST_NAME: usize = 64;

const SKILL_BODY: &str = "\
## Steps

1. Say what to do first, and what an agent would get wrong without being told.

## Done when

Name the evidence that ends the work.

## Hands on

Say what the next person or skill receives.
";

/// The text of a new `module.kdl`.
pub(crate) fn module() -> String {
    format!(
        "// Reads {}, rules/, skills/, commands/, agents/, .mcp.json and settings.json in this folder.\n\
         // Any of them may be missing.\n\
         fanout from=\".\"\n",
        native::INSTRUCTIONS
    )
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if is_plain_name(name) && name.len() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Diagnostic::error(codes::NEW_NAME, format!("{name:?} cannot be used as a name")).hint(format!(
        "use at most {LONGEST_NAME} lower-case letters, digits and single dashes, as in release-notes"
    )))
}

pub(crate) struct NewItem {
    pub kind: Kind,
    pub name: String,
    pub description: Option<String>,
    /// The globs that a rule is limited to.
    pub paths: Vec<String>,
    pub is_private: bool,
}

impl NewItem {
    /// Its file, in the folder for its kind.
    pub fn path(&self, folder: &Utf8Path) -> Utf8PathBuf {
        let folder = paths::join(folder, if self.is_private { PRIVATE_FOLDER } else { "" });
        match self.kind {
            Kind::Skill => folder.join(&self.name).join(SKILL),
            _ => folder.join(format!("{}.md", self.name)),
        }
    }

    pub fn text(&self) -> String {
        let Self { name, kind, .. } = self;
        let description = |default| scalar(self.description.as_deref().unwrap_or(default));
        let named = format!("name: {}\ndescription: ", scalar(name));
        let (head, body) = match kind {
            Kind::Skill => (
                named + &description("Say what this does. Use when a request is of some kind."),
                format!("# {name}\n\n{SKILL_BODY}"),
            ),
            Kind::Agent => (
                named + &description("Say what this agent does, and when to hand work to it."),
                "Say what the agent is for, how it should work, and what it reports.\n".to_owned(),
            ),
            Kind::Command => (
                format!("description: {}\nargument-hint: \"[subject]\"", description("Say what this does")),
                "Say what to do with: $ARGUMENTS\n".to_owned(),
            ),
            _ => {
                let described =
                    self.description.iter().map(|text| format!("description: {}\n", scalar(text)));
                let scoped = (!self.paths.is_empty()).then(|| format!("paths: {}", flow_list(&self.paths)));
                (described.chain(scoped).collect(), format!("# {name}\n\n- Say what to do, and why.\n"))
            }
        };
        with_head(&head, &[if head.is_empty() { "" } else { "\n" }, &body].concat())
    }

    /// Refuses a name that is in use, since a second item of that name would stop the next apply.
    pub fn check_free(&self, declaration: &Declaration, scope: &Scope) -> Result<()> {
        let mut items = declaration.catalogue.items.iter();
        match items.find(|item| item.kind == self.kind && item.name.eq_ignore_ascii_case(&self.name)) {
            None => Ok(()),
            Some(item) => {
                let message =
                    format!("the {} exists, in {}", item.label(), source::display_path(scope, &item.source));
                Err(Diagnostic::error(codes::NEW_EXISTS, message)
                    .hint("edit that one, or choose another name"))
            }
        }
    }
}

/// Where a bare `fanout` in the manifest would look for this kind.
pub(crate) fn usual_folder(kind: Kind, scope: &Scope) -> Utf8PathBuf {
    paths::join(&scope.root, if scope.is_project { native::FOLDER } else { "" }).join(kind.node())
}

/// The nearest package of a project at or above `folder`: a sub-folder with agent files or a package manager's manifest.
pub(crate) fn package_around<'a>(folder: &'a Utf8Path, scope: &Scope) -> Option<&'a Utf8Path> {
    const MANIFESTS: [&str; 6] =
        ["package.json", "Cargo.toml", "pyproject.toml", "go.mod", "pom.xml", "composer.json"];
    let signs = [native::INSTRUCTIONS, native::SHARED_INSTRUCTIONS, native::FOLDER];
    let is_searched = |below: &str| {
        !below.is_empty()
            && !Utf8Path::new(below).iter().any(|name| name.starts_with('.') || is_foreign_folder(name))
    };
    folder.ancestors().filter(|above| paths::below(above, &scope.root).is_some_and(is_searched)).find(
        |above| {
            let mut names = signs.iter().chain(&native::SKILL_FOLDERS).chain(&MANIFESTS);
            !above.join(SKILL).exists() && names.any(|name| above.join(name).exists())
        },
    )
}

/// The first folder of the user's own from which this kind is read. The manifest's nodes go before a module's.
pub(crate) fn folder_in_use(kind: Kind, declaration: &Declaration, scope: &Scope) -> Option<Utf8PathBuf> {
    let nodes = declaration.units.iter().flat_map(|unit| &unit.nodes).filter(|node| node.name == "fanout");
    let (own, modules): (Vec<_>, Vec<_>) = nodes.partition(|node| node.origin.file.path == scope.manifest);
    own.into_iter().chain(modules).find_map(|node| folder_of(node, kind, scope))
}

fn folder_of(node: &Node, kind: Kind, scope: &Scope) -> Option<Utf8PathBuf> {
    let is_own = node.origin.file.path == scope.manifest;
    let locate = |written: &str| {
        let is_plain = !written.starts_with(['@', '~']) && !written.contains([':', '*', '?', '[', '{']);
        let inside =
            paths::below(written.into(), "@root".into()).or((is_own && is_plain).then_some(written))?;
        Some(paths::normalize(&scope.root.join(inside)))
    };
    let holds_many = |path: &Utf8PathBuf| !path.is_file() && !path.join(SKILL).exists();
    let mut children = node.children_named(kind.node()).peekable();
    match node.text("from") {
        _ if children.peek().is_some() => children.flat_map(Node::texts).filter_map(locate).find(holds_many),
        Some(from) => Some(locate(from)?.join(kind.node())),
        None => is_own.then(|| usual_folder(kind, scope)),
    }
}
