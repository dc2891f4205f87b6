//! Keeps secrets out of messages, which Helm and the API server fill with their input.

mod decode;
mod matcher;
mod pieces;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, fmt, sync::OnceLock};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::{
    matcher::SecretMatcher,
    pieces::{SHORTEST_SECRET, TextKind},
};
use crate::{Object, ObjectId, abridge};

/// A search takes about a hundred times a message's size in memory, and no report shows this much.
const LONGEST_MESSAGE: usize = 64 << 10;
/// Hidden on each side of a cut, which may leave too little of a secret to be recognised.
const BESIDE_A_CUT: usize = 2 << 10;

/// A set of secret strings, and the means to blank them out however a tool escapes or cuts them.
///
/// Only the secrets are stored and compared, as a list of strings.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redactor {
    secrets: BTreeSet<String>,
    /// Values that came from no Secret. Their pieces are hidden only where they look like a key.
    #[serde(skip)]
    plain: BTreeSet<String>,
    /// Names that a message needs, one a line.
    #[serde(skip)]
    names: String,
    /// Made on first use, and dropped when a value is added.
    #[serde(skip)]
    matcher: OnceLock<Box<SecretMatcher>>,
}

impl Redactor {
    pub fn add(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST_SECRET {
            self.secrets.insert(secret.to_owned());
            self.matcher.take();
        }
    }

    /// Keeps a name readable though a secret holds it, as a database's URL holds a Service's.
    pub fn spare(&mut self, name: &str) {
        self.names.extend([name, "\n"]);
    }

    pub fn spare_id(&mut self, id: &ObjectId) {
        self.spare(&id.kind.kind);
        self.spare(&id.name);
        self.spare(id.namespace.as_deref().unwrap_or_default());
    }

    /// Keeps the keys of a tree readable: a message says by them which value is wrong.
    pub fn spare_keys(&mut self, tree: &Value) {
        for (key, value) in tree.as_object().into_iter().flatten() {
            self.spare(key);
            self.spare_keys(value);
        }
        for item in tree.as_array().into_iter().flatten() {
            self.spare_keys(item);
        }
    }

    /// Adds every string and number in a tree.
    pub fn add_values(&mut self, tree: &Value) {
        match tree {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => {
                for item in items {
                    self.add_values(item);
                }
            }
            Value::Object(map) => {
                for item in map.values() {
                    self.add_values(item);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Keeps an object's name readable, and adds its contents if it is a Secret.
    pub fn add_object(&mut self, object: &Object) {
        self.spare_id(&object.id());
        if !object.id().kind.is_secret() {
            return;
        }
        self.add_values(&object["stringData"]);
        self.add_values(&object["data"]);
        for encoded in
            object["data"].as_object().into_iter().flatten().filter_map(|(_, v)| v.as_str())
        {
            if let Ok(bytes) = BASE64_STANDARD.decode(encoded) {
                self.add(&String::from_utf8_lossy(&bytes));
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.secrets.extend(other.secrets.iter().cloned());
        self.plain.extend(other.plain.iter().cloned());
        self.names.push_str(&other.names);
        self.matcher.take();
    }

    /// Adds those of another's strings that `keep` picks, as values that came from no Secret.
    pub fn extend_plain(&mut self, other: Self, keep: impl Fn(&str) -> bool) {
        self.plain.extend(other.secrets.into_iter().filter(|value| keep(value)));
        self.matcher.take();
    }

    pub fn redact(&self, message: &str) -> String {
        self.redact_text(message, TextKind::Message)
    }

    fn redact_text(&self, text: &str, kind: TextKind) -> String {
        if self.secrets.is_empty() && self.plain.is_empty() {
            return text.to_owned();
        }
        let matcher =
            self.matcher.get_or_init(|| Box::new(SecretMatcher::new(&self.secrets, &self.plain)));
        let is_cut = kind == TextKind::Message && text.len() > LONGEST_MESSAGE;
        let text = abridge(text, if is_cut { LONGEST_MESSAGE } else { usize::MAX });
        let mut hidden = vec![false; text.len()];
        if is_cut {
            hidden[text.len() / 2 - BESIDE_A_CUT..][..2 * BESIDE_A_CUT].fill(true);
        }
        for part in matcher.find(&text, kind, &self.names) {
            hidden[part].fill(true);
        }

        let (mut shown, mut was_hidden) = (String::new(), false);
        for (at, character) in text.char_indices() {
            let is_hidden = hidden[at..at + character.len_utf8()].contains(&true);
            if !is_hidden {
                shown.push(character);
            } else if !was_hidden {
                shown.push_str("***");
            }
            was_hidden = is_hidden;
        }
        shown
    }

    /// Blanks secrets out of every string and number in a tree.
    pub fn redact_value(&self, tree: &mut Value) {
        match tree {
            Value::String(text) => *text = self.redact_text(text, TextKind::Field),
            Value::Number(number) if self.secrets.contains(&number.to_string()) => {
                *tree = "***".into()
            }
            Value::Array(items) => {
                for item in items {
                    self.redact_value(item);
                }
            }
            Value::Object(map) => {
                for item in map.values_mut() {
                    self.redact_value(item);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

impl PartialEq for Redactor {
    fn eq(&self, other: &Self) -> bool {
        self.secrets == other.secrets
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Redactor({} secrets)", self.secrets.len())
    }
}
