use std::fs;

use serde_json::json;
use stanchion_api::Provider;

use super::*;

const METADATA: &str = "releaseSeries:\n- {major: 1, minor: 1, contract: v1beta1}\n\
                        - {major: 1, minor: 2, contract: v1beta2}";
const INVENTORY_CRD: &str = "providers.clusterctl.cluster.x-k8s.io";

fn provider(role: &str, name: &str, components: &str, metadata: &str) -> RenderInput {
    let provider: Provider = serde_json::from_value(json!({"type": role, "name": name})).unwrap();
    let mut request = RenderInput { provider: Some(provider), ..manifests(components) };
    request.package.metadata = Some(metadata.into());
    request
}

#[tokio::test]
async fn a_provider_gets_defaults_labels_a_namespace_and_an_inventory_entry() {
    let components = config_map("a", "  namespace: old\ndata: {gate: '${GATE:=off}'}");
    let render = render(provider("IPAM", "pool", &components, METADATA)).await;
    assert_eq!(render.contract.as_deref(), Some("v1beta2"));
    assert_eq!(names(&render), ["a", "shop", "ipam-pool"]);
    let object = named(&render, "a");
    assert_eq!((object.namespace(), object.text("/data/gate")), (Some("shop"), Some("off")));
    let entry = json!({
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
        "kind": "Provider",
        "metadata": {"name": "ipam-pool", "namespace": "shop", "labels": {
            "cluster.x-k8s.io/provider": "ipam-pool",
            "clusterctl.cluster.x-k8s.io": "",
            "clusterctl.cluster.x-k8s.io/core": "inventory",
        }},
        "providerName": "pool",
        "type": "IPAMProvider",
        "version": "v1.2.3",
    });
    assert_eq!(named(&render, "ipam-pool").into_json(), entry);
}

#[tokio::test]
async fn the_core_provider_brings_the_inventorys_crd_without_owning_it() {
    let render = render(provider("Core", "cluster-api", &config_map("a", ""), METADATA)).await;
    assert_eq!(named(&render, "cluster-api")["type"], "CoreProvider");
    assert_eq!(named(&render, INVENTORY_CRD).label("cluster.x-k8s.io/provider"), None);
}

#[tokio::test]
async fn an_unusable_provider_is_refused() {
    let refused =
        |components: &str, metadata| refusal(provider("Addon", "a", components, metadata));
    let one = config_map("a", "");
    let other_series = "releaseSeries: [{minor: 9, contract: v1beta1}]";
    assert_says(&refused(&one, other_series).await, "no release series 1.2, only [0.9]");
    assert_says(&refused(&one, "<html>").await, "needs releaseSeries");
    assert_says(&refused("${B}${A}", METADATA).await, "no value: A, B;");
    assert_says(&refused("", METADATA).await, "renders nothing");
    let two = (config_map("a", "") + &config_map("b", "")).replace("ConfigMap", "Namespace");
    assert_says(&refused(&two, METADATA).await, "Namespace a, Namespace b");
    let mut bare = provider("Addon", "a", &one, "");
    bare.package.metadata = None;
    assert_says(&refusal(bare).await, "no metadata.yaml");
}

#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn real_providers_keep_no_trace_of_their_own_namespace() {
    let upstream =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/upstream");
    for (project, version, file, role, own, contract) in [
        ("cluster-api", "1.10.10", "core", "Core", "capi-system", "v1beta1"),
        ("cluster-api", "1.14.0", "core", "Core", "capi-system", "v1beta2"),
        ("cluster-api", "1.13.5", "bootstrap", "Bootstrap", "bootstrap-system", "v1beta2"),
        ("cluster-api", "1.13.5", "control-plane", "ControlPlane", "plane-system", "v1beta2"),
        (
            "cluster-api-provider-cloudstack",
            "0.6.1",
            INFRA,
            "Infrastructure",
            "capc-system",
            "v1beta1",
        ),
        (
            "cluster-api-provider-vcluster",
            "0.2.2",
            INFRA,
            "Infrastructure",
            "vcluster-system",
            "v1beta1",
        ),
    ] {
        let read =
            |name: &str| fs::read_to_string(upstream.join(format!("{project}/v{version}/{name}")));
        let components = read(&format!("{file}-components.yaml")).unwrap();
        assert!(components.contains(own));
        let request = provider(role, "a", &components, &read("metadata.yaml").unwrap());
        let render = render(RenderInput { version: version.parse().unwrap(), ..request }).await;
        assert_eq!(render.contract.as_deref(), Some(contract));
        for manifest in render.objects.iter().filter(|m| m.id().name != INVENTORY_CRD) {
            assert!(!manifest.as_json().contains(own), "{manifest:?} of {project} {version}");
            assert_eq!(manifest.unpack().label("clusterctl.cluster.x-k8s.io"), Some(""));
        }
    }
}

const INFRA: &str = "infrastructure";
