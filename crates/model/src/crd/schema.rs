//! Navigates a CRD's structural schema as the API server does when it prunes.

use serde_json::Value;

use crate::Object;

/// The schema of a version, with the fields that the API server adds to every resource.
pub fn root_schema(crd: &Object, version: &str) -> Option<Value> {
    let mut schema = super::schema(crd, version)?.as_object()?.clone();
    schema.insert(EMBEDDED.into(), true.into());
    Some(schema.into())
}

/// One node of a structural schema. Null stands for none, which allows and keeps anything.
#[derive(Clone, Copy)]
pub struct SchemaNode<'a>(pub &'a Value);

impl<'a> SchemaNode<'a> {
    pub const ANY: Self = Self(&Value::Null);

    pub fn list(self, keyword: &str) -> &'a [Value] {
        self.0[keyword].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is(self, keyword: &str) -> bool {
        self.0[keyword] == true
    }

    pub fn items(self) -> Self {
        Self(&self.0["items"])
    }

    pub fn declared(self) -> impl Iterator<Item = &'a str> {
        self.0["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// The schema of a field; `None` if the API server prunes it.
    pub fn field(self, name: &str) -> Option<Self> {
        // Those of a resource are the API server's own, whatever the schema says.
        if self.is(EMBEDDED) && ["apiVersion", "kind", "metadata"].contains(&name) {
            return Some(Self::ANY);
        }
        self.0["properties"].get(name).map(Self).or_else(|| self.undeclared())
    }

    /// The schema of the fields that `properties` does not name.
    pub fn undeclared(self) -> Option<Self> {
        match &self.0["additionalProperties"] {
            schema @ Value::Object(_) => Some(Self(schema)),
            open if *open == true => Some(Self::ANY),
            _ => (self.0.is_null() || self.is(PRESERVE_UNKNOWN)).then_some(Self::ANY),
        }
    }

    /// The fields that an object must bring itself, since no default supplies them.
    pub fn required_without_default(self) -> impl Iterator<Item = &'a str> {
        let required = self.list("required").iter().filter_map(Value::as_str);
        required.filter(move |name| self.0["properties"][name]["default"].is_null())
    }

    /// The allowed types; empty for any.
    pub fn types(self) -> Vec<&'a str> {
        match self.0["type"].as_str() {
            _ if self.is("x-kubernetes-int-or-string") => vec!["integer", "string"],
            Some("number") => vec!["integer", "number"],
            other => Vec::from_iter(other),
        }
    }
}

pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
