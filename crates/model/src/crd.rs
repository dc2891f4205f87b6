//! Reading CustomResourceDefinitions, and comparing their schemas.

mod change;
mod conversion;
mod harm;
mod schema;
#[cfg(test)]
mod tests;

pub use change::SchemaChange;
pub use conversion::Conversion;
use serde_json::Value;

use crate::{GroupKind, Object};

pub fn defined_kind(crd: &Object) -> GroupKind {
    let text = |pointer| crd.text(pointer).unwrap_or_default().to_owned();
    GroupKind { group: text("/spec/group"), kind: text("/spec/names/kind") }
}

/// The group of the CRD with this name, which the API server holds to be `PLURAL.GROUP`.
pub fn group_of(name: &str) -> Option<&str> {
    name.split_once('.').map(|(_, group)| group)
}

pub fn is_namespaced(crd: &Object) -> bool {
    crd.text("/spec/scope") == Some("Namespaced")
}

/// The version in which objects are written.
pub fn storage_version(crd: &Object) -> Option<&str> {
    named_versions(crd).find(|(_, version)| version["storage"] == true).map(|(name, _)| name)
}

pub fn served_versions(crd: &Object) -> Vec<&str> {
    named_versions(crd)
        .filter(|(_, version)| version["served"] == true)
        .map(|(name, _)| name)
        .collect()
}

/// All versions, served or not.
pub fn versions(crd: &Object) -> Vec<&str> {
    named_versions(crd).map(|(name, _)| name).collect()
}

/// The versions in which objects may be stored.
pub fn stored_versions(crd: &Object) -> Vec<&str> {
    crd.list("/status/storedVersions").iter().filter_map(Value::as_str).collect()
}

/// The version through which to reach objects as `version`: itself if it is served, else another.
pub fn served_as<'a>(crd: &'a Object, version: &'a str) -> &'a str {
    let served = served_versions(crd);
    if served.contains(&version) { version } else { served.last().copied().unwrap_or(version) }
}

/// Without a webhook, the API server converts an object by changing its `apiVersion` and pruning it.
pub fn has_conversion_webhook(crd: &Object) -> bool {
    crd.text("/spec/conversion/strategy") == Some("Webhook")
}

/// The `openAPIV3Schema` of a version.
pub fn schema<'a>(crd: &'a Object, version: &str) -> Option<&'a Value> {
    let (_, entry) = named_versions(crd).find(|(name, _)| *name == version)?;
    entry["schema"].get("openAPIV3Schema")
}

fn named_versions(crd: &Object) -> impl Iterator<Item = (&str, &Value)> {
    crd.list("/spec/versions").iter().filter_map(|entry| Some((entry["name"].as_str()?, entry)))
}
