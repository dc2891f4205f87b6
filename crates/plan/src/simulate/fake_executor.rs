//! The executor of a simulation: every write succeeds at once, and is only written down.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{
    intent::RemovalAction,
    meta::{Owner, OwnerLabels},
    observation::{
        Finding, FindingKind, Health, LiveStatus, Observation, Ownership, Progress, Removal,
    },
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, ObjectId};

use super::{fake_cluster::FakeCluster, hop_log::HopLog};
use crate::{
    spec::ResolvedInstallation,
    step::{
        Operation, PreflightRequest, Preparation, PreparationResult, Step, StepOutcome,
        StoredSnapshot,
    },
};

#[derive(Default)]
pub(super) struct FakeExecutor {
    pub cluster: FakeCluster,
    pub snapshots: BTreeMap<Digest, StoredSnapshot>,
    pub logs: BTreeMap<Owner, HopLog>,
    /// What a reader of the plan must know, and its steps do not show.
    pub warnings: BTreeSet<(Owner, String)>,
}

impl FakeExecutor {
    /// Whether only the real cluster can answer a step. Objects are assumed to be healthy, except
    /// those of a component that has failed or whose cluster has changed.
    pub fn needs_real_step(
        &self,
        installation: &ResolvedInstallation,
        record: Option<&Record>,
        step: &Step,
    ) -> bool {
        match step {
            Step::ReadRecord | Step::DetectExisting { .. } => true,
            Step::ReadSnapshot(digest) => !self.snapshots.contains_key(digest),
            Step::Observe { .. } => record.is_some_and(|record| {
                let has_failed = record.active_hop().is_none() && record.failure.is_some();
                has_failed || record.cluster != installation.target.uid
            }),
            _ => false,
        }
    }

    /// Fetches and renders are always real. Preflight is real only for a component's first hop:
    /// after that, a dry run would meet objects that would no longer be there.
    pub fn needs_real_preparation(&self, owner: &Owner, preparation: &Preparation) -> bool {
        !matches!(preparation, Preparation::Preflight(_))
            || self.logs.get(owner).is_none_or(HopLog::is_empty)
    }

    pub fn log(&mut self, owner: &Owner) -> &mut HopLog {
        self.logs.entry(owner.clone()).or_default()
    }

    pub fn note_real_step(&mut self, owner: &Owner, outcome: &StepOutcome) {
        match outcome {
            StepOutcome::RecordRead(Some(record)) => self.log(owner).add(record),
            StepOutcome::SnapshotRead(stored) => {
                self.snapshots.insert(stored.digest, stored.clone());
            }
            _ => {}
        }
    }

    /// Corrects what a real dry run found for what other components would have done before it.
    pub fn correct_real_preflight(&mut self, owner: &Owner, findings: &mut Vec<Finding>) {
        for finding in findings.iter_mut() {
            self.cluster.correct_for_writes(finding);
            if let FindingKind::Exists { owner_labels: OwnerLabels::Managed(giver), .. } =
                &finding.kind
            {
                self.warn_of_order(owner, giver);
            }
        }
        findings.retain_mut(|it| self.cluster.correct_for_removals_and_prerequisites(it));
        self.log(owner).findings.clone_from(findings);
    }

    fn warn_of_order(&mut self, taker: &Owner, giver: &Owner) {
        if giver.namespace == taker.namespace && !giver.is_sibling_of(taker) {
            let (first, second) = (&taker.installation, &giver.installation);
            let text = format!(
                "it takes objects from {}: apply {first} before {second}, or they are deleted",
                taker.name_for(giver)
            );
            self.warnings.insert((taker.clone(), text));
        }
    }

    /// A dry run that finds nothing in the way, and finds the chart's CRDs in place.
    pub fn preflight(owner: &Owner, request: &PreflightRequest) -> PreparationResult {
        let owner_labels = OwnerLabels::Managed(owner.clone());
        let kind = FindingKind::Exists { owner_labels, applied_before: true };
        let crds = request.diff_target.snapshot.content.render.chart_crds.iter();
        let found = crds.map(|name| Finding { id: ObjectId::of_crd(name), kind: kind.clone() });
        PreparationResult::Preflighted(found.collect())
    }

    /// `record` is the one before the step. `None` for a step that is left unanswered.
    pub fn run(
        &mut self,
        owner: &Owner,
        record: Option<&Record>,
        step: &Step,
    ) -> Option<StepOutcome> {
        let hop = record.and_then(|record| record.hop.as_ref());
        Some(match step {
            Step::ReadRecord | Step::DetectExisting { .. } => return None,
            Step::ReadSnapshot(digest) => {
                StepOutcome::SnapshotRead(self.snapshots.get(digest)?.clone())
            }
            Step::Observe { ids, .. } => StepOutcome::Observed(
                ids.iter().map(|id| (id.clone(), Observation::Present(healthy()))).collect(),
            ),
            Step::Apply { writes, .. } => {
                let mut results = Vec::new();
                for write in writes {
                    self.cluster.apply(owner, &write.manifest);
                    results.push((write.manifest.id().clone(), Ok(healthy())));
                }
                StepOutcome::Applied(results)
            }
            Step::Remove(removals) => {
                // The deletion of hooks is no part of a plan.
                if let Some(Task::Prune | Task::Remove | Task::RemoveRemaining) =
                    hop.and_then(Hop::task)
                {
                    for (id, action) in removals {
                        self.cluster.removed.insert(id.clone(), (owner.clone(), *action));
                        if *action == RemovalAction::Release {
                            self.cluster.released.insert((id.clone(), owner.clone()));
                        }
                    }
                    self.log(owner).add_removals(removals);
                }
                StepOutcome::Removed(
                    removals.iter().map(|(id, _)| (id.clone(), Ok(Removal::Gone))).collect(),
                )
            }
            // A hop that is held polls its health rules for ever.
            Step::Run { .. } if hop.is_some_and(|hop| hop.halted) => return None,
            Step::Run { operation, namespace } => StepOutcome::Progressed(match **operation {
                Operation::Stop { launched: false, .. } => Progress::Withdrawn,
                Operation::EnsureNamespace => {
                    self.cluster.namespaces.insert(namespace.clone());
                    Progress::done("")
                }
                _ => Progress::done(""),
            }),
            Step::DeletePod(pod) => StepOutcome::Removed(vec![(pod.id.clone(), Ok(Removal::Gone))]),
            Step::Commit { record, save } => self.commit(owner, record, save),
            Step::CopyRecord { from, record, save } => {
                self.warn_of_order(owner, from);
                let text = format!(
                    "it is {} renamed, and keeps its version and ledger",
                    owner.name_for(from)
                );
                self.warnings.insert((owner.clone(), text));
                self.commit(owner, record, save)
            }
            Step::Relabel { former, ids, record } => {
                self.cluster.relabel(owner, former, ids);
                self.commit(owner, record, &[])
            }
            Step::DeleteRecord => {
                if record.is_some_and(loses_backups) {
                    let text = "its backups are deleted with it; `stanchion backup` prints them";
                    self.warnings.insert((owner.clone(), text.to_owned()));
                }
                StepOutcome::Committed
            }
        })
    }

    fn commit(&mut self, owner: &Owner, record: &Record, save: &[StoredSnapshot]) -> StepOutcome {
        self.snapshots.extend(save.iter().map(|stored| (stored.digest, stored.clone())));
        self.log(owner).add(record);
        StepOutcome::Committed
    }
}

fn healthy() -> LiveStatus {
    LiveStatus {
        resource_version: String::new(),
        ownership: Ownership::This,
        health: Health::Current,
        lagging: false,
        stuck_pods: Vec::new(),
        drift: None,
        autoscaled: false,
        stored_versions: Vec::new(),
        newer_crd: None,
    }
}

fn loses_backups(record: &Record) -> bool {
    record.active_hop().is_some_and(|hop| hop.purpose == Purpose::Uninstall)
        && record.ledger.0.iter().any(|entry| entry.backup.is_some())
}
