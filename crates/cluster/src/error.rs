//! What an API request can end in, and what each of those means for the user.

use std::fmt::Display;

use serde::Deserialize;
use stanchion_api::{Blocker, Fault, Reason};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the cluster does not serve {0}")]
    NotServed(String),
    #[error("{message}")]
    Refused { code: u16, message: String, missing: Option<String> },
    #[error("the API server's answer cannot be read: {0}")]
    Garbled(String),
    #[error("the API server's answer is over {} MiB", crate::request::ANSWER_BYTES >> 20)]
    TooLarge,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
}

/// How the API server words a change that an object's kind does not allow.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change roleRef",
    "updates to statefulset spec for fields other than",
    "are forbidden",
];

impl Error {
    /// Names the innermost cause, since the outer ones only say "client error".
    pub(crate) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last();
        Self::Unreachable(innermost.map(ToString::to_string).unwrap_or_default())
    }

    /// Leaves out serde's own words, which quote the value that it could not read.
    pub(crate) fn garbled(error: serde_json::Error) -> Self {
        Self::Garbled(format!("unexpected JSON at column {}", error.column()))
    }

    pub(crate) fn refused(code: u16, body: &[u8]) -> Self {
        // Anything but a Status is not repeated: a kubeconfig can point at any server.
        let plain = || Status { message: format!("HTTP {code}"), ..Status::default() };
        let Status { message, details } = serde_json::from_slice(body).unwrap_or_else(|_| plain());
        Self::Refused {
            code,
            message,
            missing: (code == 404 && !details.name.is_empty()).then_some(details.kind),
        }
    }

    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }

    /// Whether the object, or its whole kind, is not there.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::NotServed(_)) || self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn lacks_namespace(&self) -> bool {
        matches!(self, Self::Refused { missing: Some(kind), .. } if kind == "namespaces")
    }

    pub fn is_immutable(&self) -> bool {
        self.code() == Some(422) && IMMUTABLE.iter().any(|words| self.says(words))
    }

    pub fn is_unauthorized_by_rbac(&self) -> bool {
        self.code() == Some(403) && (self.says("User \"") || self.says("attempting to grant RBAC"))
    }

    /// Whether a webhook did not answer, or cannot take part in a dry run.
    pub fn is_from_webhook(&self) -> bool {
        self.says("failed calling webhook")
            || self.says("conversion webhook for")
            || self.refuses_dry_run()
    }

    pub fn refuses_dry_run(&self) -> bool {
        self.says("does not support dry run")
    }

    /// Server-side apply reports a schema error as a 500.
    pub fn is_off_schema(&self) -> bool {
        self.says("failed to create typed patch object")
    }

    /// The fault of failing to do `what`. `reason` is for all that has no better one.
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
        match self {
            Self::Unreachable(_) | Self::Refused { code: 401, .. } => {
                Reason::TargetUnreachable.transient(message)
            }
            _ if self.is_unauthorized_by_rbac() => {
                Reason::Forbidden.persistent(format!("{message}; grant that right"))
            }
            _ if self.is_off_schema() => reason.persistent(message),
            _ if self.says("being terminated") || self.says("error looking up service account") => {
                reason.transient(message)
            }
            Self::NotServed(_)
            | Self::Garbled(_)
            | Self::Refused { code: 409 | 410 | 429 | 500.., .. } => reason.transient(message),
            Self::TooLarge | Self::Refused { .. } => reason.persistent(message),
        }
    }
}
