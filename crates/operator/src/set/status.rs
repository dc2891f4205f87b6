//! Writes a set's status, and an Event for what is new in it.

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::conditions;
use stanchion_api::{Fault, InstallationSetStatus, Reason};
use stanchion_cluster::Cluster;
use stanchion_model::Object;

use crate::{
    controller,
    report::{self, Severity},
};

pub(super) async fn publish(
    hub: &Cluster,
    set: &Object,
    status: &InstallationSetStatus,
) -> Result<(), Fault> {
    let written = controller::publish(hub, set, status).await;
    written.map_err(|error| error.fault(Reason::InternalError, "writing the status"))?;

    let before = stored(set);
    let said = before.conditions.first().map(|ready| ready.reason);
    let ready = status.conditions.first();
    if let Some(news) = ready.filter(|it| it.reason.is_stalled() && said != Some(it.reason)) {
        report::event(hub, set, Severity::Warning, &news.reason.to_string(), &news.message).await;
    }
    for departure in status.departing.iter().filter(|each| !before.departing.contains(each)) {
        let Some(due) = departure.leaves_at else { continue };
        let message = format!(
            "Secret {} is gone or no longer matches; unless it is back by {due:.0}, its cluster is orphaned",
            departure.cluster
        );
        report::event(hub, set, Severity::Warning, "ClusterLeaving", &message).await;
    }
    Ok(())
}

/// What was said of the clusters stays, beside the fault.
pub(super) fn failed(set: &Object, fault: &Fault) -> InstallationSetStatus {
    let generation = set["metadata"]["generation"].as_i64().unwrap_or_default();
    InstallationSetStatus {
        observed_generation: generation,
        conditions: conditions(false, fault.reason, &fault.message, generation, Timestamp::now()),
        ..stored(set)
    }
}

fn stored(set: &Object) -> InstallationSetStatus {
    Deserialize::deserialize(&set["status"]).unwrap_or_default()
}
