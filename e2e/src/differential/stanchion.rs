//! One release of a chart, under Stanchion.

use std::cell::Cell;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::chart::{Chart, ChartVersion};
use crate::api::{self, items, text};
use crate::{Installation, Request, Test, With, eventually};

/// Longer than the component's `timeout`, after which the status says what went wrong.
const PATIENCE: Duration = Duration::from_secs(150);
/// How long the operator must make no request to count as at rest.
const SILENCE: Duration = Duration::from_secs(2);

pub(super) struct StanchionDriver<'a> {
    t: &'a Test,
    chart: &'a Chart,
    /// Of the Installation. A new one for each comparison has no state left from an earlier one.
    name: String,
    edits: Cell<usize>,
    /// Whether upgrades have `adopt` too.
    pub keeps_adopting: bool,
}

impl<'a> StanchionDriver<'a> {
    pub fn new(t: &'a Test, chart: &'a Chart, number: usize) -> Self {
        Self {
            t,
            chart,
            name: format!("chart-{number}"),
            edits: Cell::new(0),
            keeps_adopting: false,
        }
    }

    fn installation(&self) -> Installation<'a> {
        self.t.installation("$SYSTEM", &self.name)
    }

    pub fn has_release(&self) -> bool {
        self.installation().try_get().is_some()
    }

    pub fn deploy(&self, version: &ChartVersion, adopt: bool) -> Result<(), String> {
        self.ask_for(version, adopt)?;
        match self.await_outcome()? {
            component if component["phase"] == "Ready" => Ok(()),
            component => Err(explain(&component)),
        }
    }

    pub fn fail_and_roll_back(&self, failing: &ChartVersion) -> Result<(), String> {
        self.ask_for(failing, false)?;
        match self.await_outcome()? {
            // If the first hook fails, there is nothing to roll back.
            it if it["reason"] == "RolledBack" || it["reason"] == "HookFailed" => Ok(()),
            it => Err(format!("not rolled back: {}", explain(&it))),
        }
    }

    fn ask_for(&self, version: &ChartVersion, adopt: bool) -> Result<(), String> {
        let edit = format!("{}-{}", self.name, self.edits.replace(self.edits.get() + 1));
        let archive = fs::read(&version.archive).expect("an archive");
        let values = match serde_json::from_str::<Value>(&version.values) {
            Ok(values) => json!({"values": values}),
            Err(_) => {
                let (metadata, data) =
                    (json!({"name": edit}), json!({"values.yaml": version.values}));
                let map = json!({"kind": "ConfigMap", "metadata": metadata, "data": data});
                self.t.create("$SYSTEM", &map);
                json!({"valuesFrom": [{"configMapRef": {"name": edit}}]})
            }
        };
        let component = values.with(json!({
            "name": self.chart.name, "namespace": self.chart.namespace, "version": version.version,
            // A new source makes an upgrade where the version stays.
            "source": {"url": format!("$FILES/{edit}/{{version}}.tgz")},
            "digest": self.t.files.put(&format!("{edit}/{}.tgz", version.version), archive),
            "adopt": adopt || self.keeps_adopting, "wait": false, "timeout": "60s",
            "allow": [{"action": "MassPrune", "version": version.version}],
        }));
        let spec = self.t.expand_json(&json!({"components": [component]}));
        let path = self.t.expand("/apis/stanchion.dev/v1alpha1/namespaces/$SYSTEM/installations");
        // Not an apply, which turns a map that has lost its last key into null.
        let sent = if self.has_release() {
            let patch = json!([{"op": "replace", "path": "/spec", "value": spec}]);
            let path = format!("{path}/{}", self.name);
            api::send("PATCH", &path, "application/json-patch+json", Some(&patch))
        } else {
            let installation = json!({
                "apiVersion": "stanchion.dev/v1alpha1", "kind": "Installation",
                "metadata": {"name": self.name}, "spec": spec,
            });
            api::send("POST", &path, api::JSON, Some(&installation))
        };
        sent.map(drop)
    }

    /// Gives the component's status once the Installation is Ready or Stalled.
    fn await_outcome(&self) -> Result<Value, String> {
        self.await_that(|installation| {
            let status = &installation["status"];
            let is_final = |condition: &Value| {
                condition["status"] == "True"
                    && ["Ready", "Stalled"].contains(&text(&condition["type"]))
            };
            status["observedGeneration"] == installation["metadata"]["generation"]
                && items(&status["conditions"]).iter().any(is_final)
        })
    }

    fn await_that(&self, holds: impl Fn(&Value) -> bool) -> Result<Value, String> {
        let start = Instant::now();
        loop {
            let installation = self.installation().try_get().unwrap_or_default();
            let component = &installation["status"]["components"][0];
            if holds(&installation) {
                return Ok(component.clone());
            }
            if start.elapsed() > PATIENCE {
                return Err(format!("no end after {PATIENCE:?}: {}", explain(component)));
            }
            sleep(Duration::from_millis(100));
        }
    }

    pub fn uninstall(&self) -> Result<(), String> {
        self.t.kubectl(&format!("delete stinst {} --wait=false", self.name));
        self.await_that(Value::is_null).map(drop)
    }

    /// What "Leaving" in `docs/adoption.md` has Stanchion do.
    pub fn leave(&self) -> Result<(), String> {
        self.installation().set_spec(json!({"deletionPolicy": "Orphan"}));
        self.uninstall()
    }

    /// Ends the Installation, even if the operator cannot.
    pub fn abandon(&self) {
        if self.leave().is_err() {
            self.installation().edit(json!({"metadata": {"finalizers": null}}));
        }
    }

    /// Restarts the operator, and lists what it writes, renders and downloads until it has gone silent.
    pub fn restart(&self) -> Vec<String> {
        let (audit, renders) = (self.t.audit_from_rest(), self.t.operator.renders().len());
        let downloads = self.t.files.requests("");
        self.t.operator.start();
        let requests = || audit.requests().only(|request| !request.is_for_election());
        let reads_state = |request: &Request| request.resource == "secrets";
        eventually("the operator reads its state", || requests().iter().any(reads_state));
        let (start, mut seen) = (Instant::now(), 0);
        while seen < requests().len() && start.elapsed() < 10 * SILENCE {
            seen = requests().len();
            sleep(SILENCE);
        }
        let write = |it: &Request| format!("at rest: {} {} {}", it.verb, it.resource, it.name);
        let mut found = Vec::from_iter(audit.writes().iter().map(write));
        let renders = self.t.operator.renders().split_off(renders);
        found.extend(renders.iter().map(|line| format!("at rest: {line}")));
        let downloads = self.t.files.requests("") - downloads;
        if downloads > 0 {
            found.push(format!("at rest: {downloads} downloads"));
        }
        found
    }
}

fn explain(component: &Value) -> String {
    format!("{}: {}", text(&component["reason"]), text(&component["message"]))
}
