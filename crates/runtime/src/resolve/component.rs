//! Reads what one component refers to: its Stack entry, Bundle, values and variables.

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;
use stanchion_api::{
    Action, BundleSpec, Component, ConversionWebhook, Fault, InstallationSpec, Mirrors, Reason,
    Retry, StackSpec, catalog,
    intent::check_ignore_rules,
    snapshot::Endpoint,
    state::{BundleLocation, Origin},
};
use stanchion_model::{Digest, Object, Selector, expression::Expression, values, yaml};
use stanchion_plan::{DesiredState, ResolvedReferences};

use super::references::ReferenceReader;
use crate::reader::data;

/// Fills in `component` with what the Stack supplies.
pub(super) async fn resolve(
    object: &Object,
    installation: &InstallationSpec,
    component: &mut Component,
    references: &mut ReferenceReader<'_>,
) -> Result<DesiredState, Fault> {
    if let Some(name) = &installation.stack
        && component.version.is_none()
    {
        let (_, stack): (_, StackSpec) =
            references.look_up("Stack", name).await?.ok_or_else(|| {
                Reason::StackNotFound.persistent(format!(
                    "there is no Stack {name} in this namespace or the operator's; create it"
                ))
            })?;
        if let Some(entry) = stack.components.into_iter().find(|entry| entry.name == component.name)
        {
            component.version = Some(entry.version);
            component.digest = component.digest.or(entry.digest);
            component.bundle = component.bundle.take().or(entry.bundle);
        }
    }
    let mut read = ResolvedReferences {
        warnings: dropped_nulls(object, component),
        ..ResolvedReferences::default()
    };
    if component.source.is_none() {
        read.bundle =
            Some(bundle(component.bundle.as_deref().unwrap_or(&component.name), references).await?);
    }
    read_values(component, references, &mut read).await?;
    read_variables(component, references, &mut read).await?;
    read_source(component, &installation.mirrors, references, &mut read).await?;
    if let Some(webhook) = &component.conversion_webhook {
        read.conversion = Some(endpoint(webhook, references).await?);
    }
    DesiredState::new(installation, component, read)
}

async fn bundle(
    name: &str,
    references: &mut ReferenceReader<'_>,
) -> Result<(Origin, Arc<BundleSpec>), Fault> {
    let (place, spec) = if let Some((place, spec)) = references.look_up("Bundle", name).await? {
        (place, Arc::new(spec))
    } else if let Some(spec) = catalog::find(name) {
        (BundleLocation::Catalog, spec)
    } else {
        return Err(Reason::BundleNotFound.persistent(format!(
            "there is no Bundle {name} in this namespace, the operator's or the catalog; create it, or give the component a source"
        )));
    };
    vet(&spec).map_err(|why| Reason::InvalidSpec.terminal(format!("Bundle {name}: {why}")))?;
    if place == BundleLocation::Catalog {
        references.add_fingerprint(name, Digest::of_json(&spec));
    }
    Ok((Origin { bundle: name.to_owned(), place }, spec))
}

/// Refuses now what would otherwise fail in the middle of a hop.
pub fn vet(bundle: &BundleSpec) -> Result<(), String> {
    check_ignore_rules(&bundle.drift.ignore)?;
    for rule in &bundle.health_rules {
        rule.compile()?;
    }
    let steps = bundle.migrations.iter().flat_map(|migration| &migration.steps);
    let checks = bundle.health.iter().filter_map(|rule| rule.check.as_ref());
    for condition in steps.clone().filter_map(Action::condition).chain(checks.clone()) {
        Expression::parse(&condition.cel).map_err(|error| {
            format!("the expression for {} is refused: {error}", condition.target)
        })?;
    }
    for target in steps.filter_map(Action::target).chain(checks.map(|check| &check.target)) {
        target
            .label_selector
            .as_deref()
            .map(str::parse::<Selector>)
            .transpose()
            .map_err(|error| format!("{target}: {error}"))?;
    }
    Ok(())
}

/// The references that are set, of pairs of a `secretRef` and a `configMapRef`.
fn with_kinds<'a, R>(
    pairs: impl Iterator<Item = (&'a Option<R>, &'a Option<R>)>,
) -> Vec<(&'static str, &'a R)> {
    let both = pairs.flat_map(|(secret, map)| [("Secret", secret), ("ConfigMap", map)]);
    both.filter_map(|(kind, reference)| Some((kind, reference.as_ref()?))).collect()
}

async fn read_values(
    component: &Component,
    references: &mut ReferenceReader<'_>,
    read: &mut ResolvedReferences,
) -> Result<(), Fault> {
    let all = component.values_from.iter().map(|from| (&from.secret_ref, &from.config_map_ref));
    for (kind, wanted) in with_kinds(all) {
        let object = references.input(kind, &wanted.name).await?;
        let (id, key) = (object.id(), wanted.key.as_deref().unwrap_or("values.yaml"));
        let bytes = data(&object).remove(key).ok_or_else(|| {
            Reason::ReferenceNotFound.persistent(format!("{id} has no key {key}; add it"))
        })?;
        let invalid = |why: &str| {
            Reason::InvalidSpec
                .terminal(format!("the key {key} of {id} is not a YAML map of values: {why}"))
        };
        match yaml::decode(&bytes)
            .and_then(|text| yaml::from_str(&text))
            .map_err(|error| invalid(&error.to_string()))?
        {
            Value::Null => {}
            layer @ Value::Object(_) => {
                if id.kind.is_secret() {
                    read.secrets.add_values(&layer);
                }
                values::merge(&mut read.values, layer);
            }
            _ => return Err(invalid("it is a list or a single value")),
        }
    }
    Ok(())
}

async fn read_variables(
    component: &Component,
    references: &mut ReferenceReader<'_>,
    read: &mut ResolvedReferences,
) -> Result<(), Fault> {
    let all = component.variables_from.iter().map(|from| (&from.secret_ref, &from.config_map_ref));
    for (kind, wanted) in with_kinds(all) {
        let object = references.input(kind, &wanted.name).await?;
        for (name, bytes) in data(&object) {
            let text = String::from_utf8(bytes).map_err(|_| {
                Reason::InvalidSpec
                    .terminal(format!("the key {name} of {} is not text", object.id()))
            })?;
            if object.id().kind.is_secret() {
                read.secrets.add(&text);
            }
            read.variables.insert(name, text);
        }
    }
    Ok(())
}

/// What is installed does not need its source, so what is missing here is a fault only when it is fetched.
async fn read_source(
    component: &Component,
    mirrors: &Mirrors,
    references: &mut ReferenceReader<'_>,
    read: &mut ResolvedReferences,
) -> Result<(), Fault> {
    let bundle = read.bundle.as_ref();
    let (source, place) = match (bundle, &component.source) {
        (Some((origin, spec)), _) => (&spec.source, origin.place),
        (None, Some(source)) => (source, BundleLocation::OwnNamespace),
        (None, None) => return Ok(()),
    };
    let Some(version) = &component.version else { return Ok(()) };
    for stop in bundle.into_iter().flat_map(|(_, spec)| &spec.releases) {
        if let Some(config_map) = source.at(&stop.version).config_map_ref {
            references.track(place, "v1", "ConfigMap", &config_map.name);
        }
    }
    match references.access(place, &source.at(version), mirrors).await {
        Ok(access) => {
            read.offered = access.config_map.as_ref().map(stanchion_source::digest_of_config_map);
            let trust = (access.ca, access.mirror_ca, access.public_keys);
            read.access = Some(Digest::of_json(&(access.credentials, trust)));
            if let Some(digest) = read.offered {
                references.add_fingerprint(&component.name, digest);
            }
            Ok(())
        }
        Err(fault) if fault.retry == Retry::Soon => Err(fault),
        Err(_) => Ok(()),
    }
}

async fn endpoint(
    webhook: &ConversionWebhook,
    references: &mut ReferenceReader<'_>,
) -> Result<Endpoint, Fault> {
    let mut endpoint = Endpoint { url: webhook.url.clone(), ca_bundle: None };
    if let Some(wanted) = &webhook.ca_secret_ref {
        let secret = references.input("Secret", &wanted.name).await?;
        // All of `ca.crt` is published in the CRDs, so a private key in it must be refused.
        let certificates = data(&secret).remove("ca.crt").filter(|pem| {
            let text = String::from_utf8_lossy(pem);
            text.contains("-----BEGIN CERTIFICATE-----") && !text.contains("PRIVATE KEY")
        });
        let unusable = || {
            Reason::InvalidSpec.persistent(format!(
                "{} needs PEM certificates, and no private key, in its key ca.crt; correct it",
                secret.id()
            ))
        };
        endpoint.ca_bundle = Some(BASE64_STANDARD.encode(certificates.ok_or_else(unusable)?));
    }
    Ok(endpoint)
}

/// A null removes a chart's default, but client-side `kubectl apply` takes it for "remove this field".
fn dropped_nulls(installation: &Object, component: &Component) -> Vec<String> {
    let applied = installation
        .annotation("kubectl.kubernetes.io/last-applied-configuration")
        .filter(|text| text.contains("null"));
    let applied: Value =
        applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let written = applied["spec"]["components"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|entry| entry["name"] == *component.name);
    let mut lost = written.map(|entry| values::nulls(&entry["values"])).unwrap_or_default();
    lost.retain(|pointer| {
        component.values.as_ref().is_none_or(|stored| stored.0.pointer(pointer).is_none())
    });
    lost.iter()
        .map(|pointer| {
            format!(
                "kubectl apply dropped the null at {pointer} of values; apply with --server-side"
            )
        })
        .collect()
}
