//! Software as it is really published: charts, kustomizations, registries, mirrors and providers,
//! and taking it over from another installer.

mod adoption;
mod charts;
mod crd_policy;
mod differential;
mod hooks;
mod leaving;
mod limits;
mod network;
mod packages;

use stanchion_e2e::*;

/// A Secret whose password is made up once, and then looked up.
const LOGIN: &str = r#"
---
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"#;

/// Publishes a chart of one template, and gives the component that installs it.
fn chart(t: &Test, name: &str, version: &str, template: &str) -> Value {
    charted(name, version, &t.chart(name, version, &[("templates/all.yaml", template)]))
}

/// A ConfigMap with `value` at `/data/value`, which may hold template actions.
fn templated(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  value: |-\n    {value}\n"
    )
}

/// The `metadata` of a Helm hook. With an empty `policy` it names none.
fn hook_metadata(name: &str, events: &str, weight: i32, policy: &str) -> Value {
    let mut annotations =
        json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()});
    if !policy.is_empty() {
        annotations["helm.sh/hook-delete-policy"] = policy.into();
    }
    json!({"name": name, "annotations": annotations})
}

/// A hook that is a ConfigMap, and so needs no pod.
fn hook(name: &str, events: &str, weight: i32, policy: &str) -> String {
    let metadata = hook_metadata(name, events, weight, policy);
    manifest("v1", "ConfigMap", name, json!({"metadata": metadata}))
}

/// Creates or replaces a Secret of one key in `$SYSTEM`.
fn secret(t: &Test, name: &str, key: &str, value: &str) {
    t.apply(&manifest("v1", "Secret", name, json!({"stringData": {key: value}})));
}
