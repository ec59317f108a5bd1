//! `link`: a symbolic link to a source, or one to each of its children. Where links are not allowed, copies.

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::Lowering;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::{codes, paths};
use crate::engine::model::Desired;
use crate::engine::source::Kind;
use crate::syntax::kdl::{Node, Spec, Type};

pub(super) const SPEC: Spec = Spec::new("link", r#"link "~/.config/nvim" from="nvim""#)
    .args(1, 1)
    .props(&[("from", Type::Text), ("each", Type::Flag), ("to", Type::Text), ("template", Type::Flag)])
    .requires(&[&["from", "to"]])
    .resource();

pub(super) fn lower(node: &Node, cx: &mut Lowering) -> Result<()> {
    let path = cx.destination(&node.args[0])?;
    let Some(from) = node.prop("from") else { return as_written(node, cx, path) };
    if paths::is_builtin(&cx.sources.locate(from)?) {
        return Err(Diagnostic::error(
            codes::SOURCE_KIND,
            "a built-in module is not on disk, so nothing can link to it",
        )
        .hint("copy it with `file` or `tree`"));
    }
    if !node.flag("each") {
        let (source, _) = cx.sources.require(from)?;
        return link(node, cx, path, &source);
    }
    let folder = cx.sources.require_kind(from, Kind::Folder)?;
    for child in cx.sources.children(&folder)? {
        link(node, cx, path.join(&child), &folder.join(&child))?;
    }
    Ok(())
}

/// A link whose target is spelled as in `to=`. It is no source, and need not exist.
fn as_written(node: &Node, cx: &mut Lowering, path: Utf8PathBuf) -> Result<()> {
    cx.scope.require_home("`to=`")?;
    let written =
        node.prop("to").map(|to| cx.inline(to, node.flag("template"))).transpose()?.unwrap_or_default();
    let target = cx.conditions.machine.expand(written.trim());
    if paths::is_within(&paths::normalize(&paths::parent(&path).join(&target)), &path) {
        return Err(Diagnostic::error(codes::PLAN_OWN_SOURCE, "this link would lead to itself"));
    }
    if target != "" {
        cx.claim(node, path, Desired::Link(target));
    }
    Ok(())
}

fn link(node: &Node, cx: &mut Lowering, path: Utf8PathBuf, source: &Utf8Path) -> Result<()> {
    super::tree::keep_apart(cx, source, &path)?;
    keep_out_of_loops(cx, source, &path)?;
    cx.sources.points_at(source)?;
    let target = if cx.scope.is_project {
        let folder = paths::resolve(paths::parent(&path))?;
        paths::utf8(pathdiff::diff_paths(source, folder).unwrap_or_else(|| source.into()))?
    } else {
        source.to_owned()
    };
    // A link that is there already needs no permission, so a run without it does not undo a run with it.
    if !(cx.conditions.machine.may_link)() && !paths::read_link(&path).is_ok_and(|found| found == target) {
        if !is_committed(cx, &path)? {
            return copy(node, cx, &path, source);
        }
        let message =
            format!("{} is a link, which this machine does not allow", cx.scope.display_path(&path));
        let hint = "turn on Developer Mode and git's core.symlinks, or declare it with `file` or `tree`";
        cx.report(Diagnostic::warning(codes::LINK_NOT_ALLOWED, message).hint(hint).at(&node.origin));
    }
    cx.claim(node, path, Desired::Link(target));
    Ok(())
}

/// Whether a project commits this path. If so it must be the same on every machine, and cannot become a copy.
fn is_committed(cx: &Lowering, path: &Utf8Path) -> Result<bool> {
    let ignored = cx.sources.reader.checkout.map(|checkout| checkout.ignored_among([path].into_iter()));
    Ok(cx.scope.is_project && ignored.transpose()?.unwrap_or_default().is_empty())
}

fn copy(node: &Node, cx: &mut Lowering, path: &Utf8Path, source: &Utf8Path) -> Result<()> {
    let files = match cx.sources.kind(source)? {
        Some(Kind::Folder) => cx.sources.tree(source, &|_, _| true)?,
        _ => Vec::from_iter(cx.sources.content(source)?.map(|content| (String::new(), content))),
    };
    for (name, content) in files {
        cx.claim(node, paths::join(path, &name), Desired::File(content));
    }
    Ok(())
}

/// Refuses a source that links back to the destination, where the only real copy is.
fn keep_out_of_loops(cx: &Lowering, source: &Utf8Path, path: &Utf8Path) -> Result<()> {
    let place = paths::resolve(paths::parent(path))?.join(path.file_name().unwrap_or_default());
    // A linked parent that leads into the source is a conflict, which the planner reports.
    if paths::is_within(source, &place) {
        return Ok(());
    }
    let is_folder = paths::inspect(&place)?.is_some_and(|found| found.is_dir());
    let inner = is_folder.then(|| WalkDir::new(source)).into_iter().flatten().flatten();
    let links =
        inner.filter(|entry| entry.path_is_symlink()).filter_map(|entry| paths::utf8(entry.into_path()).ok());
    let leads_back = |link: &Utf8PathBuf| paths::leads_through(link, &place).unwrap_or(false);
    let Some(back) = [source.to_owned()].into_iter().chain(links).find(leads_back) else {
        return Ok(());
    };
    let message =
        format!("{} leads back to {}", cx.sources.reader.display_path(&back), cx.scope.display_path(path));
    Err(Diagnostic::error(codes::PLAN_OWN_SOURCE, message)
        .hint("move the real files into the repository first"))
}
