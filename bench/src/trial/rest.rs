//! What the platform workload costs once it is installed.

use std::{thread, time::Duration};

use stanchion_e2e::{Test, eventually, json};

use super::steps::{apply_platform_until_ready, start_operator};
use crate::{
    client::{Apply, Client},
    figures::Figures,
    process::{peak_with_children, resident_at_rest},
    workload::platform::Platform,
};

const REST: Duration = Duration::from_secs(300);
const SECRETS: usize = 5000;
const SECRET_BYTES: usize = 100 << 10;

/// Notes what the operator does while `work` runs.
fn observe(t: &Test, figures: &mut Figures, stage: &str, work: impl FnOnce()) {
    let audit = t.audit_from_rest();
    let (renders, downloads) = (t.operator.renders().len(), t.files.requests(""));
    work();
    figures.count(format!("{stage}: requests"), audit.requests().len());
    figures.count(format!("{stage}: writes"), audit.writes().len());
    figures.count(format!("{stage}: renders"), t.operator.renders().len() - renders);
    figures.count(format!("{stage}: downloads"), t.files.requests("") - downloads);
}

/// Starts a new process, waits until it has read every object, and returns its memory at rest.
fn restart(t: &Test, objects: usize) -> f64 {
    let audit = t.audit();
    t.operator.start();
    eventually("a new process reads every object", || {
        let reads =
            audit.requests().only(|request| request.verb == "get" && !request.name.is_empty());
        reads.only(|request| !request.namespace.starts_with(&t.id)).len() >= objects
    });
    resident_at_rest(&t.operator)
}

pub fn five_minutes() -> Figures {
    let t = start_operator();
    let platform = Platform::prepare(&t);
    let objects = platform.render(&t).len();
    let mut figures = Figures::default();
    let peak = peak_with_children(&t.operator, || {
        apply_platform_until_ready(&t, platform.spec(&t));
    });
    figures.note("peak memory with Helm, MiB", peak);
    observe(&t, &mut figures, "rest", || thread::sleep(REST));
    figures.note("memory at rest, MiB", resident_at_rest(&t.operator));
    let mut memory = 0.0;
    observe(&t, &mut figures, "restart", || memory = restart(&t, objects));
    figures.note("memory after a restart, MiB", memory);
    figures
}

/// The Secrets are in the operator's own namespace, among its state.
pub fn beside_secrets() -> Figures {
    let t = start_operator();
    let platform = Platform::prepare(&t);
    apply_platform_until_ready(&t, platform.spec(&t));
    let before = resident_at_rest(&t.operator);

    let data = json!({"blob": "A".repeat(SECRET_BYTES.div_ceil(3) * 4)});
    let collection = t.expand("/api/v1/namespaces/$SYSTEM/secrets");
    Client::admin().apply((0..SECRETS).map(|index| {
        let name = format!("unrelated-{index}");
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
        Apply::at(&format!("{collection}/{name}"), "bench", &secret)
    }));
    let mut figures = Figures::default();
    figures.note("memory at rest, MiB", before);
    figures.note("memory added, MiB", resident_at_rest(&t.operator) - before);
    figures.note("memory after a restart, MiB", restart(&t, platform.render(&t).len()));
    figures
}
