//! ctrl's generated hook for `deny` rules, moved from a user's home to an administrator's folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use serde_json::Value;

use crate::base::machine::Machine;
use crate::base::scope::HOME_MANIFEST;
use crate::base::{paths, platform};
use crate::clients::Client;
use crate::engine::fanout::Item;
use crate::engine::fanout::enforcement::Trace;
use crate::engine::model::DesiredValue;
use crate::engine::workspace::Workspace;

/// A user's settings can give a hook any variable, such as a `PATH` with no `awk`. This is spelled for a JSON text.
const PLAIN_SHELL: &str =
    r#"/usr/bin/env -i HOME=\"$HOME\" PATH=/usr/bin:/bin:/run/current-system/sw/bin sh"#;

#[derive(Default)]
pub(super) struct Guard {
    /// Each hook, with the key of the list that holds it.
    pub entries: BTreeMap<String, Vec<Value>>,
    /// Each script's start, rows and end, by its path.
    scripts: BTreeMap<String, (String, Vec<String>, String)>,
}

impl Guard {
    /// Adds what `client` needs to deny `rule`, for its settings in `folder`. `None` if no hook can do that.
    pub fn add(
        &mut self,
        machine: &Machine,
        client: &Arc<Client>,
        folder: &str,
        rule: &str,
        items: &[Item],
    ) -> Option<()> {
        // No file of the user's may have a say in it.
        let home = machine.cache_folder().join("no-home");
        let empty = Machine { home: home.clone(), ..machine.clone() }.confined_to_home();
        let workspace = Workspace::at(empty, &home.join(HOME_MANIFEST)).ok()?;
        let usual = &*client.homes.first()?.usual;
        let moved = |path: &Utf8Path| {
            Some(format!("{folder}/{}", platform::with_slashes(paths::below(path, &home.join(usual))?)))
        };
        let traces = workspace.traces(client, rule, items)?;
        traces.iter().find(|trace| matches!(trace, Trace::Part { .. }))?;
        for trace in traces {
            match trace {
                Trace::Part { key, holds: DesiredValue::Member(entry), .. } => {
                    let entry = entry.to_string().replace(&format!("${{HOME}}/{usual}"), folder);
                    let entry = entry.replace(r#""command":"sh "#, &format!(r#""command":"{PLAIN_SHELL} "#));
                    self.entries.entry(key.join(".")).or_default().push(serde_json::from_str(&entry).ok()?);
                }
                Trace::Row { path, head, tail, row } if head.starts_with("#!") => {
                    let (_, rows, _) = self.scripts.entry(moved(&path)?).or_insert((head, Vec::new(), tail));
                    rows.extend((!rows.contains(&row)).then_some(row));
                }
                _ => {}
            }
        }
        Some(())
    }

    /// Each one's path and text.
    pub fn scripts(self) -> impl Iterator<Item = (String, String)> {
        self.scripts.into_iter().map(|(path, (head, rows, tail))| (path, head + &rows.concat() + &tail))
    }
}
