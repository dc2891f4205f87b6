//! Reports that each hook's pod has succeeded, which no kubelet is there to do. Nothing in the pod
//! runs. The real Job controller then completes the Job.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::{Value, json};

use super::socket;
use crate::api::{items, text};

const WATCH: &str =
    "/api/v1/pods?watch=true&fieldSelector=status.phase%3DPending,spec.restartPolicy!%3DAlways";

/// Goes on until the `kubectl proxy` at `proxy` ends.
pub(super) fn complete(proxy: PathBuf) {
    thread::spawn(move || {
        // The API server ends a watch after a while. A new one starts with the pods that wait.
        while let Ok(watch) = socket::open(&proxy, "GET", WATCH, &Value::Null) {
            for line in BufReader::new(watch).lines().map_while(Result::ok) {
                // The answer's head is not JSON.
                let Ok(event) = serde_json::from_str::<Value>(&line) else { continue };
                if event["type"] == "ADDED" {
                    complete_if_hook(&proxy, &event["object"]["metadata"]);
                }
            }
        }
    });
}

fn complete_if_hook(proxy: &Path, pod: &Value) {
    let is_hook = |metadata: &Value| metadata["annotations"]["helm.sh/hook"].is_string();
    let namespace = text(&pod["namespace"]);
    let is_hook_job = |owner: &Value| {
        let path = format!("/apis/batch/v1/namespaces/{namespace}/jobs/{}", text(&owner["name"]));
        socket::send(proxy, "GET", &path, &Value::Null).is_some_and(|job| is_hook(&job["metadata"]))
    };
    if is_hook(pod) || items(&pod["ownerReferences"]).iter().any(is_hook_job) {
        let path = format!("/api/v1/namespaces/{namespace}/pods/{}/status", text(&pod["name"]));
        socket::send(proxy, "PATCH", &path, &json!({"status": {"phase": "Succeeded"}}));
    }
}
