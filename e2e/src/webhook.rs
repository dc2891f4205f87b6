//! An admission webhook, which allows everything once it answers at all, or judges by a function.

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::{Value, json};

use crate::lab;
use crate::server::{Server, Switch};

pub struct Webhook(Server);

impl Webhook {
    /// A webhook that ends every connection, until [`Webhook::answer`].
    pub fn silent() -> Self {
        Self(Server::start(true, Switch::new(false), |request| review(request, |_| None)))
    }

    /// A webhook that denies each AdmissionRequest for which `deny` gives a message.
    pub fn denying(
        deny: impl Fn(&Value) -> Option<String> + Clone + Send + Sync + 'static,
    ) -> Self {
        Self(Server::start(true, Switch::new(true), move |request| review(request, deny.clone())))
    }

    pub fn answer(&self) {
        self.0.set_up(true);
    }

    /// The `clientConfig` by which the API server reaches it.
    pub fn client_config(&self) -> Value {
        json!({"url": format!("https://{}/", self.0.address), "caBundle": Self::ca_bundle()})
    }

    /// The lab's certificate authority, in base64.
    pub fn ca_bundle() -> String {
        BASE64_STANDARD.encode(std::fs::read(lab::authority()).expect("the authority"))
    }
}

async fn review(
    request: Request<Incoming>,
    deny: impl Fn(&Value) -> Option<String>,
) -> anyhow::Result<Response<Body>> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let mut answer = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": review["request"]["uid"], "allowed": true},
    });
    if let Some(message) = deny(&review["request"]) {
        answer["response"]["allowed"] = false.into();
        answer["response"]["status"] = json!({"message": message});
    }
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(answer.to_string().into())?)
}
