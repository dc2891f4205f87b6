//! Merges the items of a list that have the same key. A plain create takes them, and server-side
//! apply does not.

use std::collections::HashMap;

use serde_json::Value;
use stanchion_model::Object;

/// What the author should know of.
#[derive(Default)]
pub struct NormalizeReport {
    pub warnings: Vec<String>,
    pub losses: Vec<MergeLoss>,
}

/// Something that two items said, and that one item cannot.
#[derive(Debug, PartialEq)]
pub struct MergeLoss {
    pub message: String,
    /// The port's name, if that is what was lost. It is missed only by what refers to it.
    pub port_name: Option<String>,
}

pub(super) fn merge(object: &mut Object) -> NormalizeReport {
    let mut report = NormalizeReport::default();
    let kind = object.id().kind;
    let json = object.json_mut();
    match kind.pair() {
        ("", "Service") => {
            let ports = json.pointer_mut("/spec/ports");
            report.merge_list(ports, "port", |port| port_key(port, "port"), |_, _, _| {});
        }
        ("", "ServiceAccount") => {
            for list in ["secrets", "imagePullSecrets"] {
                report.merge_list(json.get_mut(list), "secret", name, |_, _, _| {});
            }
        }
        _ => {
            for pointer in [
                "/spec",
                "/template/spec",
                "/spec/template/spec",
                "/spec/jobTemplate/spec/template/spec",
            ] {
                json.pointer_mut(pointer).into_iter().for_each(|pod| report.merge_pod(pod));
            }
        }
    }
    report
}

fn name(item: &Value) -> String {
    item["name"].to_string()
}

fn port_key(port: &Value, number: &str) -> String {
    format!("{}/{}", port[number], port["protocol"].as_str().unwrap_or("TCP"))
}

impl NormalizeReport {
    fn merge_pod(&mut self, pod: &mut Value) {
        self.merge_list(pod.get_mut("imagePullSecrets"), "secret", name, |_, _, _| {});
        let address = |alias: &Value| alias["ip"].to_string();
        self.merge_list(pod.get_mut("hostAliases"), "host alias", address, add_hostnames);
        for list in ["containers", "initContainers"] {
            for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(Value::Array(variables)) = container.get_mut("env") {
                    self.check_references(variables);
                }
                self.merge_list(container.get_mut("env"), "env", name, |_, _, _| {});
                let key = |port: &Value| port_key(port, "containerPort");
                self.merge_list(container.get_mut("ports"), "port", key, add_port_fields);
            }
        }
    }

    /// Keeps the last item of each key, once `absorb` has given it what it needs of the others.
    fn merge_list(
        &mut self,
        list: Option<&mut Value>,
        noun: &str,
        key: impl Fn(&Value) -> String,
        absorb: fn(&mut Value, &Value, &mut Vec<MergeLoss>),
    ) {
        let Some(items) = list.and_then(Value::as_array_mut) else { return };
        let keys: Vec<String> = items.iter().map(key).collect();
        let last: HashMap<&String, usize> =
            keys.iter().enumerate().map(|(index, key)| (key, index)).collect();
        for (index, key) in keys.iter().enumerate().filter(|(index, key)| last[key] != *index) {
            let earlier = items[index].take();
            absorb(&mut items[last[key]], &earlier, &mut self.losses);
            self.warnings.push(format!("{noun} {key} is listed twice; the last one is used"));
        }
        let mut is_last = keys.iter().enumerate().map(|(index, key)| last[key] == index);
        items.retain(|_| is_last.next() == Some(true));
    }

    /// `$(NAME)` in a variable means the `NAME` above it, which merging would take away.
    fn check_references(&mut self, variables: &mut Vec<Value>) {
        let mut index = 0;
        while let Some(variable) = variables.get(index) {
            let Some(name) = variable["name"].as_str().map(str::to_owned) else { return };
            let below = &variables[index + 1..];
            let Some(last) = below.iter().rposition(|other| other["name"] == *name) else {
                index += 1;
                continue;
            };
            let reference = format!("$({name})");
            let refers =
                |other: &Value| other["value"].as_str().is_some_and(|it| it.contains(&reference));
            let is_constant = !variable["value"].as_str().is_some_and(|it| it.contains("$("))
                && below.iter().all(|other| other["name"] != *name || other == variable);
            match below[..=last].iter().any(refers) {
                true if is_constant => drop(variables.remove(index + 1 + last)),
                true => {
                    let message =
                        format!("env {name} is listed twice, and {reference} needs the first");
                    self.losses.push(MergeLoss { message, port_name: None });
                    index += 1;
                }
                false => index += 1,
            }
        }
    }
}

fn add_hostnames(last: &mut Value, earlier: &Value, _: &mut Vec<MergeLoss>) {
    let Some(Value::Array(names)) = last.get_mut("hostnames") else { return };
    for name in earlier["hostnames"].as_array().into_iter().flatten() {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
}

fn add_port_fields(last: &mut Value, earlier: &Value, losses: &mut Vec<MergeLoss>) {
    let port = port_key(last, "containerPort");
    let Value::Object(fields) = last else { return };
    for (field, value) in earlier.as_object().into_iter().flatten() {
        let kept = fields.entry(field).or_insert_with(|| value.clone());
        if kept != value {
            losses.push(MergeLoss {
                message: format!(
                    "port {port} is listed twice, with the {field} {value} and {kept}"
                ),
                port_name: value.as_str().filter(|_| field == "name").map(str::to_owned),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(list: &str, items: Value) -> (Value, Vec<MergeLoss>) {
        let spec = json!({"containers": [{list: items}]});
        let mut pod = Object::new("v1", "Pod", json!({"name": "a"})).with("spec", spec);
        let report = merge(&mut pod);
        (pod["spec"]["containers"][0][list].clone(), report.losses)
    }

    #[test]
    fn a_port_keeps_its_only_name_and_a_second_name_is_a_loss() {
        let named = |name| json!({"name": name, "containerPort": 80});
        let ports = json!([named("web"), {"containerPort": 80}]);
        assert_eq!(merged("ports", ports), (json!([named("web")]), vec![]));

        let (ports, losses) = merged("ports", json!([named("web"), named("metrics")]));
        let message = r#"port 80/TCP is listed twice, with the name "web" and "metrics""#.into();
        assert_eq!(ports, json!([named("metrics")]));
        assert_eq!(losses, [MergeLoss { message, port_name: Some("web".into()) }]);

        let on_host = |port| json!({"containerPort": 80, "hostPort": port});
        assert_eq!(merged("ports", json!([on_host(80), on_host(81)])).1[0].port_name, None);
    }

    #[test]
    fn a_variable_that_another_refers_to_stays_above_it_or_is_a_loss() {
        let env = |name, value| json!({"name": name, "value": value});
        let (a, b) = (env("A", "1"), env("B", "$(A)"));
        assert_eq!(merged("env", json!([a, b, a])), (json!([a, b]), vec![]));
        assert_eq!(merged("env", json!([env("A", "0"), a, b])), (json!([a, b]), vec![]));
        assert_eq!(merged("env", json!([a, b, env("A", "2")])).1.len(), 1);
        assert_eq!(merged("env", json!([a, env("A", "$(A):2")])).1.len(), 1);
    }

    #[test]
    fn an_address_keeps_all_its_host_names() {
        let alias = |names: &[&str]| json!({"ip": "192.0.2.1", "hostnames": names});
        let spec = json!({"hostAliases": [alias(&["a"]), alias(&["b"])]});
        let mut pod = Object::new("v1", "Pod", json!({"name": "a"})).with("spec", spec);
        merge(&mut pod);
        assert_eq!(pod["spec"]["hostAliases"], json!([alias(&["b", "a"])]));
    }
}
