//! What a chart's templates see, and what becomes of what they emit.

use stanchion_e2e::*;

use super::{LOGIN, chart, hook, secret, templated};

#[test]
#[ignore = "needs a cluster"]
fn a_random_password_outlasts_restarts_and_repairs_and_a_looked_up_one_upgrades_too() {
    let t = Test::new();
    let template = LOGIN.to_owned()
        + &templated("random", "{{ randAlphaNum 24 }}")
        + &templated(
            "release",
            "install={{ .Release.IsInstall }} upgrade={{ .Release.IsUpgrade }}",
        );
    let platform = t.install([chart(&t, "app", "1.0.0", &template)]);
    platform.await_ready();
    assert_eq!(t.value("release"), "install=true upgrade=false");
    let (login, random) = (t.object("Secret", "login"), t.object("ConfigMap", "random"));
    let (password, drawn) = (login.get()["data"]["password"].take(), t.value("random"));
    assert!(password.is_string() && drawn.is_string());

    t.operator.start();
    login.delete();
    random.delete();
    login.await_field("/data/password", password.clone());
    random.await_field("/data/value", drawn.clone());

    platform.set([chart(&t, "app", "1.1.0", &template)]);
    platform.await_version("app", "1.1.0");
    assert_eq!(t.value("release"), "install=false upgrade=true");
    assert_eq!(login.field("/data/password"), password);
    assert_ne!(t.value("random"), drawn, "an upgrade draws again, as with Helm");
}

#[test]
#[ignore = "needs a cluster"]
fn a_template_that_asks_for_a_dependencys_api_is_rendered_once_that_is_there() {
    let t = Test::new();
    let seen = r#"{{ .Capabilities.APIVersions.Has "$GROUP/v1/Widget" }} {{ .Capabilities.KubeVersion.Version }}"#;
    let app = chart(&t, "app", "1.0.0", &templated("seen", seen)).with(after("base"));
    // Until its source exists, the dependency cannot bring its API.
    let platform = t.install([app, inline("base", "1.0.0")]);
    platform.await_reason("app", "DependencyNotReady");

    t.source("base", "1.0.0", &widget_crd());
    platform.await_ready();
    let server: Value = serde_json::from_str(&t.kubectl("get --raw /version")).unwrap();
    assert_eq!(t.value("seen"), format!("true {}", server["gitVersion"].as_str().unwrap()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_charts_own_crds_are_among_its_capabilities_and_are_upgraded_but_never_deleted() {
    let t = Test::new();
    let publish = |version: &str, spec: Value| {
        let fields = spec.as_object().unwrap().keys();
        let properties = Value::from_iter(fields.map(|key| (key, json!({"type": "string"}))));
        let definition =
            crd("Gadget", json!({"spec": {"type": "object", "properties": properties}}));
        let seen = r#"{{ .Capabilities.APIVersions.Has "$GROUP/v1" }} {{ .Release.IsInstall }}"#;
        let template = templated("seen", seen)
            + &manifest("$GROUP/v1", "Gadget", "main", json!({"spec": spec}))
            + &hook("first", "pre-install", 0, "");
        let files = [("crds/gadget.yaml", &*definition), ("templates/all.yaml", &template)];
        charted("app", version, &t.chart("app", version, &files))
    };
    let first = publish("1.0.0", json!({"size": "small"}));
    let audit = t.audit();
    let platform = t.install([first]);
    platform.await_ready();
    assert_eq!(t.value("seen"), "true true");
    let writes = audit.writes();
    assert_eq!(writes.to("configmaps", "seen").len(), 1, "no blind render is applied: {writes:#?}");
    writes.assert_order(&["patch customresourcedefinitions", "patch configmaps first"]);
    let sent =
        audit.requests().only(|each| each.verb == "patch" && each.name.starts_with("gadgets."));
    let dry_runs: Vec<_> = sent.iter().map(|each| each.dry_run).collect();
    assert_eq!(dry_runs, [true, false], "the second render does not send the CRD again");

    // The old CRD would refuse the new field.
    let wider = json!({"size": "small", "colour": "blue"});
    platform.set([publish("1.1.0", wider.clone())]);
    platform.await_version("app", "1.1.0");
    assert_eq!(t.object("Gadget.$GROUP", "main").field("/spec"), wider);

    platform.delete();
    platform.await_gone();
    assert!(!t.object("Gadget.$GROUP", "main").exists());
    assert!(t.object("CustomResourceDefinition", "gadgets.$GROUP").is_intact());
}

#[test]
#[ignore = "needs a cluster"]
fn helm_gets_a_null_and_the_string_yes_exactly_and_a_null_that_kubectl_drops_is_warned_of() {
    let t = Test::new();
    let defaults = "limits: {cpu: 1, memory: 2, disk: 3, pids: 4}";
    let template = templated("values", "{{ toJson .Values }}");
    let digest =
        t.chart("app", "1.0.0", &[("values.yaml", defaults), ("templates/a.yaml", &template)]);
    secret(&t, "more", "own.yaml", "limits: {memory: null}\nquoted: \"yes\"\nbare: yes\n");
    let app = charted("app", "1.0.0", &digest).with(json!({
        "valuesFrom": [{"secretRef": {"name": "more", "key": "own.yaml"}}],
        "values": {"limits": {"cpu": null}, "answer": "yes", "port": "0080"},
    }));
    let platform = t.install([app.clone()]);
    platform.await_ready();
    let seen: Value = serde_json::from_str(t.value("values").as_str().unwrap()).unwrap();
    let limits = json!({"disk": 3, "pids": 4});
    assert_eq!(
        seen,
        json!({"limits": limits, "quoted": "yes", "bare": true, "answer": "yes", "port": "0080"})
    );

    let app = app.with(json!({"namespace": "$APP-other", "values": {"limits": {"disk": null}}}));
    let spec = json!({"spec": {"components": [app]}});
    let other = manifest("stanchion.dev/v1alpha1", "Installation", "other", spec);
    t.try_kubectl("apply -f -", &other).unwrap();
    let other = t.installation("$SYSTEM", "other");
    other.await_ready();
    assert_eq!(other.field("/spec/components/0/values"), json!({"limits": {}}));
    assert_contains(&other.component("app")["warnings"].to_string(), &["null", "disk"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_that_emits_a_label_and_an_env_name_twice_installs_with_warnings() {
    let t = Test::new();
    let template = "
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    tier: first
    tier: last
spec:
  paused: true
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: lab.test/busybox:1
          env: [{name: MODE, value: first}, {name: MODE, value: last}]
";
    let platform = t.install([chart(&t, "app", "1.0.0", template).with(no_wait())]);
    platform.await_ready();

    let web = t.object("Deployment", "web");
    assert_eq!(web.field("/metadata/labels/tier"), "last");
    let env = web.field("/spec/template/spec/containers/0/env");
    assert_eq!(env, json!([{"name": "MODE", "value": "last"}]));
    assert_contains(&platform.component("app")["warnings"].to_string(), &["tier", "MODE"]);
}

#[test]
#[ignore = "needs a cluster"]
fn missing_or_invalid_values_are_named_and_change_nothing_and_no_secret_is_quoted() {
    let t = Test::new();
    let password = json!({"type": "string", "pattern": "^[a-z]+$"});
    let schema = json!({"properties": {
        "replicas": {"type": "integer"},
        "admin": {"properties": {"password": password}},
    }});
    let template = templated("settings", "{{ .Values.replicas }}");
    let files = [("values.schema.json", &*schema.to_string()), ("templates/a.yaml", &template)];
    let app = charted("app", "1.0.0", &t.chart("app", "1.0.0", &files));
    let platform = t.install([app.clone().with(json!({"values": {"replicas": 1}}))]);
    platform.await_ready();

    platform.set([app.clone().with(json!({"values": {"replicas": "two"}}))]);
    assert_contains(&platform.await_reason("app", "RenderFailed"), &["replicas", "integer"]);

    let from = json!([{"secretRef": {"name": "admin-values"}}]);
    platform.set([app.with(json!({"values": {"replicas": 2}, "valuesFrom": from}))]);
    assert_contains(&platform.await_reason("app", "ReferenceNotFound"), &["admin-values"]);

    secret(&t, "admin-values", "values.yaml", "admin: {password: Tr0ub4dor3}");
    assert_contains(&platform.await_reason("app", "RenderFailed"), &["admin", "password"]);
    let reports = platform.all_reports() + &t.operator.renders().concat();
    assert!(!reports.contains("Tr0ub4dor3"), "{reports}");
    assert_eq!(t.value("settings"), "1");

    secret(&t, "admin-values", "values.yaml", "admin: {password: correcthorse}");
    platform.await_ready();
    assert_eq!(t.value("settings"), "2");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_a_chart_marks_to_keep_outlasts_a_prune_and_is_taken_back() {
    let t = Test::new();
    let metadata = json!({"name": "kept", "annotations": {"helm.sh/resource-policy": "keep"}});
    let optional = manifest("v1", "ConfigMap", "kept", json!({"metadata": metadata}))
        + &templated("pruned", "extra");
    let template =
        templated("always", "here") + "{{ if .Values.extras }}\n" + &optional + "{{ end }}";
    let app = chart(&t, "app", "1.0.0", &template);
    let with_extras = |extras: bool| [app.clone().with(json!({"values": {"extras": extras}}))];
    let platform = t.install(with_extras(true));
    platform.await_ready();
    let kept = t.object("ConfigMap", "kept");
    let uid = kept.uid();

    platform.set(with_extras(false));
    platform.await_ready();
    assert_eq!(t.value("pruned"), Value::Null);
    assert!(kept.is_intact());
    assert_eq!(platform.component("app")["kept"], json!([t.expand("ConfigMap $APP/kept")]));

    platform.set(with_extras(true));
    platform.await_ready();
    assert_eq!(kept.uid(), uid);
    assert_eq!(kept.field("/metadata/labels/stanchion.dev~1managed"), "true");
}

/// Two ConfigMaps that are rendered only while they are absent or Helm has marked them as this
/// release's. One is looked up by name, and one in a list.
const UNLESS_ANOTHERS: &str = r#"
{{- $found := dict "named" (lookup "v1" "ConfigMap" .Release.Namespace "named") "listed" dict }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
{{- if eq .metadata.name "listed" }}{{ $_ := set $found "listed" . }}{{ end }}
{{- end }}
{{- range $name, $live := $found }}
{{- $own := and
  (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $live) "Helm")
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $.Release.Name)
  (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) $.Release.Namespace) }}
{{- if and $.Values.colour (or (not $live) $own) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}}, data: {value: {{ $.Values.colour }}}}
{{- end }}
{{- end }}
"#;

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_a_chart_knows_by_helms_marks_is_updated_and_pruned_as_under_helm() {
    let t = Test::new();
    let app = chart(&t, "app", "1.0.0", &(templated("always", "here") + UNLESS_ANOTHERS));
    let app = app.with(json!({"releaseName": "live"}));
    let painted = |colour: &str| [app.clone().with(json!({"values": {"colour": colour}}))];
    let platform = t.install(painted("red"));
    platform.await_ready();
    let maps = ["named", "listed"].map(|name| t.object("ConfigMap", name));
    let uids = maps.each_ref().map(Object::uid);
    let states = || maps.each_ref().map(Object::get);

    let audit = t.audit_from_rest();
    t.operator.start();
    stays(2, "it is Ready", || platform.is("Ready"));
    audit.writes().assert_none();
    assert_eq!(t.operator.renders().len(), 1);

    let (before, spec) = (states(), json!({"spec": {"components": painted("green")}}));
    t.write("next.yaml", &manifest("stanchion.dev/v1alpha1", "Installation", "platform", spec));
    let mut plan = t.command(lab::binary(), "plan -o json --operator-namespace $SYSTEM -f");
    let plan = plan.arg(t.path("next.yaml")).output().expect("the stanchion binary");
    let plan: Value = serde_json::from_slice(&plan.stdout).expect("JSON");
    let objects = plan[0]["steps"][0]["objects"].as_array().expect("the changes");
    assert_eq!(Vec::from_iter(objects.iter().map(|each| &each["effect"])), ["Change", "Change"]);
    assert_eq!(states(), before);

    for colour in ["green", "blue"] {
        platform.set(painted(colour));
        platform.await_ready();
        assert_eq!([t.value("named"), t.value("listed")], [colour, colour]);
        assert_eq!(maps.each_ref().map(Object::uid), uids);
    }
    assert!(!maps[0].get().to_string().contains("meta.helm.sh"));

    platform.set(painted(""));
    platform.await_ready();
    assert!(!maps.iter().any(Object::exists));

    t.kubectl("-n $APP create configmap named --from-literal=value=theirs");
    platform.set(painted("red"));
    platform.await_ready();
    assert_eq!([t.value("named"), t.value("listed")], ["theirs", "red"]);
}
