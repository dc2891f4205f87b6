//! One release of a chart, under the real Helm.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::chart::{Chart, ChartVersion};
use super::control_plane::ControlPlane;
use super::hooks::HookNames;
use crate::api::{items, text};
use crate::lab;

/// For each hook. With no node, only one that runs no pod can end.
const TIMEOUT: &str = "--timeout=60s";

pub(super) struct HelmDriver<'a> {
    cluster: &'a ControlPlane,
    chart: &'a Chart,
    is_server_side: bool,
    hooks: Mutex<HookNames>,
}

impl<'a> HelmDriver<'a> {
    pub fn new(cluster: &'a ControlPlane, chart: &'a Chart, is_server_side: bool) -> Self {
        Self { cluster, chart, is_server_side, hooks: Mutex::default() }
    }

    /// The hooks of every revision so far.
    pub fn hooks(&self) -> MutexGuard<'_, HookNames> {
        self.hooks.lock().expect("an unpoisoned lock")
    }

    fn helm(&self, verb: &str) -> Command {
        let mut helm = self.cluster.command("helm");
        helm.args([verb, &self.chart.name, "--namespace", &self.chart.namespace]);
        helm
    }

    fn deploy(&self, verb: &str, version: &ChartVersion, flags: &[&str]) -> Result<(), String> {
        let mut helm = self.helm(verb);
        helm.arg(&version.archive).args(["--values=-", TIMEOUT]).args(flags);
        let result = lab::run(&mut helm, &version.values);
        self.add_hooks(&mut self.hooks());
        result.map(drop)
    }

    /// The hooks of the last revision.
    pub fn current_hooks(&self) -> HookNames {
        let mut hooks = HookNames::default();
        self.add_hooks(&mut hooks);
        hooks
    }

    fn add_hooks(&self, hooks: &mut HookNames) {
        // A chart that Helm cannot render leaves no release.
        let Ok(status) = lab::run(self.helm("status").arg("--output=json"), "") else { return };
        let release: Value = serde_json::from_str(&status).expect("JSON");
        for hook in items(&release["hooks"]) {
            hooks.add(text(&hook["kind"]), text(&hook["name"]));
        }
    }

    pub fn install(&self, version: &ChartVersion) -> Result<(), String> {
        // Upgrades keep to the method of the install.
        self.deploy("install", version, &[&format!("--server-side={}", self.is_server_side)])
    }

    /// What "Leaving" in `docs/adoption.md` has Helm do.
    pub fn take_over(&self, version: &ChartVersion) -> Result<(), String> {
        self.deploy("install", version, &["--take-ownership", "--force-conflicts", "--no-hooks"])
    }

    pub fn upgrade(&self, version: &ChartVersion) -> Result<(), String> {
        self.upgrade_crds(version)?;
        self.deploy("upgrade", version, &[])
    }

    /// `--rollback-on-failure` would also wait for pods, so this takes two commands.
    pub fn fail_and_roll_back(&self, failing: &ChartVersion) -> Result<(), String> {
        match self.upgrade(failing) {
            Ok(()) => Err("the upgrade did not fail".into()),
            Err(why) => lab::run(self.helm("rollback").arg(TIMEOUT), "")
                .map(drop)
                .map_err(|error| format!("{error}, after {why}")),
        }
    }

    pub fn uninstall(&self) -> Result<(), String> {
        lab::run(self.helm("uninstall").arg(TIMEOUT), "").map(drop)
    }

    /// Helm leaves the upgrade of `crds/` to its user. Only a render tells which subcharts are on.
    fn upgrade_crds(&self, version: &ChartVersion) -> Result<(), String> {
        if !version.has_crds() {
            return Ok(());
        }
        let output = tempfile::tempdir_in(lab::folder()).expect("a scratch folder");
        let mut helm = self.helm("template");
        helm.arg(&version.archive).arg("--output-dir").arg(output.path());
        helm.args(["--values=-", "--include-crds", "--is-upgrade", "--dry-run=server"]);
        lab::run(&mut helm, &version.values)?;

        let charts = output.path().read_dir().expect("a folder").flatten();
        let folders = Vec::from_iter(charts.flat_map(|chart| crd_folders(&chart.path())));
        if folders.is_empty() {
            return Ok(());
        }
        let mut kubectl = self.cluster.command("kubectl");
        kubectl.args(["apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-R"]);
        // Of two copies of a CRD, that of the chart itself counts.
        for folder in folders.iter().rev() {
            kubectl.arg("-f").arg(folder);
        }
        lab::run(&mut kubectl, "").map(drop)
    }
}

/// The `crds/` of a chart, and then those of its subcharts.
fn crd_folders(chart: &Path) -> Vec<PathBuf> {
    let subcharts = chart.join("charts").read_dir().into_iter().flatten().flatten();
    let subcharts = BTreeSet::from_iter(subcharts.map(|entry| entry.path()));
    let own = Some(chart.join("crds")).filter(|folder| folder.exists());
    own.into_iter().chain(subcharts.iter().flat_map(|subchart| crd_folders(subchart))).collect()
}
