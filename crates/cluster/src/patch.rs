//! The kinds of patch, and the request that each makes.

use http::Method;
use serde_json::Value;
use stanchion_model::ObjectId;

use crate::{Resource, request::ApiRequest};

/// A change to one object.
pub struct Patch {
    content_type: &'static str,
    body: Value,
    manager: &'static str,
    subresource: &'static str,
    validation: Option<&'static str>,
    force: bool,
    dry_run: bool,
}

impl Patch {
    fn new(content_type: &'static str, body: Value) -> Self {
        Self {
            content_type,
            body,
            manager: stanchion_api::meta::FIELD_MANAGER,
            subresource: "",
            validation: None,
            force: false,
            dry_run: false,
        }
    }

    pub fn merge(body: Value) -> Self {
        Self::new("application/merge-patch+json", body)
    }

    pub fn json(operations: Value) -> Self {
        Self::new("application/json-patch+json", operations)
    }

    /// A server-side apply. With `force`, it takes fields from other managers.
    pub fn apply(body: Value, force: bool) -> Self {
        // By default the server parses the YAML a second time, only to warn of repeated keys, and a
        // JSON value has none. An apply of a field that the schema lacks is refused all the same.
        Self {
            force,
            validation: Some("Ignore"),
            ..Self::new("application/apply-patch+yaml", body)
        }
    }

    /// A field that the schema lacks is refused, where a patch would otherwise drop it.
    pub fn strict(self) -> Self {
        Self { validation: Some("Strict"), ..self }
    }

    pub fn by(self, manager: &'static str) -> Self {
        Self { manager, ..self }
    }

    /// Such as `/status`.
    pub fn on(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    pub(crate) fn request(&self, resource: &Resource, id: &ObjectId) -> ApiRequest {
        ApiRequest::new(
            Method::PATCH,
            resource.path(id.namespace.as_deref(), &id.name) + self.subresource,
        )
        .with("fieldManager", self.manager)
        .with("force", self.force.then_some("true"))
        .with("dryRun", self.dry_run.then_some("All"))
        .with("fieldValidation", self.validation)
        .body(self.content_type, &self.body)
    }
}
