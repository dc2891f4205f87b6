//! What a new CRD would do to the objects that are stored under the old one.

use std::collections::BTreeSet;

use stanchion_api::{
    Reason,
    observation::{FindingKind, VersionDrop},
};
use stanchion_cluster::{Cluster, Error};
use stanchion_model::{
    Object,
    crd::{self, SchemaChange},
    enumerate,
};

use crate::execute::storage_check::StorageChange;

pub(super) async fn compare(
    cluster: &Cluster,
    live: &Object,
    new: &Object,
) -> Result<Vec<FindingKind>, Error> {
    let kind = crd::defined_kind(live);
    let mut kinds = Vec::new();
    for version in crd::served_versions(live) {
        let Some(change) = SchemaChange::between(live, new, version) else { continue };
        let mut objects = cluster.list(
            cluster.resource(&format!("{}/{version}", kind.group), &kind.kind).await?,
            None,
            None,
        );
        let mut harmed = Vec::new();
        while let Some(page) = objects.next_page().await? {
            let harm = page
                .iter()
                .map(|object| (object.id(), change.harm(object.json())))
                .filter(|(_, harm)| !harm.is_empty());
            harmed.extend(harm.map(|(id, harm)| format!("{id} ({})", enumerate(harm))));
        }
        if !harmed.is_empty() {
            kinds.push(FindingKind::UnsafeCrdChange(format!(
                "the new schema of {version} would harm {}",
                enumerate(harmed)
            )));
            break;
        }
    }

    let (Some(old), Some(successor)) = (crd::storage_version(live), crd::storage_version(new))
    else {
        return Ok(kinds);
    };
    if old != successor {
        kinds.push(FindingKind::ChangesStorage(successor.to_owned()));
    }
    let stored = crd::stored_versions(live);
    let (before, after) = (crd::versions(live), crd::versions(new));
    let dropped: BTreeSet<&str> =
        before.iter().chain(&stored).copied().filter(|version| !after.contains(version)).collect();
    if dropped.contains(old) && !before.contains(&successor) {
        let mut objects = cluster.list(cluster.preferred(&kind).await?, None, None);
        if objects.next_page().await?.is_some_and(|page| !page.is_empty()) {
            kinds.push(FindingKind::Rejected(Reason::PreflightFailed.persistent(format!(
                "{} stores its objects as {old} and knows no {successor}, and the new one drops {old}; go by way of a release that has both",
                live.id()
            ))));
        }
    } else if old != successor || !dropped.is_empty() {
        // A migration rewrites the objects under the old CRD, in the version that it stores if that stays.
        let rewritten_as = if dropped.contains(old) { successor } else { old };
        let change = StorageChange {
            cluster,
            live,
            rewritten_as: (!dropped.is_empty()).then_some(rewritten_as),
            next: Some(new),
        };
        let can_convert =
            crd::has_conversion_webhook(live) && crd::served_versions(live).contains(&successor);
        if old != successor && crd::has_conversion_webhook(new) && !can_convert {
            kinds.push(FindingKind::Unchecked(format!(
                "its conversion to {successor} comes with this hop"
            )));
        }
        match change.harm().await {
            Ok(harm) => kinds.extend(harm.map(FindingKind::UnsafeCrdChange)),
            // The hop may fix the webhook, and a migration checks again before it writes.
            Err(error) if error.is_from_webhook() => kinds.push(FindingKind::Unchecked(
                "a webhook did not take part in the check of its stored objects".to_owned(),
            )),
            Err(error) => return Err(error),
        }
    }
    if !dropped.is_empty() {
        kinds.push(FindingKind::DropsVersions(VersionDrop {
            crd: live.name().to_owned(),
            stored: stored.iter().any(|version| dropped.contains(version)),
            versions: dropped.into_iter().map(str::to_owned).collect(),
            successor: successor.to_owned(),
        }));
    }
    Ok(kinds)
}
