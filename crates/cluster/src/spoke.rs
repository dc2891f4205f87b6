//! Connects with a kubeconfig that a user supplied, and which therefore is not trusted.

use serde_json::Value;
use stanchion_model::{ReservedHost, reserved_host, yaml};
use url::Url;

use crate::{Cluster, Config};

/// All that a kubeconfig may say of a user and of a cluster. The rest runs commands, names files
/// of the operator's, or sends traffic elsewhere.
const USER_FIELDS: [&str; 10] = [
    "token",
    "client-certificate-data",
    "client-key-data",
    "username",
    "password",
    "as",
    "as-uid",
    "as-groups",
    "as-user-extra",
    "extensions",
];
const CLUSTER_FIELDS: [&str; 6] = [
    "server",
    "certificate-authority-data",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "disable-compression",
    "extensions",
];

impl Cluster {
    /// The error says what is wrong with the kubeconfig, and quotes none of it.
    pub async fn from_kubeconfig(bytes: &[u8], hub: &Self) -> Result<Self, String> {
        let mut tree = yaml::decode(bytes)
            .and_then(|text| yaml::from_str(&text))
            .map_err(|error| error.to_string())?;
        validate(&mut tree)?;
        let config = Config::of_document(tree)
            .map_err(|_| "its current context does not lead to a well-formed cluster and user")?;
        let config =
            Config { refuses: |host| refusal(host).is_some(), is_from_secret: true, ..config };
        Self::connect(config, hub.connection.proxies.clone()).await
    }
}

fn validate(kubeconfig: &mut Value) -> Result<(), String> {
    // Fields are checked by name, so whatever has no names is refused.
    let malformed = || "it is not a kubeconfig".to_owned();
    let kubeconfig = kubeconfig.as_object_mut().ok_or_else(malformed)?;
    for (list, part, allowed) in
        [("users", "user", &USER_FIELDS[..]), ("clusters", "cluster", &CLUSTER_FIELDS[..])]
    {
        let entries = kubeconfig.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries {
            let fields = match entry.as_object_mut().ok_or_else(malformed)?.get_mut(part) {
                None | Some(Value::Null) => continue,
                Some(fields) => fields.as_object_mut().ok_or_else(malformed)?,
            };
            fields.retain(|_, value| !value.is_null() && value != "");
            if let Some(field) = fields.keys().find(|field| !allowed.contains(&field.as_str())) {
                return Err(format!(
                    "`{field}` is not allowed, as it may run a command, name a local file or redirect traffic; embed a token or certificate data"
                ));
            }
            if let Some(server) = fields.get("server") {
                validate_server(server.as_str().unwrap_or_default())?;
            }
        }
    }
    Ok(())
}

fn validate_server(server: &str) -> Result<(), String> {
    let url = Url::parse(server)
        .ok()
        .filter(|url| url.scheme() == "https")
        .ok_or("its server is not an https:// URL")?;
    match url.host_str().and_then(refusal) {
        Some(what) => Err(format!("its server is {what}")),
        None => Ok(()),
    }
}

fn refusal(host: &str) -> Option<&'static str> {
    match reserved_host(host)? {
        // k3d writes `0.0.0.0` into the kubeconfig of a cluster on this machine.
        ReservedHost::Unspecified => None,
        ReservedHost::LinkLocal => Some("a link-local address"),
        ReservedHost::Metadata | ReservedHost::NotUnicast => {
            Some("a metadata or otherwise reserved address")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn commands_and_local_files_are_refused_by_name() {
        for field in ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key"] {
            assert!(
                validate(&mut json!({"users": [{"user": {field: "x"}}]}))
                    .unwrap_err()
                    .contains(field)
            );
        }
        for field in ["certificate-authority", "proxy-url"] {
            assert!(
                validate(&mut json!({"clusters": [{"cluster": {field: "x"}}]}))
                    .unwrap_err()
                    .contains(field)
            );
        }
        assert_eq!(
            validate(&mut json!({"users": [{"user": {"token": "x", "exec": null}}]})),
            Ok(())
        );
    }

    #[test]
    fn a_list_in_place_of_a_map_is_refused() {
        for mut kubeconfig in [
            json!([null, [], [{"user": {"tokenFile": "x"}}]]),
            json!({"users": [["name", {"tokenFile": "x"}]]}),
            json!({"users": [{"user": [null, null, null, "x"]}]}),
        ] {
            assert!(validate(&mut kubeconfig).is_err(), "{kubeconfig}");
        }
    }

    #[test]
    fn a_server_is_https_and_not_reserved() {
        for host in ["10.0.0.1", "127.0.0.1", "[::1]", "0.0.0.0", "localhost"] {
            assert_eq!(validate_server(&format!("https://{host}:6443")), Ok(()), "{host}");
        }
        for server in [
            "http://10.0.0.1",
            "https://169.254.0.1",
            "https://[fe80::1]",
            "https://100.100.100.200",
            "https://metadata.google.internal",
            "https://[::ffff:169.254.0.1]",
        ] {
            assert!(validate_server(server).is_err(), "{server}");
        }
    }
}
