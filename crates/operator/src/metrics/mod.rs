//! Prometheus metrics. A label is a name, a version or a word from a closed list, never a message.

mod installation;
mod milestone;

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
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

pub(crate) use self::{installation::Tally, milestone::Milestone};

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

/// They last as long as the process, through all of its terms.
pub(crate) struct Metrics {
    traffic: Arc<Traffic>,
    leader: Gauge,
    hops: Family<Labels<1>, Histogram>,
    migration_steps: Family<Labels<2>, Histogram>,
    tallies: Mutex<Vec<Weak<Tally>>>,
}

/// Shows this process as the leader until it is dropped.
pub(crate) struct Leading(Gauge);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From a second to over an hour.
fn slow_work() -> Histogram {
    Histogram::new(exponential_buckets(1.0, 2.0, 13))
}

impl Metrics {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        Self {
            traffic,
            leader: Gauge::default(),
            hops: Family::new_with_constructor(slow_work),
            migration_steps: Family::new_with_constructor(slow_work),
            tallies: Mutex::default(),
        }
    }

    pub fn lead(&self) -> Leading {
        self.leader.set(1);
        Leading(self.leader.clone())
    }

    /// An Installation has series for as long as this is held.
    pub fn tally(&self, key: &InstallationKey) -> Arc<Tally> {
        let tally = Arc::new(Tally::new(key));
        let mut tallies = lock(&self.tallies);
        tallies.retain(|tally| tally.strong_count() > 0);
        tallies.push(Arc::downgrade(&tally));
        tally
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
        let tallies: Vec<_> = lock(&self.tallies).iter().filter_map(Weak::upgrade).collect();
        installation::register(&tallies, &mut registry);
        self.traffic.register(&mut registry);

        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

impl Drop for Leading {
    fn drop(&mut self) {
        self.0.set(0);
    }
}
