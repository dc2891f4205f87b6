//! Gets a token from the service that a registry names: the one other host that gets the login.

use reqwest::StatusCode;
use serde::Deserialize;
use stanchion_api::{Fault, Reason};
use url::form_urlencoded;

use super::challenge::BearerChallenge;
use crate::{
    http::{
        Authorization, HttpClient, HttpRequest, Login, Verb,
        endpoint::{SourceEndpoint, display_url},
    },
    util::limits,
};

#[derive(Deserialize)]
struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

pub async fn request(
    http: &HttpClient,
    registry: &SourceEndpoint,
    challenge: BearerChallenge,
) -> Result<Authorization, Fault> {
    let BearerChallenge { realm: mut url, parameters } = challenge;
    let request = HttpRequest::get(registry, registry.url.scheme() == "http");
    let request = HttpRequest { accept: "application/json", ..request };
    let response = if let Some(Login::IdentityToken { token, .. }) = &registry.login {
        let form = refresh_form(token, &parameters);
        http.send(HttpRequest { verb: Verb::Post(&form), url: &url, login: None, ..request })
            .await?
    } else {
        url.query_pairs_mut().extend_pairs(parameters);
        http.send(HttpRequest { url: &url, ..request }).await?
    };
    // That is how OAuth2 refuses a token that has expired.
    if response.status() == StatusCode::BAD_REQUEST {
        return Err(response.login_fault());
    }
    let body = response.success()?.bytes(limits::DOCUMENT).await?;
    let issued = serde_json::from_slice::<TokenResponse>(&body).into_iter();
    let mut tokens = issued.flat_map(|issued| [issued.access_token, issued.token]).flatten();
    let token = tokens.find(|token| !token.is_empty());
    token.and_then(|token| Authorization::bearer(token.as_bytes())).ok_or_else(|| {
        Reason::SourceUnavailable.persistent(format!(
            "{} gave no token; check `credentialsSecretRef`",
            display_url(&url)
        ))
    })
}

/// Unlike a query, the form has all scopes in one field.
fn refresh_form(token: &str, parameters: &[(&str, String)]) -> String {
    let joined = |wanted: &str| {
        let values = parameters.iter().filter(|(name, _)| *name == wanted);
        Vec::from_iter(values.map(|(_, value)| value.as_str())).join(" ")
    };
    form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", token)
        .append_pair("client_id", "stanchion")
        .append_pair("service", &joined("service"))
        .append_pair("scope", &joined("scope"))
        .finish()
}
