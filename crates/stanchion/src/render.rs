//! Renders a first install and hides its secrets, for `stanchion render`.

use anyhow::Context;
use serde_json::Value;
use stanchion_model::{Manifest, Object, Redactor};
use stanchion_runtime::preview::Resolved;

use crate::output;

/// The objects of the named `components`, or of all if none is named.
pub async fn first_install(
    installation: &Resolved<'_>,
    components: &[String],
    show_secrets: bool,
) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    // A chart may look for the CRDs that the components before it install.
    let mut crds: Vec<Manifest> = Vec::new();
    for component in &installation.resolved.spec.components {
        let name = &*component.name;
        if !components.is_empty() && !components.iter().any(|each| each == name) {
            continue;
        }
        let context = || format!("rendering {name} of {}", installation.key);
        let desired = installation.resolved.components[name].desired.as_ref();
        let desired = desired.map_err(Clone::clone).with_context(context)?;
        let request = desired.first_install(&desired.version);
        let rendered =
            installation.render(name, request, crds.clone()).await.with_context(context)?;

        let snapshot = rendered.snapshot.content;
        for warning in &snapshot.render.warnings {
            output::warn(format_args!("{name}: {warning}"));
        }
        let all = snapshot.everything().map(Manifest::unpack);
        if show_secrets {
            objects.extend(all.map(Object::into_json));
        } else {
            let secrets = snapshot.secrets();
            objects.extend(all.map(|object| redact(object, &secrets)));
        }
        crds.extend(snapshot.objects().iter().filter(|each| each.id().kind.is_crd()).cloned());
    }
    Ok(objects)
}

fn redact(object: Object, secrets: &Redactor) -> Value {
    let (id, mut json) = (object.id(), object.into_json());
    if id.kind.is_crd() {
        return json;
    }
    for (key, part) in json.as_object_mut().into_iter().flatten() {
        match (key.as_str(), part) {
            // Not base64, so that applying this output by mistake fails instead of wiping a Secret.
            ("data", Value::Object(data)) if id.kind.is_secret() => {
                for value in data.values_mut() {
                    *value = "(hidden)".into();
                }
            }
            ("apiVersion" | "kind", _) => {}
            ("metadata", metadata) => {
                for part in ["labels", "annotations"] {
                    if let Some(map) = metadata.get_mut(part) {
                        secrets.redact_value(map);
                    }
                }
            }
            (_, part) => secrets.redact_value(part),
        }
    }
    json
}
