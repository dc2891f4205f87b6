//! Versions that are not written as SemVer has it.

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::json;
use stanchion_api::{Reason, Retry};
use stanchion_model::Digest;
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

/// As a publisher wrote it, and as a component names it.
const SPELLINGS: [(&str, &str); 6] = [
    ("52.4", "52.4.0"),
    ("2024.01.15", "2024.1.15"),
    ("v1.2", "1.2.0"),
    ("7", "7.0.0"),
    ("3.0.0+up1.2", "3.0.0"),
    ("4.01-rc.1+a", "4.1.0-rc.1+a"),
];

fn at(version: &str, request: &FetchRequest) -> FetchRequest {
    FetchRequest { version: version.parse().unwrap(), ..request.clone() }
}

/// Without quotes, some versions are numbers in YAML. Helm refuses such an index.
async fn repository(versions: &[&str], quote: &str) -> (Server, Identity, FetchRequest) {
    let identity = Identity::new();
    let server = Server::tls(&identity).await;
    let mut index = "apiVersion: v1\nentries:\n  shop:\n".to_owned();
    for (number, version) in versions.iter().enumerate() {
        let url = server.put(&format!("/{number}.tgz"), chart(version));
        let digest = Digest::of(chart(version)).hex();
        index += &format!(
            "  - {{name: shop, version: {quote}{version}{quote}, digest: {digest}, urls: ['{url}']}}\n"
        );
    }
    server.put("/index.yaml", index);
    let request = identity.trusted_by(helm(server.url(""), "shop"));
    (server, identity, request)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs helm"]
async fn an_index_gives_the_archive_that_it_gives_helm() {
    let (server, identity, request) = repository(&SPELLINGS.map(|(written, _)| written), "'").await;
    let bench = Workbench::new();
    bench.write("ca.pem", &identity.ca);
    for (number, (_, version)) in SPELLINGS.into_iter().enumerate() {
        let pull = format!(
            "helm pull shop --repo {} --ca-file ca.pem --version {version}",
            server.url("")
        );
        tokio::task::block_in_place(|| bench.run(&pull));
        let pulled = Digest::of(bench.read(&format!("{number}.tgz")));
        assert_eq!(fetch(&at(version, &request)).await.unwrap().digest, pulled, "{version}");
    }
}

#[tokio::test]
async fn of_several_entries_the_pin_picks_one_and_else_the_exact_version_does() {
    let listed = ["1.10", "1.1", "2.0+a", "2.0", "2.0.0", "3.0.0+a", "3.0.0+b"];
    let (_server, _, request) = repository(&listed, "").await;
    for (version, pin, found) in [
        ("1.10.0", false, "1.10"),
        ("1.1.0", false, "1.1"),
        ("2.0.0", false, "2.0.0"),
        ("2.0.0", true, "2.0"),
        ("3.0.0", true, "3.0.0+b"),
        ("3.0.0+b", false, "3.0.0+b"),
    ] {
        let digest = Digest::of(chart(found));
        let request = FetchRequest { digest: pin.then_some(digest), ..at(version, &request) };
        assert_eq!(fetch(&request).await.unwrap().digest, digest, "{found}");
    }
    for version in ["3.0.0", "3.0.0+c"] {
        let message = fails(&at(version, &request), Reason::VersionNotFound, Retry::Later).await;
        assert!(message.ends_with("3.0.0+a, 3.0.0+b"), "{message}");
    }
}

#[tokio::test]
async fn a_tag_is_found_in_any_spelling_and_so_is_its_copy_in_a_mirror() {
    let (registry, bench, mirror) =
        (MockRegistry::start().await, Workbench::new(), Server::plain().await);
    let pushed = SPELLINGS.map(|(written, _)| registry.push(&written.replace('+', "_"), written));
    mirror.serve_folder(bench.path("mirror"));
    for ((_, version), pushed) in SPELLINGS.into_iter().zip(pushed) {
        let request = at(version, &registry.request());
        let (digest, copy) = Fetcher::new(bench.path("cache")).copy(&request).await.unwrap();
        assert_eq!(pushed["digest"], digest.to_string(), "{version}");
        copy.save(&bench.path("mirror")).unwrap();
        let mirrors = copy.mirrors(&mirror.url(""));
        fetch(&FetchRequest { digest: Some(digest), mirrors, ..request }).await.unwrap();
    }
}

#[tokio::test]
async fn an_alias_is_not_taken_for_a_version_nor_a_list_that_fails_for_a_missing_one() {
    let registry = MockRegistry::start().await;
    for (tag, version) in [("1.2", "1.2.7"), ("3.0.0_a", "3.0.0+a"), ("3.0.0_b", "3.0.0+b")] {
        registry.push(tag, version);
    }
    for version in ["1.2.0", "3.0.0"] {
        fails(&at(version, &registry.request()), Reason::VersionNotFound, Retry::Later).await;
    }
    registry.front(|request| {
        request
            .uri()
            .path()
            .ends_with("/list")
            .then(|| StatusCode::TOO_MANY_REQUESTS.into_response())
    });
    fails(&registry.request(), Reason::SourceUnavailable, Retry::Soon).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs helm"]
async fn a_chart_is_found_in_an_image_index_as_helm_finds_it() {
    const INDEX: &str = "application/vnd.oci.image.index.v1+json";
    let registry = MockRegistry::start().await;
    let config = registry.put("blobs", "application/vnd.oci.image.config.v1+json", "{}");
    let layer = registry.put(
        "blobs",
        "application/vnd.oci.image.layer.v1.tar+gzip",
        tgz(&[("a.yaml", YAML)]),
    );
    let image = json!({"config": config, "layers": [layer]});
    let image = registry.put_manifest("image", "application/vnd.oci.image.manifest.v1+json", image);
    let (chart, other) = (registry.push("chart", "1.0.0"), registry.push("other", "2.0.0"));
    let index = registry.put_manifest("1.0.0", INDEX, json!({"manifests": [&image, &chart]}));
    assert!(registry.helm_pulls("1.0.0", &json!({})));
    let package = fetch(&registry.request()).await.unwrap();
    assert_eq!((json!(package.digest), listing(&package)), (index["digest"].clone(), CHART.into()));
    for manifests in [json!([image]), json!([chart, other])] {
        registry.put_manifest("1.0.0", INDEX, json!({"manifests": manifests}));
        assert!(refused(&registry.request()).await.contains("must list one chart"));
    }
}
