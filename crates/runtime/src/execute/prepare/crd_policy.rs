//! Carries out `crds: Create` on a render. Under `Skip`, the folder has been left out already.

use std::collections::BTreeSet;

use stanchion_api::{CrdPolicy, Fault, Reason, snapshot::Render};
use stanchion_cluster::Cluster;
use stanchion_model::{Manifest, ObjectId, enumerate};

use crate::concurrency::fan_out;

/// `cluster` is `None` offline. `pending_crds` will exist by the time that the render is applied.
pub(super) async fn apply(
    policy: CrdPolicy,
    render: &mut Render,
    cluster: Option<&Cluster>,
    pending_crds: &[Manifest],
) -> Result<(), Fault> {
    if policy == CrdPolicy::Upgrade {
        return Ok(());
    }
    let crds = render.objects.iter().map(Manifest::id).filter(|id| id.kind.is_crd());
    let others =
        Vec::from_iter(crds.map(|id| &id.name).filter(|it| !render.chart_crds.contains(it)));
    if !others.is_empty() {
        render.warnings.push(format!(
            "crds: {policy:?} covers only a chart's crds/ folder, so these CRDs are still upgraded: {}",
            enumerate(others)
        ));
    }

    let mut existing = BTreeSet::from_iter(pending_crds.iter().map(|it| it.id().name.clone()));
    if let Some(cluster) = cluster {
        existing.extend(find_existing(cluster, &render.chart_crds).await?);
    }
    existing.retain(|name| render.chart_crds.contains(name));
    render.chart_crds.retain(|name| !existing.contains(name));
    render.objects.retain(|it| !(it.id().kind.is_crd() && existing.contains(&it.id().name)));
    render.shared_crds.extend(existing);
    Ok(())
}

async fn find_existing(cluster: &Cluster, names: &[String]) -> Result<Vec<String>, Fault> {
    let reads = names.iter().map(async |name| {
        let id = ObjectId::of_crd(name);
        match cluster.get_metadata("apiextensions.k8s.io/v1", &id).await {
            Ok(live) => Ok(live.map(|_| name.clone())),
            Err(error) => Err(error.fault(Reason::PreflightFailed, format_args!("reading {id}"))),
        }
    });
    fan_out(reads).await.into_iter().filter_map(Result::transpose).collect()
}
