//! Whom to trust: the system's roots, and a private CA on top.

use std::{fmt::Display, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use stanchion_api::{Fault, Reason};
use stanchion_model::tls::PrivateCa;
pub use stanchion_model::tls::crypto;

use crate::request::Data;

/// Possibly none: an air-gapped site may trust only its own CA.
pub fn system_roots() -> RootCertStore {
    let found = rustls_native_certs::load_native_certs();
    for error in found.errors {
        tracing::warn!(%error, "some of the system's root certificates cannot be read");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    roots
}

/// The certificates in a CA's Secret, which the resource names in `field`.
pub fn authority(secret: &Data, field: &str) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let pem = secret.get("ca.crt").map_or(&[][..], Vec::as_slice);
    let found: Vec<_> =
        CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().unwrap_or_default();
    match RootCertStore::empty().add_parsable_certificates(found.iter().cloned()) {
        (0, _) => Err(Reason::InvalidSpec.terminal(format!(
            "the Secret of `{field}` needs PEM certificates in its key ca.crt; correct it"
        ))),
        _ => Ok(found),
    }
}

pub fn config(
    roots: RootCertStore,
    private: Vec<CertificateDer<'static>>,
) -> Result<ClientConfig, Fault> {
    fn unable(error: impl Display) -> Fault {
        Reason::SourceUnavailable.persistent(format!("TLS cannot start: {error}"))
    }
    let builder = ClientConfig::builder_with_provider(crypto().into())
        .with_safe_default_protocol_versions()
        .map_err(unable)?;
    if private.is_empty() {
        return Ok(builder.with_root_certificates(roots).with_no_client_auth());
    }
    let verifier = PrivateCa::new(roots, private).map_err(unable)?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}
