//! The executor of a rehearsal: everything succeeds at once, and is written down.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{
    intent::RemovalAction,
    meta::{Owner, OwnerLabels},
    observation::{
        Finding, FindingKind, Health, LiveStatus, Observation, Ownership, Progress, Removal,
    },
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, Manifest, ObjectId, Version, crd};

use super::SimulatedHop;
use crate::{
    ObservedState, Operation, PreflightRequest, Preparation, PreparationResult, RenderRequest,
    ResolvedInstallation, Step, StepOutcome, StoredSnapshot,
};

/// How the cluster would by now differ from the real one.
#[derive(Default)]
pub(super) struct Stage {
    /// What a reader of the plan must know, and its steps do not show.
    pub remarks: BTreeSet<(Owner, String)>,
    snapshots: BTreeMap<Digest, StoredSnapshot>,
    definitions: BTreeMap<String, Manifest>,
    namespaces: BTreeSet<String>,
    removed: BTreeMap<ObjectId, (Owner, RemovalAction)>,
    applied: BTreeMap<ObjectId, Owner>,
    /// The former names that an object's mark would no longer show, and the name that it would.
    relabeled: BTreeMap<ObjectId, (BTreeSet<Owner>, Owner)>,
    parts: BTreeMap<Owner, Part>,
}

/// What one component has done.
#[derive(Default)]
struct Part {
    hops: Vec<Noted>,
    /// For its next hop.
    recipe: Option<RenderRequest>,
    findings: Option<Vec<Finding>>,
}

struct Noted {
    hop: Hop,
    before: Option<Digest>,
    simulated_hop: SimulatedHop,
}

impl Stage {
    /// Health is taken for granted, but for a component that has failed or has changed clusters.
    pub fn must_read(
        &self,
        resolved: &ResolvedInstallation,
        seen: &ObservedState,
        step: &Step,
    ) -> bool {
        match step {
            Step::ReadRecord | Step::DetectExisting { .. } => true,
            Step::ReadSnapshot(digest) => !self.snapshots.contains_key(digest),
            Step::Observe { .. } => seen.record().is_some_and(|record| {
                let rests = record.hop.as_ref().is_none_or(|hop| hop.halted);
                (rests && record.failure.is_some()) || record.cluster != resolved.target.uid
            }),
            _ => false,
        }
    }

    /// After a component's first hop, a dry run would meet objects that would no longer be there.
    pub fn must_prepare(&self, owner: &Owner, preparation: &Preparation) -> bool {
        !matches!(preparation, Preparation::Preflight(_))
            || self.parts.get(owner).is_none_or(|part| part.hops.is_empty())
    }

    pub fn definitions(&self) -> Vec<Manifest> {
        self.definitions.values().cloned().collect()
    }

    pub fn renders(&mut self, owner: &Owner, recipe: &RenderRequest) {
        self.part(owner).recipe = Some(recipe.clone());
    }

    pub fn read(&mut self, owner: &Owner, outcome: &StepOutcome) {
        match outcome {
            StepOutcome::RecordRead(Some(record)) => self.note(owner, record),
            StepOutcome::SnapshotRead(stored) => {
                drop(self.snapshots.insert(stored.digest, stored.clone()))
            }
            _ => {}
        }
    }

    /// Corrects what a real dry run found for what other components would have done before it.
    pub fn amend(&mut self, owner: &Owner, findings: &mut Vec<Finding>) {
        for Finding { id, kind } in findings.iter_mut() {
            if let (FindingKind::Exists { owner_labels, .. }, Some(by)) =
                (&mut *kind, self.applied.get(id))
            {
                *owner_labels = OwnerLabels::Managed(by.clone());
            }
            if let FindingKind::Exists {
                owner_labels: OwnerLabels::Managed(name) | OwnerLabels::Released(name),
                ..
            } = kind
                && let Some((_, new)) = self.relabeled.get(id).filter(|it| it.0.contains(name))
            {
                name.clone_from(new);
            }
            if let FindingKind::Exists { owner_labels: OwnerLabels::Managed(giver), .. } = kind {
                self.remark_on_order(owner, giver);
            }
        }
        findings.retain_mut(|Finding { id, kind }| {
            match (self.removed.get(id), &mut *kind) {
                (Some((_, RemovalAction::Delete | RemovalAction::Purge)), _) => return false,
                (Some((by, RemovalAction::Release)), FindingKind::Exists { owner_labels, .. }) => {
                    *owner_labels = OwnerLabels::Released(by.clone());
                }
                (Some((_, RemovalAction::Orphan)), FindingKind::Exists { owner_labels, .. }) => {
                    *owner_labels = OwnerLabels::None
                }
                (_, FindingKind::Rejected(fault)) => {
                    if let Some(what) = self.comes_earlier(id, &fault.message) {
                        *kind = FindingKind::Unchecked(format!(
                            "its {what} comes with an earlier step"
                        ));
                    }
                }
                _ => {}
            }
            true
        });
        self.part(owner).findings = Some(findings.clone());
    }

    fn remark_on_order(&mut self, taker: &Owner, giver: &Owner) {
        if giver.namespace == taker.namespace && !giver.is_sibling_of(taker) {
            let (first, second) = (&taker.installation, &giver.installation);
            let text = format!(
                "it takes objects from {}: apply {first} before {second}, or they are deleted",
                taker.name_for(giver)
            );
            self.remarks.insert((taker.clone(), text));
        }
    }

    fn remark_on(&mut self, owner: &Owner, record: Option<&Record>, step: &Step) {
        let text = match step {
            Step::CopyRecord { from, .. } => {
                self.remark_on_order(owner, from);
                format!("it is {} renamed, and keeps its version and ledger", owner.name_for(from))
            }
            Step::DeleteRecord if record.is_some_and(loses_backups) => {
                "its backups are deleted with it; `stanchion backup` prints them".to_owned()
            }
            _ => return,
        };
        self.remarks.insert((owner.clone(), text));
    }

    fn comes_earlier(&self, id: &ObjectId, refusal: &str) -> Option<&'static str> {
        let mut groups = self.definitions.keys().filter_map(|name| crd::group_of(name));
        let missing = |name: &String| {
            self.namespaces.contains(name)
                && refusal.contains(&format!("namespaces \"{name}\" not found"))
        };
        if groups.any(|group| group == id.kind.group) {
            return Some("CRD");
        }
        id.namespace.as_ref().is_some_and(missing).then_some("namespace")
    }

    /// A dry run that finds nothing in the way.
    pub fn try_out(&mut self, owner: &Owner, trial: &PreflightRequest) -> PreparationResult {
        let kind = FindingKind::Exists {
            owner_labels: OwnerLabels::Managed(owner.clone()),
            applied_before: true,
        };
        let crds = trial.diff_target.snapshot.content.render.chart_crds.iter();
        let found = crds.map(|name| Finding { id: ObjectId::of_crd(name), kind: kind.clone() });
        PreparationResult::Preflighted(found.collect())
    }

    /// `None` for what would not end: the health rules of a hop that is held.
    pub fn carry_out(
        &mut self,
        owner: &Owner,
        seen: &ObservedState,
        step: &Step,
    ) -> Option<StepOutcome> {
        let hop = seen.record().and_then(|record| record.hop.as_ref());
        self.remark_on(owner, seen.record(), step);
        if let Step::Relabel { former, ids, .. } = step {
            self.relabel(owner, former, ids);
        }
        let well = || LiveStatus {
            resource_version: String::new(),
            ownership: Ownership::This,
            health: Health::Current,
            lagging: false,
            stuck_pods: Vec::new(),
            drift: None,
            autoscaled: false,
            stored_versions: Vec::new(),
        };
        Some(match step {
            Step::ReadRecord | Step::DetectExisting { .. } => return None,
            Step::ReadSnapshot(digest) => {
                StepOutcome::SnapshotRead(self.snapshots.get(digest)?.clone())
            }
            Step::Observe { ids, .. } => StepOutcome::Observed(
                ids.iter().map(|id| (id.clone(), Observation::Present(well()))).collect(),
            ),
            Step::Apply { writes, .. } => {
                writes.iter().for_each(|write| self.apply(owner, &write.manifest));
                let ids = writes.iter().map(|write| write.manifest.id().clone());
                StepOutcome::Applied(ids.map(|id| (id, Ok(well()))).collect())
            }
            Step::Remove(targets) => {
                if matches!(
                    hop.and_then(Hop::task),
                    Some(Task::Prune | Task::Remove | Task::RemoveRemaining)
                ) {
                    self.remove(owner, targets);
                }
                let gone = targets.iter().map(|(id, _)| (id.clone(), Ok(Removal::Gone)));
                StepOutcome::Removed(gone.collect())
            }
            Step::Run { .. } if hop.is_some_and(|hop| hop.halted) => return None,
            Step::Run { operation, .. }
                if matches!(**operation, Operation::Stop { launched: false, .. }) =>
            {
                StepOutcome::Progressed(Progress::Withdrawn)
            }
            Step::Run { operation, namespace } => {
                if matches!(**operation, Operation::EnsureNamespace) {
                    self.namespaces.insert(namespace.clone());
                }
                StepOutcome::Progressed(Progress::done(""))
            }
            Step::DeletePod(pod) => StepOutcome::Removed(vec![(pod.id.clone(), Ok(Removal::Gone))]),
            Step::Commit { record, .. }
            | Step::CopyRecord { record, .. }
            | Step::Relabel { record, .. } => {
                self.snapshots.extend(step.saves().iter().map(|it| (it.digest, it.clone())));
                self.note(owner, record);
                StepOutcome::Committed
            }
            Step::DeleteRecord => StepOutcome::Committed,
        })
    }

    fn apply(&mut self, owner: &Owner, manifest: &Manifest) {
        let id = manifest.id();
        self.applied.insert(id.clone(), owner.clone());
        if id.kind.is_crd() {
            self.definitions.insert(id.name.clone(), manifest.clone());
        } else if id.kind.is_namespace() {
            self.namespaces.insert(id.name.clone());
        }
    }

    fn relabel(&mut self, owner: &Owner, former: &BTreeSet<Owner>, ids: &[ObjectId]) {
        for id in ids {
            let mut names = self.relabeled.remove(id).map(|(names, _)| names).unwrap_or_default();
            names.extend(former.iter().cloned());
            self.relabeled.insert(id.clone(), (names, owner.clone()));
        }
    }

    fn remove(&mut self, owner: &Owner, targets: &[(ObjectId, RemovalAction)]) {
        self.removed.extend(
            targets
                .iter()
                .map(|(id, removal_action)| (id.clone(), (owner.clone(), *removal_action))),
        );
        if let Some(noted) = self.part(owner).hops.last_mut() {
            noted.simulated_hop.removed.extend_from_slice(targets);
        }
    }

    /// Writes down the hop of a record, if it is a new one.
    fn note(&mut self, owner: &Owner, record: &Record) {
        let part = self.part(owner);
        let Some(hop) = record.hop.as_ref().filter(|hop| !hop.halted) else { return };
        if part.hops.last().is_some_and(|last| last.hop.to.number == hop.to.number) {
            return;
        }
        let findings = part.findings.take();
        let mut simulated_hop = SimulatedHop {
            tasks: hop.tasks.iter().skip(hop.cursor).cloned().collect(),
            recipe: part.recipe.take(),
            taken: hop.taken_over.clone(),
            untried: !part.hops.is_empty() && hop.purpose == Purpose::Advance,
            ..SimulatedHop::default()
        };
        let rechecks = hop.tasks.iter().any(|task| matches!(task, Task::Recheck { .. }));
        for Finding { id, kind } in findings.into_iter().flatten() {
            match kind {
                FindingKind::Unchecked(why) => simulated_hop.unchecked.push((id, why)),
                FindingKind::Rejected(_)
                | FindingKind::Immutable(_)
                | FindingKind::UnsafeCrdChange(_)
                    if rechecks =>
                {
                    let why = "checked once the migrations and hooks have run";
                    simulated_hop.unchecked.push((id, why.to_owned()));
                }
                FindingKind::Immutable(_) => drop(simulated_hop.replaced.insert(id)),
                _ => {}
            }
        }
        let before = hop.baseline.or(record.healthy.as_ref().map(|healthy| healthy.snapshot));
        part.hops.push(Noted { hop: hop.clone(), before, simulated_hop });
    }

    /// The way to a version, or out. A chart that brings CRDs takes two hops for it.
    pub fn simulated_hop(&self, owner: &Owner, to: Option<&Version>) -> Option<SimulatedHop> {
        let mut hops = self.parts.get(owner)?.hops.iter().filter(|Noted { hop, .. }| match to {
            Some(version) => {
                matches!(hop.purpose, Purpose::Advance | Purpose::DeferredPrune)
                    && hop.to.version == *version
            }
            None => hop.purpose == Purpose::Uninstall,
        });
        let stored = |digest: Option<Digest>| self.snapshots.get(&digest?).cloned();
        let first = hops.next()?;
        let mut simulated_hop =
            SimulatedHop { before: stored(first.before), ..first.simulated_hop.clone() };
        let mut last = first;
        for next in hops {
            simulated_hop.tasks.extend_from_slice(&next.simulated_hop.tasks);
            simulated_hop.removed.extend_from_slice(&next.simulated_hop.removed);
            simulated_hop.recipe = next.simulated_hop.recipe.clone();
            last = next;
        }
        simulated_hop.after = stored(to.map(|_| last.hop.to.snapshot));
        Some(simulated_hop)
    }

    /// The hops, other than rollbacks, that removed something.
    pub fn removals(&self) -> impl Iterator<Item = (&Owner, &Hop)> {
        self.parts.iter().flat_map(|(owner, part)| {
            let removing = part.hops.iter().filter(|noted| !noted.simulated_hop.removed.is_empty());
            let hops = removing.map(move |noted| (owner, &noted.hop));
            hops.filter(|(_, hop)| hop.purpose != Purpose::Rollback)
        })
    }

    fn part(&mut self, owner: &Owner) -> &mut Part {
        self.parts.entry(owner.clone()).or_default()
    }
}

fn loses_backups(record: &Record) -> bool {
    record.hop.as_ref().is_some_and(|hop| hop.purpose == Purpose::Uninstall && !hop.halted)
        && record.ledger.0.iter().any(|entry| entry.backup.is_some())
}
