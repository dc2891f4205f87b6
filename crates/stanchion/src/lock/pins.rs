//! Finds the places in a resource where a digest belongs.

use anyhow::Context;
use serde_json::Value;
use stanchion_api::InstallationSetSpec;
use stanchion_fleet::rollout::{self, OverrideCombination};

use crate::files::{FileObject, Files};

/// The fields of a component that say which bytes it installs.
const SOURCE_FIELDS: [&str; 4] = ["bundle", "source", "version", "digest"];

/// A component, an entry of a Stack, a Bundle's release or a VirtualCluster.
pub struct DigestPin<'a> {
    pub resource: &'a FileObject,
    /// The map that the digest belongs in.
    pub pointer: String,
    /// A component that installs the pinned bytes, and has no other inputs.
    pub component: Value,
    /// For a pin in a set's override: the other components that it gives on top of earlier overrides.
    pub alternatives: Vec<Value>,
}

impl DigestPin<'_> {
    /// The component's name and version, for messages.
    pub fn label(&self) -> String {
        let text = |field: &str| self.component[field].as_str().unwrap_or_default();
        format!("{} {}", text("name"), text("version"))
    }
}

/// Standard input and kustomize's output cannot be written back, and serve only as references.
pub fn writable_pins(files: &Files) -> anyhow::Result<Vec<DigestPin<'_>>> {
    let mut pins = Vec::new();
    for resource in files.resources.iter().filter(|each| each.file.path.is_some()) {
        pins.extend(pins_in(resource)?);
    }
    Ok(pins)
}

fn pins_in(resource: &FileObject) -> anyhow::Result<Vec<DigestPin<'_>>> {
    let pin = |pointer, component| DigestPin { resource, pointer, component, alternatives: vec![] };
    let mut pins = Vec::new();
    if let Some(component) = resource.control_plane_component()? {
        pins.push(pin("/spec".into(), source_only(&component)));
    }

    let is_bundle = resource.object.kind() == "Bundle";
    let field = if is_bundle { "releases" } else { "components" };
    let list = format!("{}/{field}", resource.spec_pointer());
    for (index, item) in resource.object.list(&list).iter().enumerate() {
        let mut component = source_only(item);
        if is_bundle {
            component["name"] = resource.object.name().into();
        }
        if item["version"].is_string() && item["blocked"].is_null() {
            pins.push(pin(format!("{list}/{index}"), component));
        }
    }
    if let Some(set) = resource.set_spec()? {
        pins.extend(override_pins(resource, set).with_context(|| resource.object.id())?);
    }
    Ok(pins)
}

/// An override that gives another source needs a digest too, or it would inherit the template's.
fn override_pins(
    resource: &FileObject,
    mut set: InstallationSetSpec,
) -> anyhow::Result<Vec<DigestPin<'_>>> {
    let as_written = set.overrides.clone();
    for each in &mut set.overrides {
        each.components.retain(|it| SOURCE_FIELDS.iter().any(|field| !it[field].is_null()));
    }
    let combinations = rollout::override_combinations(&set)?;
    let mut pins = Vec::new();
    for (number, each) in as_written.iter().enumerate() {
        for (index, written) in each.components.iter().enumerate() {
            let mut variants = variants_decided_by(number, written, &set, &combinations);
            // A Stack's version may change, and a digest written here would then be wrong.
            let lacks_version = |variant: &Value| variant["version"].is_null();
            if set.template["stack"].is_string() && variants.iter().any(lacks_version) {
                continue;
            }
            variants.retain(|variant| !lacks_version(variant));
            if !variants.is_empty() {
                let pointer = format!("/spec/overrides/{number}/components/{index}");
                let component = variants.remove(0);
                pins.push(DigestPin { resource, pointer, component, alternatives: variants });
            }
        }
    }
    Ok(pins)
}

/// What the component `written` becomes wherever override `number` is the last to set its source.
fn variants_decided_by(
    number: usize,
    written: &Value,
    set: &InstallationSetSpec,
    combinations: &[OverrideCombination],
) -> Vec<Value> {
    let has_same_name = |component: &Value| component["name"] == written["name"];
    let sets_source = |other: &usize| set.overrides[*other].components.iter().any(has_same_name);
    let mut variants = Vec::new();
    for combination in combinations {
        if combination.overrides.iter().copied().rfind(sets_source) != Some(number) {
            continue;
        }
        let mut components = combination.spec["components"].as_array().into_iter().flatten();
        let Some(merged) = components.find(|each| has_same_name(each)) else { continue };
        let mut merged = merged.clone();
        merged["digest"] = written["digest"].clone();
        let variant = source_only(&merged);
        if !variants.contains(&variant) {
            variants.push(variant);
        }
    }
    variants
}

fn source_only(component: &Value) -> Value {
    let fields = ["name"].into_iter().chain(SOURCE_FIELDS).map(|key| (key, component[key].clone()));
    fields.filter(|(_, value)| !value.is_null()).collect()
}
