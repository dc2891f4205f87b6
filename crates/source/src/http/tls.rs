//! Whom to trust: the system's roots, and a private CA on top.

use std::{fmt::Display, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use stanchion_api::{Fault, Reason};

use crate::request::Data;

/// Named here, so that nothing depends on what the process has installed as its default.
#[expect(deprecated, reason = "one provider serves the whole program, and that is ring")]
pub fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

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
    mut roots: RootCertStore,
    private: Vec<CertificateDer<'static>>,
) -> Result<ClientConfig, Fault> {
    fn unable(error: impl Display) -> Fault {
        Reason::SourceUnavailable.persistent(format!("TLS cannot start: {error}"))
    }
    let provider = Arc::new(crypto());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(unable)?;
    if private.is_empty() {
        return Ok(builder.with_root_certificates(roots).with_no_client_auth());
    }
    roots.add_parsable_certificates(private.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
    let verifier = PrivateCa { chains: chains.build().map_err(unable)?, private };
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// The usual checks, but a server may also present the very certificate that the user trusts.
/// That is what `openssl req -x509` makes, and Helm and curl accept it; `webpki` alone does not.
#[derive(Debug)]
struct PrivateCa {
    chains: Arc<WebPkiServerVerifier>,
    private: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for PrivateCa {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // The dates are checked before this error is raised, the name only after.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.private.contains(leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
