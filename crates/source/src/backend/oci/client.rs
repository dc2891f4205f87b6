//! Sends requests to one repository of a registry, logging in as the registry asks.

use reqwest::{StatusCode, header};
use stanchion_api::{Fault, Reason};
use url::{Host, Url};

use super::{challenge::BearerChallenge, token};
use crate::{
    fetch_context::FetchContext,
    http::{
        Authorization, HttpRequest, HttpResponse, Login, Verb,
        endpoint::{SourceEndpoint, is_same_host},
    },
};

const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, */*";

pub struct RegistryClient<'a> {
    context: &'a FetchContext<'a>,
    /// At `https://host/v2/name/`.
    base: SourceEndpoint,
    name: String,
    /// What the next request carries.
    authorization: Option<Authorization>,
}

/// A path below the repository, or the URL of a list's next page.
#[derive(Clone, Copy)]
pub struct RegistryRequest<'a> {
    pub verb: Verb<'a>,
    pub target: &'a str,
    pub allows_plain: bool,
}

impl<'a> RegistryClient<'a> {
    /// A password waits until it is asked for: ECR Public answers one with 400, and Azure with a
    /// challenge that does not name its token service.
    pub fn new(context: &'a FetchContext<'a>, base: SourceEndpoint, name: String) -> Self {
        let authorization = match &base.login {
            Some(Login::Token(token)) => Some(token.clone()),
            _ => None,
        };
        Self { context, base, name, authorization }
    }

    pub async fn send(&mut self, request: RegistryRequest<'_>) -> Result<HttpResponse, Fault> {
        let mut response = self.send_once(request).await?;
        if !response.is_from_same_host() || !is_same_host(&self.base.url, &self.url(request)?) {
            return Ok(response);
        }
        if self.challenge(&response).is_none() {
            response = self.offer_password(request, response).await?;
        }
        let Some(challenge) = self.challenge(&response) else { return Ok(response) };
        match token::request(&self.context.http, &self.base, challenge).await {
            Ok(token) => {
                self.authorization = Some(token);
                self.send_once(request).await
            }
            // A registry behind a proxy may name a token service that is out of reach, and still
            // take the password itself.
            Err(fault) => {
                let response = self.offer_password(request, response).await?;
                if response.status().is_success() { Ok(response) } else { Err(fault) }
            }
        }
    }

    fn challenge(&self, response: &HttpResponse) -> Option<BearerChallenge> {
        if response.status() != StatusCode::UNAUTHORIZED || !response.is_from_same_host() {
            return None;
        }
        let header = response.header(header::WWW_AUTHENTICATE);
        BearerChallenge::parse(&header, &self.base.url, &self.name)
    }

    /// Answers a Basic challenge, and a registry that hides from strangers behind 403 or 404.
    async fn offer_password(
        &mut self,
        request: RegistryRequest<'_>,
        refusal: HttpResponse,
    ) -> Result<HttpResponse, Fault> {
        let password = self.base.login.as_ref().and_then(Login::authorization);
        let is_refused = matches!(refusal.status().as_u16(), 401 | 403 | 404);
        if !is_refused || self.authorization.is_some() || password.is_none() {
            return Ok(refusal);
        }
        self.authorization = password.cloned();
        let response = self.send_once(request).await?;
        if response.status() == StatusCode::BAD_REQUEST {
            self.authorization = None;
            return Ok(refusal);
        }
        Ok(response)
    }

    async fn send_once(&mut self, request: RegistryRequest<'_>) -> Result<HttpResponse, Fault> {
        loop {
            let url = self.url(request)?;
            let is_registry = is_same_host(&self.base.url, &url);
            let sent = self.context.http.send(HttpRequest {
                verb: request.verb,
                url: &url,
                login: if is_registry { self.authorization.as_ref() } else { None },
                accept: ACCEPT,
                allows_plain: request.allows_plain,
                mirrored: self.base.mirrored,
            });
            match sent.await {
                Err(failure) if failure.is_not_tls && self.base.url.scheme() == "https" => {
                    self.fall_back_to_plain()?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn url(&self, request: RegistryRequest<'_>) -> Result<Url, Fault> {
        self.base.url.join(request.target).map_err(|error| {
            Reason::InvalidSpec.terminal(format!("{} is not valid ({error})", self.context.name))
        })
    }

    /// `oci://` does not say whether a registry has TLS. Anyone on the network path can pretend that it has
    /// none, so the bytes must be pinned and no login may cross the network.
    fn fall_back_to_plain(&mut self) -> Result<(), Fault> {
        let is_loopback = match self.base.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let has_login = self.base.login.is_some() || self.authorization.is_some();
        let advice = if !self.context.is_pinned() {
            "give a `digest`, or serve it with TLS"
        } else if has_login && !is_loopback {
            "credentials are not sent that way automatically, so serve it with TLS"
        } else {
            let port = self.base.url.port_or_known_default();
            if self.base.url.set_scheme("http").and(self.base.url.set_port(port)).is_ok() {
                return Ok(());
            }
            "serve it with TLS"
        };
        Err(Reason::SourceRefused
            .terminal(format!("the registry of {} uses plain HTTP; {advice}", self.context.name)))
    }
}
