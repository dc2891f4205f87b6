//! Prepares a hop without changing anything: fetches, renders, and runs preflight.

mod crd;
mod crd_policy;
mod helm_proxy;
mod preflight;
mod render;
mod schemas;
mod seal;

use std::collections::BTreeMap;

use stanchion_api::Fault;
use stanchion_plan::{Preparation, PreparationResult, RenderRequest};

pub(crate) use self::render::{RenderContext, render};
use super::{context::ExecutionContext, scrub};

/// The result is scrubbed of secrets.
pub(super) async fn run(
    context: &ExecutionContext,
    preparation: Preparation,
) -> Result<PreparationResult, Fault> {
    let mut secrets = context.redactor();
    let mut result = match preparation {
        Preparation::Render(request) => {
            let render_context = RenderContext {
                tools: &context.tools,
                resolved: &context.installation.resolved,
                connected: Some(&context.installation),
                owner: &context.owner,
                snapshots: &context.snapshots,
                pending_crds: &context.pending_crds,
            };
            let rendered =
                render(&render_context, context.installation.references(), *request).await;
            return rendered.map(PreparationResult::Rendered);
        }
        Preparation::Fetch(requests) => fetch(context, requests).await,
        Preparation::Preflight(request) => {
            secrets.extend(&request.diff_target.snapshot.content.inputs.secrets);
            preflight::run(context, &request).await.map(PreparationResult::Preflighted)
        }
    };
    scrub::preparation_result(&secrets, &mut result);
    result
}

pub(super) fn name(preparation: &Preparation) -> &'static str {
    match preparation {
        Preparation::Fetch(_) => "Fetch",
        Preparation::Render(_) => "Render",
        Preparation::Preflight(_) => "Preflight",
    }
}

/// Downloads and verifies each version of a route.
async fn fetch(
    context: &ExecutionContext,
    requests: Vec<RenderRequest>,
) -> Result<PreparationResult, Fault> {
    let mirrors = &context.installation.resolved.spec.mirrors;
    let mut digests = BTreeMap::new();
    for request in requests {
        let fetch = context.installation.references().fetch_request(&request, mirrors).await?;
        let package = context.tools.fetcher.fetch_for(&context.owner, &fetch).await?;
        digests.insert(request.version, package.digest);
    }
    Ok(PreparationResult::Fetched(digests))
}
