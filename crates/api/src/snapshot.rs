//! A saved render: all that is needed to repair or restore a revision without its source.

mod retired;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stanchion_model::{Manifest, ObjectId, Redactor};

use crate::{CrdPolicy, KustomizePatch, Mirror, meta::Owner, schema::is_default};

/// What a render is made from, beside the source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// Chart values: a map, or null for none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Value,
    /// `None` leaves `${VAR}` in plain manifests alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub patches: Vec<KustomizePatch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_mirrors: Vec<Mirror>,
    /// The Bundle's rewrites, which come before `image_mirrors`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved_images: Vec<Mirror>,
    /// `None` keeps all that is rendered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only: Option<Definitions>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: CrdPolicy,
    /// Those of the values and variables that came from Secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: Redactor,
}

impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inputs").finish_non_exhaustive()
    }
}

/// A render's CRDs, and nothing else of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    /// `None` leaves their conversion webhooks where they are.
    pub conversion: Option<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub url: String,
    /// PEM, in base64.
    pub ca_bundle: Option<String>,
}

/// The result of rendering a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Render {
    /// Everything but the hooks. In a [`Snapshot`], sorted by identity.
    pub objects: Vec<Manifest>,
    /// Whether Helm made it. The first release did not record this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_chart: bool,
    /// The names of those CRDs among `objects` that came from a chart's `crds/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chart_crds: Vec<String>,
    /// The names of the CRDs of `crds/` that `Skip` or `Create` has left out. The chart still uses them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_crds: Vec<String>,
    /// In the order in which Helm would run them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Vec<Hook>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// For a Cluster API provider, the contract that its `metadata.yaml` gives this version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contract: Option<String>,
}

/// A Helm hook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub manifest: Manifest,
    pub events: Vec<HookEvent>,
    /// `before-hook-creation`, which is also the policy of a hook that names none.
    pub delete_before: bool,
    /// `hook-succeeded`
    pub delete_on_success: bool,
    /// `hook-failed`
    pub delete_on_failure: bool,
}

impl Hook {
    /// Whether it runs in a rollback, at the place that `event` has in an upgrade. Format 1 has no
    /// events for rollbacks, so they are read from the manifest.
    pub fn runs_in_rollback(&self, event: HookEvent) -> bool {
        let wanted = if event == HookEvent::PreUpgrade { "pre-rollback" } else { "post-rollback" };
        let object = self.manifest.unpack();
        let mut named = object.annotation("helm.sh/hook").unwrap_or_default().split(',');
        named.any(|name| name.trim().eq_ignore_ascii_case(wanted))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreDelete,
    PostDelete,
}

/// A render that is ready to apply (namespaced, normalised and marked), with its inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub inputs: Inputs,
    pub render: Render,
}

impl Snapshot {
    pub fn objects(&self) -> &[Manifest] {
        &self.render.objects
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Manifest> {
        let index = self.objects().binary_search_by(|manifest| manifest.id().cmp(id)).ok()?;
        Some(&self.objects()[index])
    }

    pub fn hook(&self, id: &ObjectId, event: HookEvent) -> Option<&Hook> {
        self.render
            .hooks
            .iter()
            .find(|hook| hook.manifest.id() == id && hook.events.contains(&event))
    }

    /// Whether it is one of the objects or one of the hooks.
    pub fn has(&self, id: &ObjectId) -> bool {
        self.get(id).is_some() || self.render.hooks.iter().any(|hook| hook.manifest.id() == id)
    }

    /// Like [`Self::has`], but for the hooks that are only kept from earlier renders.
    pub fn renders(&self, id: &ObjectId) -> bool {
        let is_it = |hook: &Hook| hook.manifest.id() == id && !hook.is_retired();
        self.get(id).is_some() || self.render.hooks.iter().any(is_it)
    }

    /// Whether an object must be there before any hook runs: a Namespace, or a chart's `crds/`.
    pub fn is_prerequisite(&self, id: &ObjectId) -> bool {
        id.kind.is_namespace() || self.is_chart_crd(id)
    }

    pub fn is_chart_crd(&self, id: &ObjectId) -> bool {
        id.kind.is_crd() && self.render.chart_crds.contains(&id.name)
    }

    /// Whether Helm would mark an object as its release's, which it does to neither hooks nor `crds/`.
    pub fn is_chart_template(&self, id: &ObjectId) -> bool {
        self.render.is_chart && self.get(id).is_some() && !self.is_chart_crd(id)
    }

    /// Whether an object is written only if the cluster lacks it: a chart's CRD under `crds: Create`.
    /// Once it exists, the chart is rendered again without it.
    pub fn is_create_only(&self, id: &ObjectId) -> bool {
        self.inputs.crds == CrdPolicy::Create && self.is_chart_crd(id)
    }

    /// The objects that are not in `baseline` as they are here.
    pub fn changed_from(&self, baseline: Option<&Self>) -> impl Iterator<Item = &ObjectId> {
        let differs = move |manifest: &&Manifest| {
            baseline.is_none_or(|old| old.get(manifest.id()) != Some(manifest))
        };
        self.objects().iter().filter(differs).map(Manifest::id)
    }

    /// The same render, with `newer` objects added or in place of its own.
    pub fn with_objects<'a>(&'a self, newer: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let all = self.objects().iter().chain(newer);
        let objects: BTreeMap<_, _> = all.map(|manifest| (manifest.id(), manifest)).collect();
        let mut merged = self.clone();
        merged.render.objects = objects.into_values().cloned().collect();
        merged
    }

    /// Whether an object differs from `baseline` in its metadata alone, as when a label names the
    /// chart's version. That lifts no refusal, unless the object is a Namespace.
    pub fn only_relabels(&self, id: &ObjectId, baseline: &Self) -> bool {
        let (Some(new), Some(old)) = (self.get(id), baseline.get(id)) else { return false };
        let content = |manifest: &Manifest| manifest.unpack().with("metadata", Value::Null);
        !id.kind.is_namespace() && new != old && content(new).json() == content(old).json()
    }

    /// The same render, marked as another component's.
    pub fn for_owner(&self, owner: &Owner) -> Self {
        let mut copy = self.clone();
        let hooks = copy.render.hooks.iter_mut().map(|hook| &mut hook.manifest);
        for manifest in copy.render.objects.iter_mut().chain(hooks) {
            let mut object = manifest.unpack();
            owner.stamp(&mut object);
            *manifest = Manifest::from(&object);
        }
        copy
    }

    /// What came from Secrets into it, and the contents of its own.
    pub fn secrets(&self) -> Redactor {
        let mut secrets = self.inputs.secrets.clone();
        let own = self.everything().filter(|manifest| manifest.id().kind.is_secret());
        own.for_each(|secret| secrets.add_object(&secret.unpack()));
        secrets
    }

    /// The objects and the hooks.
    pub fn everything(&self) -> impl Iterator<Item = &Manifest> {
        self.objects().iter().chain(self.render.hooks.iter().map(|hook| &hook.manifest))
    }
}
