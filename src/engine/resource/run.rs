//! `run`: a command that is due when first declared, and when a watched path changes.

use camino::Utf8PathBuf;

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Origin, Result};
use crate::base::digest::Digest;
use crate::base::{codes, machine, paths};
use crate::engine::source::Kind;
use crate::engine::source::git::trust;
use crate::engine::state::Grant;
use crate::syntax::kdl::{MANY, Node, Spec, Type};

pub(super) const SPEC: Spec =
    Spec::new("run", r#"run "reload" { command "tmux" "source-file" "~/.tmux.conf" }"#)
        .args(1, 1)
        .props(&[
            ("id", Type::Text),
            ("after", Type::Text),
            ("if", Type::Text),
            ("always", Type::Flag),
            ("in", Type::Text),
        ])
        .children(&[
            Spec::new("command", r#"command "make" "install""#).args(1, MANY),
            Spec::new("script", r#"script "install.sh""#).args(1, 1).props(&[("template", Type::Flag)]),
            Spec::new("env", r#"env "NAME" "value""#).args(2, 2).props(&[("template", Type::Flag)]),
            Spec::new("watch", r#"watch "~/.tmux.conf""#).args(1, MANY),
        ]);

/// The variable that lists the SHA-256 of each script that another tool has run on this machine.
pub(crate) const SCRIPTS_DONE: &str = "scripts_done";

#[derive(Clone)]
pub(crate) struct Run {
    pub id: String,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// The text to run, in place of a program. `command` is then the name of its source.
    pub script: Option<String>,
    pub env: Vec<(String, String)>,
    /// Whether every apply runs it.
    pub is_always_due: bool,
    pub folder: Utf8PathBuf,
    pub watched: Vec<Utf8PathBuf>,
    pub origin: Origin,
    /// What must be trusted before it runs, if anything.
    pub grant: Option<Grant>,
}

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let [command] =
        node.children_named("command").chain(node.children_named("script")).collect::<Vec<_>>()[..]
    else {
        return Err(Diagnostic::error(
            codes::MANIFEST_ARGUMENTS,
            "`run` needs exactly one `command` or `script`",
        )
        .hint(format!("for example: {}", SPEC.example)));
    };
    let folder = paths::parent(&node.origin.file.path);
    let is_foreign = cx.sources.reader.remotes.top_of(folder).is_some();
    let script = (command.name == "script")
        .then(|| cx.text_of(&command.args[0], command.flag("template")))
        .transpose()?;
    let is_always_due = node.flag("always");
    if script.as_ref().is_some_and(|text| text.trim().is_empty() || (!is_always_due && is_done(text, cx))) {
        return Ok(());
    }
    let variable =
        |child: &Node| Ok((child.arg(0).to_owned(), cx.inline(&child.args[1], child.flag("template"))?));
    let usual = if paths::is_builtin(folder) { cx.scope.base() } else { folder };
    let mut run = Run {
        script,
        env: node.children_named("env").map(variable).collect::<Result<_>>()?,
        is_always_due,
        id: node.arg(0).to_owned(),
        command: command.texts().map(|word| expand(word, cx)).collect(),
        folder: node.prop("in").map_or_else(|| Ok(usual.to_owned()), |named| cx.sources.locate(named))?,
        watched: Vec::new(),
        origin: node.origin.clone(),
        grant: None,
    };
    for entry in node.children_named("watch").flat_map(|watch| &watch.args) {
        // A source may watch what it has written, although it may not read there.
        let is_destination = is_foreign && machine::below_tilde(entry.text()).is_some();
        let path = if is_destination { cx.destination(entry)? } else { cx.sources.locate(entry)? };
        cx.sources.watch(&path)?;
        run.watched.push(path);
    }
    let is_foreign_script = run.script.is_some()
        && cx.sources.reader.remotes.top_of(&cx.sources.locate(&command.args[0])?).is_some();
    if cx.scope.is_project || is_foreign || is_foreign_script {
        let grant = grant(&run, node, cx)?;
        cx.lowered.grants.push(grant.clone());
        run.grant = Some(grant);
    }
    cx.lowered.run = Some(run);
    Ok(())
}

fn is_done(script: &str, cx: &Lowering) -> bool {
    let done = cx.manifest.variables.in_plain_files(SCRIPTS_DONE).and_then(|done| done.as_array());
    done.is_some_and(|done| done.contains(&crate::base::digest::sha256(script).into()))
}

/// Expands the path at the start of a word, since no shell is there to do it.
pub(super) fn expand(word: &str, cx: &Lowering) -> String {
    match (machine::below_tilde(word), word.strip_prefix("@root/")) {
        (Some(rest), _) => cx.conditions.in_home(rest).into(),
        (_, Some(rest)) => cx.scope.root.join(rest).into(),
        _ => word.to_owned(),
    }
}

/// The grant that the command needs. It covers the node and each file that it names, also inside `sh -c "…"`.
fn grant(run: &Run, node: &Node, cx: &Lowering) -> Result<Grant> {
    let mut parts =
        vec![crate::base::digest::plain_text(node.written()), cx.sources.reader.display_path(&run.folder)];
    parts.extend(run.inputs());
    if let Some(mount) = cx.sources.reader.remotes.mount_of(&run.folder) {
        parts.extend(mount.named_files(
            &run.command.iter().cloned().chain(run.inputs()).collect::<Vec<_>>().join(" "),
            &mount.tree.top,
        ));
    }
    for word in run.command.iter().chain(&run.script).flat_map(|arg| trust::words(arg).chain([arg.as_str()]))
    {
        let path = paths::normalize(&run.folder.join(word));
        if matches!(cx.sources.reader.kind(&path), Ok(Some(Kind::File))) {
            parts.extend(cx.sources.reader.content(&path)?.map(|content| content.digest.to_string()));
        }
    }
    Ok(Grant { what: format!("run {:?}: {}", run.id, run.command_line()), digest: Digest::of_parts(parts) })
}

impl Run {
    /// What stands for a path where a plan lists the node with this id.
    pub fn place(id: &str) -> String {
        format!("run:{id}")
    }

    /// What it is given beside its command.
    pub fn inputs(&self) -> impl Iterator<Item = String> {
        self.script.iter().cloned().chain(self.env.iter().map(|(name, value)| format!("{name}={value}")))
    }

    pub fn command_line(&self) -> String {
        command_line(&self.command)
    }
}

/// Joins the words into one line, quoted for a shell.
pub(crate) fn command_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}
