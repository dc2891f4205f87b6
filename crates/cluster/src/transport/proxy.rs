//! Which proxy leads to an API server, by kubectl's rules.

use std::{env, net::IpAddr};

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::Config;

/// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. The default has no proxy.
#[derive(Clone, Default)]
pub struct ProxyVariables {
    https: String,
    http: String,
    no_proxy: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ProxyProtocol {
    Http,
    Https,
    Socks5,
}

pub(super) struct Proxy {
    pub protocol: ProxyProtocol,
    /// `host:port`
    pub address: String,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

impl ProxyVariables {
    /// Upper case wins over lower case.
    pub fn of_process() -> Self {
        let read = |name: &str| match env::var(name) {
            Ok(value) if !value.is_empty() => value,
            _ => env::var(name.to_lowercase()).unwrap_or_default(),
        };
        Self { https: read("HTTPS_PROXY"), http: read("HTTP_PROXY"), no_proxy: read("NO_PROXY") }
    }

    /// A kubeconfig's `proxy-url` wins, and nothing is exempt from it.
    pub(super) fn proxy_for(&self, config: &Config) -> Result<Option<Proxy>, String> {
        let (source, url) = match (&config.cluster.proxy_url, config.server.scheme()) {
            (Some(url), _) => ("the cluster's `proxy-url`", url),
            (None, _) if self.exempts(&config.server) => return Ok(None),
            (None, "https") => ("HTTPS_PROXY", &self.https),
            (None, _) => ("HTTP_PROXY", &self.http),
        };
        if url.is_empty() {
            return Ok(None);
        }
        // The URL is not quoted, as it may hold a password.
        let malformed = || format!("{source} is not an http://, https:// or socks5:// URL");
        Proxy::parse(url).map(Some).ok_or_else(malformed)
    }

    fn exempts(&self, server: &Url) -> bool {
        let host = server.host_str().unwrap_or_default();
        let address = match server.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::V4(address)),
            Some(Host::Ipv6(address)) => Some(address.to_canonical()),
            _ => None,
        };
        if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
            return true;
        }
        self.no_proxy.to_lowercase().split(',').map(str::trim).any(|entry| {
            if entry == "*" {
                return true;
            }
            if let Ok(range) = entry.parse::<IpNet>() {
                return address.is_some_and(|address| range.contains(&address));
            }
            let (pattern, port) = split_port(entry);
            let is_host = match address {
                Some(address) => pattern.parse() == Ok(address),
                None => covers_domain(pattern, host),
            };
            is_host && port.is_none_or(|port| port.parse().ok() == server.port_or_known_default())
        })
    }
}

fn split_port(entry: &str) -> (&str, Option<&str>) {
    if let Some((address, port)) = entry.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        return (address, Some(port));
    }
    match entry.split_once(':') {
        Some((host, port)) if !port.contains(':') => (host, Some(port)),
        _ => (entry, None),
    }
}

/// `example.com` covers that name and those under it; `.example.com` and `*.example.com` only the latter.
fn covers_domain(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.").or(pattern.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == pattern || (!pattern.is_empty() && host.ends_with(&format!(".{pattern}"))),
    }
}

impl Proxy {
    fn parse(text: &str) -> Option<Self> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{text}")).ok()?;
        let (protocol, default_port) = match url.scheme() {
            "http" => (ProxyProtocol::Http, 80),
            "https" => (ProxyProtocol::Https, 443),
            // With either, the proxy resolves the server's name.
            "socks5" | "socks5h" => (ProxyProtocol::Socks5, 1080),
            _ => return None,
        };
        let address = format!("{}:{}", url.host_str()?, url.port().unwrap_or(default_port));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some((decode(user), decode(password.unwrap_or_default()))),
        };
        Some(Self { protocol, address, login })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (no_proxy, server, is_exempt) in [
            ("", "localhost", true),
            ("", "127.9.9.9", true),
            ("", "[::1]", true),
            ("", "api.example.com.", false),
            ("other, *", "10.0.0.1", true),
            ("10.0.0.0/8", "10.2.3.4", true),
            ("10.0.0.0/8", "11.2.3.4", false),
            ("fd00::/8", "[fd12::1]", true),
            ("fd12:0::1", "[fd12::1]", true),
            ("[fd12::1]:6443", "[fd12::1]:6443", true),
            ("10.0.0.1:443", "10.0.0.1", true),
            ("10.0.0.1:443", "10.0.0.1:6443", false),
            (".0.0.1", "10.0.0.1", false),
            ("Example.com", "example.com", true),
            ("example.com", "api.EXAMPLE.com", true),
            ("example.com", "badexample.com", false),
            (".example.com", "example.com", false),
            ("*.example.com:6443", "api.example.com:6443", true),
            ("10.0.0.0/99,:,[,example.com", "example.com", true),
        ] {
            let variables = ProxyVariables { no_proxy: no_proxy.into(), ..Default::default() };
            let url = format!("https://{server}").parse().unwrap();
            assert_eq!(variables.exempts(&url), is_exempt, "{no_proxy} {server}");
        }
    }

    #[test]
    fn a_proxy_has_a_default_scheme_and_port_and_its_login_is_decoded() {
        let address = |url| Proxy::parse(url).map(|proxy| proxy.address);
        assert_eq!(address("proxy.test:3128").unwrap(), "proxy.test:3128");
        assert_eq!(address("https://proxy.test/").unwrap(), "proxy.test:443");
        assert_eq!(address("socks5h://[fd00::1]").unwrap(), "[fd00::1]:1080");
        assert_eq!(address("socks4://proxy.test"), None);
        let login = Proxy::parse("corp%5Cme:p%40ss@proxy.test").unwrap().login;
        assert_eq!(login, Some((r"corp\me".into(), "p@ss".into())));
    }
}
