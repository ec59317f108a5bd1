//! Brings in what other machines have pushed. It ends with the merge made, or with the checkout as it was.

use camino::Utf8Path;

use super::reports;
use super::repository::{Repository, Upstream};
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::{codes, git, paths};
use crate::engine::resource::merge::format_of;
use crate::engine::workspace::edits::{Edits, read_text};
use crate::syntax::document::{Document, Format, Value};

/// The lines that adopt and capture add to a manifest. Their order does not matter.
const ADDED_NODES: [&str; 7] = ["file", "tree", "link", "merge", "clients", "exclude", "accept-loss"];
/// An automatic stash could leave conflict markers in the manifest.
const CAREFUL: [&str; 3] = ["--quiet", "--no-autostash", "--no-overwrite-ignore"];
/// Lists whose order has meaning.
const COMMAND_LINES: [&str; 3] = ["args", "command", "notify"];

/// Makes in `ours` the edits below `key` that lead from `base` to `theirs`. `None` if both have changed one value.
fn carry(ours: &mut Document, key: &[String], base: Option<&Value>, theirs: Option<&Value>) -> Option<()> {
    let own = ours.get(key).cloned();
    if base == theirs || own.as_ref() == theirs {
        return Some(());
    }
    // Two different servers, or status lines, must not be blended into one.
    let is_action =
        |value: &Value| base.is_none() && ["command", "url"].iter().any(|field| value.get(field).is_some());
    match (&own, theirs) {
        (Some(own @ Value::Object(_)), Some(new @ Value::Object(fields)))
            if !is_action(own) && !is_action(new) =>
        {
            let old = base
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|old| old.keys())
                .filter(|name| !fields.contains_key(*name));
            fields.keys().chain(old).try_for_each(|name| {
                carry(
                    ours,
                    &[key, std::slice::from_ref(name)].concat(),
                    base.and_then(|base| base.get(name)),
                    fields.get(name),
                )
            })
        }
        (_, Some(value)) if own.as_ref() == base => ours.set(key, value).ok(),
        (_, None) if own.as_ref() == base => ours.remove(key).ok(),
        (Some(Value::Array(own)), Some(Value::Array(new))) if !COMMAND_LINES.contains(&&**key.last()?) => {
            let old = base.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            // A member that both have lost may be one that each has changed in its own way.
            let adds = |list: &[Value], other: &[Value]| {
                list.iter().any(|member| !old.contains(member) && !other.contains(member))
            };
            if old.iter().any(|member| !own.contains(member) && !new.contains(member))
                && (adds(own, new) || adds(new, own))
            {
                return None;
            }
            for (at, _) in own
                .iter()
                .enumerate()
                .rev()
                .filter(|(_, member)| old.contains(member) && !new.contains(member))
            {
                ours.remove_member(key, at).ok()?;
            }
            let mut added = new.iter().filter(|member| !old.contains(member) && !own.contains(member));
            added.try_for_each(|member| ours.insert_member(key, None, member).ok())
        }
        _ => None,
    }
}

/// Merges a document key by key, where git has failed by lines. Ours keeps its layout.
fn merged_document(format: Format, [base, ours, theirs]: [&str; 3]) -> Option<String> {
    // Comments are not values, so one that only theirs has would be lost.
    let is_comment = |line: &&str| {
        ["#", "//", "/*", ";"]
            .iter()
            .any(|sign| line.trim_start().starts_with(sign) || line.contains(&format!(" {sign} ")))
    };
    if theirs.lines().filter(is_comment).any(|line| !base.contains(line) && !ours.contains(line)) {
        return None;
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|text| Document::parse(format, text).ok());
    let mut ours = ours?;
    carry(&mut ours, &[], Some(base?.value()), Some(theirs?.value()))?;
    Some(ours.text().to_owned())
}

/// A manifest with git's markers taken out, if each pair only stands around lines that both sides have added.
fn merged_manifest(marked: &str) -> Option<String> {
    let (mut text, mut added, mut is_base) = (String::new(), None::<Vec<&str>>, false);
    for line in marked.split_inclusive('\n') {
        let is_node = || {
            line.split_whitespace()
                .next()
                .is_none_or(|name| ADDED_NODES.contains(&name) && !line.trim_end().ends_with(['{', '\\']))
        };
        match (line.get(..7), &mut added) {
            (Some("<<<<<<<"), None) => added = Some(Vec::new()),
            (Some(marker @ ("|||||||" | "=======")), Some(_)) => is_base = marker == "|||||||",
            (Some(">>>>>>>"), Some(_)) => text.extend(added.take()?),
            (_, Some(_)) if is_base || !is_node() => return None,
            (_, Some(lines)) => lines.extend((!lines.contains(&line)).then_some(line)),
            (_, None) => text += line,
        }
    }
    Some(text)
}

fn in_the_way(problem: Diagnostic) -> Diagnostic {
    Diagnostic::error(codes::SYNC_IN_THE_WAY, problem.message)
        .hint("commit or move those files, then run the command again")
}

impl Repository<'_> {
    /// Gives the number of commits that came in. It fails, and changes nothing, if they need a merge.
    pub fn fast_forward(&self, upstream: &Upstream) -> Result<usize> {
        let count = self.incoming(upstream)?;
        if let Some(tip) = upstream.tip.as_deref().filter(|_| count > 0) {
            self.git(&[&["merge", "--ff-only"], &CAREFUL[..], &[tip]].concat()).map_err(in_the_way)?;
        }
        Ok(count)
    }

    /// Merges, and gives the number of commits that came in. Our version of the file that `gives_way` does not count.
    /// A merge that is no fast-forward must pass `check`.
    pub fn pull(
        &self,
        upstream: &Upstream,
        gives_way: Option<&str>,
        check: &dyn Fn() -> Result<(), Failure>,
    ) -> Result<usize, Failure> {
        let count = self.incoming(upstream)?;
        let Some(tip) = upstream.tip.as_deref().filter(|_| count > 0) else { return Ok(0) };
        if self.count(&["--ignore-missing", "HEAD", "--not", tip])? == 0 {
            return Ok(self.fast_forward(upstream)?);
        }
        self.refuse_rewritten(upstream, tip)?;
        self.refuse_overwriting(tip).map_err(in_the_way)?;
        self.require_identity()?;
        let mut merge = self.command();
        merge.args([
            "-c",
            "merge.conflictStyle=diff3",
            "-c",
            "rerere.enabled=false",
            "merge",
            "--no-ff",
            "--no-commit",
        ]);
        let merged = git::run(
            merge
                .args((!upstream.is_tracked).then_some("--allow-unrelated-histories"))
                .args(CAREFUL)
                .arg(tip),
            "merge",
        );
        if !self.is_merging() {
            return Err(merged.err().map(in_the_way).unwrap_or_else(|| self.conflict(upstream, &[])).into());
        }
        let finish = || -> Result<(), Failure> {
            let unresolved = self.resolve(gives_way)?;
            if !unresolved.is_empty() {
                return Err(self.conflict(upstream, &unresolved).into());
            }
            self.keep_grown_skills(tip)?;
            check().map_err(|mut failure| {
                failure.diagnostics.retain(Diagnostic::is_error);
                failure.diagnostics.push(self.conflict(upstream, &[]));
                failure
            })?;
            Ok(self.git(&["commit", "--quiet", "--message", &format!("Merge {upstream}")]).map(drop)?)
        };
        finish().map(|()| count).or_else(|failure| {
            self.git(&["merge", "--abort"])?;
            Err(failure)
        })
    }

    /// Commits may have been taken off the remote because they held a secret. A merge would bring them back.
    fn refuse_rewritten(&self, upstream: &Upstream, tip: &str) -> Result<()> {
        let Ok(shared) =
            self.git(&["merge-base", "--fork-point", &format!("refs/remotes/{upstream}"), "HEAD"])
        else {
            return Ok(());
        };
        if self.count(&[&shared, "--not", tip])? == 0 {
            return Ok(());
        }
        let hint =
            format!("run `git pull --rebase` in {}, then try again", self.machine.abbreviate(self.root));
        Err(Diagnostic::error(
            codes::SYNC_DIVERGED,
            format!("the history of {upstream} was rewritten, so it is not merged"),
        )
        .hint(hint))
    }

    /// Only in a fast-forward does git spare the files that it ignores.
    fn refuse_overwriting(&self, tip: &str) -> Result<()> {
        let arriving = self.git(&[
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            "--relative",
            "--diff-filter=A",
            "HEAD",
            tip,
        ])?;
        match arriving
            .split_terminator('\0')
            .find(|name| self.root.join(name).symlink_metadata().is_ok_and(|found| !found.is_dir()))
        {
            Some(name) => Err(Diagnostic::error(
                codes::GIT,
                format!("the merge would overwrite {name}, which is in no commit here"),
            )),
            None => Ok(()),
        }
    }

    /// Settles the conflicts that are none in substance, and gives the other files.
    fn resolve(&self, gives_way: Option<&str>) -> Result<Vec<String>, Failure> {
        let top = git::root_of(self.root).unwrap_or(self.root);
        let listing = git::output(
            self.machine,
            top,
            &["diff", "-z", "--name-only", "--no-relative", "--diff-filter=U"],
        )?;
        let mut unresolved = Vec::new();
        for full in listing.split_terminator('\0') {
            let path = top.join(full);
            let version =
                |stage: u8| git::file_at(self.command(), &format!(":{stage}:{full}")).ok().flatten();
            let [base, ours, theirs] =
                [1, 2, 3].map(|stage| version(stage).and_then(|bytes| String::from_utf8(bytes).ok()));
            let name = paths::below(&path, self.root);
            let merged = match (name, ours.zip(theirs)) {
                (Some(name), _) if gives_way == Some(name) => version(3),
                (Some(name), _) if paths::is_within(Utf8Path::new(name), reports::FOLDER.as_ref()) => {
                    version(2)
                }
                (Some(_), Some(_)) if path.extension() == Some("kdl") => {
                    read_text(&path)?.and_then(|marked| merged_manifest(&marked)).map(Into::into)
                }
                (Some(_), Some((ours, theirs))) => format_of(&path)
                    .and_then(|format| merged_document(format, [&base.unwrap_or_default(), &ours, &theirs]))
                    .map(Into::into),
                _ => None,
            };
            let (Some(bytes), Some(name)) = (merged, name) else {
                unresolved.push(name.unwrap_or(full).to_owned());
                continue;
            };
            let mut edits = Edits::default();
            edits.put(path.clone(), bytes, None);
            edits.write(self.machine.umask)?;
            self.git(&["update-index", "--", name])?;
        }
        Ok(unresolved)
    }

    fn conflict(&self, upstream: &Upstream, files: &[String]) -> Diagnostic {
        let message = match files {
            [] => format!("this machine's edits and those of {upstream} do not work together"),
            _ => format!("this machine and {upstream} have conflicting edits of {}", files.join(", ")),
        };
        let hint = format!(
            "nothing was merged: yours is committed here, and theirs is on {upstream}. In {}, run `git merge {upstream}`, \
             edit those files and `git add` them; then run this command again",
            self.machine.abbreviate(self.root)
        );
        Diagnostic::error(codes::SYNC_DIVERGED, message).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(versions: [Value; 3]) -> Option<Value> {
        let [base, ours, theirs] = versions.map(|value| value.to_string());
        merged_document(Format::Json, [&base, &ours, &theirs]).map(|text| text.parse().unwrap())
    }

    #[test]
    fn separate_keys_and_members_are_merged() {
        let versions = [
            json!({"a": 1, "l": [1, 2]}),
            json!({"a": 1, "b": 2, "l": [1, 2, 3]}),
            json!({"c": 3, "l": [2, 4]}),
        ];
        assert_eq!(merged(versions), Some(json!({"b": 2, "c": 3, "l": [2, 3, 4]})));
    }

    #[test]
    fn two_edits_of_one_thing_are_a_conflict() {
        assert_eq!(merged([json!({"a": 1}), json!({"a": 2}), json!({"a": 3})]), None);
        assert_eq!(merged([json!({"a": {"b": 1}}), json!({}), json!({"a": {"b": 2}})]), None);
        assert_eq!(merged([json!({"l": ["x"]}), json!({"l": ["y"]}), json!({"l": ["z"]})]), None);
        assert_eq!(merged([json!({}), json!({"s": {"command": "a"}}), json!({"s": {"url": "b"}})]), None);
        assert_eq!(merged([json!({"args": []}), json!({"args": ["a"]}), json!({"args": ["b"]})]), None);
    }

    #[test]
    fn only_added_nodes_of_a_manifest_are_joined() {
        let marked = |base: &str, theirs: &str| {
            format!("a\n<<<<<<< HEAD\nfile \"x\"\n||||||| 1\n{base}=======\n{theirs}>>>>>>> 2\n")
        };
        assert_eq!(merged_manifest(&marked("", "tree \"y\"\n")).unwrap(), "a\nfile \"x\"\ntree \"y\"\n");
        assert_eq!(merged_manifest(&marked("file \"w\"\n", "tree \"y\"\n")), None);
        assert_eq!(merged_manifest(&marked("", "var \"y\" \"z\"\n")), None);
    }
}
