//! Charts leave the same live objects, and run the same hooks, under Helm and under Stanchion.

mod corpus;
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
