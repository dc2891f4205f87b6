//! The one place where requests are sent, so that each has an identity and a deadline, waits out
//! an overloaded API server, and does not pass a closed fence if it is a write.

mod api_request;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stanchion_model::Version;
use tokio::time::{sleep, timeout};

pub(crate) use self::api_request::ApiRequest;
use crate::{Cluster, Error, error::MAX_RESPONSE_BYTES, throttle, transport::AuthenticatedClient};

const PING_DEADLINE: Duration = Duration::from_secs(5);
/// How long a request is repeated while the API server is overloaded.
const PATIENCE: Duration = Duration::from_secs(60);
/// The Lease would run out over the 32 s that `Retry-After` may ask for.
const PRIORITY_RETRY: Duration = Duration::from_secs(1);
const OVERLOADED: &str = "the API server keeps answering 429, too many requests; \
                          see its priority levels, or the limits of a gateway before it";
const USER_AGENT: &str = concat!("stanchion/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Ordinary,
    /// It waits behind no other request.
    Ping,
    /// It is in flight only until its response begins.
    Watch,
}

enum TryOutcome<T> {
    Done(T),
    Overloaded { retry_after: Duration },
}

impl Cluster {
    pub(crate) async fn send_raw(&self, request: ApiRequest) -> Result<Bytes, Error> {
        let max_bytes = request.max_bytes;
        self.exchange(request, RequestKind::Ordinary, |body| read(body, max_bytes)).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: ApiRequest) -> Result<T, Error> {
        serde_json::from_slice(&self.send_raw(request).await?).map_err(Error::garbled)
    }

    /// Begins a watch. The request's deadline does not cover the body.
    pub(crate) async fn open(&self, request: ApiRequest) -> Result<Incoming, Error> {
        self.exchange(request, RequestKind::Watch, |body| std::future::ready(Ok(body))).await
    }

    /// The API server's version. The request skips the queue, so it also tells quickly whether the server is there.
    pub async fn version(&self) -> Result<Version, Error> {
        let request = ApiRequest::get("/version").limits(PING_DEADLINE, MAX_RESPONSE_BYTES);
        let read = |body| read(body, MAX_RESPONSE_BYTES);
        let response = self.exchange(request, RequestKind::Ping, read).await?;
        let info: Value = serde_json::from_slice(&response).map_err(Error::garbled)?;
        Version::of_kubernetes(info["gitVersion"].as_str().unwrap_or_default())
            .map_err(|error| Error::Garbled(error.to_string()))
    }

    /// Repeats a request that was not let in, for its credentials or for lack of a seat. That is
    /// safe for a write too, as the API server has done nothing about it.
    async fn exchange<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: ApiRequest,
        kind: RequestKind,
        consume: impl Fn(Incoming) -> F,
    ) -> Result<T, Error> {
        let (transport, throttle) = (&self.connection.transport, self.throttle());
        let is_queued = !self.has_priority && kind != RequestKind::Ping;
        let (mut first_refusal, mut has_renewed) = (None, false);
        loop {
            let client = transport.client(None).await?;
            let seat = if is_queued { throttle.seat().await } else { throttle.seat_now() };
            let permit = match kind {
                RequestKind::Ordinary if is_queued => Some(self.connection.permits.acquire().await),
                _ => None,
            };
            let outcome = self.try_once(&client, request.clone(), kind, &consume).await;
            drop(permit);
            let retry_after = match outcome {
                Ok(TryOutcome::Done(response)) => return Ok(response),
                Ok(TryOutcome::Overloaded { .. }) if self.has_priority => PRIORITY_RETRY,
                Ok(TryOutcome::Overloaded { retry_after }) => retry_after,
                Err(error) if error.code() == Some(401) && !has_renewed => {
                    drop(seat);
                    has_renewed = true;
                    if transport.client(Some(&client)).await?.has_credentials_of(&client) {
                        return Err(error);
                    }
                    continue;
                }
                Err(error) => return Err(error),
            };
            if first_refusal.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                // The caller's own pause before it tries again is the overload's doing too.
                seat.refused(PATIENCE);
                return Err(Error::refused(429, OVERLOADED));
            }
            seat.refused(retry_after);
            sleep(retry_after).await;
        }
    }

    async fn try_once<T, F: Future<Output = Result<T, Error>>>(
        &self,
        client: &AuthenticatedClient,
        mut request: ApiRequest,
        kind: RequestKind,
        consume: &impl Fn(Incoming) -> F,
    ) -> Result<TryOutcome<T>, Error> {
        let permit = match &self.fence {
            Some(fence) if request.method != Method::GET => Some(fence.acquire().await?),
            _ => None,
        };
        let mut deadline = request.deadline;
        if let Some(permit) = &permit
            && permit.time < deadline
        {
            // The API server must give up too: across a broken network it cannot tell that we have.
            deadline = permit.time;
            request = request.with("timeout", format!("{}ms", deadline.as_millis()).as_str());
        }
        let (method, began) = (request.method.clone(), Instant::now());
        let exchange = async {
            let response = client.send(self.to_http(request)?).await;
            self.meter.count(&method, response.as_ref().ok().map(http::Response::status));
            let response = response?;
            let (status, retry_after) = (response.status(), throttle::retry_after(&response));
            if status.is_success() {
                return consume(response.into_body()).await.map(TryOutcome::Done);
            }
            let body = read(response.into_body(), MAX_RESPONSE_BYTES).await?;
            match retry_after {
                Some(retry_after) => Ok(TryOutcome::Overloaded { retry_after }),
                None => Err(Error::from_response(status.as_u16(), &body)),
            }
        };
        let outcome = timeout(deadline, exchange).await;
        if kind != RequestKind::Watch {
            self.meter.time(&method, began.elapsed());
        }
        outcome.unwrap_or_else(|_| {
            self.meter.count(&method, None);
            Err(Error::Unreachable(format!("no answer within {} s", deadline.as_secs())))
        })
    }

    fn to_http(&self, request: ApiRequest) -> Result<Request<Full<Bytes>>, Error> {
        let transport = &self.connection.transport;
        let url = format!("{}?{}", transport.config.url_of(&request.path), request.query);
        let mut builder = Request::builder()
            .method(request.method)
            .uri(url.trim_end_matches('?'))
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, request.content_type);
        // Never both: the account would get the rights of the kubeconfig's `as-groups`.
        if let Some(account) = &self.account {
            builder = builder.header("Impersonate-User", &account.user);
        } else {
            for (name, value) in &transport.impersonation {
                builder = builder.header(name, value);
            }
        }
        builder
            .body(Full::new(request.body))
            .map_err(|error| Error::refused(400, error.to_string()))
    }
}

async fn read(body: Incoming, max_bytes: usize) -> Result<Bytes, Error> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
        Err(error) => Err(Error::unreachable(&*error)),
    }
}
