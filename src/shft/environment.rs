//! The variables that enter the sandbox, and those that stop the loop.

use std::collections::{BTreeMap, BTreeSet};

use ureq::http::Uri;

use super::agent::Agent;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, redact};
use crate::services::proxy::is_loopback;
use crate::services::secrets::Secrets;
use crate::syntax::kdl::Node;

/// The variables that enter the sandbox: the user's locale, network and toolchains.
const PASSED: &str = "LANG LC_ALL TZ USER LOGNAME HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS RUSTUP_TOOLCHAIN JAVA_HOME GOROOT";
const GITHUB_TOKEN_VARIABLES: &str =
    "GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITHUB_PAT";
const PERSONAL_PREFIXES: [&str; 4] = ["ghp_", "github_pat_", "gho_", "ghu_"];
/// That of an App's token, which is what a workflow is given.
const INSTALLATION_PREFIX: &str = "ghs_";

pub(super) type Variables = BTreeMap<String, String>;

/// Whoever has such a token at hand has most likely not set up the narrow one.
pub(super) fn refuse_personal_token(machine: &Machine) -> Result<()> {
    let is_personal = |name: &&str| {
        let value = machine.var(name).unwrap_or_default().trim();
        let is_for_github =
            !value.is_empty() && GITHUB_TOKEN_VARIABLES.split(' ').any(|known| known == *name);
        PERSONAL_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
            || (is_for_github && !value.starts_with(INSTALLATION_PREFIX))
    };
    match machine.env.keys().filter_map(|name| name.to_str()).find(is_personal) {
        Some(name) => Err(Diagnostic::error(
            codes::SHFT_PERSONAL_TOKEN,
            format!("{name} holds a personal GitHub token"),
        )
        .hint(format!("unset {name}; an unattended loop mints a token of its own from a GitHub App"))),
        None => Ok(()),
    }
}

/// The sandbox's variables. It has no `Debug`, so that the credential cannot end up in a message.
#[derive(Default)]
pub(super) struct Environment {
    pub variables: Variables,
    /// Its name and value. Only the agent gets it.
    pub credential: Option<(String, String)>,
    /// The hosts of the model's addresses, each with its port if it has one.
    pub endpoints: Vec<(String, Option<u16>)>,
}

impl Environment {
    pub fn of(agent: &Agent, machine: &Machine, secrets: &Secrets) -> Self {
        let endpoints: Vec<_> = agent.all("endpoint").flat_map(Node::texts).collect();
        let mut variables =
            Variables::from([("TERM".into(), "dumb".into()), ("NO_COLOR".into(), "1".into())]);
        let outside =
            |name: &str| machine.var(name).or(secrets.missing_settings.get(name).map(String::as_str));
        let passed = PASSED.split_whitespace().chain(endpoints.iter().copied());
        variables.extend(passed.filter_map(|name| Some((name.to_owned(), outside(name)?.to_owned()))));
        for node in agent.all("env") {
            let value = node.args.get(1).map(|value| value.text()).or(outside(node.arg(0)));
            variables.extend(value.map(|value| (node.arg(0).to_owned(), value.to_owned())));
        }
        let address = |name: &&str| {
            let uri: Uri = variables.get(*name)?.parse().ok()?;
            // A host with no port would allow every local service.
            let usual = if uri.scheme_str() == Some("http") { 80 } else { 443 };
            Some((uri.host()?.to_owned(), uri.port_u16().or(is_loopback(uri.host()?).then_some(usual))))
        };
        let endpoints = endpoints.iter().filter_map(address).collect();
        Self { variables, credential: None, endpoints }
    }

    pub fn add_credential(&mut self, agent: &Agent, secrets: &Secrets) -> Result<()> {
        self.credential = credential(agent, secrets)?;
        Ok(())
    }

    /// The values to mask, and to keep out of commits.
    pub fn secret_values(&self) -> impl Iterator<Item = String> {
        let passed = self.variables.iter().filter(|(name, _)| redact::is_secret_key(name));
        passed.map(|(_, value)| value).chain(self.credential.iter().map(|(_, value)| value)).cloned()
    }

    /// What the sandbox may reach, where it can tell hosts apart.
    pub fn domains(&self, agent: &Agent) -> BTreeSet<String> {
        let endpoints = self
            .endpoints
            .iter()
            .map(|(host, port)| port.map_or(host.clone(), |port| format!("{host}:{port}")));
        agent.all("domain").flat_map(Node::texts).map(str::to_owned).chain(endpoints).collect()
    }
}

/// The first of the agent's credentials that has a value. The others are not even looked up.
fn credential(agent: &Agent, secrets: &Secrets) -> Result<Option<(String, String)>> {
    let Some(node) = agent.last("credential") else { return Ok(None) };
    for name in node.texts() {
        if let Some(found) = secrets.look_up(&[name])?.into_iter().next() {
            return Ok(Some(found));
        }
    }
    let names = node.texts().collect::<Vec<_>>().join(", ");
    Err(Diagnostic::error(codes::SHFT_CREDENTIAL, format!("{} has no model credential", agent.name))
        .hint(format!("your logins do not reach the sandbox, so in secrets/.env.secrets set one of {names}")))
}
