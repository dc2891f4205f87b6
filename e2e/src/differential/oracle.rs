//! Runs each stage on both sides, and compares.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::thread;

use super::chart::{Chart, ChartVersion};
use super::compare;
use super::control_plane::{AuditedWrite, ControlPlane, Paths};
use super::helm::HelmDriver;
use super::hook_pods;
use super::hooks::HookTrace;
use super::listed::ListedDifferences;
use super::stage::{Stage, StageReport};
use super::stanchion::StanchionDriver;
use crate::{Cluster, Test};

/// Two control planes and an operator, for any number of charts, one after another.
pub struct Oracle {
    t: Test,
    helms: ControlPlane,
    ours: ControlPlane,
    charts: Cell<usize>,
}

impl Oracle {
    pub fn start() -> Self {
        let (helms, t) = thread::scope(|scope| {
            let helms = scope.spawn(|| ControlPlane::connect(Some(Cluster::without_node())));
            let t = Test::new();
            (helms.join().expect("a cluster for Helm"), t)
        });
        Self { t, helms, ours: ControlPlane::connect(None), charts: Cell::new(0) }
    }

    /// From now on, each hook's pod is reported as succeeded on both sides, without running.
    pub fn complete_hook_pods(&self) {
        hook_pods::complete(self.helms.socket());
        hook_pods::complete(self.ours.socket());
    }

    /// Gives a report for each stage, up to the first that fails on either side. Afterwards both
    /// clusters are cleared of the chart.
    pub fn compare(&self, chart: &Chart, stages: &[Stage]) -> Vec<StageReport> {
        self.run(chart, stages, true)
    }

    /// Like [`Self::compare`], but Helm installs with `--server-side=false`, as Helm 3 did.
    pub fn compare_with_client_side_helm(
        &self,
        chart: &Chart,
        stages: &[Stage],
    ) -> Vec<StageReport> {
        self.run(chart, stages, false)
    }

    fn run(&self, chart: &Chart, stages: &[Stage], is_server_side: bool) -> Vec<StageReport> {
        let sides = [&self.helms, &self.ours];
        sides.iter().for_each(|side| side.ensure_namespace(&chart.namespace));
        let offsets = sides.map(ControlPlane::audit_offset);
        let mut run = ChartRun {
            oracle: self,
            chart,
            helm: HelmDriver::new(&self.helms, chart, is_server_side),
            our_helm: HelmDriver::new(&self.ours, chart, is_server_side),
            stanchion: StanchionDriver::new(
                &self.t,
                chart,
                self.charts.replace(self.charts.get() + 1),
            ),
            running: 0,
            tried: 0,
            paths: Paths::new(),
            listed: ListedDifferences::default(),
        };
        let mut reports = Vec::new();
        for &stage in stages {
            let report = run.stage(stage);
            let has_failed = report.helm_error.is_some() || report.stanchion_error.is_some();
            reports.push(report);
            if has_failed {
                break;
            }
        }
        self.clear(&run, offsets);
        reports
    }

    fn clear(&self, run: &ChartRun, offsets: [u64; 2]) {
        if run.stanchion.has_release() {
            run.stanchion.abandon();
        }
        // A namespace takes long to go, and the next chart may use the same one.
        let namespace = format!("namespaces /{}", run.chart.namespace);
        for (side, offset) in [&self.helms, &self.ours].into_iter().zip(offsets) {
            let writes = side.writes_since(offset).into_iter();
            let made = writes.filter(|it| it.request.code == 201 && !self.is_the_operators(it));
            let mut paths = Paths::from_iter(made.map(|write| (write.key, write.path)));
            paths.remove(&namespace);
            // A CRD may no longer serve the version at which an object was created.
            for (key, path) in &mut paths {
                *path = run.paths.get(key).unwrap_or(path).clone();
            }
            side.clear(&paths);
        }
    }

    fn is_the_operators(&self, write: &AuditedWrite) -> bool {
        write.request.namespace == self.t.expand("$SYSTEM")
    }

    /// The writes to what a chart renders.
    fn writes(&self, side: &ControlPlane, offset: u64) -> Vec<AuditedWrite> {
        let mut writes = side.writes_since(offset);
        writes.retain(|write| {
            !self.is_the_operators(write) && !write.request.name.starts_with("sh.helm.release.v1.")
        });
        writes
    }
}

/// One chart on its way through the stages.
struct ChartRun<'a> {
    oracle: &'a Oracle,
    chart: &'a Chart,
    helm: HelmDriver<'a>,
    /// Helm on Stanchion's side.
    our_helm: HelmDriver<'a>,
    stanchion: StanchionDriver<'a>,
    /// The index of the version that runs, and of the last one that was tried.
    running: usize,
    tried: usize,
    /// Of all that either side has written.
    paths: Paths,
    listed: ListedDifferences,
}

impl ChartRun<'_> {
    fn stage(&mut self, stage: Stage) -> StageReport {
        let Oracle { helms, ours, .. } = self.oracle;
        let running = self.chart.version(self.running);
        if matches!(stage, Stage::Upgrade | Stage::FailedUpgrade | Stage::HandBack) {
            self.tried += 1;
            if stage != Stage::FailedUpgrade {
                self.running = self.tried;
            }
        }
        let scratch = self.oracle.t.path("failing.tgz");
        let wanted = match stage {
            Stage::FailedUpgrade => self.chart.version(self.tried).with_failing_hook(scratch),
            _ => self.chart.version(self.running).clone(),
        };

        let (helm_offset, mut our_offset) = (helms.audit_offset(), ours.audit_offset());
        let mut differences = Vec::new();
        let is_by_stanchion = match stage {
            Stage::Install | Stage::Adopt => true,
            Stage::InstallWithHelm | Stage::HandBack => false,
            _ => self.stanchion.has_release(),
        };
        let helm = &self.helm;
        let (helm_result, our_result) = thread::scope(|scope| {
            let by_helm = scope.spawn(|| by_helm(helm, stage, &wanted));
            let by_stanchion = match stage {
                Stage::Install => self.stanchion.deploy(&wanted, false),
                Stage::Adopt => self.stanchion.deploy(&wanted, true),
                Stage::HandBack => self.hand_back(running, &wanted, &mut our_offset),
                Stage::InstallWithHelm => self.our_helm.install(&wanted),
                _ if !is_by_stanchion => self::by_helm(&self.our_helm, stage, &wanted),
                Stage::Upgrade => self.stanchion.deploy(&wanted, false),
                Stage::FailedUpgrade => self.stanchion.fail_and_roll_back(&wanted),
                Stage::Uninstall => self.stanchion.uninstall(),
                Stage::Rest => {
                    differences = self.stanchion.restart();
                    Ok(())
                }
            };
            (by_helm.join().expect("Helm's side to end"), by_stanchion)
        });

        let helm_writes = self.oracle.writes(helms, helm_offset);
        let our_writes = self.oracle.writes(ours, our_offset);
        let written = helm_writes.iter().chain(&our_writes);
        self.paths.extend(written.map(|write| (write.key.clone(), write.path.clone())));
        self.listed.note(stage, &helm_writes);

        let hooks = self.helm.hooks();
        let mut helm_objects = helms.objects(&self.paths);
        let objects = ours.objects(&self.paths);
        if stage == Stage::Adopt {
            // A later version that renders what Helm left of an earlier one needs `adopt` for it.
            let rendered = self.helm.current_hooks();
            self.stanchion.keeps_adopting = objects.iter().any(|(key, object)| {
                object["metadata"]["labels"]["stanchion.dev/managed"].is_null()
                    && !rendered.has(key)
            });
        }
        let mut trace = HookTrace::of(stage, &our_writes, &hooks);
        let our_hooks = trace.lines();
        match (&helm_result, &our_result) {
            (Err(_), _) => {}
            (Ok(()), Err(why)) => differences.push(format!("fails only under Stanchion: {why}")),
            (Ok(()), Ok(())) => {
                if stage == Stage::Uninstall {
                    // Helm leaves hooks behind, or they go with their CRD.
                    let is_left = |key: &&String| {
                        let last = helm_writes.iter().rfind(|write| write.key == **key);
                        last.is_none_or(|write| write.request.verb != "delete")
                    };
                    trace = trace.without_deletion_of(self.paths.keys().filter(is_left));
                }
                let mut helm_trace = HookTrace::of(stage, &helm_writes, &hooks);
                if is_by_stanchion {
                    helm_trace = helm_trace.with_jobs_run_again();
                }
                differences.extend(HookTrace::difference(&helm_trace, &trace));

                let mut our_objects = objects.clone();
                self.listed.remove(stage, &hooks, &mut helm_objects, &mut our_objects);
                let found = |random| compare::differences(&helm_objects, &our_objects, &random);
                if !found(BTreeSet::new()).is_empty() {
                    differences.extend(found(self.chart.random_keys()));
                }
            }
        }
        let (helm_error, stanchion_error) = (helm_result.err(), our_result.err());
        StageReport { stage, helm_error, stanchion_error, differences, objects, hooks: our_hooks }
    }

    /// Moves `offset` to where the upgrade begins, which is all that Helm's side does.
    fn hand_back(
        &self,
        running: &ChartVersion,
        next: &ChartVersion,
        offset: &mut u64,
    ) -> Result<(), String> {
        self.stanchion.leave()?;
        self.our_helm.take_over(running)?;
        *offset = self.oracle.ours.audit_offset();
        self.our_helm.upgrade(next)
    }
}

fn by_helm(helm: &HelmDriver, stage: Stage, version: &ChartVersion) -> Result<(), String> {
    match stage {
        Stage::Install | Stage::InstallWithHelm => helm.install(version),
        Stage::Upgrade | Stage::Adopt | Stage::HandBack => helm.upgrade(version),
        Stage::FailedUpgrade => helm.fail_and_roll_back(version),
        Stage::Rest => Ok(()),
        Stage::Uninstall => helm.uninstall(),
    }
}
