//! Overriding the fields of a JSON object.

use serde_json::Value;

pub trait With {
    /// Adds or replaces top-level fields.
    fn with(self, fields: Value) -> Value;
}

impl With for Value {
    fn with(mut self, fields: Value) -> Value {
        for (key, value) in fields.as_object().expect("an object of fields") {
            self[key] = value.clone();
        }
        self
    }
}
