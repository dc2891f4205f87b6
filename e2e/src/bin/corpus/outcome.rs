//! The stages that a package goes through, and what came of them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use stanchion_e2e::differential::{Chart, Oracle, Stage, StageReport};

/// Two releases, so that Stanchion upgrades what only it has written, and adopts what only Helm has.
const RELEASES: [&[Stage]; 2] = [
    &[Stage::Install, Stage::Upgrade, Stage::Rest, Stage::Uninstall],
    &[Stage::InstallWithHelm, Stage::Adopt, Stage::Rest, Stage::HandBack],
];

/// The table's columns for the stages.
pub const COLUMNS: [&str; 6] = ["Install", "Upgrade", "Adopt", "Hand back", "Uninstall", "At rest"];

fn column(stage: Stage) -> &'static str {
    match stage {
        Stage::Install => "Install",
        Stage::Upgrade | Stage::FailedUpgrade => "Upgrade",
        Stage::InstallWithHelm | Stage::Adopt => "Adopt",
        Stage::HandBack => "Hand back",
        Stage::Uninstall => "Uninstall",
        Stage::Rest => "At rest",
    }
}

/// Of a stage or a package, from best to worst.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Verdict {
    Clean,
    /// So nothing was compared.
    HelmFails,
    Differs,
    /// The comparison itself broke.
    LabFails,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Clean => "clean",
            Self::HelmFails => "Helm fails",
            Self::Differs => "differs",
            Self::LabFails => "lab fails",
        })
    }
}

#[derive(Default, Deserialize, Serialize)]
pub struct PackageOutcome {
    /// How many objects the install left.
    pub objects: usize,
    /// How many hooks Stanchion ran, over all stages.
    pub hooks: usize,
    pub seconds: u64,
    /// The worst verdict in each of the [`COLUMNS`] that was reached.
    pub columns: BTreeMap<String, Verdict>,
    /// The differences and errors.
    pub details: Vec<String>,
}

impl PackageOutcome {
    pub fn of(oracle: &Oracle, chart: &Chart) -> Self {
        let (mut outcome, start) = (Self::default(), Instant::now());
        for stages in RELEASES {
            oracle.compare(chart, stages).into_iter().for_each(|report| outcome.add(report));
            // The second release starts with the same `helm install`.
            if outcome.columns[column(Stage::Install)] == Verdict::HelmFails {
                break;
            }
        }
        Self { seconds: start.elapsed().as_secs(), ..outcome }
    }

    pub fn of_broken_lab(why: String) -> Self {
        Self { details: vec![why], ..Self::default() }
    }

    fn add(&mut self, report: StageReport) {
        let StageReport { stage, helm_error, differences, objects, hooks, .. } = report;
        let verdict = match (&helm_error, differences.is_empty()) {
            (Some(_), _) => Verdict::HelmFails,
            (None, false) => Verdict::Differs,
            (None, true) => Verdict::Clean,
        };
        let worst = self.columns.entry(column(stage).into()).or_insert(verdict);
        *worst = verdict.max(*worst);
        if stage == Stage::Install {
            self.objects = objects.len();
        }
        if !matches!(stage, Stage::InstallWithHelm | Stage::HandBack) {
            self.hooks += hooks.iter().filter(|step| !step.starts_with("delete ")).count();
        }
        let helm_error = helm_error.map(|why| format!("fails under Helm: {}", why.trim()));
        let lines = helm_error.into_iter().chain(differences);
        self.details.extend(lines.map(|line| format!("{stage}: {line}")));
    }

    /// Only a package that went through every stage is clean.
    pub fn verdict(&self) -> Verdict {
        match self.columns.values().max() {
            Some(Verdict::Clean) if self.columns.len() == COLUMNS.len() => Verdict::Clean,
            Some(Verdict::Clean) | None => Verdict::LabFails,
            Some(worst) => *worst,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(stage: Stage) -> StageReport {
        StageReport {
            stage,
            helm_error: None,
            stanchion_error: None,
            differences: Vec::new(),
            objects: BTreeMap::new(),
            hooks: Vec::new(),
        }
    }

    fn outcome(reports: impl IntoIterator<Item = StageReport>) -> PackageOutcome {
        let mut outcome = PackageOutcome::default();
        reports.into_iter().for_each(|report| outcome.add(report));
        outcome
    }

    #[test]
    fn a_package_is_clean_only_if_every_stage_ran_and_was_alike() {
        let all = || RELEASES.concat().into_iter().map(report);
        assert_eq!(outcome(all()).verdict(), Verdict::Clean);
        assert_eq!(outcome(all().take(7)).verdict(), Verdict::LabFails);
        assert_eq!(PackageOutcome::of_broken_lab("no etcd".into()).verdict(), Verdict::LabFails);

        let refused = StageReport { helm_error: Some("no\n".into()), ..report(Stage::HandBack) };
        let refused = outcome(all().take(7).chain([refused]));
        assert_eq!(refused.verdict(), Verdict::HelmFails);
        assert_eq!(refused.details, ["handing back: fails under Helm: no"]);
    }

    #[test]
    fn a_quiet_rest_does_not_hide_an_earlier_write() {
        let noisy = StageReport { differences: vec!["a write".into()], ..report(Stage::Rest) };
        let outcome = outcome([noisy].into_iter().chain(RELEASES.concat().into_iter().map(report)));
        assert_eq!(outcome.columns["At rest"], Verdict::Differs);
        assert_eq!(outcome.verdict(), Verdict::Differs);
    }
}
