//! Which findings of a dry run refuse a hop, and which refusals wait for its migrations and hooks.

use std::collections::BTreeSet;

use stanchion_api::{
    Action, Blocker, Fault, Reason, RefusalStage, Risk, StorageMigration, When,
    observation::{Finding, FindingKind},
    snapshot::Snapshot,
};
use stanchion_model::{GroupKind, ObjectId, crd};

use crate::{
    rules::{hooks, migrations, self_upgrade},
    view::{ComponentView, NextHop},
};

/// The fault that a finding amounts to, given the user's consent.
pub(crate) fn refusal(component: &ComponentView, Finding { id, kind }: &Finding) -> Option<Fault> {
    let unless_allowed = |risk: Risk, cause: &str| {
        let listed = component.listed.filter(|listed| !listed.allows(risk))?;
        let version = listed.spec.version.as_ref()?;
        Some(Reason::PreflightFailed.persistent(format!(
            "{id}: {cause}; to go ahead, add allow: [{{action: {risk:?}, version: {version}}}]"
        )))
    };
    match kind {
        FindingKind::Rejected(fault) => Some(fault.clone()),
        FindingKind::Immutable(Fault { message: cause, .. }) if self_upgrade::is_essential(component, id) => {
            Some(Reason::PreflightFailed.persistent(format!("{id}: {cause}; the operator cannot replace what it runs on, so do that with kubectl")))
        }
        FindingKind::Immutable(fault) => unless_allowed(Risk::Recreate, &fault.message),
        FindingKind::UnsafeCrdChange(cause) => unless_allowed(Risk::UnsafeCrdChange, cause),
        FindingKind::NewerCrd(_) if component.may_downgrade_crds() => None,
        FindingKind::NewerCrd(how) => unless_allowed(
            Risk::UnsafeCrdChange,
            &format!("it would be downgraded: {how}; crds: Skip or Create leaves a chart's crds/ alone"),
        ),
        FindingKind::DropsVersions(drop) if drop.stored => {
            if component.requested()?.bundle.upgrade.storage_migration != StorageMigration::Manual {
                return None;
            }
            Some(Reason::PreflightFailed.persistent(format!(
                "{id} may still store objects as {}, and the Bundle says storageMigration: Manual; convert them to {} and trim the CRD's status.storedVersions",
                drop.versions.join(", "),
                drop.successor
            )))
        }
        _ => None,
    }
}

/// What runs before the apply, and so may change what a dry run finds.
pub(crate) struct Deferral<'a> {
    actions: Vec<&'a Action>,
    /// The default namespace of `actions`.
    namespace: &'a str,
    /// A migration Job runs, which may change anything.
    runs_a_job: bool,
    runs_a_hook: bool,
    runs_a_hook_job: bool,
    /// A hook Job runs, and a hook grants rights on CRDs, as when a chart upgrades its `crds/` that way.
    may_write_crds: bool,
    inventory: Option<&'a BTreeSet<ObjectId>>,
}

impl<'a> Deferral<'a> {
    pub fn of(component: &ComponentView<'a>, next: &NextHop<'a>, snapshot: &Snapshot) -> Self {
        let before = migrations::due_at(component, next, When::Before).into_iter();
        let steps = before.flat_map(|it| migrations::open_steps(component.record(), it));
        let actions = Vec::from_iter(steps.map(|(_, action)| action));
        let (pre_hooks, _) = hooks::events(component);
        let due = snapshot.render.hooks.iter().filter(|hook| hook.events.contains(&pre_hooks));
        let hooks = Vec::from_iter(due.map(|hook| &hook.manifest));
        let runs_a_hook_job = hooks.iter().any(|hook| hook.id().kind.is_job_or_pod());
        let grants_crds = hooks.iter().any(|hook| {
            hook.id().kind.kind == "ClusterRole"
                && hook.as_json().contains(r#""customresourcedefinitions""#)
        });
        Self {
            runs_a_job: actions.iter().any(|action| matches!(action, Action::Job(_))),
            runs_a_hook: !hooks.is_empty(),
            runs_a_hook_job,
            may_write_crds: runs_a_hook_job && grants_crds,
            inventory: component.record().map(|record| &record.inventory),
            namespace: &component.placement(next.desired).namespace,
            actions,
        }
    }

    /// Whether to check a finding again after the migrations and hooks, rather than refuse now.
    pub fn covers(&self, finding: &Finding) -> bool {
        let mut changed = self.actions.iter().filter_map(|action| action.changes());
        match &finding.kind {
            // In these two cases stored custom resources are in the way, and migrations fix those.
            FindingKind::DropsVersions(drop) => {
                let migrates =
                    |it: &&Action| matches!(it, Action::MigrateStorage(it) if it.crd == drop.crd);
                self.runs_a_job || self.actions.iter().any(migrates)
            }
            FindingKind::UnsafeCrdChange(_) => {
                let group = crd::group_of(&finding.id.name).unwrap_or_default();
                self.runs_a_job
                    || changed.any(|it| GroupKind::new(&it.api_version, &it.kind).group == group)
            }
            FindingKind::NewerCrd(_) => false,
            // Charts use a hook to delete an object whose immutable field changes.
            FindingKind::Immutable(_) if self.runs_a_hook => true,
            FindingKind::Immutable(fault) | FindingKind::Rejected(fault) => {
                self.migrates(&finding.id) || self.may_lift(&finding.id, fault)
            }
            _ => self.migrates(&finding.id),
        }
    }

    fn migrates(&self, id: &ObjectId) -> bool {
        let mut changed = self.actions.iter().filter_map(|action| action.changes());
        changed.any(|target| target.may_match(id, self.namespace))
    }

    /// A Job may do anything, but is not expected to make an invalid object valid, or to loosen
    /// someone else's policy.
    fn may_lift(&self, id: &ObjectId, fault: &Fault) -> bool {
        let runs_a_job = self.runs_a_job || self.runs_a_hook_job;
        let Some(refusal) = fault.refusal() else {
            return runs_a_job && fault.blocker == Some(Blocker::MissingNamespace);
        };
        if refusal.lifted_by(|cause| self.migrates(cause)).is_some() {
            return true;
        }
        match refusal.stage {
            RefusalStage::Validation if id.kind.is_custom() => self.may_write_crds,
            RefusalStage::Validation => runs_a_job && !refusal.obstacles.is_empty(),
            RefusalStage::AdmissionPlugin => runs_a_job,
            RefusalStage::Policy => {
                let is_own = |cause: &ObjectId| self.inventory.is_some_and(|it| it.contains(cause));
                runs_a_job && refusal.obstacles.iter().any(is_own)
            }
        }
    }
}
