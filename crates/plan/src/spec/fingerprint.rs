//! The digests that say whether a component's spec has changed in a way that matters.
//!
//! Records store them, so how they are computed is part of the state format: any difference would
//! render every component again. `tests/planner/format-1` pins them.

use stanchion_api::{
    BundleSpec, Component, InstallationSpec,
    snapshot::Inputs,
    state::{BundleLocation, Origin},
};
use stanchion_model::{Digest, Version};

/// A component's Bundle at one version.
#[derive(Clone, Copy)]
pub(super) struct Fingerprinter<'a> {
    pub origin: Option<&'a Origin>,
    pub bundle: &'a BundleSpec,
    pub version: &'a Version,
}

impl<'a> Fingerprinter<'a> {
    /// The Bundle, unless it is the catalog's. The catalog changes with the operator, and a new
    /// operator must not move or render anything, so only an entry's name is hashed.
    pub fn users_bundle(self) -> Option<&'a BundleSpec> {
        self.catalog_name().is_none().then_some(self.bundle)
    }

    fn catalog_name(self) -> Option<&'a String> {
        let origin = self.origin?;
        (origin.place == BundleLocation::Catalog).then_some(&origin.bundle)
    }

    /// `given` has the values as the user gave them, before the Bundle's defaults and rewrites.
    pub fn render_digest(self, given: &Inputs) -> Digest {
        let bundle = self.users_bundle().map(|bundle| {
            let source = bundle.source.at(self.version);
            let passed = bundle.migrations_between(None, self.version);
            let rewrites: Vec<_> = passed.iter().flat_map(|each| &each.values).collect();
            (source.location(), source.path, &bundle.values, &bundle.provider, rewrites)
        });
        let digest = Digest::of_json(&(given, self.catalog_name(), bundle));
        match self.users_bundle() {
            Some(it) if !it.moved_images.is_empty() => Digest::of_json(&(digest, &it.moved_images)),
            _ => digest,
        }
    }

    pub fn target_digest(
        self,
        render_digest: Digest,
        source_digest: Option<Digest>,
        spec: &Component,
    ) -> Digest {
        let placement = (&spec.namespace, &spec.release_name);
        let rules =
            self.users_bundle().map(|it| (it.migrations_between(None, self.version), &it.health));
        Digest::of_json(&(render_digest, self.version, source_digest, placement, rules))
    }

    /// `config_map` is the digest of a ConfigMap source as it is now.
    pub fn retry_digest(
        self,
        target_digest: Digest,
        installation: &InstallationSpec,
        spec: &Component,
        config_map: Option<Digest>,
    ) -> Digest {
        let options = (
            spec.wait,
            spec.timeout,
            spec.on_failure,
            &spec.allow,
            spec.adopt,
            &spec.adopted_version,
        );
        let access =
            (&installation.service_account_name, &installation.mirrors.sources, config_map);
        let rules = self.users_bundle().map(|it| (&it.source, &it.upgrade, &it.namespace));
        Digest::of_json(&(target_digest, options, access, rules))
    }
}

/// Marks a revision that was rendered with the namespace or release name that the component had
/// before a rename. No spec has this digest, so the component is rendered again.
pub(crate) fn render_digest_of_another_placement() -> Digest {
    Digest::of("another placement")
}
