//! Charts leave the same live objects, and run the same hooks, under Helm and under Stanchion.

mod upgrades;

use stanchion_e2e::differential::{Chart, Oracle, Stage, StageReport};
use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster, STANCHION_CHARTS"]
fn real_charts_leave_the_same_objects_as_under_helm() {
    let folder = lab::charts();
    Cluster::enter_one_without_node(|| {
        let oracle = Oracle::start();
        for chart in Chart::read_all(&folder) {
            let name = &chart.name;
            assert_eq!(chart.hooks_with_pods(), Ok(Vec::new()), "turn off in {name}.values.yaml");
            // A chart with one version is upgraded in place.
            let mut stages = vec![Stage::Upgrade; chart.versions.len().max(2)];
            stages[0] = Stage::Install;
            let reports = assert_alike(&oracle, &chart, &stages);
            println!("{name}: {} objects", reports[0].objects.len());
        }
    });
}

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
