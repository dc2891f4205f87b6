//! What all commands have in common.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, io};

use super::*;

#[test]
fn usage_errors_exit_with_1_and_a_closed_pipe_is_no_panic() {
    let stanchion = |arguments: &[&str]| {
        let mut command = Command::new(lab::binary());
        command.args(arguments);
        command
    };
    assert_eq!(stanchion(&["status", "--typo"]).output().unwrap().status.code(), Some(1));
    assert_eq!(stanchion(&["--help"]).output().unwrap().status.code(), Some(0));
    let script = lab::run(&mut stanchion(&["completions", "bash"]), "").unwrap();
    assert_contains(&script, &["approve", "--all-namespaces"]);

    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let cut = stanchion(&["install", "--print"]).stdout(writer).output().unwrap();
    assert_eq!((cut.status.code(), &*String::from_utf8_lossy(&cut.stderr)), (Some(141), ""));
}

#[test]
#[ignore = "needs a cluster"]
fn kubectl_runs_it_as_a_plugin_and_its_flags_choose_the_cluster() {
    let t = Test::bare();
    symlink(lab::binary(), t.path("kubectl-stanchion")).unwrap();
    let path = format!("{}:{}", t.path("").display(), env::var("PATH").unwrap());
    let help = lab::run(t.command("kubectl", "stanchion status --help").env("PATH", path), "");
    assert_contains(&help.unwrap(), &["Usage: kubectl stanchion status"]);

    t.kubectl("-n $APP create secret generic dev-kubeconfig --from-literal=value=content");
    t.kubectl("config set-context other --cluster=lab --user=admin --namespace=$APP");
    assert_refused(&t, "kubeconfig dev", &["no VirtualCluster dev"]);
    assert_refused(&t, "kubeconfig dev --context typo", &["typo"]);
    assert_eq!(run(&t, "-n $APP kubeconfig dev"), "content");
    assert_eq!(run(&t, "kubeconfig dev --context other"), "content");
    let file = t.path("admin.kubeconfig");
    let arguments = format!("kubeconfig dev --context other --kubeconfig {}", file.display());
    let mut command = t.command(lab::binary(), &arguments);
    assert_eq!(lab::run(command.env("KUBECONFIG", t.path("none")), "").unwrap(), "content");
}
