//! Verifies a server's certificate against a private CA, as Helm and kubectl do.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        VerifierBuilderError, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

/// Named here, so that nothing depends on what the process has installed as its default.
#[expect(deprecated, reason = "one provider serves the whole program, and that is ring")]
pub fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The usual checks, but a server may also present the very certificate that the user trusts.
/// That is what `openssl req -x509` makes, and Go and curl accept it; `webpki` alone does not.
#[derive(Debug)]
pub struct PrivateCa {
    chains: Arc<WebPkiServerVerifier>,
    private: Vec<CertificateDer<'static>>,
}

impl PrivateCa {
    /// Trusts `private` on top of `roots`.
    pub fn new(
        mut roots: RootCertStore,
        private: Vec<CertificateDer<'static>>,
    ) -> Result<Self, VerifierBuilderError> {
        roots.add_parsable_certificates(private.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto().into());
        Ok(Self { chains: chains.build()?, private })
    }
}

fn is_about_the_chain(error: &CertificateError) -> bool {
    match error {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(cause) => {
            matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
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
            // The dates are checked before these errors are raised, the name only after.
            Err(Error::InvalidCertificate(error))
                if self.private.contains(leaf) && is_about_the_chain(&error) =>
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
