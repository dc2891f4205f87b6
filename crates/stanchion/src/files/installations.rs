//! Turns each list of components in the files into an Installation, so that it can be resolved.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{API_VERSION, InstallationSetSpec, VirtualClusterSpec};
use stanchion_fleet::{rollout, virtual_cluster};
use stanchion_model::Object;
use stanchion_runtime::inspect::routes::RouteScope;

use super::object::{FileObject, Files};

impl Files {
    /// The lists of components as they are written. Of an InstallationSet, that is its template.
    pub fn installations(&self) -> Vec<(&FileObject, Object)> {
        let all =
            self.resources.iter().filter_map(|resource| Some((resource, resource.installation()?)));
        all.collect()
    }

    /// Also the lists that a set's overrides can make, and each VirtualCluster's control plane.
    pub fn possible_installations(&self) -> anyhow::Result<Vec<Object>> {
        let mut all = Vec::new();
        for resource in &self.resources {
            all.extend(
                resource.control_plane_component()?.map(|chart| resource.installation_with(chart)),
            );
            let Some(set) = resource.set_spec()? else {
                all.extend(resource.installation());
                continue;
            };
            for mut combination in
                rollout::override_combinations(&set).with_context(|| resource.object.id())?
            {
                // An override may be meant only for clusters to which another adds its component.
                let has_stack = combination.spec["stack"].is_string();
                if let Some(components) = combination.spec["components"].as_array_mut() {
                    components.retain(|each| has_stack || each["version"].is_string());
                }
                all.push(resource.installation_of(&combination.spec));
            }
        }
        Ok(all)
    }

    /// The scope of one of [`Self::possible_installations`].
    pub fn route_scope(&self, installation: &Object) -> RouteScope {
        let written = self.resources.iter().find(|each| each.object == *installation);
        written.map_or(RouteScope::OwnCluster, FileObject::route_scope)
    }
}

impl FileObject {
    /// The pointer of the map that holds the resource's `components`, if it can have any.
    pub fn spec_pointer(&self) -> &'static str {
        if self.object.kind() == "InstallationSet" { "/spec/template" } else { "/spec" }
    }

    pub fn component_pointer(&self, name: &str) -> String {
        let list = format!("{}/components", self.spec_pointer());
        let index = self.object.list(&list).iter().position(|each| each["name"] == name);
        format!("{list}/{}", index.unwrap_or_default())
    }

    pub fn route_scope(&self) -> RouteScope {
        match self.object.kind() {
            "Installation" => RouteScope::Namespace,
            _ => RouteScope::OwnCluster,
        }
    }

    pub fn set_spec(&self) -> anyhow::Result<Option<InstallationSetSpec>> {
        self.typed_spec("InstallationSet")
    }

    /// The component that runs a VirtualCluster's control plane.
    pub fn control_plane_component(&self) -> anyhow::Result<Option<Value>> {
        let spec: Option<VirtualClusterSpec> = self.typed_spec("VirtualCluster")?;
        Ok(spec.map(|spec| json!(virtual_cluster::chart_of(self.object.name(), &spec))))
    }

    /// An Installation of one component, which is read and fetched as this resource's are.
    pub fn installation_with(&self, component: Value) -> Object {
        let shared = ["mirrors", "serviceAccountName"].into_iter();
        let mut spec: Value =
            shared.filter_map(|key| Some((key, self.spec()?.get(key)?.clone()))).collect();
        spec["components"] = json!([component]);
        self.installation_of(&spec)
    }

    fn spec(&self) -> Option<&Value> {
        self.object.json().pointer(self.spec_pointer())
    }

    /// `None` if the resource is of another kind.
    fn typed_spec<'a, T: Deserialize<'a>>(&'a self, kind: &str) -> anyhow::Result<Option<T>> {
        if self.object.kind() != kind {
            return Ok(None);
        }
        T::deserialize(&self.object["spec"])
            .map(Some)
            .with_context(|| format!("reading {}", self.object.id()))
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
