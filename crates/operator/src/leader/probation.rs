//! A pod of a new revision is not ready until it has led for a while.
//!
//! As a standby it would be ready without having run the engine. The Deployment would then end the
//! old pod, and if the new one crashed as the leader, nobody would be left to roll it back. So the
//! new pod asks for the Lease, and the old one steps aside and stands by. Each pod may ask once:
//! every change of leader starts the rollback's timeout again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stanchion_model::Object;

use super::lease::PROCESS;

/// How long a pod must lead, with an engine that responds.
pub(super) const PROBATION: Duration = Duration::from_secs(20);
/// How long a free Lease is left to a pod with a better right to it.
const HEAD_START: Duration = Duration::from_secs(10);
const ANNOTATION: &str = "stanchion.dev/probation";
/// A rollout has pods of two revisions.
const REVISIONS_KEPT: usize = 2;
const PODS_KEPT: usize = 16;

/// What the Lease says about probation. Lists have their latest entry first.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Probation {
    /// The holder's process. A release from before probation renews the Lease without changing this.
    process: String,
    holder_is_on_probation: bool,
    /// The pod that has asked the holder to step aside.
    pub asking: Option<String>,
    /// Revisions whose pods need no probation.
    passed: Vec<String>,
    /// Pods that have led on probation, or asked to, and have not passed.
    tried: Vec<String>,
}

/// Who has the Lease, as a process that does not lead sees it.
#[derive(Clone, Copy, Debug)]
pub(super) enum LeaseHolder {
    ThisProcess,
    /// This pod, before its container restarted.
    EarlierProcess,
    Other,
    Nobody {
        since: Duration,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum LeaseAction {
    Take,
    Ask,
    Release,
    Wait,
}

impl Probation {
    /// `None` if the last holder knows nothing of probation, and so would never step aside.
    pub fn on(lease: &Object) -> Option<Self> {
        let probation: Self = serde_json::from_str(lease.annotation(ANNOTATION)?).ok()?;
        (lease.annotation(PROCESS) == Some(&probation.process)).then_some(probation)
    }

    pub fn write_to(mut self, lease: &mut Object) {
        self.process = lease.annotation(PROCESS).unwrap_or_default().to_owned();
        lease.set_annotation(ANNOTATION, &serde_json::json!(self).to_string());
    }

    pub fn has_passed(&self, revision: &str) -> bool {
        self.passed.iter().any(|passed| passed == revision)
    }

    /// Whether a pod that needs probation has used its one try. One that holds the Lease is still on that try.
    pub fn has_failed(&self, pod: &str) -> bool {
        self.tried.iter().any(|tried| tried == pod) && self.asking.as_deref() != Some(pod)
    }

    pub fn ask(&mut self, pod: &str) {
        self.asking = Some(pod.to_owned());
        put_first(&mut self.tried, pod, PODS_KEPT);
    }

    pub fn hold_on_probation(&mut self, pod: &str) {
        self.holder_is_on_probation = true;
        put_first(&mut self.tried, pod, PODS_KEPT);
    }

    pub fn hold_as_passed(&mut self, pod: &str, revision: Option<&str>) {
        self.holder_is_on_probation = false;
        self.tried.retain(|tried| tried != pod);
        if let Some(revision) = revision {
            put_first(&mut self.passed, revision, REVISIONS_KEPT);
        }
    }

    /// What a pod that does not lead is to do about the Lease.
    pub fn action(&self, pod: &str, needs_probation: bool, holder: LeaseHolder) -> LeaseAction {
        let has_failed = needs_probation && self.has_failed(pod);
        let other_is_asking = self.asking.as_deref().is_some_and(|asking| asking != pod);
        let gives_way = has_failed || other_is_asking;
        let may_ask =
            needs_probation && !has_failed && self.asking.is_none() && !self.holder_is_on_probation;
        match holder {
            // This process could not step aside, as a write was still in flight. The Lease must run out.
            LeaseHolder::ThisProcess if other_is_asking => LeaseAction::Wait,
            LeaseHolder::ThisProcess => LeaseAction::Take,
            LeaseHolder::EarlierProcess if gives_way => LeaseAction::Release,
            LeaseHolder::EarlierProcess => LeaseAction::Take,
            LeaseHolder::Other if may_ask => LeaseAction::Ask,
            LeaseHolder::Other => LeaseAction::Wait,
            LeaseHolder::Nobody { since } if gives_way && since < HEAD_START => LeaseAction::Wait,
            LeaseHolder::Nobody { .. } => LeaseAction::Take,
        }
    }
}

fn put_first(list: &mut Vec<String>, entry: &str, most: usize) {
    list.retain(|other| other != entry);
    list.insert(0, entry.to_owned());
    list.truncate(most);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const JUST_FREED: LeaseHolder = LeaseHolder::Nobody { since: Duration::ZERO };
    const LONG_FREE: LeaseHolder = LeaseHolder::Nobody { since: HEAD_START };

    #[test]
    fn one_pod_asks_at_a_time_and_gets_the_lease_unless_it_has_gone() {
        let mut probation = Probation::default();
        assert_eq!(probation.action("old", false, LeaseHolder::Other), LeaseAction::Wait);
        assert_eq!(probation.action("new", true, LeaseHolder::Other), LeaseAction::Ask);
        probation.ask("new");
        assert_eq!(probation.action("new-2", true, LeaseHolder::Other), LeaseAction::Wait);
        assert_eq!(probation.action("old", false, LeaseHolder::ThisProcess), LeaseAction::Wait);
        assert_eq!(
            probation.action("old", false, LeaseHolder::EarlierProcess),
            LeaseAction::Release
        );
        assert_eq!(probation.action("old", false, JUST_FREED), LeaseAction::Wait);
        assert_eq!(probation.action("new", true, JUST_FREED), LeaseAction::Take);
        assert_eq!(probation.action("old", false, LONG_FREE), LeaseAction::Take);
    }

    #[test]
    fn a_pod_that_failed_leads_again_only_if_no_other_does() {
        let mut probation = Probation::default();
        probation.hold_on_probation("new");
        assert_eq!(probation.action("new-2", true, LeaseHolder::Other), LeaseAction::Wait);
        assert_eq!(
            probation.action("new", true, LeaseHolder::EarlierProcess),
            LeaseAction::Release
        );
        assert_eq!(probation.action("new", true, JUST_FREED), LeaseAction::Wait);
        assert_eq!(probation.action("new", true, LONG_FREE), LeaseAction::Take);
        assert_eq!(probation.action("old", false, JUST_FREED), LeaseAction::Take);

        probation.hold_as_passed("old", Some("a"));
        assert_eq!(probation.action("new", true, LeaseHolder::Other), LeaseAction::Wait);
        assert_eq!(probation.action("new-2", true, LeaseHolder::Other), LeaseAction::Ask);
    }

    #[test]
    fn what_an_older_release_merely_left_on_the_lease_does_not_count() {
        let mut lease = Object::new("coordination.k8s.io/v1", "Lease", json!({"name": "a"}));
        lease.set_annotation(PROCESS, "1");
        let mut probation = Probation::default();
        for revision in ["a", "b", "c", "c"] {
            probation.hold_as_passed("pod", Some(revision));
        }
        probation.write_to(&mut lease);
        assert_eq!(Probation::on(&lease).unwrap().passed, ["c", "b"]);
        lease.set_annotation(PROCESS, "2");
        assert!(Probation::on(&lease).is_none());
    }
}
