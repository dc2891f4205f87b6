//! What a Lease says, and what is written on it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stanchion_model::{Object, ObjectId};
use tokio::time::Instant;

pub(super) const API_VERSION: &str = "coordination.k8s.io/v1";
const NAME: &str = "stanchion";
/// Annotation: tells two processes of one identity apart.
pub(super) const PROCESS: &str = "stanchion.dev/process";

pub(super) fn id(namespace: &str) -> ObjectId {
    ObjectId::new(API_VERSION, "Lease", Some(namespace), NAME)
}

fn holder(lease: &Object) -> &str {
    lease.text("/spec/holderIdentity").unwrap_or_default()
}

pub(super) fn vacated(mut lease: Object) -> Object {
    lease.remove("/spec/holderIdentity");
    lease
}

/// One process's bid for the Lease.
pub(super) struct Claim {
    pub id: ObjectId,
    pub identity: String,
    pub process: String,
    pub duration: Duration,
}

impl Claim {
    pub fn is_on(&self, lease: &Object) -> bool {
        self.inherits(lease) && lease.annotation(PROCESS) == Some(&self.process)
    }

    /// Whether it is held in this one's name, as after the restart of a container.
    pub fn inherits(&self, lease: &Object) -> bool {
        holder(lease) == self.identity
    }

    /// The Lease with this claim on it. The times are for people: no process reads them.
    pub fn staked(&self, before: Option<&Object>, now: Timestamp) -> Object {
        let metadata = json!({"name": self.id.name, "namespace": self.id.namespace});
        let mut lease =
            before.cloned().unwrap_or_else(|| Object::new(API_VERSION, "Lease", metadata));
        let (now, is_renewal) = (Value::from(format!("{now:.6}")), self.is_on(&lease));
        let transitions = lease["spec"]["leaseTransitions"].as_i64().unwrap_or_default()
            + i64::from(before.is_some() && !self.inherits(&lease));
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.duration.as_secs(),
            "acquireTime": if is_renewal { &lease["spec"]["acquireTime"] } else { &now },
            "renewTime": now,
            "leaseTransitions": transitions.min(i32::MAX.into()),
        });
        lease.set_annotation(PROCESS, &self.process);
        lease.with("spec", spec)
    }
}

/// The last sign of life of a holder.
pub(super) struct Sighting {
    holder: String,
    spec: Value,
    since: Instant,
    duration: Duration,
    deleted: bool,
}

impl Sighting {
    /// What is known after one more look. `None` if nobody holds the Lease.
    pub fn after(earlier: Option<Self>, lease: Option<&Object>, now: Instant) -> Option<Self> {
        let Some(lease) = lease else {
            // Its holder does not know of the deletion, and may have renewed just before.
            return earlier.map(|earlier| match earlier.deleted {
                true => earlier,
                false => Self { since: now, deleted: true, ..earlier },
            });
        };
        let fresh = || {
            let seconds = lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default();
            Self {
                holder: holder(lease).to_owned(),
                spec: lease["spec"].clone(),
                since: now,
                duration: Duration::from_secs(seconds),
                deleted: false,
            }
        };
        let unchanged = earlier.filter(|earlier| earlier.spec == lease["spec"]);
        (!holder(lease).is_empty()).then(|| unchanged.unwrap_or_else(fresh))
    }

    pub fn holder(&self) -> &str {
        &self.holder
    }

    /// Whether the holder may still be writing.
    pub fn binds(&self, now: Instant) -> bool {
        now.duration_since(self.since) < self.duration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn claim(identity: &str, process: &str) -> Claim {
        let (identity, process) = (identity.to_owned(), process.to_owned());
        Claim { id: id("system"), identity, process, duration: MINUTE }
    }

    fn renewed_at(second: i64) -> Object {
        claim("a", "1").staked(None, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn a_holder_is_timed_from_when_its_renewal_was_seen_whatever_its_clock_says() {
        let start = Instant::now();
        let first = Sighting::after(None, Some(&renewed_at(0)), start);
        assert!(first.as_ref().unwrap().binds(start + MINUTE / 2));

        let same = Sighting::after(first, Some(&renewed_at(0)), start + MINUTE / 2);
        assert!(!same.as_ref().unwrap().binds(start + MINUTE));

        let renewed = Sighting::after(same, Some(&renewed_at(1)), start + MINUTE / 2);
        assert!(renewed.unwrap().binds(start + MINUTE));
    }

    #[test]
    fn a_vacated_lease_is_free_at_once_but_a_deleted_one_is_waited_out() {
        let start = Instant::now();
        let seen = || Sighting::after(None, Some(&renewed_at(0)), start);
        assert!(Sighting::after(seen(), Some(&vacated(renewed_at(0))), start).is_none());

        let gone = Sighting::after(seen(), None, start + MINUTE / 2);
        let still_gone = Sighting::after(gone, None, start + MINUTE).unwrap();
        assert!(still_gone.binds(start + MINUTE));
        assert!(!still_gone.binds(start + MINUTE * 3 / 2));
    }

    #[test]
    fn a_namesake_inherits_the_lease_and_the_first_process_can_tell() {
        let (first, second) = (claim("a", "1"), claim("a", "2"));
        let lease = renewed_at(0);
        assert!(second.inherits(&lease) && !second.is_on(&lease));
        assert!(!claim("b", "3").inherits(&lease));
        assert!(!first.is_on(&second.staked(Some(&lease), Timestamp::UNIX_EPOCH)));
    }
}
