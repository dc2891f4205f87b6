//! What a kubeconfig's user presents to the API server at one moment.

use std::{fs, path::PathBuf};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{exec, tls::TlsFiles};
use crate::{Config, config::UserEntry};

/// How often files are read again. The kubelet replaces a pod's token and CA while it runs.
pub(super) const REREAD_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone)]
pub(super) struct ApiLogin {
    pub authorization: Option<HeaderValue>,
    pub tls: TlsFiles,
    pub expires: Timestamp,
    pub is_from_program: bool,
}

impl ApiLogin {
    /// Reads the files. As under kubectl, `exec` is run only if the user has no other credential.
    pub async fn load(config: &Config) -> Result<Self, String> {
        let Config { cluster, user, .. } = config;
        let tls = TlsFiles {
            authority: data_or_file(
                "certificate-authority",
                &cluster.certificate_authority_data,
                &cluster.certificate_authority,
            )?,
            certificate: data_or_file(
                "client-certificate",
                &user.client_certificate_data,
                &user.client_certificate,
            )?,
            key: data_or_file("client-key", &user.client_key_data, &user.client_key)?,
        };
        let authorization = authorization(user)?;
        let (Some(exec), None, None) = (&user.exec, &authorization, &tls.certificate) else {
            let expires = Timestamp::now() + REREAD_INTERVAL;
            return Ok(Self { authorization, tls, expires, is_from_program: false });
        };
        let status = exec::run(exec, cluster, tls.authority.as_deref()).await?;
        Ok(Self {
            authorization: status.token.as_deref().map(bearer).transpose()?,
            tls: TlsFiles {
                certificate: status.client_certificate_data.map(String::into_bytes),
                key: status.client_key_data.map(String::into_bytes),
                ..tls
            },
            expires: status.expiration_timestamp.unwrap_or(Timestamp::MAX),
            is_from_program: true,
        })
    }
}

fn data_or_file(
    field: &str,
    data: &Option<String>,
    file: &Option<PathBuf>,
) -> Result<Option<Vec<u8>>, String> {
    match (data, file) {
        (Some(data), _) => {
            let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
            decoded.map(Some).map_err(|_| format!("`{field}-data` is not base64"))
        }
        // The path is left out: a key's contents are easily pasted into the field for its path.
        (None, Some(path)) => fs::read(path)
            .map(Some)
            .map_err(|error| format!("the file of `{field}` cannot be read: {error}")),
        (None, None) => Ok(None),
    }
}

fn authorization(user: &UserEntry) -> Result<Option<HeaderValue>, String> {
    if let Some(path) = &user.token_file {
        match (fs::read_to_string(path), &user.token) {
            (Ok(token), _) if !token.trim().is_empty() => return bearer(&token).map(Some),
            (_, Some(_)) => {}
            (Ok(_), None) => return Err("the file of `tokenFile` is empty".to_owned()),
            (Err(error), None) => {
                return Err(format!("the file of `tokenFile` cannot be read: {error}"));
            }
        }
    }
    if let Some(token) = &user.token {
        return bearer(token).map(Some);
    }
    if let Some(name) = &user.username {
        return basic(name, user.password.as_deref().unwrap_or_default()).map(Some);
    }
    let Some(provider) = &user.auth_provider else { return Ok(None) };
    match (provider.name.as_str(), provider.config.get("id-token")) {
        ("oidc", Some(token)) => bearer(token).map(Some),
        ("oidc", None) => Err("the `oidc` provider has no id-token; run kubectl once".to_owned()),
        (name, _) => Err(format!("kubectl has dropped the auth-provider `{name}`; use `exec`")),
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    sensitive(format!("Bearer {}", token.trim()))
}

pub(super) fn basic(user: &str, password: &str) -> Result<HeaderValue, String> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn sensitive(text: String) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| "the token holds a line break or another control character")?;
    value.set_sensitive(true);
    Ok(value)
}

/// The headers for the user's `as` fields.
pub(super) fn impersonation(user: &UserEntry) -> Result<HeaderMap, String> {
    let mut fields = Vec::new();
    fields.extend(user.as_user.iter().map(|name| ("user".to_owned(), name)));
    fields.extend(user.as_uid.iter().map(|uid| ("uid".to_owned(), uid)));
    fields.extend(user.as_groups.iter().map(|group| ("group".to_owned(), group)));
    for (key, values) in &user.as_user_extra {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC);
        fields.extend(values.iter().map(|value| (format!("extra-{key}"), value)));
    }
    if user.as_user.is_none() && !fields.is_empty() {
        return Err("`as-uid`, `as-groups` and `as-user-extra` need `as`".to_owned());
    }
    let mut headers = HeaderMap::new();
    for (name, value) in fields {
        let name = HeaderName::try_from(format!("impersonate-{name}"));
        let (Ok(name), Ok(value)) = (name, HeaderValue::try_from(value)) else {
            return Err("one of the user's `as` fields cannot be sent as a header".to_owned());
        };
        headers.try_append(name, value).map_err(|_| "the user has too many `as` fields")?;
    }
    Ok(headers)
}
