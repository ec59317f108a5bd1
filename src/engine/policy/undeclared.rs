//! `unmanaged`, inside a file of settings: what it has a client run, and no manifest declares.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::keys::find;
use super::places::Settings;
use super::rules::{Policy, Ruled, UNMANAGED};
use super::{Judge, files, servers};
use crate::base::codes;
use crate::base::digest::Digest;
use crate::clients::Kind;
use crate::engine::model::{Claim, Desired, DesiredValue, Violation, identity};
use crate::syntax::document::Value;

/// What the manifests declare of one document.
#[derive(Default)]
struct Declared<'a> {
    /// The keys that have a value. A change to one is drift.
    keys: Vec<&'a [String]>,
    members: Vec<(&'a [String], &'a Value)>,
    blocks: Vec<Value>,
}

impl<'a> Declared<'a> {
    /// `None` if it is declared whole.
    fn of(claims: impl Iterator<Item = &'a Claim>, name: &str) -> Option<Self> {
        let mut declared = Self::default();
        for claim in claims {
            match &claim.desired {
                Desired::Part(part) => match &part.holds {
                    DesiredValue::Value(_) => declared.keys.push(&part.key),
                    DesiredValue::Member(member) => declared.members.push((&part.key, member)),
                    DesiredValue::Nothing | DesiredValue::Container(_) => {}
                },
                Desired::Block { text, .. } => declared.blocks.extend(files::parse(name, text)),
                _ => return None,
            }
        }
        Some(declared)
    }

    fn in_blocks(&self, key: &[String]) -> impl Iterator<Item = &Value> {
        self.blocks.iter().map(move |block| key.iter().fold(block, |table, name| &table[name]))
    }

    /// Whether the value at `key` is declared, or some of it.
    fn has(&self, key: &[String]) -> bool {
        self.keys.iter().any(|own| own.starts_with(key) || key.starts_with(own))
            || self.in_blocks(key).any(|value| !value.is_null())
    }

    /// Whether each of `members` of the list at `key` is. A client may have put two hooks into one group.
    fn has_all<'m>(&self, key: &[String], members: impl Iterator<Item = &'m Value>) -> bool {
        let identities = |member: &Value| {
            Vec::from_iter(identity::singles(key, member).iter().map(|single| identity::of(key, single)))
        };
        let own = self.members.iter().filter(|(list, _)| *list == key).map(|(_, member)| *member);
        let own = own.chain(self.in_blocks(key).filter_map(Value::as_array).flatten());
        let own: HashSet<_> = own.flat_map(identities).collect();
        self.keys.iter().any(|own| key.starts_with(own))
            || members.flat_map(identities).all(|found| own.contains(&found))
    }
}

/// Whether a claim speaks for what is there. One that is written only once does until the user changes that.
fn stands(claim: &Claim, settings: &Settings) -> bool {
    match (&claim.desired, &settings.value) {
        (Desired::File(content), _) if claim.once => content.digest == Digest::of(&settings.text),
        (Desired::Part(part), Ok(document))
            if claim.once
                && let DesiredValue::Value(value) = &part.holds =>
        {
            part.key.iter().fold(document, |table, name| &table[name]) == value
        }
        _ => true,
    }
}

/// The keys of a document that hold a hook, or another command, that is not `declared`.
fn commands(
    settings: &Settings,
    document: &Value,
    declared: &Declared,
    is_home: bool,
) -> BTreeSet<Vec<String>> {
    let is_of_hooks = settings.spots.iter().any(|spot| spot.kind() == Some(Kind::Hook));
    let mut keys = BTreeSet::new();
    for found in ["+", "+.+"].iter().flat_map(|key| find(document, key)) {
        let runs =
            |member| is_of_hooks && identity::handlers(member).iter().any(|hook| hook["command"].is_string());
        let members = found.value.as_array().into_iter().flatten().filter(|member| member.is_object());
        let hooks = members.filter(|member| identity::is_hook(&found.key, member) || runs(member));
        if !declared.has_all(&found.key, hooks) {
            keys.insert(found.key);
        }
    }
    for facts in settings.clients().map(|client| &client.policy) {
        let run_keys = facts.run_keys.heeded(is_home);
        let tables = facts.settings_tables.heeded(is_home);
        let below = tables.flat_map(|table| run_keys.clone().map(move |key| format!("{table}.{key}")));
        for found in run_keys.clone().cloned().chain(below).flat_map(|key| find(document, &key)) {
            let is_declared = match found.value {
                Value::Array(members) => declared.has_all(&found.key, members.iter()),
                value => value.is_null() || value == "" || declared.has(&found.key),
            };
            keys.extend((!is_declared).then_some(found.key));
        }
    }
    keys
}

impl Judge<'_> {
    /// The files and folders in `stray` are reported whole. Servers are left to the policy's `allow-server`, if it has one.
    pub(super) fn undeclared(
        &self,
        rule: &Ruled<()>,
        policy: &Policy,
        stray: &[Utf8PathBuf],
    ) -> Vec<Violation> {
        let stray: HashSet<_> = stray.iter().map(Utf8PathBuf::as_path).collect();
        let mut claims = HashMap::<&Utf8Path, Vec<&Claim>>::new();
        for claim in self.projects.iter().flat_map(|project| &project.claims) {
            claims.entry(&claim.path).or_default().push(claim);
        }
        let mut violations = Vec::new();
        for settings in self.settings.iter().filter(|settings| !settings.file.is_aside) {
            let (path, real) = (&*settings.file.path, self.files.real(&settings.file.path));
            let own = BTreeSet::from([path, &real]).into_iter().filter_map(|path| claims.get(path));
            let declared = Declared::of(
                own.flatten().copied().filter(|claim| stands(claim, settings)),
                &settings.file.spelled,
            );
            let (Ok(document), Some(declared)) = (&settings.value, declared) else { continue };
            if path.ancestors().any(|path| stray.contains(path))
                || self.is_personal(&settings.file)
                || self.is_behind_claimed_link(path)
                || self.projects.iter().any(|project| (project.reads)(&real))
            {
                continue;
            }
            let mut keys = commands(settings, document, &declared, !self.scope.is_project);
            if policy.servers.is_none() {
                let servers = servers::entries(settings, self.launchers).into_iter();
                keys.extend(servers.map(|server| server.key).filter(|key| !declared.has(key)));
            }
            violations.extend(keys.iter().map(|key| {
                let dotted = key.join(".");
                Violation {
                    subject: format!("setting:{dotted}"),
                    problem: format!("{dotted} has an agent run something that no manifest declares"),
                    fix: "remove it, move it into a source that a `fanout` reads, or declare it with `merge`"
                        .to_owned(),
                    is_declared: false,
                    ..self.violation_in(settings, key, codes::POLICY_UNMANAGED, UNMANAGED, rule)
                }
            }));
        }
        violations
    }
}
