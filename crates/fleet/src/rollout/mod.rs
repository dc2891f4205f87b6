//! The planner of an InstallationSet: which clusters' Installations to make, change or let go now.
//!
//! All that a rollout remembers is on the Installations: their specs say who has been changed, and
//! their [annotations](annotations) say the rest.

pub mod annotations;
mod combinations;
mod deadlock;
mod departure;
mod labels;
mod report;
mod seat;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use stanchion_api::{Fault, InstallationSetSpec, InstallationSetStatus, Reason};
use stanchion_model::Object;

use self::seat::{Seat, Standing};
pub use self::{
    combinations::{OverrideCombination, override_combinations},
    deadlock::awaited_dependencies,
    labels::selector,
    template::cluster_of,
};

pub use self::annotations as note; // COMPAT
pub use self::{ClusterSecret as Candidate, RolloutAction as Move, RolloutInput as Fleet}; // COMPAT
pub use self::{awaited_dependencies as awaited, override_combinations as blends}; // COMPAT

pub struct RolloutInput<'a> {
    pub set: &'a Object,
    pub spec: &'a InstallationSetSpec,
    pub secrets: &'a [ClusterSecret],
    /// The Installations that carry the set's label.
    pub members: &'a [Object],
    /// The Installations that [`awaited`] names. They only go into the status.
    pub leaders: &'a [Object],
}

impl RolloutInput<'_> {
    fn is_suspended(&self) -> bool {
        self.spec.template["suspend"] == true
    }
}

/// A Secret that the set selects.
pub struct ClusterSecret {
    /// Its name and labels.
    pub secret: Object,
    /// Cluster API gives a cluster's labels to its certificates and boot data too.
    pub holds_kubeconfig: bool,
}

#[derive(Debug, PartialEq)]
pub enum RolloutAction<'a> {
    Create(Object),
    Update {
        member: &'a Object,
        spec: Value,
    },
    /// With no value, the annotation is removed.
    Note {
        member: &'a Object,
        key: &'static str,
        value: Option<String>,
    },
    /// Delete it with `deletionPolicy: Orphan` and [`annotations::RELEASED`].
    Orphan(&'a Object),
}

#[derive(Debug)]
pub struct RolloutPlan<'a> {
    pub moves: Vec<RolloutAction<'a>>,
    /// When to plan again, if nothing happens before.
    pub wake: Option<Timestamp>,
    pub status: InstallationSetStatus,
}

/// Why a cluster's turn has not come.
enum Hold {
    Suspended,
    /// A selector that lost the canaries would otherwise send a change straight to the rest.
    Departure,
    /// The cluster that failed.
    Halted(String),
    /// The wave that is under way, from 0.
    Wave(usize),
    Soak(usize, Timestamp),
}

pub fn plan<'a>(input: &RolloutInput<'a>, now: Timestamp) -> Result<RolloutPlan<'a>, Fault> {
    let mut members = by_cluster(input)?;
    let rules = template::Rules::new(input.spec)?;
    let mut seats = Vec::new();
    for ClusterSecret { secret, holds_kubeconfig } in input.secrets {
        // A member whose kubeconfig is broken has a fault to report, and has not left.
        let member = members.remove(secret.name());
        if *holds_kubeconfig || member.is_some() {
            seats.push(Seat::new(input.set.name(), &rules, secret, member, now));
        }
    }
    seats.sort_by_key(|seat| (seat.wave, seat.urgency(), seat.cluster));

    let suspended = input.is_suspended();
    let absent = members.values().filter(|member| !member.is_terminating());
    let mut moves: Vec<_> = absent.filter_map(|it| follow_suspension(it, suspended)).collect();
    let mut departures = departure::plan(input, members, &rules.selection, now);
    moves.append(&mut departures.moves);

    let hold = match departures.held {
        _ if suspended => Some(Hold::Suspended),
        Some(_) => Some(Hold::Departure),
        None => hold(&seats, now),
    };
    let starting = match hold {
        Some(Hold::Wave(wave)) => starters(&seats, wave, rules.wave(wave).max_concurrent),
        _ => Vec::new(),
    };
    for (index, seat) in seats.iter().enumerate() {
        moves.extend(match starting.contains(&index) {
            true => Some(seat.start(input.set, &rules.selection)),
            false => seat.member.and_then(|member| follow_suspension(member, suspended)),
        });
        moves.extend(seat.notes(&rules.selection));
    }
    let soaked = if let Some(Hold::Soak(_, end)) = hold { Some(end) } else { None };
    let wake = departures.listed.iter().filter_map(|each| each.leaves_at).chain(soaked).min();
    let status = report::status(input, &seats, hold.as_ref(), &starting, departures, now);
    Ok(RolloutPlan { moves, wake, status })
}

/// `suspend` is a brake, so it reaches every cluster at once and brings no other change.
fn follow_suspension(member: &Object, suspend: bool) -> Option<RolloutAction<'_>> {
    let differs = (member["spec"]["suspend"] == true) != suspend;
    let mut spec = member["spec"].as_object().filter(|_| differs)?.clone();
    spec.insert("suspend".into(), suspend.into());
    Some(RolloutAction::Update { member, spec: spec.into() })
}

fn by_cluster<'a>(input: &RolloutInput<'a>) -> Result<BTreeMap<&'a str, &'a Object>, Fault> {
    let mut members = BTreeMap::new();
    for member in input.members {
        let cluster = cluster_of(input.set.name(), member);
        let stranger = || {
            Reason::OwnershipConflict.persistent(format!(
                "{} has this set's label, but is not one of its own; remove the label",
                member.id()
            ))
        };
        members.insert(cluster.ok_or_else(stranger)?, member);
    }
    Ok(members)
}

/// `None` once every wave has passed. `seats` are in the order of their waves.
fn hold(seats: &[Seat], now: Timestamp) -> Option<Hold> {
    if let Some(failed) = seats.iter().find(|seat| seat.standing == Standing::Failed) {
        return Some(Hold::Halted(failed.cluster.to_owned()));
    }
    seats.chunk_by(|a, b| a.wave == b.wave).find_map(|wave| {
        let number = wave.first()?.wave;
        let ends: Option<Vec<_>> = wave.iter().map(Seat::soaked_at).collect();
        match ends {
            None => Some(Hold::Wave(number)),
            Some(ends) => {
                ends.into_iter().max().filter(|end| *end > now).map(|end| Hold::Soak(number, end))
            }
        }
    })
}

/// The indices of the seats whose turn it is.
fn starters(seats: &[Seat], wave: usize, limit: Option<i32>) -> Vec<usize> {
    let with = |standing| {
        (0..seats.len()).filter(move |&i| seats[i].wave == wave && seats[i].standing == standing)
    };
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    with(Standing::Behind).take(limit.saturating_sub(with(Standing::Changing).count())).collect()
}
