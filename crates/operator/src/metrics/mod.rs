//! Prometheus metrics. A label is a name, a version or a word from a closed list, never a message.

mod installation;
mod step;
mod support;

use std::{
    fmt,
    sync::{Arc, Mutex, Weak},
};

use prometheus_client::{
    encoding::text,
    metrics::{
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use stanchion_api::state::FORMAT;
use stanchion_cluster::Traffic;
use stanchion_plan::InstallationKey;

use self::support::{Labels, lock};
pub(crate) use self::{installation::InstallationMetrics, step::StepMetric};

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The metrics last as long as the process, through all of its terms as the leader.
pub(crate) struct Metrics {
    traffic: Arc<Traffic>,
    leader: Gauge,
    hops: Family<Labels<1>, Histogram>,
    migration_steps: Family<Labels<2>, Histogram>,
    installations: Mutex<Vec<Weak<InstallationMetrics>>>,
}

/// Shows this process as the leader until it is dropped.
pub(crate) struct LeaderGuard(Gauge);

/// From a second to over an hour.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(1.0, 2.0, 13))
}

impl Metrics {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        Self {
            traffic,
            leader: Gauge::default(),
            hops: Family::new_with_constructor(duration_histogram),
            migration_steps: Family::new_with_constructor(duration_histogram),
            installations: Mutex::default(),
        }
    }

    pub fn lead(&self) -> LeaderGuard {
        self.leader.set(1);
        LeaderGuard(self.leader.clone())
    }

    /// An Installation has series for as long as this is held.
    pub fn for_installation(&self, key: &InstallationKey) -> Arc<InstallationMetrics> {
        let installation_metrics = Arc::new(InstallationMetrics::new(key));
        let mut installations = lock(&self.installations);
        installations.retain(|installation_metrics| installation_metrics.strong_count() > 0);
        installations.push(Arc::downgrade(&installation_metrics));
        installation_metrics
    }

    /// Each scrape has a registry of its own, so that no series outlives its subject.
    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("stanchion");
        let build = Family::<Labels<2>, Gauge>::default();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        build.get_or_create(&[("version", version), ("state_format", FORMAT.to_string())]).set(1);
        registry.register("build_info", "The operator's version and state format", build);
        registry.register("leader", "Whether this process is the one to act", self.leader.clone());
        registry.register(
            "hop_duration_seconds",
            "How long installs and upgrade hops took",
            self.hops.clone(),
        );
        registry.register(
            "migration_step_duration_seconds",
            "How long migration steps took",
            self.migration_steps.clone(),
        );
        let installations: Vec<_> =
            lock(&self.installations).iter().filter_map(Weak::upgrade).collect();
        installation::register(&installations, &mut registry);
        self.traffic.register(&mut registry);

        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

impl Drop for LeaderGuard {
    fn drop(&mut self) {
        self.0.set(0);
    }
}
