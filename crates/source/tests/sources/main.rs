//! Fetches from servers on loopback: small ones made here, and the real `docker-registry`.
#![cfg(test)]

mod archives;
mod cache;
mod config_maps;
mod credentials;
mod environment;
mod indexes;
mod links;
mod logins;
mod memory;
mod rate_limits;
mod referrers;
mod registries;
mod signatures;
mod support;
mod urls;
mod versions;
