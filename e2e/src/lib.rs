//! The harness of the end-to-end tests, which drive the built `stanchion` against a real cluster.
//!
//! A [`Test`] has its own namespaces and its own operator process, so tests share one cluster and
//! run in parallel. Every call blocks, and panics with an explanation when it fails.
//!
//! ```no_run
//! use stanchion_e2e::*;
//!
//! let t = Test::new();
//! t.source("app", "1.0.0", &config_map("settings", "blue"));
//! let platform = t.install([inline("app", "1.0.0").with(json!({"timeout": "30s"}))]);
//! platform.await_ready();
//!
//! let settings = t.object("ConfigMap", "settings");
//! settings.edit(json!({"data": {"value": "red"}}));
//! settings.await_field("/data/value", "blue");
//! ```
//!
//! Mark each test with what it needs: `#[ignore = "needs a cluster"]`, or `"needs a node"` and a
//! call of [`lab::require_node`] if a pod must run. `cargo xtask test` runs the tests whose needs
//! are met, and counts the others as skipped.
//!
//! These words are replaced in all YAML, JSON, names and arguments that pass through a [`Test`]:
//!
//! | Word | Becomes |
//! |---|---|
//! | `$ID` | A name unique to the test. Put it in the name of every cluster-scoped object. |
//! | `$SYSTEM` | The operator's namespace, the default of [`Test::apply`] |
//! | `$APP` | The namespace for components, the default of [`Test::object`] |
//! | `$TENANT` | A second namespace that the operator watches; see [`Test::tenant`] |
//! | `$GROUP` | An API group for the test's CRDs |
//! | `$FILES` | The URL of [`Test::files`] |

pub mod api;
mod audit;
mod chart;
mod cluster;
pub mod differential;
mod files;
mod fixtures;
mod gateway;
mod installation;
pub mod lab;
mod object;
mod operator;
mod proxy;
mod registry;
mod relay;
mod replica;
mod report;
mod server;
mod spoke;
mod test;
mod wait;
mod webhook;
mod with;

pub use audit::{Audit, Request, Requests};
pub use cluster::Cluster;
pub use files::{Files, digest, gzip, tar_gz};
pub use fixtures::*;
pub use gateway::Gateway;
pub use installation::Installation;
pub use object::Object;
pub use operator::Operator;
pub use proxy::ForwardProxy;
pub use registry::Registry;
pub use relay::Relay;
pub use serde_json::{Value, json};
pub use spoke::{Spoke, kubeconfig};
pub use test::Test;
pub use wait::{assert_contains, eventually, eventually_within, stays};
pub use webhook::Webhook;
pub use with::With;
