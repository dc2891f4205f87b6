use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use stanchion_model::{Version, yaml};

use super::{FILES, find, names};
use crate::{Bundle, Component, Installation, Stack};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Serde skips a misspelt field, so it shows as one that is missing on the way back.
fn strictly<T: Serialize + DeserializeOwned>(document: &Value) -> T {
    let name = &document["metadata"]["name"];
    let typed: T =
        serde_json::from_value(document.clone()).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(&serde_json::to_value(&typed).unwrap(), document, "{name}");
    typed
}

#[test]
fn every_file_is_an_entry_with_no_unknown_field() {
    for text in FILES {
        let bundle: Bundle = strictly(&yaml::from_str(text).unwrap());
        assert_eq!(*find(&bundle.metadata.name.unwrap()).unwrap(), bundle.spec);
    }
    assert_eq!(names().count(), files(&checkout("crates/api/catalog")).count());
    assert_eq!(find("no-such-entry"), None);
}

#[test]
fn releases_ascend_and_the_newest_can_be_installed() {
    for name in names() {
        let releases = &find(name).unwrap().releases;
        assert!(releases.is_sorted_by(|a, b| a.version < b.version), "{name}");
        assert_eq!(releases.last().unwrap().blocked, None, "{name}");
    }
}

#[test]
fn every_requirement_is_met_by_a_listed_release() {
    for name in names() {
        let bundle = find(name).unwrap();
        for release in &bundle.releases {
            for (other, range) in bundle.requires_at(&release.version) {
                let offered = find(other).map(|other| other.releases.clone()).unwrap_or_default();
                assert!(
                    offered.iter().any(|it| it.blocked.is_none() && range.allows(&it.version)),
                    "{name} {} requires {other} {range}",
                    release.version
                );
            }
        }
    }
}

#[test]
fn rewriting_values_does_not_bar_a_rollback() {
    for name in names() {
        for migration in &find(name).unwrap().migrations {
            let only_rewrites = migration.steps.is_empty() && !migration.values.is_empty();
            assert!(migration.reversible || !only_rewrites, "{name}: {}", migration.name);
        }
    }
}

#[test]
#[ignore = "needs ../shared/upstream"]
fn digests_are_the_published_ones() {
    let folder = checkout("../shared/upstream/helm-indexes");
    let mut published = BTreeMap::new();
    for file in files(&folder) {
        let index = yaml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        for (chart, entries) in index["entries"].as_object().unwrap() {
            for entry in entries.as_array().unwrap() {
                let [version, digest] = ["version", "digest"].map(|it| entry[it].as_str().unwrap());
                published.insert(format!("{chart} {version}"), format!("sha256:{digest}"));
            }
        }
    }
    for name in names() {
        let bundle = find(name).unwrap();
        let chart = bundle.source.helm.as_ref().map_or(name, |helm| &helm.chart);
        for release in &bundle.releases {
            let key = format!("{chart} {}", release.version);
            let listed = release.digest.as_ref().map(ToString::to_string);
            assert_eq!(listed.as_ref(), published.get(&key), "{key}");
        }
    }
}

/// The documents of one example, by kind.
fn example(folder: &Path) -> BTreeMap<String, Vec<Value>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for file in files(folder).filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        for text in fs::read_to_string(file).unwrap().split("\n---\n") {
            let document = yaml::from_str(text).unwrap();
            kinds.entry(document["kind"].as_str().unwrap().to_owned()).or_default().push(document);
        }
    }
    kinds
}

/// The kinds and names of the objects that a component reads.
fn references(component: &Component) -> Vec<(&'static str, &String)> {
    let mut found = Vec::new();
    for from in &component.values_from {
        found.extend(from.secret_ref.iter().map(|it| ("Secret", &it.name)));
        found.extend(from.config_map_ref.iter().map(|it| ("ConfigMap", &it.name)));
    }
    for from in &component.variables_from {
        found.extend(from.secret_ref.iter().map(|it| ("Secret", &it.name)));
        found.extend(from.config_map_ref.iter().map(|it| ("ConfigMap", &it.name)));
    }
    let source = component.source.iter().flat_map(|source| &source.config_map_ref);
    found.extend(source.map(|it| ("ConfigMap", &it.name)));
    found
}

fn assert_whole(installation: &Installation, example: &BTreeMap<String, Vec<Value>>) {
    let named = |kind: &str, name: &String| {
        let found = example[kind].iter().find(|it| it["metadata"]["name"] == **name);
        found.unwrap_or_else(|| panic!("{kind} {name} is missing"))
    };
    let stack = installation.spec.stack.as_ref().map(|it| strictly::<Stack>(named("Stack", it)));
    let stacked = stack.map(|stack| stack.spec.components).unwrap_or_default();

    let mut versions = BTreeMap::<&str, &Version>::new();
    for component in &installation.spec.components {
        for (kind, name) in references(component) {
            let namespace = named(kind, name)["metadata"]["namespace"].as_str();
            assert_eq!(namespace, installation.metadata.namespace.as_deref(), "{kind} {name}");
        }
        if component.source.is_none() {
            let entry = stacked.iter().find(|entry| entry.name == component.name).unwrap();
            versions.insert(entry.bundle.as_deref().unwrap_or(&entry.name), &entry.version);
        }
    }
    for (name, version) in &versions {
        let bundle = find(name).unwrap();
        assert!(bundle.release(version).is_some_and(|it| it.blocked.is_none()), "{name} {version}");
        for (other, range) in bundle.requires_at(version) {
            assert!(versions.get(other).is_some_and(|it| range.allows(it)), "{name} needs {other}");
        }
    }
}

#[test]
fn examples_with_a_stack_are_whole_and_use_listed_releases() {
    let folders: Vec<_> =
        files(&checkout("examples")).filter(|it| it.join("stack.yaml").exists()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let example = example(&folder);
        for document in &example["Installation"] {
            assert_whole(&strictly(document), &example);
        }
    }
}
