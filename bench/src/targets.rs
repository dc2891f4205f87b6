//! The targets, and whether the figures meet them.

use std::fmt::Write;

use stanchion_e2e::lab;

use crate::figures::{Samples, quantile, show};

/// A measure, its value and the most that it may be. `None` if its trials were not run.
type Row = (&'static str, Option<f64>, Option<f64>);

fn rows(samples: &Samples) -> Vec<Row> {
    let at = |share, trial, figure| Some(quantile(samples.values(trial, figure)?, share));
    let median = |trial, figure| at(0.5, trial, figure);
    // What must never happen is judged by the worst run.
    let worst = |trial, figure| at(1.0, trial, figure);
    let ratio = |trial, peer, figure| Some(median(trial, figure)? / median(peer, figure)?);
    let (ours, helmfile, raw) = ("platform-stanchion", "platform-helmfile", "platform-raw");
    let (install, change, memory) = ("install, s", "change, s", "memory at rest, MiB");
    let (small, large) = ("scale-20x50", "scale-200x50");
    let (hanging, control) = ("fleet-hanging", "fleet-control");
    let activity = |figures: [&'static str; 3]| -> Option<f64> {
        figures.into_iter().map(|figure| worst("rest", figure)).sum()
    };
    let restarted = |trial| median(trial, "memory after a restart, MiB");
    let added_after_restart = || Some(restarted("secrets")? - restarted("rest")?);
    let repair_limit = median(large, "direct apply, ms").map(|time| (time * 10.0).max(250.0));
    let pod_limit = Some(pod_memory_limit().min(512.0));
    vec![
        ("Cold install, over `helmfile sync`", ratio(ours, helmfile, install), Some(0.65)),
        ("Cold install, over the raw apply", ratio(ours, raw, install), Some(1.3)),
        ("One value changed, over `helmfile sync`", ratio(ours, helmfile, change), Some(0.25)),
        (
            "One value changed: objects written, against those that Helm changes",
            worst(ours, "change: objects written"),
            median(helmfile, "change: objects changed"),
        ),
        (
            "At rest: writes, renders and downloads",
            activity(["rest: writes", "rest: renders", "rest: downloads"]),
            Some(0.0),
        ),
        (
            "Restart: writes, renders and downloads",
            activity(["restart: writes", "restart: renders", "restart: downloads"]),
            Some(0.0),
        ),
        (
            "Drift repair among 10,000 objects, p99, ms",
            median(large, "repair p99, ms"),
            repair_limit,
        ),
        ("Memory at rest, platform workload, MiB", median("rest", memory), Some(40.0)),
        ("Memory at rest, 10,000 objects, MiB", median(large, memory), Some(150.0)),
        // The allocator alone moves this figure by a MiB or so.
        (
            "Memory added by 5,000 Secrets of 100 KiB, MiB",
            median("secrets", "memory added, MiB"),
            Some(2.0),
        ),
        ("The same after a restart, MiB", added_after_restart(), Some(2.0)),
        (
            "Peak memory with Helm, platform workload, MiB",
            worst("rest", "peak memory with Helm, MiB"),
            pod_limit,
        ),
        (
            "Peak memory, 10,000 objects in one component, MiB",
            worst("scale-1x10000", "peak memory, MiB"),
            pod_limit,
        ),
        ("Time for ten times the Installations", ratio(large, small, install), Some(12.0)),
        (
            "Time for ten times the objects in one component",
            ratio("scale-1x10000", "scale-1x1000", install),
            Some(12.0),
        ),
        ("Memory for each of 100 targets, MiB", median(hanging, "memory a target, MiB"), Some(2.0)),
        (
            "Install on healthy targets beside hanging ones, over none",
            ratio(hanging, control, install),
            Some(1.2),
        ),
        (
            "Change on healthy targets beside hanging ones, over none",
            ratio(hanging, control, change),
            Some(1.2),
        ),
    ]
}

pub fn table(samples: &Samples) -> String {
    let mut table = "| Measure | Result | At most | |\n|---|---|---|---|\n".to_owned();
    for (measure, value, limit) in rows(samples) {
        let (Some(value), Some(limit)) = (value, limit) else { continue };
        let verdict = if value <= limit { "met" } else { "**missed**" };
        writeln!(table, "| {measure} | {} | {} | {verdict} |", show(value), show(limit)).ok();
    }
    table
}

/// The operator pod's memory limit in install.yaml, in MiB.
fn pod_memory_limit() -> f64 {
    let text = std::fs::read_to_string(lab::checkout().join("install.yaml")).expect("install.yaml");
    let limit = crate::workload::parse(&text).iter().find_map(|object| {
        let limit = object.text("/spec/template/spec/containers/0/resources/limits/memory")?;
        limit.strip_suffix("Mi")?.parse().ok()
    });
    limit.expect("a memory limit in Mi")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figures::Figures;

    #[test]
    fn a_target_is_judged_by_medians_and_only_if_its_trials_ran() {
        let verdict = |times: [f64; 3]| {
            let mut samples = Samples::default();
            for (trial, times) in [("fleet-control", [1.0; 3]), ("fleet-hanging", times)] {
                for time in times {
                    let mut figures = Figures::default();
                    figures.note("install, s", time);
                    figures.note("change, s", 1.0);
                    figures.note("memory a target, MiB", 1.0);
                    samples.add(trial, figures);
                }
            }
            table(&samples)
        };
        assert!(verdict([1.0, 9.0, 1.1]).contains("| 1.10 | 1.20 | met |"));
        assert!(verdict([1.0, 1.3, 1.3]).contains("| 1.30 | 1.20 | **missed** |"));
        assert!(!verdict([1.0; 3]).contains("helmfile"));
    }
}
