//! Reads the Secret of `credentialsSecretRef`.

use stanchion_api::{Fault, Reason};
use url::Url;

use super::{
    authorization::{Authorization, Login},
    docker_config::DockerConfig,
};
use crate::request::Data;

/// The login that a Secret holds for a URL. A Docker config may have none for that host.
pub fn login(secret: &Data, url: &Url) -> Result<Option<Login>, Fault> {
    let key = |name: &str| secret.get(name).map(|value| without_line_end(value));
    let login = match (key("username"), key("password"), key("token")) {
        (Some(username), Some(password), _) => {
            Authorization::basic(username, password).map(Login::Password)
        }
        (.., Some(token)) => Authorization::bearer(token).map(Login::Token),
        _ => return docker_config(secret)?.login(url).map_err(unusable),
    };
    login.map(Some).ok_or_else(|| unusable("has a token with a line break or control character"))
}

/// What to tell the user when a server refuses a request for lack of a login.
pub fn advice(secret: Option<&Data>) -> &'static str {
    match secret.map(docker_config) {
        Some(Ok(config)) if config.names_helper() => {
            "check `credentialsSecretRef`: the credential helpers in its `credsStore` or \
             `credHelpers` are not run, so the login must be in `auths`"
        }
        _ => "check `credentialsSecretRef`",
    }
}

fn docker_config(secret: &Data) -> Result<DockerConfig, Fault> {
    match (secret.get(".dockerconfigjson"), secret.get(".dockercfg")) {
        (Some(config), _) => DockerConfig::parse(config)
            .ok_or_else(|| unusable("has a .dockerconfigjson that is not JSON with `auths`")),
        (None, Some(config)) => DockerConfig::parse_legacy(config).ok_or_else(|| {
            unusable("has a .dockercfg that is not JSON with an entry for each host")
        }),
        (None, None) => Err(unusable("needs username and password, token, or .dockerconfigjson")),
    }
}

/// A Secret made from a file usually ends in a newline that is no part of the password.
fn without_line_end(value: &[u8]) -> &[u8] {
    let value = value.strip_suffix(b"\n").unwrap_or(value);
    value.strip_suffix(b"\r").unwrap_or(value)
}

fn unusable(cause: impl std::fmt::Display) -> Fault {
    Reason::InvalidSpec
        .terminal(format!("the Secret of `credentialsSecretRef` {cause}; correct it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(key: &str, value: &str) -> Result<Option<Authorization>, Fault> {
        let secret = Data::from([(key.into(), value.into())]);
        let login = login(&secret, &"https://a.test".parse().unwrap())?;
        Ok(login.and_then(|login| login.authorization().cloned()))
    }

    #[test]
    fn a_final_newline_is_not_part_of_a_token() {
        assert_eq!(sent("token", "abc\n"), Ok(Authorization::bearer(b"abc")));
    }

    #[test]
    fn the_older_kind_of_pull_secret_is_read() {
        let config = r#"{"a.test": {"username": "me", "password": "b", "email": "c"}}"#;
        assert_eq!(sent(".dockercfg", config), Ok(Authorization::basic(b"me", b"b")));
    }

    #[test]
    fn an_unusable_secret_is_refused_without_being_quoted() {
        for (key, value) in [
            ("token", "hush\nhush"),
            ("password", "hush"),
            (".dockerconfigjson", r#""hush""#),
            (".dockerconfigjson", r#"{"a.test": {"auth": "hush"}}"#),
            (".dockercfg", r#"{"a.test": "hush"}"#),
        ] {
            let fault = sent(key, value).unwrap_err();
            assert!(fault.reason == Reason::InvalidSpec && !fault.message.contains("hush"));
        }
    }
}
