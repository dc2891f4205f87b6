//! Declaring Installations and their sources, and waiting on what they report.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::api::{items, text};
use crate::wait::until;
use crate::{Object, Test, With};

/// An Installation, which derefs to [`Object`]. Waits ignore a status of an older generation.
pub struct Installation<'t>(Object<'t>);

impl Test {
    /// Publishes manifests as the ConfigMap `NAME-VERSION`, where [`inline`](crate::inline) and
    /// [`Test::bundle`] look for them.
    pub fn source(&self, name: &str, version: &str, manifests: &str) {
        self.source_in("$SYSTEM", name, version, manifests);
    }

    pub fn source_in(&self, namespace: &str, name: &str, version: &str, manifests: &str) {
        let metadata = json!({"name": format!("{name}-{version}")});
        let data = json!({"manifests.yaml": self.expand(manifests)});
        let source =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        self.create(namespace, &source);
    }

    /// Creates or replaces a Bundle. By default it installs a [`Test::source`] into `$APP`.
    pub fn bundle(&self, name: &str, spec: Value) {
        let source = json!({"configMapRef": {"name": format!("{name}-{{version}}")}});
        let spec = json!({"source": source, "namespace": "$APP"}).with(spec);
        self.apply(&resource("Bundle", "$SYSTEM", name, spec).to_string());
    }

    /// Creates the Installation `platform` in the operator's namespace.
    pub fn install(&self, components: impl IntoIterator<Item = Value>) -> Installation<'_> {
        self.install_in("$SYSTEM", "platform", json!({"components": Value::from_iter(components)}))
    }

    pub fn install_in(&self, namespace: &str, name: &str, spec: Value) -> Installation<'_> {
        self.apply(&resource("Installation", namespace, name, spec).to_string());
        self.installation(namespace, name)
    }

    /// A handle on an Installation that was made in another way.
    pub fn installation(&self, namespace: &str, name: &str) -> Installation<'_> {
        Installation(self.object_in(namespace, "Installation.stanchion.dev", name))
    }
}

fn resource(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "stanchion.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

impl<'t> Deref for Installation<'t> {
    type Target = Object<'t>;

    fn deref(&self) -> &Object<'t> {
        &self.0
    }
}

impl Installation<'_> {
    /// Replaces the list of components, in one edit.
    pub fn set(&self, components: impl IntoIterator<Item = Value>) {
        self.set_spec(json!({"components": Value::from_iter(components)}));
    }

    /// Asks for another version of one component, and does not wait.
    #[track_caller]
    pub fn ask_for(&self, name: &str, version: &str) {
        let index = items(&self.field("/spec/components")).iter().position(|c| c["name"] == name);
        let path = format!("/spec/components/{}/version", index.expect("a listed component"));
        self.edit(json!([{"op": "add", "path": path, "value": version}]));
    }

    /// Publishes `manifests` as a [`Test::source`], asks for that version, and waits for it.
    #[track_caller]
    pub fn upgrade(&self, name: &str, version: &str, manifests: &str) {
        self.test.source_in(&self.namespace, name, version, manifests);
        self.ask_for(name, version);
        self.await_version(name, version);
    }

    /// Merges `fields` into the spec.
    pub fn set_spec(&self, fields: Value) {
        self.edit(json!({"spec": fields}));
    }

    /// A component's entry in the status; null if there is none.
    pub fn component(&self, name: &str) -> Value {
        entry(&self.get(), "components", "name", name).clone()
    }

    /// A condition of the status; null if there is none.
    pub fn condition(&self, kind: &str) -> Value {
        entry(&self.get(), "conditions", "type", kind).clone()
    }

    /// Whether the condition `Ready`, `Reconciling` or `Stalled` is true.
    pub fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    #[track_caller]
    pub fn await_ready(&self) {
        self.await_condition("Ready");
    }

    /// Waits until a condition is true, and returns it.
    #[track_caller]
    pub fn await_condition(&self, kind: &str) -> Value {
        let object = self.await_status(&format!("is {kind}"), |object| {
            entry(object, "conditions", "type", kind)["status"] == "True"
        });
        entry(&object, "conditions", "type", kind).clone()
    }

    /// Waits until a component is Ready at `version`.
    #[track_caller]
    pub fn await_version(&self, name: &str, version: &str) {
        self.await_component(name, &format!("Ready at {version}"), |component| {
            component["version"] == version && component["phase"] == "Ready"
        });
    }

    #[track_caller]
    pub fn await_phase(&self, name: &str, phase: &str) -> Value {
        self.await_component(name, phase, |component| component["phase"] == phase)
    }

    /// Waits until a component gives `reason`, and returns its message.
    #[track_caller]
    pub fn await_reason(&self, name: &str, reason: &str) -> String {
        let found = self.await_component(name, reason, |component| component["reason"] == reason);
        text(&found["message"]).into()
    }

    /// Waits until a component's message holds `part`, and returns its entry.
    #[track_caller]
    pub fn await_message(&self, name: &str, part: &str) -> Value {
        let part = self.test.expand(part);
        let what = format!("saying {part:?}");
        self.await_component(name, &what, |component| text(&component["message"]).contains(&part))
    }

    /// Waits until a component's entry satisfies `holds`, and returns it.
    #[track_caller]
    pub fn await_component(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let object = self.await_status(&format!("shows {name} {what}"), |object| {
            holds(entry(object, "components", "name", name))
        });
        entry(&object, "components", "name", name).clone()
    }

    /// Waits until the operator has reported on the current spec.
    #[track_caller]
    pub fn await_observed(&self) {
        self.await_status("has a current status", |_| true);
    }

    #[track_caller]
    fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.await_that(what, |object| {
            object["status"]["observedGeneration"] == object["metadata"]["generation"]
                && holds(object)
        })
    }

    /// The Installation's Events so far, as reasons and messages.
    pub fn events(&self) -> Vec<(String, String)> {
        let events = self.test.list(&self.namespace, "Event");
        let own = events.iter().filter(|event| event["involvedObject"]["name"] == *self.name);
        own.map(|event| (text(&event["reason"]).into(), text(&event["message"]).into())).collect()
    }

    /// The status, the Events and the operator's log, to search for leaked secrets.
    pub fn all_reports(&self) -> String {
        format!("{}\n{:?}\n{}", self.get()["status"], self.events(), self.test.operator.log())
    }

    /// Waits for an Event with `reason` whose message holds `part`.
    #[track_caller]
    pub fn await_event(&self, reason: &str, part: &str) {
        let part = self.test.expand(part);
        until(&format!("an Event {reason} saying {part:?}"), || {
            let events = self.events();
            let found =
                events.iter().any(|(why, message)| why == reason && message.contains(&part));
            if found { Ok(()) } else { Err(format!("{events:#?}")) }
        });
    }
}

fn entry<'a>(object: &'a Value, list: &str, key: &str, name: &str) -> &'a Value {
    items(&object["status"][list]).iter().find(|entry| entry[key] == name).unwrap_or(&Value::Null)
}
