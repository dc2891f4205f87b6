//! The hops that one component makes in a simulation.

use std::collections::BTreeMap;

use stanchion_api::{
    intent::RemovalAction,
    observation::{Finding, FindingKind},
    snapshot::Snapshot,
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, ObjectId, Version};

use super::result::SimulatedHop;
use crate::step::{RenderRequest, StoredSnapshot};

#[derive(Default)]
pub(super) struct HopLog {
    hops: Vec<LoggedHop>,
    /// Of the hop that is being prepared.
    pub render_request: Option<RenderRequest>,
    /// Likewise.
    pub findings: Vec<Finding>,
    /// The component has consent to `Recreate`.
    pub may_recreate: bool,
}

struct LoggedHop {
    hop: Hop,
    before: Option<Digest>,
    simulated: SimulatedHop,
}

impl HopLog {
    pub fn is_empty(&self) -> bool {
        self.hops.is_empty()
    }

    /// Logs the hop of a record, if it is a new one.
    pub fn add(&mut self, record: &Record) {
        let Some(hop) = record.active_hop() else { return };
        if self.hops.last().is_some_and(|last| last.hop.to.number == hop.to.number) {
            return;
        }
        let mut simulated = SimulatedHop {
            tasks: hop.tasks.iter().skip(hop.cursor).cloned().collect(),
            render_request: self.render_request.take(),
            taken_over: hop.taken_over.clone(),
            untried: !self.is_empty() && hop.purpose == Purpose::Advance,
            ..SimulatedHop::default()
        };
        let rechecks = hop.tasks.iter().any(|task| matches!(task, Task::Recheck { .. }));
        for Finding { id, kind } in self.findings.drain(..) {
            match kind {
                FindingKind::Unchecked(why) => simulated.unchecked.push((id, why)),
                FindingKind::Immutable(_) if self.may_recreate => {
                    simulated.replaced.insert(id);
                }
                FindingKind::Rejected(_)
                | FindingKind::Immutable(_)
                | FindingKind::UnsafeCrdChange(_)
                    if rechecks =>
                {
                    let why = "checked once the migrations and hooks have run";
                    simulated.unchecked.push((id, why.to_owned()));
                }
                _ => {}
            }
        }
        let before = hop.baseline.or(record.healthy.as_ref().map(|healthy| healthy.snapshot));
        self.hops.push(LoggedHop { hop: hop.clone(), before, simulated });
    }

    pub fn add_removals(&mut self, removals: &[(ObjectId, RemovalAction)]) {
        if let Some(last) = self.hops.last_mut() {
            last.simulated.removed.extend_from_slice(removals);
        }
    }

    /// The hop to a version, or with `None` the uninstall. A chart that brings CRDs takes two
    /// recorded hops, which count as one.
    pub fn find(
        &self,
        to: Option<&Version>,
        snapshots: &BTreeMap<Digest, StoredSnapshot>,
    ) -> Option<SimulatedHop> {
        let mut hops = self.hops.iter().filter(|LoggedHop { hop, .. }| match hop.purpose {
            Purpose::Advance | Purpose::DeferredPrune => to == Some(&hop.to.version),
            Purpose::Uninstall => to.is_none(),
            Purpose::Rollback => false,
        });
        let mut last = hops.next()?;
        let mut merged = last.simulated.clone();
        merged.before = last.before.and_then(|digest| snapshots.get(&digest)).cloned();
        let first = snapshots.get(&last.hop.to.snapshot);
        for next in hops {
            merged.tasks.extend_from_slice(&next.simulated.tasks);
            merged.removed.extend_from_slice(&next.simulated.removed);
            merged.render_request = next.simulated.render_request.clone();
            last = next;
        }
        if to.is_some() {
            merged.after = snapshots.get(&last.hop.to.snapshot).cloned();
            if let Some(first) = first {
                add_created_crds(&mut merged, &first.content);
            }
        }
        Some(merged)
    }

    /// The hops, other than rollbacks, that removed something.
    pub fn removing(&self) -> impl Iterator<Item = &Hop> {
        let removing = self.hops.iter().filter(|logged| !logged.simulated.removed.is_empty());
        removing.map(|logged| &logged.hop).filter(|hop| hop.purpose != Purpose::Rollback)
    }
}

/// Under `crds: Create` only a hop's first render has the CRDs that it creates. The plan shows them
/// as created, and not that they are then let go.
fn add_created_crds(hop: &mut SimulatedHop, first: &Snapshot) {
    let created = Vec::from_iter(first.objects().iter().filter(|it| first.is_create_only(it.id())));
    if let Some(after) = &mut hop.after
        && !created.is_empty()
    {
        *after = after.content.with_objects(created).into();
        hop.removed.retain(|(id, _)| !first.is_create_only(id));
    }
}
