use axum::http::StatusCode;
use serde_json::json;
use stanchion_api::{Reason, Retry, Source};
use stanchion_model::Digest;
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm"]
async fn a_chart_has_the_digest_that_helm_printed_however_its_version_is_spelt() {
    let registry = Registry::start(Auth::Open).await;
    for version in ["1.0.0", "v1.1.0", "1.2.0+build.1"] {
        let digest = registry.push_chart(version);
        for request in [registry.helm(), registry.oci("charts/shop")] {
            let request = FetchRequest { version: version.parse().unwrap(), ..request };
            let package = fetch(&request).await.unwrap();
            assert_eq!((package.digest, listing(&package)), (digest, CHART.into()));
        }
    }
    let missing = FetchRequest { version: "1.1.5".parse().unwrap(), ..registry.helm() };
    let message = fails(&missing, Reason::VersionNotFound, Retry::Later).await;
    assert!(message.ends_with("1.0.0, 1.1.0, 1.2.0+build.1"), "{message}");
    fails(&registry.oci("nothing"), Reason::VersionNotFound, Retry::Later).await;
    let moved = FetchRequest { digest: Some(Digest::of("earlier")), ..registry.helm() };
    fails(&moved, Reason::DigestMismatch, Retry::Never).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm"]
async fn basic_and_token_logins_work_and_a_wrong_password_is_lasting() {
    for auth in [Auth::Basic, Auth::Token] {
        let registry = Registry::start(auth).await;
        let (digest, mut request) = (registry.push_chart("1.0.0"), registry.helm());
        let docker = json!({"auths": {&registry.host: {"username": "me", "password": PASSWORD}}});
        let mut good = vec![
            data(&[("username", "me"), ("password", PASSWORD)]),
            data(&[(".dockerconfigjson", docker.to_string())]),
        ];
        if matches!(auth, Auth::Token) {
            good.push(data(&[("token", registry.bench.read("token"))]));
        }
        for secret in good {
            request.access.credentials = secret;
            assert_eq!(fetch(&request).await.unwrap().digest, digest);
        }
        for secret in [None, data(&[("username", "me"), ("password", "wrong")])] {
            request.access.credentials = secret;
            let message = fails(&request, Reason::SourceUnavailable, Retry::Later).await;
            assert!(message.contains("credentialsSecretRef"), "{message}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm"]
async fn a_registry_without_tls_needs_a_digest_and_a_hit_needs_no_registry() {
    let mut registry = Registry::start(Auth::Plain).await;
    let digest = registry.push_chart("1.0.0");
    assert!(refused(&registry.helm()).await.contains("give a `digest`"));

    let request = FetchRequest { digest: Some(digest), ..registry.helm() };
    let fetcher = Fetcher::new(registry.bench.path("cache"));
    fetcher.fetch(&request).await.unwrap();
    registry.stop();
    assert_eq!(listing(&fetcher.fetch(&request).await.unwrap()), CHART);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm"]
async fn a_registry_can_be_a_mirror_or_be_named_by_an_index() {
    let registry = Registry::start(Auth::Open).await;
    let digest = registry.push_chart("1.0.0");
    let server = Server::tls(&registry.identity).await;
    let upstream = format!("oci://{}/up", server.address);
    let mirrors = vec![mirror(&upstream, &format!("oci://{}/charts", registry.host))];
    server.put("/index.yaml", index("1.0.0", &format!("{upstream}/shop:1.0.0"), &chart("1.0.0")));
    for (repository, digest) in [(upstream, digest), (server.url(""), Digest::of(chart("1.0.0")))] {
        let request = FetchRequest { mirrors: mirrors.clone(), ..helm(repository, "shop") };
        assert_eq!(fetch(&registry.identity.trusted_by(request)).await.unwrap().digest, digest);
    }
    assert_eq!(server.targets(), ["/index.yaml"]);
}

#[tokio::test]
#[ignore = "needs docker-registry, helm"]
async fn artifacts_in_the_layouts_of_flux_and_oras_are_unpacked() {
    let registry = Registry::start(Auth::Plain).await;
    let archive = tgz(&[("prod/a.yaml", YAML), ("test/b.yaml", YAML)]);
    let layer =
        registry.push_layer("flux", "application/vnd.cncf.flux.content.v1.tar+gzip", archive);
    let mut flux = registry.oci("flux");
    flux.digest = Some(registry.push_artifact("flux", "1.0.0", &[layer.await]).await);
    flux.source.path = Some("prod".into());
    assert_eq!(listing(&fetch(&flux).await.unwrap()), "manifests: prod/a.yaml");

    let mut layers = Vec::new();
    for title in ["components.yaml", "metadata.yaml", "README.md", "../a.yaml"] {
        let mut layer =
            registry.push_layer("oras", "application/vnd.oci.image.layer.v1.tar", title).await;
        layer["annotations"] = json!({"org.opencontainers.image.title": title});
        layers.push(layer);
    }
    let mut oras = FetchRequest { with_metadata: true, ..registry.oci("oras") };
    oras.digest = Some(registry.push_artifact("oras", "1.0.0", &layers[..3]).await);
    let package = fetch(&oras).await.unwrap();
    assert_eq!(listing(&package), "manifests: components.yaml");
    assert_eq!(package.metadata.unwrap(), b"metadata.yaml");
    oras.digest = Some(registry.push_artifact("oras", "1.0.0", &layers).await);
    assert!(refused(&oras).await.contains("leaves its folder"));
}

/// A stand-in for a registry, for what a real one would not store or say.
async fn misbehaving(layer: serde_json::Value) -> (Server, FetchRequest) {
    let (server, manifest) = (Server::plain().await, json!({"layers": [layer]}).to_string());
    server.put("/v2/shop/manifests/1.0.0", &manifest);
    let mut request = request(Source { oci: Some(server.url("/shop")), ..Source::default() });
    request.digest = Some(Digest::of(manifest));
    (server, request)
}

#[tokio::test]
async fn a_layers_urls_are_not_followed_and_its_bytes_are_checked() {
    let elsewhere = Server::plain().await;
    let (digest, urls) = (Digest::of(YAML), [elsewhere.put("/layer", YAML)]);
    let (server, request) =
        misbehaving(json!({"digest": digest, "size": YAML.len(), "urls": urls})).await;
    fails(&request, Reason::SourceUnavailable, Retry::Later).await;
    server.put(&format!("/v2/shop/blobs/{digest}"), YAML.to_uppercase());
    fails(&request, Reason::DigestMismatch, Retry::Never).await;
    assert!(elsewhere.targets().is_empty());
}

#[tokio::test]
async fn an_artifact_over_the_limit_is_refused_before_any_layer_is_fetched() {
    let (server, request) = misbehaving(json!({"digest": Digest::of(""), "size": u64::MAX})).await;
    assert!(refused(&request).await.contains("64 MiB"));
    assert_eq!(server.targets().len(), 1);
}

#[tokio::test]
async fn a_host_that_was_redirected_to_cannot_ask_for_the_login() {
    let (storage, digest) = (Server::plain().await, Digest::of(YAML));
    let challenge = [("www-authenticate", format!(r#"Bearer realm="{}""#, storage.url("/token")))];
    let blob = storage.on("/blob", move |_| (StatusCode::UNAUTHORIZED, challenge.clone()));
    let (server, mut request) = misbehaving(json!({"digest": digest, "size": YAML.len()})).await;
    server.redirect(&format!("/v2/shop/blobs/{digest}"), &blob);
    request.access.credentials = data(&[("token", "t")]);
    fails(&request, Reason::SourceUnavailable, Retry::Later).await;
    assert_eq!(storage.logins(), ["none"]);
}
