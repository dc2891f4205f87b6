//! The plain verbs, on objects of any kind.

use http::Method;
use serde::de::IgnoredAny;
use serde_json::json;
use stanchion_model::{Object, ObjectId};

use crate::{Cluster, Error, Patch, Resource, request::ApiRequest};

pub(crate) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Debug)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl Cluster {
    /// `None` if the object or its kind is not there.
    pub async fn get(&self, api_version: &str, id: &ObjectId) -> Result<Option<Object>, Error> {
        absent_as_none(
            async { self.read(&*self.resource(api_version, &id.kind.kind).await?, id).await }.await,
        )
    }

    /// Like [`Self::get`], but the object may have nothing but its `metadata`.
    pub async fn get_metadata(
        &self,
        api_version: &str,
        id: &ObjectId,
    ) -> Result<Option<Object>, Error> {
        let read = async {
            let resource = self.resource(api_version, &id.kind.kind).await?;
            let path = resource.path(id.namespace.as_deref(), &id.name);
            self.send_for(&resource, ApiRequest::get(path).accept(METADATA)).await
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
        self.send_for(resource, ApiRequest::get(resource.path(id.namespace.as_deref(), &id.name)))
            .await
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

    /// Whether the API server and its webhooks would accept a patch.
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
    pub async fn patch_object(&self, live: &Object, patch: Patch) -> Result<Object, Error> {
        self.patch(live.api_version(), &live.id(), patch).await
    }

    pub async fn create(&self, object: &Object) -> Result<Object, Error> {
        self.submit(Method::POST, object, false).await
    }

    /// Whether the API server and its webhooks would let an object be created.
    pub async fn try_create(&self, object: &Object) -> Result<Object, Error> {
        self.submit(Method::POST, object, true).await
    }

    /// Whether an object would be admitted if its name were free. Validation and admission come
    /// before the storage finds the name taken. An unknown field is refused, as in an apply.
    pub(crate) async fn try_create_anew(&self, object: &Object) -> Result<(), Error> {
        let resource = self.resource(object.api_version(), object.kind()).await?;
        let request = ApiRequest::new(Method::POST, resource.collection(object.namespace()))
            .with("fieldManager", stanchion_api::meta::FIELD_MANAGER)
            .with("dryRun", "All")
            .with("fieldValidation", "Strict")
            .accept(METADATA)
            .body("application/json", object.json());
        match self.send_for::<IgnoredAny>(&resource, request).await {
            Err(error) if !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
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
        let request = ApiRequest::new(method, path)
            .with("fieldManager", stanchion_api::meta::FIELD_MANAGER)
            .with("dryRun", dry_run.then_some("All"))
            .body("application/json", object.json());
        self.send_for(&resource, request).await
    }

    /// Deletes this very object, never another that has since taken its name.
    pub async fn delete(&self, live: &Object, propagation: Propagation) -> Result<(), Error> {
        let resource = self.resource(live.api_version(), live.kind()).await?;
        let options = json!({"preconditions": {"uid": live.uid()}, "propagationPolicy": format!("{propagation:?}")});
        let request = ApiRequest::new(Method::DELETE, resource.path(live.namespace(), live.name()))
            .body("application/json", &options);
        absent_as_none(self.send_raw(request).await).map(drop)
    }

    /// The last lines that a container printed.
    pub async fn log_tail(&self, pod: &Object, container: &str) -> Result<String, Error> {
        let path = self.resource("v1", "Pod").await?.path(pod.namespace(), pod.name()) + "/log";
        let request = ApiRequest::get(path)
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
