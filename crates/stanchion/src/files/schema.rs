//! Checks a value against a CRD's schema, as the API server does, with friendlier words.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Map, Number, Value};
use stanchion_model::{abridge, expression::Expression, values};

use super::problem::{closest_match, did_you_mean};

/// A value that the schema does not allow.
pub struct SchemaViolation {
    pub pointer: String,
    message: String,
    /// What YAML read a scalar as, where the schema wants a string.
    misread_as: Option<&'static str>,
    /// The value is in a Secret, so the message must not quote it.
    hides_value: bool,
}

impl SchemaViolation {
    pub fn new(pointer: &str, message: String) -> Self {
        Self { pointer: pointer.to_owned(), message, misread_as: None, hides_value: false }
    }

    pub fn hide_value(&mut self) {
        self.hides_value = true;
    }

    /// `written` is the value as the file has it, which YAML may have read as something else.
    pub fn explain(&self, written: Option<&str>) -> String {
        let steps = self.pointer.split('/').skip(1).map(|step| match step.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
        });
        let path = steps.collect::<String>().trim_start_matches('.').to_owned();
        let written = if self.hides_value { None } else { written };
        let message = match (self.misread_as, written) {
            (None, _) => self.message.clone(),
            (Some(what), None) => format!("YAML reads it as {what}, not text; put it in quotes"),
            (Some(what), Some(text)) if is_version(&self.pointer) => {
                let zeros = ".0".repeat(2_usize.saturating_sub(text.matches('.').count()));
                format!(
                    "YAML reads {text} as {what}; write the exact version, such as {text}{zeros}"
                )
            }
            (Some(what), Some(text)) => {
                format!("YAML reads {text} as {what}, not text; write \"{text}\"")
            }
        };
        if path.is_empty() { message } else { format!("{path}: {message}") }
    }
}

fn is_version(pointer: &str) -> bool {
    (pointer.ends_with("/version") && !pointer.ends_with("/target/version"))
        || pointer.ends_with("/adoptedVersion")
}

/// Caches the patterns and CEL rules that it has compiled.
#[derive(Default)]
pub struct SchemaChecker {
    patterns: BTreeMap<String, Option<Regex>>,
    rules: BTreeMap<String, Option<Expression>>,
    violations: Vec<SchemaViolation>,
}

impl SchemaChecker {
    /// Also removes from `value` the nulls that the API server would prune.
    pub fn check(&mut self, schema: &Value, value: &mut Value) -> Vec<SchemaViolation> {
        self.check_value(schema, value, "");
        std::mem::take(&mut self.violations)
    }

    fn reject(&mut self, pointer: &str, message: String) {
        self.violations.push(SchemaViolation::new(pointer, message));
    }

    fn check_value(&mut self, schema: &Value, value: &mut Value, at: &str) {
        let violations_before = self.violations.len();
        match (schema["type"].as_str(), &mut *value) {
            (_, Value::Null) if schema["nullable"] == true => return,
            (Some("object"), Value::Object(map)) => self.check_map(schema, map, at),
            (Some("array"), Value::Array(items)) => self.check_list(schema, items, at),
            (Some("string"), Value::String(text)) => self.check_string(schema, text, at),
            (Some("integer"), Value::Number(number)) if !number.is_f64() => {
                self.check_integer(schema, number, at);
            }
            (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) | (None, _) => {}
            (Some("string"), scalar @ (Value::Number(_) | Value::Bool(_))) => {
                let what = if scalar.is_number() { "a number" } else { "true or false" };
                self.violations.push(SchemaViolation {
                    misread_as: Some(what),
                    ..SchemaViolation::new(at, String::new())
                });
            }
            (Some(wanted), found) => {
                let advice = match (wanted, found) {
                    ("array", _) => "a list; put `- ` before each item",
                    ("object", _) => "a map of `key: value` lines; check the indentation",
                    ("string", Value::Object(_)) => "text; put it in quotes, or after `|`",
                    ("string", _) => "text",
                    ("boolean", _) => "true or false, without quotes",
                    _ => "a whole number, without quotes",
                };
                self.reject(at, format!("it must be {advice}"));
            }
        }
        if self.violations.len() == violations_before {
            self.check_cel_rules(schema, value, at);
        }
    }

    fn check_integer(&mut self, schema: &Value, number: &Number, at: &str) {
        let Some(number) = number.as_f64() else { return };
        if let Some(least) = schema["minimum"].as_f64()
            && number < least
        {
            self.reject(at, format!("it must be at least {least}"));
        }
        if let Some(most) = schema["maximum"].as_f64()
            && number > most
        {
            self.reject(at, format!("it must be at most {most}"));
        }
    }

    fn check_map(&mut self, schema: &Value, map: &mut Map<String, Value>, at: &str) {
        if schema["x-kubernetes-preserve-unknown-fields"] == true && schema["properties"].is_null()
        {
            return;
        }
        let known = || schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let schema_of =
            |key: &str| schema["properties"].get(key).or(schema.get("additionalProperties"));
        map.retain(|key, value| {
            !value.is_null() || schema_of(key).is_none_or(|field| field["nullable"] == true)
        });
        // A required field that was only misspelt is not reported a second time, as missing.
        let mut misspelt = BTreeSet::new();
        for (key, value) in map.iter_mut() {
            let Some(field) = schema_of(key) else {
                misspelt.extend(closest_match(key, known().map(String::as_str)));
                let advice = did_you_mean(key, known().map(String::as_str)).unwrap_or_else(|| {
                    format!("the fields here are {}", Vec::from_iter(known().cloned()).join(", "))
                });
                self.reject(&values::child(at, key), format!("there is no such field; {advice}"));
                continue;
            };
            self.check_value(field, value, &values::child(at, key));
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !map.contains_key(key) && !misspelt.contains(key) {
                self.reject(at, format!("{key} is missing; add it"));
            }
        }
        if !is_within(schema, "Properties", map.len()) {
            let required = |key: &&String| {
                schema["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()))
            };
            let choices = Vec::from_iter(known().filter(|key| !required(key)).cloned());
            self.reject(at, format!("give exactly one of {}", choices.join(", ")));
        }
    }

    fn check_list(&mut self, schema: &Value, items: &mut [Value], at: &str) {
        if !is_within(schema, "Items", items.len()) {
            self.reject(at, format!("it must have {} items", bounds(schema, "Items")));
        }
        let keys = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten();
        let keys: Vec<&str> = keys.filter_map(Value::as_str).collect();
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter_mut().enumerate() {
            let at = format!("{at}/{index}");
            self.check_value(&schema["items"], item, &at);
            let name = |key: &&str| Some(format!("{key} {}", item.get(key)?.as_str()?));
            let identity = keys.iter().map(name).collect::<Option<Vec<_>>>().unwrap_or_default();
            if !identity.is_empty() && !seen.insert(identity.clone()) {
                let message = format!("an earlier item has the {} too", identity.join(" and "));
                self.reject(&at, message + "; remove or rename one");
            }
        }
    }

    fn check_string(&mut self, schema: &Value, text: &str, at: &str) {
        // A URL may hold a password.
        let shown = if text.contains(['@', '?']) {
            "it".to_owned()
        } else {
            format!("{:?}", abridge(text, 80))
        };
        if let Some(all) = schema["enum"].as_array().filter(|all| !all.contains(&text.into())) {
            let all: Vec<&str> = all.iter().filter_map(Value::as_str).collect();
            let advice = did_you_mean(text, all.iter().copied())
                .unwrap_or_else(|| format!("write one of {}", all.join(", ")));
            return self.reject(at, format!("{shown} is not allowed; {advice}"));
        }
        if !is_within(schema, "Length", text.chars().count()) {
            return self
                .reject(at, format!("it must have {} characters", bounds(schema, "Length")));
        }
        let Some(pattern) = schema["pattern"].as_str() else { return };
        let regex = self.patterns.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).ok());
        if regex.as_ref().is_some_and(|regex| !regex.is_match(text)) {
            let wanted = match at.rsplit('/').next().unwrap_or_default() {
                _ if is_version(at) => {
                    "an exact version; write all three parts, as in 1.2.3".into()
                }
                "digest" => "a digest; write sha256: and 64 hex digits, or run `lock`".into(),
                "timeout" | "duration" | "soak" => {
                    "a duration; write one such as 90s or 10m".into()
                }
                "name" | "namespace" => "a name; use lower-case letters, digits and -".into(),
                _ => format!("of the form {pattern}"),
            };
            self.reject(at, format!("{shown} is not {wanted}"));
        }
    }

    /// Skips transition rules: they need the old object, which only the API server has.
    fn check_cel_rules(&mut self, schema: &Value, value: &Value, at: &str) {
        for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            let Some(cel) = rule["rule"].as_str().filter(|cel| !cel.contains("oldSelf")) else {
                continue;
            };
            let mut present = value.clone();
            drop_nulls(&mut present);
            let parsed =
                self.rules.entry(cel.into()).or_insert_with(|| Expression::parse(cel).ok());
            if parsed.as_ref().is_some_and(|rule| matches!(rule.holds(&present), Ok(false))) {
                self.reject(at, rule["message"].as_str().unwrap_or(cel).to_owned());
            }
        }
    }
}

/// To the API server's CEL, a null field is an absent one.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            for field in map.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

fn limits(schema: &Value, of: &str) -> [Option<u64>; 2] {
    ["min", "max"].map(|end| schema[format!("{end}{of}")].as_u64())
}

fn is_within(schema: &Value, of: &str, count: usize) -> bool {
    let [least, most] = limits(schema, of);
    (least.unwrap_or(0)..=most.unwrap_or(u64::MAX)).contains(&(count as u64))
}

fn bounds(schema: &Value, of: &str) -> String {
    match limits(schema, of) {
        [least, Some(most)] => format!("{} to {most}", least.unwrap_or(0)),
        [least, None] => format!("at least {}", least.unwrap_or(0)),
    }
}
