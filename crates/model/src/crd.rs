//! Reading CustomResourceDefinitions, and comparing their schemas.

mod change;
mod conversion;
mod harm;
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
    named(crd).find(|(_, version)| version["storage"] == true).map(|(name, _)| name)
}

pub fn served_versions(crd: &Object) -> Vec<&str> {
    named(crd).filter(|(_, version)| version["served"] == true).map(|(name, _)| name).collect()
}

/// All versions, served or not.
pub fn versions(crd: &Object) -> Vec<&str> {
    named(crd).map(|(name, _)| name).collect()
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
    let (_, entry) = named(crd).find(|(name, _)| *name == version)?;
    entry["schema"].get("openAPIV3Schema")
}

/// The schema of a version, with the fields that the API server adds to every resource.
fn root(crd: &Object, version: &str) -> Option<Value> {
    let mut schema = schema(crd, version)?.as_object()?.clone();
    schema.insert(EMBEDDED.into(), true.into());
    Some(schema.into())
}

fn named(crd: &Object) -> impl Iterator<Item = (&str, &Value)> {
    crd.list("/spec/versions").iter().filter_map(|entry| Some((entry["name"].as_str()?, entry)))
}

/// One node of a structural schema. Null stands for none, which allows and keeps anything.
#[derive(Clone, Copy)]
struct Schema<'a>(&'a Value);

impl<'a> Schema<'a> {
    const ANY: Self = Self(&Value::Null);

    fn list(self, keyword: &str) -> &'a [Value] {
        self.0[keyword].as_array().map_or(&[], Vec::as_slice)
    }

    fn is(self, keyword: &str) -> bool {
        self.0[keyword] == true
    }

    fn items(self) -> Self {
        Self(&self.0["items"])
    }

    fn declared(self) -> impl Iterator<Item = &'a str> {
        self.0["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// The schema of a field; `None` if the API server prunes it.
    fn field(self, name: &str) -> Option<Self> {
        // Those of a resource are the API server's own, whatever the schema says.
        if self.is(EMBEDDED) && ["apiVersion", "kind", "metadata"].contains(&name) {
            return Some(Self::ANY);
        }
        self.0["properties"].get(name).map(Self).or_else(|| self.undeclared())
    }

    /// The schema of the fields that it does not name.
    fn undeclared(self) -> Option<Self> {
        match &self.0["additionalProperties"] {
            schema @ Value::Object(_) => Some(Self(schema)),
            open if *open == true => Some(Self::ANY),
            _ => (self.0.is_null() || self.is(PRESERVE_UNKNOWN)).then_some(Self::ANY),
        }
    }

    /// The fields that an object must bring itself, since no default supplies them.
    fn demanded(self) -> impl Iterator<Item = &'a str> {
        let required = self.list("required").iter().filter_map(Value::as_str);
        required.filter(move |name| self.0["properties"][name]["default"].is_null())
    }

    /// The types that it allows; empty for any.
    fn types(self) -> Vec<&'a str> {
        match self.0["type"].as_str() {
            _ if self.is("x-kubernetes-int-or-string") => vec!["integer", "string"],
            Some("number") => vec!["integer", "number"],
            other => Vec::from_iter(other),
        }
    }
}

const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
