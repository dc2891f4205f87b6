//! The program behind `cargo xtask corpus`, on made-up charts.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::*;

const JOB_HOOK: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: prepare, annotations: {helm.sh/hook: pre-install}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: none, image: none}]}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
";

fn put_chart(folder: &Path, name: &str, template: &str) {
    let about = format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}");
    let archive = tar_gz(&[("chart/Chart.yaml", &about), ("chart/templates/all.yaml", template)]);
    fs::write(folder.join(format!("{name}-1.0.0.tgz")), archive).expect("an archive");
}

/// Gives all that a run printed, which must fail.
#[track_caller]
fn failing_run(folder: &Path, filter: &str) -> String {
    let mut corpus = Command::new(env!("CARGO_BIN_EXE_corpus"));
    corpus.arg(folder).arg(filter).env("STANCHION_BIN", lab::binary());
    lab::run(&mut corpus, "").expect_err("a failure")
}

#[test]
#[ignore = "needs a cluster, helm"]
fn a_chart_that_helm_cannot_install_is_not_clean() {
    let folder = tempfile::tempdir().expect("a folder");
    put_chart(folder.path(), "app.example", JOB_HOOK);
    put_chart(folder.path(), "broken", r#"{{ fail "set clusterName" }}"#);

    let output = failing_run(folder.path(), "");
    let cells = |name: &str| {
        let row = output.lines().find(|line| line.starts_with(&format!("| {name} ")));
        let mut cells = Vec::from_iter(row.expect(&output).split('|').map(str::trim).skip(3));
        // The seconds.
        cells.remove(8);
        cells.join(" ")
    };
    assert_eq!(cells("app-example"), "2 1 ok ok ok ok ok ok clean ", "{output}");
    assert_eq!(cells("broken"), "0 0 failed - - - - - Helm fails ", "{output}");
    assert_contains(&output, &["install: fails under Helm", "set clusterName", "Clean: 1 of 2"]);
}

#[test]
#[ignore = "needs helm"]
fn bad_input_is_named_before_a_cluster_starts() {
    let scratch = tempfile::tempdir().expect("a folder");
    let folder = scratch.path();
    assert_contains(&failing_run(&folder.join("missing"), ""), &["cannot read", "missing"]);
    assert_contains(&failing_run(folder, ""), &["holds no NAME-VERSION.tgz"]);

    put_chart(folder, "app", "");
    assert_contains(&failing_run(folder, "dex"), &["no package matches dex; there are app"]);
    for (file, problem) in [
        ("app-2.0.0.tgz", "Helm cannot read"),
        ("app-latest.tgz", "is not named NAME-VERSION.tgz"),
        ("ap.values.yaml", "has no ap-VERSION.tgz"),
    ] {
        fs::write(folder.join(file), "{}").expect("a file");
        assert_contains(&failing_run(folder, ""), &[file, problem]);
        fs::remove_file(folder.join(file)).expect("the file");
    }
}
