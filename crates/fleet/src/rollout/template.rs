//! What a set asks of one cluster: its Installation's name and spec, and its wave.

use serde_json::{Value, json};
use stanchion_api::{Fault, InstallationSetSpec, Override, RolloutWave};
use stanchion_model::{Digest, Object, Selector, values};

use super::labels::{self, parse};

const LONGEST_NAME: usize = 253;

/// A set's spec, with its selectors read.
pub(super) struct Rules<'a> {
    spec: &'a InstallationSetSpec,
    /// `clusterSelector`, as text.
    pub selection: String,
    overrides: Vec<Selector>,
    waves: Vec<Selector>,
}

impl<'a> Rules<'a> {
    pub fn new(spec: &'a InstallationSetSpec) -> Result<Self, Fault> {
        let overrides = spec.overrides.iter().map(|each| parse("overrides", &each.selector));
        let waves = spec.rollout.waves.iter().map(|each| parse("rollout.waves", &each.selector));
        Ok(Self {
            spec,
            selection: labels::selector("clusterSelector", &spec.cluster_selector)?,
            overrides: overrides.collect::<Result<_, _>>()?,
            waves: waves.collect::<Result<_, _>>()?,
        })
    }

    pub fn wave_of(&self, secret: &Object) -> usize {
        self.waves.iter().position(|wave| wave.matches(secret)).unwrap_or(self.waves.len())
    }

    pub fn wave(&self, number: usize) -> RolloutWave {
        self.spec.rollout.waves.get(number).cloned().unwrap_or_default()
    }

    pub fn spec_for(&self, secret: &Object) -> Value {
        let overrides = self.spec.overrides.iter().zip(&self.overrides);
        let applying = overrides.filter(|(_, selector)| selector.matches(secret));
        let mut spec = overridden(&self.spec.template, applying.map(|(each, _)| each));
        spec["target"] = json!({"kubeconfigSecretRef": {"name": secret.name()}});
        spec
    }
}

/// This works on JSON, where an override's `false` differs from its saying nothing.
pub(super) fn overridden<'a>(
    template: &Value,
    overrides: impl Iterator<Item = &'a Override>,
) -> Value {
    let mut spec = template.as_object().cloned().unwrap_or_default();
    let mut components = template["components"].as_array().cloned().unwrap_or_default();
    for over in overrides.flat_map(|each| &each.components) {
        match components.iter_mut().find(|component| component["name"] == over["name"]) {
            Some(component) => lay_over(component, over),
            None => components.push(over.clone()),
        }
    }
    spec.insert("components".into(), components.into());
    spec.into()
}

fn lay_over(component: &mut Value, over: &Value) {
    let Some((component, over)) = component.as_object_mut().zip(over.as_object()) else { return };
    // These would contradict the override: a digest is of one version, and a component has one origin.
    for (given, displaced) in [("version", "digest"), ("source", "bundle"), ("bundle", "source")] {
        if over
            .get(given)
            .is_some_and(|value| !component.get(given).is_some_and(|own| is_same(own, value)))
        {
            component.remove(displaced);
        }
    }
    for (field, value) in over {
        let slot = component.entry(field).or_insert(Value::Null);
        match field.as_str() {
            "values" | "variables" => values::merge(slot, value.clone()),
            _ => *slot = value.clone(),
        }
    }
}

/// A leading `v` is the same version.
fn is_same(a: &Value, b: &Value) -> bool {
    let version = |value: &Value| value.as_str()?.parse::<stanchion_model::Version>().ok();
    a == b || version(a).is_some_and(|parsed| Some(parsed) == version(b))
}

pub(super) fn member_name(set: &str, cluster: &str) -> String {
    let name = format!("{set}-{cluster}");
    if name.len() <= LONGEST_NAME {
        return name;
    }
    let stem: String = name.chars().take(LONGEST_NAME - 11).collect();
    format!("{}-{}", stem.trim_end_matches(['.', '-']), Digest::of(&name).short(10))
}

/// The cluster of a set's Installation. `None` for one that only bears the set's label.
pub fn cluster_of<'a>(set: &str, member: &'a Object) -> Option<&'a str> {
    let cluster = member.text("/spec/target/kubeconfigSecretRef/name");
    cluster.filter(|cluster| member_name(set, cluster) == member.name())
}
