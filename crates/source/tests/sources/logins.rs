//! How hosted registries log a client in. Where Helm is needed, it shows that the mock is one that
//! real clients get along with.

use std::collections::BTreeMap;

use axum::{
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use serde_json::{Value, json};
use stanchion_api::{Reason, Retry};
use stanchion_source::FetchRequest;

use crate::support::*;

/// A chart behind tokens from `/token`. A password sent to the registry gets `unasked`.
async fn behind_tokens(header: &str, unasked: StatusCode) -> MockRegistry {
    let registry = MockRegistry::start().await;
    registry.push("1.0.0", "1.0.0");
    let realm = registry.server.on("/token", |request| {
        let form = url::form_urlencoded::parse(request.extensions().get::<Bytes>().unwrap());
        let form = BTreeMap::from_iter(form.into_owned());
        let has = |key: &str, value: &str| form.get(key).is_some_and(|it| it.contains(value));
        let is_refresh = has("grant_type", "refresh_token")
            && has("refresh_token", "hush&+=")
            && has("service", "r")
            && has("scope", "repository:charts/shop:pull")
            && form.contains_key("client_id");
        match request.method().as_str() {
            "POST" if is_refresh => Ok(r#"{"access_token": "granted"}"#),
            "POST" => Err(StatusCode::BAD_REQUEST),
            _ if authorization(request) == BASIC => {
                Ok(r#"{"token": "", "access_token": "granted"}"#)
            }
            _ => Err(StatusCode::UNAUTHORIZED),
        }
    });
    let header = header.replace("REALM", &realm);
    registry.front(move |request| match authorization(request) {
        "Bearer granted" => None,
        "" => challenge(&header),
        _ => Some((unasked, [("www-authenticate", r#"Basic realm="r""#)]).into_response()),
    });
    registry
}

const USUAL: &str = r#"Bearer realm="REALM",service="r",scope="repository:charts/shop:pull""#;

fn config(registry: &MockRegistry, entry: Value) -> Value {
    json!({"auths": {registry.server.address.to_string(): entry}})
}

fn with_config(registry: &MockRegistry, config: &Value) -> FetchRequest {
    let mut request = registry.request();
    request.access.credentials = data(&[(".dockerconfigjson", config.to_string())]);
    request
}

fn with_password(registry: &MockRegistry) -> FetchRequest {
    with_config(registry, &config(registry, json!({"auth": &BASIC[6..]})))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs helm"]
async fn ecr_public_and_azure_take_each_login_that_helm_has_and_no_other() {
    let ecr_public = r#"Bearer realm="REALM",service="r",scope="aws""#;
    // What `az acr login` leaves: the null GUID, with no password.
    let null_guid = "MDAwMDAwMDAtMDAwMC0wMDAwLTAwMDAtMDAwMDAwMDAwMDAwOg==";
    for (header, unasked) in
        [(ecr_public, StatusCode::BAD_REQUEST), (USUAL, StatusCode::UNAUTHORIZED)]
    {
        let registry = behind_tokens(header, unasked).await;
        for (entry, is_valid) in [
            (json!({"auth": &BASIC[6..]}), true),
            (json!({"auth": null_guid, "identitytoken": "hush&+="}), true),
            (json!({"registrytoken": "granted"}), true),
            (json!({"identitytoken": "hush, expired"}), false),
            (json!({"username": "me", "password": "hush, wrong"}), false),
        ] {
            let config = config(&registry, entry);
            assert_eq!(registry.helm_pulls("1.0.0", &config), is_valid, "{config}");
            let request = with_config(&registry, &config);
            if is_valid {
                assert_eq!(listing(&fetch(&request).await.unwrap()), CHART);
            } else {
                let message = fails(&request, Reason::SourceUnavailable, Retry::Later).await;
                assert!(
                    message.contains("credentialsSecretRef") && !message.contains("hush"),
                    "{message}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_password_goes_only_to_the_token_service_that_a_loose_challenge_names() {
    let header =
        "Basic realm=r, Bearer realm=REALM,scope=repository:charts/shop:pull,push,service=r";
    let registry = behind_tokens(header, StatusCode::BAD_REQUEST).await;
    fetch(&with_password(&registry)).await.unwrap();
    assert_eq!(registry.server.logins(), ["none", BASIC, "Bearer granted", "Bearer granted"]);
    assert_eq!(
        registry.server.targets()[1],
        "/token?service=r&scope=repository%3Acharts%2Fshop%3Apull"
    );
}

#[tokio::test]
async fn a_registry_that_hides_from_strangers_is_offered_the_password() {
    let registry = MockRegistry::start().await;
    registry.push("1.0.0", "1.0.0");
    for status in [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::NOT_FOUND] {
        registry.front(move |request| {
            (authorization(request) != BASIC).then(|| status.into_response())
        });
        assert_eq!(listing(&fetch(&with_password(&registry)).await.unwrap()), CHART);
    }
    // An open registry that takes no password still reports a missing version as such.
    registry.front(|request| {
        (authorization(request) == BASIC).then(|| StatusCode::BAD_REQUEST.into_response())
    });
    let missing = FetchRequest { version: "2.0.0".parse().unwrap(), ..with_password(&registry) };
    fails(&missing, Reason::VersionNotFound, Retry::Later).await;
}

#[tokio::test]
async fn a_login_that_only_a_helper_has_is_named_as_the_cause() {
    let registry = behind_tokens(USUAL, StatusCode::UNAUTHORIZED).await;
    let host = registry.server.address.to_string();
    let by_helper = json!({"credHelpers": {&host: "ecr-login"}});
    for config in [&by_helper, &json!({"credsStore": "desktop", "auths": {host: {}}})] {
        let message = fetch(&with_config(&registry, config)).await.unwrap_err().message;
        assert!(message.contains("`credsStore` or `credHelpers`"), "{message}");
    }
    registry.front(|_| None);
    assert_eq!(listing(&fetch(&with_config(&registry, &by_helper)).await.unwrap()), CHART);
}

#[tokio::test]
async fn neither_a_blob_store_nor_a_host_behind_the_token_service_gets_a_login() {
    let registry = behind_tokens(USUAL, StatusCode::UNAUTHORIZED).await;
    let other = Server::tls(&registry.identity).await;
    let blob = format!("/v2/charts/shop/blobs/{}", stanchion_model::Digest::of(chart("1.0.0")));
    registry.server.redirect(&blob, &(other.put("/blob", chart("1.0.0")) + "?signature=a%2Fb"));
    assert_eq!(listing(&fetch(&with_password(&registry)).await.unwrap()), CHART);
    assert_eq!(other.targets(), ["/blob?signature=a%2Fb"]);

    let moved = other.on("/token", |request| {
        let is_bare = request.extensions().get::<Bytes>().unwrap().is_empty();
        if is_bare { Err(StatusCode::UNAUTHORIZED) } else { Ok(r#"{"access_token": "granted"}"#) }
    });
    registry.server.on("/token", move |_| Redirect::temporary(&moved));
    let request = with_config(&registry, &config(&registry, json!({"identitytoken": "hush&+="})));
    fails(&request, Reason::SourceUnavailable, Retry::Later).await;
    assert_eq!(other.logins(), ["none", "none"]);
}
