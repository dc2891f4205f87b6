//! What goes into a render comes out in no report, whoever quotes it.

use stanchion_e2e::*;

/// Each way in has a marker of its own, so that none is hidden for the sake of another.
const MARKER: &str = "m4rk3r";

#[test]
#[ignore = "needs a cluster"]
fn a_planted_marker_is_in_no_log_status_event_metric_or_process_argument() {
    let t = Test::new();
    t.operator.start_with(|command| {
        command.env("RUST_LOG", "debug,stanchion=debug").arg("--listen=127.0.0.1:0");
    });
    let secret = |name: &str, key: &str, value: &str| {
        t.apply(&manifest("v1", "Secret", name, json!({"stringData": {key: value}})));
        json!([{"secretRef": {"name": name}}])
    };
    let values = secret("values", "values.yaml", "hidden: m4rk3r&<in-a-secret>");
    let variables = secret("variables", "HIDDEN", "m4rk3r in a secret variable");
    let broken = secret("broken", "values.yaml", "key: [m4rk3r in broken YAML\n: *m4rk3r");

    let quoting = "{{ fail (printf \"%s and %s\" .Values.hidden (toJson .Values)) }}";
    let digest = t.chart("helm", "1.0.0", &[("templates/a.yaml", quoting)]);
    let helm = json!({"valuesFrom": values, "values": {"plain": "m4rk3r in the values"}});

    let metadata = json!({"name": "labelled", "labels": {"a": "${HIDDEN}", "b": "${PLAIN}"}});
    t.source("server", "1.0.0", &manifest("v1", "ConfigMap", "", json!({"metadata": metadata})));
    let server =
        json!({"variablesFrom": variables, "variables": {"PLAIN": "m4rk3r in a variable"}});

    let target = json!({"apiVersion": "v1", "kind": "Secret", "name": "made"});
    t.bundle(
        "cel",
        json!({"health": [{"check": {"target": target, "cel": "self.data[self.data.key] == ''"}}]}),
    );
    // Valid base64, so that it is what an expression sees.
    t.source(
        "cel",
        "1.0.0",
        &manifest("v1", "Secret", "made", json!({"data": {"key": "m4rk3rAA"}})),
    );

    let platform = t.install([
        charted("helm", "1.0.0", &digest).with(helm),
        inline("server", "1.0.0").with(server),
        inline("yaml", "1.0.0").with(json!({"valuesFrom": broken})),
        bundled("cel", "1.0.0"),
    ]);
    assert_contains(
        &platform.await_reason("helm", "RenderFailed"),
        &["*** and", r#""plain":"***""#],
    );
    let refusal = platform.await_reason("server", "PreflightFailed");
    assert_contains(&refusal, &["labelled", r#"Invalid value: "***""#]);
    platform.await_reason("yaml", "InvalidSpec");
    platform.await_message("cel", "reads a key");
    for reason in ["RenderFailed", "PreflightFailed", "InvalidSpec"] {
        platform.await_event(reason, "");
    }

    let (_, metrics) = t.operator.get("/metrics");
    assert_contains(&metrics, &["RenderFailed"]);
    let reports = [platform.all_reports(), metrics, t.operator.renders().concat()].join("\n");
    let leaks: Vec<_> = reports.lines().filter(|line| line.contains(MARKER)).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_password_is_hidden_however_it_is_quoted_escaped_split_or_cut() {
    let t = Test::new();
    let password = "Qz7vKx'Wm4j\\Rt\"9pLs <é\u{200b}&Hd2n,Yb6cFg";
    let values = json!({"db": {"password": password, "pin": 73_914_628_501_u64}}).to_string();
    let data = json!({"stringData": {"values.yaml": values, "PASSWORD": password}});
    t.apply(&manifest("v1", "Secret", "login", data));
    let from = json!([{"secretRef": {"name": "login"}}]);
    let chart = |name: &str, files: &[(&str, &str)]| {
        charted(name, "1.0.0", &t.chart(name, "1.0.0", files)).with(json!({"valuesFrom": from}))
    };

    let rules = json!({"password": {"pattern": "^[a-z]+$"}, "pin": {"maximum": 9}});
    let schema = json!({"properties": {"db": {"properties": rules}}}).to_string();
    let spellings = r#"{{ $p := .Values.db.password }}{{ fail (print "spelled " (list
        (toYaml $p) (urlquery $p) (html $p) (js $p) (toJson (toJson $p)) (printf "%+q" $p)
        (trunc 15 $p) (upper $p) (toJson (splitList "," $p)) .Values.db.pin)) }}"#;
    let labelled = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled,
        labels: {a: {{ toJson .Values.db.password }}, b: {{ trunc 9 .Values.db.password | toJson }} }}}"#;
    let settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  \
        dsn: db://{{ urlquery .Values.db.password }}@shop";
    let patch = json!([{"op": "test", "path": format!("/data/{password}"), "value": "a"}]);
    let patches = json!([{"target": {"kind": "ConfigMap"}, "patch": patch.to_string()}]);
    let platform = t.install([
        chart("schema", &[("values.schema.json", &schema)]),
        chart("template", &[("templates/a.yaml", spellings)]),
        chart(
            "parser",
            &[("templates/a.yaml", r#"a: *{{ splitList "'" .Values.db.password | first }}"#)],
        ),
        chart("server", &[("templates/a.yaml", labelled)]),
        chart("patched", &[("templates/a.yaml", settings)]).with(json!({"patches": patches})),
    ]);
    for (name, reason, useful) in [
        ("schema", "RenderFailed", "at '/db/password': '***' does not match pattern '^[a-z]+$'"),
        ("template", "RenderFailed", "templates/a.yaml:1:"),
        ("parser", "RenderFailed", "unknown anchor '***' referenced"),
        ("server", "PreflightFailed", r#"metadata.labels: Invalid value: "***""#),
        ("patched", "RenderFailed", "kustomize: "),
    ] {
        assert_contains(&platform.await_reason(name, reason), &[useful]);
    }
    platform.await_event("RenderFailed", "pattern");

    let sound =
        json!({"spec": {"components": [chart("sound", &[("templates/a.yaml", settings)])]}});
    let file = t.write("p.yaml", &manifest("stanchion.dev/v1alpha1", "Installation", "p", sound));
    let printed = |arguments: &str| {
        let arguments = format!("{arguments} --operator-namespace $SYSTEM");
        let output = t.command(lab::binary(), &arguments).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let plan = printed("plan platform");
    let render = printed(&format!("render --cluster -f {}", file.display()));
    assert_contains(&plan, &["does not match pattern"]);
    assert_contains(&render, &["db://***@shop"]);

    let reports = [platform.all_reports(), plan, render].join("\n").to_lowercase();
    for piece in ["qz7vkx", "wm4j", "9pls", "hd2n", "yb6cfg", "3914628501"] {
        let leaks = Vec::from_iter(reports.lines().filter(|line| line.contains(piece)));
        assert!(leaks.is_empty(), "{piece}: {leaks:#?}");
    }
}
