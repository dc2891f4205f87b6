//! A chart's archives and values.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;

use crate::{gzip, lab};

/// The Job controller fails this at once, and starts no pod for it.
const FAILING_HOOK: &str = r#"
apiVersion: batch/v1
kind: Job
metadata:
  name: fail-the-upgrade
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-weight: "1000000", helm.sh/hook-delete-policy: hook-failed}
spec:
  activeDeadlineSeconds: 0
  parallelism: 0
  template: {spec: {restartPolicy: Never, containers: [{name: none, image: none}]}}
"#;

#[derive(Clone)]
pub struct Chart {
    /// Of the release and of the component.
    pub name: String,
    pub namespace: String,
    /// Oldest first.
    pub versions: Vec<ChartVersion>,
}

#[derive(Clone)]
pub struct ChartVersion {
    pub version: String,
    pub archive: PathBuf,
    /// YAML, which Stanchion gets through `valuesFrom`. If it is JSON, it goes into `values`.
    pub values: String,
}

impl Chart {
    /// The charts in a folder, by name: `NAME-VERSION.tgz`, with an optional `NAME.values.yaml`.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>, String> {
        let unreadable = |path: &Path, error| format!("cannot read {}: {error}", path.display());
        let mut found: BTreeMap<String, Vec<ChartVersion>> = BTreeMap::new();
        let mut values = BTreeMap::new();
        for entry in fs::read_dir(folder).map_err(|error| unreadable(folder, error))? {
            let path = entry.map_err(|error| unreadable(folder, error))?.path();
            let file = path.file_name().expect("a name").to_string_lossy().into_owned();
            if let Some(name) = file.strip_suffix(".values.yaml") {
                let text = fs::read_to_string(&path).map_err(|error| unreadable(&path, error))?;
                values.insert(name.to_owned(), text);
            } else if let Some(stem) = file.strip_suffix(".tgz") {
                let misnamed = || format!("{} is not named NAME-VERSION.tgz", path.display());
                let (name, version) = split(stem).ok_or_else(misnamed)?;
                let version =
                    ChartVersion { version: version.into(), archive: path, values: "{}".into() };
                found.entry(name.into()).or_default().push(version);
            }
        }
        if found.is_empty() {
            return Err(format!("{} holds no NAME-VERSION.tgz", folder.display()));
        }
        for (name, text) in values {
            let unused = || format!("{name}.values.yaml has no {name}-VERSION.tgz beside it");
            let versions = found.get_mut(&name).ok_or_else(unused)?;
            versions.iter_mut().for_each(|version| version.values = text.clone());
        }
        let chart = |(name, mut versions): (String, Vec<ChartVersion>)| {
            versions.sort_by_key(|it| numbers(&it.version));
            // A chart's name may have dots and capitals, and a namespace's may not.
            let name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            Self { namespace: name.clone(), name, versions }
        };
        Ok(found.into_iter().map(chart).collect())
    }

    /// The version at `index`, or the last one.
    pub(super) fn version(&self, index: usize) -> &ChartVersion {
        &self.versions[index.min(self.versions.len() - 1)]
    }

    /// The keys whose values differ between two renders by Helm itself.
    pub(super) fn random_keys(&self) -> BTreeSet<String> {
        let mut random = BTreeSet::new();
        for version in &self.versions {
            let [once, again] = [(); 2].map(|()| self.render(version).unwrap_or_default());
            let differing = once.lines().zip(again.lines()).filter(|(one, other)| one != other);
            let keys = differing.filter_map(|(line, _)| line.split_once(": "));
            random.extend(keys.map(|(key, _)| key.trim_matches([' ', '"']).to_owned()));
        }
        random
    }

    fn render(&self, version: &ChartVersion) -> Result<String, String> {
        let mut helm = Command::new("helm");
        helm.args(["template", &self.name, "-n", &self.namespace, "--values=-"]);
        lab::run(helm.arg(&version.archive), &version.values)
    }
}

impl ChartVersion {
    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let file = File::open(&self.archive).expect("an archive");
        let mut archive = tar::Archive::new(GzDecoder::new(file));
        let mut files = Vec::new();
        for entry in archive.entries().expect("a tar archive") {
            let (mut entry, mut content) = (entry.expect("a tar entry"), Vec::new());
            if entry.header().entry_type().is_file() {
                entry.read_to_end(&mut content).expect("a tar entry");
                files.push((entry.path().expect("a path").into_owned(), content));
            }
        }
        files
    }

    /// Whether it has `crds/`, or a packed subchart, which may.
    pub(super) fn has_crds(&self) -> bool {
        self.files().iter().any(|(path, _)| {
            path.iter().any(|part| part == "crds") || path.extension().is_some_and(|it| it == "tgz")
        })
    }

    /// A copy at `archive` whose last `post-upgrade` hook fails.
    pub(super) fn with_failing_hook(&self, archive: PathBuf) -> Self {
        let mut files = self.files();
        let folder = Path::new(files[0].0.iter().next().expect("the chart's folder"));
        files.push((folder.join("templates/fail-the-upgrade.yaml"), FAILING_HOOK.into()));
        let mut packed = tar::Builder::new(Vec::new());
        for (path, content) in &files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            packed.append_data(&mut header, path, &content[..]).expect("a relative path");
        }
        fs::write(&archive, gzip(packed.into_inner().expect("a write to memory"))).expect("a file");
        Self { archive, ..self.clone() }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_is_split_where_its_version_begins() {
        assert_eq!(
            split("kube-prometheus-stack-88.5.3"),
            Some(("kube-prometheus-stack", "88.5.3"))
        );
        assert_eq!(split("oauth-2-proxy-v1.2.3-rc.1"), Some(("oauth-2-proxy", "1.2.3-rc.1")));
        assert_eq!(split("dex-latest"), None);
    }
}
