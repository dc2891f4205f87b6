//! The one place where requests are sent, so that each has an identity and a deadline, and no
//! write passes a closed fence.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stanchion_model::Version;

use crate::{Cluster, Error, error::MAX_RESPONSE_BYTES};

/// Just over the longest that an admission webhook may take.
const DEADLINE: Duration = Duration::from_secs(35);
const PING_DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct ApiRequest {
    method: Method,
    path: String,
    query: String,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
}

impl ApiRequest {
    pub fn new(method: Method, path: String) -> Self {
        let json = "application/json";
        Self {
            method,
            path,
            query: String::new(),
            accept: json,
            content_type: json,
            body: Vec::new(),
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path.into())
    }

    /// Adds a query parameter, if it has a value.
    pub fn with<'a>(mut self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
        if let Some(value) = value.into() {
            url::form_urlencoded::Serializer::new(&mut self.query).append_pair(name, value);
        }
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn body(self, content_type: &'static str, body: &Value) -> Self {
        let mut text = body.to_string();
        // An apply is read as YAML, which refuses some characters that JSON leaves unescaped.
        if content_type.ends_with("yaml") {
            text = stanchion_model::yaml::escape_json(&text);
        }
        Self { content_type, body: text.into_bytes(), ..self }
    }
}

impl Cluster {
    /// Sends a request with no deadline and no fence, and gives the body of a successful response.
    /// Outside this file, only watches and Helm's lookups use this.
    pub(crate) async fn open(&self, request: ApiRequest) -> Result<Body, Error> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(format!("{}?{}", request.path, request.query).trim_end_matches('?'))
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, request.content_type);
        if let Some(account) = &self.account {
            let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
            builder = builder.header("Impersonate-User", user);
        }
        let malformed = |error: http::Error| Error::refused(400, error.to_string());
        let message = builder.body(Body::from(request.body)).map_err(malformed)?;
        let response = self.connection.client.send(message).await;
        self.meter.count(&request.method, response.as_ref().ok().map(http::Response::status));
        let response = response.map_err(|error| Error::unreachable(&error))?;
        match response.status() {
            status if status.is_success() => Ok(response.into_body()),
            status => {
                Err(Error::from_response(status.as_u16(), &read(response.into_body()).await?))
            }
        }
    }

    async fn send_with_deadline(
        &self,
        mut deadline: Duration,
        mut request: ApiRequest,
    ) -> Result<Bytes, Error> {
        let permit = match &self.fence {
            Some(fence) if request.method != Method::GET => Some(fence.acquire().await?),
            _ => None,
        };
        if let Some(permit) = &permit
            && permit.time < deadline
        {
            // The API server must give up too: across a broken network it cannot tell that we have.
            deadline = permit.time;
            request = request.with("timeout", format!("{}ms", deadline.as_millis()).as_str());
        }
        let (method, began) = (request.method.clone(), Instant::now());
        let exchange = async { read(self.open(request).await?).await };
        let response = tokio::time::timeout(deadline, exchange).await;
        self.meter.time(&method, began.elapsed());
        response.unwrap_or_else(|_| {
            self.meter.count(&method, None);
            Err(Error::Unreachable(format!("no answer within {} s", deadline.as_secs())))
        })
    }

    pub(crate) async fn send_raw(&self, request: ApiRequest) -> Result<Bytes, Error> {
        let _permit = self.connection.permits.acquire().await;
        self.send_with_deadline(DEADLINE, request).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: ApiRequest) -> Result<T, Error> {
        serde_json::from_slice(&self.send_raw(request).await?).map_err(Error::garbled)
    }

    /// The API server's version. The request skips the queue, so it also tells quickly whether the server is there.
    pub async fn version(&self) -> Result<Version, Error> {
        let response = self.send_with_deadline(PING_DEADLINE, ApiRequest::get("/version")).await?;
        let info: Value = serde_json::from_slice(&response).map_err(Error::garbled)?;
        Version::of_kubernetes(info["gitVersion"].as_str().unwrap_or_default())
            .map_err(|error| Error::Garbled(error.to_string()))
    }
}

async fn read(body: Body) -> Result<Bytes, Error> {
    match Limited::new(body, MAX_RESPONSE_BYTES).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
        Err(error) => Err(Error::unreachable(&*error)),
    }
}
