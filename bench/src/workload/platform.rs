//! The platform workload: six charts, each in a namespace of its name.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use stanchion_e2e::{Test, Value, With, json, lab};
use stanchion_model::{Object, values};

use super::generated;

const FOLDER: &str = "STANCHION_CHARTS";

pub struct PlatformChart {
    pub name: &'static str,
    pub version: &'static str,
    pub values: Value,
    pub archive: PathBuf,
}

/// Names, versions and values. The values turn off the hooks that would need a node.
fn releases() -> [(&'static str, &'static str, Value); 6] {
    let no_hooks = json!({"admissionWebhooks": {"enabled": false}});
    let off = json!({"enabled": false});
    [
        ("cert-manager", "1.20.3", json!({"crds": {"enabled": true}, "startupapicheck": off})),
        ("ingress-nginx", "4.14.5", json!({"controller": no_hooks})),
        ("dex", "0.24.0", json!({})),
        ("vcluster", "0.35.3", json!({})),
        (
            "velero",
            "12.1.0",
            json!({"upgradeCRDs": false, "backupsEnabled": false, "snapshotsEnabled": false}),
        ),
        ("kube-prometheus-stack", "88.5.3", json!({"prometheusOperator": no_hooks})),
    ]
}

fn find(folder: &Path, name: &str, version: &str) -> Result<PathBuf, String> {
    let files = [format!("{name}-{version}.tgz"), format!("{name}-v{version}.tgz")];
    let found = files.iter().map(|file| folder.join(file)).find(|path| path.is_file());
    found.ok_or_else(|| format!("{FOLDER} is {}, which lacks {}", folder.display(), files[0]))
}

/// Says which charts the trials will use.
pub fn provenance() -> Result<String, String> {
    let Some(folder) = env::var_os(FOLDER) else {
        return Ok(format!(
            "{FOLDER} is not set, so the platform workload is generated: it has the real one's shape, not its charts."
        ));
    };
    for (name, version, _) in releases() {
        find(folder.as_ref(), name, version)?;
    }
    Ok(format!("The platform workload is the real one, from {FOLDER}."))
}

pub struct Platform(pub [PlatformChart; 6]);

impl Platform {
    pub fn prepare(t: &Test) -> Self {
        Self(releases().map(|(name, version, values)| {
            let archive = match env::var_os(FOLDER) {
                Some(folder) => find(folder.as_ref(), name, version).expect("a chart"),
                None => generated::chart(t, name, version),
            };
            PlatformChart { name, version, values, archive }
        }))
    }

    /// Changes one value of the largest chart, which is the worst case.
    pub fn change_one_value(&mut self) {
        let change = json!({"prometheus": {"prometheusSpec": {"retention": "20d"}}});
        values::merge(&mut self.0[5].values, change);
    }

    /// Publishes the charts, and returns the spec of an Installation of them.
    pub fn spec(&self, t: &Test) -> Value {
        let components = self.0.iter().map(|PlatformChart { name, version, values, archive }| {
            let digest = t.files.put(&format!("{name}.tgz"), fs::read(archive).expect("a chart"));
            json!({"name": name, "version": version, "digest": digest, "values": values})
                .with(json!({"source": {"url": format!("$FILES/{name}.tgz")}, "wait": false}))
        });
        json!({"components": Value::from_iter(components)})
    }

    /// The objects that Helm would install, with the namespace that they would get if they have one.
    pub fn render(&self, t: &Test) -> Vec<Object> {
        let objects = self.0.iter().flat_map(|PlatformChart { name, values, archive, .. }| {
            let flags = "--include-crds --no-hooks --values=- --kube-version=1.34";
            let mut helm = t.command("helm", &format!("template {name} -n {name} {flags}"));
            let text = lab::run(helm.arg(archive), &values.to_string()).expect("a render");
            super::parse(&text).into_iter().map(|mut object| {
                let namespace = object.namespace().unwrap_or(name).to_owned();
                object.set_namespace(Some(&namespace));
                object
            })
        });
        objects.collect()
    }
}
