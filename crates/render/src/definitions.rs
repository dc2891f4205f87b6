//! Cuts a render down to its CRDs, for a cluster whose controller runs elsewhere.

use serde_json::json;
use stanchion_api::{
    Fault,
    snapshot::{Definitions, Endpoint},
};
use stanchion_model::{Manifest, Object, values};

use crate::fault::render_failed;

const CLIENT: &str = "/spec/conversion/webhook/clientConfig";
/// These annotations would replace the given `caBundle` with the CA of a Service on the CRD's
/// cluster.
const INJECTIONS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];

pub fn keep(objects: &mut Vec<Manifest>, wanted: &Definitions) -> Result<(), Fault> {
    objects.retain(|manifest| manifest.id().kind.is_crd());
    if objects.is_empty() {
        return Err(render_failed(
            "the package renders no CustomResourceDefinition; check its values, or remove `only`",
        ));
    }
    let Some(endpoint) = &wanted.conversion else { return Ok(()) };
    for manifest in objects {
        let mut crd = manifest.unpack();
        if crd.text("/spec/conversion/strategy") == Some("Webhook") {
            redirect(&mut crd, endpoint);
            *manifest = Manifest::from(&crd);
        }
    }
    Ok(())
}

fn redirect(crd: &mut Object, Endpoint { url, ca_bundle }: &Endpoint) {
    let has_path = url.trim_start_matches("https://").contains('/');
    let path = if has_path { None } else { crd.text(&format!("{CLIENT}/service/path")) };
    let mut client = json!({"url": format!("{url}{}", path.unwrap_or_default())});
    if let Some(ca_bundle) = ca_bundle {
        client["caBundle"] = ca_bundle.as_str().into();
    }
    if let Some(slot) = values::entry(crd.json_mut(), CLIENT) {
        *slot = client;
    }
    for key in INJECTIONS {
        crd.remove(&values::child("/metadata/annotations", key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(conversion: serde_json::Value) -> Manifest {
        let metadata = json!({"name": "a.example.com", "annotations": {INJECTIONS[0]: "a/b"}});
        let crd = Object::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", metadata);
        Manifest::from(&crd.with("spec", json!({"conversion": conversion})))
    }

    fn at(url: &str) -> Definitions {
        Definitions { conversion: Some(Endpoint { url: url.to_owned(), ca_bundle: None }) }
    }

    #[test]
    fn only_a_webhook_is_redirected_and_it_loses_what_was_meant_for_its_service() {
        let client = json!({"service": {"name": "a", "path": "/convert"}, "caBundle": "Cg=="});
        let by_webhook = crd(json!({"strategy": "Webhook", "webhook": {"clientConfig": client}}));
        let plain = crd(json!({"strategy": "None"}));
        for (given, url) in [("", "/convert"), ("/own", "/own")] {
            let mut objects = vec![by_webhook.clone(), plain.clone()];
            keep(&mut objects, &at(&format!("https://hub.test{given}"))).unwrap();
            let redirected = objects[0].unpack();
            let expected = json!({"url": format!("https://hub.test{url}")});
            assert_eq!(redirected.json().pointer(CLIENT), Some(&expected));
            assert_eq!(redirected.annotation(INJECTIONS[0]), None);
            assert_eq!(objects[1], plain);
        }
    }

    #[test]
    fn a_package_with_no_crd_is_refused() {
        let map = Manifest::from(&Object::new("v1", "ConfigMap", json!({"name": "a"})));
        let fault = keep(&mut vec![map], &at("https://hub.test")).unwrap_err();
        assert!(fault.message.contains("no CustomResourceDefinition"));
    }
}
