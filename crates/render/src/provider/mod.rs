//! Prepares a Cluster API provider as clusterctl does, so that either can follow the other.

mod namespace;

use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{Fault, Provider, ProviderType};
use stanchion_model::{Manifest, Object, Version, enumerate, yaml};

use crate::{fault::render_failed, output::RenderOutput};

const INVENTORY_CRD: &str = include_str!("crd.yaml");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProviderMetadata {
    release_series: Vec<ReleaseSeries>,
}

#[derive(Deserialize)]
struct ReleaseSeries {
    #[serde(default)]
    major: u64,
    #[serde(default)]
    minor: u64,
    contract: String,
}

/// The contract that a provider's `metadata.yaml` gives this version, or else the one in its
/// Bundle.
pub fn contract(
    provider: &Provider,
    metadata: Option<&[u8]>,
    version: &Version,
) -> Result<String, Fault> {
    let bytes = metadata.ok_or_else(|| {
        render_failed("the provider has no metadata.yaml; publish one beside its components file")
    })?;
    let value = yaml::decode(bytes)
        .and_then(|text| yaml::from_str(&text))
        .map_err(|error| render_failed(format!("metadata.yaml, {error}")))?;
    let ProviderMetadata { release_series } = serde_json::from_value(value).map_err(|_| {
        render_failed("metadata.yaml is unusable; it needs releaseSeries, each with major, minor and contract")
    })?;
    let (major, minor) = (version.major(), version.minor());
    if let Some(series) = release_series.iter().find(|it| (it.major, it.minor) == (major, minor)) {
        return Ok(series.contract.clone());
    }
    provider.contracts.get(&format!("{major}.{minor}")).cloned().ok_or_else(|| {
        let listed = enumerate(release_series.iter().map(|s| format!("{}.{}", s.major, s.minor)));
        render_failed(format!(
            "metadata.yaml has no release series {major}.{minor}, only [{listed}]; \
             check the version and the source, or add the series to the Bundle's provider.contracts"
        ))
    })
}

/// Moves the provider into `namespace`, labels it and adds its entry in clusterctl's inventory.
pub fn transform(
    output: &mut RenderOutput,
    provider: &Provider,
    namespace: &str,
    version: &Version,
) -> Result<(), Fault> {
    let mut manifests = output.take();
    let namespaces: Vec<_> =
        manifests.iter().map(Manifest::id).filter(|id| id.kind.is_namespace()).collect();
    match namespaces.len() {
        0 => manifests.push(to_manifest(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        )?),
        1 => {}
        _ => {
            return Err(render_failed(format!(
                "a provider lives in one namespace, but this holds {}; check the source",
                enumerate(namespaces)
            )));
        }
    }
    manifests.push(to_manifest(inventory_entry(provider, namespace, version))?);
    for manifest in manifests {
        let mut object = manifest.unpack();
        namespace::move_into(&mut object, namespace);
        object.set_label("clusterctl.cluster.x-k8s.io", "");
        object.set_label("cluster.x-k8s.io/provider", &provider.label());
        output.push(Manifest::from(&object))?;
    }
    if provider.role == ProviderType::Core {
        // Without the provider's labels, or `clusterctl delete` would take every entry with it.
        let crd = to_manifest(yaml::from_str(INVENTORY_CRD).expect("the embedded CRD is YAML"))?;
        if output.objects.iter().all(|manifest| manifest.id() != crd.id()) {
            output.push(crd)?;
        }
    }
    Ok(())
}

fn inventory_entry(provider: &Provider, namespace: &str, version: &Version) -> Value {
    let role = match provider.role {
        ProviderType::Core => "CoreProvider",
        ProviderType::Bootstrap => "BootstrapProvider",
        ProviderType::ControlPlane => "ControlPlaneProvider",
        ProviderType::Infrastructure => "InfrastructureProvider",
        ProviderType::Ipam => "IPAMProvider",
        ProviderType::RuntimeExtension => "RuntimeExtensionProvider",
        ProviderType::Addon => "AddonProvider",
    };
    json!({
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
        "kind": "Provider",
        "metadata": {
            "name": provider.label(),
            "namespace": namespace,
            "labels": {"clusterctl.cluster.x-k8s.io/core": "inventory"},
        },
        "providerName": provider.name,
        "type": role,
        "version": format!("v{version}"),
    })
}

fn to_manifest(value: Value) -> Result<Manifest, Fault> {
    let object = Object::try_from(value).map_err(|_| {
        render_failed("the provider's name or namespace is empty; set it in the Bundle")
    })?;
    Ok(Manifest::from(&object))
}
