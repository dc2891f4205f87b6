//! What a Lease says, and what is written on it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime};
use serde::Deserialize;
use serde_json::json;
use stanchion_model::{Object, ObjectId, values};
use tokio::time::Instant;

pub(super) const API_VERSION: &str = "coordination.k8s.io/v1";
const NAME: &str = "stanchion";
/// Annotation: tells two processes of one identity apart.
pub(super) const PROCESS: &str = "stanchion.dev/process";

pub(super) fn id(namespace: &str) -> ObjectId {
    ObjectId::new(API_VERSION, "Lease", Some(namespace), NAME)
}

fn spec_of(lease: &Object) -> LeaseSpec {
    LeaseSpec::deserialize(&lease["spec"]).unwrap_or_default()
}

fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().unwrap_or_default()
}

pub(super) fn released(mut lease: Object) -> Object {
    lease.remove("/spec/holderIdentity");
    lease
}

/// What one process writes on the Lease to hold it.
pub(super) struct LeaseLock {
    pub id: ObjectId,
    pub identity: String,
    pub process: String,
    pub duration: Duration,
}

impl LeaseLock {
    pub fn holds(&self, lease: &Object) -> bool {
        self.has_same_identity(lease) && lease.annotation(PROCESS) == Some(&self.process)
    }

    /// Whether the Lease is held under this process's identity, as after the restart of a container.
    pub fn has_same_identity(&self, lease: &Object) -> bool {
        holder(&spec_of(lease)) == self.identity
    }

    /// The Lease as held by this process. The times are for people: no process reads them.
    pub fn acquired(&self, before: Option<&Object>, now: Timestamp) -> Object {
        let metadata = json!({"name": self.id.name, "namespace": self.id.namespace});
        let mut lease =
            before.cloned().unwrap_or_else(|| Object::new(API_VERSION, "Lease", metadata));
        let old = spec_of(&lease);
        let changes_hands = before.is_some() && !self.has_same_identity(&lease);
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.duration.as_secs().try_into().unwrap_or(i32::MAX)),
            acquire_time: if self.holds(&lease) { old.acquire_time } else { Some(MicroTime(now)) },
            renew_time: Some(MicroTime(now)),
            lease_transitions: Some(
                old.lease_transitions.unwrap_or_default().saturating_add(changes_hands.into()),
            ),
            ..LeaseSpec::default()
        };
        lease.set_annotation(PROCESS, &self.process);
        // Merged, so that fields which this release does not know are kept.
        values::merge(lease.json_mut(), json!({"spec": spec}));
        lease
    }
}

/// The last renewal of the Lease that was seen, and when.
pub(super) struct ObservedLease {
    spec: LeaseSpec,
    since: Instant,
    deleted: bool,
}

impl ObservedLease {
    /// What is known after one more read. `None` if nobody holds the Lease.
    pub fn after(earlier: Option<Self>, lease: Option<&Object>, now: Instant) -> Option<Self> {
        let Some(lease) = lease else {
            // The holder does not know of the deletion, and may have renewed just before.
            let earlier = earlier?;
            return Some(if earlier.deleted {
                earlier
            } else {
                Self { since: now, deleted: true, ..earlier }
            });
        };
        let spec = spec_of(lease);
        if holder(&spec).is_empty() {
            return None;
        }
        match earlier {
            Some(earlier) if earlier.spec == spec => Some(earlier),
            _ => Some(Self { spec, since: now, deleted: false }),
        }
    }

    pub fn holder(&self) -> &str {
        holder(&self.spec)
    }

    /// Whether the holder may still be writing.
    pub fn is_unexpired(&self, now: Instant) -> bool {
        let seconds = self.spec.lease_duration_seconds.unwrap_or_default();
        now.duration_since(self.since) < Duration::from_secs(seconds.try_into().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn lock(identity: &str, process: &str) -> LeaseLock {
        let (identity, process) = (identity.to_owned(), process.to_owned());
        LeaseLock { id: id("system"), identity, process, duration: MINUTE }
    }

    fn renewed_at(second: i64) -> Object {
        lock("a", "1").acquired(None, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn a_holder_is_timed_from_when_its_renewal_was_seen_whatever_its_clock_says() {
        let start = Instant::now();
        let first = ObservedLease::after(None, Some(&renewed_at(0)), start);
        assert!(first.as_ref().unwrap().is_unexpired(start + MINUTE / 2));

        let same = ObservedLease::after(first, Some(&renewed_at(0)), start + MINUTE / 2);
        assert!(!same.as_ref().unwrap().is_unexpired(start + MINUTE));

        let renewed = ObservedLease::after(same, Some(&renewed_at(1)), start + MINUTE / 2);
        assert!(renewed.unwrap().is_unexpired(start + MINUTE));
    }

    #[test]
    fn a_vacated_lease_is_free_at_once_but_a_deleted_one_is_waited_out() {
        let start = Instant::now();
        let seen = || ObservedLease::after(None, Some(&renewed_at(0)), start);
        assert!(ObservedLease::after(seen(), Some(&released(renewed_at(0))), start).is_none());

        let gone = ObservedLease::after(seen(), None, start + MINUTE / 2);
        let still_gone = ObservedLease::after(gone, None, start + MINUTE).unwrap();
        assert!(still_gone.is_unexpired(start + MINUTE));
        assert!(!still_gone.is_unexpired(start + MINUTE * 3 / 2));
    }

    #[test]
    fn a_renewal_keeps_the_time_of_acquisition_and_unknown_fields() {
        let mut lease = renewed_at(0);
        lease.json_mut()["spec"]["future"] = "kept".into();
        let renewed = lock("a", "1").acquired(Some(&lease), Timestamp::from_second(1).unwrap());
        assert_eq!(renewed["spec"]["future"], "kept");
        assert_eq!(renewed["spec"]["acquireTime"], "1970-01-01T00:00:00.000000Z");
        assert_eq!(renewed["spec"]["renewTime"], "1970-01-01T00:00:01.000000Z");
    }

    #[test]
    fn a_namesake_inherits_the_lease_and_the_first_process_can_tell() {
        let (first, second) = (lock("a", "1"), lock("a", "2"));
        let lease = renewed_at(0);
        assert!(second.has_same_identity(&lease) && !second.holds(&lease));
        assert!(!lock("b", "3").has_same_identity(&lease));
        assert!(!first.holds(&second.acquired(Some(&lease), Timestamp::UNIX_EPOCH)));
    }
}
