//! What a conversion webhook loses of one object.

use serde_json::Value;

use super::{
    harm::is_data,
    schema::{SchemaNode, root_schema},
};
use crate::{Duration, Object};

/// Judges the conversion of objects from one version of a CRD. Its phrases name fields and never
/// their values.
pub struct Conversion {
    schema: Value,
}

/// A scalar or an empty collection that one object has, and another lacks at that path.
struct UnmatchedLeaf<'a> {
    path: String,
    value: &'a Value,
    is_data: bool,
    /// The other object has something else there.
    is_replaced: bool,
}

impl Conversion {
    pub fn from_version(crd: &Object, version: &str) -> Self {
        Self { schema: root_schema(crd, version).unwrap_or_default() }
    }

    /// What is missing from `returned`, which is `original` converted and converted back.
    pub fn lost_in_round_trip(&self, original: &Object, returned: &Object) -> Vec<String> {
        let lost = unmatched(SchemaNode(&self.schema), original, returned).into_iter();
        lost.filter(|leaf| leaf.is_data).map(|leaf| leaf.phrase()).collect()
    }

    /// What `converted` cannot hold, for when it cannot be converted back: the values that it has
    /// under no name. If it has anything new, that may be any of them in another form.
    pub fn lost_one_way(&self, original: &Object, converted: &Object) -> Vec<String> {
        let mut lost = unmatched(SchemaNode(&self.schema), original, converted);
        for gained in unmatched(SchemaNode::ANY, converted, original) {
            if let Some(moved) = lost.iter().position(|leaf| leaf.value == gained.value) {
                lost.remove(moved);
            } else if !is_zero(gained.value) {
                return Vec::new();
            }
        }
        // Webhooks keep in an annotation what the other version has no field for.
        if original["metadata"]["annotations"] != converted["metadata"]["annotations"] {
            return Vec::new();
        }
        // The other version may say the same by leaving the field out.
        lost.retain(|leaf| leaf.is_data && !is_zero(leaf.value));
        lost.iter().map(UnmatchedLeaf::phrase).collect()
    }
}

impl UnmatchedLeaf<'_> {
    fn phrase(&self) -> String {
        let outcome = if self.is_replaced { "changed" } else { "dropped" };
        format!("{} would be {outcome}", self.path)
    }
}

fn unmatched<'a>(schema: SchemaNode, object: &'a Object, other: &Object) -> Vec<UnmatchedLeaf<'a>> {
    let mut found = Vec::new();
    for (name, value) in object.json().as_object().into_iter().flatten() {
        if !["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            let schema = schema.field(name).unwrap_or(SchemaNode::ANY);
            walk(schema, value, &other.json()[name], name, &mut found);
        }
    }
    found
}

fn walk<'a>(
    schema: SchemaNode,
    value: &'a Value,
    other: &Value,
    path: &str,
    found: &mut Vec<UnmatchedLeaf<'a>>,
) {
    match value {
        _ if is_same(value, other) => {}
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                let schema = schema.field(name).unwrap_or(SchemaNode::ANY);
                walk(schema, value, &other[name], &format!("{path}.{name}"), found);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let others = other.as_array().map_or(&[][..], Vec::as_slice);
            for (index, item) in items.iter().enumerate() {
                // A list that is a map in the other version comes back in another order.
                if other[index] != *item && !others.contains(item) {
                    walk(schema.items(), item, &other[index], &format!("{path}[{index}]"), found);
                }
            }
        }
        _ => found.push(UnmatchedLeaf {
            path: path.to_owned(),
            value,
            is_data: is_data(schema, value) && value != "",
            is_replaced: !other.is_null(),
        }),
    }
}

/// Go writes `1.0` as `1`, and `10m` as `10m0s`.
fn is_same(one: &Value, other: &Value) -> bool {
    let duration = |value: &Value| value.as_str()?.parse::<Duration>().ok();
    one == other
        || (one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64()
        || duration(one).is_some_and(|one| duration(other) == Some(one))
}

/// What Go writes for a field that is not set.
fn is_zero(value: &Value) -> bool {
    value.is_null() || *value == false || *value == 0 || value == ""
}
