//! The plugins that Claude Code has installed. Each becomes a source, and is switched off there so that it loads once.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Adoption, SHARED};
use crate::base::diagnostic::{Diagnostic, Failure, Result, Severity};
use crate::base::redact::is_literal_secret;
use crate::base::{codes, paths};
use crate::clients::formats::native::{SETTINGS, TITLE};
use crate::clients::formats::plugins::TOOL_PREFIX;
use crate::clients::formats::plugins::installed::{ENABLED, MARKETPLACES, OPTIONS, PLUGINS, RESTRICTING};
use crate::engine::model::{Desired, DesiredValue};
use crate::engine::source::git::Lock;
use crate::engine::source::plugin::{each, repository};
use crate::engine::workspace::Declaration;
use crate::setup::sync::subscribe::{Subscription, Wish};
use crate::syntax::document::{Document, Format, Value};

impl Adoption<'_> {
    fn value(&self, path: &Utf8Path) -> Result<Value> {
        Ok(self.document(path)?.map(|(_, document)| document.value().clone()).unwrap_or_default())
    }

    /// Naming this folder adopts the plugins, and none of its files.
    pub(super) fn plugins_folder(&self) -> Utf8PathBuf {
        paths::parent(&self.machine.in_home(PLUGINS)).to_owned()
    }

    pub(super) fn plugins(&mut self) -> Result<(), Failure> {
        let [list, marketplaces, settings] =
            [PLUGINS, MARKETPLACES, SETTINGS].map(|file| self.machine.in_home(file));
        if !list.exists() || !self.is_wanted(&list) {
            return Ok(());
        }
        let (installed, marketplaces, switches) =
            (self.value(&list)?, self.value(&marketplaces)?, self.value(&settings)?);
        let mut plugins = Vec::new();
        for (id, copies) in installed["plugins"].as_object().into_iter().flatten() {
            let own =
                each(copies).iter().find(|copy| copy["scope"].as_str().is_none_or(|scope| scope == "user"));
            plugins.extend(own.filter(|_| switches[ENABLED][id] == true).map(|copy| (id, copy)));
        }
        plugins.retain(|(id, _)| self.offer_plugin(id, &settings));
        // A marketplace is locked where its first plugin is, and only the newest commit has them all.
        plugins.sort_by_key(|(_, copy)| std::cmp::Reverse(copy["lastUpdated"].as_str()));

        let mut subscription = Subscription::new(self.workspace, self.draft.clone());
        let (mut declared, mut differing) = (None, Vec::new());
        for (id, copy) in plugins {
            let (name, marketplace) = id.split_once('@').unwrap_or((id, ""));
            let (key, commit) =
                ([ENABLED.to_owned(), id.clone()], copy["gitCommitSha"].as_str().map(str::to_owned));
            let address = repository(&marketplaces[marketplace]["source"])
                .filter(|address| !is_literal_secret("", &address.git));
            let wish = address.map(|address| Wish {
                address,
                plugins: vec![name.to_owned()],
                commit: commit.clone(),
                ..Wish::default()
            });
            let taken = match wish {
                None => {
                    Err("its marketplace is no git repository that another machine could fetch".to_owned())
                }
                Some(_) if self.is_follower && self.wanted.is_empty() => Err(format!(
                    "it would reach your other machines too; to share it, adopt {}",
                    self.display_path(&self.plugins_folder())
                )),
                Some(_) if let Some(reason) = tie(&switches, id, name) => Err(reason),
                Some(wish) => self.with_plugin(&subscription, wish),
            };
            match taken {
                Err(reason) => self.leave(format!("the plugin `{id}`"), reason),
                Ok((with_it, declaration)) => {
                    let from = |line: &String| {
                        Some(line.split_once(" from=\"@")?.1.split(['"', '/']).next()?.to_owned())
                    };
                    let sources = with_it.lines[subscription.lines.len()..].iter().filter_map(from);
                    differing.extend(
                        sources.filter(|source| {
                            with_it.pins.get(source).map(|pin| &pin.commit) != commit.as_ref()
                        }),
                    );
                    (subscription, declared) = (with_it, Some(declaration));
                    self.switch_off(&settings, &key)?;
                    let message = format!(
                        "ctrl installs the plugin `{id}` from now on, so it is switched off in {TITLE}"
                    );
                    self.remarks.push(Diagnostic::note(codes::ADOPT_PLUGIN, message));
                }
            }
        }
        let Some(Declaration { sources, .. }) = declared else { return Ok(()) };
        if let Some(lock) = sources.changed_lock() {
            self.edits.put(Lock::path(&self.workspace.scope), lock.text(), None);
        }
        // The user runs this very commit already, and a guard must not go missing.
        let is_as_installed =
            |name: &&String| !differing.contains(name) && self.declaration.sources.mount(name).is_none();
        for name in subscription.pins.keys().filter(is_as_installed) {
            self.grants.extend(
                sources.grants.iter().filter(|grant| grant.what.starts_with(&format!("@{name}: "))).cloned(),
            );
        }
        self.draft = subscription.draft;
        Ok(())
    }

    /// `subscription` with one more plugin, and what the manifest then declares. `Err` says why it is better left.
    fn with_plugin<'s>(
        &self,
        subscription: &Subscription<'s>,
        wish: Wish,
    ) -> Result<(Subscription<'s>, Declaration), String> {
        let reason = |failure: Failure| {
            failure.diagnostics.first().map(|problem| problem.message.clone()).unwrap_or_default()
        };
        let add = |wish: &Wish| {
            let mut wider = subscription.clone();
            wider.add(wish, &|_| Ok(Vec::new())).map(|()| wider)
        };
        // The commit may be that of another repository, which the marketplace only lists.
        let wider = add(&wish).or_else(|_| add(&Wish { commit: None, ..wish.clone() })).map_err(reason)?;
        let (declaration, problems) = self.workspace.declare_with(wider.request()).map_err(reason)?;
        let is_new = |problem: &Diagnostic| {
            problem.labels.iter().any(|(origin, _)| origin.span.start >= subscription.draft.text.len())
        };
        let stops = |problem: &Diagnostic| match problem.code {
            codes::FANOUT_NO_CLIENTS => false,
            codes::PLUGIN_LOSS => problem.severity != Severity::Note && is_new(problem),
            _ => problem.is_error(),
        };
        problems.into_iter().find(stops).map_or(Ok((wider, declaration)), |problem| Err(problem.message))
    }

    fn switch_off(&mut self, settings: &Utf8Path, key: &[String]) -> Result<()> {
        let to = self.root().join(SHARED).join("settings.json");
        let edited = Document::parse(Format::Json, &self.edits.text(&to)?)
            .and_then(|mut document| document.set(key, &false.into()).map(|()| document));
        let document = edited
            .map_err(|error| super::documents::unusable(self.workspace.scope.display_source(&to), error))?;
        self.edits.put(to.clone(), document.text(), None);
        let part = Desired::part(Format::Json, key.to_vec(), DesiredValue::Value(false.into()));
        self.parts.insert((self.display_path(settings), part.slot()));
        self.switched_off.push(key.to_vec());
        self.took(settings, key, &to);
        Ok(())
    }
}

/// What in the user's settings holds only while the client has installed the plugin itself.
fn tie(settings: &Value, id: &str, name: &str) -> Option<String> {
    if !settings[OPTIONS][id].is_null() {
        return Some(format!("the options that you gave it in `{OPTIONS}` would no longer hold"));
    }
    let marks = [format!("{TOOL_PREFIX}{name}_"), format!("({name}:"), format!("\"{name}:")];
    let names_it = |key: &&str| {
        let text = settings.pointer(key).map(Value::to_string).unwrap_or_default();
        // A rule for a shell command may start with the same word.
        marks.iter().any(|mark| text.replace("Bash(", " ").contains(mark))
    };
    let key = RESTRICTING.into_iter().find(names_it)?[1..].replace('/', ".");
    Some(format!("your `{key}` names a part of it, which would get another name"))
}
