//! The folder of charts: `NAME-VERSION.tgz`, with an optional `NAME.values.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use stanchion_e2e::lab;

use super::run;

pub struct Chart {
    pub name: String,
    /// Oldest first.
    pub releases: Vec<Release>,
}

#[derive(Clone)]
pub struct Release {
    pub version: String,
    pub archive: PathBuf,
    pub values: String,
}

/// The chart `name` of `STANCHION_CHARTS`, at exactly these versions.
pub fn find(name: &str, versions: &[&str]) -> Chart {
    let chart = read(&lab::charts()).into_iter().find(|chart| chart.name == name);
    let mut releases = chart.map(|chart| chart.releases).unwrap_or_default();
    releases.retain(|release| versions.contains(&release.version.as_str()));
    assert!(
        releases.len() == versions.len(),
        "this test needs {name} {} in STANCHION_CHARTS",
        versions.join(" ")
    );
    Chart { name: name.into(), releases }
}

/// The charts in a folder, by name.
pub fn read(folder: &Path) -> Vec<Chart> {
    let mut found: BTreeMap<String, Vec<Release>> = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}")) {
        let archive = entry.expect("a readable folder").path();
        let file = archive.file_name().expect("a name").to_string_lossy().into_owned();
        let Some(stem) = file.strip_suffix(".tgz") else { continue };
        let (name, version) = split(stem).unwrap_or_else(|| panic!("{file}: not NAME-VERSION.tgz"));
        let values = fs::read_to_string(folder.join(format!("{name}.values.yaml")));
        let values = values.unwrap_or_else(|_| "{}".into());
        let release = Release { version: version.into(), archive, values };
        found.entry(name.into()).or_default().push(release);
    }
    assert!(!found.is_empty(), "{folder:?} holds no chart archive");
    let chart = |(name, mut releases): (String, Vec<Release>)| {
        releases.sort_by_key(|release| numbers(&release.version));
        Chart { name, releases }
    };
    found.into_iter().map(chart).collect()
}

fn split(stem: &str) -> Option<(&str, &str)> {
    let at_dash = |(at, _)| (&stem[..at], stem[at + 1..].trim_start_matches('v'));
    stem.match_indices('-').map(at_dash).find(|(_, version)| numbers(version).is_some())
}

/// Major, minor and patch.
fn numbers(version: &str) -> Option<[u64; 3]> {
    let parts = version.split(['-', '+']).next()?.split('.').map(|part| part.parse().ok());
    parts.collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Chart {
    /// The release for a round: the newest, once there is no later one.
    pub fn release(&self, round: usize) -> &Release {
        &self.releases[round.min(self.releases.len() - 1)]
    }

    /// Gives the keys whose values differ between two renders by Helm itself.
    ///
    /// It also refuses a hook that runs a pod, which would never finish without a node. Leaving
    /// that hook out, or marking it done, would compare something that neither installer does.
    pub fn inspect(&self) -> BTreeSet<String> {
        let mut random = BTreeSet::new();
        for Release { version, archive, values } in &self.releases {
            let render = || {
                let mut helm = Command::new("helm");
                helm.args(["template", &self.name, "-n", &self.name, "--values=-"]).arg(archive);
                run(&mut helm, values)
            };
            let (once, again) = (render(), render());
            let pods = hooks_with_pods(&once);
            assert!(
                pods.is_empty(),
                "{0} {version} has hooks that run pods; turn them off in {0}.values.yaml: {pods:#?}",
                self.name
            );
            let differing = once.lines().zip(again.lines()).filter(|(one, other)| one != other);
            let keys = differing.filter_map(|(line, _)| line.split_once(": "));
            random.extend(keys.map(|(key, _)| key.trim_matches([' ', '"']).to_owned()));
        }
        random
    }
}

/// The first lines, which name their templates, of the Jobs and Pods that an install or an upgrade
/// would wait for.
fn hooks_with_pods(render: &str) -> Vec<&str> {
    let runs_pods =
        |text: &&str| text.lines().any(|line| ["kind: Job", "kind: Pod"].contains(&line));
    let is_due = |text: &&str| {
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.any(|(key, events)| {
            key.trim_matches([' ', '"', '\'']) == "helm.sh/hook"
                && (events.contains("-install") || events.contains("-upgrade"))
        })
    };
    let hooks = render.split("---\n").filter(runs_pods).filter(is_due);
    hooks.filter_map(|text| text.lines().next()).collect()
}

#[test]
fn a_file_name_is_split_where_its_version_begins() {
    assert_eq!(split("kube-prometheus-stack-88.5.3"), Some(("kube-prometheus-stack", "88.5.3")));
    assert_eq!(split("oauth-2-proxy-v1.2.3-rc.1"), Some(("oauth-2-proxy", "1.2.3-rc.1")));
    assert_eq!(split("dex-latest"), None);
}

#[test]
fn only_install_and_upgrade_hooks_that_run_pods_stand_in_the_way() {
    let hook = |kind: &str, events: &str| {
        format!(
            "---\n# {kind} {events}\nkind: {kind}\nmetadata:\n  annotations:\n    \"helm.sh/hook\": {events}\n"
        )
    };
    let render = hook("Job", "pre-upgrade") + &hook("Pod", "test") + &hook("Role", "pre-install");
    assert_eq!(hooks_with_pods(&render), ["# Job pre-upgrade"]);
}
