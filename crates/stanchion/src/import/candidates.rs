//! Matches Helm's releases and clusterctl's providers with the sources that they came from.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::{Value, json};
use stanchion_api::catalog;
use stanchion_cluster::Cluster;
use stanchion_runtime::detect::{self, HelmRelease, InstalledProvider};

/// A release or a provider that a component can adopt.
pub struct ImportCandidate {
    pub name: String,
    pub namespace: String,
    /// The component's version, and its Bundle or source.
    pub fields: Value,
    pub values: Option<Value>,
    /// What the user must check.
    pub advice: Option<String>,
}

/// `repositories` maps charts to URLs. Each inner error names something that is left out, and why.
pub async fn find_candidates(
    cluster: &Cluster,
    namespace: Option<&str>,
    repositories: &BTreeMap<String, String>,
) -> anyhow::Result<Vec<Result<ImportCandidate, String>>> {
    let releases =
        detect::helm_releases(cluster, namespace).await.context("listing Helm's releases")?;
    let providers =
        detect::providers(cluster, namespace).await.context("listing clusterctl's providers")?;
    let releases = releases.into_iter().map(|release| from_release(release, repositories));
    let providers = providers.into_iter().filter(|each| !each.is_managed).map(from_provider);
    Ok(releases.chain(providers).collect())
}

fn from_release(
    HelmRelease { namespace, name, content, .. }: HelmRelease,
    repositories: &BTreeMap<String, String>,
) -> Result<ImportCandidate, String> {
    let what = format!("the release {namespace}/{name}");
    let Some(release) = content else {
        return Err(format!("{what}, which cannot be read or has no exact chart version"));
    };
    let chart = release.chart.metadata.name;
    let mut fields = json!({"version": release.chart.metadata.version, "releaseName": name});
    let mut advice = None;
    if let Some(repository) = repositories.get(&chart) {
        fields["source"] = json!({"helm": {"repository": repository, "chart": chart}});
    } else if let Some((bundle, repository)) = bundle_of_chart(&chart) {
        fields["bundle"] = bundle.into();
        advice = Some(format!("check that its chart came from {repository}"));
    } else {
        return Err(format!("{what}; say where its chart is with --repository {chart}=URL"));
    }
    let has_values = release.config.as_object().is_some_and(|map| !map.is_empty());
    let values = has_values.then_some(release.config);
    Ok(ImportCandidate { name, namespace, fields, values, advice })
}

fn from_provider(
    InstalledProvider { id, version, .. }: InstalledProvider,
) -> Result<ImportCandidate, String> {
    let what = format!("the provider {}", id.name);
    let Some(version) = version else {
        return Err(format!("{what}, which has no exact version"));
    };
    let Some(bundle) = bundle_of_provider(&id.name) else {
        return Err(format!("{what}, which is not in the catalog; write a Bundle for it"));
    };
    Ok(ImportCandidate {
        name: bundle.to_owned(),
        namespace: id.namespace.unwrap_or_default(),
        fields: json!({"bundle": bundle, "version": version}),
        values: None,
        advice: Some(
            "add the variables that clusterctl was given, which it does not record".into(),
        ),
    })
}

/// The name and the repository of the catalog's first Bundle that installs a chart of this name.
fn bundle_of_chart(chart: &str) -> Option<(&'static str, String)> {
    catalog::names().find_map(|name| {
        let helm = catalog::find(name)?.source.helm.clone()?;
        (helm.chart == chart).then_some((name, helm.repository))
    })
}

fn bundle_of_provider(label: &str) -> Option<&'static str> {
    catalog::names().find(|name| {
        let provider = catalog::find(name).and_then(|bundle| bundle.provider.clone());
        provider.is_some_and(|provider| provider.label() == label)
    })
}
