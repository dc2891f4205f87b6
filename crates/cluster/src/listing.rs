//! Lists, in pages that keep within the limit on a response.

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use stanchion_model::Object;

use crate::{Cluster, Error, Resource, request::ApiRequest};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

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
struct ListPage<T> {
    metadata: ListMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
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

        let page: ListPage<T> = loop {
            let request = ApiRequest::get(self.resource.collection(self.namespace))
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
}
