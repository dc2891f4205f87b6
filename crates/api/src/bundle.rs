//! The `Bundle` resource.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{Constraint, Digest, Version};

use crate::{
    Condition, CrdPolicy, Ignore, Json, Migration, Mirror, Name, Pointer, Source,
    health::CustomHealthRule, schema::is_default,
};

/// What is known about one piece of software across its versions.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "stanchion.dev",
    version = "v1alpha1",
    kind = "Bundle",
    namespaced,
    shortname = "stbundle",
    category = "stanchion",
    doc = "What is known about one piece of software across its versions."
)]
#[serde(rename_all = "camelCase")]
pub struct BundleSpec {
    /// Where each version comes from.
    pub source: Source,
    /// The namespace for components that name none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<Name>,
    /// Chart values, beneath the component's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Option<Json>,
    /// Images that are no longer where the source says. These rewrites come before the
    /// Installation's mirrors.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved_images: Vec<Mirror>,
    /// What to do with a chart's `crds/`, for components that do not say: `Upgrade` (default),
    /// `Create` or `Skip`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: Option<CrdPolicy>,
    /// The versions of other bundles that this one needs, by bundle name. It implies `dependsOn`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: BTreeMap<String, Constraint>,
    /// Rules for every upgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade: UpgradeRules,
    /// Known versions. Others may be asked for, but only these serve as stops on a route.
    #[schemars(length(max = 1000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["version"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub releases: Vec<Release>,
    /// What must be done when an upgrade reaches or passes a version.
    #[schemars(length(max = 200), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["version", "name"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub migrations: Vec<Migration>,
    /// What must hold, on top of the standard rules, before a hop counts as healthy.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub health: Vec<HealthRule>,
    /// When objects of a kind are healthy. These come after the component's, and before the built-in
    /// rules.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_rules: Vec<CustomHealthRule>,
    /// Fields that others may change, in addition to those in the component's `drift.ignore`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: BundleDrift,
    /// Makes this a Cluster API provider, installed as clusterctl would.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<Provider>,
    /// A warning for whoever runs this, such as that it is no longer maintained.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deprecated: Option<String>,
}

impl BundleSpec {
    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases.iter().find(|release| release.version == *version)
    }

    /// What `version` requires: the Bundle's entries, overridden by the release's.
    pub fn requires_at(&self, version: &Version) -> BTreeMap<&str, &Constraint> {
        let own = self.release(version).into_iter().flat_map(|release| &release.requires);
        self.requires.iter().chain(own).map(|(name, range)| (name.as_str(), range)).collect()
    }

    /// The migrations above `from` and up to `to`, by version and then as listed.
    pub fn migrations_between(&self, from: Option<&Version>, to: &Version) -> Vec<&Migration> {
        let passed = |m: &&Migration| from.is_none_or(|from| *from < m.version) && m.version <= *to;
        let mut due: Vec<_> = self.migrations.iter().filter(passed).collect();
        due.sort_by_key(|migration| &migration.version);
        due
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BundleDrift {
    /// Fields that others may change. Neither a repair nor an upgrade undoes such a change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: Vec<Ignore>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeRules {
    /// How many minor versions one hop may advance. Default: any number.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_minor_step: Option<u32>,
    /// JSON pointers to values that may not change after the first install.
    #[serde(default, skip_serializing_if = "is_default")]
    pub immutable_values: Vec<Pointer>,
    /// Who rewrites the objects of a CRD that drops a stored version: `Automatic` (default), or
    /// `Manual`, which refuses the hop until that version is out of the CRD's `storedVersions`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage_migration: StorageMigration,
    /// `Automatic` (default), or `Never`: a failed hop is held, whatever the component's `onFailure`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: RollbackRule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StorageMigration {
    #[default]
    Automatic,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RollbackRule {
    #[default]
    Automatic,
    Never,
}

/// One known version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The exact version.
    pub version: Version,
    /// The SHA-256 of the source at this version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Digest>,
    /// Why this version must not be installed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked: Option<String>,
    /// The versions from which one hop may reach this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade_from: Option<Constraint>,
    /// The Kubernetes versions that it runs on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubernetes: Option<Constraint>,
    /// Overrides entries of the Bundle's `requires` for this version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: BTreeMap<String, Constraint>,
}

/// Exactly one of `probe` and `check`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct HealthRule {
    /// A dry-run create that must pass, which shows that webhooks answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probe: Option<Probe>,
    /// An expression that must hold for at least one object and for all that match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    /// The object to try. It is never stored. Its namespace defaults to the component's.
    pub object: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// The provider's role in Cluster API.
    #[serde(rename = "type")]
    pub role: ProviderType,
    /// The name that clusterctl knows it by, such as `kubeadm`.
    pub name: Name,
    /// The contracts of release series, such as `0.5`, that their own `metadata.yaml` leaves out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contracts: BTreeMap<String, String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ProviderType {
    Core,
    Bootstrap,
    ControlPlane,
    Infrastructure,
    #[serde(rename = "IPAM")]
    Ipam,
    RuntimeExtension,
    Addon,
}

impl Provider {
    /// The value of the label `cluster.x-k8s.io/provider`, and the name of the inventory object.
    pub fn label(&self) -> String {
        let prefix = match self.role {
            ProviderType::Core => "",
            ProviderType::Bootstrap => "bootstrap-",
            ProviderType::ControlPlane => "control-plane-",
            ProviderType::Infrastructure => "infrastructure-",
            ProviderType::Ipam => "ipam-",
            ProviderType::RuntimeExtension => "runtime-extension-",
            ProviderType::Addon => "addon-",
        };
        format!("{prefix}{}", self.name)
    }
}
