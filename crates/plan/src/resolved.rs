//! What the user asks for, with every reference already read.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use stanchion_api::{
    BundleSpec, Component, DeletionPolicy, Fault, InstallationSpec, Mirror, Reason, Risk, meta,
    snapshot::{Definitions, Endpoint, Inputs},
    state::{BundleLocation, Origin, Placement},
};
use stanchion_model::{Digest, Redactor, Selector, Version, values};

use crate::rewrite;

/// One Installation.
#[derive(Clone, Debug)]
pub struct ResolvedInstallation {
    pub generation: i64,
    pub spec: InstallationSpec,
    pub annotations: BTreeMap<String, String>,
    pub deleting: bool,
    /// The spec's, unless it leaves its set or Stanchion itself is being removed.
    pub policy: DeletionPolicy,
    pub target: ClusterIdentity,
    /// The version of the running operator, if this Installation may manage that: if it is in the
    /// operator's namespace and has no target.
    pub operator: Option<Version>,
    /// What a plan's hash covers, the starting revisions aside.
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

/// One entry of `components`.
#[derive(Clone, Debug)]
pub struct ResolvedComponent {
    /// With what the Stack supplies filled in.
    pub spec: Component,
    pub desired: Result<DesiredState, Fault>,
}

/// What a component's references hold.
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
    /// A fingerprint of the source's credentials and keys.
    pub access: Option<Digest>,
    /// `conversionWebhook`, with its CA.
    pub conversion: Option<Endpoint>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct DesiredState {
    pub version: Version,
    /// What the installed bytes must be, if the user says so.
    pub digest: Option<Digest>,
    pub offered: Option<Digest>,
    pub origin: Option<Origin>,
    /// For an inline source, a Bundle with nothing but that source.
    pub bundle: Arc<BundleSpec>,
    pub placement: Placement,
    pub inputs: Inputs,
    pub warnings: Vec<String>,
    /// Changes when the same version must be rendered again.
    pub render_digest: Digest,
    /// Changes when a hop under way is no longer the one wanted.
    pub target_digest: Digest,
    /// Changes when what failed deserves another try.
    pub retry_digest: Digest,
    /// Changes with the source's credentials. That is worth another fetch, but not another hop:
    /// tokens rotate by themselves.
    pub access: Option<Digest>,
    /// The values before the Bundle's defaults and rewrites, as `recipe` covers them.
    given_values: Value,
}

impl ResolvedInstallation {
    /// The values of an instruction annotation: the Installation's, and the component's.
    pub(crate) fn instruction(&self, instruction: &str, component: &str) -> [Option<String>; 2] {
        meta::instruction_keys(instruction, component)
            .map(|key| self.annotations.get(&key).cloned())
    }
}

impl ResolvedComponent {
    pub fn allows(&self, risk: Risk) -> bool {
        let asked = self.spec.version.as_ref();
        self.spec
            .allow
            .iter()
            .any(|consent| consent.action == risk && Some(&consent.version) == asked)
    }
}

impl DesiredState {
    pub fn new(
        installation: &InstallationSpec,
        spec: &Component,
        read: ResolvedReferences,
    ) -> Result<Self, Fault> {
        let version = validate(installation, spec)?;
        let (origin, bundle) = match read.bundle {
            Some((origin, bundle)) => (Some(origin), bundle),
            None => {
                let source = spec.source.clone().unwrap_or_default();
                (None, Arc::new(BundleSpec { source, ..BundleSpec::default() }))
            }
        };
        let bundle = match spec.only {
            Some(_) => Arc::new(crate::follow::definitions_of(&bundle)),
            None => bundle,
        };

        let mut variables = read.variables;
        variables.extend(spec.variables.clone());
        let substitutes = !(spec.variables.is_empty() && spec.variables_from.is_empty());
        let mut inputs = Inputs {
            values: read.values,
            variables: substitutes.then_some(variables),
            patches: spec.patches.clone(),
            image_mirrors: installation.mirrors.images.clone(),
            only: spec.only.map(|_| Definitions { conversion: read.conversion }),
            secrets: Redactor::default(),
        };
        if let Some(own) = &spec.values {
            values::merge(&mut inputs.values, own.0.clone());
        }

        let own = unless_from_catalog(origin.as_ref(), &bundle);
        let passed = bundle.migrations_between(None, &version);
        let digest = spec.digest.or_else(|| own?.release(&version)?.digest);
        let render_digest = render_digest(&inputs, origin.as_ref(), &bundle, &version);
        let given_values = inputs.values.clone();
        let place = (&spec.namespace, &spec.release_name);
        let target_digest = Digest::of_json(&(
            render_digest,
            &version,
            digest,
            place,
            own.map(|own| (&passed, &own.health)),
        ));
        let conduct = (
            spec.wait,
            spec.timeout,
            spec.on_failure,
            &spec.allow,
            spec.adopt,
            &spec.adopted_version,
        );
        let access =
            (&installation.service_account_name, &installation.mirrors.sources, read.offered);
        let rules = own.map(|own| (&own.source, &own.upgrade, &own.namespace));
        let retry_digest = Digest::of_json(&(target_digest, conduct, access, rules));

        // Each layer is rewritten alone, so that a default never stands in the way of a move.
        let mut warnings = read.warnings;
        warnings.extend(bundle.deprecated.clone());
        warnings.extend(rewrite::apply(&mut inputs.values, &passed));
        if let Some(defaults) = &bundle.values {
            let users = std::mem::replace(&mut inputs.values, defaults.0.clone());
            rewrite::apply(&mut inputs.values, &passed);
            if !users.is_null() {
                values::merge(&mut inputs.values, users);
            }
        }
        inputs.secrets = read.secrets;

        let placement = Placement {
            namespace: spec
                .namespace
                .as_ref()
                .or(bundle.namespace.as_ref())
                .unwrap_or(&spec.name)
                .to_string(),
            release_name: spec.release_name.clone().unwrap_or_else(|| spec.name.to_string()),
        };
        let offered = read.offered;
        Ok(Self {
            version,
            digest,
            offered,
            origin,
            bundle,
            placement,
            inputs,
            warnings,
            render_digest,
            target_digest,
            retry_digest,
            access: read.access,
            given_values,
        })
    }

    /// What `recipe` would be with other image mirrors.
    pub(crate) fn render_digest_with(&self, mirrors: &[Mirror]) -> Digest {
        let given = Inputs {
            values: self.given_values.clone(),
            image_mirrors: mirrors.to_vec(),
            secrets: Redactor::default(),
            ..self.inputs.clone()
        };
        render_digest(&given, self.origin.as_ref(), &self.bundle, &self.version)
    }
}

/// The catalog changes with the operator, which must not move or render anything again.
fn unless_from_catalog<'a>(
    origin: Option<&Origin>,
    bundle: &'a BundleSpec,
) -> Option<&'a BundleSpec> {
    origin.is_none_or(|origin| origin.place != BundleLocation::Catalog).then_some(bundle)
}

fn render_digest(
    given: &Inputs,
    origin: Option<&Origin>,
    bundle: &BundleSpec,
    version: &Version,
) -> Digest {
    let own = unless_from_catalog(origin, bundle);
    Digest::of_json(&(
        given,
        origin.filter(|_| own.is_none()).map(|origin| &origin.bundle),
        own.map(|own| {
            let (source, passed) = (own.source.at(version), own.migrations_between(None, version));
            let rewrites: Vec<_> = passed.iter().flat_map(|each| &each.values).collect();
            (source.location(), source.path, &own.values, &own.provider, rewrites)
        }),
    ))
}

/// Refuses what the schema cannot, and gives the version.
fn validate(installation: &InstallationSpec, spec: &Component) -> Result<Version, Fault> {
    for selector in spec.drift.ignore.iter().filter_map(|rule| rule.target.label_selector.as_ref())
    {
        selector
            .parse::<Selector>()
            .map_err(|error| Reason::InvalidSpec.terminal(format!("drift.ignore: {error}")))?;
    }
    spec.version.clone().ok_or_else(|| {
        let stack = installation.stack.as_deref().unwrap_or_default();
        Reason::VersionNotFound.terminal(format!(
            "Stack {stack} has no component {}; give it a version or use another Stack",
            spec.name
        ))
    })
}
