//! One component, with what can be said of it without looking at the others.

use stanchion_api::{
    Component, DeletionPolicy, Fault, Provider, Reason, Risk,
    meta::Owner,
    observation::{Health, Observation},
    state::{BundleLocation, Failure, Hop, Placement, PlanStart, Purpose, Record, Revision},
};
use stanchion_model::{Digest, Duration, ObjectId, Version};

use crate::{
    DesiredState, Freshness, ObservedState, PreparationKey, ResolvedComponent,
    ResolvedInstallation,
    observed::{Slot, Stage, View},
    rename,
};

pub(crate) struct Member<'a> {
    pub owner: Owner,
    pub resolved: &'a ResolvedInstallation,
    pub freshness: Freshness,
    /// `None` once it is to be uninstalled.
    pub listed: Option<&'a ResolvedComponent>,
    pub seen: &'a ObservedState,
    /// Why it cannot have what is asked for.
    pub fault: Option<Fault>,
}

impl<'a> Member<'a> {
    pub fn new(
        owner: Owner,
        resolved: &'a ResolvedInstallation,
        freshness: Freshness,
        seen: &'a ObservedState,
    ) -> Self {
        let listed = resolved.components.get(&owner.component).filter(|_| !resolved.deleting);
        let fault = listed.and_then(|listed| match &listed.desired {
            Ok(desired) => contradiction(listed, desired, seen.record()?),
            Err(fault) => Some(fault.clone()),
        });
        Self { owner, resolved, freshness, listed, seen, fault }
    }

    pub fn record(&self) -> Option<&'a Record> {
        self.seen.record()
    }

    /// What is asked for, if nothing stands against it.
    pub fn desired(&self) -> Option<&'a DesiredState> {
        self.asked().filter(|_| self.fault.is_none())
    }

    /// What is asked for, even if it cannot be had.
    pub fn asked(&self) -> Option<&'a DesiredState> {
        self.listed?.desired.as_ref().ok()
    }

    pub fn bundle_name(&self) -> Option<&'a str> {
        let origin = self
            .asked()
            .map_or(self.record().map(|record| &record.origin), |asked| Some(&asked.origin));
        origin?.as_ref().map(|origin| origin.bundle.as_str())
    }

    pub fn provider(&self) -> Option<&'a Provider> {
        self.asked()?.bundle.provider.as_ref()
    }

    pub fn is_leaving(&self) -> bool {
        self.listed.is_none()
    }

    pub fn is_suspended(&self) -> bool {
        let own = self.resolved.components.get(&self.owner.component);
        self.resolved.spec.suspend || own.is_some_and(|listed| listed.spec.suspend)
    }

    pub fn is_operator(&self) -> bool {
        self.resolved.operator.is_some() && self.owner.component == stanchion_api::OPERATOR_NAME
    }

    /// The operator takes over what kubectl made of install.yaml, unasked.
    pub fn adopts(&self) -> bool {
        self.listed.is_some_and(|listed| listed.spec.adopt || self.is_operator())
    }

    pub fn policy(&self) -> DeletionPolicy {
        // Uninstalling a spoke's operator would take all that it manages along.
        let is_spokes_operator = self.resolved.spec.target.is_some()
            && self.owner.component == stanchion_api::OPERATOR_NAME;
        if self.is_operator() || is_spokes_operator {
            DeletionPolicy::Orphan
        } else {
            self.resolved.policy
        }
    }

    /// The operator always does: only the wait can tell it to roll back.
    pub fn waits(&self) -> bool {
        self.is_operator() || self.listed.is_none_or(|listed| listed.spec.waits())
    }

    pub fn shares_cluster_with(&self, other: &Self) -> bool {
        self.resolved.target.uid == other.resolved.target.uid
    }

    pub fn active_hop(&self) -> Option<&'a Hop> {
        self.record()?.hop.as_ref().filter(|hop| !hop.halted)
    }

    pub fn halted_hop(&self) -> Option<&'a Hop> {
        self.record()?.hop.as_ref().filter(|hop| hop.halted)
    }

    pub fn placement(&self, desired: &'a DesiredState) -> &'a Placement {
        let installed = self.record().filter(|record| is_placed(record));
        installed.map_or(&desired.placement, |record| &record.placement)
    }

    /// Whether it is to take over from another installer, and has not started to.
    pub fn is_adopting(&self) -> bool {
        self.asked().is_some()
            && self.adopts()
            && self.record().is_none_or(|record| record.installed().is_none())
    }

    /// Whether it cannot get at its own state.
    pub fn is_cut_off(&self) -> bool {
        [Slot::ReadRecord, Slot::ReadSnapshot, Slot::DetectExisting]
            .iter()
            .any(|slot| self.seen.setbacks.contains_key(slot))
    }

    /// Whether its version is known, or cannot be for now.
    pub fn is_read(&self) -> bool {
        let failed = |slot| self.seen.setbacks.contains_key(&slot);
        let surveys = self.is_adopting()
            && !self.is_suspended()
            && self.active_hop().is_none()
            && self.standing_failure().is_none();
        (self.seen.recalled || self.record().is_some() || failed(Slot::ReadRecord))
            && (!surveys || self.seen.predecessor.is_some() || failed(Slot::DetectExisting))
    }

    /// The version that last became healthy, under Stanchion or before it.
    pub fn installed(&self) -> Option<&'a Version> {
        self.record().and_then(Record::installed).or_else(|| {
            let found = self.seen.predecessor.as_ref().filter(|_| self.is_adopting())?;
            let running = self.resolved.operator.as_ref().filter(|_| self.is_operator());
            running.or(found.version.as_ref()).or(self
                .listed?
                .spec
                .adopted_version
                .as_ref()
                .filter(|_| !self.seen.vacant))
        })
    }

    /// Where its route starts. A version that was applied and then held is what runs, and going on
    /// from there spares a forward fix a stop at the very version that failed. A retry makes that
    /// stop again.
    pub fn position(&self) -> Option<&'a Version> {
        let Some(hop) = self.record().and_then(|record| record.hop.as_ref()) else {
            return self.installed();
        };
        let held = self.record().is_some_and(|record| record.failure.is_some()) && hop.is_applied();
        let onward = self.asked().is_none_or(|asked| {
            asked.version >= hop.to.version && asked.target_digest != hop.target_digest
        });
        match hop.purpose {
            Purpose::Advance if !hop.halted => Some(&hop.to.version),
            Purpose::Advance if held && onward && hop.from.is_some() => Some(&hop.to.version),
            Purpose::Advance => hop.from.as_ref().or_else(|| self.installed()),
            Purpose::Rollback | Purpose::DeferredPrune | Purpose::Uninstall => self.installed(),
        }
    }

    /// Whether what is asked for is what was last made healthy, with nothing begun since.
    pub fn is_current(&self) -> bool {
        self.fault.is_none()
            && self.rests_as_asked()
            && self.record().is_some_and(|record| record.former_names.is_empty())
    }

    /// Like [`Self::is_current`], whatever stands against it, and whatever marks its objects have.
    pub fn rests_as_asked(&self) -> bool {
        self.record().is_some_and(|record| {
            record.hop.is_none()
                && record.cluster == self.resolved.target.uid
                && record.healthy.as_ref().is_some_and(|healthy| self.asks_for(healthy))
        })
    }

    pub fn asks_for(&self, revision: &Revision) -> bool {
        self.asked().is_some_and(|asked| {
            revision.version == asked.version
                && revision.render_digest == asked.render_digest
                && asked.digest.is_none_or(|digest| digest == revision.digest)
        })
    }

    pub fn time_limit(&self) -> Duration {
        match self.resolved.components.get(&self.owner.component) {
            Some(listed) => listed.spec.time_limit(),
            None => Component::default().time_limit(),
        }
    }

    pub fn allows(&self, risk: Risk) -> bool {
        self.listed.is_some_and(|listed| listed.allows(risk))
    }

    /// Where it stood when it set out on the current plan, if it has.
    pub fn plan_start(&self) -> Option<&'a PlanStart> {
        self.record()?
            .plan_start
            .as_ref()
            .filter(|it| it.approval_digest == self.resolved.approval_digest)
    }

    /// What a preparation for `version` is for.
    pub fn preparation_key(&self, version: &Version, stage: Stage) -> PreparationKey {
        PreparationKey {
            retry_digest: self.retry_digest(),
            access: self.asked().and_then(|asked| asked.access),
            retry: self.retry(),
            version: version.clone(),
            after_revision: self.record().map_or(0, |record| record.last_revision),
            is_upgrade: self.installed().is_some(),
            stage,
        }
    }

    pub fn retry_digest(&self) -> Option<Digest> {
        match self.listed {
            Some(_) => self.asked().map(|asked| asked.retry_digest),
            None => Some(Digest::of_json(&self.policy())),
        }
    }

    pub fn retry(&self) -> [Option<String>; 2] {
        self.resolved.instruction("retry", &self.owner.component)
    }

    /// The recorded failure, until the inputs change or a retry is asked for.
    pub fn standing_failure(&self) -> Option<&'a Failure> {
        let failure = self.record()?.failure.as_ref()?;
        let retried =
            self.retry().iter().zip(&failure.retry).any(|(now, then)| now.is_some() && now != then);
        (self.retry_digest() == Some(failure.retry_digest) && !retried).then_some(failure)
    }

    /// The view of the healthy revision, once all of it has been read.
    fn resting_view(&self) -> Option<&'a View> {
        let healthy = self.record().filter(|record| record.hop.is_none())?.healthy.as_ref()?;
        self.seen.view.as_ref().filter(|view| {
            view.diff_target.snapshot.digest == healthy.snapshot && view.is_complete()
        })
    }

    /// Whether it rests at some version, and is seen to be healthy.
    pub fn is_healthy(&self) -> bool {
        self.resting_view().is_some_and(|view| {
            !self.waits()
                || view.troubles().all(|(id, observation)| ailment(id, observation).is_none())
        })
    }

    /// Whether it is healthy at the version and inputs now asked of it.
    pub fn is_settled(&self) -> bool {
        self.freshness == Freshness::Current && self.is_current() && self.is_healthy()
    }
}

/// What makes an object unhealthy at rest. A Job has had its run by then, and a missing object is
/// drift, unless it is one that runs pods.
pub(crate) fn ailment<'a>(id: &ObjectId, observation: &'a Observation) -> Option<&'a str> {
    match observation {
        _ if id.kind.is_job() => None,
        Observation::Absent => (id.kind.group == "apps").then_some("it is missing"),
        Observation::Unreadable(fault) => Some(&fault.message),
        Observation::Present(seen) => match &seen.health {
            Health::Current => None,
            Health::InProgress(why) | Health::Failed(why) => Some(why),
        },
    }
}

/// Whether something is installed with the recorded namespace and release name, which then stay.
fn is_placed(record: &Record) -> bool {
    let is_moving = |healthy: &Revision| healthy.render_digest == rename::of_another_placement();
    record.installed().is_some() && !record.healthy.as_ref().is_some_and(is_moving)
}

/// How a spec contradicts what is recorded.
fn contradiction(
    listed: &ResolvedComponent,
    desired: &DesiredState,
    record: &Record,
) -> Option<Fault> {
    if let Some((before, now)) = record.origin.as_ref().zip(desired.origin.as_ref())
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
    if !is_placed(record) {
        return None;
    }
    let Placement { namespace, release_name } = &record.placement;
    [
        ("namespace", listed.spec.namespace.as_deref(), namespace),
        ("releaseName", listed.spec.release_name.as_deref(), release_name),
    ]
    .into_iter()
    .find(|(_, asked, recorded)| asked.is_some_and(|asked| asked != *recorded))
    .map(|(field, _, recorded)| {
        Reason::InvalidSpec
            .terminal(format!("{field} cannot change once installed; set it back to {recorded}"))
    })
}
