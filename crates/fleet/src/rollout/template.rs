//! What a set asks of one cluster: its Installation's name and spec, and its wave.

use serde_json::{Value, json};
use stanchion_api::{Fault, InstallationSetSpec, Override, RolloutWave};
use stanchion_model::{Digest, Object, Selector, values};

use super::selectors::{as_written, validate};
use crate::installation::target_of;

const MAX_NAME_LENGTH: usize = 253;

/// A set's spec, with its selectors validated.
pub(super) struct ParsedSetSpec<'a> {
    spec: &'a InstallationSetSpec,
    /// `clusterSelector` as the text that members store in an annotation.
    pub cluster_selector: String,
    overrides: Vec<Selector>,
    waves: Vec<Selector>,
}

impl<'a> ParsedSetSpec<'a> {
    pub fn new(spec: &'a InstallationSetSpec) -> Result<Self, Fault> {
        let overrides = spec.overrides.iter().map(|each| validate("overrides", &each.selector));
        let waves = spec.rollout.waves.iter().map(|each| validate("rollout.waves", &each.selector));
        validate("clusterSelector", &spec.cluster_selector)?;
        Ok(Self {
            spec,
            cluster_selector: as_written(&spec.cluster_selector),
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
        let mut spec = with_overrides(&self.spec.template, applying.map(|(each, _)| each));
        spec["target"] = json!({"kubeconfigSecretRef": {"name": secret.name()}});
        spec
    }
}

/// The template with these overrides. This works on JSON, where an override's `false` differs from
/// an absent field, and where no default is filled in.
pub(super) fn with_overrides<'a>(
    template: &Value,
    overrides: impl Iterator<Item = &'a Override>,
) -> Value {
    let mut spec = template.as_object().cloned().unwrap_or_default();
    let mut components = template["components"].as_array().cloned().unwrap_or_default();
    for override_ in overrides.flat_map(|each| &each.components) {
        match components.iter_mut().find(|component| component["name"] == override_["name"]) {
            Some(component) => apply_override(component, override_),
            None => components.push(override_.clone()),
        }
    }
    spec.insert("components".into(), components.into());
    spec.into()
}

fn apply_override(component: &mut Value, override_: &Value) {
    let (Value::Object(component), Value::Object(override_)) = (component, override_) else {
        return;
    };
    // Drop the fields that would contradict the override: a digest is of one version, and a
    // component has either a `source` or a `bundle`.
    for (given, displaced) in [("version", "digest"), ("source", "bundle"), ("bundle", "source")] {
        let Some(value) = override_.get(given) else { continue };
        if !component.get(given).is_some_and(|own| is_same_value(own, value)) {
            component.remove(displaced);
        }
    }
    for (field, value) in override_ {
        let merged = component.entry(field).or_insert(Value::Null);
        match field.as_str() {
            "values" | "variables" => values::merge(merged, value.clone()),
            _ => *merged = value.clone(),
        }
    }
}

/// Equal JSON, or the same version with and without a leading `v`.
fn is_same_value(a: &Value, b: &Value) -> bool {
    let version = |value: &Value| value.as_str()?.parse::<stanchion_model::Version>().ok();
    a == b || version(a).is_some_and(|parsed| Some(parsed) == version(b))
}

pub(super) fn member_name(set: &str, cluster: &str) -> String {
    let name = format!("{set}-{cluster}");
    if name.len() <= MAX_NAME_LENGTH {
        return name;
    }
    let stem: String = name.chars().take(MAX_NAME_LENGTH - 11).collect();
    format!("{}-{}", stem.trim_end_matches(['.', '-']), Digest::of(&name).short(10))
}

/// The cluster of a set's Installation. `None` if the Installation has the set's label, but not the
/// name that the set would give it.
pub fn cluster_of(set: &str, member: &Object) -> Option<String> {
    let cluster = target_of(member)?.kubeconfig_secret_ref.name;
    (member_name(set, &cluster) == member.name()).then_some(cluster)
}
