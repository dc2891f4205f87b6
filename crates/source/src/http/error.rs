//! Says why a request got no answer.

use std::{error::Error, io, iter};

use rustls::InvalidMessage;
use stanchion_api::{Fault, Reason};

use super::guard::RefusedAddress;

pub struct RequestError {
    fault: Fault,
    /// The server answered a TLS handshake with something else, most likely plain HTTP.
    pub is_not_tls: bool,
}

impl RequestError {
    pub(super) fn refused_address(name: &str, refused_address: &RefusedAddress) -> Self {
        Reason::SourceRefused
            .terminal(format!(
                "{name} is refused: {refused_address}; serve it from another address"
            ))
            .into()
    }

    /// `ca_field` is where a private CA for this server would be named.
    pub(super) fn of_connection(name: &str, error: reqwest::Error, ca_field: &str) -> Self {
        let cause = causes(&error).find_map(|cause| cause.downcast_ref());
        let Some(rustls::Error::InvalidCertificate(cause)) = cause else {
            return Self::of_request(name, error);
        };
        Reason::SourceUnavailable
            .persistent(format!(
                "the certificate of {name} is not trusted ({cause}); \
                 if it is from a private CA, name that in `{ca_field}`"
            ))
            .into()
    }

    pub(super) fn of_request(name: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        if let Some(refused_address) = causes(&error).find_map(|cause| cause.downcast_ref()) {
            return Self::refused_address(name, refused_address);
        }
        let unavailable = Reason::SourceUnavailable;
        match causes(&error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => Self {
                fault: unavailable.persistent(format!("{name} does not speak TLS; check its port")),
                is_not_tls: true,
            },
            _ => {
                let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
                unavailable
                    .transient(format!(
                        "{name} cannot be fetched ({cause}); check the server and the network"
                    ))
                    .into()
            }
        }
    }
}

/// An error and all beneath it. `io::Error::source` skips the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

impl From<Fault> for RequestError {
    fn from(fault: Fault) -> Self {
        Self { fault, is_not_tls: false }
    }
}

impl From<RequestError> for Fault {
    fn from(failure: RequestError) -> Self {
        failure.fault
    }
}
