//! Tests that would disturb others. `cargo xtask test` gives each a fresh cluster, which has the
//! operator's image.

mod api_service;
mod itself;
mod leader;
mod memory;
mod pod;
mod providers;
mod released;
mod self_healing;
mod upstream;
