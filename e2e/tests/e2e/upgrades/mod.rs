//! Getting from one version to another: routes, migrations, preflight, failure and consent.

mod admission;
mod approval;
mod backup;
mod chunks;
mod crash;
mod failure;
mod formats;
mod guide;
mod handover;
mod health_rules;
mod jobs;
mod preflight;
mod rename;
mod rollback;
mod routes;
mod sources;
mod state;
mod steps;
mod storage;
mod values;

use stanchion_e2e::*;

/// Publishes each version as two ConfigMaps: `NAME`, which holds the version, and `NAME-VERSION`.
fn publish(t: &Test, name: &str, versions: &[&str]) {
    for version in versions {
        let marker = config_map(&format!("{name}-{version}"), "");
        t.source(name, version, &(config_map(name, version) + &marker));
    }
}

/// `NAME-VERSION` of each hop to a version from [`publish`], in order.
fn hops(audit: &Audit) -> Vec<String> {
    let created = audit.writes().only(|write| write.resource == "configmaps" && write.code == 201);
    created.iter().map(|write| write.name.clone()).collect()
}

fn releases(versions: &[&str]) -> Value {
    versions.iter().map(|version| json!({"version": version})).collect()
}

/// Fields for [`With::with`]: consent to a risk.
fn allow(action: &str, version: &str) -> Value {
    json!({"allow": [{"action": action, "version": version}]})
}

/// Fields for [`With::with`]: short, yet enough for an apply on a busy machine.
fn impatient() -> Value {
    json!({"timeout": "6s"})
}

/// Fields for [`With::with`]: the component comes from the Bundle `app`, whatever its name.
fn of_app() -> Value {
    json!({"bundle": "app"})
}

/// A Helm hook that is a Job.
fn hook_job(name: &str, event: &str, policy: &str, script: &str) -> String {
    let annotations = json!({"helm.sh/hook": event, "helm.sh/hook-delete-policy": policy});
    let metadata = json!({"name": name, "annotations": annotations});
    manifest("batch/v1", "Job", name, json!({"metadata": metadata, "spec": job_spec(script)}))
}

/// Publishes a chart `app` of one template, and gives the component that installs it.
fn app_chart(t: &Test, version: &str, template: &str) -> Value {
    charted("app", version, &t.chart("app", version, &[("templates/all.yaml", template)]))
}

fn annotate(platform: &Installation, key: &str, value: &str) {
    platform.edit(json!({"metadata": {"annotations": {key: value}}}));
}

/// Creates a ConfigMap in `$APP` that belongs to no component.
fn users_map<'t>(t: &'t Test, name: &str, data: Value) -> Object<'t> {
    t.create("$APP", &json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data}));
    t.object("ConfigMap", name)
}

fn map_target(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name})
}

/// A migration that adds its name as a key to the ConfigMap `journal`.
fn noting(name: &str, version: &str) -> Value {
    let patch = json!({"target": map_target("journal"), "merge": {"data": {name: "done"}}});
    json!({"name": name, "version": version, "steps": [{"patch": patch}]})
}

fn reversible() -> Value {
    json!({"reversible": true})
}

/// The migrations from [`noting`] that have run since the last call, by name.
fn take_notes(journal: &Object) -> Vec<String> {
    let notes = journal.field("/data");
    journal.edit(json!({"data": null}));
    notes.as_object().into_iter().flat_map(|notes| notes.keys().cloned()).collect()
}

/// Checks that the operator wrote nothing but reports: no object, and no record.
#[track_caller]
fn assert_only_reports(audit: &Audit) {
    let is_report =
        |write: &Request| ["installations/status", "events"].contains(&&*write.resource);
    audit.writes().only(|write| !is_report(write)).assert_none();
}

/// The CRD of `Order`, with the given entries from [`served`]. The last one is stored.
pub(crate) fn order_crd(versions: &[Value], conversion: Option<Value>) -> String {
    let mut versions = versions.to_vec();
    versions.last_mut().expect("a version")["storage"] = true.into();
    let names = json!({"kind": "Order", "plural": "orders"});
    let mut spec =
        json!({"group": "$GROUP", "scope": "Namespaced", "names": names, "versions": versions});
    if let Some(conversion) = conversion {
        spec["conversion"] = conversion;
    }
    let fields = json!({"spec": spec});
    manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "orders.$GROUP", fields)
}

/// A version of a CRD whose spec has the given strings.
pub(crate) fn served(name: &str, fields: &[&str]) -> Value {
    let fields: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
    let spec = json!({"type": "object", "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"name": name, "served": true, "storage": false, "schema": schema})
}

fn live_order_crd(t: &Test) -> Object<'_> {
    t.object("CustomResourceDefinition", "orders.$GROUP")
}

/// An Order in `$APP`.
pub(crate) fn order(version: &str, name: &str, spec: Value) -> String {
    let fields = json!({"metadata": {"name": name, "namespace": "$APP"}, "spec": spec});
    manifest(&format!("$GROUP/{version}"), "Order", name, fields)
}

/// The Orders of `$APP`, by name. Unlike [`Test::list`], this asks for one API version.
fn orders(t: &Test, version: &str) -> Vec<Value> {
    let list = t.kubectl(&format!("get --raw /apis/$GROUP/{version}/namespaces/$APP/orders"));
    let list: Value = serde_json::from_str(&list).expect("JSON");
    list["items"].as_array().expect("a list").clone()
}

/// Runs `stanchion backup` for an Installation of `$SYSTEM`.
fn read_backup(t: &Test, arguments: &str) -> Result<String, String> {
    let arguments = format!("backup {arguments} -n $SYSTEM --operator-namespace $SYSTEM");
    lab::run(&mut t.command(lab::binary(), &arguments), "")
}
