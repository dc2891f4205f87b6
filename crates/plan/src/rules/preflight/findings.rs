//! Which findings of a dry run refuse a hop, and which refusals wait for its migrations and hooks.

use stanchion_api::{
    Action, Fault, Reason, Risk, StorageMigration, When,
    observation::{Finding, FindingKind},
    snapshot::Snapshot,
};
use stanchion_model::{GroupKind, crd};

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
        FindingKind::Immutable(cause) if self_upgrade::is_essential(component, id) => {
            Some(Reason::PreflightFailed.persistent(format!("{id}: {cause}; the operator cannot replace what it runs on, so do that with kubectl")))
        }
        FindingKind::Immutable(cause) => unless_allowed(Risk::Recreate, cause),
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
}

impl<'a> Deferral<'a> {
    pub fn of(component: &ComponentView<'a>, next: &NextHop<'a>, snapshot: &Snapshot) -> Self {
        let before = migrations::due_at(component, next, When::Before).into_iter();
        let steps = before.flat_map(|it| migrations::open_steps(component.record(), it));
        let actions = Vec::from_iter(steps.map(|(_, action)| action));
        let (pre_hooks, _) = hooks::events(component);
        Self {
            runs_a_job: actions.iter().any(|action| matches!(action, Action::Job(_))),
            runs_a_hook: snapshot.render.hooks.iter().any(|hook| hook.events.contains(&pre_hooks)),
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
            _ => changed.any(|target| target.may_match(&finding.id, self.namespace)),
        }
    }
}
