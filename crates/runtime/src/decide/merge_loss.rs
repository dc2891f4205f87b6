//! May a render go ahead, although merging a list's repeated items lost something?

use serde_json::Value;
use stanchion_api::{Fault, Reason, snapshot::Render};
use stanchion_cluster::MergeLoss;
use stanchion_model::{Manifest, ObjectId};

/// Only a port's second name may be lost, and only if nothing can be using it. What is adopted may
/// have users that the render does not show.
pub(crate) fn check(loss: &MergeLoss, render: &Render, is_adoption: bool) -> Result<(), Fault> {
    let why = match &loss.port_name {
        None => String::new(),
        Some(name) => match user_of_port(render, name) {
            Some(user) => format!(", and {user} refers to {name:?}"),
            None if is_adoption => format!(", and what runs now may refer to {name:?}"),
            None => return Ok(()),
        },
    };
    Err(Reason::RenderFailed.terminal(format!(
        "{}{why}; server-side apply takes only one of the two, so make them one with the values or a patch",
        loss.message
    )))
}

fn user_of_port<'a>(render: &'a Render, name: &str) -> Option<&'a ObjectId> {
    let mut all = render.objects.iter().chain(render.hooks.iter().map(|hook| &hook.manifest));
    all.find(|it| it.as_json().contains(name) && names_port(it.unpack().json(), name))
        .map(Manifest::id)
}

/// As a Service, a probe, a NetworkPolicy or a PodMonitor does.
fn names_port(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(field, value)| {
            (["port", "targetPort"].contains(&field.as_str()) && value == name)
                || names_port(value, name)
        }),
        Value::Array(items) => items.iter().any(|item| names_port(item, name)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_model::Object;

    use super::*;

    #[test]
    fn only_a_name_that_nothing_uses_may_be_lost() {
        let spec = json!({"ports": [{"name": "unused", "port": 80, "targetPort": "web"}]});
        let service = Object::new("v1", "Service", json!({"name": "shop"})).with("spec", spec);
        let render = Render { objects: vec![Manifest::from(&service)], ..Render::default() };
        let check = |name: Option<&str>, is_adoption| {
            let loss = MergeLoss { message: "twice".into(), port_name: name.map(str::to_owned) };
            check(&loss, &render, is_adoption).map_err(|fault| fault.message)
        };
        assert_eq!(check(Some("unused"), false), Ok(()));
        assert!(check(Some("web"), false).is_err_and(|why| why.contains("Service shop refers to")));
        assert!(check(Some("unused"), true).is_err());
        assert!(check(None, false).is_err());
    }
}
