//! Servers that ration requests are asked as little as possible, and no sooner than they say.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{http::StatusCode, response::IntoResponse};
use stanchion_api::{Reason, Retry, meta::Owner};
use stanchion_source::{FetchRequest, Fetcher};
use tokio::task::JoinSet;

use crate::support::*;

fn owner(number: usize) -> Owner {
    Owner::new("team", &format!("shop-{number}"), "shop")
}

#[tokio::test]
async fn a_long_wait_holds_back_every_fetch_of_that_source_and_login_and_no_other() {
    let (server, cache) = (Server::plain().await, tempfile::tempdir().unwrap());
    let in_a_minute =
        httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(60));
    for (status, wait) in [(429, "60".to_owned()), (503, in_a_minute), (403, "60".to_owned())] {
        let (fetcher, before) = (Fetcher::new(cache.path().into()), server.targets().len());
        let answer = (StatusCode::from_u16(status).unwrap(), [("retry-after", wait)]);
        let mut request = pinned(server.on("/a.yaml", move |_| answer.clone()), YAML);
        let fault = fetcher.fetch(&request).await.unwrap_err();
        assert_eq!((fault.reason, fault.retry), (Reason::SourceUnavailable, Retry::Soon));
        assert!(fault.message.contains("Retry-After"), "{fault}");
        assert_eq!(fetcher.fetch_for(&owner(0), &request).await.unwrap_err(), fault);
        assert_eq!(server.targets().len(), before + 1);

        server.put("/a.yaml", YAML);
        request.access.credentials = data(&[("token", "another's")]);
        fetcher.fetch(&request).await.unwrap();
        std::fs::remove_dir_all(cache.path()).unwrap();
    }
}

#[tokio::test]
async fn a_short_wait_is_sat_out_but_not_for_ever() {
    let (server, asked) = (Server::plain().await, Arc::new(Mutex::new(Vec::new())));
    let (times, later) = (asked.clone(), (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]));
    let url = server.on("/a.yaml", move |_| {
        let mut times = times.lock().unwrap();
        times.push(Instant::now());
        if times.len() < 5 { later.into_response() } else { YAML.into_response() }
    });
    let cache = tempfile::tempdir().unwrap();
    let (fetcher, request) = (Fetcher::new(cache.path().into()), pinned(url, YAML));
    assert_eq!(fetcher.fetch(&request).await.unwrap_err().retry, Retry::Soon);
    assert_eq!(text(&fetcher.fetch(&request).await.unwrap(), "a.yaml"), YAML);
    let asked = asked.lock().unwrap();
    assert!(asked.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)), "{asked:?}");
}

#[tokio::test]
async fn twelve_components_pull_an_unpinned_chart_once_and_each_still_sees_the_tag_move() {
    let (registry, cache) = (MockRegistry::start().await, tempfile::tempdir().unwrap());
    let first = registry.push("1.0.0", "1.0.0");
    let fetcher = Arc::new(Fetcher::new(cache.path().into()));
    let digest_for = |number| {
        let (fetcher, request) = (fetcher.clone(), registry.request());
        async move { fetcher.fetch_for(&owner(number), &request).await.unwrap().digest.to_string() }
    };
    let mut digests = JoinSet::from_iter((0..10).map(digest_for)).join_all().await;
    digests.extend([digest_for(10).await, digest_for(11).await]);
    assert!(digests.iter().all(|digest| first["digest"] == **digest));
    let served = || ["GET manifests/", "GET blobs/", "HEAD"].map(|start| registry.served(start));
    assert_eq!(served(), [1, 1, 0]);

    assert_eq!(first["digest"], digest_for(3).await);
    assert_eq!(served(), [1, 1, 1]);
    let second = registry.push("1.0.0", "v1.0.0");
    assert_eq!(second["digest"], digest_for(3).await);
}

#[tokio::test]
async fn a_pull_is_not_shared_with_another_login_ca_or_key() {
    let (registry, cache) = (MockRegistry::start().await, tempfile::tempdir().unwrap());
    registry.push("1.0.0", "1.0.0");
    registry
        .front(|request| if authorization(request) == BASIC { None } else { challenge("Basic") });
    let mut allowed = registry.request();
    allowed.access.credentials = data(&[("username", "me"), ("password", PASSWORD)]);
    let (mut untrusting, mut verifying) = (allowed.clone(), allowed.clone());
    untrusting.access.ca = None;
    let bench = Workbench::new();
    bench.write("key.pem", &registry.identity.key);
    verifying.access.public_keys =
        data(&[("a.pub", bench.run("openssl pkey -in key.pem -pubout"))]);

    let fetcher = Fetcher::new(cache.path().into());
    let outcome = async |number, request: &FetchRequest| {
        fetcher.fetch_for(&owner(number), request).await.err().map(|fault| fault.reason)
    };
    let stranger = registry.request();
    for round in [0, 4] {
        let outcomes = tokio::join!(
            outcome(round, &allowed),
            outcome(round + 1, &stranger),
            outcome(round + 2, &untrusting),
            outcome(round + 3, &verifying)
        );
        let unavailable = Some(Reason::SourceUnavailable);
        assert_eq!(outcomes, (None, unavailable, unavailable, Some(Reason::SignatureInvalid)));
    }
}
