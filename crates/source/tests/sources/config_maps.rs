use stanchion_api::{Reason, Reference, Retry, Source, Verify};
use stanchion_model::Digest;
use stanchion_source::FetchRequest;

use crate::support::*;

fn config_map(keys: &[(&str, impl AsRef<[u8]>)]) -> FetchRequest {
    let config_map_ref = Some(Reference { name: "shop".into() });
    let mut request = request(Source { config_map_ref, ..Source::default() });
    request.access.config_map = data(keys);
    request
}

#[tokio::test]
async fn keys_come_in_order_and_are_hashed_as_stored() {
    let packed = gzip("second");
    let mut request = config_map(&[("b.yaml.gz", packed.as_slice()), ("a", b"first")]);
    let package = fetch(&request).await.unwrap();
    assert_eq!(listing(&package), "manifests: a b.yaml.gz");
    assert_eq!(text(&package, "b.yaml.gz"), "second");
    assert_eq!(package.digest, Digest::of([b"first", packed.as_slice()].concat()));

    request.digest = Some(Digest::of("first"));
    assert!(fails(&request, Reason::DigestMismatch, Retry::Never).await.contains("ConfigMap shop"));
}

#[tokio::test]
async fn a_key_may_hold_a_chart_archive() {
    let package = fetch(&config_map(&[("shop.tgz", chart("1.0.0"))])).await.unwrap();
    assert_eq!((listing(&package), package.digest), (CHART.into(), Digest::of(chart("1.0.0"))));
}

#[tokio::test]
async fn a_providers_metadata_is_a_key_of_its_own() {
    for key in ["metadata.yaml", "metadata"] {
        let keys = config_map(&[("components", YAML), (key, "series")]);
        let package = fetch(&FetchRequest { with_metadata: true, ..keys }).await.unwrap();
        assert_eq!(listing(&package), "manifests: components");
        assert_eq!(package.metadata.unwrap(), b"series");
    }
    let without = FetchRequest { with_metadata: true, ..config_map(&[("components", YAML)]) };
    assert!(refused(&without).await.contains("no metadata.yaml"));
}

#[tokio::test]
async fn an_empty_config_map_is_refused() {
    assert!(refused(&config_map(&[] as &[(&str, &str)])).await.contains("holds no"));
}

#[tokio::test]
async fn a_demand_for_a_signature_is_never_ignored() {
    let mut request = config_map(&[("a.yaml", YAML)]);
    request.source.verify = Some(Verify { public_key_secret_ref: Reference { name: "k".into() } });
    fails(&request, Reason::SignatureInvalid, Retry::Never).await;
    let pem = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    request.access.public_keys = data(&[("cosign.pub", pem)]);
    assert!(fails(&request, Reason::InvalidSpec, Retry::Never).await.contains("`verify`"));
}
