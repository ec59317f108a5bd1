//! `ctrl new`

use camino::Utf8PathBuf;

use super::new_customer;
use crate::base::diagnostic::Diagnostic;
use crate::base::style::{GOOD, paint, strip_control};
use crate::base::{codes, paths};
use crate::cli::context::Context;
use crate::cli::reply::{Outcome, Reply};
use crate::clients::Kind;
use crate::clients::formats::native::FOLDER;
use crate::engine::source;
use crate::engine::workspace::edits::Edits;
use crate::setup::library::scaffold::{self, NewItem};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum What {
    /// Create a skill: a procedure that is loaded when a task calls for it
    Skill {
        #[command(flatten)]
        args: ItemArgs,
        /// Put it in skills/_local/, which stays out of git
        #[arg(long)]
        local: bool,
    },
    /// Create a command: a prompt that the user starts by name
    Command(ItemArgs),
    /// Create a subagent
    Agent(ItemArgs),
    /// Create a rule: instructions for all files, or for some
    Rule {
        #[command(flatten)]
        args: ItemArgs,
        /// Load it only for files that match; may be repeated
        #[arg(long, value_name = "GLOB")]
        paths: Vec<String>,
    },
    /// Create a module: a folder of items and nodes that a manifest can use
    Module {
        /// The name of its folder in modules/
        name: String,
    },
    Customer(new_customer::Args),
}

#[derive(clap::Args)]
pub(in crate::cli) struct ItemArgs {
    /// Lower-case letters, digits and dashes
    name: String,
    /// What it does, and when to use it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The module or `from=` folder to put it in [default: the first that the manifest reads; for a skill, the package that you are in]
    #[arg(long = "in", value_name = "DIR")]
    folder: Option<String>,
}

pub(super) fn run(what: What, context: &Context) -> Outcome {
    let (kind, args, paths, is_private) = match what {
        What::Skill { args, local } => (Kind::Skill, args, Vec::new(), local),
        What::Command(args) => (Kind::Command, args, Vec::new(), false),
        What::Agent(args) => (Kind::Agent, args, Vec::new(), false),
        What::Rule { args, paths } => (Kind::Rule, args, paths, false),
        What::Module { name } => return module(&name, context),
        What::Customer(args) => return new_customer::run(args, context),
    };
    let ItemArgs { name, description, folder } = args;
    scaffold::check_name(&name)?;
    paths.iter().try_for_each(|glob| source::glob(glob).map(drop))?;
    item(&NewItem { kind, name, description, paths, is_private }, folder.as_deref(), context)
}

fn item(item: &NewItem, folder: Option<&str>, context: &Context) -> Outcome {
    let mut next = "Write it, then run `ctrl lint` and `ctrl apply`.";
    let mut reach = String::new();
    let folder = match folder {
        Some(folder) => context.machine.absolute(folder).join(item.kind.node()),
        None => {
            let workspace = context.workspace()?;
            let (scope, (declaration, _)) = (&workspace.scope, workspace.declare(&Default::default())?);
            item.check_free(&declaration, scope)?;
            if item.is_private && scope.is_project {
                let message = "a project's items are the same in every clone, so none is local";
                let hint = "add --global to keep it in your dotfiles";
                return Err(Diagnostic::error(codes::NEW_LOCAL, message).hint(hint).into());
            }
            let (usual, cwd) = (scaffold::usual_folder(item.kind, scope), &context.machine.cwd);
            let mut folder = scaffold::folder_in_use(item.kind, &declaration, scope).unwrap_or_else(|| {
                next = "The manifest does not read that folder yet: add the line `fanout` to it.";
                usual.clone()
            });
            let is_below_top = paths::below(cwd, &scope.root).is_some_and(|rest| !rest.is_empty());
            if scope.is_project && item.kind == Kind::Skill && folder == usual && is_below_top {
                reach = format!(
                    "It is for the whole project. With `--in {FOLDER}`, a new skill is only for this folder.\n"
                );
                if let Some(package) = scaffold::package_around(cwd, scope) {
                    folder = package.join(FOLDER).join(item.kind.node());
                    let name = strip_control(&scope.display_path(package));
                    reach = format!(
                        "It is only for {name}. A skill that you create at the top is for the whole project.\n"
                    );
                }
            }
            folder
        }
    };
    let path = item.path(&folder);
    let mut files = vec![(path.clone(), item.text())];
    let ignore = paths::parent(paths::parent(&path)).join(".gitignore");
    if item.is_private && !ignore.exists() {
        files.push((ignore, "*\n".to_owned()));
    }
    create(files, &(reach + next), context)
}

fn module(name: &str, context: &Context) -> Outcome {
    scaffold::check_name(name)?;
    let folder = format!("modules/{name}");
    let path = context.workspace()?.scope.root.join(&folder).join("module.kdl");
    let next = format!(
        "Add `use \"{folder}\"` to the manifest. `ctrl new skill NAME --in {folder}` puts a skill in it."
    );
    create(vec![(path, scaffold::module())], &next, context)
}

fn create(files: Vec<(Utf8PathBuf, String)>, next: &str, context: &Context) -> Outcome {
    let (mut edits, mut text, mut created) = (Edits::default(), String::new(), Vec::new());
    for (path, content) in files {
        let shown = context.machine.abbreviate(&path);
        if edits.occupies(&path) {
            let problem = Diagnostic::error(codes::NEW_EXISTS, format!("{shown} exists"));
            return Err(problem.hint("edit it, or choose another name").into());
        }
        edits.put(path, content, None);
        text += &format!("{} {}\n", paint(GOOD, "created"), strip_control(&shown));
        created.push(shown);
    }
    edits.write(context.machine.umask)?;
    Ok(Reply::report(format!("{text}{next}\n")).field("created", created))
}
