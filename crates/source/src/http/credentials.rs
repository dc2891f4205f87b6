//! Logins, from a Secret or from a URL's userinfo.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use stanchion_api::{Fault, Reason};
use url::{Position, Url};

use crate::request::Data;

/// The value of an `Authorization` header.
#[derive(Clone, Debug, PartialEq)]
pub struct Authorization(HeaderValue);

#[derive(Deserialize)]
struct DockerConfig {
    auths: BTreeMap<String, DockerAuth>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerAuth {
    auth: String,
    username: String,
    password: String,
    registrytoken: String,
}

impl Authorization {
    /// The login that a Secret holds for a URL. A Docker config may have none for that host.
    pub fn from_secret(secret: &Data, url: &Url) -> Result<Option<Self>, Fault> {
        let key = |name: &str| secret.get(name).map(|value| without_line_end(value));
        let login = match (key("username"), key("password"), key("token"), key(".dockerconfigjson"))
        {
            (Some(username), Some(password), ..) => Self::basic(username, password),
            (_, _, Some(token), _) => Self::bearer(token),
            (.., Some(config)) => return Self::from_docker_config(config, url),
            _ => return Err(unusable("needs username and password, token, or .dockerconfigjson")),
        };
        login
            .map(Some)
            .ok_or_else(|| unusable("has a token with a line break or control character"))
    }

    /// Moves the userinfo out of a URL.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
        let login = Self::basic(&decode(url.username()), &decode(url.password().unwrap_or("")));
        url.set_username("").and(url.set_password(None)).ok().and(login)
    }

    pub fn bearer(token: &[u8]) -> Option<Self> {
        Self::new("Bearer ", token)
    }

    pub fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    fn basic(username: &[u8], password: &[u8]) -> Option<Self> {
        Self::new("Basic ", BASE64_STANDARD.encode([username, b":", password].concat()).as_bytes())
    }

    fn new(scheme: &str, value: &[u8]) -> Option<Self> {
        let mut header = HeaderValue::from_bytes(&[scheme.as_bytes(), value].concat()).ok()?;
        header.set_sensitive(true);
        Some(Self(header))
    }

    fn from_docker_config(config: &[u8], url: &Url) -> Result<Option<Self>, Fault> {
        // The parser's own message could quote a password.
        let config: DockerConfig = serde_json::from_slice(config)
            .map_err(|_| unusable("has a .dockerconfigjson that is not JSON with `auths`"))?;
        let wanted = format!("{}/", canonical(&url[Position::BeforeHost..Position::AfterPath]));
        let entries = config.auths.iter().map(|(key, entry)| (canonical(key), entry));
        let matches = entries.filter(|(key, _)| wanted.starts_with(&format!("{key}/")));
        let Some((_, entry)) = matches.max_by_key(|(key, _)| key.len()) else { return Ok(None) };
        let login = if !entry.registrytoken.is_empty() {
            Self::bearer(entry.registrytoken.as_bytes())
        } else if !entry.auth.is_empty() {
            Self::new("Basic ", entry.auth.as_bytes())
        } else if !entry.username.is_empty() {
            Self::basic(entry.username.as_bytes(), entry.password.as_bytes())
        } else {
            None
        };
        login.map(Some).ok_or_else(|| unusable("has no usable login in its entry for this host"))
    }
}

/// A Docker config's key as `host[/path]`: without a scheme or API version, and with one name for
/// Docker Hub.
fn canonical(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_at(key.find('/').unwrap_or(key.len()));
    let host = match host {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    };
    format!(
        "{}{}",
        host.to_ascii_lowercase(),
        if matches!(path, "/v1" | "/v2") { "" } else { path }
    )
}

/// A Secret made from a file usually ends in a newline that is no part of the password.
fn without_line_end(value: &[u8]) -> &[u8] {
    let value = value.strip_suffix(b"\n").unwrap_or(value);
    value.strip_suffix(b"\r").unwrap_or(value)
}

fn unusable(cause: &str) -> Fault {
    Reason::InvalidSpec
        .terminal(format!("the Secret of `credentialsSecretRef` {cause}; correct it"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn login(key: &str, value: &str, url: &str) -> Result<Option<Authorization>, Fault> {
        Authorization::from_secret(&Data::from([(key.into(), value.into())]), &url.parse().unwrap())
    }

    #[test]
    fn a_docker_config_gives_only_the_entry_of_the_host() {
        let config = json!({"auths": {
            "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:a")},
            "r.test:5000": {"username": "me", "password": "b"},
            "r.test:5000/team": {"registrytoken": "c"},
        }});
        for (url, expected) in [
            ("oci://docker.io/team/shop", Authorization::basic(b"hub", b"a")),
            ("oci://r.test:5000/teams/shop", Authorization::basic(b"me", b"b")),
            ("oci://r.test:5000/team/shop", Authorization::bearer(b"c")),
            ("oci://r.test/team/shop", None),
            ("oci://docker.io.test/shop", None),
        ] {
            assert_eq!(login(".dockerconfigjson", &config.to_string(), url), Ok(expected), "{url}");
        }
    }

    #[test]
    fn a_final_newline_is_not_part_of_a_token() {
        assert_eq!(login("token", "abc\n", "https://a.test"), Ok(Authorization::bearer(b"abc")));
    }

    #[test]
    fn an_unusable_secret_is_refused_without_being_quoted() {
        for (key, value) in
            [("token", "hush\nhush"), ("password", "hush"), (".dockerconfigjson", r#""hush""#)]
        {
            let fault = login(key, value, "https://a.test").unwrap_err();
            assert!(fault.reason == Reason::InvalidSpec && !fault.message.contains("hush"));
        }
    }
}
