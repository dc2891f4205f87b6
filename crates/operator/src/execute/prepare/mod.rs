//! Fetches and renders one version, and makes the result ready to apply.

mod crd;
mod preflight;
mod proxy;
mod seal;
pub(super) mod survival;

use std::collections::BTreeSet;

use stanchion_api::{Fault, meta::Owner, snapshot::Inputs, state::Placement};
use stanchion_cluster::helm::HelmOwnership;
use stanchion_model::{
    Digest, Manifest,
    package::{Content, Package},
};
use stanchion_plan::{RenderRequest, RenderResult, StoredSnapshot};

use self::proxy::Proxy;
use super::{Executor, blocking};
use crate::read::{References, Session};

impl Executor {
    pub(super) async fn render(&self, recipe: RenderRequest) -> Result<RenderResult, Fault> {
        let Session { key, home, resolved, .. } = &*self.session;
        let request = References::new(&self.context, home.clone(), key.namespace.clone())
            .request(&recipe, &resolved.spec.mirrors)
            .await?;
        let RenderRequest {
            version,
            placement,
            provider,
            inputs,
            is_upgrade,
            previous,
            former_names,
            ..
        } = recipe;
        let package = self.context.fetcher.fetch(&request).await?;
        let (digest, metadata_digest) = (package.digest, package.metadata.as_ref().map(Digest::of));

        let proxy = match package.content {
            Content::Chart(_) => {
                let ownership = self.ownership(&placement, &previous, former_names);
                Some(Proxy::start(self.cluster().clone(), ownership).await?)
            }
            _ => None,
        };
        let namespace = placement.namespace;
        let request = stanchion_render::RenderInput {
            namespace: namespace.clone(),
            release_name: placement.release_name,
            inputs: Inputs { secrets: self.secrets_with(&inputs), ..inputs.clone() },
            package,
            version,
            is_upgrade,
            provider,
            kubeconfig: proxy.as_ref().map(|proxy| proxy.kubeconfig().into()),
        };
        // Helm would wait for a silent spoke, in a place that other renders queue for.
        let render =
            self.session.site.while_answering(self.context.renderer.render(request)).await?;
        drop(proxy);
        let scopes = seal::scopes(Some(self.cluster()), &render, &self.foreseen).await?;
        let owner = self.owner.clone();
        let snapshot = blocking(move || {
            seal::snapshot(render, inputs, &previous, &scopes, &namespace, &owner)
        });
        Ok(RenderResult { snapshot: snapshot.await?, digest, metadata_digest })
    }

    fn ownership(
        &self,
        placement: &Placement,
        previous: &[StoredSnapshot],
        former_names: BTreeSet<Owner>,
    ) -> HelmOwnership {
        let chart_crds = previous.iter().flat_map(|stored| &stored.content.render.chart_crds);
        HelmOwnership {
            owner: self.owner.clone(),
            former_names,
            placement: placement.clone(),
            listed: self.session.resolved.components.keys().cloned().collect(),
            chart_crds: chart_crds.cloned().collect(),
        }
    }
}

/// With no cluster to ask: Helm's `lookup` finds nothing, and its capabilities are its defaults.
pub(crate) async fn render_unaided(
    package: Package,
    recipe: RenderRequest,
    owner: &Owner,
    foreseen: &[Manifest],
) -> Result<RenderResult, Fault> {
    let RenderRequest { version, placement, provider, inputs, is_upgrade, previous, .. } = recipe;
    let (digest, metadata_digest) = (package.digest, package.metadata.as_ref().map(Digest::of));
    let request = stanchion_render::RenderInput {
        namespace: placement.namespace.clone(),
        release_name: placement.release_name,
        inputs: inputs.clone(),
        kubeconfig: None,
        package,
        version,
        is_upgrade,
        provider,
    };
    let render = stanchion_render::Renderer::new().render(request).await?;
    let scopes = seal::scopes(None, &render, foreseen).await?;
    let snapshot = seal::snapshot(render, inputs, &previous, &scopes, &placement.namespace, owner)?;
    Ok(RenderResult { snapshot, digest, metadata_digest })
}
