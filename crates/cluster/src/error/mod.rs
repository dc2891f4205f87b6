//! The errors of an API request, and the [`Fault`] that each is for the user.

mod stage;
#[cfg(test)]
mod tests;
mod wording;

use std::fmt::Display;

use kube::core::response::{StatusCause, StatusDetails};
use serde::Deserialize;
use stanchion_api::{Blocker, Fault, Reason};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the cluster does not serve {0}")]
    NotServed(String),
    #[error("{}", .0.message)]
    Api(Box<ApiStatus>),
    #[error("the API server's answer cannot be read: {0}")]
    Garbled(String),
    #[error("the API server's answer is over {} MiB", MAX_RESPONSE_BYTES >> 20)]
    TooLarge,
}

/// Of one response or watch event. A kubeconfig can name any server, and that one may never stop.
pub(crate) const MAX_RESPONSE_BYTES: usize = 8 << 20;

/// The Status of a failed request. Unlike kube's, it also reads the errors of proxies such as
/// Rancher's, whose `status` and `code` have other types.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiStatus {
    /// The HTTP status code.
    #[serde(skip)]
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Option<StatusDetails>,
}

impl Error {
    /// A refusal of our own, which is classified as an API server's with that HTTP `code` would be.
    pub fn refused(code: u16, message: impl Into<String>) -> Self {
        Self::Api(Box::new(ApiStatus { code, message: message.into(), ..ApiStatus::default() }))
    }

    pub(crate) fn from_response(code: u16, body: &[u8]) -> Self {
        match serde_json::from_slice(body) {
            Ok(status) => Self::Api(Box::new(ApiStatus { code, ..status })),
            // Any other body is not repeated: a kubeconfig can point at any server.
            Err(_) => Self::refused(code, format!("HTTP {code}")),
        }
    }

    /// Names the innermost cause, since the outer ones only say "client error".
    pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last();
        Self::Unreachable(innermost.map(ToString::to_string).unwrap_or_default())
    }

    /// Leaves out serde's own words, which quote the value that it could not read.
    pub(crate) fn garbled(error: serde_json::Error) -> Self {
        Self::Garbled(format!("unexpected JSON at column {}", error.column()))
    }

    pub fn status(&self) -> Option<&ApiStatus> {
        if let Self::Api(status) = self { Some(status) } else { None }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api(status) => Some(status.code),
            _ => None,
        }
    }

    /// A cause's `reason` is its type, such as `FieldValueRequired`. Its `message` may quote a secret.
    pub fn causes(&self) -> &[StatusCause] {
        self.details().map_or(&[], |details| &details.causes)
    }

    fn details(&self) -> Option<&StatusDetails> {
        self.status()?.details.as_ref()
    }

    fn message(&self) -> &str {
        self.status().map_or("", |status| &status.message)
    }

    /// The resource, such as `secrets`, of the object that a 404 names.
    pub(crate) fn missing_resource(&self) -> Option<&str> {
        let details = self.details()?;
        (self.is_built_in(404) && !details.name.is_empty()).then_some(&details.kind)
    }

    /// Whether the object, or its whole kind, does not exist.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::NotServed(_)) || self.is_built_in(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn lacks_namespace(&self) -> bool {
        self.missing_resource() == Some("namespaces")
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.causes().iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Whether the refusal names `field`, such as `spec.ports[0].name`.
    pub fn names_field(&self, field: &str) -> bool {
        if !self.has_field_causes() {
            return wording::names_field(self.message(), field);
        }
        self.causes().iter().any(|cause| cause.field == field)
    }

    /// The fields that the refusal says are required.
    pub fn required_fields(&self) -> Vec<&str> {
        if !self.has_field_causes() {
            return wording::required_fields(self.message());
        }
        let required = self.causes().iter().filter(|cause| cause.reason == "FieldValueRequired");
        required.map(|cause| cause.field.as_str()).collect()
    }

    fn has_field_causes(&self) -> bool {
        self.causes().iter().any(|cause| !cause.field.is_empty())
    }

    /// Whether a webhook did not answer, or cannot take part in a dry run.
    pub fn is_from_webhook(&self) -> bool {
        let has_failed = matches!(self.code(), Some(429 | 500..)) && !self.is_policy_denial();
        (has_failed && wording::is_failed_webhook_call(self.message())) || self.refuses_dry_run()
    }

    pub fn refuses_dry_run(&self) -> bool {
        self.is_built_in(400) && wording::is_dry_run_unsupported(self.message())
    }

    /// Server-side apply reports a schema error as a 500.
    pub fn is_off_schema(&self) -> bool {
        self.is_built_in(500) && wording::is_untypable_patch(self.message())
    }

    /// The fault of failing to do `what`. `reason` is used unless a more specific one applies.
    pub fn fault(&self, reason: Reason, what: impl Display) -> Fault {
        let fault = self.classify(reason, format!("{what}: {self}"));
        if self.is_from_webhook() {
            fault.blocked_by(Blocker::WebhookDown)
        } else if self.lacks_namespace() {
            fault.blocked_by(Blocker::MissingNamespace)
        } else {
            fault
        }
    }

    fn classify(&self, reason: Reason, message: String) -> Fault {
        if matches!(self, Self::Unreachable(_)) || self.is_built_in(401) {
            return Reason::TargetUnreachable.transient(message);
        }
        if self.is_unauthorized_by_rbac() {
            return Reason::Forbidden.persistent(format!("{message}; grant that right"));
        }
        if self.refusal_stage().is_some() {
            return reason.persistent(message);
        }
        let is_transient = self.is_namespace_terminating()
            || matches!(self, Self::NotServed(_) | Self::Garbled(_))
            || matches!(self.code(), Some(409 | 410 | 429 | 500..));
        if is_transient { reason.transient(message) } else { reason.persistent(message) }
    }
}
