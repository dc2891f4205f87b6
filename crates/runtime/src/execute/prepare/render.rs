//! Fetches and renders one version, and makes the result ready to apply.

use std::{sync::Arc, time::Instant};

use stanchion_api::{
    Fault, Reason,
    meta::Owner,
    snapshot::{Inputs, Snapshot},
};
use stanchion_cluster::helm::HelmOwnership;
use stanchion_model::{Digest, Manifest, package::Content};
use stanchion_plan::{RenderRequest, RenderResult, ResolvedInstallation};
use stanchion_render::RenderInput;
use tracing::debug;

use super::{crd_policy, helm_proxy::HelmProxy, schemas, seal};
use crate::{
    concurrency::blocking,
    execute::{context::PackageTools, scrub},
    resolve::{ConnectedInstallation, ReferenceReader},
};

pub(crate) struct RenderContext<'a> {
    pub tools: &'a PackageTools,
    pub resolved: &'a ResolvedInstallation,
    /// `None` offline, where Helm's `lookup` finds nothing and its capabilities are its defaults.
    pub connected: Option<&'a ConnectedInstallation>,
    pub owner: &'a Owner,
    /// The component's earlier renders, for the secrets in them.
    pub snapshots: &'a [Arc<Snapshot>],
    /// CRDs that will have been installed by the time that the render is applied.
    pub pending_crds: &'a [Manifest],
}

/// A fault is scrubbed of secrets.
pub(crate) async fn render(
    context: &RenderContext<'_>,
    references: ReferenceReader<'_>,
    request: RenderRequest,
) -> Result<RenderResult, Fault> {
    let mut secrets =
        scrub::redactor(context.resolved, &context.owner.component, context.snapshots, None);
    secrets.extend(&request.inputs.secrets);
    let result = fetch_and_render(context, references, request).await;
    result.map_err(|fault| Fault { message: secrets.redact(&fault.message), ..fault })
}

async fn fetch_and_render(
    context: &RenderContext<'_>,
    mut references: ReferenceReader<'_>,
    request: RenderRequest,
) -> Result<RenderResult, Fault> {
    let fetch = references.fetch_request(&request, &context.resolved.spec.mirrors).await?;
    let package = context.tools.fetcher.fetch_for(context.owner, &fetch).await?;
    let source_warning = package.warning.clone();
    let (digest, metadata_digest) = (package.digest, package.metadata.as_ref().map(Digest::of));
    debug!(version = %request.version, %digest, "fetched the package");

    let cluster = context.connected.map(|connected| &connected.target);
    let proxy = match (cluster, &package.content) {
        (Some(cluster), Content::Chart(_)) => {
            Some(HelmProxy::start(cluster.clone(), helm_ownership(context, &request)).await?)
        }
        _ => None,
    };
    let RenderRequest { version, placement, provider, inputs, is_upgrade, previous, .. } = request;
    let secrets = scrub::redactor(
        context.resolved,
        &context.owner.component,
        context.snapshots,
        Some(&inputs),
    );
    let namespace = placement.namespace;
    let rendering = context.tools.renderer.render(RenderInput {
        namespace: namespace.clone(),
        release_name: placement.release_name,
        inputs: Inputs { secrets, ..inputs.clone() },
        package,
        version,
        is_upgrade,
        provider,
        kubeconfig: proxy.as_ref().map(|proxy| proxy.kubeconfig().into()),
    });
    let began = Instant::now();
    let rendered = match context.connected {
        Some(connected) => connected.accessor.while_reachable(rendering).await,
        None => rendering.await,
    };
    let was_throttled = proxy.is_some() && cluster.is_some_and(|it| it.was_throttled_since(began));
    let mut render = match rendered {
        // Helm's lookups may have used up the render's time, which is no fault of the chart.
        Err(Fault { reason: Reason::RenderFailed, message, .. }) if was_throttled => {
            let message = format!("the API server answered 429 during the render: {message}");
            return Err(Reason::TargetUnreachable.transient(message));
        }
        rendered => rendered?,
    };
    drop(proxy);
    render.warnings.splice(..0, source_warning);
    debug!(objects = render.objects.len(), hooks = render.hooks.len(), "rendered");

    crd_policy::apply(inputs.crds, &mut render, cluster, context.pending_crds).await?;
    let listed = context.resolved.components.get(&context.owner.component);
    let destination = seal::Destination {
        scopes: seal::scopes(cluster, &render, context.pending_crds).await?,
        schemas: schemas::for_nulls(cluster, &render, context.pending_crds).await?,
        namespace,
        owner: context.owner.clone(),
        is_adoption: previous.is_empty() && listed.is_some_and(|listed| listed.spec.adopt),
    };
    let snapshot = blocking(move || seal::snapshot(render, inputs, &previous, &destination));
    Ok(RenderResult { snapshot: snapshot.await?, digest, metadata_digest })
}

fn helm_ownership(context: &RenderContext, request: &RenderRequest) -> HelmOwnership {
    let chart_crds = request.previous.iter().flat_map(|stored| &stored.content.render.chart_crds);
    HelmOwnership {
        owner: context.owner.clone(),
        former_names: request.former_names.clone(),
        placement: request.placement.clone(),
        listed: context.resolved.components.keys().cloned().collect(),
        chart_crds: chart_crds.cloned().collect(),
    }
}
