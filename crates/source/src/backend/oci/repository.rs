//! Reads from one repository of a registry, logging in as the registry asks.

use reqwest::{StatusCode, header};
use serde::Deserialize;
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;
use url::{Host, Position, Url};

use super::{challenge, manifest::Descriptor};
use crate::{
    content::blob::SourceBlob,
    fetch_context::FetchContext,
    http::{
        GetRequest, HttpResponse,
        credentials::Authorization,
        endpoint::{SourceEndpoint, display_url},
    },
    util::limits,
};

const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, */*";
const TAG_PAGES: usize = 10;

pub struct OciRepository<'a> {
    context: &'a FetchContext<'a>,
    /// `https://host/v2/name/`
    base: Url,
    name: String,
    /// As the source names it.
    origin: Url,
    /// A tag that the reference itself gave.
    pub tag: Option<String>,
    mirrored: bool,
    login: Option<Authorization>,
    token: Option<Authorization>,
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
        Ok(Self {
            context,
            base,
            name,
            origin: endpoint.url.clone(),
            tag: tag.map(Into::into),
            mirrored: endpoint.mirrored,
            login: endpoint.login.clone(),
            token: None,
        })
    }

    /// The manifest or index with this tag or digest, if there is one.
    pub async fn manifest(&mut self, reference: &str) -> Result<Option<SourceBlob>, Fault> {
        let part = format!("manifests/{reference}");
        let response = self.get(&part, self.context.is_pinned()).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.read(&part, response, limits::DOCUMENT).await.map(Some)
    }

    /// The index of what refers to a manifest, from the referrers API or else the tag that stands
    /// in for it. Registries without that API refuse it in many ways.
    pub async fn referrers(&mut self, subject: Digest) -> Result<Option<SourceBlob>, Fault> {
        let part = format!("referrers/{subject}");
        let response = self.get(&part, self.context.is_pinned()).await?;
        if response.status().is_client_error() && response.status() != StatusCode::TOO_MANY_REQUESTS
        {
            return self.manifest(&format!("sha256-{}", subject.hex())).await;
        }
        self.read(&part, response, limits::DOCUMENT).await.map(Some)
    }

    pub async fn layer(&mut self, layer: &Descriptor, limit: u64) -> Result<SourceBlob, Fault> {
        let part = format!("blobs/{}", layer.digest);
        let response = self.get(&part, true).await?;
        let blob = self.read(&part, response, limit).await?;
        if blob.digest() != layer.digest || blob.size() != layer.size {
            return Err(Reason::DigestMismatch.terminal(format!(
                "a layer of {} is {} of {} bytes, but its manifest lists {} of {}; push it again",
                self.context.name,
                blob.digest(),
                blob.size(),
                layer.digest,
                layer.size
            )));
        }
        Ok(blob)
    }

    /// As many tags as the registry cares to list: they serve only to word a message.
    pub async fn tags(&mut self) -> Vec<String> {
        #[derive(Deserialize)]
        struct TagPage {
            tags: Vec<String>,
        }
        let mut tags = Vec::new();
        let mut path = "tags/list?n=1000".to_owned();
        for _ in 0..TAG_PAGES {
            let Ok(response) = self.get(&path, self.context.is_pinned()).await else { break };
            let has_more = response.own_headers(header::LINK).next().is_some();
            let body = response.bytes(limits::MIB).await.unwrap_or_default();
            tags.extend(
                serde_json::from_slice(&body).map_or(Vec::new(), |page: TagPage| page.tags),
            );
            match tags.last() {
                Some(last) if has_more => path = format!("tags/list?n=1000&last={last}"),
                _ => break,
            }
        }
        tags
    }

    async fn read(
        &self,
        part: &str,
        response: HttpResponse,
        limit: u64,
    ) -> Result<SourceBlob, Fault> {
        let blob = response.success()?.blob(limit).await?;
        self.context.add_to_mirror(|copy| copy.of_registry(&self.origin, part, &blob));
        Ok(blob)
    }

    async fn get(&mut self, path: &str, allows_plain: bool) -> Result<HttpResponse, Fault> {
        let response = self.send(path, allows_plain).await?;
        let challenge = response
            .own_headers(header::WWW_AUTHENTICATE)
            .find_map(|challenge| challenge::token_url(challenge, &self.name));
        match challenge {
            Some(url) if response.status() == StatusCode::UNAUTHORIZED => {
                self.token = Some(self.token_from(&url).await?);
                self.send(path, allows_plain).await
            }
            _ => Ok(response),
        }
    }

    async fn send(&mut self, path: &str, allows_plain: bool) -> Result<HttpResponse, Fault> {
        loop {
            let url = self.base.join(path).map_err(|error| {
                Reason::InvalidSpec
                    .terminal(format!("{} is not valid ({error})", self.context.name))
            })?;
            let login = self.token.as_ref().or(self.login.as_ref());
            let get = GetRequest {
                url: &url,
                login,
                accept: ACCEPT,
                allows_plain,
                mirrored: self.mirrored,
            };
            match self.context.http.get(get).await {
                Err(failure) if failure.is_not_tls && self.base.scheme() == "https" => {
                    self.fall_back_to_plain()?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// `oci://` does not say whether a registry has TLS. Anyone on the network path can pretend that it has
    /// none, so the bytes must be pinned and no login may cross the network.
    fn fall_back_to_plain(&mut self) -> Result<(), Fault> {
        let is_loopback = match self.base.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let has_login = self.login.is_some() || self.token.is_some();
        let advice = if !self.context.is_pinned() {
            "give a `digest`, or serve it with TLS"
        } else if has_login && !is_loopback {
            "credentials are not sent that way automatically, so serve it with TLS"
        } else {
            let port = self.base.port_or_known_default();
            if self.base.set_scheme("http").and(self.base.set_port(port)).is_ok() {
                return Ok(());
            }
            "serve it with TLS"
        };
        Err(Reason::SourceRefused
            .terminal(format!("the registry of {} uses plain HTTP; {advice}", self.context.name)))
    }

    /// The token service is the one other host that gets the login, since the registry names it.
    async fn token_from(&self, url: &Url) -> Result<Authorization, Fault> {
        #[derive(Deserialize)]
        struct TokenResponse {
            token: Option<String>,
            access_token: Option<String>,
        }
        let allows_plain = self.base.scheme() == "http";
        let (login, mirrored) = (self.login.as_ref(), self.mirrored);
        let get = GetRequest { url, login, accept: "application/json", allows_plain, mirrored };
        let body = self.context.http.get(get).await?.success()?.bytes(limits::DOCUMENT).await?;
        let issued = serde_json::from_slice::<TokenResponse>(&body).ok();
        let token = issued
            .and_then(|issued| issued.token.filter(|t| !t.is_empty()).or(issued.access_token));
        token.and_then(|token| Authorization::bearer(token.as_bytes())).ok_or_else(|| {
            Reason::SourceUnavailable.persistent(format!(
                "{} gave no token; check `credentialsSecretRef`",
                display_url(url)
            ))
        })
    }
}
