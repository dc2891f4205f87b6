//! The trials. Each runs alone in a fresh cluster with no node, and gives its figures.

mod fleet;
mod platform;
mod rest;
mod scale;

use std::{collections::BTreeSet, time::Instant};

use stanchion_e2e::{Test, Value, api, eventually, json};

use crate::{
    client::{Apply, Client},
    figures::Figures,
};

pub struct Trial {
    pub name: &'static str,
    pub run: fn() -> Figures,
    /// It mostly waits and times nothing, so its runs share the machine.
    pub idles: bool,
}

const fn alone(name: &'static str, run: fn() -> Figures) -> Trial {
    Trial { name, run, idles: false }
}

pub const TRIALS: &[Trial] = &[
    alone("platform-raw", platform::raw),
    alone("platform-helmfile", platform::helmfile),
    alone("platform-stanchion", platform::stanchion),
    alone("scale-20x50", || scale::run(20, 50)),
    alone("scale-200x50", || scale::run(200, 50)),
    alone("scale-1x1000", || scale::run(1, 1000)),
    alone("scale-1x10000", || scale::run(1, 10_000)),
    alone("fleet-control", || fleet::run(false)),
    alone("fleet-hanging", || fleet::run(true)),
    // Its API server takes gigabytes to list them, so its runs take turns too.
    alone("secrets", rest::beside_secrets),
    Trial { name: "rest", run: rest::five_minutes, idles: true },
];

/// A test whose operator leads and watches.
fn begin() -> Test {
    let t = Test::new();
    let audit = stanchion_e2e::Audit::whole(&t.id);
    eventually("the operator watches", || {
        !audit.requests().only(|each| each.verb == "watch").is_empty()
    });
    t
}

/// Creates or changes Installations, given by name and spec. Gives the seconds until those that
/// are `awaited` are Ready.
fn declare(t: &Test, all: &[(String, Value)], awaited: impl Fn(&str) -> bool) -> f64 {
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

/// Creates or changes the Installation `platform`, and gives the seconds until it is Ready.
fn declare_platform(t: &Test, spec: Value) -> f64 {
    declare(t, &[("platform".into(), spec)], |_| true)
}
