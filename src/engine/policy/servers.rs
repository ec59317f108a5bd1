//! `allow-server`

use camino::Utf8PathBuf;

use super::Judge;
use super::address::shown_url;
use super::command::{self, is_steering};
use super::keys::{self, find, members};
use super::launch::{Dialect, Launch};
use super::places::Settings;
use super::rules::{ALLOW_SERVER, AllowedServer, Ruled, ServerPattern};
use crate::base::codes;
use crate::clients::{Format, Kind};
use crate::engine::fanout::parse::server_table;
use crate::engine::model::Violation;
use crate::syntax::document::Value;

/// A server in a client's file.
pub(super) struct Entry {
    pub name: String,
    pub key: Vec<String>,
    pub launch: Launch,
    /// Whether it says that it is off, in words that only some clients heed.
    pub says_off: bool,
}

/// The servers that a client would load from a file.
pub(super) fn entries(settings: &Settings, launchers: &[Utf8PathBuf]) -> Vec<Entry> {
    let Ok(value) = &settings.value else { return Vec::new() };
    let places = || settings.clients().flat_map(|client| client.paths(Kind::Server, !settings.is_at_home()));
    let dialect = Dialect {
        url_keys: places().map(|(place, _)| place.servers.url_key.as_str()).collect(),
        runs: places().filter_map(|(place, _)| place.servers.runs.as_deref()).collect(),
        launchers,
    };
    let has_switch = |format| matches!(format, Format::ForwardedVariables | Format::LocalOrRemote);
    let own_places = || settings.spots.iter().filter(|spot| !spot.is_foreign);
    let heeds_switch = own_places().next().is_some()
        && own_places()
            .all(|spot| spot.client.paths(Kind::Server, true).any(|(place, _)| has_switch(place.format)));
    let mut tables: Vec<_> = places().map(|(place, _)| server_table(place)).collect();
    tables.extend(
        settings
            .clients()
            .flat_map(|client| client.policy.server_tables.heeded(settings.is_at_home()))
            .map(String::as_str),
    );
    // Clients also take a file of servers that has another client's key, or none.
    let is_only_servers = settings.reference.map_or_else(
        || settings.file.path.file_name().is_some_and(|name| name.to_lowercase().contains("mcp")),
        |reference| reference.is_of_servers,
    );
    tables.extend(["mcpServers"].into_iter().chain(is_only_servers.then_some("servers")));
    tables.sort_unstable();
    tables.dedup();

    let mut tables: Vec<_> = tables.iter().flat_map(|key| find(value, key)).collect();
    // In an editor's settings, any extension may have servers under a key of its own.
    for table in settings
        .clients()
        .flat_map(|client| client.policy.settings_tables.heeded(settings.is_at_home()))
        .map(|key| format!("{key}."))
        .chain([String::new()])
    {
        let all = ["+", "+.+"].into_iter().filter(|_| settings.spots.iter().any(|spot| spot.is_mixed));
        for found in all.flat_map(|keys| find(value, &format!("{table}{keys}"))) {
            let is_of_servers = found.key.last().is_some_and(|name| name.ends_with("mcpServers"));
            if is_of_servers && tables.iter().all(|known| known.key != found.key) {
                tables.push(found);
            }
        }
    }
    let mut entries = Vec::new();
    let mut add = |key: Vec<String>, name: String, entry: &Value, is_sure: bool| {
        let launch = Launch::of(entry, &dialect);
        let says_off = entry["enabled"] == false || entry["disabled"] == true;
        let is_off = (heeds_switch && entry["enabled"] == false) || (says_off && launch.is_empty());
        // A server may have the name of a table of servers.
        if !is_off && (!launch.is_empty() || (is_sure && tables.iter().all(|table| table.key != key))) {
            entries.push(Entry { name, key, launch, says_off });
        }
    };
    for table in &tables {
        let below = |name: &str| [&table.key[..], &[name.to_owned()]].concat();
        for member in members(table.value) {
            match (member, member["name"].as_str().filter(|_| table.value.is_array())) {
                (_, Some(name)) => add(below(name), name.to_owned(), member, true),
                (Value::Object(named), _) => {
                    named
                        .iter()
                        .for_each(|(name, entry)| add(below(name), name.clone(), entry, entry.is_object()));
                }
                // Frontmatter that is not valid YAML, and that a client may make more of.
                (Value::String(text), _) if text.contains(':') => {
                    add(below("?"), "?".to_owned(), &Value::Null, true)
                }
                _ => {}
            }
        }
    }
    for (name, entry) in value.as_object().into_iter().flatten().filter(|_| is_only_servers) {
        add(vec![name.clone()], name.clone(), entry, false);
    }
    let lines = settings.clients().flat_map(|client| &client.policy.server_commands);
    for found in lines
        .flat_map(|key| find(value, key))
        .filter(|found| found.value.as_str().is_some_and(|line| !line.is_empty()))
    {
        let launch = Launch::of_line(&keys::plain(found.value));
        entries.push(Entry { name: found.key.join("."), key: found.key, launch, says_off: false });
    }
    entries
}

pub(super) fn admits_any_command(allowed: &[AllowedServer], name: &str) -> bool {
    let mut named = allowed.iter().filter(|server| server.name.as_ref().is_none_or(|only| only == name));
    named.any(|server| matches!(&server.pattern, ServerPattern::Command(known) if known.is_anything()))
}

/// Why `allowed` does not cover a server.
pub(crate) fn refusal(allowed: &[AllowedServer], name: &str, launch: &Launch) -> Option<String> {
    let patterns = || {
        let named = allowed.iter().filter(|server| server.name.as_ref().is_none_or(|only| only == name));
        named.map(|server| &server.pattern)
    };
    let admits_url = |url: &&String| {
        patterns().any(|known| matches!(known, ServerPattern::Url(known) if known.admits_url(url)))
    };
    let admits_command = |words: &&Vec<String>| {
        patterns().any(|known| matches!(known, ServerPattern::Command(known) if known.admits(words)))
    };
    let admits_all = admits_any_command(allowed, name);
    if launch.is_empty() {
        Some("has neither a command nor a URL that ctrl can judge".to_owned())
    } else if let Some(url) = launch.urls.iter().find(|url| !admits_url(url)) {
        Some(format!("connects to {}, which is not allowed", shown_url(url)))
    } else if let Some(words) = launch.commands.iter().find(|words| !admits_command(words)) {
        Some(format!("runs `{}`, which is not allowed", command::shown(words)))
    } else {
        let variable = launch.variables.iter().find(|name| is_steering(name) && !admits_all)?;
        Some(format!("sets {variable}, which can make an allowed command run other code"))
    }
}

impl AllowedServer {
    pub fn text(&self) -> String {
        let named = self.name.as_ref().map(|name| format!(" as `{name}`")).unwrap_or_default();
        match &self.pattern {
            // A query may hold a key.
            ServerPattern::Url(url) => url.text().split('?').next().unwrap_or_default().to_owned() + &named,
            ServerPattern::Command(command) => format!("`{}`{named}", command.words.join(" ")),
        }
    }
}

impl Judge<'_> {
    pub(super) fn servers(&self, rule: &Ruled<Vec<AllowedServer>>) -> Vec<Violation> {
        let allowed = Vec::from_iter(rule.what.iter().map(AllowedServer::text)).join(", ");
        let mut violations = Vec::new();
        for settings in self.settings {
            for Entry { name, key, launch, .. } in entries(settings, self.launchers) {
                let Some(why) = refusal(&rule.what, &name, &launch)
                    .or_else(|| self.steering_file(settings, &rule.what, &name, &launch))
                else {
                    continue;
                };
                violations.push(Violation {
                    subject: format!("server:{name}"),
                    problem: format!("the server `{name}` {why}"),
                    fix: format!("remove it, or use one that is allowed: {allowed}"),
                    ..self.violation_in(settings, &key, codes::POLICY_SERVER, ALLOW_SERVER, rule)
                });
            }
        }
        violations.extend(self.settings.iter().flat_map(|settings| self.steering(settings, rule)));
        violations.extend(self.settings.iter().flat_map(|settings| self.steering_nearby(settings, rule)));
        violations
    }
}
