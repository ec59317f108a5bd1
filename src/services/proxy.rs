//! The proxy that the user's variables name.

use crate::base::machine::Machine;

/// In the order in which curl and git read them.
const VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

#[derive(Clone)]
pub(crate) struct ProxySettings {
    proxy: Option<ureq::Proxy>,
    /// The entries of `NO_PROXY`.
    exceptions: Vec<String>,
}

impl ProxySettings {
    pub fn of(machine: &Machine) -> Self {
        let mut proxies = VARIABLES.iter().filter_map(|name| ureq::Proxy::new(machine.var(name)?).ok());
        let is_http = |proxy: &ureq::Proxy| {
            matches!(proxy.protocol(), ureq::ProxyProtocol::Http | ureq::ProxyProtocol::Https)
        };
        let exceptions = machine.var("no_proxy").or(machine.var("NO_PROXY")).unwrap_or_default();
        let exception =
            |entry: &str| entry.trim().trim_start_matches("*.").trim_start_matches('.').to_lowercase();
        Self { proxy: proxies.find(is_http), exceptions: exceptions.split(',').map(exception).collect() }
    }

    /// `None` if `host` is reached directly.
    pub fn for_host(&self, host: &str) -> Option<&ureq::Proxy> {
        let host = host.to_lowercase();
        let covers = |entry: &String| entry == "*" || *entry == host || host.ends_with(&format!(".{entry}"));
        self.proxy.as_ref().filter(|_| !is_loopback(&host) && !self.exceptions.iter().any(covers))
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socks_proxy_does_not_hide_the_https_one_and_exceptions_cover_subdomains() {
        let variables = [
            ("all_proxy", "socks5://socks.example:1080"),
            ("HTTPS_PROXY", "http://proxy.example:3128"),
            ("no_proxy", "corp.example, .lan"),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let settings = ProxySettings::of(&Machine::new("/", "/", variables, std::time::UNIX_EPOCH).unwrap());
        let hosts = ["api.example", "mycorp.example", "git.corp.example", "nas.lan", "127.0.0.1"];
        let proxy = Some("proxy.example");
        assert_eq!(
            hosts.map(|host| settings.for_host(host).map(|found| found.host())),
            [proxy, proxy, None, None, None]
        );
    }
}
