//! What the files' resources install, each list of components as an Installation.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{API_VERSION, InstallationSetSpec, VirtualClusterSpec};
use stanchion_fleet::{rollout, virtual_cluster};
use stanchion_model::Object;

use super::{Entry, Files};

impl Files {
    /// The lists as they are written: of a set, only its template.
    pub fn installations(&self) -> Vec<(&Entry, Object)> {
        let all = self.entries.iter().filter_map(|entry| Some((entry, entry.installation()?)));
        all.collect()
    }

    /// Those too that a set's overrides can make, and that of a VirtualCluster's own chart.
    pub fn possible_installations(&self) -> anyhow::Result<Vec<Object>> {
        let mut all = Vec::new();
        for entry in &self.entries {
            all.extend(entry.chart()?.map(|chart| entry.installing(chart)));
            let Some(set) = entry.set()? else {
                all.extend(entry.installation());
                continue;
            };
            for mut blend in rollout::blends(&set).with_context(|| entry.object.id())? {
                // An override may be meant only for clusters to which another adds its component.
                let has_stack = blend.spec["stack"].is_string();
                if let Some(components) = blend.spec["components"].as_array_mut() {
                    components.retain(|each| has_stack || each["version"].is_string());
                }
                all.push(entry.installation_of(&blend.spec));
            }
        }
        Ok(all)
    }
}

impl Entry {
    /// The pointer of the map that holds its `components`, if it can have any.
    pub fn spec_at(&self) -> &'static str {
        if self.object.kind() == "InstallationSet" { "/spec/template" } else { "/spec" }
    }

    pub fn set(&self) -> anyhow::Result<Option<InstallationSetSpec>> {
        self.spec_if("InstallationSet")
    }

    /// The component that runs a VirtualCluster's control plane.
    pub fn chart(&self) -> anyhow::Result<Option<Value>> {
        let spec: Option<VirtualClusterSpec> = self.spec_if("VirtualCluster")?;
        Ok(spec.map(|spec| json!(virtual_cluster::chart_of(self.object.name(), &spec))))
    }

    /// An Installation of one component, which is read and fetched as this resource's are.
    pub fn installing(&self, component: Value) -> Object {
        let shared = ["mirrors", "serviceAccountName"].into_iter();
        let mut spec: Value =
            shared.filter_map(|key| Some((key, self.spec()?.get(key)?.clone()))).collect();
        spec["components"] = json!([component]);
        self.installation_of(&spec)
    }

    fn spec(&self) -> Option<&Value> {
        self.object.json().pointer(self.spec_at())
    }

    fn spec_if<'a, T: Deserialize<'a>>(&'a self, kind: &str) -> anyhow::Result<Option<T>> {
        let spec = (self.object.kind() == kind).then(|| T::deserialize(&self.object["spec"]));
        spec.transpose().with_context(|| format!("reading {}", self.object.id()))
    }

    fn installation(&self) -> Option<Object> {
        let spec = self.spec().filter(|spec| spec["components"].is_array())?;
        match self.object.kind() {
            "Stack" => None,
            "Installation" => Some(self.object.clone()),
            _ => Some(self.installation_of(spec)),
        }
    }

    fn installation_of(&self, spec: &Value) -> Object {
        let shared =
            ["components", "stack", "mirrors", "windows", "serviceAccountName"].into_iter();
        let spec: Value = shared.filter_map(|key| Some((key, spec.get(key)?.clone()))).collect();
        Object::new(API_VERSION, "Installation", self.object["metadata"].clone()).with("spec", spec)
    }
}

/// Refuses files with nothing to work on, or without a component that a flag names.
pub fn ensure_listed<'a>(
    installations: &[Object],
    names: impl IntoIterator<Item = &'a String>,
) -> anyhow::Result<()> {
    ensure!(!installations.is_empty(), "the files hold no Installation");
    for name in names {
        let mut all = installations.iter().flat_map(|each| each.list("/spec/components"));
        ensure!(all.any(|each| each["name"] == **name), "the files list no component {name}");
    }
    Ok(())
}

/// An Installation without the values and variables that come from objects which `has` denies.
pub fn without_inputs(installation: &Object, mut has: impl FnMut(&str, &str) -> bool) -> Object {
    let mut bare = installation.clone();
    let components = bare.json_mut().pointer_mut("/spec/components").and_then(Value::as_array_mut);
    for component in components.into_iter().flatten() {
        let substitutes = component["variablesFrom"].as_array().is_some_and(|all| !all.is_empty());
        if substitutes && component["variables"].as_object().is_none_or(|own| own.is_empty()) {
            // Substitution is on only while there is some variable.
            component["variables"] = json!({"_": ""});
        }
        for field in ["valuesFrom", "variablesFrom"] {
            let Some(sources) = component.get_mut(field).and_then(Value::as_array_mut) else {
                continue;
            };
            sources.retain(|from| match from["secretRef"]["name"].as_str() {
                Some(name) => has("Secret", name),
                None => has("ConfigMap", from["configMapRef"]["name"].as_str().unwrap_or_default()),
            });
        }
    }
    bare
}
