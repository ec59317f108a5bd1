//! How ctrl's own HTTP requests leave the machine: through which proxy, and trusting which authorities.

use std::time::Duration;

use ureq::http::{StatusCode, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::proxy::{ProxySettings, is_loopback};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::machine::Machine;
use crate::base::{codes, limits, paths};

const MOST_REDIRECTS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(30);

/// An agent for requests to `host`. It follows no redirect, and takes any status for an answer.
pub(crate) fn agent(machine: &Machine, host: &str, timeout: Duration) -> Result<ureq::Agent> {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(ProxySettings::of(machine).for_host(host).cloned())
        .max_redirects(0)
        .timeout_global(Some(timeout))
        .tls_config(TlsConfig::builder().root_certs(authorities(machine)?).build())
        .user_agent(concat!("ctrl/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().new_agent())
}

/// The system's, unless a variable names a file of them. Git is given the same file.
fn authorities(machine: &Machine) -> Result<RootCerts> {
    let Some((variable, file)) = machine.authorities() else { return Ok(RootCerts::PlatformVerifier) };
    let bytes = paths::read_limited(&file, limits::TEXT_BYTES)?.unwrap_or_default();
    let certificates = parse_pem(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).filter_map(
        |item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        },
    );
    match Vec::from_iter(certificates) {
        none if none.is_empty() => {
            Err(Diagnostic::error(codes::IO, format!("{variable} names {file}, which holds no certificate")))
        }
        certificates => Ok(RootCerts::new_with_certs(&certificates)),
    }
}

/// Whether nobody on the way can read or change what goes to `url`.
pub(crate) fn is_private_channel(url: &str) -> bool {
    let url = url.parse::<Uri>().unwrap_or_default();
    match url.scheme_str() {
        Some("https") => true,
        Some("http") => url.host().is_some_and(is_loopback),
        _ => false,
    }
}

/// Gets a small file. `token` goes only to the site that `url` names. `Err` says why, and quotes no address.
pub(crate) fn download(machine: &Machine, url: &str, token: Option<&str>) -> Result<Vec<u8>, String> {
    let site = |url: &Uri| {
        format!(
            "{}://{}",
            url.scheme_str().unwrap_or_default(),
            url.authority().map_or("", |all| all.as_str())
        )
    };
    let first: Uri = url.parse().map_err(|_| "that is not a URL")?;
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        if !is_private_channel(&url.to_string()) {
            return Err("it is not at an https:// address; http:// is for loopback only".to_owned());
        }
        let agent =
            agent(machine, url.host().unwrap_or_default(), PATIENCE).map_err(|problem| problem.message)?;
        // GitHub's API answers with the file itself only if asked so.
        let mut request = agent.get(&url).header(header::ACCEPT, "application/vnd.github.raw, */*");
        if let Some(token) = token.filter(|_| site(&url) == site(&first)) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let mut response = request.call().map_err(|error| error.to_string())?;
        let next = response.headers().get(header::LOCATION).and_then(|next| next.to_str().ok());
        let next = match (response.status(), next) {
            (StatusCode::OK, _) => {
                let body = response.body_mut().with_config().limit(limits::MANIFEST_BYTES);
                return body.read_to_vec().map_err(|error| error.to_string());
            }
            (status, Some(next)) if status.is_redirection() => match next {
                _ if next.contains("://") => next.to_owned(),
                _ if next.starts_with('/') => site(&url) + next,
                _ => format!("{}{}/{next}", site(&url), url.path().rsplit_once('/').unwrap_or_default().0),
            },
            (status, _) => return Err(format!("the server answers {status}")),
        };
        url = next.parse().map_err(|_| "it redirects to something that is not a URL")?;
    }
    Err("it redirects too often".to_owned())
}
