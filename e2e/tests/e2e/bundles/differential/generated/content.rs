//! Awkward things in manifests and values.

use stanchion_e2e::json;

use super::draft::{Draft, definition, object, workload};

const EMPTY: [&str; 6] = ["", "null", "~", "\"\"", "{{ .Values.unset }}", "set"];

pub fn nulls(d: &mut Draft) {
    let [a, b, c, e, f, g] = [(); 6].map(|()| d.dice.pick(&EMPTY));
    let metadata = format!("name: nulls, labels: {{tier: {a} }}, annotations: {{note: {b} }}");
    let data = format!("data:\n  password: {c}\n  user: admin\nbinaryData:\nimmutable:");
    d.template("nulls", &object("ConfigMap", &metadata, &data));
    let data = format!("type:\ndata:\n  token:\nstringData:\n  password: {e}\n  user: admin");
    d.template("nulls", &object("Secret", "name: nulls, labels: null", &data));
    let spec = format!(
        "spec:\n  selector: {{app: nulls, tier: {f} }}\n  ports: [{{port: 80, targetPort: null}}]"
    );
    d.template("nulls", &object("Service", "name: nulls, annotations: {}", &spec));

    let selector = format!("nodeSelector: {{zone: {g} }},");
    let pod = d.dice.some(&[
        &*selector,
        "tolerations: null,",
        "affinity: {},",
        "securityContext: {runAsUser: null},",
        "imagePullSecrets: [],",
        "volumes: [{name: scratch, emptyDir: null}],",
    ]);
    let container = d.dice.some(&[
        "args: [a, null, ''],",
        "env: [{name: A, value: null}, {name: B, value: ''}],",
        "resources: {limits: {cpu: null, memory: 1Gi}, requests: null},",
        "ports: null,",
        "command: [],",
    ]);
    d.template("nulls", &workload("nulls", &pod.concat(), &container.concat()));
}

/// Those that server-side apply takes.
pub fn repeats(d: &mut Draft) {
    let pod = "tolerations: [{key: a, operator: Exists}, {key: a, operator: Exists}],";
    let container = d.dice.some(&[
        "args: [-v, -v],",
        "ports: [{name: tcp, containerPort: 53}, {name: udp, containerPort: 53, protocol: UDP}],",
        "envFrom: [{secretRef: {name: a}}, {secretRef: {name: a}}],",
        "workingDir: /first, workingDir: /last,",
    ]);
    d.template("repeats", &workload("repeats", pod, &container.concat()));
    let data = format!("data: {{a: first, b: kept}}\ndata: {{a: first, a: v{} }}", d.index);
    d.template("repeats", &object("ConfigMap", "name: repeats, labels: {a: one, a: two}", &data));
}

/// Those that Helm takes only with `--server-side=false`.
pub fn repeated_list_keys(d: &mut Draft) {
    let pod = d.fixed.some(&[
        "imagePullSecrets: [{name: pull}, {name: pull}],",
        "hostAliases: [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [a]}],",
    ]);
    let container = "env: [{name: MODE, value: first}, {name: B, value: b}, {name: MODE, value: last}], \
                     ports: [{containerPort: 80}, {name: web, containerPort: 80}],";
    d.template("list-keys", &workload(&format!("list-keys-{}", d.index), &pod.concat(), container));
}

pub fn numbers(d: &mut Draft) {
    let mut choices = vec![
        "1000000",
        "12345678901234567890",
        "9007199254740993",
        "-9223372036854775808",
        "1e21",
        "1.0",
        "0.1",
        "1e-7",
        "1.10",
        "123456789.125",
        "0",
        "null",
    ];
    if d.has_yaml_values {
        choices.extend(["0x1F", "0644", "1_000", "yes", "1:30", "2001-01-01", "+1", ".5", "~"]);
    }
    let given = ["a", "b", "c", "d"].map(|key| format!("\"{key}\": {}", d.dice.pick(&choices)));
    d.values.push(("numbers", format!("{{{}}}", given.join(", "))));
    d.write("values.yaml", "numbers: {a: 1, b: 2.5, big: 10000000, huge: 18446744073709551615}\n");
    let data = r#"data:
  json: {{ toJson .Values.numbers | quote }}
  yaml: {{ toYaml .Values.numbers | quote }}
  {{- range $key, $value := .Values.numbers }}
  {{ $key }}: "{{ $value }} {{ kindOf $value }} {{ int64 $value }}"
  {{- end }}"#;
    d.template("numbers", &object("ConfigMap", "name: numbers", data));

    let seconds =
        d.dice.pick(&["9007199254740993", "1e3", "30.0", "0x1F", "{{ .Values.numbers.big }}"]);
    let cpu = d.dice.pick(&["0.5", "1e-1", "2", "'1000m'", "0.0001"]);
    let memory = d.dice.pick(&["1e9", "1073741824", "1.5Gi", "{{ .Values.numbers.big }}"]);
    let pod = format!(
        "terminationGracePeriodSeconds: {seconds}, volumes: [{{name: a, secret: {{secretName: a, defaultMode: 0440}} }}],"
    );
    let container = format!("resources: {{requests: {{cpu: {cpu}, memory: {memory} }} }},");
    d.template("numbers", &workload("numbers", &pod, &container));
}

/// `crds/`, and a custom resource with nulls and numbers that only its schema gives a meaning.
pub fn custom_resources(d: &mut Draft) {
    let mut properties = json!({
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "mode": {"type": "string", "default": "auto"},
        "limit": {"type": "integer", "nullable": true, "default": 3},
    });
    properties[format!("since{}", d.index)] = json!({"type": "string"});
    for earlier in 0..d.index {
        properties[format!("since{earlier}")] = json!({"type": "string"});
    }
    if d.index < d.fixed.below(3) {
        return;
    }
    // Helm does not render `crds/`.
    properties["mode"]["description"] = "{{ .Values.unset }}".into();
    let file = d.fixed.pick(&["crds/gadget.yaml", "crds/nested/gadget.yml"]);
    d.write(file, &format!("---\n---\n{}---\n", definition("Gadget", json!({}), properties)));

    let free = d.dice.some(&[
        "off: null,",
        "list: [1, null, {a: null}],",
        "deep: {a: {b: null} },",
        "empty: {},",
        "big: 9007199254740993,",
        "bigger: 18446744073709551615,",
        "float: 1e21,",
        "whole: 2.0,",
        "tiny: 1e-9,",
        "1: one,",
        "date: 2001-01-01,",
    ]);
    let fields = d.dice.some(&["mode: null,", "limit: null,"]).concat();
    let spec = format!("spec: {{ {fields} free: {{ {} kept: true}} }}", free.concat());
    d.template("gadget", &object("Gadget", "name: gadget, labels: {tier: null}", &spec));
    let data =
        r#"data: {served: "{{ .Capabilities.APIVersions.Has "$NAME.example.com/v1/Gadget" }}"}"#;
    d.template("gadget", &object("ConfigMap", "name: capabilities", data));
}

pub fn documents(d: &mut Draft) {
    let item =
        |name: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}} }}");
    let list = |kind: &str, items: &str| format!("apiVersion: v1\nkind: {kind}\nitems: [{items}]");
    let marked = "{apiVersion: v1, kind: ConfigMap, \
                  metadata: {name: no-hook, annotations: {helm.sh/hook: pre-delete} } }";
    let block = |name: &str, style: &str| {
        object(
            "ConfigMap",
            &format!("name: {name}"),
            &format!("data:\n  text: {style}\n    a\n\n    b\n\n"),
        )
    };
    let documents = [
        list("List", &format!("{}, {}", item("listed-a"), item(&format!("listed-{}", d.index)))),
        list("ConfigMapList", &item("typed")),
        list("List", marked),
        list("List", ""),
        String::new(),
        "# only a comment".into(),
        "{{- /* nothing */ -}}".into(),
        block("literal", "|"),
        block("keep", "|+"),
        block("folded", ">-"),
        object("ConfigMap", "name: anchors, labels: &l {a: b}", "data: {<<: *l, c: d}"),
        object("ConfigMap", "name: windows", "data:\n  a: |\n    b\n    c").replace('\n', "\r\n"),
        object("ConfigMap", "name: exported, creationTimestamp: null, namespace: ''", "data: {}"),
        object("ClusterRole", "name: $NAME, namespace: {{ .Release.Namespace }}", "rules: []"),
        object("ConfigMap", "name: managed, labels: {app.kubernetes.io/managed-by: me}", ""),
    ];
    for document in documents {
        if d.dice.one_in(2) {
            let file = d.dice.pick(&["documents", "more/documents"]);
            d.template(file, &format!("{document}\n"));
        }
    }
    d.write("templates/_partial.yaml", &item("partial"));
    d.write("templates/NOTES.txt", "kind: Notes");
    d.write("templates/other.json", &item("other-extension"));
}

/// Helm installs the copies at the same time, so only an upgrade has a certain winner.
pub fn twice(d: &mut Draft) {
    let first = if d.index > 0 && d.dice.one_in(2) { "first" } else { "last" };
    let copy = |metadata, value| object("ConfigMap", metadata, &format!("data: {{copy: {value}}}"));
    d.template("twice-a", &copy("name: twice", first));
    let file = d.dice.pick(&["twice-a", "twice-b"]);
    d.template(file, &copy("name: twice, namespace: {{ .Release.Namespace }}", "last"));
}
