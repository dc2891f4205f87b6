//! The node ports that a Service holds or asks for.

use serde_json::Value;
use stanchion_model::Object;

pub(crate) fn of(service: &Object) -> Vec<i64> {
    let ports = service.list("/spec/ports").iter().map(|port| &port["nodePort"]);
    let all = ports.chain([&service["spec"]["healthCheckNodePort"]]);
    all.filter_map(Value::as_i64).filter(|port| *port != 0).collect()
}

/// Leaves it to the API server to choose others in place of `ports`.
pub(crate) fn remove(service: &mut Object, ports: &[i64]) {
    let count = service.list("/spec/ports").len();
    let pointers = (0..count).map(|index| format!("/spec/ports/{index}/nodePort"));
    for pointer in pointers.chain(["/spec/healthCheckNodePort".to_owned()]) {
        let port = service.json().pointer(&pointer).and_then(Value::as_i64);
        if port.is_some_and(|port| ports.contains(&port)) {
            service.remove(&pointer);
        }
    }
}
