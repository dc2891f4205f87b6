//! Components and manifests that many tests need. Manifests start with `---`, so `+` joins them.

use serde_json::{Value, json};

use crate::{Installation, Object, Test, With};

/// The one image that the lab's node has for workloads.
pub const BUSYBOX: &str = "lab.test/busybox:1";

/// A component that comes from the Bundle of its name.
pub fn bundled(name: &str, version: &str) -> Value {
    json!({"name": name, "version": version})
}

/// A component that installs a [`Test::source`] into `$APP`, with no Bundle.
pub fn inline(name: &str, version: &str) -> Value {
    let source = json!({"configMapRef": {"name": format!("{name}-{{version}}")}});
    json!({"name": name, "version": version, "namespace": "$APP", "source": source})
}

/// A component that installs `NAME-VERSION.yaml` of [`Test::files`] into `$APP`.
pub fn downloaded(name: &str, version: &str, digest: &str) -> Value {
    let source = json!({"url": format!("$FILES/{name}-{{version}}.yaml")});
    inline(name, version).with(json!({"source": source, "digest": digest}))
}

/// A component that installs a [`Test::chart`] into `$APP`.
pub fn charted(name: &str, version: &str, digest: &str) -> Value {
    let source = json!({"helm": {"repository": "$FILES/charts", "chart": name}});
    inline(name, version).with(json!({"source": source, "digest": digest}))
}

/// Fields for [`With::with`]: applied counts as healthy.
pub fn no_wait() -> Value {
    json!({"wait": false})
}

/// Fields for [`With::with`]: the component depends on another.
pub fn after(dependency: &str) -> Value {
    json!({"dependsOn": [dependency]})
}

/// An object with `fields` beside its metadata, as a YAML document.
pub fn manifest(api_version: &str, kind: &str, name: &str, fields: Value) -> String {
    let head = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    format!("---\n{}\n", head.with(fields))
}

/// A ConfigMap with `value` at `/data/value`.
pub fn config_map(name: &str, value: &str) -> String {
    manifest("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

/// A Deployment of one idle pod. `container` and `spec` add or replace fields of each.
pub fn deployment(name: &str, container: Value, spec: Value) -> String {
    let main = json!({"name": "main", "image": BUSYBOX, "command": ["sleep", "86400"]});
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [main.with(container)]});
    let defaults = json!({
        "replicas": 1,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    });
    manifest("apps/v1", "Deployment", name, json!({"spec": defaults.with(spec)}))
}

/// A paused Deployment, which starts no pod. Install it with `wait: false`.
pub fn paused_deployment(name: &str, container: Value, spec: Value) -> String {
    deployment(name, container, spec.with(json!({"paused": true})))
}

/// A webhook configuration for the ConfigMaps of `$APP` that are labelled `guarded: "true"`.
pub fn webhook_configuration(name: &str, client_config: Value) -> String {
    let webhook = json!({
        "name": "guard.$GROUP",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": client_config,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$APP"}},
        "objectSelector": {"matchLabels": {"guarded": "true"}},
        "rules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
            "operations": ["CREATE", "UPDATE"],
        }],
    });
    let fields = json!({"webhooks": [webhook]});
    manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, fields)
}

/// A PersistentVolumeClaim that stays pending until a volume is made for it.
pub fn claim(name: &str) -> String {
    let resources = json!({"requests": {"storage": "1Mi"}});
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": resources});
    manifest("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

/// The spec of a Job that runs a shell script once.
pub fn job_spec(script: &str) -> Value {
    let main = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-ec", script]});
    let pod =
        json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [main]});
    json!({"backoffLimit": 0, "template": {"spec": pod}})
}

/// A script that requests `$FILES/ran/NAME` once, so that [`Test::runs`] counts it.
pub fn report_run(name: &str) -> String {
    format!("wget -qO- $FILES/ran/{name} || true\n")
}

/// A script that waits until the test calls [`Test::open_gate`].
pub fn await_gate(name: &str) -> String {
    format!("until wget -qO- $FILES/gate/{name}; do sleep 0.3; done\n")
}

/// A CRD in `$GROUP`, with one version `v1` and the given properties.
pub fn crd(kind: &str, properties: Value) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
    let version = json!({
        "name": "v1", "served": true, "storage": true, "schema": schema,
        "subresources": {"status": {}},
    });
    let names = json!({"kind": kind, "plural": plural});
    let spec =
        json!({"group": "$GROUP", "scope": "Namespaced", "names": names, "versions": [version]});
    let name = format!("{plural}.$GROUP");
    manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec}))
}

/// The CRD of a Widget, which is unhealthy until the test, playing its controller, calls
/// [`Object::report_ready`]. That holds a rollout at a chosen point, with no pod and no sleep.
pub fn widget_crd() -> String {
    let waiting = json!({"type": "Ready", "status": "False", "message": "warming up"});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let status = open.clone().with(json!({"default": {"conditions": [waiting]}}));
    crd("Widget", json!({"spec": open, "status": status}))
}

/// A Widget. A new `size` makes it unhealthy again.
pub fn widget(name: &str, size: u32) -> String {
    manifest("$GROUP/v1", "Widget", name, json!({"spec": {"size": size}}))
}

impl Test {
    /// Installs `manifests` as version 1.0.0 of the component `app`, and waits until it is Ready.
    /// `fields` are added to the component.
    #[track_caller]
    pub fn install_app(&self, manifests: &str, fields: Value) -> Installation<'_> {
        self.source("app", "1.0.0", manifests);
        let platform = self.install([inline("app", "1.0.0").with(fields)]);
        platform.await_ready();
        platform
    }

    /// Waits for the CRDs that `kubectl get` finds with these arguments. `kubectl wait` fails on one
    /// that is so new that its conditions are still null.
    #[track_caller]
    pub fn await_established(&self, crds: &str) {
        crate::eventually("the CRDs are established", || {
            are_established(&self.kubectl(&format!("get {crds} -o json")))
        });
    }

    /// Applies [`widget_crd`] from outside any component.
    pub fn define_widgets(&self) {
        self.apply(&widget_crd());
        self.await_established("crd/widgets.$GROUP");
    }

    pub fn widget(&self, name: &str) -> Object<'_> {
        self.object("Widget.$GROUP", name)
    }

    /// The value of a [`config_map`] in `$APP`; null if there is none.
    pub fn value(&self, name: &str) -> Value {
        self.object("ConfigMap", name).field("/data/value")
    }

    /// How often the script [`report_run`] has run.
    pub fn runs(&self, name: &str) -> usize {
        self.files.requests(&format!("ran/{name}"))
    }

    pub fn open_gate(&self, name: &str) {
        self.files.put(&format!("gate/{name}"), "open");
    }
}

/// Whether the CRD, or all of the CRDs, that kubectl printed as JSON are served.
pub fn are_established(printed: &str) -> bool {
    let found: Value = serde_json::from_str(printed).expect("JSON from kubectl");
    let all = found["items"].as_array().map_or(std::slice::from_ref(&found), Vec::as_slice);
    all.iter().all(|crd| {
        let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
        conditions
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
    })
}

/// A minimal release of the operator: its Deployment, ServiceAccount and binding. `container`
/// and `spec` are added to the Deployment, whose pods have the label `app: selector`.
pub fn operator_release(container: Value, selector: &str, spec: Value) -> [String; 3] {
    let labels = json!({"app": selector});
    let operator = json!({"name": "operator", "image": BUSYBOX}).with(container);
    let pod = json!({"serviceAccountName": "stanchion", "containers": [operator]});
    let spec = spec.with(json!({
        "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }));
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "stanchion", "namespace": "$SYSTEM"}],
    });
    [
        manifest("apps/v1", "Deployment", "stanchion", json!({"spec": spec})),
        manifest("v1", "ServiceAccount", "stanchion", json!({})),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "stanchion", binding),
    ]
}
