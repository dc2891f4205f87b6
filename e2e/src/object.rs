//! A handle on one object of the cluster, which need not exist yet.

use std::fmt;

use serde_json::{Value, json};

use crate::Test;
use crate::api::{self, items, text};
use crate::wait::until;

#[derive(Clone)]
pub struct Object<'t> {
    pub(crate) test: &'t Test,
    kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Test {
    /// An object in `$APP` or in no namespace. `kind` is `Kind`, or `Kind.group` for a custom one.
    pub fn object(&self, kind: &str, name: &str) -> Object<'_> {
        self.object_in("$APP", kind, name)
    }

    pub fn object_in(&self, namespace: &str, kind: &str, name: &str) -> Object<'_> {
        let [namespace, kind, name] = [namespace, kind, name].map(|word| self.expand(word));
        Object { test: self, kind, namespace, name }
    }

    /// Every object of a kind in a namespace.
    pub fn list(&self, namespace: &str, kind: &str) -> Vec<Value> {
        let path = api::collection(&self.expand(kind), &self.expand(namespace));
        let list = path.and_then(|path| api::send("GET", &path, api::JSON, None).expect("a list"));
        items(&list.unwrap_or_default()["items"]).to_vec()
    }

    /// Creates one object. For many in a row, this is much faster than [`Test::apply`].
    pub fn create(&self, namespace: &str, object: &Value) {
        // Other tests may define a kind of the same name in their own groups.
        let kind = match text(&object["apiVersion"]).split_once('/') {
            Some((group, _)) => format!("{}.{group}", text(&object["kind"])),
            None => text(&object["kind"]).into(),
        };
        let path = api::collection(&kind, &self.expand(namespace));
        let created = api::send("POST", &path.expect("a served kind"), api::JSON, Some(object));
        created.expect("a new object").expect("its namespace");
    }
}

impl Object<'_> {
    fn send(&self, method: &str, suffix: &str, media: &str, body: Option<&Value>) -> Option<Value> {
        let path =
            format!("{}/{}{suffix}", api::collection(&self.kind, &self.namespace)?, self.name);
        let body = body.map(|body| self.test.expand_json(body));
        api::send(method, &path, media, body.as_ref()).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_get(&self) -> Option<Value> {
        self.send("GET", "", api::JSON, None)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        let Some(object) = self.try_get() else { panic!("{self} does not exist") };
        object
    }

    pub fn exists(&self) -> bool {
        self.try_get().is_some()
    }

    /// Whether the object exists and has no `deletionTimestamp`.
    pub fn is_intact(&self) -> bool {
        self.try_get().is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null())
    }

    /// The value at a JSON pointer: null if that, or the object, is missing.
    pub fn field(&self, pointer: &str) -> Value {
        self.try_get().and_then(|object| object.pointer(pointer).cloned()).unwrap_or_default()
    }

    /// Tells whether an object was replaced by another of the same name.
    #[track_caller]
    pub fn uid(&self) -> Value {
        self.get()["metadata"]["uid"].take()
    }

    /// The value at a JSON pointer in each state of the object after `earlier`, a result of
    /// [`Object::get`]. Unlike polling, this misses no change, however brief.
    #[track_caller]
    pub fn history(&self, earlier: &Value, pointer: &str) -> Vec<Value> {
        let path = api::collection(&self.kind, &self.namespace).expect("a served kind");
        let (name, since) = (&self.name, text(&earlier["metadata"]["resourceVersion"]));
        let query = format!("fieldSelector=metadata.name={name}&resourceVersion={since}");
        let events =
            self.test.kubectl(&format!("get --raw {path}?watch=1&timeoutSeconds=1&{query}"));
        let value = |line| {
            let event: Value = serde_json::from_str(line).expect("a watch event");
            assert_ne!(event["type"], "ERROR", "{event}");
            event["object"].pointer(pointer).cloned().unwrap_or_default()
        };
        events.lines().map(value).collect()
    }

    /// The values that a field has had since `earlier`, its value then included, without repeats.
    #[track_caller]
    pub fn changes(&self, earlier: &Value, pointer: &str) -> Vec<Value> {
        let mut values = vec![earlier.pointer(pointer).cloned().unwrap_or_default()];
        values.extend(self.history(earlier, pointer));
        values.dedup();
        values
    }

    /// Changes the object by a merge patch, as a person with `kubectl edit` would.
    #[track_caller]
    pub fn edit(&self, patch: Value) {
        self.patch_as("kubectl-edit", patch);
    }

    /// Changes the object as the field manager `manager`: by a JSON patch if `patch` is an array,
    /// else by a merge patch.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, patch: Value) {
        self.patch(&format!("?fieldManager={manager}"), &patch);
    }

    /// Writes the status of a custom resource, for a test that plays its controller.
    #[track_caller]
    pub fn set_status(&self, status: Value) {
        self.patch("/status?fieldManager=e2e-controller", &json!({"status": status}));
    }

    /// Reports the condition `Ready` for the current generation of a custom resource.
    #[track_caller]
    pub fn report_ready(&self) {
        let generation = &self.await_exists()["metadata"]["generation"];
        let ready = json!({"type": "Ready", "status": "True"});
        self.set_status(json!({"observedGeneration": generation, "conditions": [ready]}));
    }

    #[track_caller]
    fn patch(&self, suffix: &str, patch: &Value) {
        let media = if patch.is_array() {
            "application/json-patch+json"
        } else {
            "application/merge-patch+json"
        };
        assert!(self.send("PATCH", suffix, media, Some(patch)).is_some(), "{self} does not exist");
    }

    /// Deletes the object, and does not wait.
    #[track_caller]
    pub fn delete(&self) {
        let deleted = self.send("DELETE", "?propagationPolicy=Background", api::JSON, None);
        assert!(deleted.is_some(), "{self} does not exist");
    }

    /// Waits until the object exists and satisfies `holds`, and returns it.
    #[track_caller]
    pub fn await_that(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(&format!("{self} {what}"), || {
            self.test.operator.assert_not_crashed();
            match self.try_get() {
                Some(object) if holds(&object) => Ok(object),
                Some(mut object) => {
                    object["metadata"]["managedFields"].take();
                    Err(format!("{:.2000}", object.to_string()))
                }
                None => Err("it does not exist".to_owned()),
            }
        })
    }

    #[track_caller]
    pub fn await_exists(&self) -> Value {
        self.await_that("exists", |_| true)
    }

    /// Waits for a value at a JSON pointer. Null stands for a missing field.
    #[track_caller]
    pub fn await_field(&self, pointer: &str, expected: impl Into<Value>) {
        let expected = self.test.expand_json(&expected.into());
        self.await_that(&format!("has {expected} at {pointer}"), |object| {
            *object.pointer(pointer).unwrap_or(&Value::Null) == expected
        });
    }

    #[track_caller]
    pub fn await_gone(&self) {
        until(&format!("{self} is gone"), || {
            self.test.operator.assert_not_crashed();
            match self.try_get() {
                Some(object) => Err(object["metadata"].to_string()),
                None => Ok(()),
            }
        });
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
