//! The forms that a login takes.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use url::Url;

/// What a Secret or a URL holds for one host. Not `Debug`, as it is a secret.
#[derive(Clone, PartialEq)]
pub enum Login {
    Password(Authorization),
    Token(Authorization),
    /// An OAuth2 refresh token, which only a registry's token service takes.
    IdentityToken {
        token: String,
        password: Option<Authorization>,
    },
}

impl Login {
    /// Moves the userinfo out of a URL.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
        let basic =
            Authorization::basic(&decode(url.username()), &decode(url.password().unwrap_or("")));
        url.set_username("").and(url.set_password(None)).ok().and(basic).map(Self::Password)
    }

    pub fn authorization(&self) -> Option<&Authorization> {
        match self {
            Self::Password(authorization) | Self::Token(authorization) => Some(authorization),
            Self::IdentityToken { password, .. } => password.as_ref(),
        }
    }
}

/// The value of an `Authorization` header.
#[derive(Clone, Debug, PartialEq)]
pub struct Authorization(HeaderValue);

impl Authorization {
    pub fn bearer(token: &[u8]) -> Option<Self> {
        Self::new("Bearer ", token)
    }

    pub fn basic(username: &[u8], password: &[u8]) -> Option<Self> {
        Self::encoded_basic(&BASE64_STANDARD.encode([username, b":", password].concat()))
    }

    pub fn encoded_basic(base64: &str) -> Option<Self> {
        Self::new("Basic ", base64.as_bytes())
    }

    pub fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    fn new(scheme: &str, value: &[u8]) -> Option<Self> {
        let mut header = HeaderValue::from_bytes(&[scheme.as_bytes(), value].concat()).ok()?;
        header.set_sensitive(true);
        Some(Self(header))
    }
}
