//! Finds a host's login in a Docker config, by the rules that the kubelet has for pull secrets.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::{Position, Url};

use super::authorization::{Authorization, Login};

const DOCKER_HUB: [&str; 4] =
    ["docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DockerConfig {
    auths: Option<BTreeMap<String, DockerAuth>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

/// Go reads these names in any case, so some tools write them with capitals.
#[derive(Deserialize)]
struct DockerAuth {
    #[serde(alias = "Auth")]
    auth: Option<String>,
    #[serde(alias = "Username")]
    username: Option<String>,
    #[serde(alias = "Password")]
    password: Option<String>,
    #[serde(alias = "identityToken", alias = "IdentityToken")]
    identitytoken: Option<String>,
    #[serde(alias = "registryToken", alias = "RegistryToken")]
    registrytoken: Option<String>,
}

/// Each continues a sentence that starts with the Secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EmptyDockerAuth {
    #[error("has no usable login in its entry for this host")]
    NoLogin,
    #[error(
        "leaves the login for this host to a credential helper (`credsStore` or `credHelpers`), \
         and those are not run, so the login must be in `auths`"
    )]
    InHelper,
}

impl DockerConfig {
    /// Gives no cause, since the parser's message could quote a password.
    pub fn parse(json: &[u8]) -> Option<Self> {
        let config: Self = serde_json::from_slice(json).ok()?;
        (config.auths.is_some() || config.names_helper()).then_some(config)
    }

    /// A `.dockercfg` is what later became `auths`.
    pub fn parse_legacy(json: &[u8]) -> Option<Self> {
        Some(Self { auths: Some(serde_json::from_slice(json).ok()?), ..Self::default() })
    }

    pub fn names_helper(&self) -> bool {
        filled(&self.creds_store).is_some() || self.cred_helpers.iter().flatten().next().is_some()
    }

    /// Of the entries that match and hold a login: an exact host before a wildcard, then the
    /// longest key.
    pub fn login(&self, url: &Url) -> Result<Option<Login>, EmptyDockerAuth> {
        let wanted =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
        let wanted = RegistryKey::parse(&wanted);
        let matches = self.auths.iter().flatten().filter_map(|(key, entry)| {
            let key = RegistryKey::parse(key);
            key.covers(&wanted).then(|| (key, entry.login()))
        });
        let best = matches.max_by_key(|(key, login)| {
            (login.is_some(), !key.host.contains('*'), key.path.len(), key.host.len())
        });
        match best {
            None => Ok(None),
            Some((_, Some(login))) => Ok(Some(login)),
            Some((_, None)) if self.names_helper() => Err(EmptyDockerAuth::InHelper),
            Some((_, None)) => Err(EmptyDockerAuth::NoLogin),
        }
    }
}

impl DockerAuth {
    fn login(&self) -> Option<Login> {
        if let Some(token) = filled(&self.registrytoken) {
            return Authorization::bearer(token.as_bytes()).map(Login::Token);
        }
        match filled(&self.identitytoken) {
            Some(token) => {
                Some(Login::IdentityToken { token: token.into(), password: self.basic() })
            }
            None => self.basic().map(Login::Password),
        }
    }

    fn basic(&self) -> Option<Authorization> {
        if let Some(auth) = filled(&self.auth) {
            // The `base64` program breaks long lines, and some tools leave out the padding.
            let auth: String = auth.split_whitespace().collect();
            let width = auth.len().next_multiple_of(4);
            return Authorization::encoded_basic(&format!("{auth:=<width$}"));
        }
        let password = self.password.as_deref().unwrap_or_default();
        Authorization::basic(filled(&self.username)?.as_bytes(), password.as_bytes())
    }
}

fn filled(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// A key of `auths` or a URL, without its scheme, default port and API version.
struct RegistryKey {
    host: String,
    port: String,
    /// Ends in a slash, so that `/team` does not take in `/teams`.
    path: String,
}

impl RegistryKey {
    fn parse(key: &str) -> Self {
        let (scheme, rest) = key.split_once("://").unwrap_or(("https", key));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority
            .strip_suffix(if scheme == "http" { ":80" } else { ":443" })
            .unwrap_or(authority);
        // The colons of an IPv6 address are inside brackets.
        let split = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
        let (host, port) = split.unwrap_or((authority, ""));
        let path = format!("{}/", path.trim_end_matches('/'));
        let has_api_version =
            scheme != "oci" && (path.starts_with("/v1/") || path.starts_with("/v2/"));
        let path = if has_api_version { path[3..].to_owned() } else { path };
        Self { host: host.to_ascii_lowercase(), port: port.to_owned(), path }
    }

    /// A `*` stands for any text within one part of the host's name.
    fn covers(&self, wanted: &Self) -> bool {
        let (patterns, labels) = (self.host.split('.'), wanted.host.split('.'));
        let is_host = patterns.clone().count() == labels.clone().count()
            && patterns.zip(labels).all(|(pattern, label)| matches_glob(pattern, label));
        let is_hub =
            [&self.host, &wanted.host].iter().all(|host| DOCKER_HUB.contains(&host.as_str()));
        (is_host || is_hub) && self.port == wanted.port && wanted.path.starts_with(&self.path)
    }
}

fn matches_glob(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let Some(text) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    middle.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sent(config: &Value, url: &str) -> Result<Option<Authorization>, EmptyDockerAuth> {
        let config = DockerConfig::parse(config.to_string().as_bytes()).unwrap();
        Ok(config.login(&url.parse().unwrap())?.and_then(|login| login.authorization().cloned()))
    }

    #[test]
    fn the_most_specific_key_that_matches_gives_the_login() {
        let (hub, v2) = ("https://index.docker.io/v1/", "https://R.test:443/v2/team/");
        let keys = [
            hub,
            v2,
            "r.test:5000",
            "r.test:5000/team",
            "*.w.test",
            "a.w.test",
            "eu-*.w.test",
            "[::1]:5000",
        ];
        let auths = keys.map(|key| (key.to_owned(), json!({"registrytoken": key})));
        let config = json!({"auths": Value::from_iter(auths)});
        for (url, key) in [
            ("oci://docker.io/team/shop", Some(hub)),
            ("oci://registry-1.docker.io/team/shop", Some(hub)),
            ("oci://registry.hub.docker.com/team/shop", Some(hub)),
            ("oci://docker.io.test/shop", None),
            ("oci://r.test:5000/teams/shop", Some("r.test:5000")),
            ("oci://r.test:5000/team/shop", Some("r.test:5000/team")),
            ("oci://r.test/team/shop", Some(v2)),
            ("oci://r.test:443/team/shop", Some(v2)),
            ("oci://r.test/other/shop", None),
            ("oci://r.test/v2/team/shop", None),
            ("oci://a.w.test/shop", Some("a.w.test")),
            ("https://b.w.test/index.yaml", Some("*.w.test")),
            ("oci://eu-1.w.test/shop", Some("eu-*.w.test")),
            ("oci://w.test/shop", None),
            ("oci://b.c.w.test/shop", None),
            ("oci://b.w.test.example/shop", None),
            ("oci://b.w.test:5000/shop", None),
            ("oci://[::1]:5000/shop", Some("[::1]:5000")),
            ("oci://[::1]/shop", None),
        ] {
            let expected = key.and_then(|key| Authorization::bearer(key.as_bytes()));
            assert_eq!(sent(&config, url), Ok(expected), "{url}");
        }
    }

    #[test]
    fn a_password_is_read_however_a_tool_wrote_it() {
        for entry in [
            json!({"auth": "bWU6Yg=="}),
            json!({"auth": "bWU6\nYg==\n"}),
            json!({"auth": "bWU6Yg"}),
            json!({"auth": null, "username": "me", "password": "b"}),
            json!({"Username": "me", "Password": "b"}),
        ] {
            let config = json!({"auths": {"docker.io": entry, "index.docker.io": {}}});
            assert_eq!(sent(&config, "oci://docker.io/a"), Ok(Authorization::basic(b"me", b"b")));
        }
    }

    #[test]
    fn an_entry_that_a_helper_would_fill_says_so() {
        let config = json!({"auths": {"a.test": {}}, "credsStore": "desktop"});
        assert_eq!(sent(&config, "oci://a.test/shop"), Err(EmptyDockerAuth::InHelper));
        assert_eq!(sent(&config, "oci://public.test/shop"), Ok(None));
        let config = json!({"auths": {"a.test": {}}});
        assert_eq!(sent(&config, "oci://a.test/shop"), Err(EmptyDockerAuth::NoLogin));
    }
}
