//! Keeps requests away from reserved hosts, whether a URL names one or a name resolves to one.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use stanchion_model::reserved_host;
use url::{Host, Url};

const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is a link-local, metadata or otherwise reserved address")]
pub struct RefusedAddress(String);

/// Checks URLs, and is the resolver too: the addresses that it checks are the ones connected to,
/// so a name cannot change its answer in between.
#[derive(Clone, Copy)]
pub struct AddressGuard {
    pub(super) refuses: fn(&str) -> bool,
}

impl Default for AddressGuard {
    fn default() -> Self {
        Self { refuses: |host| reserved_host(host).is_some() }
    }
}

impl AddressGuard {
    pub async fn check(self, url: &Url) -> Result<(), RefusedAddress> {
        self.check_as_written(url)?;
        // A proxy resolves names itself. Ask here too, but briefly: such a network may have no DNS.
        if let Some(name) = url.domain()
            && PROXY_VARIABLES.iter().any(|variable| std::env::var_os(variable).is_some())
            && let Ok(Ok(found)) =
                tokio::time::timeout(Duration::from_secs(1), tokio::net::lookup_host((name, 0)))
                    .await
        {
            self.check_addresses(found.map(|address| address.ip()))?;
        }
        Ok(())
    }

    fn check_as_written(self, url: &Url) -> Result<(), RefusedAddress> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check_addresses([address.into()]),
            Some(Host::Ipv6(address)) => self.check_addresses([address.into()]),
            Some(Host::Domain(name)) => self.check_host(name),
            None => Ok(()),
        }
    }

    fn check_host(self, host: &str) -> Result<(), RefusedAddress> {
        if (self.refuses)(host) { Err(RefusedAddress(host.to_owned())) } else { Ok(()) }
    }

    fn check_addresses(
        self,
        addresses: impl IntoIterator<Item = IpAddr>,
    ) -> Result<(), RefusedAddress> {
        addresses.into_iter().try_for_each(|address| self.check_host(&address.to_string()))
    }
}

impl Resolve for AddressGuard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = *self;
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            guard.check_addresses(found.iter().map(SocketAddr::ip))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(host: &str) -> bool {
        AddressGuard::default()
            .check_as_written(&format!("http://{host}/").parse().unwrap())
            .is_err()
    }

    #[test]
    fn metadata_addresses_are_refused_in_every_spelling() {
        for host in [
            "169.254.169.254",
            "2852039166",
            "0xa9.0xfe.0xa9.0xfe",
            "[::ffff:169.254.169.254]",
            "[64:ff9b::a9fe:a9fe]",
            "[fe80::1]",
            "[fd00:ec2::254]",
            "100.100.100.200",
            "168.63.129.16",
            "0.0.0.0",
            "[::]",
            "Metadata.Google.Internal.",
        ] {
            assert!(is_refused(host), "{host}");
        }
    }

    #[test]
    fn one_guarded_answer_among_good_ones_refuses_the_name() {
        let answers = ["10.0.0.1", "169.254.1.1"].map(|text| text.parse().unwrap());
        assert_eq!(
            AddressGuard::default().check_addresses(answers),
            Err(RefusedAddress("169.254.1.1".into()))
        );
    }
}
