//! Metrics of requests and watches, over the hub and all of its spokes.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

use http::{Method, StatusCode};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use stanchion_model::GroupKind;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Traffic {
    requests: Family<Labels<3>, Counter>,
    times: Family<Labels<2>, Histogram>,
    watches: Mutex<Vec<Weak<WatchHeartbeat>>>,
}

/// Where one connection is counted.
#[derive(Clone)]
pub(crate) struct TrafficMeter {
    pub traffic: Arc<Traffic>,
    /// `hub` or `spoke`. A label for each spoke would multiply the series by the size of the fleet.
    pub role: &'static str,
}

/// When a watch was last known to be up to date. Its series ends with it.
pub(crate) struct WatchHeartbeat {
    labels: Labels<2>,
    last: Mutex<Instant>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Traffic {
    /// Adds the metrics as they now are.
    pub fn register(&self, registry: &mut Registry) {
        let staleness = Family::<Labels<2>, Gauge>::default();
        for watch in lock(&self.watches).iter().filter_map(Weak::upgrade) {
            let seconds = lock(&watch.last).elapsed().as_secs().try_into().unwrap_or(i64::MAX);
            let worst = staleness.get_or_create(&watch.labels);
            worst.set(worst.get().max(seconds));
        }
        registry.register("api_requests", "Requests to API servers", self.requests.clone());
        registry.register(
            "api_request_duration_seconds",
            "How long requests took, watches aside",
            self.times.clone(),
        );
        registry.register(
            "watch_staleness_seconds",
            "Time since the stalest watch of a kind was known to be up to date",
            staleness,
        );
    }
}

impl TrafficMeter {
    pub fn of_hub() -> Self {
        let traffic = Traffic {
            requests: Family::default(),
            times: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 3.0, 9))
            }),
            watches: Mutex::default(),
        };
        Self { traffic: Arc::new(traffic), role: "hub" }
    }

    /// `status` is `None` if no answer came.
    pub fn count(&self, method: &Method, status: Option<StatusCode>) {
        let code = status.map_or("none".to_owned(), |status| status.as_str().to_owned());
        let labels = [self.role_label(), ("method", method.to_string()), ("code", code)];
        self.traffic.requests.get_or_create(&labels).inc();
    }

    pub fn time(&self, method: &Method, time: Duration) {
        let labels = [self.role_label(), ("method", method.to_string())];
        self.traffic.times.get_or_create(&labels).observe(time.as_secs_f64());
    }

    pub fn watch(&self, kind: &GroupKind) -> Arc<WatchHeartbeat> {
        let labels = [self.role_label(), ("kind", kind.to_string())];
        let heartbeat = Arc::new(WatchHeartbeat { labels, last: Mutex::new(Instant::now()) });
        let mut watches = lock(&self.traffic.watches);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(&heartbeat));
        heartbeat
    }

    fn role_label(&self) -> (&'static str, String) {
        ("role", self.role.to_owned())
    }
}

impl WatchHeartbeat {
    pub fn beat(&self) {
        *lock(&self.last) = Instant::now();
    }
}
