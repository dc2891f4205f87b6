//! The made-up software of a history: its Bundles, and what each version renders.

use std::sync::Arc;

use serde_json::{Value, json};
use stanchion_api::{
    BundleSpec, Fault, Reason,
    snapshot::{Hook, HookEvent, Render},
};
use stanchion_model::{Manifest, Object, ObjectId, Version};
use stanchion_plan::RenderRequest;

use crate::simulator::Source;

/// The versions are 1.0.0 and up.
pub const MINORS: u64 = 4;

pub fn version(minor: u64) -> Version {
    Version::new(1, minor, 0)
}

fn minor_of(wanted: &Version) -> u64 {
    (0..MINORS).find(|minor| version(*minor) == *wanted).unwrap()
}

/// Software number N has the Bundle `sN`, and lives in the namespace `sN`.
#[derive(Clone, Debug, Default)]
pub struct Software {
    /// It must stop at every minor version.
    pub stepwise: bool,
    pub migrations: Vec<Migration>,
    /// The minor version that never turns healthy.
    pub sick: Option<u64>,
    /// A bit for each minor version that has the ConfigMap `optional`.
    pub optional: u8,
    /// The minor version from which an immutable field has another value.
    pub fixed_from: Option<u64>,
    pub has_hook: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Migration {
    pub minor: u64,
    pub after: bool,
    pub reversible: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Delete,
    Job,
    FailingJob,
}

/// The Deployment that shows which version of a piece of software runs.
pub fn main_id(index: usize) -> ObjectId {
    ObjectId::new("apps/v1", "Deployment", Some(&format!("s{index}")), "main")
}

/// The number of the software that has this name for its Bundle or namespace.
pub fn index_of(name: &str) -> usize {
    name[1..].parse().unwrap()
}

impl Software {
    /// The first two share a source, as two Bundles of one chart do.
    pub fn bundle(&self, index: usize) -> Arc<BundleSpec> {
        let step = |step: &Step| match step {
            Step::Delete => json!({"delete": {"target": {"apiVersion": "v1", "kind": "Pod"}}}),
            Step::Job => json!({"job": {"spec": {}}}),
            Step::FailingJob => json!({"job": {"spec": {"sick": true}}}),
        };
        let migrations = self.migrations.iter().enumerate().map(|(number, migration)| {
            json!({
                "name": format!("m{number}"),
                "version": version(migration.minor),
                "when": if migration.after { "After" } else { "Before" },
                "reversible": migration.reversible,
                "steps": Value::from_iter(migration.steps.iter().map(step)),
            })
        });
        let releases = (0..MINORS).map(|minor| json!({"version": version(minor)}));
        let spec = json!({
            "source": {"url": format!("https://example.com/{}/{{version}}", index / 2)},
            "namespace": format!("s{index}"),
            "upgrade": {"maxMinorStep": if self.stepwise { 1 } else { MINORS }},
            "releases": Value::from_iter(releases),
            "migrations": Value::from_iter(migrations),
        });
        Arc::new(serde_json::from_value(spec).unwrap())
    }

    /// `values.shared` lists objects that any software can render, and that so can move.
    pub fn objects(&self, index: usize, minor: u64, values: &Value) -> Vec<Object> {
        let namespace = format!("s{index}");
        let object = |api_version, kind, name: &str| {
            Object::new(api_version, kind, json!({"name": name, "namespace": namespace}))
        };
        let is_fixed = self.fixed_from.is_some_and(|from| minor >= from);
        let mut objects = vec![
            object("apps/v1", "Deployment", "main")
                .with("runs", json!(version(minor)))
                .with("color", values["color"].clone())
                .with("sick", json!(self.sick == Some(minor))),
            object("v1", "PersistentVolumeClaim", "data"),
            object("v1", "Service", "front").with("fixed", json!(is_fixed)),
        ];
        if self.optional >> minor & 1 == 1 {
            objects.push(object("v1", "ConfigMap", "optional"));
        }
        for name in values["shared"].as_array().into_iter().flatten() {
            objects.push(Object::new("v1", "Secret", json!({"name": name, "namespace": "shared"})));
        }
        objects
    }
}

pub struct Shelf(pub Vec<Software>);

impl Source for Shelf {
    fn render(&self, request: &RenderRequest) -> Result<Render, Fault> {
        let (values, namespace) = (&request.inputs.values, &request.placement.namespace);
        if !values["typo"].is_null() {
            return Err(Reason::RenderFailed.terminal("the values have a typo"));
        }
        let index = index_of(namespace);
        let objects = self.0[index].objects(index, minor_of(&request.version), values);
        let job = Object::new("batch/v1", "Job", json!({"name": "hook", "namespace": namespace}));
        let hook = Hook {
            manifest: Manifest::from(&job),
            events: vec![HookEvent::PreUpgrade, HookEvent::PreDelete],
            delete_before: true,
            delete_on_success: true,
            delete_on_failure: true,
        };
        Ok(Render {
            objects: objects.iter().map(Manifest::from).collect(),
            hooks: Vec::from_iter(self.0[index].has_hook.then_some(hook)),
            ..Render::default()
        })
    }
}
