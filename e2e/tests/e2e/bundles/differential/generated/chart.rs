//! From a seed to a chart's versions, and the stages to take it through.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use stanchion_e2e::differential::Stage::{self, *};
use stanchion_e2e::differential::{Chart, ChartVersion};
use stanchion_e2e::{json, tar_gz};

use super::draft::{Dice, Draft, object};
use super::{content, hooks, structure};

/// A name, what it adds to a version, and whether some versions go without it.
type Feature = (&'static str, fn(&mut Draft), bool);

const HOOKS: Feature = ("hooks", hooks::hooks, false);
const LIST_KEYS: Feature = ("repeated list keys", content::repeated_list_keys, false);
pub const FEATURES: [Feature; 14] = [
    HOOKS,
    ("nulls", content::nulls, true),
    ("repeats", content::repeats, true),
    ("numbers", content::numbers, true),
    ("custom resources", content::custom_resources, false),
    ("documents", content::documents, true),
    ("twice", content::twice, true),
    ("subcharts", structure::subcharts, true),
    ("lookups", structure::lookups, true),
    ("kept", structure::kept, true),
    ("classes", structure::classes, true),
    ("quota", structure::quota, false),
    ("pod security", structure::pod_security, false),
    ("late kind", structure::late_kind, false),
];

const LIVES: [&[Stage]; 3] = [
    &[Install, Upgrade, FailedUpgrade, Upgrade, Rest, Uninstall],
    &[InstallWithHelm, Adopt, FailedUpgrade, Upgrade, Uninstall],
    &[Install, FailedUpgrade, HandBack, Adopt, Upgrade, Uninstall],
];

pub struct GeneratedChart {
    name: String,
    pub stages: &'static [Stage],
    pub features: Vec<&'static str>,
    /// Whether Helm installs it only with `--server-side=false`.
    pub is_client_side: bool,
    /// The files and the user's values.
    versions: Vec<(BTreeMap<String, String>, String)>,
}

impl GeneratedChart {
    pub fn new(seed: u64) -> Self {
        let (name, mut dice) = (format!("seed-{seed}"), Dice(seed));
        let (is_client_side, has_only_hooks) = (seed % 10 == 8, seed % 10 == 9);
        let mut stages = LIVES[(seed % 3) as usize];
        let mut features = dice.some(&FEATURES[1..]);
        features.push(HOOKS);
        if is_client_side {
            (stages, features) = (&[InstallWithHelm, Adopt, Upgrade, Uninstall], vec![LIST_KEYS]);
        } else if has_only_hooks {
            features = vec![HOOKS];
        }
        let fixed = Vec::from_iter(features.iter().map(|_| Dice(dice.roll())));

        let mut versions = Vec::new();
        let takes_a_version = |stage: &&Stage| !matches!(stage, Adopt | Rest | Uninstall);
        for (index, stage) in stages.iter().filter(takes_a_version).enumerate() {
            let mut draft = Draft {
                index,
                fails: *stage == FailedUpgrade,
                has_yaml_values: dice.one_in(2),
                fixed: Dice(0),
                dice: Dice(dice.roll()),
                files: BTreeMap::new(),
                dependencies: Vec::new(),
                values: Vec::new(),
            };
            let hook =
                if has_only_hooks { "helm.sh/hook: 'post-install,post-upgrade'" } else { "" };
            let metadata = format!("name: version, annotations: {{ {hook} }}");
            draft.template(
                "version",
                &object("ConfigMap", &metadata, "data: {at: {{ .Chart.Version }} }"),
            );
            for ((_, add, is_optional), fixed) in features.iter().zip(&fixed) {
                draft.fixed = fixed.clone();
                if !(*is_optional && dice.one_in(4)) {
                    add(&mut draft);
                }
            }
            versions.push(finish(draft, &name));
        }
        let features = features.iter().map(|feature| feature.0).collect();
        Self { name, stages, features, is_client_side, versions }
    }

    /// Writes the archives into `folder`.
    pub fn pack(&self, folder: &Path) -> Chart {
        let mut versions = Vec::new();
        for (index, (files, values)) in self.versions.iter().enumerate() {
            let paths = Vec::from_iter(files.keys().map(|path| format!("chart/{path}")));
            let files = paths.iter().zip(files.values()).map(|(path, text)| (&**path, &**text));
            let archive = folder.join(format!("{}-{}.tgz", self.name, version(index)));
            std::fs::write(&archive, tar_gz(&Vec::from_iter(files))).expect("an archive");
            versions.push(ChartVersion {
                version: version(index),
                archive,
                values: values.clone(),
            });
        }
        Chart { name: self.name.clone(), namespace: self.name.clone(), versions }
    }
}

fn version(index: usize) -> String {
    format!("1.{index}.0")
}

fn finish(mut draft: Draft, name: &str) -> (BTreeMap<String, String>, String) {
    let about = json!({
        "apiVersion": "v2", "name": "chart", "version": version(draft.index),
        "dependencies": draft.dependencies,
    });
    draft.write("Chart.yaml", &about.to_string());
    draft.files.values_mut().for_each(|text| *text = text.replace("$NAME", name));
    let values = draft.values.iter().map(|(key, value)| format!("\"{key}\": {value}"));
    let comment = if draft.has_yaml_values { "# YAML\n" } else { "" };
    (draft.files, format!("{comment}{{{}}}", Vec::from_iter(values).join(", ")))
}

impl fmt::Display for GeneratedChart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (files, values)) in self.versions.iter().enumerate() {
            writeln!(f, "==> {} {}: the user's values\n{values}", self.name, version(index))?;
            for (path, text) in files {
                writeln!(f, "==> {} {}: {path}\n{text}", self.name, version(index))?;
            }
        }
        Ok(())
    }
}
