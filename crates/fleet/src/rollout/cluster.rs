//! One cluster of a set, and its state in the rollout.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{
    API_VERSION, InstallationSpec, InstallationStatus, Reason, StatusCondition, meta,
};
use stanchion_model::{Digest, Object};

use super::{
    action::RolloutAction,
    annotations::{ABSENT_SINCE, HELD, READY_SINCE, RELEASED, SELECTED_BY},
    template::{ParsedSetSpec, member_name},
};
use crate::installation::status_of;

pub(super) struct ClusterRollout<'a> {
    /// The name of the cluster's kubeconfig Secret.
    pub name: &'a str,
    /// The name of the cluster's Installation, which need not exist yet.
    pub member_name: String,
    pub wave: usize,
    pub state: ClusterRolloutState,
    pub member: Option<&'a Object>,
    /// The member's status. Empty if there is none, or if it cannot be read.
    pub status: InstallationStatus,
    /// JSON, so that the member gets exactly the fields of the template and its overrides.
    desired_spec: Value,
    soak: SignedDuration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClusterRolloutState {
    /// The cluster has no Installation, or one with another spec than the desired one.
    Outdated,
    /// The Installation has the desired spec and is not ready yet, or is being deleted.
    Progressing,
    /// The Installation is stalled with the desired spec.
    Failed,
    Ready {
        since: Timestamp,
    },
    /// The cluster was ready for its whole soak, and is now unreachable. That is no fault of the
    /// spec, so it must not keep other clusters from getting the spec.
    UnreachableAfterSoak {
        ready_since: Timestamp,
    },
}

/// The order in which the outdated clusters of one wave start.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StartOrder {
    /// Broken or changing already, so it starts before a working cluster is disturbed.
    NotReady,
    ReadyOrNew,
    /// Last, as it would use up `maxConcurrent` and make no progress.
    Unreachable,
}

impl<'a> ClusterRollout<'a> {
    pub fn new(
        set: &str,
        parsed: &ParsedSetSpec,
        secret: &'a Object,
        member: Option<&'a Object>,
        now: Timestamp,
    ) -> Self {
        let wave = parsed.wave_of(secret);
        let mut cluster = Self {
            name: secret.name(),
            member_name: member_name(set, secret.name()),
            wave,
            state: ClusterRolloutState::Outdated,
            member,
            status: member.map(status_of).unwrap_or_default(),
            desired_spec: parsed.spec_for(secret),
            soak: parsed.wave(wave).soak.map(|soak| soak.get()).unwrap_or_default(),
        };
        cluster.state = cluster.classify(now);
        cluster
    }

    fn classify(&self, now: Timestamp) -> ClusterRolloutState {
        let Some(member) = self.member else { return ClusterRolloutState::Outdated };
        if member.is_terminating() {
            return ClusterRolloutState::Progressing;
        }
        let digest = spec_digest(&self.desired_spec);
        if spec_digest(&member["spec"]) != digest {
            return ClusterRolloutState::Outdated;
        }
        let Some(ready) = self.ready_condition() else { return ClusterRolloutState::Progressing };
        let ready_since = recorded_ready_since(member, &digest);
        if ready.status == "True" {
            return ClusterRolloutState::Ready { since: ready_since.unwrap_or(now) };
        }
        if ready.reason.is_stalled() {
            return ClusterRolloutState::Failed;
        }
        if ready.reason == Reason::TargetUnreachable
            && let Some(ready_since) = ready_since
            && self.end_of_soak(ready_since) <= now
        {
            return ClusterRolloutState::UnreachableAfterSoak { ready_since };
        }
        ClusterRolloutState::Progressing
    }

    /// The member's condition `Ready`, unless that describes an earlier generation.
    pub fn ready_condition(&self) -> Option<&StatusCondition> {
        let member = self.member.filter(|member| !member.is_terminating())?;
        self.status.readiness(member)
    }

    pub fn start_order(&self) -> StartOrder {
        match self.ready_condition() {
            Some(ready) if ready.reason == Reason::TargetUnreachable => StartOrder::Unreachable,
            Some(ready) if ready.status == "True" => StartOrder::ReadyOrNew,
            None if self.member.is_none() => StartOrder::ReadyOrNew,
            _ => StartOrder::NotReady,
        }
    }

    fn ready_since(&self) -> Option<Timestamp> {
        match self.state {
            ClusterRolloutState::Ready { since } => Some(since),
            ClusterRolloutState::UnreachableAfterSoak { ready_since } => Some(ready_since),
            ClusterRolloutState::Outdated
            | ClusterRolloutState::Progressing
            | ClusterRolloutState::Failed => None,
        }
    }

    fn end_of_soak(&self, ready_since: Timestamp) -> Timestamp {
        ready_since.checked_add(self.soak).unwrap_or(Timestamp::MAX)
    }

    /// When this cluster stops blocking the next wave. `None` if its soak has not begun.
    pub fn soak_ends_at(&self) -> Option<Timestamp> {
        self.ready_since().map(|since| self.end_of_soak(since))
    }

    /// Gives the cluster the desired spec.
    ///
    /// A new Installation has the set's label and no owner reference. With one, the garbage
    /// collector would delete the Installation after a restore from backup, and so retire its
    /// records.
    pub fn start(&self, set: &Object, cluster_selector: &str) -> RolloutAction<'a> {
        let spec = self.desired_spec.clone();
        if let Some(member) = self.member {
            return RolloutAction::Update { member, spec };
        }
        let metadata = json!({
            "name": self.member_name,
            "namespace": set.namespace(),
            "labels": {meta::SET: set.name()},
            "annotations": {SELECTED_BY: cluster_selector},
        });
        RolloutAction::Create(Object::new(API_VERSION, "Installation", metadata).with("spec", spec))
    }

    /// Brings the member's annotations in line with the cluster's state.
    pub fn sync_annotations(&self, cluster_selector: &str) -> Vec<RolloutAction<'a>> {
        let Some(member) = self.member.filter(|member| !member.is_terminating()) else {
            return Vec::new();
        };
        let mut actions = Vec::new();
        let mut annotate = |key, value| actions.extend(RolloutAction::annotate(member, key, value));
        // Keep the time of an earlier spec until the member reports on the desired one: that time
        // is valid again if the template is reverted.
        if self.state != ClusterRolloutState::Outdated && self.ready_condition().is_some() {
            let stamp = |since| format!("{} {since}", spec_digest(&self.desired_spec));
            annotate(READY_SINCE, self.ready_since().map(stamp));
        }
        annotate(SELECTED_BY, Some(cluster_selector.to_owned()));
        for key in [ABSENT_SINCE, HELD, RELEASED] {
            annotate(key, None);
        }
        actions
    }
}

/// The time in [`READY_SINCE`], if that annotation is about the spec with this digest.
fn recorded_ready_since(member: &Object, spec_digest: &str) -> Option<Timestamp> {
    member.annotation(READY_SINCE)?.strip_prefix(spec_digest)?.trim_start().parse().ok()
}

/// Equal for two specs that mean the same, apart from `suspend`.
fn spec_digest(spec: &Value) -> String {
    let digest = match InstallationSpec::deserialize(spec) {
        Ok(spec) => Digest::of_json(&InstallationSpec { suspend: false, ..spec }),
        Err(_) => Digest::of_json(spec),
    };
    digest.short(12)
}
