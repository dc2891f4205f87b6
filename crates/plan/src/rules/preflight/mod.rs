//! May a render be applied? Whatever can be refused is refused here, before the first write.

mod check;
mod compatibility;
mod findings;
mod mass_prune;
mod ownership;
mod served;

use std::collections::BTreeSet;

use stanchion_api::{
    CrdPolicy, Fault,
    observation::{Finding, FindingKind, VersionDrop},
    snapshot::Snapshot,
};
use stanchion_model::ObjectId;

pub(crate) use self::{
    check::PreflightCheck,
    findings::{Deferral, refusal},
};
use super::{remote_crds, self_upgrade};

/// What preflight learned that shapes the hop.
#[derive(Default)]
pub(crate) struct PreflightResult {
    /// The existing objects that the hop takes over.
    pub taken_over: BTreeSet<ObjectId>,
    pub version_drops: Vec<VersionDrop>,
    /// CRDs, each with its new storage version.
    pub storage_changes: Vec<(String, String)>,
    /// A chart's `crds/` has a CRD that the cluster lacked, so the render did not see its API.
    pub brings_chart_crds: bool,
    /// The objects whose refusal is put off, because a migration or a hook may fix its cause.
    pub deferred: Vec<ObjectId>,
}

/// The checks that need no dry run.
pub(crate) fn check_render(check: &PreflightCheck) -> Result<(), Fault> {
    self_upgrade::check_lockout(check.component, check.next, check.snapshot)?;
    compatibility::check_immutable_values(check)?;
    compatibility::check_contract(check)
}

/// Judges what the dry runs found. `None` while that waits for another component's render.
pub(crate) fn check_findings(
    check: &mut PreflightCheck,
    findings: &[Finding],
) -> Result<Option<PreflightResult>, Fault> {
    let Some(taken_over) = ownership::check(check, findings)? else { return Ok(None) };
    let brings_chart_crds = lacks_a_chart_crd(check.snapshot, findings);
    let mut result = PreflightResult { taken_over, brings_chart_crds, ..Default::default() };

    let deferral = Deferral::of(check.component, check.next, check.snapshot);
    for finding in findings {
        match refusal(check.component, finding) {
            Some(_) if deferral.covers(finding) => result.deferred.push(finding.id.clone()),
            Some(fault) => return Err(fault),
            None => {}
        }
        match &finding.kind {
            FindingKind::DropsVersions(drop) => {
                remote_crds::check_spokes(check.namespace, check.component, drop)?;
                result.version_drops.push(drop.clone());
            }
            FindingKind::ChangesStorage(version) => {
                result.storage_changes.push((finding.id.name.clone(), version.clone()));
            }
            _ => {}
        }
    }

    let has_passed = served::check(check)? && mass_prune::check(check)?;
    Ok(has_passed.then_some(result))
}

fn lacks_a_chart_crd(snapshot: &Snapshot, findings: &[Finding]) -> bool {
    let exists = |name: &String| {
        findings.iter().any(|Finding { id, kind }| {
            matches!(kind, FindingKind::Exists { .. }) && id.kind.is_crd() && id.name == *name
        })
    };
    // Under `Create`, the render has only those that were missing when it was made.
    let was_missing = |name: &String| snapshot.inputs.crds == CrdPolicy::Create || !exists(name);
    snapshot.render.chart_crds.iter().any(was_missing)
}
