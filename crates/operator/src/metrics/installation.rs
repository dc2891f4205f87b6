//! The series of each Installation and its components. They follow its status.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use stanchion_api::{ComponentHealth, InstallationStatus, Phase, Reason};
use stanchion_model::Version;
use stanchion_plan::InstallationKey;

use super::support::{Labels, lock};

pub(crate) struct InstallationMetrics {
    /// `NAMESPACE/NAME`, as Prometheus gives the label `namespace` to that of the pod.
    installation: String,
    series: Mutex<InstallationSeries>,
}

#[derive(Default)]
struct InstallationSeries {
    status: Option<InstallationStatus>,
    /// By component.
    repairs: HashMap<String, u64>,
}

impl InstallationMetrics {
    pub(super) fn new(key: &InstallationKey) -> Self {
        Self { installation: key.to_string(), series: Mutex::default() }
    }

    pub fn set_status(&self, status: &InstallationStatus) {
        let mut series = lock(&self.series);
        series.repairs.retain(|name, _| status.components.iter().any(|shown| shown.name == *name));
        series.status = Some(status.clone());
    }

    pub(super) fn record_repairs(&self, component: &str, objects: u64) {
        *lock(&self.series).repairs.entry(component.to_owned()).or_default() += objects;
    }
}

pub(super) fn register(installations: &[Arc<InstallationMetrics>], registry: &mut Registry) {
    let [whole_ready, stalled] = [(); 2].map(|()| Family::<Labels<1>, Gauge>::default());
    let [ready, healthy, drifted] = [(); 3].map(|()| Family::<Labels<2>, Gauge>::default());
    let info = Family::<Labels<6>, Gauge>::default();
    let repairs = Family::<Labels<2>, Counter>::default();
    let text = |version: &Option<Version>| version.iter().map(Version::to_string).collect();

    for installation_metrics in installations {
        let series = lock(&installation_metrics.series);
        let Some(status) = &series.status else { continue };
        let installation = || ("installation", installation_metrics.installation.clone());
        let is = |type_| {
            let mut conditions = status.conditions.iter();
            conditions.any(|condition| condition.type_ == type_ && condition.status == "True")
        };
        whole_ready.get_or_create(&[installation()]).set(is("Ready").into());
        stalled.get_or_create(&[installation()]).set(is("Stalled").into());

        for component in &status.components {
            let name = || ("component", component.name.clone());
            let labels = [installation(), name()];
            let drifts = matches!(component.reason, Reason::DriftDetected | Reason::DriftContested);
            let repaired = series.repairs.get(&component.name).copied().unwrap_or_default();
            ready.get_or_create(&labels).set((component.phase == Phase::Ready).into());
            let is_healthy = component.health == ComponentHealth::Healthy;
            healthy.get_or_create(&labels).set(is_healthy.into());
            drifted.get_or_create(&labels).set(drifts.into());
            repairs.get_or_create(&labels).inc_by(repaired);
            let kinds = [
                installation(),
                name(),
                ("version", text(&component.version)),
                ("target_version", text(&component.target_version)),
                ("phase", format!("{:?}", component.phase)),
                ("reason", component.reason.to_string()),
            ];
            info.get_or_create(&kinds).set(1);
        }
    }
    registry.register("installation_ready", "Whether an Installation is Ready", whole_ready);
    registry.register("installation_stalled", "Whether an Installation is Stalled", stalled);
    registry.register("component_info", "A component's versions, phase and reason", info);
    registry.register("component_ready", "Whether a component's phase is Ready", ready);
    registry.register("component_healthy", "Whether what runs is seen to be healthy", healthy);
    registry.register("component_drifted", "Whether drift is left or keeps returning", drifted);
    registry.register("drift_repairs", "Objects repaired", repairs);
}
