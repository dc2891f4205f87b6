use stanchion_api::{Reason, Retry};
use stanchion_model::Digest;
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

fn signed_by(keys: &[(&str, &Vec<u8>)], request: &FetchRequest) -> FetchRequest {
    let mut request = request.clone();
    request.access.public_keys = data(keys);
    request
}

async fn rejection(request: &FetchRequest) -> String {
    fails(request, Reason::SignatureInvalid, Retry::Later).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm, cosign"]
async fn in_both_layouts_a_signature_holds_only_for_its_key_and_its_manifest() {
    for (flag, suffix) in [("--new-bundle-format=true", ""), ("--new-bundle-format=false", ".sig")]
    {
        let registry = Registry::start(Auth::Plain).await;
        let (ours, theirs) = (registry.bench.key_pair("ours"), registry.bench.key_pair("theirs"));
        let (first, second) = (registry.push_chart("1.0.0"), registry.push_chart("2.0.0"));
        let chart = FetchRequest { digest: Some(first), ..registry.helm() };
        let request = signed_by(&[("a.pub", &theirs), ("b.pub", &ours)], &chart);
        assert!(rejection(&request).await.contains("has no signature"));

        registry.bench.cosign(
            "sign",
            "ours",
            &format!("{flag} {}/charts/shop@{first}", registry.host),
        );
        assert_eq!(listing(&fetch(&request).await.unwrap()), CHART);
        assert!(
            rejection(&signed_by(&[("a.pub", &theirs)], &chart)).await.contains("not signed by")
        );

        let [from, to] = [first, second].map(|digest| format!("sha256-{}{suffix}", digest.hex()));
        registry.copy_tag(&from, &to).await;
        let other =
            FetchRequest { digest: Some(second), version: "2.0.0".parse().unwrap(), ..request };
        assert!(rejection(&other).await.contains("not signed by"));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm, cosign"]
async fn an_attestation_by_the_right_key_is_not_a_signature() {
    let registry = Registry::start(Auth::Plain).await;
    let (key, digest) = (registry.bench.key_pair("ours"), registry.push_chart("1.0.0"));
    registry.bench.write("scan.json", r#"{"passed": false}"#);
    let subject = format!("{}/charts/shop@{digest}", registry.host);
    registry.bench.cosign("attest", "ours", &format!("--predicate scan.json {subject}"));
    let request =
        signed_by(&[("a.pub", &key)], &FetchRequest { digest: Some(digest), ..registry.helm() });
    assert!(rejection(&request).await.contains("not signed by"));
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn every_form_of_detached_signature_holds_only_for_its_key_and_its_file() {
    let (bench, archive) = (Workbench::new(), chart("1.0.0"));
    let (ours, theirs) = (bench.key_pair("ours"), bench.key_pair("theirs"));
    bench.write("shop.tgz", &archive);
    for (flags, suffix) in [
        ("--bundle out", ".sigstore.json"),
        ("--new-bundle-format=false --output-signature out", ".sig"),
        ("--new-bundle-format=false --bundle out", ".bundle"),
    ] {
        let server = Server::plain().await;
        server.put("/index.yaml", index("1.0.0", "shop.tgz", &archive));
        let file = pinned(server.put("/shop.tgz", &archive), &archive);
        let listed = FetchRequest { digest: file.digest, ..helm(server.url(""), "shop") };
        assert!(rejection(&signed_by(&[("a.pub", &ours)], &file)).await.contains("no signature"));

        bench.cosign("sign-blob", "ours", &format!("{flags} shop.tgz"));
        server.put(&format!("/shop.tgz{suffix}"), bench.read("out"));
        for request in [&file, &listed] {
            assert_eq!(
                listing(&fetch(&signed_by(&[("a.pub", &ours)], request)).await.unwrap()),
                CHART
            );
            assert!(
                rejection(&signed_by(&[("a.pub", &theirs)], request)).await.contains("not signed")
            );
        }
        let swapped = pinned(server.put("/shop.tgz", YAML), YAML);
        assert!(rejection(&signed_by(&[("a.pub", &ours)], &swapped)).await.contains("not signed"));
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn an_imported_rsa_key_verifies() {
    let (bench, server) = (Workbench::new(), Server::plain().await);
    bench.run("openssl genrsa -traditional -out rsa.pem 2048");
    bench.run("cosign import-key-pair --key rsa.pem --output-key-prefix rsa");
    bench.write("a.yaml", YAML);
    bench.cosign("sign-blob", "rsa", "--bundle out a.yaml");
    server.put("/a.yaml.sigstore.json", bench.read("out"));
    let file = pinned(server.put("/a.yaml", YAML), YAML);
    let package = fetch(&signed_by(&[("a.pub", &bench.read("rsa.pub"))], &file)).await.unwrap();
    assert_eq!(package.digest, Digest::of(YAML));
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn the_cache_never_stands_in_for_a_signature() {
    let (bench, server) = (Workbench::new(), Server::plain().await);
    let fetcher = Fetcher::new(bench.path("cache"));
    let unsigned = pinned(server.put("/a.yaml", YAML), YAML);
    fetcher.fetch(&unsigned).await.unwrap();
    let request = signed_by(&[("a.pub", &bench.key_pair("ours"))], &unsigned);
    for _ in 0..2 {
        assert_eq!(fetcher.fetch(&request).await.unwrap_err().reason, Reason::SignatureInvalid);
    }
}
