//! What `plan` says is what the operator then does.

use super::*;

/// The UID and version of everything in the test's namespaces that a plan could touch.
fn everything(t: &Test) -> Vec<Value> {
    let kinds = ["ConfigMap", "Secret", "Installation.stanchion.dev", "Bundle.stanchion.dev"];
    let all = ["$SYSTEM", "$APP"].map(|namespace| kinds.map(|kind| t.list(namespace, kind)));
    let all = all.iter().flatten().flatten().map(|object| &object["metadata"]);
    all.map(|metadata| json!([metadata["name"], metadata["resourceVersion"]])).collect()
}

/// The steps, in the fields that `status.plan` always has.
fn outline(steps: &Value) -> Vec<Value> {
    let fields = ["component", "action", "from", "to", "migrations"];
    let step = |step: &Value| fields.map(|field| step[field].clone()).into_iter().collect();
    steps.as_array().expect("steps").iter().map(step).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn the_steps_and_hash_that_plan_prints_are_the_ones_that_the_operator_carries_out() {
    let t = Test::new();
    let shop = |version: &str, label: &str| {
        let spec = json!({"selector": {"matchLabels": {"app": label}}, "template": {
            "metadata": {"labels": {"app": label}},
            "spec": {"containers": [{"name": "main", "image": format!("lab.test/shop:{version}")}]},
        }});
        let own = config_map(&format!("shop-{version}"), "");
        source("shop", version, &(paused_deployment("shop", json!({}), spec) + &own))
    };
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"});
    let bundle = resource(
        "Bundle",
        "shop",
        json!({
            "source": {"configMapRef": {"name": "shop-{version}"}},
            "namespace": "$APP",
            "upgrade": {"maxMinorStep": 1},
            "releases": [{"version": "1.0.0"}, {"version": "1.1.0"}, {"version": "1.2.0"}],
            "migrations": [{"name": "selector", "version": "1.2.0", "steps": [{"delete": {"target": target}}]}],
        }),
    );
    t.apply(&(shop("1.0.0", "old") + &bundle + &source("old", "1.0.0", &config_map("old", ""))));
    let platform = t.install([bundled("shop", "1.0.0").with(no_wait()), inline("old", "1.0.0")]);
    platform.await_ready();
    let audit = t.audit_from_rest();
    assert_contains(&online(&t, "plan platform").exits(0), &["No changes."]);

    // The widget's kind is served only once the component before it has been installed.
    let components = [
        bundled("shop", "1.2.0").with(no_wait()),
        inline("kinds", "1.0.0"),
        inline("widget", "1.0.0").with(after("kinds")).with(no_wait()),
    ];
    let sources = [
        shop("1.1.0", "old"),
        shop("1.2.0", "new"),
        source("kinds", "1.0.0", &widget_crd()),
        source("widget", "1.0.0", &widget("first", 1)),
    ];
    t.write("next/sources.yaml", &sources.concat());
    t.write(
        "next/platform.yml",
        &installation(json!({"approval": "Manual", "components": components})),
    );
    let before = everything(&t);
    let text = online(&t, "plan -f next").exits(2);
    let plan = online(&t, "plan -f next -o json").json(2)[0].clone();
    assert_eq!(everything(&t), before);
    assert!(!t.object("CustomResourceDefinition", "widgets.$GROUP").exists());
    let hash = plan["hash"].as_str().expect("a hash");
    let told = [
        "Upgrade shop 1.0.0 -> 1.1.0",
        "~ Deployment $APP/shop (its pods restart)",
        r#"containers[main].image: "lab.test/shop:1.0.0" -> "lab.test/shop:1.1.0""#,
        "- ConfigMap $APP/shop-1.0.0",
        "migration selector, step 1: delete Deployment shop (irreversible)",
        "not checked: its preflight runs once the hop before it is done",
        "+ Widget.$GROUP $APP/first",
        "its CRD comes with an earlier step",
        "Uninstall old 1.0.0",
        "- ConfigMap $APP/old",
        "It waits for approval",
        hash,
    ];
    told.iter().for_each(|part| assert_contains(&text, &[&t.expand(part)]));

    for file in ["sources.yaml", "platform.yml"] {
        t.kubectl(&format!(
            "apply --server-side --force-conflicts --field-manager=e2e -f {}",
            t.path("next").join(file).display()
        ));
    }
    platform.await_reason("shop", "AwaitingApproval");
    assert_eq!(platform.field("/status/plan/hash"), hash);
    assert_eq!(outline(&platform.field("/status/plan/steps")), outline(&plan["steps"]));
    assert_contains(&online(&t, "plan platform").exits(2), &[hash]);
    platform.edit(json!({"metadata": {"annotations": {"stanchion.dev/approved-plan": hash}}}));
    platform.await_ready();

    let objects = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|step| step["objects"].as_array().unwrap());
    let mut foretold: Vec<_> = objects
        .map(|each| {
            (
                each["effect"] == "Delete",
                each["object"].as_str().unwrap().rsplit(['/', ' ']).next().unwrap().to_owned(),
            )
        })
        .chain([(true, "shop".to_owned())])
        .collect();
    let is_own = |write: &Request| {
        write.namespace.ends_with("-app") || write.resource == "customresourcedefinitions"
    };
    let mut done: Vec<_> = audit
        .writes()
        .only(is_own)
        .iter()
        .map(|write| (write.verb == "delete", write.name.clone()))
        .collect();
    for list in [&mut foretold, &mut done] {
        list.sort();
        list.dedup();
    }
    assert_eq!(done, foretold);
    assert_contains(&online(&t, "plan -f next").exits(0), &["No changes."]);

    // What preflight refuses is an error, as is what has no route.
    let changed = [bundled("shop", "1.2.1").with(no_wait())];
    t.write("bad.yaml", &(shop("1.2.1", "other") + &installation(json!({"components": changed}))));
    assert_contains(&online(&t, "plan -f bad.yaml").refusal(), &["PreflightFailed", "Recreate"]);
    t.write("bad.yaml", &installation(json!({"components": [bundled("shop", "1.0.0")]})));
    assert_contains(
        &online(&t, "plan -f bad.yaml").refusal(),
        &["irreversible migration selector"],
    );
    assert_contains(&online(&t, "plan nothing").refusal(), &["there is no Installation"]);
}

#[test]
#[ignore = "needs a cluster"]
fn plan_shows_hooks_and_a_random_password_and_no_secret() {
    let t = Test::new();
    let template = r#"
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "{{ randAlphaNum 24 }}", token: "{{ .Values.token }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {url: "https://{{ .Values.token }}@db/{{ .Chart.Version }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notice, annotations: {helm.sh/hook: pre-upgrade}}
"#;
    let component = |version| {
        let digest = t.chart("app", version, &[("templates/all.yaml", template)]);
        charted("app", version, &digest)
            .with(json!({"valuesFrom": [{"secretRef": {"name": "values"}}]}))
    };
    let values = |token| secret("values", "values.yaml", &format!("token: {token}"));
    t.apply(&values("first-hush"));
    t.install([component("1.0.0")]).await_ready();
    let password = t.object("Secret", "login").field("/data/password");

    let closed = json!([{"schedule": "0 0 29 2 *", "duration": "1m"}]);
    let next = installation(json!({"components": [component("1.1.0")], "windows": closed}));
    t.write("next.yaml", &(values("second-hush") + &next));
    let text = online(&t, "plan -f next.yaml --full").exits(2);
    assert_contains(
        &text,
        &[
            "pre-upgrade hook: ConfigMap",
            "data.password: changes (hidden); it is random",
            "data.token: changes (hidden)\n",
            r#"data.url: "https://***@db/1.0.0" -> "https://***@db/1.1.0""#,
            "waiting for the next window",
            "The hash is known once these are applied: Secret",
        ],
    );
    let rendered = online(&t, "render -f next.yaml --cluster").exits(0);
    let all = text + &online(&t, "plan -f next.yaml -o yaml").exits(2) + &rendered;
    // The second and third are the tokens in base64.
    for secret in ["hush", "Zmlyc3QtaHVzaA", "c2Vjb25kLWh1c2g", password.as_str().unwrap()] {
        assert!(!all.contains(secret), "{secret} is in {all}");
    }

    t.write("next.yaml", &(values("first-hush") + &next));
    assert_contains(&online(&t, "plan -f next.yaml").exits(2), &["Hash: "]);
}
