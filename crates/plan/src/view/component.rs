//! One component, with all that can be said of it without looking at the others.

use stanchion_api::{
    Fault, Ignore, Provider, Reason, Risk,
    health::CompiledHealthRules,
    meta::Owner,
    observation::{Health, Observation},
    state::{BundleLocation, Failure, Hop, Placement, PlanStart, Record, Revision},
};
use stanchion_model::{Digest, ObjectId, Version};

use super::{policy::ComponentPolicy, versions::Versions};
use crate::{
    spec::{
        DesiredState, ResolvedComponent, ResolvedInstallation, render_digest_of_another_placement,
    },
    state::{Freshness, ObservedState, PreparationKey, PreparationStage, RetryKey},
};

pub(crate) struct ComponentView<'a> {
    /// The position among the components of the namespace.
    pub index: usize,
    pub owner: Owner,
    pub installation: &'a ResolvedInstallation,
    /// Of `installation`.
    pub freshness: Freshness,
    /// The entry in `spec.components`; `None` once the component is to be uninstalled.
    pub listed: Option<&'a ResolvedComponent>,
    pub observed: &'a ObservedState,
    pub policy: ComponentPolicy,
    pub versions: Versions<'a>,
    /// Why the component cannot have what is requested.
    pub fault: Option<Fault>,
}

impl<'a> ComponentView<'a> {
    pub fn new(
        index: usize,
        owner: Owner,
        installation: &'a ResolvedInstallation,
        freshness: Freshness,
        observed: &'a ObservedState,
    ) -> Self {
        let listed = if installation.deleting {
            None
        } else {
            installation.components.get(&owner.component)
        };
        let fault = listed.and_then(|listed| match &listed.desired {
            Ok(desired) => contradiction(listed, desired, observed.record()?),
            Err(fault) => Some(fault.clone()),
        });
        let policy =
            ComponentPolicy::new(&owner.component, installation, listed, observed.record());
        let versions = Versions::new(installation, listed, observed, policy);
        Self { index, owner, installation, freshness, listed, observed, policy, versions, fault }
    }

    pub fn record(&self) -> Option<&'a Record> {
        self.observed.record()
    }

    /// What the spec requests, even if `fault` stands against it.
    pub fn requested(&self) -> Option<&'a DesiredState> {
        self.listed?.desired.as_ref().ok()
    }

    /// What the spec requests, if nothing stands against it.
    pub fn desired(&self) -> Option<&'a DesiredState> {
        if self.fault.is_some() { None } else { self.requested() }
    }

    pub fn bundle_name(&self) -> Option<&'a str> {
        let origin = match self.requested() {
            Some(requested) => &requested.origin,
            None => &self.record()?.origin,
        };
        origin.as_ref().map(|origin| origin.bundle.as_str())
    }

    pub fn provider(&self) -> Option<&'a Provider> {
        self.requested()?.bundle.provider.as_ref()
    }

    /// Whether the component was removed from the spec, or its Installation is being deleted.
    pub fn is_removed(&self) -> bool {
        self.listed.is_none()
    }

    /// The UID of the target cluster's `kube-system`.
    pub fn cluster(&self) -> &'a str {
        &self.installation.target.uid
    }

    /// How this component's messages name another.
    pub fn name_for(&self, other: &ComponentView) -> String {
        self.owner.name_for(&other.owner)
    }

    pub fn healthy_revision(&self) -> Option<&'a Revision> {
        self.record()?.healthy.as_ref()
    }

    pub fn active_hop(&self) -> Option<&'a Hop> {
        self.record()?.active_hop()
    }

    pub fn halted_hop(&self) -> Option<&'a Hop> {
        self.record()?.hop.as_ref().filter(|hop| hop.halted)
    }

    pub fn placement(&self, desired: &'a DesiredState) -> &'a Placement {
        match self.record() {
            Some(record) if has_fixed_placement(record) => &record.placement,
            _ => &desired.placement,
        }
    }

    /// Whether the component is to take over from another installer, and has not started to.
    pub fn is_adopting(&self) -> bool {
        self.requested().is_some() && self.policy.adopt && self.versions.recorded.is_none()
    }

    /// Whether reading the record, a snapshot or the existing install has failed.
    pub fn cannot_read_state(&self) -> bool {
        let reads = [RetryKey::ReadRecord, RetryKey::ReadSnapshot, RetryKey::DetectExisting];
        reads.iter().any(|key| self.observed.fault(key).is_some())
    }

    /// Whether [`Self::versions`] may yet change by a read that has neither ended nor failed.
    pub fn is_loading(&self) -> bool {
        let has_failed = |key| self.observed.fault(&key).is_some();
        let reads_record = !self.observed.record_is_fresh
            && self.record().is_none()
            && !has_failed(RetryKey::ReadRecord);
        let detects = self.is_adopting()
            && !self.policy.suspend
            && self.active_hop().is_none()
            && self.active_failure().is_none()
            && self.observed.existing.is_none()
            && !has_failed(RetryKey::DetectExisting);
        reads_record || detects
    }

    /// Whether there is nothing to change.
    pub fn is_in_sync(&self) -> bool {
        self.fault.is_none()
            && self.runs_requested_revision()
            && self.record().is_some_and(|record| record.former_names.is_empty())
    }

    /// Whether the healthy revision is what the spec requests, with no hop begun since.
    pub fn runs_requested_revision(&self) -> bool {
        self.record().is_some_and(|record| {
            record.hop.is_none()
                && record.cluster == self.cluster()
                && record.healthy.as_ref().is_some_and(|healthy| self.requests(healthy))
        })
    }

    pub fn requests(&self, revision: &Revision) -> bool {
        self.requested().is_some_and(|requested| {
            revision.version == requested.version
                && revision.render_digest == requested.render_digest
                && requested.digest.is_none_or(|digest| digest == revision.digest)
        })
    }

    pub fn allows(&self, risk: Risk) -> bool {
        self.listed.is_some_and(|listed| listed.allows(risk))
    }

    /// Whether a CRD that someone else has upgraded may be set back.
    pub fn may_downgrade_crds(&self) -> bool {
        self.allows(Risk::UnsafeCrdChange) || self.allows(Risk::Downgrade)
    }

    /// Where the component stood when it began the current plan, if it has begun.
    pub fn plan_start(&self) -> Option<&'a PlanStart> {
        let start = self.record()?.plan_start.as_ref()?;
        (start.approval_digest == self.installation.approval_digest).then_some(start)
    }

    pub fn preparation_key(&self, version: &Version, stage: PreparationStage) -> PreparationKey {
        PreparationKey {
            retry_digest: self.retry_digest(),
            access: self.requested().and_then(|requested| requested.access),
            retry: self.retry_annotations(),
            version: version.clone(),
            after_revision: self.record().map_or(0, |record| record.last_revision),
            is_upgrade: self.versions.installed.is_some(),
            stage,
        }
    }

    pub fn retry_digest(&self) -> Option<Digest> {
        match self.listed {
            Some(_) => self.requested().map(|requested| requested.retry_digest),
            None => Some(Digest::of_json(&self.policy.deletion)),
        }
    }

    pub fn retry_annotations(&self) -> [Option<String>; 2] {
        self.installation.instruction("retry", &self.owner.component)
    }

    /// The recorded failure, until the inputs change or a retry annotation gets a new value.
    pub fn active_failure(&self) -> Option<&'a Failure> {
        let failure = self.record()?.failure.as_ref()?;
        let annotations = self.retry_annotations();
        let is_retried =
            annotations.iter().zip(&failure.retry).any(|(now, then)| now.is_some() && now != then);
        (self.retry_digest() == Some(failure.retry_digest) && !is_retried).then_some(failure)
    }

    /// The component's `drift.ignore`, and its Bundle's. While the Bundle cannot be read, the recorded
    /// rules count: otherwise a typo would have every field that it gives away set back.
    pub fn drift_ignore(&self) -> Vec<Ignore> {
        let Some(listed) = self.listed else { return Vec::new() };
        let of_bundle = match (&listed.desired, self.record()) {
            (Ok(desired), _) => desired.bundle.drift.ignore.as_slice(),
            (Err(_), Some(record)) => &record.bundle_ignore,
            (Err(_), None) => &[],
        };
        [&listed.spec.drift.ignore, of_bundle].concat()
    }

    /// While the spec cannot be resolved, the rules last used stay: otherwise a typo in one would
    /// change what is healthy.
    pub fn health_rules(&self) -> Option<&'a CompiledHealthRules> {
        if let Some(Ok(desired)) = self.listed.map(|listed| &listed.desired) {
            return Some(&desired.health_rules);
        }
        Some(&self.observed.cache.as_ref()?.diff_target.health_rules)
    }

    /// Whether there is no hop, and every object of the healthy revision is seen to be healthy.
    pub fn is_healthy(&self) -> bool {
        let (Some(Record { hop: None, healthy: Some(healthy), .. }), Some(cache)) =
            (self.record(), &self.observed.cache)
        else {
            return false;
        };
        if cache.diff_target.snapshot.digest != healthy.snapshot
            || self.health_rules() != Some(&cache.diff_target.health_rules)
            || !cache.is_complete()
        {
            return false;
        }
        !self.policy.wait
            || cache.abnormal_objects().all(|(id, it)| health_problem(id, it).is_none())
    }

    /// Whether the component is healthy at the version and with the inputs that are now requested.
    pub fn is_ready(&self) -> bool {
        self.freshness == Freshness::Current && self.is_in_sync() && self.is_healthy()
    }
}

/// Why an object is unhealthy between hops. A Job has had its run by then. A missing object is
/// drift, and is unhealthy only if it is a workload.
pub(crate) fn health_problem<'a>(id: &ObjectId, observation: &'a Observation) -> Option<&'a str> {
    match observation {
        _ if id.kind.is_job() => None,
        Observation::Absent => (id.kind.group == "apps").then_some("it is missing"),
        Observation::Unreadable(fault) => Some(&fault.message),
        Observation::Present(live) => match &live.health {
            Health::Current => None,
            Health::InProgress(why) | Health::Failed(why) => Some(why),
        },
    }
}

/// Whether something is installed with the recorded namespace and release name, which then stay.
fn has_fixed_placement(record: &Record) -> bool {
    let is_moving = |it: &Revision| it.render_digest == render_digest_of_another_placement();
    record.installed().is_some() && !record.healthy.as_ref().is_some_and(is_moving)
}

/// How a spec contradicts the record.
fn contradiction(
    listed: &ResolvedComponent,
    desired: &DesiredState,
    record: &Record,
) -> Option<Fault> {
    if let (Some(before), Some(now)) = (&record.origin, &desired.origin)
        && before.bundle == now.bundle
        && before.place < now.place
    {
        let place =
            if before.place == BundleLocation::OwnNamespace { "this" } else { "the operator's" };
        return Some(Reason::BundleNotFound.terminal(format!(
            "Bundle {} is gone from {place} namespace, and another of that name is not used in its place; restore it",
            before.bundle
        )));
    }
    if !has_fixed_placement(record) {
        return None;
    }
    for (field, requested, recorded) in [
        ("namespace", listed.spec.namespace.as_deref(), &record.placement.namespace),
        ("releaseName", listed.spec.release_name.as_deref(), &record.placement.release_name),
    ] {
        if requested.is_some_and(|requested| requested != recorded) {
            let message =
                format!("{field} cannot change once installed; set it back to {recorded}");
            return Some(Reason::InvalidSpec.terminal(message));
        }
    }
    None
}
