//! The plain verbs, on objects of any kind.

use std::sync::Arc;

use http::Method;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use stanchion_model::{Object, ObjectId};

use crate::{Cluster, Error, Resource, request::Request};

pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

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
            manager: stanchion_api::mark::FIELD_MANAGER,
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

    fn request(&self, resource: &Resource, id: &ObjectId) -> Request {
        Request::new(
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

#[derive(Clone, Copy, Debug)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// A list that is read page by page.
pub struct Listing<'a> {
    cluster: &'a Cluster,
    resource: Arc<Resource>,
    namespace: Option<&'a str>,
    selector: Option<&'a str>,
    fields: Option<&'static str>,
    accept: &'static str,
    limit: u32,
    /// `None` after the last page.
    next: Option<String>,
    /// The `resourceVersion` of the list, once a page has been read.
    pub(crate) version: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Listing<'_> {
    /// Only the objects that a field selector matches.
    pub fn having(self, fields: &'static str) -> Self {
        Self { fields: Some(fields), ..self }
    }

    pub(crate) fn metadata_only(self) -> Self {
        Self { accept: METADATA_LIST, limit: 250, ..self }
    }

    pub(crate) fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }

    pub(crate) async fn next_as<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Error> {
        let Some(token) = self.next.take() else { return Ok(None) };

        let page: Page<T> = loop {
            let request = Request::get(self.resource.collection(self.namespace))
                .accept(self.accept)
                .with("labelSelector", self.selector)
                .with("fieldSelector", self.fields)
                .with("limit", self.limit.to_string().as_str())
                .with("continue", Some(token.as_str()).filter(|token| !token.is_empty()));
            match self.cluster.send_for(&self.resource, request).await {
                Err(Error::TooLarge) if self.limit > 1 => self.limit = self.limit.div_ceil(4),
                page => break page?,
            }
        };

        self.next = Some(page.metadata.r#continue).filter(|token| !token.is_empty());
        self.version = page.metadata.resource_version;
        Ok(Some(page.items.unwrap_or_default()))
    }

    pub async fn next_page(&mut self) -> Result<Option<Vec<Object>>, Error> {
        let Some(items) = self.next_as::<Value>().await? else { return Ok(None) };
        // The items of a built-in kind's list do not say what they are.
        let typed = items.into_iter().filter(Value::is_object).map(|mut item| {
            item["apiVersion"] = self.resource.api_version.as_str().into();
            item["kind"] = self.resource.kind.as_str().into();
            Object::try_from(item).map_err(|error| Error::Garbled(error.to_string()))
        });
        typed.collect::<Result<_, _>>().map(Some)
    }

    pub async fn all(mut self) -> Result<Vec<Object>, Error> {
        let mut all = Vec::new();
        while let Some(page) = self.next_page().await? {
            all.extend(page);
        }
        Ok(all)
    }
}

impl Cluster {
    /// `None` if the object or its kind is not there.
    pub async fn get(&self, api_version: &str, id: &ObjectId) -> Result<Option<Object>, Error> {
        absent_as_none(
            async { self.read(&*self.resource(api_version, &id.kind.kind).await?, id).await }.await,
        )
    }

    /// Like [`Self::get`], but all that it gives may be the `metadata`.
    pub async fn get_metadata(
        &self,
        api_version: &str,
        id: &ObjectId,
    ) -> Result<Option<Object>, Error> {
        let read = async {
            let resource = self.resource(api_version, &id.kind.kind).await?;
            let path = resource.path(id.namespace.as_deref(), &id.name);
            self.send_for(&resource, Request::get(path).accept(METADATA)).await
        };
        absent_as_none(read.await)
    }

    /// Like [`Self::get`], at whichever version is served.
    pub async fn find(&self, id: &ObjectId) -> Result<Option<Object>, Error> {
        let read = async || self.read(&*self.preferred(&id.kind).await?, id).await;
        match read().await {
            // The version that was cached may be all that has gone.
            Err(Error::NotServed(_)) => absent_as_none(read().await),
            result => absent_as_none(result),
        }
    }

    async fn read(&self, resource: &Resource, id: &ObjectId) -> Result<Object, Error> {
        self.send_for(resource, Request::get(resource.path(id.namespace.as_deref(), &id.name)))
            .await
    }

    /// With no namespace, across all of them.
    pub fn list<'a>(
        &'a self,
        resource: Arc<Resource>,
        namespace: Option<&'a str>,
        selector: Option<&'a str>,
    ) -> Listing<'a> {
        let (accept, next) = ("application/json", Some(String::new()));
        Listing {
            cluster: self,
            resource,
            namespace,
            selector,
            fields: None,
            accept,
            limit: 100,
            next,
            version: String::new(),
        }
    }

    pub async fn list_all(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<Vec<Object>, Error> {
        self.list(self.resource(api_version, kind).await?, namespace, selector).all().await
    }

    pub async fn patch(
        &self,
        api_version: &str,
        id: &ObjectId,
        patch: Patch,
    ) -> Result<Object, Error> {
        let resource = self.resource(api_version, &id.kind.kind).await?;
        self.send_for(&resource, patch.request(&resource, id)).await
    }

    /// Whether the API server and its webhooks would take a patch.
    pub async fn try_patch(
        &self,
        api_version: &str,
        id: &ObjectId,
        patch: Patch,
    ) -> Result<(), Error> {
        let resource = self.resource(api_version, &id.kind.kind).await?;
        let request = patch.dry_run().request(&resource, id).accept(METADATA);
        self.send_for::<IgnoredAny>(&resource, request).await.map(drop)
    }

    /// Patches an object that has been read.
    pub async fn amend(&self, live: &Object, patch: Patch) -> Result<Object, Error> {
        self.patch(live.api_version(), &live.id(), patch).await
    }

    pub async fn create(&self, object: &Object) -> Result<Object, Error> {
        self.submit(Method::POST, object, false).await
    }

    /// Whether the API server and its webhooks would let an object be created.
    pub async fn try_create(&self, object: &Object) -> Result<Object, Error> {
        self.submit(Method::POST, object, true).await
    }

    /// Fails with a conflict unless the object's `resourceVersion` is still the stored one.
    pub async fn replace(&self, object: &Object) -> Result<Object, Error> {
        self.submit(Method::PUT, object, false).await
    }

    async fn submit(
        &self,
        method: Method,
        object: &Object,
        dry_run: bool,
    ) -> Result<Object, Error> {
        let resource = self.resource(object.api_version(), object.kind()).await?;
        let path = match method {
            Method::POST => resource.collection(object.namespace()),
            _ => resource.path(object.namespace(), object.name()),
        };
        let request = Request::new(method, path)
            .with("fieldManager", stanchion_api::mark::FIELD_MANAGER)
            .with("dryRun", dry_run.then_some("All"))
            .body("application/json", object.json());
        self.send_for(&resource, request).await
    }

    /// Deletes this very object, never another that has since taken its name.
    pub async fn delete(&self, live: &Object, propagation: Propagation) -> Result<(), Error> {
        let resource = self.resource(live.api_version(), live.kind()).await?;
        let options = json!({"preconditions": {"uid": live.uid()}, "propagationPolicy": format!("{propagation:?}")});
        let request = Request::new(Method::DELETE, resource.path(live.namespace(), live.name()))
            .body("application/json", &options);
        absent_as_none(self.send_raw(request).await).map(drop)
    }

    /// The last lines that a container printed.
    pub async fn log_tail(&self, pod: &Object, container: &str) -> Result<String, Error> {
        let path = self.resource("v1", "Pod").await?.path(pod.namespace(), pod.name()) + "/log";
        let request = Request::get(path)
            .accept("*/*")
            .with("container", container)
            .with("tailLines", "20")
            .with("limitBytes", "65536");
        Ok(String::from_utf8_lossy(&self.send_raw(request).await?).trim_end().to_owned())
    }
}

pub(crate) fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_absence() => Ok(None),
        result => result.map(Some),
    }
}
