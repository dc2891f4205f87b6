//! Reads manifests, layers and lists from one repository of a registry.

use bytes::Bytes;
use reqwest::{StatusCode, header::HeaderName};
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;
use url::{Position, Url};

use super::{
    client::{RegistryClient, RegistryRequest},
    manifest::Descriptor,
};
use crate::{
    content::blob::SourceBlob,
    fetch_context::FetchContext,
    http::{
        HttpResponse, Verb,
        endpoint::{SourceEndpoint, display_url},
    },
    util::limits,
};

const CONTENT_DIGEST: HeaderName = HeaderName::from_static("docker-content-digest");

pub struct OciRepository<'a> {
    context: &'a FetchContext<'a>,
    client: RegistryClient<'a>,
    /// As the source names it.
    origin: Url,
    /// A tag that the reference itself gave.
    pub tag: Option<String>,
}

impl<'a> OciRepository<'a> {
    pub fn open(context: &'a FetchContext<'a>, endpoint: &SourceEndpoint) -> Result<Self, Fault> {
        let invalid = || {
            Reason::InvalidSpec.terminal(format!(
                "{} is not a repository; write oci://registry/name in lower case, \
                 and give a digest in `digest`",
                display_url(&endpoint.url)
            ))
        };
        let path = endpoint.url.path().trim_matches('/');
        let (name, tag) =
            path.split_once(':').map_or((path, None), |(name, tag)| (name, Some(tag)));
        let is_name = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-' | '/');
        let is_tag = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-' | '+');
        if name.is_empty() || !name.chars().all(is_name) || !tag.unwrap_or("").chars().all(is_tag) {
            return Err(invalid());
        }
        let (host, name) = match &endpoint.url[Position::BeforeHost..Position::AfterPort] {
            "" => return Err(invalid()),
            "docker.io" if name.contains('/') => ("registry-1.docker.io", name.to_owned()),
            "docker.io" => ("registry-1.docker.io", format!("library/{name}")),
            host => (host, name.to_owned()),
        };
        let scheme = match endpoint.url.scheme() {
            "oci" | "https" => "https",
            "http" => "http",
            _ => return Err(invalid()),
        };
        let base = Url::parse(&format!("{scheme}://{host}/v2/{name}/")).map_err(|_| invalid())?;
        let base = SourceEndpoint { url: base, ..endpoint.clone() };
        Ok(Self {
            context,
            client: RegistryClient::new(context, base, name),
            origin: endpoint.url.clone(),
            tag: tag.map(Into::into),
        })
    }

    /// The manifest or index with this tag or digest, if there is one.
    pub async fn manifest(&mut self, reference: &str) -> Result<Option<SourceBlob>, Fault> {
        let part = format!("manifests/{reference}");
        let response = self.send(Verb::Get, &part).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.read(&part, response, limits::DOCUMENT).await.map(Some)
    }

    /// Where a tag points, if the registry tells. Unlike a GET, this does not count as a pull.
    pub async fn digest_of(&mut self, tag: &str) -> Result<Option<Digest>, Fault> {
        let response = self.send(Verb::Head, &format!("manifests/{tag}")).await?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            return Err(response.fault());
        }
        Ok(response.success().ok().and_then(|found| found.header(CONTENT_DIGEST).parse().ok()))
    }

    pub async fn layer(&mut self, layer: &Descriptor, limit: u64) -> Result<SourceBlob, Fault> {
        self.by_digest("blobs", layer, limit).await
    }

    pub async fn listed_manifest(&mut self, listed: &Descriptor) -> Result<SourceBlob, Fault> {
        self.by_digest("manifests", listed, limits::DOCUMENT).await
    }

    async fn by_digest(
        &mut self,
        kind: &str,
        listed: &Descriptor,
        limit: u64,
    ) -> Result<SourceBlob, Fault> {
        let part = format!("{kind}/{}", listed.digest);
        let response = self
            .client
            .send(RegistryRequest { verb: Verb::Get, target: &part, allows_plain: true })
            .await?;
        let blob = self.read(&part, response, limit).await?;
        if blob.digest() != listed.digest || blob.size() != listed.size {
            return Err(Reason::DigestMismatch.terminal(format!(
                "a part of {} is {} of {} bytes, but its manifest lists {} of {}; push it again",
                self.context.name,
                blob.digest(),
                blob.size(),
                listed.digest,
                listed.size
            )));
        }
        Ok(blob)
    }

    pub async fn send(&mut self, verb: Verb<'_>, target: &str) -> Result<HttpResponse, Fault> {
        let allows_plain = self.context.is_pinned();
        self.client.send(RegistryRequest { verb, target, allows_plain }).await
    }

    /// The bodies of all pages of a list, or `None` if it is over the limits.
    pub async fn pages(&mut self, first: HttpResponse) -> Result<Option<Vec<Bytes>>, Fault> {
        let (mut response, mut pages) = (first, Vec::new());
        loop {
            let next = response.next_page();
            pages.push(response.success()?.bytes(limits::DOCUMENT).await?);
            let Some(next) = next else { return Ok(Some(pages)) };
            let size: usize = pages.iter().map(Bytes::len).sum();
            if pages.len() == limits::PAGES || size as u64 >= limits::DOCUMENT {
                return Ok(None);
            }
            response = self.send(Verb::Get, next.as_str()).await?;
        }
    }

    /// `part` is what follows the repository's name, such as `manifests/1.0.0`.
    pub fn add_to_mirror(&self, part: &str, blob: &SourceBlob) {
        self.context.add_to_mirror(|copy| copy.of_registry(&self.origin, part, blob));
    }

    async fn read(
        &self,
        part: &str,
        response: HttpResponse,
        limit: u64,
    ) -> Result<SourceBlob, Fault> {
        let blob = response.success()?.blob(limit).await?;
        self.add_to_mirror(part, &blob);
        Ok(blob)
    }
}
