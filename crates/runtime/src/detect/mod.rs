//! Finds what Helm and clusterctl have installed, for adoption and for `stanchion import`.

use std::collections::BTreeMap;

use stanchion_api::{
    Fault, Provider, Reason, meta::OwnerLabels, observation::ExistingInstall, state::Placement,
};
use stanchion_cluster::{Cluster, Error, helm};
use stanchion_model::{Object, ObjectId, Version};

/// The current revision of a Helm release.
pub struct HelmRelease {
    pub namespace: String,
    pub name: String,
    /// The Secret in which Helm stores this revision.
    pub secret: ObjectId,
    /// `None` if the Secret cannot be decoded, or the chart has no exact version.
    pub content: Option<helm::StoredRelease>,
}

/// A `Provider` object, in which clusterctl records a provider that it installed.
pub struct InstalledProvider {
    /// The name is the provider's label, such as `infrastructure-aws`.
    pub id: ObjectId,
    /// `None` unless the recorded version is exact.
    pub version: Option<Version>,
    /// Whether one of Stanchion's components owns the object.
    pub is_managed: bool,
}

/// What Helm, or clusterctl if the component is a `provider`, has installed in a component's place.
pub async fn existing_install(
    cluster: &Cluster,
    placement: &Placement,
    provider: Option<&Provider>,
) -> Result<ExistingInstall, Fault> {
    match provider {
        Some(provider) => installed_by_clusterctl(cluster, placement, provider).await,
        None => installed_by_helm(cluster, placement).await,
    }
}

/// The Helm releases of a namespace, or of all namespaces, sorted by namespace and name.
pub async fn helm_releases(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<HelmRelease>, Error> {
    list_releases(cluster, namespace, "owner=helm,name,status!=superseded").await
}

/// The providers of a namespace, or of all namespaces. Empty if clusterctl's CRD is not installed.
pub async fn providers(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<InstalledProvider>, Error> {
    let api_version = "clusterctl.cluster.x-k8s.io/v1alpha3";
    let objects = match cluster.list_all(api_version, "Provider", namespace, None).await {
        Err(error) if error.is_absence() => return Ok(Vec::new()),
        listed => listed?,
    };
    let providers = objects.iter().map(|object| InstalledProvider {
        id: object.id(),
        version: object.text("/version").and_then(|version| version.parse().ok()),
        is_managed: matches!(OwnerLabels::of(object), OwnerLabels::Managed(_)),
    });
    Ok(providers.collect())
}

async fn installed_by_helm(
    cluster: &Cluster,
    placement: &Placement,
) -> Result<ExistingInstall, Fault> {
    let selector = format!("owner=helm,name={}", placement.release_name);
    let mut releases = list_releases(cluster, Some(&placement.namespace), &selector)
        .await
        .map_err(|error| error.fault(Reason::PreflightFailed, "looking for a Helm release"))?;
    let Some(release) = releases.pop() else {
        return Ok(ExistingInstall::default());
    };
    let Some(content) = release.content else {
        return Err(Reason::PreflightFailed.persistent(format!(
            "{} is not a Helm release with an exact chart version; delete it, and set adoptedVersion",
            release.secret
        )));
    };
    Ok(ExistingInstall {
        version: Some(content.chart.metadata.version),
        helm_values: Some(content.config),
    })
}

async fn installed_by_clusterctl(
    cluster: &Cluster,
    placement: &Placement,
    provider: &Provider,
) -> Result<ExistingInstall, Fault> {
    let all = providers(cluster, None)
        .await
        .map_err(|error| error.fault(Reason::PreflightFailed, "looking for a Provider"))?;
    let Some(installed) = all.into_iter().find(|each| each.id.name == provider.label()) else {
        return Ok(ExistingInstall::default());
    };
    if installed.id.namespace.as_ref() != Some(&placement.namespace) {
        return Err(Reason::PreflightFailed.persistent(format!(
            "{} is installed in another namespace; set the component's namespace to that one",
            installed.id
        )));
    }
    Ok(ExistingInstall { version: installed.version, helm_values: None })
}

async fn list_releases(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<HelmRelease>, Error> {
    let secrets = cluster.list_all("v1", "Secret", namespace, Some(selector)).await?;
    Ok(current_releases(secrets))
}

/// Helm keeps one Secret for each revision of a release.
fn current_releases(secrets: Vec<Object>) -> Vec<HelmRelease> {
    let mut revisions = BTreeMap::<_, Vec<Object>>::new();
    for secret in secrets {
        let namespace = secret.namespace().unwrap_or_default().to_owned();
        let name = secret.label("name").unwrap_or_default().to_owned();
        revisions.entry((namespace, name)).or_default().push(secret);
    }
    let releases = revisions.into_iter().filter_map(|((namespace, name), secrets)| {
        let secret = helm::current(&secrets)?;
        Some(HelmRelease { namespace, name, secret: secret.id(), content: helm::decode(secret) })
    });
    releases.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(namespace: &str, release: &str, revision: &str, status: &str) -> Object {
        let labels = json!({"name": release, "version": revision, "status": status});
        let name = format!("{release}.v{revision}");
        Object::new("v1", "Secret", json!({"namespace": namespace, "name": name, "labels": labels}))
    }

    #[test]
    fn each_release_is_found_once_at_its_deployed_revision() {
        let releases = current_releases(vec![
            secret("b", "shop", "1", "deployed"),
            secret("b", "shop", "2", "failed"),
            secret("a", "shop", "7", "deployed"),
            secret("a", "gone", "1", "uninstalled"),
        ]);
        let found = Vec::from_iter(releases.iter().map(|it| (&*it.namespace, &*it.secret.name)));
        assert_eq!(found, [("a", "shop.v7"), ("b", "shop.v1")]);
    }

    #[test]
    fn a_release_that_was_uninstalled_with_its_history_kept_is_not_installed() {
        let found = |statuses: &[&str]| {
            let history = (1..).zip(statuses);
            let history =
                history.map(|(n, status): (u8, _)| secret("a", "shop", &n.to_string(), status));
            current_releases(history.collect()).pop().map(|release| release.secret.name)
        };
        assert_eq!(found(&["superseded", "uninstalled"]), None);
        assert_eq!(found(&["deployed", "uninstalled"]), None);
        assert_eq!(found(&["deployed", "uninstalled", "failed"]).unwrap(), "shop.v3");
        assert_eq!(found(&["superseded", "uninstalled", "deployed"]).unwrap(), "shop.v3");
    }
}
