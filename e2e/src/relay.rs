//! A relay between an operator and the real API server, which fails in the ways a network does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail};
use axum::body::Body;
use futures::{StreamExt, future, stream};
use http::request::Parts;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::server::{Server, Switch};
use crate::{digest, lab};

pub struct Relay {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    switch: Switch,
    connector: TlsConnector,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes: usize,
    /// The value of `writes` at which the next write shuts the relay off.
    write_limit: Option<usize>,
    /// The method and path of each write that has passed, by its [`fingerprint`].
    seen: HashMap<String, String>,
    trigger: WriteTrigger,
    /// A watch is stalled once this differs from what it was when the watch began.
    stalls: usize,
    /// Requests whose path has this suffix get no response.
    broken_suffix: Option<String>,
    /// Writes whose path has this suffix get a 429.
    throttled_suffix: Option<String>,
    refusals: usize,
}

/// The state of [`Relay::go_away_after_a_new_write`].
#[derive(Clone, Copy, Default, PartialEq)]
enum WriteTrigger {
    #[default]
    Off,
    Armed,
    /// The new write is on its way, and no other may follow it.
    Triggered,
}

impl Relay {
    /// Starts a relay apart from that of `Test::relayed`, such as for the path to another cluster.
    pub fn start() -> Self {
        let switch = Switch::new(true);
        let connector = connector().expect("the lab's authority");
        let shared =
            Arc::new(Shared { switch: switch.clone(), connector, state: Mutex::default() });
        let for_server = shared.clone();
        let server = Server::start(true, switch, move |request| for_server.clone().pass(request));
        Self { server, shared }
    }

    /// The relay's address and port.
    pub fn address(&self) -> String {
        self.server.address.to_string()
    }

    /// Ends every connection, and each new one, until [`Relay::come_back`].
    pub fn go_away(&self) {
        self.server.set_up(false);
    }

    /// Passes requests again, with no limit on writes.
    pub fn come_back(&self) {
        let mut state = self.shared.state();
        (state.write_limit, state.trigger, state.broken_suffix) = (None, WriteTrigger::Off, None);
        state.throttled_suffix = None;
        self.server.set_up(true);
    }

    /// Drops each request whose path ends like this, until [`Relay::come_back`].
    pub fn break_path(&self, end: &str) {
        self.shared.state().broken_suffix = Some(end.into());
    }

    /// Answers each write whose path ends like this as a full priority level does, until
    /// [`Relay::come_back`].
    pub fn throttle_writes(&self, end: &str) {
        self.shared.state().throttled_suffix = Some(end.into());
    }

    /// How many writes have got a 429.
    pub fn refusals(&self) -> usize {
        self.shared.state().refusals
    }

    pub fn is_away(&self) -> bool {
        !self.server.is_up()
    }

    /// The watches that are open now deliver nothing more, not even their end. New ones work.
    pub fn stall_watches(&self) {
        self.shared.state().stalls += 1;
    }

    /// Lets `count` more writes reach the API server, and goes away at the one after them.
    pub fn go_away_after_writes(&self, count: usize) {
        let mut state = self.shared.state();
        state.write_limit = Some(state.writes + count);
    }

    /// Goes away once the API server has answered a write that has not passed before, and keeps
    /// that answer back. Repeats pass, as a new process may need them to get to where the last was.
    pub fn go_away_after_a_new_write(&self) {
        self.shared.state().trigger = WriteTrigger::Armed;
    }

    /// `METHOD PATH` of each write that has passed, repeats aside, in no order.
    pub fn distinct_writes(&self) -> Vec<String> {
        self.shared.state().seen.values().cloned().collect()
    }

    /// How many writes have passed. Dry runs and the operator's own Lease do not count.
    pub fn writes(&self) -> usize {
        self.shared.state().writes
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("an unpoisoned lock")
    }

    async fn pass(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        if self.state().broken_suffix.as_ref().is_some_and(|end| head.uri.path().ends_with(end)) {
            bail!("the path is broken");
        }
        let query = head.uri.query().unwrap_or_default();
        let is_watch = query.split('&').any(|pair| pair == "watch=true" || pair == "watch=1");
        let is_lease = is_for_election(&head, &body);
        let is_write = head.method != Method::GET && !query.contains("dryRun=") && !is_lease;
        let throttled = self.state().throttled_suffix.clone();
        if is_write && throttled.is_some_and(|end| head.uri.path().ends_with(&end)) {
            self.state().refusals += 1;
            let refusal = Response::builder().status(429).header("Retry-After", "1");
            return Ok(refusal.body("Too many requests".into())?);
        }
        let is_last = is_write && self.admit_write(&head, &body)? == WriteTrigger::Triggered;
        let stalls = self.state().stalls;
        // In a task of its own, a write that was counted arrives even if the relay then goes away.
        let (shared, request) = (self.clone(), Request::from_parts(head, body.into()));
        let exchange = tokio::spawn(async move {
            let response = forward(shared.connector.clone(), request).await;
            if is_last {
                shared.switch.send_replace(false);
                bail!("the answer is kept back");
            }
            response
        });
        let response = exchange.await??;
        if !is_watch {
            return Ok(response.map(Body::new));
        }
        Ok(response.map(|body| {
            Body::from_stream(stream::unfold(body.into_data_stream(), move |mut chunks| {
                let shared = self.clone();
                async move {
                    let chunk = chunks.next().await;
                    if shared.state().stalls != stalls {
                        future::pending::<()>().await;
                    }
                    Some((chunk?, chunks))
                }
            }))
        }))
    }

    fn admit_write(&self, head: &Parts, body: &[u8]) -> Result<WriteTrigger> {
        let fingerprint = fingerprint(head, body);
        let mut state = self.state();
        if state.trigger == WriteTrigger::Triggered {
            bail!("the last write has passed");
        }
        if state.write_limit == Some(state.writes) {
            self.switch.send_replace(false);
            bail!("no write is left");
        }
        state.writes += 1;
        let line = format!("{} {}", head.method, head.uri.path());
        if state.seen.insert(fingerprint, line).is_none() && state.trigger == WriteTrigger::Armed {
            state.trigger = WriteTrigger::Triggered;
        }
        Ok(state.trigger)
    }
}

fn is_for_election(head: &Parts, body: &[u8]) -> bool {
    let is_named = |lease: Value| lease["metadata"]["name"] == "stanchion";
    head.uri.path().contains("-system/leases") && serde_json::from_slice(body).is_ok_and(is_named)
}

/// Equal for two writes that ask for the same, whenever they are made.
fn fingerprint(head: &Parts, body: &[u8]) -> String {
    fn drop_volatile_fields(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.remove("resourceVersion");
                fields.remove("lastTransitionTime");
                for field in fields.values_mut() {
                    drop_volatile_fields(field);
                }
            }
            Value::Array(items) => {
                for item in items {
                    drop_volatile_fields(item);
                }
            }
            _ => {}
        }
    }
    let mut body = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(digest(body)));
    drop_volatile_fields(&mut body);
    digest(format!("{} {} {body}", head.method, head.uri))
}

pub(crate) async fn forward(
    tls: TlsConnector,
    request: Request<Body>,
) -> Result<Response<Incoming>> {
    let stream = TcpStream::connect(lab::api_server()).await?;
    stream.set_nodelay(true)?;
    let stream = tls.connect(ServerName::try_from(lab::ip())?, stream).await?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

pub(crate) fn connector() -> Result<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(lab::authority())?)?;
    let config = rustls::ClientConfig::builder_with_provider(crate::api::crypto().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
