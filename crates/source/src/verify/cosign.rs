//! Checks cosign's signatures against public keys. No transparency log is consulted.

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::Value;
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;
use webpki::RawPublicKeyEntity;

use crate::{
    http::tls,
    request::FetchRequest,
    util::{blocking, limits},
};

const IN_TOTO: &str = "application/vnd.in-toto+json";
/// Tells a signature from an attestation, such as a failed scan, made with the same key.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING: &str = "cosign container image signature";

/// The keys of which one must have signed.
#[derive(Clone)]
pub struct PublicKeys(Arc<[SubjectPublicKeyInfoDer<'static>]>);

/// A signature of a message that is known to be about the wanted bytes, not yet verified.
pub struct Signature {
    message: Bytes,
    value: Vec<u8>,
}

impl PublicKeys {
    pub fn required_by(request: &FetchRequest) -> Result<Option<Self>, Fault> {
        let secret = &request.access.public_keys;
        if request.source.verify.is_none() && secret.is_none() {
            return Ok(None);
        }
        let unusable = |cause: String| {
            Reason::SignatureInvalid.terminal(format!(
                "the Secret of `publicKeySecretRef` {cause}; put cosign.pub there"
            ))
        };
        let mut keys = Vec::new();
        for (name, pem) in secret.iter().flatten().filter(|(name, _)| name.ends_with(".pub")) {
            let found = SubjectPublicKeyInfoDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
            let found = found.ok().filter(|found| !found.is_empty());
            keys.extend(found.ok_or_else(|| unusable(format!("has no PEM public key in {name}")))?);
        }
        if keys.is_empty() {
            return Err(unusable("has no key whose name ends in .pub".to_owned()));
        }
        Ok(Some(Self(keys.into())))
    }

    pub async fn verify_any(&self, signatures: Vec<Signature>) -> Result<bool, Fault> {
        let keys = self.clone();
        blocking(move || Ok(signatures.iter().any(|signature| keys.verify(signature)))).await
    }

    /// Retried slowly, since the right signature can still be published.
    pub fn mismatch(name: &str) -> Fault {
        Reason::SignatureInvalid.persistent(format!(
            "{name} is not signed by any key in `publicKeySecretRef`; \
             check who published it, then sign it or add their key"
        ))
    }

    fn verify(&self, Signature { message, value }: &Signature) -> bool {
        let algorithms = tls::crypto().signature_verification_algorithms;
        self.0.iter().filter_map(|key| RawPublicKeyEntity::try_from(key).ok()).any(|key| {
            algorithms.all.iter().any(|each| key.verify_signature(*each, message, value).is_ok())
        })
    }
}

impl Signature {
    /// From what `cosign sign-blob` writes: a bundle of either format, or a bare signature.
    pub fn detached(text: &[u8], file: Bytes, digest: Digest) -> Vec<Self> {
        let value = match serde_json::from_slice::<Value>(text) {
            Ok(bundle) if bundle["dsseEnvelope"].is_object() => {
                return Self::in_bundle(text, digest);
            }
            Ok(bundle) => decode(&bundle["messageSignature"]["signature"])
                .or_else(|| decode(&bundle["base64Signature"])),
            Err(_) => {
                BASE64_STANDARD.decode(text.trim_ascii()).ok().or_else(|| Some(text.to_vec()))
            }
        };
        value.map(|value| Self { message: file, value }).into_iter().collect()
    }

    /// From a layer of a `.sig` tag, if its payload names `subject`.
    pub fn simple(payload: Bytes, encoded: &str, subject: Digest) -> Option<Self> {
        let claim = &serde_json::from_slice::<Value>(&payload).ok()?["critical"];
        let value = BASE64_STANDARD.decode(encoded).ok()?;
        (claim["type"] == SIMPLE_SIGNING
            && claim["image"]["docker-manifest-digest"] == subject.to_string())
        .then_some(Self { message: payload, value })
    }

    /// From a Sigstore bundle, if the statement in its envelope names `subject`.
    pub fn in_bundle(bundle: &[u8], subject: Digest) -> Vec<Self> {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let payload = decode(&envelope["payload"]).unwrap_or_default();
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let is_subject = |each: &Value| each["digest"]["sha256"] == subject.hex();
        if statement["predicateType"] != SIGN_PREDICATE
            || !items(&statement["subject"]).any(is_subject)
        {
            return Vec::new();
        }
        // What DSSE signs. The type is not read from the envelope, so no other type can verify.
        let prefix = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
        let message = Bytes::from([prefix.as_bytes(), &payload].concat());
        let values = items(&envelope["signatures"]).filter_map(|each| decode(&each["sig"]));
        values
            .take(limits::SIGNATURES)
            .map(|value| Self { message: message.clone(), value })
            .collect()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn decode(text: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.as_str()?).ok()
}
