//! The table, in Markdown. Its widths are known beforehand, so that each row is printed when it is done.

use std::fmt::Write;
use std::time::Duration;

use stanchion_e2e::differential::Chart;

use crate::outcome::{COLUMNS, PackageOutcome, Verdict};

/// Where a line of the details is cut. Helm puts all its errors into one.
const LINE_LENGTH: usize = 600;

pub struct ResultTable {
    /// Headings and widths.
    columns: Vec<(&'static str, usize)>,
}

impl ResultTable {
    pub fn new(charts: &[Chart]) -> Self {
        let widest = |cell: fn(&Chart) -> String| charts.iter().map(|it| cell(it).len()).max();
        let mut columns = vec![
            ("Package", widest(|chart| chart.name.clone()).unwrap_or_default()),
            ("Versions", widest(versions).unwrap_or_default()),
            ("Objects", 0),
            ("Hooks", 0),
        ];
        columns.extend(COLUMNS.map(|heading| (heading, stage_cell(Verdict::Differs).len())));
        columns.extend([("Seconds", 0), ("Result", Verdict::HelmFails.to_string().len())]);
        for (heading, width) in &mut columns {
            *width = heading.len().max(*width);
        }
        Self { columns }
    }

    pub fn head(&self) -> String {
        let headings = self.line(self.columns.iter().map(|(heading, _)| heading.to_string()));
        let rule = self.line(self.columns.iter().map(|(_, width)| "-".repeat(*width)));
        format!("{headings}\n{rule}")
    }

    pub fn row(&self, chart: &Chart, outcome: &PackageOutcome) -> String {
        let PackageOutcome { objects, hooks, seconds, columns, .. } = outcome;
        let mut cells =
            vec![chart.name.clone(), versions(chart), objects.to_string(), hooks.to_string()];
        cells
            .extend(COLUMNS.map(|name| columns.get(name).map_or("-", |it| stage_cell(*it)).into()));
        cells.extend([seconds.to_string(), outcome.verdict().to_string()]);
        self.line(cells)
    }

    fn line(&self, cells: impl IntoIterator<Item = String>) -> String {
        let cells = cells.into_iter().zip(&self.columns);
        cells.fold("|".into(), |line, (cell, (_, width))| format!("{line} {cell:width$} |"))
    }
}

fn versions(chart: &Chart) -> String {
    Vec::from_iter(chart.versions.iter().map(|it| &*it.version)).join(" to ")
}

fn stage_cell(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Clean => "ok",
        Verdict::Differs => "differs",
        Verdict::HelmFails | Verdict::LabFails => "failed",
    }
}

/// What follows the table: the details of each package that is not clean, and the count.
pub fn summary(outcomes: &[(&Chart, PackageOutcome)], elapsed: Duration) -> String {
    let (mut text, mut clean) = (String::new(), 0);
    for (chart, outcome) in outcomes {
        match outcome.verdict() {
            Verdict::Clean => clean += 1,
            verdict => writeln!(text, "\n{}: {verdict}", chart.name).expect("a write to memory"),
        }
        for line in outcome.details.iter().flat_map(|detail| detail.lines()) {
            writeln!(text, "  {line:.LINE_LENGTH$}").expect("a write to memory");
        }
    }
    let (all, seconds) = (outcomes.len(), elapsed.as_secs());
    format!("{text}\nClean: {clean} of {all}, in {} min {} s.", seconds / 60, seconds % 60)
}
