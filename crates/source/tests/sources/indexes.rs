use std::{fs, path::Path};

use serde_json::json;
use stanchion_api::{Reason, Retry};
use stanchion_model::Digest;
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

async fn repository() -> (Server, FetchRequest) {
    let identity = Identity::new();
    let server = Server::tls(&identity).await;
    let request = identity.trusted_by(helm(server.url("/charts/"), "shop"));
    (server, request)
}

#[tokio::test]
#[ignore = "needs helm"]
async fn what_the_real_helm_packages_and_indexes_is_found() {
    let (bench, (server, request)) = (Workbench::new(), repository().await);
    bench.run("helm create shop");
    bench.run("helm package shop --version v1.0.0");
    bench.run("helm package shop --version 1.1.0");
    let archive = bench.read("shop-v1.0.0.tgz");
    server.put("/charts/shop-v1.0.0.tgz", &archive);
    for flags in ["", "--json"] {
        bench.run(&format!("helm repo index . {flags}"));
        server.put("/charts/index.yaml", bench.read("index.yaml"));
        let package = fetch(&request).await.unwrap();
        assert_eq!(package.digest, Digest::of(&archive));
        assert!(text(&package, "Chart.yaml").contains("version: v1.0.0"));
    }
}

#[tokio::test]
async fn a_relative_url_is_resolved_against_the_repository_and_keeps_its_query() {
    let ((server, mut request), archive) = (repository().await, chart("1.0.0"));
    request.source.helm.as_mut().unwrap().repository = server.url("/charts?key=k");
    for (link, path) in
        [("a/s.tgz", "/charts/a/s.tgz"), ("../s.tgz", "/s.tgz"), ("/b.tgz", "/b.tgz")]
    {
        server.put("/charts/index.yaml", index("1.0.0", link, &archive));
        server.put(path, &archive);
        assert_eq!(listing(&fetch(&request).await.unwrap()), CHART);
        assert_eq!(server.targets().pop().unwrap(), format!("{path}?key=k"));
    }
    server.put("/charts/index.yaml", index("1.0.0", "/b.tgz?raw=1", &archive));
    fetch(&request).await.unwrap();
    assert_eq!(server.targets().pop().unwrap(), "/b.tgz?raw=1&key=k");
}

#[tokio::test]
async fn a_stale_digest_in_the_index_yields_only_to_a_pin_and_the_cache_keeps_the_warning() {
    let ((server, mut request), archive) = (repository().await, chart("1.0.0"));
    server.put("/charts/index.yaml", index("1.0.0", "shop.tgz", b"other"));
    server.put("/charts/shop.tgz", &archive);
    let message = fails(&request, Reason::DigestMismatch, Retry::Never).await;
    assert!(message.contains(&format!("index lists {}", Digest::of("other"))), "{message}");
    request.digest = Some(Digest::of("other"));
    fails(&request, Reason::DigestMismatch, Retry::Never).await;

    request.digest = Some(Digest::of(&archive));
    let cache = tempfile::tempdir().unwrap();
    let fetcher = Fetcher::new(cache.path().into());
    for _ in 0..2 {
        let warning = fetcher.fetch(&request).await.unwrap().warning.unwrap();
        assert!(warning.contains(&format!("it lists {}", Digest::of("other"))), "{warning}");
        assert_eq!(server.targets().len(), 6);
    }
    server.put("/charts/index.yaml", index("1.0.0", "shop.tgz", &archive));
    let unpinned = FetchRequest { digest: None, ..request.clone() };
    for request in [unpinned, request] {
        assert_eq!(fetcher.fetch(&request).await.unwrap().warning, None);
    }
}

#[tokio::test]
async fn an_index_is_read_however_it_was_written() {
    let ((server, request), archive) = (repository().await, chart("1.0.0"));
    let asset = archive.clone();
    server.on("/charts/s.tgz", move |request| {
        let wants_file = request.headers()["accept"].to_str().unwrap().contains("octet-stream");
        if wants_file { asset.clone() } else { b"{}".into() }
    });
    let (plain, hex) = (index("1.0.0", "s.tgz", &archive), Digest::of(&archive).hex());
    let twice =
        "{entries: {shop: [{}, {version: 1.0.0, urls: []}, {version: 1.0.0, urls: [s.tgz]}]}}";
    for (body, warns) in [
        (gzip(&plain), false),
        (format!("\u{feff}---\n{plain}").replace('\n', "\r\n").into(), false),
        (plain.replace(&hex, &hex.to_uppercase()).into(), false),
        (plain.replace(&hex, &hex[..32]).into(), true),
        (twice.into(), false),
    ] {
        server.put("/charts/index.yaml", body);
        let package = fetch(&request).await.unwrap();
        assert_eq!((listing(&package), package.warning.is_some()), (CHART.into(), warns));
    }
}

#[tokio::test]
async fn a_chart_on_plain_http_needs_the_indexs_digest() {
    let ((server, request), plain) = (repository().await, Server::plain().await);
    let link = plain.put("/shop.tgz", chart("1.0.0"));
    server.put("/charts/index.yaml", index("1.0.0", &link, &chart("1.0.0")));
    fetch(&request).await.unwrap();
    let bare = json!({"entries": {"shop": [{"version": "1.0.0", "urls": [link]}]}});
    server.put("/charts/index.yaml", bare.to_string());
    assert!(refused(&request).await.contains("plain HTTP"));
}

#[tokio::test]
async fn a_missing_version_names_the_nearest() {
    let (server, request) = repository().await;
    let versions = ["3.0.0", "1.2.0", "v1.0.1", "0.9.0", "latest", "1.0-rc", "0.8.0", "0.1.0"];
    let entries = versions.map(|version| format!("  - version: {version}\n")).concat();
    server.put("/charts/index.yaml", format!("entries:\n  other: ~\n  shop:\n  - null\n{entries}"));
    let message = fails(&request, Reason::VersionNotFound, Retry::Later).await;
    assert!(message.ends_with("the nearest are 0.9.0, 1.0.0-rc, 1.0.1, 1.2.0"), "{message}");

    server.put("/charts/index.yaml", "entries: {}");
    assert!(
        fails(&request, Reason::VersionNotFound, Retry::Later).await.contains("check the name")
    );
}

#[tokio::test]
async fn what_is_not_an_index_is_reported_without_being_quoted() {
    let (server, request) = repository().await;
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let aliases = format!("a0: &a0 hush\n{}entries: {{}}", (1..12).map(level).collect::<String>());
    let deep = format!("entries:\n  other: {}", "[".repeat(100_000));
    let deep_json = format!(r#"{{"entries": {{"other": {}"#, "[".repeat(100_000));
    for body in
        ["", "<p>hush</p>", "key: hush", r#"{"entries": "hush"}"#, &aliases, &deep, &deep_json]
    {
        server.put("/charts/index.yaml", body);
        let message = fails(&request, Reason::SourceUnavailable, Retry::Later).await;
        assert!(message.contains("not a Helm index") && !message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn an_archive_that_is_no_chart_is_refused() {
    let ((server, request), archive) = (repository().await, tgz(&[("a.yaml", YAML)]));
    server.put("/charts/index.yaml", index("1.0.0", &server.put("/s.tgz", &archive), &archive));
    assert!(refused(&request).await.contains("no Chart.yaml"));
}

/// The charts themselves are not at hand, so the proof is in what is asked for and expected.
#[tokio::test]
#[ignore = "needs ../shared/upstream"]
async fn published_indexes_lead_through_a_mirror_to_their_own_url_and_digest() {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/upstream/helm-indexes");
    let (server, mut request) = repository().await;
    request.mirrors = vec![mirror("https://", &server.url("/mirror/"))];
    for (file, name) in
        [("dex", "dex"), ("ingress-nginx", "ingress-nginx"), ("vmware-tanzu", "velero")]
    {
        let published = fs::read_to_string(folder.join(format!("{file}.yaml"))).unwrap();
        let entry = &stanchion_model::yaml::from_str(&published).unwrap()["entries"][name][3];
        let link = entry["urls"][0].as_str().unwrap();
        server.put("/mirror/charts.test/index.yaml", &published);
        server.put(&format!("/mirror/{}", link.strip_prefix("https://").unwrap()), "stand-in");
        request.source = helm("https://charts.test".into(), name).source;
        request.version = entry["version"].as_str().unwrap().parse().unwrap();
        let message = fails(&request, Reason::DigestMismatch, Retry::Never).await;
        assert!(message.contains(entry["digest"].as_str().unwrap()), "{message}");
    }
}
