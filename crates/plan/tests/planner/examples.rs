//! The plans of `examples/`, as golden files. `INSTA_UPDATE=always` writes them anew.

use std::{fmt::Write, fs, path::PathBuf, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::json;
use stanchion_api::{
    BundleSpec, Fault, InstallationSpec, StackSpec, catalog, snapshot::Render, state::Task,
};
use stanchion_model::{Manifest, Object, Version, yaml};
use stanchion_plan::{RenderRequest, simulate::DiffContext};

use crate::simulator::{self, Simulator, Source, key};

fn examples() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn read(file: PathBuf) -> Vec<Object> {
    let text = fs::read_to_string(file).unwrap_or_default();
    yaml::documents(&text).filter_map(|document| document.unwrap().value.try_into().ok()).collect()
}

fn spec<T: DeserializeOwned>(example: &str, kind: &str, name: Option<&str>) -> Option<T> {
    let files = fs::read_dir(examples().join(example)).unwrap().map(|file| file.unwrap().path());
    let mut objects = files.filter(|file| file.extension() == Some("yaml".as_ref())).flat_map(read);
    let found =
        objects.find(|each| each.kind() == kind && name.is_none_or(|name| each.name() == name))?;
    Some(serde_json::from_value(found["spec"].clone()).unwrap())
}

/// The sources that are in the examples as they are, and one object in place of a download.
struct Examples;

impl Source for Examples {
    fn render(&self, request: &RenderRequest) -> Result<Render, Fault> {
        let name = request.source.config_map_ref.as_ref().map_or("", |map| &map.name);
        let folders = fs::read_dir(examples()).unwrap().map(|folder| folder.unwrap().path());
        let mut objects: Vec<_> =
            folders.flat_map(|folder| read(folder.join(format!("sources/{name}.yaml")))).collect();
        if objects.is_empty() {
            let metadata = json!({"name": request.placement.release_name});
            objects.push(Object::new("v1", "ConfigMap", metadata));
        }
        Ok(Render { objects: objects.iter().map(Manifest::from).collect(), ..Render::default() })
    }
}

/// Declares an example, with each version as `choose` has it, given the Bundle and the example's.
fn set_resolved(lab: &mut Simulator, example: &str, choose: fn(&BundleSpec, &Version) -> Version) {
    let find = |name: &str| {
        spec(example, "Bundle", Some(name)).map(Arc::new).or_else(|| catalog::find(name))
    };
    let main = read(examples().join(example).join("installation.yaml")).remove(0);
    let mut installation: InstallationSpec = serde_json::from_value(main["spec"].clone()).unwrap();
    let stack: Option<StackSpec> = spec(example, "Stack", installation.stack.as_deref());
    for component in &mut installation.components {
        let mut entries = stack.iter().flat_map(|stack| &stack.components);
        if let Some(entry) = entries.find(|entry| entry.name == component.name) {
            component.version = Some(entry.version.clone());
            component.bundle = entry.bundle.clone();
        }
        if let Some(bundle) = find(component.bundle.as_deref().unwrap_or(&component.name)) {
            component.version = component.version.as_ref().map(|own| choose(&bundle, own));
        }
    }
    lab.apply(key("platform"), simulator::resolve(installation, find));
}

fn as_written(_: &BundleSpec, written: &Version) -> Version {
    written.clone()
}

fn oldest(bundle: &BundleSpec, written: &Version) -> Version {
    bundle.releases.iter().map(|release| &release.version).min().unwrap_or(written).clone()
}

fn newest(bundle: &BundleSpec, written: &Version) -> Version {
    bundle.releases.iter().map(|release| &release.version).max().unwrap_or(written).clone()
}

fn describe(lab: &Simulator, with_objects: bool) -> String {
    let forecast = &lab.simulated_plans()[&key("platform")];
    assert_eq!(forecast.obstacles, []);
    let mut text = String::new();
    for (step, simulated_hop) in &forecast.steps {
        let simulated_hop = simulated_hop.as_ref().unwrap();
        let versions: Vec<_> = step.from.iter().chain(&step.to).map(Version::to_string).collect();
        let (name, route) = (&step.component, versions.join(" -> "));
        writeln!(text, "{:?} {name} {route} {:?}", step.action, step.migrations).unwrap();
        let tasks = simulated_hop.tasks.iter().map(|task| match task {
            Task::Migrate { key, action, .. } => format!("{}:{}", key.migration, action.verb()),
            other => format!("{other:?}").split([' ', '(']).next().unwrap().to_owned(),
        });
        writeln!(text, "    {}", tasks.collect::<Vec<_>>().join(", ")).unwrap();
        for each in
            simulated_hop.differences(&DiffContext::default()).iter().filter(|_| with_objects)
        {
            let restarts = if each.restarts { ", restarts" } else { "" };
            writeln!(text, "    {:?} {}{restarts}", each.effect, each.object).unwrap();
            each.fields.iter().for_each(|field| writeln!(text, "        {}", field.path).unwrap());
        }
    }
    text
}

#[test]
fn the_examples_with_their_own_bundles_install_and_upgrade_as_recorded() {
    for example in ["demo", "writing-bundles"] {
        let mut lab = Simulator::new(Arc::new(Examples));
        set_resolved(&mut lab, example, as_written);
        let install = describe(&lab, true);
        lab.settle();
        set_resolved(&mut lab, example, newest);
        insta::assert_snapshot!(example, format!("{install}\n{}", describe(&lab, true)));
    }
}

#[test]
fn the_examples_from_the_catalog_install_and_are_reached_from_its_oldest_releases_as_recorded() {
    for example in ["cloudstack", "cluster-api-vcluster", "management-cluster"] {
        let mut lab = Simulator::new(Arc::new(Examples));
        set_resolved(&mut lab, example, as_written);
        let install = describe(&lab, false);
        set_resolved(&mut lab, example, oldest);
        lab.settle();
        set_resolved(&mut lab, example, as_written);
        let upgrade = describe(&lab, false);
        insta::assert_snapshot!(example, format!("{install}\n{upgrade}"));
    }
}
