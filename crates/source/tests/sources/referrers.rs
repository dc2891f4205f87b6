//! `docker-registry` has no referrers API, so a front serves cosign's own list there, and only there.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use serde_json::json;
use stanchion_api::{Reason, Retry};
use stanchion_source::{FetchRequest, Fetcher};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs docker-registry, helm, cosign"]
async fn a_signature_is_found_on_any_page_and_a_list_that_fails_is_not_a_missing_signature() {
    let (registry, front) = (Registry::start(Auth::Plain).await, Server::plain().await);
    let (key, digest) = (registry.bench.key_pair("ours"), registry.push_chart("1.0.0"));
    registry.bench.cosign("sign", "ours", &format!("{}/charts/shop@{digest}", registry.host));
    let behind = format!("http://{}", registry.host);
    let tag = format!("/v2/charts/shop/manifests/sha256-{}", digest.hex());
    let (api, list) = (format!("/v2/charts/shop/referrers/{digest}"), format!("{behind}{tag}"));
    front.on(&tag, |_| StatusCode::NOT_FOUND);
    front.on("*", move |request| Redirect::temporary(&format!("{behind}{}", request.uri())));
    let chart = helm(format!("oci://{}/charts", front.address), "shop");
    let mut request = FetchRequest { digest: Some(digest), ..chart };
    request.access.public_keys = data(&[("a.pub", &key)]);

    front.redirect(&api, &list);
    assert_eq!(listing(&fetch(&request).await.unwrap()), CHART);

    let page = |next: &str| {
        let others = json!({"manifests": [
            {"artifactType": "application/spdx+json", "digest": digest, "size": 1},
            {"digest": "sha512:00", "size": 1},
        ]});
        ([("link", format!(r#"<{next}>; rel="next""#))], others.to_string())
    };
    let (first, second) = (page("/second"), page(&front.url("/third")));
    front.on(&api, move |_| first.clone());
    front.on("/second", move |_| second.clone());
    front.redirect("/third", &list);
    assert_eq!(listing(&fetch(&request).await.unwrap()), CHART);

    let (folder, mirror) = (registry.bench.path("mirror"), Server::plain().await);
    let (_, copy) = Fetcher::new(registry.bench.path("cache")).copy(&request).await.unwrap();
    copy.save(&folder).unwrap();
    mirror.serve_folder(folder);
    let mirrored = FetchRequest { mirrors: copy.mirrors(&mirror.url("")), ..request.clone() };
    assert_eq!(listing(&fetch(&mirrored).await.unwrap()), CHART);

    let endless = page("/third");
    front.on("/third", move |_| endless.clone());
    assert!(fails(&request, Reason::SourceUnavailable, Retry::Later).await.contains("100 pages"));
    for path in ["/third", &api] {
        for (status, retry) in
            [(429, Retry::Soon), (408, Retry::Soon), (403, Retry::Later), (200, Retry::Later)]
        {
            front.on(path, move |_| {
                (StatusCode::from_u16(status).unwrap(), "<html>").into_response()
            });
            fails(&request, Reason::SourceUnavailable, retry).await;
        }
    }
    front.on(&api, |_| StatusCode::NOT_FOUND);
    fails(&request, Reason::SignatureInvalid, Retry::Later).await;
}
