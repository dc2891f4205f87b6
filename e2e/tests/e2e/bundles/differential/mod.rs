//! Charts leave the same live objects, and run the same hooks, under Helm and under Stanchion.

mod corpus;
mod generated;
mod upgrades;

use stanchion_e2e::differential::{Chart, Oracle, Stage, StageReport};
use stanchion_e2e::*;

#[track_caller]
fn assert_alike(oracle: &Oracle, chart: &Chart, stages: &[Stage]) -> Vec<StageReport> {
    let reports = oracle.compare(chart, stages);
    let problems = problems(&reports);
    assert!(problems.is_empty(), "{}:\n{}", chart.name, problems.join("\n"));
    reports
}

/// The differences, and Helm's own failure, after which nothing was compared.
fn problems(reports: &[StageReport]) -> Vec<String> {
    let mut lines = Vec::new();
    for StageReport { stage, helm_error, differences, .. } in reports {
        lines.extend(helm_error.iter().map(|why| format!("{stage}: fails under Helm: {why}")));
        lines.extend(differences.iter().map(|line| format!("{stage}: {line}")));
    }
    lines
}

#[test]
#[ignore = "needs a cluster"]
fn a_port_under_two_names_is_not_adopted_at_the_cost_of_one() {
    let t = Test::new();
    let ports =
        json!([{"name": "web", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]);
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "web"}]});
    let template = paused_deployment("web", json!({"ports": ports}), json!({}))
        + &manifest("v1", "Service", "web", json!({"spec": spec}));
    let digest = t.chart("shop", "1.0.0", &[("templates/all.yaml", &template)]);
    t.helm("install shop shop --repo $FILES/charts --server-side=false");
    let deployment = t.object("Deployment", "web");
    let before = deployment.field("/spec");

    let platform = t.install([charted("shop", "1.0.0", &digest).with(json!({"adopt": true}))]);
    let message = platform.await_reason("shop", "RenderFailed");
    assert_contains(&message, &["port 80/TCP is listed twice", "Service", r#"refers to "web""#]);
    assert_eq!(deployment.field("/spec"), before);
    assert_contains(&t.helm("status shop"), &["deployed"]);
}
