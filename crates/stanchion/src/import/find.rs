//! Finds what Helm and clusterctl have installed, and where it came from.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::{Value, json};
use stanchion_api::{BundleSpec, catalog, meta::OwnerLabels};
use stanchion_cluster::{Cluster, helm};
use stanchion_model::{Object, Version};

pub struct Found {
    pub name: String,
    pub namespace: String,
    /// The component's fields that say what it is.
    pub fields: Value,
    pub values: Option<Value>,
    /// What the user must check.
    pub advice: Option<String>,
}

/// An error says why something is left out.
type Findings = Vec<Result<Found, String>>;

pub async fn releases(
    cluster: &Cluster,
    namespace: Option<&str>,
    repositories: &BTreeMap<String, String>,
) -> anyhow::Result<Findings> {
    let selector = "owner=helm,name,status!=superseded";
    let secrets = cluster.list_all("v1", "Secret", namespace, Some(selector)).await;
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for secret in secrets.context("listing Helm's releases")? {
        let key = [secret.namespace(), secret.label("name")];
        releases
            .entry(key.map(|part| part.unwrap_or_default().to_owned()))
            .or_default()
            .push(secret);
    }
    let found = releases.into_iter().filter_map(|([namespace, name], secrets)| {
        Some(release(namespace, name, helm::current(&secrets)?, repositories))
    });
    Ok(found.collect())
}

fn release(
    namespace: String,
    name: String,
    secret: &Object,
    repositories: &BTreeMap<String, String>,
) -> Result<Found, String> {
    let what = format!("the release {namespace}/{name}");
    let release = helm::decode(secret)
        .ok_or_else(|| format!("{what}, which cannot be read or has no exact chart version"))?;
    let chart = release.chart.metadata.name;
    let mut fields = json!({"version": release.chart.metadata.version, "releaseName": name});
    let mut advice = None;
    if let Some(repository) = repositories.get(&chart) {
        fields["source"] = json!({"helm": {"repository": repository, "chart": chart}});
    } else {
        let (bundle, repository) = entry(|bundle| {
            let helm = bundle.source.helm.as_ref().filter(|helm| helm.chart == chart)?;
            Some(helm.repository.clone())
        })
        .ok_or_else(|| format!("{what}; say where its chart is with --repository {chart}=URL"))?;
        fields["bundle"] = bundle.into();
        advice = Some(format!("check that its chart came from {repository}"));
    }
    let values = Some(release.config).filter(|v| v.as_object().is_some_and(|map| !map.is_empty()));
    Ok(Found { name, namespace, fields, values, advice })
}

pub async fn providers(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Findings> {
    let api = "clusterctl.cluster.x-k8s.io/v1alpha3";
    let inventory = match cluster.list_all(api, "Provider", namespace, None).await {
        Err(error) if error.is_absence() => Vec::new(),
        listed => listed.context("listing clusterctl's providers")?,
    };
    let unmanaged =
        inventory.iter().filter(|entry| !matches!(OwnerLabels::of(entry), OwnerLabels::Managed(_)));
    Ok(unmanaged.map(provider).collect())
}

fn provider(listed: &Object) -> Result<Found, String> {
    let what = format!("the provider {}", listed.name());
    let version = listed.text("/version").and_then(|text| text.parse::<Version>().ok());
    let version = version.ok_or_else(|| format!("{what}, which has no exact version"))?;
    let (bundle, ()) =
        entry(|it| (it.provider.as_ref()?.label() == listed.name()).then_some(()))
            .ok_or_else(|| format!("{what}, which is not in the catalog; write a Bundle for it"))?;
    Ok(Found {
        name: bundle.to_owned(),
        namespace: listed.namespace().unwrap_or_default().to_owned(),
        fields: json!({"bundle": bundle, "version": version}),
        values: None,
        advice: Some(
            "add the variables that clusterctl was given, which it does not record".into(),
        ),
    })
}

/// The first entry of the catalog that `matches` makes something of.
fn entry<T>(matches: impl Fn(&BundleSpec) -> Option<T>) -> Option<(&'static str, T)> {
    catalog::names().find_map(|name| Some((name, matches(&*catalog::find(name)?)?)))
}
