//! Checks a value against a CRD's schema, as the API server does, with friendlier words.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Map, Value};
use stanchion_model::{abridge, expression::Expression, values};

use super::did_you_mean;

/// Something that the schema refuses.
pub struct Flaw {
    pub pointer: String,
    message: String,
    /// What a scalar was read as, where its writer meant text.
    misread_as: Option<&'static str>,
    secret: bool,
}

impl Flaw {
    pub fn new(pointer: &str, message: String) -> Self {
        Self { pointer: pointer.to_owned(), message, misread_as: None, secret: false }
    }

    pub fn keep_secret(&mut self) {
        self.secret = true;
    }

    /// `written` is the value as the file has it, which YAML may have read as something else.
    pub fn explain(&self, written: Option<&str>) -> String {
        let steps = self.pointer.split('/').skip(1).map(|step| match step.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
        });
        let path = steps.collect::<String>().trim_start_matches('.').to_owned();
        let written = written.filter(|_| !self.secret);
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

/// Keeps the patterns and rules that it has compiled.
#[derive(Default)]
pub struct Checker {
    patterns: BTreeMap<String, Option<Regex>>,
    rules: BTreeMap<String, Option<Expression>>,
    flaws: Vec<Flaw>,
}

impl Checker {
    /// Also drops the nulls that the API server would.
    pub fn check(&mut self, schema: &Value, value: &mut Value) -> Vec<Flaw> {
        self.value(schema, value, "");
        std::mem::take(&mut self.flaws)
    }

    fn refuse(&mut self, pointer: &str, message: String) {
        self.flaws.push(Flaw::new(pointer, message));
    }

    fn value(&mut self, schema: &Value, value: &mut Value, at: &str) {
        let sound = self.flaws.len();
        match (schema["type"].as_str(), &mut *value) {
            (_, Value::Null) if schema["nullable"] == true => return,
            (Some("object"), Value::Object(map)) => self.map(schema, map, at),
            (Some("array"), Value::Array(items)) => self.list(schema, items, at),
            (Some("string"), Value::String(text)) => self.text(schema, text, at),
            (Some("integer"), Value::Number(number)) if !number.is_f64() => {
                let bound = |key: &str| schema[key].as_f64().zip(number.as_f64());
                if let Some((least, _)) = bound("minimum").filter(|(least, it)| it < least) {
                    self.refuse(at, format!("it must be at least {least}"));
                }
                if let Some((most, _)) = bound("maximum").filter(|(most, it)| it > most) {
                    self.refuse(at, format!("it must be at most {most}"));
                }
            }
            (Some("boolean"), Value::Bool(_)) | (Some("number"), Value::Number(_)) | (None, _) => {}
            (Some("string"), scalar @ (Value::Number(_) | Value::Bool(_))) => {
                let what = if scalar.is_number() { "a number" } else { "true or false" };
                self.flaws.push(Flaw { misread_as: Some(what), ..Flaw::new(at, String::new()) });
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
                self.refuse(at, format!("it must be {advice}"));
            }
        }
        if self.flaws.len() == sound {
            self.rules(schema, value, at);
        }
    }

    fn map(&mut self, schema: &Value, map: &mut Map<String, Value>, at: &str) {
        if schema["x-kubernetes-preserve-unknown-fields"] == true && schema["properties"].is_null()
        {
            return;
        }
        let known = || schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let of = |key: &str| schema["properties"].get(key).or(schema.get("additionalProperties"));
        map.retain(|key, value| {
            !value.is_null() || of(key).is_none_or(|field| field["nullable"] == true)
        });
        let mut meant = BTreeSet::new();
        for (key, value) in map.iter_mut() {
            let Some(field) = of(key) else {
                let guess = did_you_mean(key, known().map(String::as_str));
                meant.extend(guess.clone());
                let advice = guess.unwrap_or_else(|| {
                    format!("the fields here are {}", Vec::from_iter(known().cloned()).join(", "))
                });
                self.refuse(&values::child(at, key), format!("there is no such field; {advice}"));
                continue;
            };
            self.value(field, value, &values::child(at, key));
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !map.contains_key(key) && !meant.contains(&format!("did you mean {key}?")) {
                self.refuse(at, format!("{key} is missing; add it"));
            }
        }
        if !is_within(schema, "Properties", map.len()) {
            let required = |key: &&String| {
                schema["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()))
            };
            let choices = Vec::from_iter(known().filter(|key| !required(key)).cloned());
            self.refuse(at, format!("give exactly one of {}", choices.join(", ")));
        }
    }

    fn list(&mut self, schema: &Value, items: &mut [Value], at: &str) {
        if !is_within(schema, "Items", items.len()) {
            self.refuse(at, format!("it must have {} items", bounds(schema, "Items")));
        }
        let keys = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten();
        let keys: Vec<&str> = keys.filter_map(Value::as_str).collect();
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter_mut().enumerate() {
            let at = format!("{at}/{index}");
            self.value(&schema["items"], item, &at);
            let name = |key: &&str| Some(format!("{key} {}", item.get(key)?.as_str()?));
            let identity = keys.iter().map(name).collect::<Option<Vec<_>>>().unwrap_or_default();
            if !identity.is_empty() && !seen.insert(identity.clone()) {
                let message = format!("an earlier item has the {} too", identity.join(" and "));
                self.refuse(&at, message + "; remove or rename one");
            }
        }
    }

    fn text(&mut self, schema: &Value, text: &str, at: &str) {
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
            return self.refuse(at, format!("{shown} is not allowed; {advice}"));
        }
        if !is_within(schema, "Length", text.chars().count()) {
            return self
                .refuse(at, format!("it must have {} characters", bounds(schema, "Length")));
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
            self.refuse(at, format!("{shown} is not {wanted}"));
        }
    }

    /// Rules on a change need the old object, which only the API server has.
    fn rules(&mut self, schema: &Value, value: &Value, at: &str) {
        for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            let Some(cel) = rule["rule"].as_str().filter(|cel| !cel.contains("oldSelf")) else {
                continue;
            };
            let mut present = value.clone();
            drop_nulls(&mut present);
            let parsed =
                self.rules.entry(cel.into()).or_insert_with(|| Expression::parse(cel).ok());
            if parsed.as_ref().is_some_and(|rule| matches!(rule.holds(&present), Ok(false))) {
                self.refuse(at, rule["message"].as_str().unwrap_or(cel).to_owned());
            }
        }
    }
}

/// To the API server's CEL, a null field is an absent one.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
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
