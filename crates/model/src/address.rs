//! The hosts that a URL from a user must not lead to, such as those at which a cloud hands out a
//! node's credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Metadata services outside the link-local range: Alibaba's, Azure's and Oracle's.
const METADATA_V4: [Ipv4Addr; 3] = [
    Ipv4Addr::new(100, 100, 100, 200),
    Ipv4Addr::new(168, 63, 129, 16),
    Ipv4Addr::new(192, 0, 0, 192),
];
const METADATA_NAMES: [&str; 2] = ["metadata.google.internal", "metadata.goog"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReservedHost {
    LinkLocal,
    Metadata,
    /// `0.0.0.0` or `::`, which Linux takes for this machine.
    Unspecified,
    /// Multicast, broadcast, and the rest of `0.0.0.0/8`.
    NotUnicast,
}

/// Why `host` is reserved; `None` for any other, including loopback and private addresses.
///
/// `host` is an IP address, or a host as the `url` crate normalises it. A name is not resolved.
pub fn reserved_host(host: &str) -> Option<ReservedHost> {
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => reserved_v4(address),
        Ok(IpAddr::V6(address)) => reserved_v6(address),
        Err(_) if METADATA_NAMES.contains(&host.trim_end_matches('.')) => {
            Some(ReservedHost::Metadata)
        }
        Err(_) => None,
    }
}

fn reserved_v4(address: Ipv4Addr) -> Option<ReservedHost> {
    if address.is_link_local() {
        Some(ReservedHost::LinkLocal)
    } else if METADATA_V4.contains(&address) {
        Some(ReservedHost::Metadata)
    } else if address.is_unspecified() {
        Some(ReservedHost::Unspecified)
    } else if address.octets()[0] == 0 || address.is_multicast() || address.is_broadcast() {
        Some(ReservedHost::NotUnicast)
    } else {
        None
    }
}

fn reserved_v6(address: Ipv6Addr) -> Option<ReservedHost> {
    match address.segments() {
        _ if address.is_loopback() => None,
        // An embedded IPv4 address: compatible, mapped, or through NAT64.
        [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            let [.., a, b, c, d] = address.octets();
            reserved_v4([a, b, c, d].into())
        }
        // Amazon's and Google's services.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Some(ReservedHost::Metadata),
        _ if address.is_unicast_link_local() => Some(ReservedHost::LinkLocal),
        _ if address.is_multicast() => Some(ReservedHost::NotUnicast),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{ReservedHost::*, *};

    #[test]
    fn each_reserved_host_is_known_for_what_it_is() {
        for (expected, hosts) in [
            (
                LinkLocal,
                &["169.254.169.254", "[fe80::1]", "::ffff:169.254.0.1", "[64:ff9b::a9fe:a9fe]"][..],
            ),
            (Metadata, &["100.100.100.200", "168.63.129.16", "[fd00:ec2::254]", "metadata.goog."]),
            (Unspecified, &["0.0.0.0", "[::]"]),
            (NotUnicast, &["0.1.2.3", "224.0.0.1", "255.255.255.255", "[ff02::1]"]),
        ] {
            for host in hosts {
                assert_eq!(reserved_host(host), Some(expected), "{host}");
            }
        }
    }

    #[test]
    fn loopback_private_and_named_hosts_are_not_reserved() {
        for host in
            ["127.0.0.1", "[::1]", "10.96.0.1", "192.168.1.1", "[fd12::1]", "localhost", "a.test"]
        {
            assert_eq!(reserved_host(host), None, "{host}");
        }
    }
}
