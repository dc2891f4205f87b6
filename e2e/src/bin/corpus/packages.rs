//! Chooses the packages of a folder, and refuses bad files before a cluster starts.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use stanchion_e2e::differential::Chart;
use stanchion_e2e::lab;

/// The charts whose names contain `filter`, each with its two newest versions at most.
pub fn select(folder: &Path, filter: &str) -> Result<Vec<Chart>> {
    let mut charts = Chart::read_all(folder).map_err(|why| anyhow!(why))?;
    let names = Vec::from_iter(charts.iter().map(|chart| &*chart.name)).join(", ");
    charts.retain(|chart| chart.name.contains(filter));
    ensure!(!charts.is_empty(), "no package matches {filter}; there are {names}");
    for chart in &mut charts {
        chart.versions.drain(..chart.versions.len().saturating_sub(2));
    }
    Ok(charts)
}

/// Fails if Helm cannot read one of the chart's archives.
pub fn check(chart: &Chart) -> Result<()> {
    for version in &chart.versions {
        let archive = &version.archive;
        lab::run(Command::new("helm").args(["show", "chart"]).arg(archive), "")
            .map_err(|why| anyhow!("Helm cannot read {}: {}", archive.display(), why.trim()))?;
    }
    Ok(())
}
