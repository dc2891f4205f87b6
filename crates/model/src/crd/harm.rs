//! What a change of schema does to one object.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use regex::Regex;
use serde_json::{Map, Value};

use super::schema::{LIST_KEYS, LIST_TYPE, PRESERVE_UNKNOWN, SchemaNode};

/// Compiled on first use, and kept for the next object.
#[derive(Clone, Debug, Default)]
pub struct PatternCache(Arc<Mutex<HashMap<String, Option<Regex>>>>);

impl PatternCache {
    /// A pattern that only Go can read refuses nothing.
    fn refuses(&self, pattern: &str, text: &str) -> bool {
        let mut compiled = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let regex = compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
        regex.as_ref().is_some_and(|regex| !regex.is_match(text))
    }
}

pub struct HarmCheck<'a> {
    patterns: &'a PatternCache,
    found: Vec<String>,
}

/// A schema keyword that a value violates, and how.
type Violation = (&'static str, String);

impl<'a> HarmCheck<'a> {
    pub fn run(
        patterns: &'a PatternCache,
        old: SchemaNode,
        new: SchemaNode,
        live: &Value,
    ) -> Vec<String> {
        let mut check = Self { patterns, found: Vec::new() };
        check.value(old, new, live, "");
        check.found
    }

    fn report(&mut self, path: &str, phrase: &str) {
        let path = path.strip_prefix('.').unwrap_or("the object");
        self.found.push(format!("{path} {phrase}"));
    }

    fn value(&mut self, old: SchemaNode, new: SchemaNode, value: &Value, path: &str) {
        if new.0.is_null() {
            return;
        }
        let violations = self.violations(new, value);
        let before = if violations.is_empty() { Vec::new() } else { self.violations(old, value) };
        for (keyword, phrase) in &violations {
            if before.iter().all(|(known, _)| known != keyword) {
                self.report(path, phrase);
            }
        }
        match value {
            _ if violations.iter().any(|(keyword, _)| *keyword == "type") => {}
            Value::Object(fields) => self.fields(old, new, fields, path),
            // Such a list passes `x-kubernetes-preserve-unknown-fields` on to its items, so nothing in them is pruned.
            Value::Array(_) if new.is(PRESERVE_UNKNOWN) => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(old.items(), new.items(), item, &format!("{path}[{index}]"));
                }
            }
            _ => {}
        }
    }

    fn fields(
        &mut self,
        old: SchemaNode,
        new: SchemaNode,
        fields: &Map<String, Value>,
        path: &str,
    ) {
        // The API server drops a null that is not allowed, before it validates.
        let lacks = |schema: SchemaNode, name: &str| {
            let nullable = schema.field(name).is_some_and(|field| field.is("nullable"));
            fields.get(name).is_none_or(|value| value.is_null() && !nullable)
        };
        for name in new.required_without_default().filter(|name| lacks(new, name)) {
            if !(lacks(old, name) && old.required_without_default().any(|before| before == name)) {
                self.report(&format!("{path}.{name}"), "is now required");
            }
        }
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let path = format!("{path}.{name}");
            match (old.field(name), new.field(name)) {
                (Some(old), Some(new)) => self.value(old, new, value, &path),
                (Some(old), None) if is_data(old, value) => self.report(&path, "would be dropped"),
                _ => {}
            }
        }
    }

    /// The violations of the value itself, and not of what is inside it.
    fn violations(&self, schema: SchemaNode, value: &Value) -> Vec<Violation> {
        let types = schema.types();
        if value.is_null() && schema.is("nullable") {
            return Vec::new();
        }
        if !types.is_empty() && !types.contains(&type_of(value)) {
            return vec![("type", format!("must now be of type {}", types.join(" or ")))];
        }
        let mut found = out_of_bounds(schema, value);
        let choices = schema.list("enum");
        let is_same = |c: &Value| c == value || c.is_number() && c.as_f64() == value.as_f64();
        if !choices.is_empty() && !choices.iter().any(is_same) {
            found.push(("enum", "has a value that is no longer allowed".into()));
        }
        if let Some(pattern) = schema.0["pattern"].as_str()
            && let Some(text) = value.as_str()
            && self.patterns.refuses(pattern, text)
        {
            found.push(("pattern", "does not match the new pattern".into()));
        }
        if value.as_array().is_some_and(|items| has_duplicates(schema, items)) {
            found.push((LIST_TYPE, "may no longer have duplicates".into()));
        }
        found
    }
}

/// Whether anyone chose this value. Controllers write empty maps, and the API server defaults.
pub fn is_data(schema: SchemaNode, value: &Value) -> bool {
    let field = |(name, value): (&String, &Value)| {
        is_data(schema.field(name).unwrap_or(SchemaNode::ANY), value)
    };
    *value != schema.0["default"]
        && match value {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => fields.iter().any(field),
            _ => true,
        }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn out_of_bounds(schema: SchemaNode, value: &Value) -> Vec<Violation> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties"),
        Value::Null | Value::Bool(_) => return Vec::new(),
    };
    let bounds = [(least, "exclusiveMinimum", -1.0), (most, "exclusiveMaximum", 1.0)];
    let violation = |(keyword, exclusive, sign): (&'static str, &str, f64)| {
        let limit = schema.0[keyword].as_f64()?;
        let excess = sign * (size - limit);
        let is_beyond = excess > 0.0 || excess == 0.0 && value.is_number() && schema.is(exclusive);
        is_beyond.then(|| (keyword, format!("breaks the new {keyword} of {limit}")))
    };
    bounds.into_iter().filter_map(violation).collect()
}

fn has_duplicates(schema: SchemaNode, items: &[Value]) -> bool {
    let keys = || schema.list(LIST_KEYS).iter().filter_map(Value::as_str);
    let default = |key| &schema.items().0["properties"][key]["default"];
    let mut seen = HashSet::new();
    match schema.0[LIST_TYPE].as_str() {
        Some("set") => items.iter().any(|item| !seen.insert(vec![item])),
        Some("map") => items.iter().any(|item| {
            !seen.insert(keys().map(|key| item.get(key).unwrap_or(default(key))).collect())
        }),
        _ => false,
    }
}
