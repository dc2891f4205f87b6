//! What the API server would make of one custom resource in another version.

use serde_json::{Value, json};
use stanchion_cluster::{Cluster, Error, MIGRATION_MANAGER, Patch};
use stanchion_model::{Object, crd::Conversion};

/// Two reads of an object are compared only if nobody wrote it in between.
const TRIES: usize = 5;

/// A write that changes nothing. Even as a dry run, its answer has been through the storage version.
fn rewrite() -> Patch {
    Patch::merge(json!({})).by(MIGRATION_MANAGER).dry_run()
}

/// What the webhook loses of `object` on the way to the API version `to`. If that `is_stored`, the
/// object is converted there and back.
pub(super) async fn conversion_loss(
    cluster: &Cluster,
    conversion: &Conversion,
    mut object: Object,
    to: &str,
    mut is_stored: bool,
) -> Result<Vec<String>, Error> {
    let id = object.id();
    for _ in 0..TRIES {
        let other = if is_stored {
            match cluster.patch_object(&object, rewrite()).await {
                Err(error) if error.code() == Some(404) => None,
                // Admission may refuse a write at the old version, but not a read at the new one.
                Err(error) if is_refusal(&error) => {
                    is_stored = false;
                    continue;
                }
                returned => Some(returned?),
            }
        } else {
            cluster.get(to, &id).await?
        };
        let Some(other) = other else { return Ok(Vec::new()) };
        if other.resource_version() == object.resource_version() {
            return Ok(if is_stored {
                conversion.lost_in_round_trip(&object, &other)
            } else {
                conversion.lost_one_way(&object, &other)
            });
        }
        let Some(newer) = cluster.get(object.api_version(), &id).await? else {
            return Ok(Vec::new());
        };
        object = newer;
    }
    Err(Error::refused(409, format!("{id} changes too often to be checked")))
}

/// Why `object` is refused at the version at which it was read: by that version's schema if it
/// `validates`, and by anything that would stop the migration's write if it `rewrites`.
pub(super) async fn refusals(
    cluster: &Cluster,
    object: Object,
    validates: bool,
    rewrites: bool,
) -> Result<Vec<String>, Error> {
    if validates {
        // An update is not validated where it changes nothing. A creation is, before its name is
        // found to be taken.
        let metadata = json!({"name": object.name(), "namespace": object.namespace()});
        match cluster.try_create(&object.clone().with("metadata", metadata)).await {
            // Admission answers 422 too, but may have rules for new objects only.
            Err(error) if error.fails_validation(&object.id()) => {
                return Ok(describe_refusal(&error, &object));
            }
            Err(error) if error.code().is_none() || error.code() == Some(429) => return Err(error),
            _ => {}
        }
    }
    if !rewrites {
        return Ok(Vec::new());
    }
    match cluster.patch_object(&object, rewrite()).await {
        Err(error) if error.code() == Some(404) || error.refuses_dry_run() => Ok(Vec::new()),
        Err(error) if is_refusal(&error) => Ok(describe_refusal(&error, &object)),
        result => result.map(|_| Vec::new()),
    }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code(), Some(400 | 403 | 422)) && !error.is_unauthorized_by_rbac()
}

/// The API server's message quotes values, so all that is taken from it is which fields it names.
fn describe_refusal(error: &Error, object: &Object) -> Vec<String> {
    let mut found = Vec::new();
    named_fields(error, object.json(), "", &mut found);
    for field in error.required_fields() {
        if field.starts_with("spec") || field.starts_with("status") {
            found.push(format!("{field} is now required"));
        }
    }
    if found.is_empty() {
        found.push("the object would be refused".to_owned());
    }
    found
}

fn named_fields(error: &Error, value: &Value, path: &str, found: &mut Vec<String>) {
    let field = path.trim_start_matches('.');
    if !field.is_empty() && error.names_field(field) {
        found.push(format!("{field} would be refused"));
    }
    for (name, inner) in value.as_object().into_iter().flatten() {
        named_fields(error, inner, &format!("{path}.{name}"), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        named_fields(error, item, &format!("{path}[{index}]"), found);
    }
}
