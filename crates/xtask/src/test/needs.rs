//! Decides from the reason in `#[ignore = "needs A, B"]` whether a test can run here.
//!
//! | Need | Met if |
//! |---|---|
//! | `a cluster` | A lab cluster can start |
//! | `a node` | That cluster can run pods |
//! | `Kubernetes 1.MINOR` | The lab runs that version, or a newer one |
//! | `STANCHION_CHARTS`, `STANCHION_RELEASED_BIN` | The variable is set |
//! | `NAME VERSION... in STANCHION_CHARTS` | That folder has the chart at each version |
//! | A path that starts with `../` | The path exists, from the root of the checkout |
//! | One of `PROGRAMS`, such as `helm` | Always: the task installs it |

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::tools::pins::KubernetesVersion;

/// The programs that `cargo xtask test` puts on `PATH` before any test runs.
const PROGRAMS: [&str; 5] = ["cosign", "docker-registry", "helm", "kubectl", "kustomize"];

pub struct TestEnvironment {
    kubernetes: KubernetesVersion,
    cluster: bool,
    node: bool,
    charts: Option<PathBuf>,
    released_binary: bool,
}

impl TestEnvironment {
    pub fn detect(kubernetes: KubernetesVersion, cluster: bool, node: bool) -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        Self {
            kubernetes,
            cluster,
            node,
            charts: variable("STANCHION_CHARTS").map(PathBuf::from),
            released_binary: variable("STANCHION_RELEASED_BIN").is_some(),
        }
    }

    /// Why a test that is ignored for `reason` must be skipped, or `None` if it can run.
    pub fn skip_reason(&self, reason: &str) -> Result<Option<String>> {
        if reason.is_empty() {
            return Ok(Some("ignored, with no reason given".into()));
        }
        let Some(needs) = reason.strip_prefix("needs ") else { return Ok(Some(reason.into())) };
        let mut missing = Vec::new();
        for need in needs.split(", ") {
            if !self.meets(need)? {
                missing.push(need);
            }
        }
        if missing.is_empty() {
            return Ok(None);
        }
        Ok(Some(format!("needs {}", missing.join(", "))))
    }

    fn meets(&self, need: &str) -> Result<bool> {
        if let Some((name, versions)) =
            need.strip_suffix(" in STANCHION_CHARTS").and_then(|chart| chart.split_once(' '))
        {
            return Ok(versions.split(' ').all(|version| self.has_chart(name, version)));
        }
        // A version that the lab never runs is an unknown need.
        if let Some(Ok(minor)) = need.strip_prefix("Kubernetes 1.").map(str::parse::<u32>)
            && minor <= KubernetesVersion::Newest.minor()
        {
            return Ok(minor <= self.kubernetes.minor());
        }
        Ok(match need {
            "a cluster" => self.cluster,
            "a node" => self.node,
            "STANCHION_CHARTS" => self.charts.is_some(),
            "STANCHION_RELEASED_BIN" => self.released_binary,
            path if path.starts_with("../") => Path::new(path).exists(),
            program if PROGRAMS.contains(&program) => true,
            // Otherwise a typo would skip the test on every machine.
            _ => {
                bail!("unknown need `{need}`: crates/xtask/src/test/needs.rs lists the known ones")
            }
        })
    }

    fn has_chart(&self, name: &str, version: &str) -> bool {
        let Some(folder) = &self.charts else { return false };
        let files = [format!("{name}-{version}.tgz"), format!("{name}-v{version}.tgz")];
        files.iter().any(|file| folder.join(file).is_file())
    }
}

#[cfg(test)]
impl TestEnvironment {
    /// The oldest Kubernetes with no node, and nothing else.
    pub(super) fn example() -> Self {
        let kubernetes = KubernetesVersion::Oldest;
        Self { kubernetes, cluster: true, node: false, charts: None, released_binary: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skip_reason(reason: &str) -> Option<String> {
        TestEnvironment::example().skip_reason(reason).unwrap()
    }

    #[test]
    fn a_test_is_skipped_for_exactly_the_needs_that_are_not_met() {
        assert_eq!(skip_reason("needs a cluster, helm, ../xtask"), None);
        assert_eq!(
            skip_reason("needs a node, helm, STANCHION_RELEASED_BIN, ../absent").unwrap(),
            "needs a node, STANCHION_RELEASED_BIN, ../absent"
        );
        assert_eq!(skip_reason("needs STANCHION_CHARTS").unwrap(), "needs STANCHION_CHARTS");
    }

    #[test]
    fn a_test_that_is_ignored_for_another_reason_never_runs() {
        assert_eq!(skip_reason("writes a fixture").unwrap(), "writes a fixture");
        assert_eq!(skip_reason("").unwrap(), "ignored, with no reason given");
    }

    #[test]
    fn an_unknown_need_is_an_error() {
        let error = TestEnvironment::example().skip_reason("needs a node, a clutser").unwrap_err();
        assert!(error.to_string().starts_with("unknown need `a clutser`"), "{error}");
    }

    #[test]
    fn a_test_that_needs_a_newer_kubernetes_is_skipped() {
        assert_eq!(skip_reason("needs Kubernetes 1.30"), None);
        assert_eq!(
            skip_reason("needs a cluster, Kubernetes 1.31").unwrap(),
            "needs Kubernetes 1.31"
        );
        let kubernetes = KubernetesVersion::Newest;
        let newest = TestEnvironment { kubernetes, ..TestEnvironment::example() };
        assert!(newest.meets("Kubernetes 1.34").unwrap());
        for typo in ["Kubernetes 1.310", "Kubernetes 1.31.0", "Kubernetes 31"] {
            assert!(newest.meets(typo).is_err(), "{typo}");
        }
    }

    #[test]
    fn a_chart_must_be_there_at_every_version() {
        let folder = tempfile::tempdir().unwrap();
        for file in ["dex-1.0.0.tgz", "dex-v2.0.0.tgz"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let charts = Some(folder.path().into());
        let environment = TestEnvironment { charts, ..TestEnvironment::example() };
        assert!(environment.meets("dex 1.0.0 2.0.0 in STANCHION_CHARTS").unwrap());
        assert!(!environment.meets("dex 1.0.0 3.0.0 in STANCHION_CHARTS").unwrap());
        assert!(!TestEnvironment::example().meets("dex 1.0.0 in STANCHION_CHARTS").unwrap());
    }
}
