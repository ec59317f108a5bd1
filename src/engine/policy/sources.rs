//! `allow-source`: a manifest's sources, and the marketplaces from which a client installs plugins by itself.

use super::Judge;
use super::address::{AddressPattern, shown_source};
use super::keys::find;
use super::rules::{ALLOW_SOURCE, Ruled};
use crate::base::{codes, paths};
use crate::engine::model::Violation;
use crate::syntax::document::Value;

/// Where a marketplace is fetched from. `None` for a folder, which is the project's or the user's own.
fn address(marketplace: &Value) -> Option<String> {
    let source = if marketplace["source"].is_object() { &marketplace["source"] } else { marketplace };
    let on_github = source["repo"].as_str().map(|name| format!("https://github.com/{name}"));
    let is_folder = source["source"] == "directory" || source["source"] == "file";
    let url = source["url"].as_str().filter(|_| source["source"] != "github").map(str::to_owned);
    (!is_folder).then(|| url.or(on_github).unwrap_or_default())
}

impl Judge<'_> {
    pub(super) fn sources(&self, rule: &Ruled<Vec<AddressPattern>>) -> Vec<Violation> {
        let is_allowed =
            |address: &str, folder| rule.what.iter().any(|known| known.admits_source(address, folder));
        let allowed = Vec::from_iter(rule.what.iter().map(AddressPattern::text)).join(", ");
        let refused = |what: &str, name: &str, address: &str, at: Violation| Violation {
            subject: format!("source:{name}"),
            problem: format!(
                "the {what} `{name}` comes from {}, which is not allowed",
                shown_source(address)
            ),
            fix: format!("remove it, or take it from {allowed}"),
            ..at
        };
        let mut violations = Vec::new();
        for (at, project) in self.projects.iter().enumerate() {
            for (name, address, origin) in project.sources.addresses() {
                if !is_allowed(&address.git, paths::parent(&origin.file.path)) {
                    let mut place =
                        self.violation(&origin.file.path, codes::POLICY_SOURCE, ALLOW_SOURCE, rule);
                    (place.line, place.is_declared) = (origin.line(), at == 0);
                    if at == 0 {
                        place.file.clone_from(&origin.file.name);
                    }
                    violations.push(refused("source", name, &address.git, place));
                }
            }
        }
        for settings in &self.settings {
            let keys = settings.clients().find_map(|client| client.policy.marketplaces.as_ref());
            let (Ok(document), Some((known, enabled))) = (&settings.value, keys) else { continue };
            let at =
                |key: &[String]| self.violation_in(settings, key, codes::POLICY_SOURCE, ALLOW_SOURCE, rule);
            for found in find(document, &format!("{known}.+")) {
                let name = found.key.last().map_or("", String::as_str);
                let foreign = address(found.value).filter(|address| !is_allowed(address, &self.scope.root));
                violations
                    .extend(foreign.map(|address| refused("marketplace", name, &address, at(&found.key))));
            }
            for found in
                find(document, &format!("{enabled}.+")).into_iter().filter(|found| *found.value != false)
            {
                let plugin = found.key.last().map_or("", String::as_str);
                let shop = plugin.rsplit('@').next().unwrap_or_default();
                let is_declared = self
                    .settings
                    .iter()
                    .flat_map(|other| &other.value)
                    .any(|other| other[known].get(shop).is_some());
                if !is_declared && rule.what.iter().all(|known| known.parts.is_some()) {
                    violations.push(Violation {
                        subject: format!("source:{shop}"),
                        problem: format!(
                            "the plugin `{plugin}` comes from a marketplace whose address is not given"
                        ),
                        fix: format!("remove it, or add `{shop}` to {known} with an address in {allowed}"),
                        ..at(&found.key)
                    });
                }
            }
        }
        violations
    }
}
