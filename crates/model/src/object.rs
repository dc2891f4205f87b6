//! Kubernetes objects of any kind: open for reading and editing, or packed for keeping.

use std::{fmt, ops::Index, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::ObjectId;

/// A JSON object with an `apiVersion`, a `kind` and a `metadata.name`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Object(Value);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidObject {
    #[error("it is not a Kubernetes object, which is a map with apiVersion, kind and metadata")]
    NotAMap,
    #[error("its `{0}` is missing or is not a string")]
    Missing(&'static str),
    #[error("its `metadata.{0}` is not a map")]
    Metadata(&'static str),
    #[error("its `metadata.namespace` is not a string; put it in quotes")]
    Namespace,
}

impl TryFrom<Value> for Object {
    type Error = InvalidObject;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if !value.is_object() {
            return Err(InvalidObject::NotAMap);
        }
        let metadata = &value["metadata"];
        for (name, field) in [
            ("apiVersion", &value["apiVersion"]),
            ("kind", &value["kind"]),
            ("metadata.name", &metadata["name"]),
        ] {
            field.as_str().filter(|text| !text.is_empty()).ok_or(InvalidObject::Missing(name))?;
        }
        for map in ["labels", "annotations"] {
            if !matches!(metadata[map], Value::Null | Value::Object(_)) {
                return Err(InvalidObject::Metadata(map));
            }
        }
        if !matches!(metadata["namespace"], Value::Null | Value::String(_)) {
            return Err(InvalidObject::Namespace);
        }
        Ok(Self(value))
    }
}

impl Object {
    /// `metadata` is a map with a name.
    pub fn new(api_version: &str, kind: &str, metadata: Value) -> Self {
        Self(serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    }

    /// With one more top-level field.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.0[field] = value;
        self
    }

    pub fn api_version(&self) -> &str {
        self.text("/apiVersion").unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace").filter(|name| !name.is_empty())
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.api_version(), self.kind(), self.namespace(), self.name())
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid").unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion").unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        self.text("/metadata/deletionTimestamp").is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// The string at a JSON pointer.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str()
    }

    /// The list at a JSON pointer; empty where there is none.
    pub fn list(&self, pointer: &str) -> &[Value] {
        self.0.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn set_namespace(&mut self, namespace: Option<&str>) {
        if let Some(metadata) = self.0["metadata"].as_object_mut() {
            match namespace {
                Some(name) => metadata.insert("namespace".into(), name.into()),
                None => metadata.remove("namespace"),
            };
        }
    }

    pub fn set_label(&mut self, key: &str, value: &str) {
        self.0["metadata"]["labels"][key] = value.into();
    }

    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.0["metadata"]["annotations"][key] = value.into();
    }

    /// Takes out what is at a JSON pointer.
    pub fn remove(&mut self, pointer: &str) -> Option<Value> {
        crate::values::remove(&mut self.0, pointer)
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    /// For edits that leave `apiVersion`, `kind` and the shape of `metadata` as they are.
    pub fn json_mut(&mut self) -> &mut Value {
        &mut self.0
    }

    pub fn into_json(self) -> Value {
        self.0
    }
}

impl Index<&str> for Object {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.0[key]
    }
}

/// Shows the identity alone, since the object may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.id(), f)
    }
}

/// An [`Object`] packed as JSON text, which takes a fraction of the memory and is cheap to clone.
#[derive(Clone)]
pub struct Manifest(Arc<PackedManifest>);

struct PackedManifest {
    id: ObjectId,
    api_version: String,
    json: Box<RawValue>,
}

impl Manifest {
    pub fn id(&self) -> &ObjectId {
        &self.0.id
    }

    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    pub fn as_json(&self) -> &str {
        self.0.json.get()
    }

    pub fn unpack(&self) -> Object {
        Object(serde_json::from_str(self.as_json()).expect("a manifest holds what was an object"))
    }
}

impl From<&Object> for Manifest {
    fn from(object: &Object) -> Self {
        let json =
            serde_json::value::to_raw_value(&object.0).expect("a JSON value has a JSON form");
        Self(Arc::new(PackedManifest {
            id: object.id(),
            api_version: object.api_version().into(),
            json,
        }))
    }
}

impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl Serialize for Manifest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Object::deserialize(input).map(|object| Self::from(&object))
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.id(), f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_missing_from_an_object_is_named() {
        let refusal = |value| Object::try_from(value).unwrap_err();
        assert_eq!(refusal(json!("text")), InvalidObject::NotAMap);
        assert_eq!(refusal(json!({"apiVersion": "v1"})), InvalidObject::Missing("kind"));
        let labels =
            json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "labels": []}});
        assert_eq!(refusal(labels), InvalidObject::Metadata("labels"));
    }

    #[test]
    fn a_manifest_survives_storage_and_never_prints_its_contents() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "hush"}});
        let manifest = Manifest::from(&Object::try_from(secret).unwrap());
        let stored: Manifest =
            serde_json::from_str(&serde_json::to_string(&manifest).unwrap()).unwrap();
        assert_eq!(stored, manifest);
        assert_eq!(format!("{stored:?} {:?}", stored.unpack()), "Secret a Secret a");
    }
}
