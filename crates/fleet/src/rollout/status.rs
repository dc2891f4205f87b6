//! An InstallationSet's status.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stanchion_api::{Departure, InstallationSetStatus, Laggard, Reason, VersionCount};
use stanchion_model::{abridge, enumerate};

use super::{
    Hold, RolloutInput, deadlock,
    departure::Departures,
    seat::{Seat, Standing},
};
use stanchion_api::conditions;

/// The most clusters in one list.
const LISTED: usize = 50;
const MESSAGE_BYTES: usize = 500;

/// `starting` are the indices of the seats that are being changed by this very plan.
pub(super) fn status(
    input: &RolloutInput,
    seats: &[Seat],
    hold: Option<&Hold>,
    starting: &[usize],
    departures: Departures,
    now: Timestamp,
) -> InstallationSetStatus {
    let mut lagging: Vec<_> = (seats.iter().enumerate())
        .filter_map(|(i, seat)| Some((seat.standing, laggard(seat, hold, starting.contains(&i))?)))
        .collect();
    // The one to name is the cause, not one that waits for it.
    lagging.sort_by_key(|(standing, laggard)| match standing {
        Standing::Failed => 0,
        Standing::Away(_) => 3,
        _ if laggard.reason == Reason::AwaitingWave => 2,
        _ => 1,
    });
    let is_stuck = matches!(hold, Some(Hold::Wave(_))) && starting.is_empty();
    let cycle = || Some((Reason::DependencyCycle, deadlock::explain(seats, input.leaders)?));
    let (reason, message) = (departures.held.map(|why| (Reason::DepartureHeld, why)))
        .or_else(|| is_stuck.then(cycle)?)
        .or_else(|| Some(holdup(&lagging.first()?.1, hold)))
        .unwrap_or_else(|| (Reason::Ready, all_is_well(seats, &departures.listed)));
    let ready = lagging.is_empty() && reason == Reason::Ready;
    let generation = input.set["metadata"]["generation"].as_i64().unwrap_or_default();
    InstallationSetStatus {
        observed_generation: generation,
        conditions: conditions(ready, reason, &message, generation, now),
        ready: format!("{}/{}", seats.len() - lagging.len(), seats.len()),
        versions: versions(seats),
        lagging: lagging.into_iter().map(|(_, laggard)| laggard).take(LISTED).collect(),
        departing: departures.listed.into_iter().take(LISTED).collect(),
    }
}

fn all_is_well(seats: &[Seat], departing: &[Departure]) -> String {
    let state = match seats {
        [] => "clusterSelector matches no kubeconfig Secret",
        _ => "every cluster is ready",
    };
    match departing {
        [] => state.to_owned(),
        _ => format!("{state}; leaving: {}", enumerate(departing.iter().map(|it| &it.cluster))),
    }
}

fn holdup(first: &Laggard, hold: Option<&Hold>) -> (Reason, String) {
    match hold {
        Some(Hold::Suspended) => (Reason::Suspended, waiting(hold)),
        Some(Hold::Halted(_)) => (
            Reason::RolloutHalted,
            format!(
                "no further cluster is changed until Installation {} is mended or asked for something else. {}: {}",
                first.installation, first.reason, first.message
            ),
        ),
        _ => (first.reason, format!("{}: {}", first.cluster, first.message)),
    }
}

fn laggard(seat: &Seat, hold: Option<&Hold>, starts: bool) -> Option<Laggard> {
    let (reason, message) = match (seat.standing, seat.readiness()) {
        (Standing::Ready(_), _) => return None,
        (Standing::Behind, _) if !starts => (Reason::AwaitingWave, waiting(hold)),
        (Standing::Behind, _) | (_, None) => {
            (Reason::Progressing, "its Installation is being changed".to_owned())
        }
        (_, Some(ready)) => (ready.reason, abridge(&ready.message, MESSAGE_BYTES)),
    };
    Some(Laggard {
        cluster: seat.cluster.to_owned(),
        installation: seat.name.clone(),
        wave: i64::try_from(seat.wave + 1).unwrap_or_default(),
        reason,
        message,
    })
}

fn waiting(hold: Option<&Hold>) -> String {
    match hold {
        Some(Hold::Suspended) => "suspended; set template.suspend: false to resume".to_owned(),
        Some(Hold::Departure) => "the rollout waits while a departure is held".to_owned(),
        Some(Hold::Halted(cluster)) => format!("the rollout is halted, since {cluster} failed"),
        Some(Hold::Soak(wave, end)) => format!("wave {} soaks until {end:.0}", wave + 1),
        Some(Hold::Wave(wave)) => format!("waiting for clusters of wave {}", wave + 1),
        None => String::new(),
    }
}

fn versions(seats: &[Seat]) -> Vec<VersionCount> {
    let mut counts = BTreeMap::new();
    for component in seats.iter().flat_map(|seat| &seat.status.components) {
        if let Some(version) = &component.version {
            *counts.entry((&component.name, version)).or_default() += 1;
        }
    }
    let count = |((component, version), clusters): ((&String, &_), _)| VersionCount {
        component: component.clone(),
        version: Clone::clone(version),
        clusters,
    };
    counts.into_iter().map(count).collect()
}
