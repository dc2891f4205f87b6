//! Runs a kubeconfig's credential program, by the `client.authentication.k8s.io` protocol.

use std::{
    io::{ErrorKind, IsTerminal, stdin},
    process::Stdio,
    time::Duration,
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_model::yaml;
use tokio::{process::Command, time::timeout};

use crate::config::{ClusterEntry, ExecConfig, InteractiveMode};

/// Enough for a person to log in with a browser.
const DEADLINE: Duration = Duration::from_secs(600);
const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ExecStatus {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

/// The program's standard error is the user's. Its arguments and output are never quoted.
pub(super) async fn run(
    exec: &ExecConfig,
    cluster: &ClusterEntry,
    authority: Option<&[u8]>,
) -> Result<ExecStatus, String> {
    if exec.command.as_os_str().is_empty() || exec.api_version.is_empty() {
        return Err("the user's `exec` needs a `command` and an `apiVersion`".to_owned());
    }
    let failed = |how: &str| format!("the credential program {} {how}", exec.command.display());
    let interactive = match (exec.interactive_mode, stdin().is_terminal()) {
        (InteractiveMode::Always, false) => {
            return Err(failed("needs a terminal, as its `interactiveMode` is Always"));
        }
        (InteractiveMode::Never, _) => false,
        (_, has_terminal) => has_terminal,
    };
    let mut request = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if exec.provide_cluster_info {
        request["spec"]["cluster"] = cluster_info(cluster, authority);
    }
    let child = Command::new(&exec.command)
        .args(&exec.args)
        .envs(exec.env.iter().map(|it| (&it.name, it.value.as_deref().unwrap_or_default())))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let hint = exec.install_hint.as_ref().map(|hint| format!("\n{}", hint.trim()));
    let hint = hint.unwrap_or_default();
    let child = child.map_err(|error| match error.kind() {
        ErrorKind::NotFound => failed(&format!("was not found; install it{hint}")),
        _ => failed(&format!("cannot be run: {error}{hint}")),
    })?;
    let output = timeout(DEADLINE, child.wait_with_output())
        .await
        .map_err(|_| failed(&format!("did not end within {} s", DEADLINE.as_secs())))?
        .map_err(|error| failed(&format!("cannot be read from: {error}")))?;
    if !output.status.success() {
        return Err(failed(&format!("failed ({}){hint}", output.status)));
    }
    parse(&output.stdout, &exec.api_version).map_err(|how| failed(&how))
}

fn cluster_info(cluster: &ClusterEntry, authority: Option<&[u8]>) -> Value {
    let extension = cluster.extensions.iter().find(|it| it["name"] == CLUSTER_EXTENSION);
    let mut info = json!({
        "server": cluster.server,
        "config": extension.map(|it| &it["extension"]),
    });
    for (name, value) in [
        ("tls-server-name", json!(cluster.tls_server_name)),
        ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify)),
        ("certificate-authority-data", json!(authority.map(|pem| BASE64_STANDARD.encode(pem)))),
        ("proxy-url", json!(cluster.proxy_url)),
        ("disable-compression", json!(cluster.disable_compression)),
    ] {
        if !value.is_null() && value != false {
            info[name] = value;
        }
    }
    info
}

fn parse(output: &[u8], api_version: &str) -> Result<ExecStatus, String> {
    let answer = yaml::decode(output).and_then(|text| yaml::from_str(&text)).unwrap_or_default();
    if !answer["status"].is_object() {
        return Err("printed no ExecCredential with a `status`".to_owned());
    }
    if answer["apiVersion"] != api_version {
        return Err(format!("answered in another `apiVersion` than its entry's {api_version}"));
    }
    let mut status = ExecStatus::deserialize(&answer["status"])
        .map_err(|_| "printed a `status` with a malformed field, such as `expirationTimestamp`")?;
    for field in
        [&mut status.token, &mut status.client_certificate_data, &mut status.client_key_data]
    {
        field.take_if(|text| text.is_empty());
    }
    if status.token.is_none() && status.client_certificate_data.is_none() {
        return Err("gave neither a token nor a client certificate".to_owned());
    }
    Ok(status)
}
