//! Charts that depend on their subcharts, on the cluster, or on their own other objects.

use stanchion_e2e::json;

use super::draft::{Draft, definition, object};

pub fn subcharts(d: &mut Draft) {
    d.write("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    d.write(
        "charts/db/values.yaml",
        "size: 1\nlimits: {cpu: 1, memory: 2}\nshared: {port: 5432}\n",
    );
    let data = "data: {values: {{ toJson .Values | quote }} }";
    d.write("charts/db/templates/db.yaml", &object("ConfigMap", "name: {{ .Chart.Name }}", data));
    let hook =
        "name: '{{ .Chart.Name }}-setup', annotations: {helm.sh/hook: 'pre-install,post-upgrade'}";
    d.write("charts/db/templates/hook.yaml", &object("Secret", hook, ""));
    if d.fixed.one_in(2) {
        d.write("charts/db/crds/doodad.yaml", &definition("Doodad", json!({}), json!({})));
    }
    d.dependencies.extend([
        json!({
            "name": "db", "version": "1.0.0", "condition": "db.enabled,global.databases",
            "import-values": [{"child": "shared", "parent": "imported"}],
        }),
        json!({"name": "db", "version": "1.x", "alias": "cache", "tags": ["caching", "extras"]}),
    ]);
    d.write("values.yaml", "global: {region: north}\ntags: {extras: false}\ndb: {size: 2}\n");
    let data =
        "data: {port: '{{ (.Values.imported).port }}', on: '{{ keys .Subcharts | sortAlpha }}'}";
    d.template("parent", &object("ConfigMap", "name: parent", data));

    let choices: [(_, &[&str]); 4] = [
        (
            "db",
            &[
                "{}",
                r#"{"enabled": false}"#,
                r#"{"enabled": true, "limits": {"cpu": null}}"#,
                r#"{"size": null}"#,
            ],
        ),
        ("cache", &["{}", r#"{"size": 3}"#, r#"{"global": {"region": "own"}}"#]),
        ("tags", &["{}", r#"{"caching": true}"#, r#"{"caching": false, "extras": true}"#]),
        (
            "global",
            &["{}", r#"{"databases": false}"#, r#"{"region": null}"#, r#"{"region": "south"}"#],
        ),
    ];
    for (key, values) in choices {
        d.values.push((key, d.dice.pick(values).into()));
    }
}

pub fn lookups(d: &mut Draft) {
    let body = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
data: {born: {{ dig "data" "born" (b64enc .Chart.Version) $old | quote }} }"#;
    d.template("lookups", &object("Secret", "name: login", body));
    let body = r#"data:
  missing: {{ lookup "v1" "ConfigMap" "default" "missing" | toJson | quote }}
  system: {{ (lookup "v1" "Namespace" "" "kube-system").metadata.name }}
  listed: "{{ len (lookup "v1" "Service" "default" "").items }}"
  upgrade: "{{ .Release.IsUpgrade }} {{ .Release.IsInstall }}"
  version: "{{ .Capabilities.KubeVersion.Version }} {{ .Release.Service }}""#;
    d.template("lookups", &object("ConfigMap", "name: seen", body));
    if d.dice.one_in(2) {
        let guard = r#"{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "only-if-ours" }}
{{- if or (not $old) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $old) .Release.Name) }}"#;
        let guarded = object("ConfigMap", "name: only-if-ours", "{{- end }}");
        d.write("templates/guarded.yaml", &format!("{guard}\n{guarded}"));
    }
    let hook =
        object("Secret", "name: once, annotations: {helm.sh/hook: pre-install}", "{{- end }}");
    d.write("templates/once.yaml", &format!("{{{{- if .Release.IsInstall }}}}\n{hook}"));
}

pub fn kept(d: &mut Draft) {
    let name =
        format!("name: kept-{}, annotations: {{helm.sh/resource-policy: keep}}", d.dice.below(2));
    d.template("kept", &object("ConfigMap", &name, &format!("data: {{at: v{} }}", d.index)));
    let policy = d.dice.pick(&["helm.sh/resource-policy: keep", ""]);
    d.template(
        "kept",
        &object(
            "Secret",
            &format!("name: at-times-{}, annotations: {{ {policy} }}", d.index / 2),
            "",
        ),
    );
    if d.dice.one_in(2) {
        let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }";
        d.template(
            "kept",
            &object("PersistentVolumeClaim", &format!("name: data-{}", d.index), spec),
        );
    }
}

/// A pod cannot be changed, so each version has its own.
fn pod(d: &Draft, name: &str, namespace: &str, fields: &str) -> String {
    let spec = format!(
        "spec: {{ {fields} automountServiceAccountToken: false, containers: [{{name: a, image: none}}] }}"
    );
    object("Pod", &format!("name: {name}-{}, namespace: {namespace}", d.index), &spec)
}

/// A pod that is refused until the objects that it names exist.
pub fn classes(d: &mut Draft) {
    let name = format!("$NAME-{}", d.index);
    let fields = format!("serviceAccountName: {name}, priorityClassName: {name},");
    d.template("classes", &pod(d, "classy", "$NAME", &fields));
    d.template("classes", &object("ServiceAccount", &format!("name: {name}"), ""));
    d.template("classes", &object("PriorityClass", &format!("name: {name}"), "value: 1000"));
}

/// Each version raises a quota, and uses it up.
pub fn quota(d: &mut Draft) {
    let spec = format!("spec: {{hard: {{count/podtemplates: {} }} }}", d.index);
    d.template("quota", &object("ResourceQuota", "name: templates", &spec));
    for index in 0..d.index {
        let template = "template: {spec: {containers: [{name: a, image: none}]} }";
        d.template("quota", &object("PodTemplate", &format!("name: counted-{index}"), template));
    }
}

/// A later version relaxes Pod Security in a namespace of the chart's, and uses that.
pub fn pod_security(d: &mut Draft) {
    let level = if d.index == 0 { "restricted" } else { "privileged" };
    let metadata =
        format!("name: $NAME-pods, labels: {{pod-security.kubernetes.io/enforce: {level}}}");
    d.template("security", &object("Namespace", &metadata, ""));
    d.template("security", &object("ServiceAccount", "name: host, namespace: $NAME-pods", ""));
    if d.index > 0 {
        d.template(
            "security",
            &pod(d, "host", "$NAME-pods", "hostPID: true, serviceAccountName: host,"),
        );
    }
}

/// A CRD among the templates or the hooks, and later a resource of its kind.
pub fn late_kind(d: &mut Draft) {
    let as_hook = d.fixed.one_in(2);
    let annotations = if as_hook { json!({"helm.sh/hook": "pre-install"}) } else { json!({}) };
    let definition = definition("Gizmo", annotations, json!({"size": {"type": "integer"}}));
    d.template("gizmo", &definition);
    if d.index > 0 {
        let hook = d.fixed.pick(&["", "helm.sh/hook: post-upgrade"]);
        let metadata = format!("name: gizmo, annotations: {{ {hook} }}");
        d.template("gizmo", &object("Gizmo", &metadata, &format!("spec: {{size: {} }}", d.index)));
    }
}
