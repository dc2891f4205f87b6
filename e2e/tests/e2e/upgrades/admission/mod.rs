//! Preflight refuses what the API server will refuse, and not what the hop itself makes possible.

mod earlier;
mod lifted;
mod replacement;

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn pod(name: &str, spec: Value) -> String {
    let main = json!({"name": "main", "image": BUSYBOX});
    let unscheduled = json!({"containers": [main], "schedulerName": "none"});
    manifest("v1", "Pod", name, json!({"spec": unscheduled.with(spec)}))
}

fn priority_class(name: &str) -> String {
    manifest("scheduling.k8s.io/v1", "PriorityClass", name, json!({"value": 1}))
}

fn quota(hard: Value) -> String {
    manifest("v1", "ResourceQuota", "quota", json!({"spec": {"hard": hard}}))
}

/// A port of the band that the API server assigns last. Each test takes its own `index`.
fn node_port_service(name: &str, index: u16, spec: Value) -> String {
    let ports = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30040 + index}]});
    manifest("v1", "Service", name, json!({"spec": ports.with(spec)}))
}

fn as_hook(manifest: &str, event: &str) -> String {
    let mut object: Value = serde_json::from_str(&manifest[4..]).expect("JSON");
    object["metadata"]["annotations"] = json!({"helm.sh/hook": event});
    format!("---\n{object}\n")
}

fn rules(group: &str, resource: &str, operations: &[&str]) -> Value {
    json!([{"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": operations}])
}

/// A ValidatingAdmissionPolicy `$ID-NAME` for `$APP`, with a binding that has the ConfigMap `params`.
fn policy(name: &str, rules: Value, expression: &str) -> String {
    let name = format!("$ID-{name}");
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "$APP"}});
    let mut policy = json!({
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "validations": [{"expression": expression, "message": "this is immutable"}],
    });
    let mut binding = json!({"policyName": name, "validationActions": ["Deny"]});
    if expression.contains("params") {
        policy["paramKind"] = json!({"apiVersion": "v1", "kind": "ConfigMap"});
        binding["paramRef"] = json!({"name": "params", "parameterNotFoundAction": "Allow"});
    }
    manifest(ADMISSION, "ValidatingAdmissionPolicy", &name, json!({"spec": policy}))
        + &manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", &name, json!({"spec": binding}))
}

/// A webhook configuration `$ID-NAME` for `$APP`.
fn webhook_for(name: &str, rules: Value, webhook: &Webhook) -> String {
    let text = webhook_configuration(&format!("$ID-{name}"), webhook.client_config());
    let mut object: Value = serde_json::from_str(&text[4..]).expect("JSON");
    let fields = json!({"name": format!("{name}.$GROUP"), "rules": rules, "objectSelector": {}});
    object["webhooks"][0] = object["webhooks"][0].take().with(fields);
    format!("---\n{object}\n")
}

/// Waits until admission has taken in what refuses each of these objects.
#[track_caller]
fn await_refused(t: &Test, manifests: &[&str]) {
    let apply = "-n $APP apply --server-side --force-conflicts --dry-run=server -f -";
    for manifest in manifests {
        eventually(&format!("{manifest} is refused"), || t.try_kubectl(apply, manifest).is_err());
    }
}

/// Asks for each of the manifests as a new version of `app`, with consent to `Recreate`, and checks
/// that preflight refuses it with these words and no write.
#[track_caller]
fn assert_refused(t: &Test, platform: &Installation, cases: &[(String, &[&str])]) {
    let audit = t.audit_from_rest();
    for ((manifests, words), minor) in cases.iter().zip(1..) {
        let version = format!("1.{minor}.0");
        t.source("app", &version, manifests);
        platform.set([inline("app", &version).with(no_wait()).with(allow("Recreate", &version))]);
        assert_contains(&platform.await_reason("app", "PreflightFailed"), words);
    }
    assert_only_reports(&audit);
}

/// Asks for a component, approves its plan, and gives what that says was not checked.
#[track_caller]
fn approve(platform: &Installation, component: Value) -> String {
    platform.set_spec(json!({"approval": "Manual", "components": [component]}));
    platform.await_reason("app", "AwaitingApproval");
    let waiting = platform.await_that("says what it has not checked", |installation| {
        installation["status"]["plan"]["steps"][0]["unchecked"].is_array()
    });
    let plan = &waiting["status"]["plan"];
    annotate(platform, "stanchion.dev/approved-plan", plan["hash"].as_str().expect("a hash"));
    plan["steps"][0]["unchecked"].to_string()
}
