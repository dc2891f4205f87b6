//! A lean client, so that what is timed is the server and the operator.

use std::{
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use http::{Request, StatusCode, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use kube::{Config, client::Body, config::Kubeconfig};
use serde_json::Value;
use stanchion_e2e::{
    Test,
    api::{self, RUNTIME},
    kubeconfig, lab,
};
use stanchion_model::Object;

/// More connections gain nothing from an API server on two cores.
const CONNECTIONS: usize = 8;
const WATCH_TIMEOUT: Duration = Duration::from_secs(600);

/// The kubeconfig of the operator's ServiceAccount, so that peers are authorised and audited alike.
pub fn operators_kubeconfig(t: &Test) -> String {
    kubeconfig(&lab::api_server(), serde_json::json!({"token": t.token("$SYSTEM", "stanchion")}))
}

/// A server-side apply, ready to send.
pub struct Apply {
    path: String,
    body: String,
}

impl Apply {
    pub fn at(path: &str, manager: &str, body: &Value) -> Self {
        // The options that Stanchion sends, which are the cheapest for the API server.
        let path = format!("{path}?fieldManager={manager}&force=true&fieldValidation=Ignore");
        Self { path, body: body.to_string() }
    }

    pub fn dry_run(&self) -> Self {
        Self { path: format!("{}&dryRun=All", self.path), body: self.body.clone() }
    }

    /// The apply of an object whose kind is served already.
    pub fn of(object: &Object) -> Self {
        Self::at(&path_of(object).expect("a served kind"), "bench", object.json())
    }
}

pub fn path_of(object: &Object) -> Option<String> {
    let kind = format!("{}.{}", object.kind(), object.id().kind.group);
    let collection = api::collection(&kind, object.namespace().unwrap_or_default())?;
    Some(format!("{collection}/{}", object.name()))
}

pub struct Client(kube::Client);

impl Client {
    pub fn admin() -> Self {
        Self(api::client(None))
    }

    pub fn of(kubeconfig: &str) -> Self {
        let file: Kubeconfig = serde_json::from_str(kubeconfig).expect("a kubeconfig");
        RUNTIME.block_on(async {
            let config = Config::from_custom_kubeconfig(file, &Default::default()).await;
            Self(config.expect("a valid kubeconfig").try_into().expect("a client"))
        })
    }

    async fn send(&self, Apply { path, body }: Apply) {
        let began = Instant::now();
        loop {
            let request =
                Request::patch(&path).header(CONTENT_TYPE, "application/apply-patch+yaml");
            let request = request.body(Body::from(body.clone().into_bytes())).expect("a request");
            let (head, answer) = self.0.send(request).await.expect("an answer").into_parts();
            let answer = answer.collect().await.expect("a whole answer").to_bytes();
            match head.status {
                status if status.is_success() => return,
                // The object's CRD is not served yet.
                StatusCode::NOT_FOUND if began.elapsed() < Duration::from_secs(30) => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                status => panic!("{path}: {status}: {}", String::from_utf8_lossy(&answer)),
            }
        }
    }

    /// Applies in order, several at a time.
    pub fn apply(&self, all: impl IntoIterator<Item = Apply>) {
        RUNTIME
            .block_on(stream::iter(all).for_each_concurrent(CONNECTIONS, |each| self.send(each)));
    }

    /// Follows a collection from now on.
    pub fn watch(&self, collection: &str) -> Watch {
        let list = api::send("GET", &format!("{collection}?limit=1"), api::METADATA_LIST, None);
        let list = list.expect("a list").expect("a served kind");
        let version = api::text(&list["metadata"]["resourceVersion"]);
        let request = Request::get(format!("{collection}?watch=true&resourceVersion={version}"));
        let answer = RUNTIME.block_on(self.0.send(request.body(Body::empty()).expect("a request")));
        let mut body = answer.expect("a watch").into_body();
        let (sender, events) = mpsc::channel();
        RUNTIME.spawn(async move {
            let mut line = Vec::new();
            while let Some(Ok(frame)) = body.frame().await {
                let data = frame.into_data().unwrap_or_default();
                for piece in data.split_inclusive(|&byte| byte == b'\n') {
                    line.extend_from_slice(piece);
                    let is_whole = piece.ends_with(b"\n");
                    if is_whole && sender.send((Instant::now(), std::mem::take(&mut line))).is_err()
                    {
                        return;
                    }
                }
            }
        });
        Watch(events)
    }
}

pub struct Watch(Receiver<(Instant, Vec<u8>)>);

impl Watch {
    /// When the first new state of an object arrived for which `holds` is true.
    pub fn until(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Instant {
        let deadline = Instant::now() + WATCH_TIMEOUT;
        let mut last = Value::Null;
        loop {
            let event = self.0.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let (arrived, line) = event
                .unwrap_or_else(|why| panic!("waiting until {what}: {why}; last seen: {last}"));
            last = serde_json::from_slice(&line).expect("an event");
            if holds(&last["object"]) {
                return arrived;
            }
        }
    }
}
