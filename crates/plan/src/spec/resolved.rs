//! An Installation's spec, with every reference already read.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use stanchion_api::{
    BundleSpec, Component, CrdPolicy, DeletionPolicy, Fault, InstallationSpec, Mirror, Reason,
    Risk,
    health::CompiledHealthRules,
    intent::check_ignore_rules,
    meta,
    snapshot::{Definitions, Endpoint, Inputs},
    state::{BundleLocation, Origin, Placement},
};
use stanchion_model::{Digest, Redactor, Version, values};

use super::{fingerprint::Fingerprinter, rewrite};
use crate::step::RenderRequest;

#[derive(Clone, Debug)]
pub struct ResolvedInstallation {
    pub generation: i64,
    pub spec: InstallationSpec,
    pub annotations: BTreeMap<String, String>,
    pub deleting: bool,
    /// The spec's `deletionPolicy`, unless the Installation leaves its set or Stanchion itself is
    /// being removed.
    pub policy: DeletionPolicy,
    pub target: ClusterIdentity,
    /// The version of the running operator, if this Installation may manage the operator: if it is
    /// in the operator's namespace and has no target.
    pub operator: Option<Version>,
    /// Covers all that a plan's hash does, but for the revisions that the components start from.
    pub approval_digest: Digest,
    pub components: BTreeMap<String, ResolvedComponent>,
}

/// The cluster that an Installation acts on.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterIdentity {
    /// The UID of its `kube-system`.
    pub uid: String,
    pub version: Version,
}

/// One entry of `spec.components`.
#[derive(Clone, Debug)]
pub struct ResolvedComponent {
    /// With what the Stack supplies filled in.
    pub spec: Component,
    pub desired: Result<DesiredState, Fault>,
}

/// What the objects that a component refers to hold.
#[derive(Default)]
pub struct ResolvedReferences {
    pub bundle: Option<(Origin, Arc<BundleSpec>)>,
    /// `valuesFrom`, merged.
    pub values: Value,
    /// `variablesFrom`, merged.
    pub variables: BTreeMap<String, String>,
    pub secrets: Redactor,
    /// The digest of a ConfigMap source as it is now.
    pub offered: Option<Digest>,
    /// A digest of the source's credentials and keys.
    pub access: Option<Digest>,
    /// `conversionWebhook`, with its CA.
    pub conversion: Option<Endpoint>,
    pub warnings: Vec<String>,
}

/// What one component is to run.
#[derive(Clone, Debug)]
pub struct DesiredState {
    pub version: Version,
    /// The digest that the source must have, if the user pins one.
    pub digest: Option<Digest>,
    /// The digest of a ConfigMap source as it is now.
    pub offered: Option<Digest>,
    pub origin: Option<Origin>,
    /// For an inline source, a Bundle with nothing but that source.
    pub bundle: Arc<BundleSpec>,
    pub placement: Placement,
    pub inputs: Inputs,
    /// In none of the digests below: an edit only has the objects judged again.
    pub health_rules: CompiledHealthRules,
    pub warnings: Vec<String>,
    /// Changes when the same version must be rendered again.
    pub render_digest: Digest,
    /// Changes when a hop in progress is no longer the one wanted.
    pub target_digest: Digest,
    /// Changes when a hop that failed should be tried again.
    pub retry_digest: Digest,
    /// Changes with the source's credentials. That retries a fetch, but not a hop, since tokens
    /// rotate automatically.
    pub access: Option<Digest>,
    /// The values before the Bundle's defaults and rewrites, as `render_digest` covers them.
    given_values: Value,
    /// Likewise, without a catalog entry's default.
    given_crds: CrdPolicy,
}

impl ResolvedInstallation {
    /// The values of an annotation such as `retry`: for the whole Installation, and for one component.
    pub(crate) fn instruction(&self, instruction: &str, component: &str) -> [Option<String>; 2] {
        meta::instruction_keys(instruction, component)
            .map(|key| self.annotations.get(&key).cloned())
    }
}

impl ResolvedComponent {
    /// Whether `allow` consents to a risk for the requested version.
    pub fn allows(&self, risk: Risk) -> bool {
        let requested = self.spec.version.as_ref();
        self.spec.allow.iter().any(|it| it.action == risk && Some(&it.version) == requested)
    }
}

impl DesiredState {
    pub fn new(
        installation: &InstallationSpec,
        spec: &Component,
        references: ResolvedReferences,
    ) -> Result<Self, Fault> {
        let version = validate(installation, spec)?;
        let (origin, mut bundle) = match references.bundle {
            Some((origin, bundle)) => (Some(origin), bundle),
            None => {
                let source = spec.source.clone().unwrap_or_default();
                (None, Arc::new(BundleSpec { source, ..BundleSpec::default() }))
            }
        };
        if spec.only.is_some() {
            keep_crds_only(Arc::make_mut(&mut bundle));
        }

        let health_rules =
            CompiledHealthRules::new(spec.health_rules.iter().chain(&bundle.health_rules))
                .map_err(|why| Reason::InvalidSpec.terminal(why))?;

        let hash = Fingerprinter { origin: origin.as_ref(), bundle: &bundle, version: &version };
        let given_crds = spec.crds.or_else(|| hash.users_bundle()?.crds).unwrap_or_default();
        let mut variables = references.variables;
        variables.extend(spec.variables.clone());
        let substitutes = !(spec.variables.is_empty() && spec.variables_from.is_empty());
        let mut inputs = Inputs {
            values: references.values,
            variables: substitutes.then_some(variables),
            patches: spec.patches.clone(),
            image_mirrors: installation.mirrors.images.clone(),
            moved_images: Vec::new(),
            only: spec.only.map(|_| Definitions { conversion: references.conversion }),
            crds: given_crds,
            secrets: Redactor::default(),
        };
        if let Some(inline) = &spec.values {
            values::merge(&mut inputs.values, inline.0.clone());
        }

        let offered = references.offered;
        let digest = spec.digest.or_else(|| hash.users_bundle()?.release(&version)?.digest);
        let render_digest = hash.render_digest(&inputs);
        let target_digest = hash.target_digest(render_digest, digest, spec);
        let retry_digest = hash.retry_digest(target_digest, installation, spec, offered);

        let given_values = inputs.values.clone();
        let mut warnings = references.warnings;
        warnings.extend(bundle.deprecated.clone());
        warnings.extend(rewrite_and_add_defaults(&mut inputs.values, &bundle, &version));
        inputs.moved_images.clone_from(&bundle.moved_images);
        inputs.crds = spec.crds.or(bundle.crds).unwrap_or_default();
        inputs.secrets = references.secrets;

        let namespace = spec.namespace.as_ref().or(bundle.namespace.as_ref()).unwrap_or(&spec.name);
        let placement = Placement {
            namespace: namespace.to_string(),
            release_name: spec.release_name.clone().unwrap_or_else(|| spec.name.to_string()),
        };
        Ok(Self {
            version,
            digest,
            offered,
            origin,
            bundle,
            placement,
            inputs,
            health_rules,
            warnings,
            render_digest,
            target_digest,
            retry_digest,
            access: references.access,
            given_values,
            given_crds,
        })
    }

    /// How a first install of `version` would be fetched and rendered.
    pub fn first_install(&self, version: &Version) -> RenderRequest {
        self.render_request(version, self.inputs.clone())
    }

    /// The request for a component that has no record yet.
    pub(crate) fn render_request(&self, version: &Version, inputs: Inputs) -> RenderRequest {
        RenderRequest {
            source: self.bundle.source.at(version),
            place: self.origin.as_ref().map_or(BundleLocation::OwnNamespace, |origin| origin.place),
            version: version.clone(),
            digest: self.pinned_digest(version),
            metadata_digest: None,
            placement: self.placement.clone(),
            provider: self.bundle.provider.clone(),
            inputs,
            is_upgrade: false,
            previous: Vec::new(),
            former_names: Default::default(),
        }
    }

    /// The digest that the spec, or else the Bundle, gives for the source of a version.
    pub(crate) fn pinned_digest(&self, version: &Version) -> Option<Digest> {
        if *version == self.version && self.digest.is_some() {
            return self.digest;
        }
        self.bundle.release(version)?.digest
    }

    /// What `render_digest` would be with other image mirrors.
    pub(crate) fn render_digest_with(&self, mirrors: &[Mirror]) -> Digest {
        let given = Inputs {
            values: self.given_values.clone(),
            image_mirrors: mirrors.to_vec(),
            moved_images: Vec::new(),
            crds: self.given_crds,
            secrets: Redactor::default(),
            ..self.inputs.clone()
        };
        Fingerprinter { origin: self.origin.as_ref(), bundle: &self.bundle, version: &self.version }
            .render_digest(&given)
    }
}

/// Refuses what the CRD's schema cannot, and gives the version.
fn validate(installation: &InstallationSpec, spec: &Component) -> Result<Version, Fault> {
    check_ignore_rules(&spec.drift.ignore).map_err(|why| Reason::InvalidSpec.terminal(why))?;
    spec.version.clone().ok_or_else(|| {
        let stack = installation.stack.as_deref().unwrap_or_default();
        Reason::VersionNotFound.terminal(format!(
            "Stack {stack} has no component {}; give it a version or use another Stack",
            spec.name
        ))
    })
}

/// Removes from a Bundle all that needs a running controller. The route stays the same.
fn keep_crds_only(bundle: &mut BundleSpec) {
    bundle.requires.clear();
    bundle.health.clear();
    for release in &mut bundle.releases {
        release.requires.clear();
    }
    for migration in &mut bundle.migrations {
        migration.steps.clear();
        migration.needs_approval = false;
    }
}

/// Gives the warnings about the user's values. Those and the Bundle's defaults are rewritten
/// apart: merged first, a default at a value's new place would win over the user's old value.
fn rewrite_and_add_defaults(
    given: &mut Value,
    bundle: &BundleSpec,
    version: &Version,
) -> Vec<String> {
    let passed = bundle.migrations_between(None, version);
    let warnings = rewrite::apply(given, &passed);
    if let Some(defaults) = &bundle.values {
        let users = std::mem::replace(given, defaults.0.clone());
        rewrite::apply(given, &passed);
        if !users.is_null() {
            values::merge(given, users);
        }
    }
    warnings
}
