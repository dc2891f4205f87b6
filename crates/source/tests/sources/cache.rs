use std::fs;

use stanchion_api::Reason;
use stanchion_model::Digest;
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

#[tokio::test]
async fn a_hit_makes_no_request_even_after_a_restart() {
    let (server, folder) = (Server::plain().await, tempfile::tempdir().unwrap());
    let archive = chart("1.0.0");
    server.put("/index.yaml", index("1.0.0", "shop.tgz", &archive));
    server.put("/shop.tgz", &archive);
    server.put("/metadata.yaml", "series");
    let from_index =
        FetchRequest { digest: Some(Digest::of(archive)), ..helm(server.url(""), "shop") };
    let provider = FetchRequest {
        with_metadata: true,
        metadata_digest: Some(Digest::of("series")),
        ..pinned(server.put("/a.yaml", YAML), YAML)
    };
    for _ in 0..2 {
        let fetcher = Fetcher::new(folder.path().join("cache"));
        assert_eq!(listing(&fetcher.fetch(&from_index).await.unwrap()), CHART);
        assert_eq!(fetcher.fetch(&provider).await.unwrap().metadata.unwrap(), b"series");
        assert_eq!(server.targets(), ["/index.yaml", "/shop.tgz", "/a.yaml", "/metadata.yaml"]);
    }
}

#[tokio::test]
async fn knowing_a_digest_does_not_open_what_other_credentials_fetched() {
    let (server, folder) = (Server::plain().await, tempfile::tempdir().unwrap());
    let fetcher = Fetcher::new(folder.path().into());
    let mut request = pinned(server.put("/a.yaml", YAML), YAML);
    for credentials in [data(&[("token", "a")]), data(&[("token", "b")]), None] {
        request.access.credentials = credentials;
        fetcher.fetch(&request).await.unwrap();
    }
    assert_eq!(server.logins(), ["Bearer a", "Bearer b", "none"]);
}

#[tokio::test]
async fn a_digest_left_over_from_the_last_version_is_a_mismatch() {
    let (server, folder) = (Server::plain().await, tempfile::tempdir().unwrap());
    let fetcher = Fetcher::new(folder.path().into());
    let mut request = pinned(server.put("/a.yaml", YAML), YAML);
    fetcher.fetch(&request).await.unwrap();
    server.put("/a.yaml", "newer");
    request.version = "2.0.0".parse().unwrap();
    assert_eq!(fetcher.fetch(&request).await.unwrap_err().reason, Reason::DigestMismatch);
}

#[tokio::test]
async fn a_damaged_entry_is_fetched_again_and_mended() {
    let (server, folder) = (Server::plain().await, tempfile::tempdir().unwrap());
    let fetcher = Fetcher::new(folder.path().into());
    let request = pinned(server.put("/a.yaml", YAML), YAML);
    fetcher.fetch(&request).await.unwrap();
    for entry in fs::read_dir(folder.path()).unwrap() {
        fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    for _ in 0..2 {
        assert_eq!(text(&fetcher.fetch(&request).await.unwrap(), "a.yaml"), YAML);
        assert_eq!(server.targets().len(), 2);
    }
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_fails_no_fetch() {
    let (server, file) = (Server::plain().await, tempfile::NamedTempFile::new().unwrap());
    let request = pinned(server.put("/a.yaml", YAML), YAML);
    let package = Fetcher::new(file.path().join("cache")).fetch(&request).await.unwrap();
    assert_eq!(text(&package, "a.yaml"), YAML);
}
