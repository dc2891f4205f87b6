//! Parses a file's documents, and rejects the objects that the API server would.

use std::sync::{Arc, LazyLock};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use stanchion_api::API_VERSION;
use stanchion_model::{Object, values, yaml};

use super::{
    object::{FileObject, Files, InputFile},
    problem::{Problem, ProblemSeverity, did_you_mean},
    schema::{SchemaChecker, SchemaViolation},
};

/// By kind: each of Stanchion's resources, a Secret and a ConfigMap.
static SCHEMAS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let (text, any) =
        (json!({"type": "string"}), json!({"x-kubernetes-preserve-unknown-fields": true}));
    let texts = json!({"type": "object", "additionalProperties": text});
    let core = |extra: &str| json!({"type": "object", "properties": {"data": texts, extra: texts, "immutable": any}});
    let mut secret = core("stringData");
    secret["properties"]["type"] = text.clone();
    let own = stanchion_api::crds().into_iter().map(|crd| {
        let mut schema = json!(crd.spec.versions.first().map(|version| &version.schema));
        (crd.spec.names.kind, schema["openAPIV3Schema"].take())
    });

    let name =
        json!({"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"});
    let mut metadata =
        json!({"name": name, "namespace": name, "labels": texts, "annotations": texts});
    let others = "generateName uid resourceVersion generation creationTimestamp deletionTimestamp \
        deletionGracePeriodSeconds finalizers ownerReferences managedFields selfLink";
    for field in others.split(' ') {
        metadata[field] = any.clone();
    }
    let all = own.chain([("Secret".into(), secret), ("ConfigMap".into(), core("binaryData"))]);
    all.map(|(kind, mut schema)| {
        let fields = &mut schema["properties"];
        fields["metadata"] = json!({"type": "object", "properties": metadata});
        for field in ["apiVersion", "kind", "status"] {
            fields[field] = any.clone();
        }
        (kind, schema)
    })
    .collect()
});

/// Adds a file's objects to `files`, or else their problems.
pub(super) fn admit_file(files: &mut Files, file: &Arc<InputFile>, namespace: &str) {
    if let Err(error) = admit_documents(files, file, namespace) {
        files.problems.push(error_in(file, error.line(), error.cause().to_owned()));
    }
}

fn admit_documents(
    files: &mut Files,
    file: &Arc<InputFile>,
    namespace: &str,
) -> Result<(), yaml::Error> {
    let text = yaml::decode(&file.bytes)?;
    let mut checker = SchemaChecker::default();
    for document in yaml::documents(&text).with_locations() {
        let mut document = document?;
        let locations = Arc::new(std::mem::take(&mut document.locations));
        let duplicates = std::mem::take(&mut document.duplicates);
        let counts_before = (files.resources.len(), files.rejected.len());
        for (root, item) in document.into_items_with_pointers() {
            let name = (text_at(&item, "/kind"), text_at(&item, "/metadata/name"));
            match admit_object(item, namespace, &mut checker) {
                Ok(None) => {}
                Ok(Some(object)) => {
                    let (file, locations) = (file.clone(), locations.clone());
                    insert(files, FileObject { object, file, locations, root });
                }
                Err(violations) => {
                    files.rejected.push(name);
                    for violation in violations {
                        let pointer = format!("{root}{}", violation.pointer);
                        let written = locations.get(&pointer).and_then(|at| at.text_in(&text));
                        let message = violation.explain(written);
                        files.problems.push(error_in(file, locations.line(&pointer), message));
                    }
                }
            }
        }
        // A duplicate key is often a forgotten `---`, which would silently lose a whole object.
        let is_relevant = counts_before != (files.resources.len(), files.rejected.len());
        for yaml::DuplicateKey { key, line } in duplicates {
            if is_relevant || key == "kind" {
                let message = format!(
                    "{key} is set twice; remove one, or put a line of --- between two objects"
                );
                files.problems.push(error_in(file, Some(line), message));
            }
        }
    }
    Ok(())
}

fn error_in(file: &InputFile, line: Option<usize>, message: String) -> Problem {
    Problem { file: file.name.clone(), line, severity: ProblemSeverity::Error, message }
}

/// An object may be in the files twice only if both copies are the same.
fn insert(files: &mut Files, new: FileObject) {
    let id = new.object.id();
    match files.resources.iter().find(|other| other.object.id() == id) {
        None => files.resources.push(new),
        Some(other) if other.object == new.object => {}
        Some(other) => {
            let message = format!("{id} is also in {}; remove one", other.file.name);
            files.problems.push(new.problem(ProblemSeverity::Error, "/metadata/name", message));
        }
    }
}

/// The object as the API server would store it. `None` for a kind that Stanchion does not read.
fn admit_object(
    mut item: Value,
    namespace: &str,
    checker: &mut SchemaChecker,
) -> Result<Option<Object>, Vec<SchemaViolation>> {
    let Some(schema) = schema_for(&item).map_err(|violation| vec![violation])? else {
        return Ok(None);
    };
    let kind = text_at(&item, "/kind");
    let base64_field = if kind == "Secret" { "/data" } else { "/binaryData" };
    let mut violations = checker.check(schema, &mut item);
    violations.extend(invalid_base64(&item, base64_field));
    if kind == "Secret" {
        for violation in &mut violations {
            violation.hide_value();
        }
    }
    if !violations.is_empty() {
        return Err(violations);
    }

    let mut object = Object::try_from(item).map_err(|cause| {
        vec![SchemaViolation::new("/metadata", format!("the {kind} cannot be applied: {cause}"))]
    })?;
    let namespace = object.namespace().unwrap_or(namespace).to_owned();
    object.set_namespace(Some(&namespace));
    // Stanchion's own kinds are not normalised: a null in `values` has a meaning, and would be lost.
    if is_core(&kind) {
        stanchion_cluster::normalize(&mut object);
        let data = object.json_mut().pointer_mut(base64_field).and_then(Value::as_object_mut);
        for value in data.into_iter().flat_map(|data| data.values_mut()) {
            *value = value.as_str().unwrap_or_default().replace('\n', "").into();
        }
    }
    Ok(Some(object))
}

/// `None` for a kind that Stanchion does not read. An error if `apiVersion` or `kind` is mistyped.
fn schema_for(item: &Value) -> Result<Option<&'static Value>, SchemaViolation> {
    let (api_version, kind) = (text_at(item, "/apiVersion"), text_at(item, "/kind"));
    // A kustomization may leave out its kind.
    if kind.is_empty() && item.get("resources").is_some() {
        return Ok(None);
    }
    if api_version.is_empty() || kind.is_empty() {
        let missing = if kind.is_empty() { "kind" } else { "apiVersion" };
        let message = format!("this is not a Kubernetes object: it has no {missing}");
        return Err(SchemaViolation::new("", message));
    }
    let schema = SCHEMAS.iter().find(|(known, _)| *known == kind).map(|(_, schema)| schema);
    let expected_version = if is_core(&kind) { "v1" } else { API_VERSION };
    if schema.is_some() && api_version == expected_version {
        return Ok(schema);
    }
    let group = api_version.split('/').next().unwrap_or_default();
    let resembles_our_group = did_you_mean(group, ["stanchion.dev", "stanchion.io"]).is_some();
    if !resembles_our_group {
        return Ok(None);
    }
    if schema.is_some() && !is_core(&kind) {
        return Err(SchemaViolation::new("/apiVersion", format!("write {API_VERSION}")));
    }
    let advice = did_you_mean(&kind, SCHEMAS.iter().map(|(kind, _)| kind.as_str()));
    let advice = advice.unwrap_or_else(|| "correct it".to_owned());
    Err(SchemaViolation::new("/kind", format!("Stanchion has no {kind}; {advice}")))
}

fn invalid_base64(item: &Value, field: &str) -> Vec<SchemaViolation> {
    let mut violations = Vec::new();
    for (key, value) in item.pointer(field).and_then(Value::as_object).into_iter().flatten() {
        let Some(text) = value.as_str() else { continue };
        if BASE64_STANDARD.decode(text.replace('\n', "")).is_err() {
            let message = "it is not base64; encode it, or give it as text".to_owned();
            violations.push(SchemaViolation::new(&values::child(field, key), message));
        }
    }
    violations
}

fn is_core(kind: &str) -> bool {
    matches!(kind, "Secret" | "ConfigMap")
}

fn text_at(item: &Value, pointer: &str) -> String {
    item.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
}
