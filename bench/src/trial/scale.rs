//! Many objects: the time to install them, the memory to keep them, and the time to repair one.

use std::time::Instant;

use stanchion_e2e::{Test, Value, json};

use super::steps::{apply_until_ready, start_operator};
use crate::{
    client::{Apply, Client},
    figures::{Figures, quantile},
    process::{Usage, resident_at_rest},
    workload::bulk::{self, COLOUR},
};

/// Edits, spread over the objects. More than five of one object would start the drift backoff.
const EDITS: usize = 600;

pub fn run(installations: usize, objects_each: usize) -> Figures {
    let t = start_operator();
    let digest = bulk::publish(&t, objects_each);
    let names: Vec<_> = (0..installations).map(|index| format!("bulk-{index}")).collect();
    let spec = |name| json!({"components": [bulk::component(&digest, name, COLOUR)]});
    let all: Vec<_> = names.iter().map(|name| (name.clone(), spec(name))).collect();

    let mut figures = Figures::default();
    let (audit, usage) = (t.audit(), Usage::now());
    figures.note("install, s", apply_until_ready(&t, &all, |_| true));
    usage.note_since(&mut figures, "install");
    figures.count("install: requests", audit.requests().len());
    if installations * objects_each >= 10_000 {
        figures.note("memory at rest, MiB", resident_at_rest(&t.operator));
        figures.note("peak memory, MiB", t.operator.peak_memory() as f64);
    }
    if installations * 3 >= EDITS {
        drift(&t, &names, &mut figures);
    }
    figures
}

/// Each repair is timed from before the edit is sent until a watch shows the old value again.
fn drift(t: &Test, namespaces: &[String], figures: &mut Figures) {
    let client = Client::admin();
    let set = |namespace: &str, name: &str, value: &str| {
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}});
        let apply = Apply::at(
            &format!("/api/v1/namespaces/{namespace}/configmaps/{name}"),
            "kubectl",
            &body,
        );
        let began = Instant::now();
        client.apply([apply]);
        began
    };
    let milliseconds = |from: Instant, to: Instant| (to - from).as_secs_f64() * 1000.0;

    let own = t.expand("$APP");
    let direct = (0..EDITS)
        .map(|index| milliseconds(set(&own, "direct", &index.to_string()), Instant::now()));
    figures.note("direct apply, ms", quantile(&direct.collect::<Vec<_>>(), 0.5));

    let watch = client.watch("/api/v1/configmaps");
    let repairs = namespaces.iter().cycle().take(EDITS).map(|namespace| {
        let edited = set(namespace, "first", "red");
        let is_repaired = |object: &Value| {
            object["metadata"]["namespace"] == **namespace && object["data"]["value"] == COLOUR
        };
        milliseconds(edited, watch.until("the edit is undone", is_repaired))
    });
    let repairs: Vec<_> = repairs.collect();
    figures.note("repair median, ms", quantile(&repairs, 0.5));
    figures.note("repair p99, ms", quantile(&repairs, 0.99));
}
