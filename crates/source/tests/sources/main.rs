//! Fetches from servers on loopback: small ones made here, and the real `docker-registry`.
#![cfg(test)]

mod archives;
mod cache;
mod config_maps;
mod credentials;
mod environment;
mod indexes;
mod memory;
mod registries;
mod signatures;
mod support;
mod urls;
