//! Credential programs, token files, impersonation, and several files.

use std::{fs, net::TcpStream};

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_credential_program_gets_what_kubectl_gives_it_and_runs_once_for_a_whole_plan() {
    let t = Test::new();
    t.kubectl(PROBE_SECRET);
    let exec = write_program(&t, admin());
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"a": 1}});
    let cluster = json!({"extensions": [extension], "tls-server-name": "kubernetes.default.svc"});
    write_kubeconfig(&t, cluster, json!({"exec": exec}));
    let runs = || -> Vec<Value> {
        let text = fs::read_to_string(t.path("kube/runs")).unwrap();
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
    };

    assert_both_reach(&t, &[]);
    assert_helm_reaches(&t, json!({}), &[]);
    let by_kubectl = runs().remove(0);
    assert_eq!(by_kubectl[0], "get-token prod");
    assert_eq!(runs(), vec![by_kubectl; 3]);

    let missing = json!({"command": "no-such-plugin", "installHint": "Get it from the wiki."});
    write_kubeconfig(&t, json!({}), json!({"exec": exec.clone().with(missing.clone())}));
    assert_both_fail(&t, &["no-such-plugin was not found", "Get it from the wiki."]);
    // With another credential, the program is not run.
    write_kubeconfig(&t, json!({}), admin().with(json!({"exec": exec.clone().with(missing)})));
    assert_both_reach(&t, &[]);

    let script = "echo hunter2; echo 'the session has expired' >&2; exit 7";
    let failing = exec.clone().with(json!({"command": "sh", "args": ["-c", script]}));
    write_kubeconfig(&t, json!({}), json!({"exec": failing}));
    let error = assert_both_fail(&t, &["the session has expired", "exit status: 7"]);
    assert!(!error.contains("hunter2"), "{error}");

    let prompting = exec.with(json!({"interactiveMode": "Always"}));
    write_kubeconfig(&t, json!({}), json!({"exec": prompting}));
    assert_both_fail(&t, &["needs a terminal"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_program_in_a_secrets_kubeconfig_is_run_by_neither_the_operator_nor_plan() {
    let t = Test::new();
    let exec = write_program(&t, admin()).with(json!({"command": t.path("kube/bin/login")}));
    let spec = register_spoke(&t, &kubeconfig(&lab::api_server(), json!({"exec": exec})));
    t.source("app", "1.0.0", &config_map("settings", "blue"));
    let spec = spec.with(json!({"components": [inline("app", "1.0.0")]}));
    let platform = t.install_in("$SYSTEM", "platform", spec);
    eventually("it is refused", || platform.all_reports().contains("`exec` is not allowed"));

    let mut plan = t.command(lab::binary(), "plan platform --operator-namespace $SYSTEM");
    assert_contains(&lab::run(&mut plan, "").unwrap_err(), &["`exec` is not allowed"]);
    assert!(!t.path("kube/runs").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn token_files_impersonation_and_several_files_work_as_under_kubectl() {
    let t = Test::bare();
    t.kubectl(PROBE_SECRET);
    t.write("kube/token", &format!("{}\n", lab::admin_token()));
    write_kubeconfig(&t, json!({"proxy-url": ""}), json!({"token": "", "tokenFile": "token"}));
    assert_both_reach(&t, &[]);

    write_kubeconfig(&t, json!({}), admin().with(json!({"as": "me"})));
    assert_both_fail(&t, &["User \"me\" cannot get"]);
    let group = json!({"as-groups": ["system:masters"]});
    let whole = json!({"as": "me", "as-uid": "1", "as-user-extra": {"acme.com/team": ["a"]}});
    write_kubeconfig(&t, json!({}), admin().with(group.clone()).with(whole));
    assert_both_reach(&t, &[]);
    write_kubeconfig(&t, json!({}), admin().with(group));
    assert_both_fail(&t, &["need `as`"]);

    write_kubeconfig(&t, json!({}), json!({"token": "out-of-date"}));
    t.write("empty", "");
    t.write("first", "current-context: ''\nusers: [{name: admin, user: {tokenFile: kube/token}}]");
    let files = ["missing", "empty", "first", "kube/config"];
    let list = files.map(|name| t.path(name).display().to_string()).join("::");
    assert_both_reach(&t, &[("KUBECONFIG", &list)]);
}

#[test]
#[ignore = "needs a cluster"]
fn either_wildcard_address_serves_the_probes_on_both_families() {
    let t = Test::new();
    for (started, wildcard) in [(1, "0.0.0.0:0"), (2, "[::]:0")] {
        t.operator.start_with(|command| _ = command.args(["--listen", wildcard]));
        let ports = || -> Vec<u16> {
            let log = t.operator.log();
            let after = log.split("address=[::]:").skip(1);
            after.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).collect()
        };
        eventually("the operator listens", || ports().len() == started);
        for ip in ["127.0.0.1", "::1"] {
            TcpStream::connect((ip, ports()[started - 1])).expect(ip);
        }
    }
}
