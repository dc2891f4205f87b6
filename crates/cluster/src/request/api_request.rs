//! What one request to an API server asks for.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde_json::Value;

use crate::error::MAX_RESPONSE_BYTES;

/// Just over the longest that an admission webhook may take.
const DEADLINE: Duration = Duration::from_secs(35);

#[derive(Clone)]
pub(crate) struct ApiRequest {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) query: String,
    pub(super) accept: &'static str,
    pub(super) content_type: &'static str,
    pub(super) body: Bytes,
    pub(super) deadline: Duration,
    pub(super) max_bytes: usize,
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
            body: Bytes::new(),
            deadline: DEADLINE,
            max_bytes: MAX_RESPONSE_BYTES,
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

    /// How long each try may take, and how large the response may be.
    pub fn limits(self, deadline: Duration, max_bytes: usize) -> Self {
        Self { deadline, max_bytes, ..self }
    }

    pub fn body(self, content_type: &'static str, body: &Value) -> Self {
        let mut text = body.to_string();
        // An apply is read as YAML, which refuses some characters that JSON leaves unescaped.
        if content_type.ends_with("yaml") {
            text = stanchion_model::yaml::escape_json(&text);
        }
        Self { content_type, body: text.into(), ..self }
    }
}
