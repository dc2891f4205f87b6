//! HTTP requests, with the rules that hold at every step of a redirect.

use reqwest::{Client, Response, header, redirect};
use rustls::RootCertStore;
use stanchion_api::{Fault, Reason};
use url::Url;

use super::{
    HttpResponse, RequestError,
    authorization::{Authorization, Login},
    cooldown::Cooldown,
    credentials,
    endpoint::{SourceEndpoint, display_url, is_same_host},
    guard::AddressGuard,
    tls,
};
use crate::{
    request::SourceAccess,
    util::{disk::DiskBudget, limits},
};

const SOURCE_CA: &str = "caSecretRef";
const MIRROR_CA: &str = "mirrors.caSecretRef";

/// A client for one fetch, with the proxies of the environment.
pub struct HttpClient {
    for_source: Client,
    /// Also trusts the mirrors' CA, which must not vouch for a server that gets the source's login.
    for_mirrors: Client,
    guard: AddressGuard,
    disk: DiskBudget,
    cooldown: Cooldown,
    login_advice: &'static str,
}

#[derive(Clone, Copy)]
pub struct HttpRequest<'a> {
    pub verb: Verb<'a>,
    pub url: &'a Url,
    pub login: Option<&'a Authorization>,
    pub accept: &'a str,
    /// Whether the bytes are checked some other way than by TLS.
    pub allows_plain: bool,
    pub mirrored: bool,
}

#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Get,
    Head,
    /// A form, which is as secret as a login.
    Post(&'a str),
}

impl<'a> HttpRequest<'a> {
    pub fn get(endpoint: &'a SourceEndpoint, allows_plain: bool) -> Self {
        let SourceEndpoint { url, login, mirrored } = endpoint;
        let login = login.as_ref().and_then(Login::authorization);
        Self { verb: Verb::Get, url, login, accept: "*/*", allows_plain, mirrored: *mirrored }
    }
}

impl HttpClient {
    pub fn new(
        roots: &RootCertStore,
        access: &SourceAccess,
        disk: DiskBudget,
        cooldown: Cooldown,
    ) -> Result<Self, Fault> {
        Self::with_guard(roots, access, disk, cooldown, AddressGuard::default())
    }

    fn with_guard(
        roots: &RootCertStore,
        access: &SourceAccess,
        disk: DiskBudget,
        cooldown: Cooldown,
        guard: AddressGuard,
    ) -> Result<Self, Fault> {
        let trusting = |private| client(tls::config(roots.clone(), private)?, guard);
        let own = access.ca.as_ref().map_or(Ok(Vec::new()), |ca| tls::authority(ca, SOURCE_CA))?;
        let for_source = trusting(own.clone())?;
        let for_mirrors = match &access.mirror_ca {
            Some(ca) => trusting([own, tls::authority(ca, MIRROR_CA)?].concat())?,
            None => for_source.clone(),
        };
        let login_advice = credentials::advice(access.credentials.as_ref());
        Ok(Self { for_source, for_mirrors, guard, disk, cooldown, login_advice })
    }

    /// The last response of a chain of redirects, whatever its status. One that asks to come back
    /// later is an error, so that no caller takes it for a missing file or signature.
    pub async fn send(&self, request: HttpRequest<'_>) -> Result<HttpResponse, RequestError> {
        let mut waits = 0;
        loop {
            self.cooldown.pass().await?;
            let response = self.follow_redirects(request).await?;
            let Some((wait, fault)) = response.postponement() else { return Ok(response) };
            self.cooldown.start(wait, fault.clone());
            waits += 1;
            if waits > limits::SHORT_WAITS {
                return Err(fault.into());
            }
        }
    }

    async fn follow_redirects(
        &self,
        request: HttpRequest<'_>,
    ) -> Result<HttpResponse, RequestError> {
        let (client, ca_field) = if request.mirrored {
            (&self.for_mirrors, MIRROR_CA)
        } else {
            (&self.for_source, SOURCE_CA)
        };
        let mut url = request.url.clone();
        let mut name = display_url(&url);
        // Stays false once a redirect has left the host: another host must not choose which URL
        // gets the credentials.
        let mut same_host = true;
        for _ in 0..=limits::REDIRECTS {
            self.admit(&url, &name, request.allows_plain).await?;
            let mut builder = match request.verb {
                Verb::Post(form) if same_host => client
                    .post(url.clone())
                    .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                    .body(form.to_owned()),
                Verb::Get | Verb::Post(_) => client.get(url.clone()),
                Verb::Head => client.head(url.clone()),
            };
            if same_host && let Some(login) = request.login {
                builder = builder.header(header::AUTHORIZATION, login.header());
            }
            let response = builder
                .header(header::ACCEPT, request.accept)
                .send()
                .await
                .map_err(|error| RequestError::of_connection(&name, error, ca_field))?;
            let Some(next) = redirection(&response) else {
                let (disk, server) =
                    (self.disk.clone(), request.url.origin().ascii_serialization());
                return Ok(HttpResponse::new(
                    response,
                    name,
                    same_host,
                    self.login_advice,
                    disk,
                    server,
                ));
            };
            same_host &= is_same_host(&url, &next);
            url = next;
            // The path of a redirect can be a signed one, so only its host is named.
            let host = url.origin().ascii_serialization();
            name = format!("{} (redirected to {host})", display_url(request.url));
        }
        Err(Reason::SourceUnavailable
            .persistent(format!("{name} redirects over {} times; check the URL", limits::REDIRECTS))
            .into())
    }

    async fn admit(&self, url: &Url, name: &str, allows_plain: bool) -> Result<(), RequestError> {
        let refused = |cause| Reason::SourceRefused.terminal(format!("{name} {cause}")).into();
        match url.scheme() {
            "http" if !allows_plain => {
                Err(refused("uses plain HTTP; give a `digest`, or use HTTPS"))
            }
            "http" | "https" => {
                self.guard.check(url).await.map_err(|refused_address| {
                    RequestError::refused_address(name, &refused_address)
                })
            }
            _ => Err(refused("is neither HTTPS nor HTTP; use one of those")),
        }
    }
}

fn client(tls: rustls::ClientConfig, guard: AddressGuard) -> Result<Client, Fault> {
    Client::builder()
        .user_agent(concat!("stanchion/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls)
        .dns_resolver(guard)
        .redirect(redirect::Policy::none())
        .connect_timeout(limits::CONNECT)
        .read_timeout(limits::READ)
        .build()
        .map_err(|error| RequestError::of_request("the source", error).into())
}

fn redirection(response: &Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    let mut next = response.url().join(location).ok()?;
    // The client would turn userinfo into a header of its own.
    Login::take_from(&mut next);
    matches!(response.status().as_u16(), 301..=303 | 307 | 308).then_some(next)
}

#[cfg(test)]
mod tests {

    use axum::{Router, response::Redirect};
    use tokio::net::TcpListener;

    use super::*;

    /// The guards here refuse a loopback address, so that a broken one reaches only this test.
    async fn refusal(refuses: fn(&str) -> bool, url: String) -> Fault {
        let (roots, access) = (RootCertStore::empty(), SourceAccess::default());
        let http = HttpClient::with_guard(
            &roots,
            &access,
            DiskBudget::default(),
            crate::http::Cooldowns::default().of(stanchion_model::Digest::of("")),
            AddressGuard { refuses },
        );
        let endpoint = SourceEndpoint { url: url.parse().unwrap(), login: None, mirrored: false };
        http.unwrap().send(HttpRequest::get(&endpoint, true)).await.err().unwrap().into()
    }

    async fn serve(address: &str, router: Router) -> u16 {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, router).into_future());
        port
    }

    #[tokio::test]
    async fn a_name_is_refused_for_the_address_that_it_resolves_to() {
        let port = serve("127.0.0.1", Router::new()).await;
        let fault = refusal(|host| host == "127.0.0.1", format!("http://localhost:{port}/")).await;
        assert_eq!(fault.reason, Reason::SourceRefused, "{fault}");
    }

    #[tokio::test]
    async fn a_redirect_to_a_guarded_address_is_refused() {
        let target = format!("http://127.0.0.2:{}/", serve("127.0.0.2", Router::new()).await);
        let redirect = Router::new().fallback(async move || Redirect::temporary(&target));
        let url = format!("http://127.0.0.1:{}/", serve("127.0.0.1", redirect).await);
        let fault = refusal(|host| host == "127.0.0.2", url).await;
        assert_eq!(fault.reason, Reason::SourceRefused, "{fault}");
        assert!(fault.message.contains("redirected to http://127.0.0.2"), "{fault}");
    }
}
