//! Steps that the trials share: starting the operator, and timing Installations until Ready.

use std::{collections::BTreeSet, time::Instant};

use stanchion_e2e::{Test, Value, api, eventually, json};

use crate::client::{Apply, Client};

/// Returns a test whose operator holds the Lease and has started its watches.
pub fn start_operator() -> Test {
    let t = Test::new();
    let audit = stanchion_e2e::Audit::whole(&t.id);
    eventually("the operator watches", || {
        !audit.requests().only(|each| each.verb == "watch").is_empty()
    });
    t
}

/// Creates or changes Installations, given by name and spec. Returns the seconds until those that
/// are `awaited` are Ready.
pub fn apply_until_ready(t: &Test, all: &[(String, Value)], awaited: impl Fn(&str) -> bool) -> f64 {
    let collection = t.expand("/apis/stanchion.dev/v1alpha1/namespaces/$SYSTEM/installations");
    let applies = all.iter().map(|(name, spec)| {
        let metadata = json!({"name": name});
        let body = json!({"apiVersion": "stanchion.dev/v1alpha1", "kind": "Installation", "metadata": metadata, "spec": spec});
        Apply::at(&format!("{collection}/{name}"), "bench", &t.expand_json(&body))
    });
    let applies: Vec<_> = applies.collect();
    let mut pending: BTreeSet<&str> = all.iter().map(|(name, _)| name.as_str()).collect();
    pending.retain(|name| awaited(name));
    let client = Client::admin();
    let watch = client.watch(&collection);
    let began = Instant::now();
    client.apply(applies);
    let ended = watch.until("the Installations are Ready", |installation| {
        if is_ready(installation) {
            pending.remove(api::text(&installation["metadata"]["name"]));
        }
        pending.is_empty()
    });
    (ended - began).as_secs_f64()
}

fn is_ready(installation: &Value) -> bool {
    api::items(&installation["status"]["conditions"]).iter().any(|condition| {
        condition["type"] == "Ready"
            && condition["status"] == "True"
            && condition["observedGeneration"] == installation["metadata"]["generation"]
    })
}

/// Creates or changes the Installation `platform`, and returns the seconds until it is Ready.
pub fn apply_platform_until_ready(t: &Test, spec: Value) -> f64 {
    apply_until_ready(t, &[("platform".into(), spec)], |_| true)
}
