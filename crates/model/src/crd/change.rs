//! Whether a change of schema could harm any object, and so whether objects must be listed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    harm::{HarmCheck, PatternCache},
    schema::{LIST_KEYS, LIST_TYPE, SchemaNode, root_schema},
};
use crate::Object;

/// A change from one schema of a CRD to another that could invalidate objects or drop their data.
///
/// The check covers required and pruned fields, types, enums, bounds, lengths, patterns and the uniqueness
/// of list items. Not covered are `format`, `multipleOf`, CEL rules, `allOf`, `anyOf`, `oneOf` and `not`.
#[derive(Clone, Debug)]
pub struct SchemaChange {
    old: Value,
    new: Value,
    patterns: PatternCache,
}

impl SchemaChange {
    /// `None` if either CRD lacks `version`, or if no object could be harmed.
    pub fn between(old: &Object, new: &Object, version: &str) -> Option<Self> {
        Self::across(old, version, new, version)
    }

    /// Like [`Self::between`], for objects that change their version with no conversion webhook.
    pub fn across(old: &Object, from: &str, new: &Object, to: &str) -> Option<Self> {
        let (old, new) = (root_schema(old, from)?, root_schema(new, to)?);
        tightens(SchemaNode(&old), SchemaNode(&new)).then(|| Self {
            old,
            new,
            patterns: PatternCache::default(),
        })
    }

    /// What the new schema would refuse or drop of `live`, where the old one did not. The phrases
    /// name fields and never their values.
    pub fn harm(&self, live: &Value) -> Vec<String> {
        HarmCheck::run(&self.patterns, SchemaNode(&self.old), SchemaNode(&self.new), live)
    }

    /// What the new schema would drop of the fields that `live`'s `managedFields` say were written
    /// at `api_version`. That is all that can be known of a version that is no longer served.
    pub fn harm_to_fields_written_at(&self, api_version: &str, live: &Object) -> Vec<String> {
        let mut found = BTreeSet::new();
        for entry in live.list("/metadata/managedFields") {
            if entry["apiVersion"] == api_version {
                pruned(
                    SchemaNode(&self.old),
                    SchemaNode(&self.new),
                    &entry["fieldsV1"],
                    "",
                    &mut found,
                );
            }
        }
        Vec::from_iter(found)
    }
}

/// Adds the paths in a `fieldsV1` tree that `old` keeps and `new` prunes.
fn pruned(
    old: SchemaNode,
    new: SchemaNode,
    fields: &Value,
    path: &str,
    found: &mut BTreeSet<String>,
) {
    for (key, inner) in fields.as_object().into_iter().flatten() {
        if key.starts_with("k:") {
            pruned(old.items(), new.items(), inner, &format!("{path}[]"), found);
        }
        let Some(name) = key.strip_prefix("f:") else { continue };
        let path = format!("{path}.{name}");
        match (old.field(name), new.field(name)) {
            (Some(old), Some(new)) => pruned(old, new, inner, &path, found),
            (Some(_), None) => found.extend([format!("{} would be dropped", &path[1..])]),
            (None, _) => {}
        }
    }
}

fn tightens(old: SchemaNode, new: SchemaNode) -> bool {
    if new.0.is_null() || old.0 == new.0 {
        return false;
    }
    let field = |old: Option<SchemaNode>, new: Option<SchemaNode>| {
        old.is_some_and(|old| new.is_none_or(|new| tightens(old, new)))
    };
    let may_be = |kind| old.types().is_empty() || old.types().contains(&kind);
    let mut names = old.declared().chain(new.declared());
    tightens_here(old, new)
        || may_be("array") && tightens(old.items(), new.items())
        || may_be("object")
            && (field(old.undeclared(), new.undeclared())
                || names.any(|name| field(old.field(name), new.field(name))))
}

fn tightens_here(old: SchemaNode, new: SchemaNode) -> bool {
    let differs = |keyword: &str| !new.0[keyword].is_null() && new.0[keyword] != old.0[keyword];
    let bound = |keyword: &str, sign: f64| {
        let limit = |schema: SchemaNode| schema.0[keyword].as_f64().map(|limit| sign * limit);
        limit(new).is_some_and(|new| limit(old).is_none_or(|old| new > old))
    };
    narrows(&old.types(), &new.types())
        || narrows(old.list("enum"), new.list("enum"))
        || new
            .required_without_default()
            .any(|name| old.required_without_default().all(|before| before != name))
        || old.is("nullable") && !new.is("nullable")
        || ["minimum", "minLength", "minItems", "minProperties"].iter().any(|k| bound(k, 1.0))
        || ["maximum", "maxLength", "maxItems", "maxProperties"].iter().any(|k| bound(k, -1.0))
        || ["exclusiveMinimum", "exclusiveMaximum", "pattern", LIST_KEYS].into_iter().any(differs)
        || differs(LIST_TYPE) && new.0[LIST_TYPE] != "atomic"
}

/// Whether something that was allowed no longer is. An empty list allows all.
fn narrows<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    !new.is_empty() && (old.is_empty() || old.iter().any(|each| !new.contains(each)))
}
