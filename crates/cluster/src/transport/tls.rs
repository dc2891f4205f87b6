//! TLS to an API server: whom to trust, and the client certificate.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use rustls_native_certs::load_native_certs;
use stanchion_model::tls::{PrivateCa, crypto};

use crate::Config;

/// The contents of the PEM files.
#[derive(Clone, PartialEq)]
pub(super) struct TlsFiles {
    pub authority: Option<Vec<u8>>,
    pub certificate: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl TlsFiles {
    /// Trusts the cluster's CA alone, or the system's roots if it has none.
    pub fn for_server(&self, config: &Config) -> Result<ClientConfig, String> {
        let roots = if self.authority.is_some() { Vec::new() } else { load_native_certs().certs };
        self.trusting(roots, config.cluster.insecure_skip_tls_verify)
    }

    /// kubectl checks an `https://` proxy against the cluster's CA, and so that counts too.
    pub fn for_proxy(&self, config: &Config) -> Result<ClientConfig, String> {
        let roots = load_native_certs().certs;
        if config.is_from_secret {
            return Self { authority: None, certificate: None, key: None }.trusting(roots, false);
        }
        self.trusting(roots, config.cluster.insecure_skip_tls_verify)
    }

    fn trusting(
        &self,
        mut roots: Vec<CertificateDer<'static>>,
        skips_verification: bool,
    ) -> Result<ClientConfig, String> {
        if let Some(pem) = &self.authority {
            roots.extend(certificates(pem, "the cluster's CA")?);
        }
        let builder = ClientConfig::builder_with_provider(crypto().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("TLS cannot start: {error}"))?;
        let builder = if skips_verification {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(SkipVerification))
        } else if roots.is_empty() {
            // No certificate passes, but an `http://` server or proxy shows none.
            builder.with_root_certificates(RootCertStore::empty())
        } else {
            let verifier = PrivateCa::new(RootCertStore::empty(), roots)
                .map_err(|_| "the cluster's CA holds no valid certificate")?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        };
        match (&self.certificate, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(key)) => {
                let identity = SingleCertAndKey::from(certified_key(certificate, key)?);
                Ok(builder.with_client_cert_resolver(Arc::new(identity)))
            }
            (Some(_), None) => Err("the client certificate has no key".to_owned()),
            (None, Some(_)) => Err("the client key has no certificate".to_owned()),
        }
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() { Err(format!("{what} is not a PEM certificate")) } else { Ok(found) }
}

/// Does not parse the certificate: rustls would refuse one of X.509 version 1, as MicroK8s issues.
fn certified_key(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey, String> {
    let chain = certificates(certificate, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| "the client key is not an unencrypted PEM private key")?;
    let key = crypto().key_provider.load_private_key(key).map_err(
        |_| "the client key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519",
    )?;
    if let Some(public) = key.public_key()
        && !chain[0].windows(public.len()).any(|part| part == public.as_ref())
    {
        return Err("the client key is not that of the client certificate".to_owned());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// `insecure-skip-tls-verify`
#[derive(Debug)]
struct SkipVerification;

impl ServerCertVerifier for SkipVerification {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = crypto().signature_verification_algorithms.supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}
