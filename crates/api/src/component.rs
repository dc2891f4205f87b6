//! One entry of an Installation's `components`.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Duration, ObjectId, Version};

use crate::{
    CrdPolicy, DeletionPolicy, Json, Name, Pointer, Reference, Source, health::CustomHealthRule,
    schema::is_default,
};

/// One piece of software at one version.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("!(has(self.bundle) && has(self.source))").message("give bundle or source, not both"),
    validation = Rule::new("!has(self.adoptedVersion) || (has(self.adopt) && self.adopt)").message("adoptedVersion needs adopt: true"),
    validation = Rule::new("!has(self.conversionWebhook) || has(self.only)").message("conversionWebhook needs only: CustomResourceDefinitions")
)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    /// Unique in this Installation.
    pub name: Name,
    /// The Bundle that describes it: in this namespace, else the operator's, else the built-in
    /// catalog. Default: the component's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle: Option<String>,
    /// Where it comes from, when there is no Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Source>,
    /// The exact SemVer version. A leading `v` is the same version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    /// The SHA-256 of the source at this version. Without one here or in the Bundle, the first one
    /// seen is recorded, and other bytes are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Digest>,
    /// The namespace of objects that name none; created if missing. Default: the Bundle's, else the
    /// component's name. It cannot change once installed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<Name>,
    /// The Helm release name. Default: the component's name. It cannot change once installed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release_name: Option<String>,
    /// Components that must be healthy first: `name`, or `installation/name` in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    /// Chart values, laid over the Bundle's and over `valuesFrom`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Option<Json>,
    /// Chart values from Secrets and ConfigMaps of this namespace, in order.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_from: Vec<ValuesSource>,
    /// Values for `${VAR}` in providers and plain manifests, laid over `variablesFrom`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, String>,
    /// Variables from the keys of Secrets and ConfigMaps of this namespace, in order.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables_from: Vec<VariablesSource>,
    /// Kustomize patches, applied after rendering.
    #[serde(default, skip_serializing_if = "is_default")]
    pub patches: Vec<KustomizePatch>,
    /// What to do with a chart's `crds/`: `Upgrade` them with the chart, only `Create` those that the
    /// cluster lacks, or `Skip` them. Default: the Bundle's, else `Upgrade`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: Option<CrdPolicy>,
    /// Whether to wait for health. With `false`, applied counts as healthy. Default: `true`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: Option<bool>,
    /// How long a hop may take to become healthy, and each migration step or hook. Default: `10m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// When objects of a kind are healthy. These come before the Bundle's and the built-in rules.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_rules: Vec<CustomHealthRule>,
    /// What to do when live objects differ from what was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: DriftPolicy,
    /// What a failed upgrade does: `Rollback` (default) or `Hold`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_failure: OnFailure,
    /// Take over objects that already exist, though never from a live component.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// The version that runs before adoption, where no Helm release or Provider object says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted_version: Option<Version>,
    /// `CustomResourceDefinitions` installs just those, for a cluster whose controller runs elsewhere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only: Option<ComponentPart>,
    /// With `only`: where the CRDs that convert by a webhook now find it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conversion_webhook: Option<ConversionWebhook>,
    /// Consent to risky changes, each good only while its version is asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow: Vec<Consent>,
    /// What uninstalling this component does, in place of the Installation's policy, unless that is
    /// `Orphan`. It is recorded, and so holds once the entry is removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Leave this component alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

impl Component {
    pub fn waits(&self) -> bool {
        self.wait.unwrap_or(true)
    }

    /// The Secrets and ConfigMaps that go into its render.
    pub fn inputs<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = ObjectId> + 'a {
        let values = self.values_from.iter().map(|from| {
            [&from.secret_ref, &from.config_map_ref].map(|named| Some(&named.as_ref()?.name))
        });
        let variables = self.variables_from.iter().map(|from| {
            [&from.secret_ref, &from.config_map_ref].map(|named| Some(&named.as_ref()?.name))
        });
        let authority = self.conversion_webhook.iter().flat_map(|webhook| &webhook.ca_secret_ref);
        let authority = authority.map(|secret| [Some(&secret.name), None]);
        let named = values
            .chain(variables)
            .chain(authority)
            .flat_map(|names| ["Secret", "ConfigMap"].into_iter().zip(names));
        named
            .filter_map(move |(kind, name)| Some(ObjectId::new("v1", kind, Some(namespace), name?)))
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(600))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ComponentPart {
    CustomResourceDefinitions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversionWebhook {
    /// An `https://` URL that the target's API server can reach. With no path, each CRD keeps its own.
    #[schemars(length(max = 2048), regex(pattern = r"^https://[^/?#@\s]+(/[^?#\s]*)?$"))]
    pub url: String,
    /// A Secret of this namespace whose `ca.crt` signed the webhook's certificate. Default: the API
    /// server's own roots.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_secret_ref: Option<Reference>,
}

/// A YAML map of values in a Secret or a ConfigMap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    /// A key of a Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<KeyReference>,
    /// A key of a ConfigMap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_ref: Option<KeyReference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyReference {
    /// The object's name.
    pub name: String,
    /// The key. Default: `values.yaml`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
}

/// A Secret or a ConfigMap whose keys are variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
#[serde(rename_all = "camelCase")]
pub struct VariablesSource {
    /// A Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<Reference>,
    /// A ConfigMap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_ref: Option<Reference>,
}

/// An entry of a kustomization's `patches`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KustomizePatch {
    /// A strategic merge patch or a JSON 6902 patch, as YAML.
    pub patch: String,
    /// The objects to patch. Default: the one that a strategic merge patch names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<PatchTarget>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchTarget {
    /// The API group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The API version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    /// The name, as a regular expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The namespace, as a regular expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    /// A label selector.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: Option<String>,
    /// A selector on annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotation_selector: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftPolicy {
    /// `Correct` (default) repairs drift, `Report` only says so, `Disabled` does neither.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: DriftMode,
    /// Fields that others may change. Neither a repair nor an upgrade undoes such a change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: Vec<Ignore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    #[default]
    Correct,
    Report,
    Disabled,
}

/// Fields of some objects that are not drift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ignore {
    /// The objects. Default: all of the component's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: IgnoreTarget,
    /// JSON pointers, such as `/spec/replicas`.
    #[schemars(length(min = 1))]
    pub paths: Vec<Pointer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IgnoreTarget {
    /// Only objects of this version's API group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: Option<String>,
    /// Only objects of this kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    /// Only objects of this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Only objects in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    /// Only objects whose rendered labels match this selector.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    #[default]
    Rollback,
    Hold,
}

/// Consent to one kind of risky change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Consent {
    /// `Downgrade`; `Recreate` (replace objects whose immutable fields change); `UnsafeCrdChange`;
    /// or `MassPrune` (drop over half of ten or more objects, or all).
    pub action: Risk,
    /// The version for which the consent is given.
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Risk {
    Downgrade,
    Recreate,
    UnsafeCrdChange,
    MassPrune,
}
