//! Writes a set's status, and an Event for what is new in it.

use stanchion_api::{Fault, InstallationSetStatus, Reason};
use stanchion_cluster::Cluster;
use stanchion_model::Object;
use stanchion_runtime::{EventSink, events::EventType, resolve::generation};

use crate::status;

pub(super) async fn publish(
    hub: &Cluster,
    events: &dyn EventSink,
    set: &Object,
    mut status: InstallationSetStatus,
) -> Result<(), Fault> {
    let written = status::write(hub, set, &mut status).await;
    written.map_err(|error| error.fault(Reason::InternalError, "writing the status"))?;

    let before = stored(set);
    let reason_before = before.conditions.first().map(|ready| ready.reason);
    if let Some(ready) = status.conditions.first()
        && ready.reason.is_stalled()
        && reason_before != Some(ready.reason)
    {
        events.publish(set, EventType::Warning, &ready.reason.to_string(), &ready.message);
    }
    for departure in status.departing.iter().filter(|each| !before.departing.contains(each)) {
        let Some(due) = departure.leaves_at else { continue };
        let message = format!(
            "Secret {} is gone or no longer matches; unless it is back by {due:.0}, its cluster is orphaned",
            departure.cluster
        );
        events.publish(set, EventType::Warning, "ClusterLeaving", &message);
    }
    Ok(())
}

/// Changes only the conditions, so that the state of each cluster still shows.
pub(super) fn failed(set: &Object, fault: &Fault) -> InstallationSetStatus {
    InstallationSetStatus {
        observed_generation: generation(set),
        conditions: status::failed_conditions(set, fault),
        ..stored(set)
    }
}

fn stored(set: &Object) -> InstallationSetStatus {
    status::stored(set).unwrap_or_default()
}
