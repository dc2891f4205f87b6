//! Builds an InstallationSet's status.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stanchion_api::{
    DepartingCluster, InstallationSetStatus, LaggingCluster, Reason, VersionCount, conditions,
};
use stanchion_model::{abridge, enumerate};

use super::{
    cluster::{ClusterRollout, ClusterRolloutState},
    deadlock,
    departure::DeparturePlan,
    input::RolloutInput,
    state::RolloutState,
};

/// The most clusters in one list of the status.
const MAX_LISTED: usize = 50;
const MESSAGE_BYTES: usize = 500;

/// `starting` names the clusters that this plan gives a new spec.
pub(super) fn build(
    input: &RolloutInput,
    clusters: &[ClusterRollout],
    state: &RolloutState,
    starting: &[&str],
    departures: DeparturePlan,
    now: Timestamp,
) -> InstallationSetStatus {
    let lagging = lagging_clusters(clusters, state, starting);
    let is_waiting = matches!(state, RolloutState::WaveInProgress { .. }) && starting.is_empty();
    let (reason, message) = if let Some(message) = departures.held {
        (Reason::DepartureHeld, message)
    } else if is_waiting && let Some(message) = deadlock::explain(clusters, input.dependencies) {
        (Reason::DependencyCycle, message)
    } else if let Some(first) = lagging.first() {
        not_ready_reason(first, state)
    } else {
        (Reason::Ready, ready_message(clusters, &departures.departing))
    };
    let ready = lagging.is_empty() && reason == Reason::Ready;
    let generation = input.set["metadata"]["generation"].as_i64().unwrap_or_default();
    InstallationSetStatus {
        observed_generation: generation,
        conditions: conditions(ready, reason, &message, generation, now),
        ready: format!("{}/{}", clusters.len() - lagging.len(), clusters.len()),
        versions: count_versions(clusters),
        lagging: lagging.into_iter().take(MAX_LISTED).collect(),
        departing: departures.departing.into_iter().take(MAX_LISTED).collect(),
    }
}

/// The clusters that are not ready. The set's condition names the first, so a cluster that causes
/// a wait comes before those that wait for it.
fn lagging_clusters(
    clusters: &[ClusterRollout],
    state: &RolloutState,
    starting: &[&str],
) -> Vec<LaggingCluster> {
    let (mut failed, mut progressing) = (Vec::new(), Vec::new());
    let (mut waiting, mut unreachable) = (Vec::new(), Vec::new());
    for cluster in clusters {
        let entry = |(reason, message)| LaggingCluster {
            cluster: cluster.name.to_owned(),
            installation: cluster.member_name.clone(),
            wave: i64::try_from(cluster.wave + 1).unwrap_or_default(),
            reason,
            message,
        };
        let changing = || (Reason::Progressing, "its Installation is being changed".to_owned());
        let reported = || match cluster.ready_condition() {
            Some(ready) => (ready.reason, abridge(&ready.message, MESSAGE_BYTES)),
            None => changing(),
        };
        match cluster.state {
            ClusterRolloutState::Ready { .. } => {}
            ClusterRolloutState::Failed => failed.push(entry(reported())),
            ClusterRolloutState::Progressing => progressing.push(entry(reported())),
            ClusterRolloutState::Outdated if starting.contains(&cluster.name) => {
                progressing.push(entry(changing()));
            }
            ClusterRolloutState::Outdated => {
                waiting.push(entry((Reason::AwaitingWave, waiting_message(state))));
            }
            ClusterRolloutState::UnreachableAfterSoak { .. } => unreachable.push(entry(reported())),
        }
    }
    [failed, progressing, waiting, unreachable].into_iter().flatten().collect()
}

fn ready_message(clusters: &[ClusterRollout], departing: &[DepartingCluster]) -> String {
    let summary = match clusters {
        [] => "clusterSelector matches no kubeconfig Secret",
        _ => "every cluster is ready",
    };
    match departing {
        [] => summary.to_owned(),
        _ => format!("{summary}; leaving: {}", enumerate(departing.iter().map(|it| &it.cluster))),
    }
}

fn not_ready_reason(first: &LaggingCluster, state: &RolloutState) -> (Reason, String) {
    match state {
        RolloutState::Suspended => (Reason::Suspended, waiting_message(state)),
        RolloutState::Halted { .. } => (
            Reason::RolloutHalted,
            format!(
                "no further cluster is changed until Installation {} is fixed or asked for something else. {}: {}",
                first.installation, first.reason, first.message
            ),
        ),
        _ => (first.reason, format!("{}: {}", first.cluster, first.message)),
    }
}

/// Why an outdated cluster does not start.
fn waiting_message(state: &RolloutState) -> String {
    match state {
        RolloutState::Suspended => "suspended; set template.suspend: false to resume".to_owned(),
        RolloutState::DepartureHeld => "the rollout waits while a departure is held".to_owned(),
        RolloutState::Halted { cluster } => {
            format!("the rollout is halted, since {cluster} failed")
        }
        RolloutState::WaveInProgress { wave } => {
            format!("waiting for clusters of wave {}", wave + 1)
        }
        RolloutState::Soaking { wave, until } => {
            format!("wave {} soaks until {until:.0}", wave + 1)
        }
        RolloutState::Complete => String::new(),
    }
}

fn count_versions(clusters: &[ClusterRollout]) -> Vec<VersionCount> {
    let mut counts = BTreeMap::new();
    for component in clusters.iter().flat_map(|cluster| &cluster.status.components) {
        if let Some(version) = &component.version {
            *counts.entry((&component.name, version)).or_default() += 1;
        }
    }
    let entries = counts.into_iter().map(|((component, version), clusters)| VersionCount {
        component: component.clone(),
        version: version.clone(),
        clusters,
    });
    entries.collect()
}
