//! A hundred targets, each with its own credentials. Ninety are on three API servers, and ten on a
//! fourth, which is frozen: it accepts connections and never answers.

use std::thread;

use stanchion_e2e::{Spoke, Test, Value, api, json, kubeconfig};

use super::steps::{apply_until_ready, start_operator};
use crate::{
    figures::Figures,
    process::{resident, resident_at_rest},
    workload::bulk,
};

const HEALTHY: usize = 90;
const HANGING: usize = 10;
const OBJECTS_EACH: usize = 20;

/// Without `with_hanging`, this is the control run, with the healthy targets alone.
pub fn run(with_hanging: bool) -> Figures {
    let t = start_operator();
    let [spokes @ .., frozen] = &thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(Spoke::start)).map(|spoke| spoke.join().expect("a spoke"))
    });
    let mut names = Vec::new();
    // The hanging targets come first, so that the others are behind them in any queue they block.
    if with_hanging {
        for index in 0..HANGING {
            names.push(register_target(&t, frozen, format!("hanging-{index}")));
        }
    }
    for index in 0..HEALTHY {
        names.push(register_target(&t, &spokes[index % spokes.len()], format!("healthy-{index}")));
    }
    let digest = bulk::publish(&t, OBJECTS_EACH);
    let all = |colour| -> Vec<(String, Value)> {
        let spec = |name| {
            let components = [bulk::component(&digest, name, colour)];
            json!({"target": {"kubeconfigSecretRef": {"name": name}}, "components": components})
        };
        names.iter().map(|name| (name.clone(), spec(name))).collect()
    };
    let is_healthy = |name: &str| name.starts_with("healthy");

    let mut figures = Figures::default();
    let empty = resident(&t.operator);
    frozen.freeze();
    figures.note("install, s", apply_until_ready(&t, &all("blue"), is_healthy));
    frozen.thaw();
    apply_until_ready(&t, &all("green"), |_| true);

    // Now the targets hang with their components installed and their watches open.
    frozen.freeze();
    figures.note("change, s", apply_until_ready(&t, &all("red"), is_healthy));
    if with_hanging {
        let memory = resident_at_rest(&t.operator);
        figures.note("memory at rest, MiB", memory);
        figures.note("memory a target, MiB", (memory - empty) / names.len() as f64);
    }
    figures
}

/// Makes an administrator on a spoke, and stores its kubeconfig in a Secret of the same name.
fn register_target(t: &Test, spoke: &Spoke, name: String) -> String {
    let metadata = json!({"name": name});
    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    spoke.post(accounts, &json!({"metadata": metadata}));
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    });
    spoke.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding);
    let issued = spoke.post(&format!("{accounts}/{name}/token"), &json!({"spec": {}}));
    let value =
        kubeconfig(&spoke.address(), json!({"token": api::text(&issued["status"]["token"])}));
    t.create(
        "$SYSTEM",
        &json!({"kind": "Secret", "metadata": metadata, "stringData": {"value": value}}),
    );
    name
}
