//! Seeded, awkward charts. `CHART_SEEDS=FROM..TO` picks others than the sample.

mod chart;
mod content;
mod draft;
mod hooks;
mod structure;

use std::collections::BTreeSet;
use std::ops::Range;

use stanchion_e2e::differential::{Oracle, StageReport};
use stanchion_e2e::*;

use self::chart::{FEATURES, GeneratedChart};
use super::problems;

const SAMPLE: Range<u64> = 0..10;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("CHART_SEEDS") else { return SAMPLE };
    let ends =
        range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    ends.filter(|seeds| !seeds.is_empty()).expect("CHART_SEEDS to be FROM..TO, such as 10..50")
}

/// Admission learns of a quota, a class or a label a moment after it is written, and Helm does not
/// wait for that.
fn has_helm_lost_a_race(report: &StageReport) -> bool {
    report.helm_error.as_ref().is_some_and(|why| why.contains("is forbidden"))
}

#[test]
#[ignore = "needs a cluster"]
fn generated_charts_live_as_under_helm() {
    let seeds = seeds();
    Cluster::enter_one_without_node(|| {
        let (oracle, folder) = (Oracle::start(), tempfile::tempdir().expect("a folder"));
        let mut failures = Vec::new();
        for seed in seeds {
            let generated = GeneratedChart::new(seed);
            let chart = generated.pack(folder.path());
            let mut reports = if generated.is_client_side {
                oracle.compare_with_client_side_helm(&chart, generated.stages)
            } else {
                oracle.compare(&chart, generated.stages)
            };
            if let Some(lost) = reports.pop_if(|report| has_helm_lost_a_race(report)) {
                println!(
                    "seed {seed}: not compared from its {} on: {:?}",
                    lost.stage, lost.helm_error
                );
            }
            let problems = problems(&reports);
            if !problems.is_empty() {
                let (features, next) = (generated.features.join(", "), seed + 1);
                let failure =
                    format!("CHART_SEEDS={seed}..{next} ({features})\n{}", problems.join("\n"));
                println!("{generated}\n{failure}");
                failures.push(failure);
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    });
}

#[test]
fn the_sample_has_every_feature_and_a_seed_always_gives_the_same_chart() {
    let used = BTreeSet::from_iter(SAMPLE.flat_map(|seed| GeneratedChart::new(seed).features));
    assert_eq!(used.len(), FEATURES.len() + 1, "{used:?}");
    let [once, again, other] = [1, 1, 2].map(|seed| GeneratedChart::new(seed).to_string());
    assert!(once == again && once != other);
}
