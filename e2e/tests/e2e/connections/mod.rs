//! Any cluster that kubectl reaches. The real kubectl is given each kubeconfig too, and must agree.

mod certificates;
mod fairness;
mod kubeconfigs;
mod proxies;

use std::process::Command;

use stanchion_e2e::*;

const PROBE_SECRET: &str = "-n $APP create secret generic dev-kubeconfig --from-literal=value=seen";

/// A ConfigMap whose name shows that Helm's `lookup` reached the cluster.
const LOOKUP: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {
  name: 'found-{{ (lookup "v1" "Namespace" "" "default").status.phase | lower }}'}}"#;

/// Writes the file `kube/config`, for the lab unless `cluster` says otherwise.
fn write_kubeconfig(t: &Test, cluster: Value, user: Value) {
    let mut file: Value =
        serde_json::from_str(&kubeconfig(&lab::api_server(), user)).expect("JSON");
    for (name, value) in cluster.as_object().expect("fields") {
        file["clusters"][0]["cluster"][name] = value.clone();
    }
    t.write("kube/config", &file.to_string());
}

fn admin() -> Value {
    json!({"token": lab::admin_token()})
}

/// A command with the file of [`write_kubeconfig`], or what `variables` say.
fn command(t: &Test, program: &str, arguments: &str, variables: &[(&str, &str)]) -> Command {
    let mut command = t.command(program, arguments);
    command.env("KUBECONFIG", t.path("kube/config")).env_remove("NO_PROXY").env_remove("no_proxy");
    command.envs(variables.iter().copied());
    command
}

fn stanchion(t: &Test, arguments: &str, variables: &[(&str, &str)]) -> Command {
    command(t, &lab::binary().to_string_lossy(), arguments, variables)
}

/// Reads the Secret of [`PROBE_SECRET`].
fn probe(t: &Test, variables: &[(&str, &str)]) -> Result<String, String> {
    lab::run(&mut stanchion(t, "-n $APP kubeconfig dev", variables), "")
}

fn probe_with_kubectl(t: &Test, variables: &[(&str, &str)]) -> Result<String, String> {
    let arguments = "get --raw /api/v1/namespaces/$APP/secrets/dev-kubeconfig";
    lab::run(&mut command(t, "kubectl", arguments, variables), "")
}

#[track_caller]
fn assert_both_reach(t: &Test, variables: &[(&str, &str)]) {
    probe_with_kubectl(t, variables).expect("kubectl to reach it");
    assert_eq!(probe(t, variables).as_deref(), Ok("seen"));
}

/// Returns Stanchion's error.
#[track_caller]
fn assert_both_fail(t: &Test, parts: &[&str]) -> String {
    probe_with_kubectl(t, &[]).expect_err("kubectl to fail");
    let error = probe(t, &[]).expect_err("a failure");
    assert_contains(&error, parts);
    error
}

/// Plans the install of a chart with a `lookup`. `spec` adds to the Installation's.
#[track_caller]
fn assert_helm_reaches(t: &Test, spec: Value, variables: &[(&str, &str)]) {
    let digest = t.chart("app", "1.0.0", &[("templates/a.yaml", LOOKUP)]);
    let spec = json!({"components": [charted("app", "1.0.0", &digest)]}).with(spec);
    let file =
        manifest("stanchion.dev/v1alpha1", "Installation", "platform", json!({"spec": spec}));
    let mut plan = stanchion(t, "-n $SYSTEM --operator-namespace $SYSTEM plan", variables);
    let output = plan.arg("-f").arg(t.write("platform.yaml", &file)).output().expect("the binary");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(2), "{printed}");
    assert_contains(&printed, &["found-active"]);
}

/// Writes a credential program that notes its input in `kube/runs`, and answers with `status`.
fn write_program(t: &Test, status: Value) -> Value {
    let version = "client.authentication.k8s.io/v1beta1";
    let answer = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    t.write("kube/answer", &answer.to_string());
    let script = "#!/bin/sh\ncd \"$(dirname \"$0\")/..\"\n\
                  echo \"[\\\"$1 $PROFILE\\\", $KUBERNETES_EXEC_INFO]\" >>runs\ncat answer\n";
    let path = t.write("kube/bin/login", script);
    lab::run(Command::new("chmod").arg("+x").arg(path), "").expect("chmod");
    json!({
        "apiVersion": version, "command": "bin/login", "args": ["get-token"],
        "env": [{"name": "PROFILE", "value": "prod"}], "provideClusterInfo": true,
    })
}

fn register_spoke(t: &Test, kubeconfig: &str) -> Value {
    t.apply(&manifest("v1", "Secret", "edge", json!({"stringData": {"value": kubeconfig}})));
    json!({"target": {"kubeconfigSecretRef": {"name": "edge"}}})
}
