//! HTTP GET, with the rules that hold at every hop of a redirect.

mod failure;
mod guard;
mod reply;
pub mod tls;

pub use failure::Failure;
use guard::Guard;
pub use reply::Reply;
use reqwest::{Client, Response, header, redirect};
use rustls::RootCertStore;
use stanchion_api::{Fault, Reason};
use url::Url;

use crate::{
    Access,
    credentials::Login,
    limits,
    place::{Place, is_same_host, show},
    volume::Volume,
};

const SOURCE_CA: &str = "caSecretRef";
const MIRROR_CA: &str = "mirrors.caSecretRef";

/// A client for one fetch. It takes its proxies from the environment.
pub struct Http {
    for_source: Client,
    /// Also trusts the mirrors' CA, which must not vouch for a server that gets the source's login.
    for_mirrors: Client,
    guard: Guard,
    volume: Volume,
}

pub struct Get<'a> {
    pub url: &'a Url,
    pub login: Option<&'a Login>,
    pub accept: &'a str,
    /// Whether the bytes are checked some other way than by TLS.
    pub allows_plain: bool,
    pub mirrored: bool,
}

impl<'a> Get<'a> {
    pub fn of(place: &'a Place, allows_plain: bool) -> Self {
        let Place { url, login, mirrored } = place;
        Self { url, login: login.as_ref(), accept: "*/*", allows_plain, mirrored: *mirrored }
    }
}

impl Http {
    pub fn new(roots: &RootCertStore, access: &Access, volume: Volume) -> Result<Self, Fault> {
        Self::with_guard(roots, access, volume, Guard::default())
    }

    fn with_guard(
        roots: &RootCertStore,
        access: &Access,
        volume: Volume,
        guard: Guard,
    ) -> Result<Self, Fault> {
        let trusting = |private| client(tls::config(roots.clone(), private)?, guard);
        let own = access.ca.as_ref().map_or(Ok(Vec::new()), |ca| tls::authority(ca, SOURCE_CA))?;
        let for_source = trusting(own.clone())?;
        let for_mirrors = match &access.mirror_ca {
            Some(ca) => trusting([own, tls::authority(ca, MIRROR_CA)?].concat())?,
            None => for_source.clone(),
        };
        Ok(Self { for_source, for_mirrors, guard, volume })
    }

    /// The last answer of a chain of redirects, whatever its status.
    pub async fn get(&self, get: Get<'_>) -> Result<Reply, Failure> {
        let (client, ca_field) = match get.mirrored {
            true => (&self.for_mirrors, MIRROR_CA),
            false => (&self.for_source, SOURCE_CA),
        };
        let mut url = get.url.clone();
        let mut name = show(&url);
        // Once false it stays so: another host must not choose what the credentials open.
        let mut at_home = true;
        for _ in 0..=limits::REDIRECTS {
            self.admit(&url, &name, get.allows_plain).await?;
            let mut request = client.get(url.clone()).header(header::ACCEPT, get.accept);
            if let Some(login) = get.login.filter(|_| at_home) {
                request = request.header(header::AUTHORIZATION, login.header());
            }
            let response = request
                .send()
                .await
                .map_err(|error| Failure::of_connection(&name, error, ca_field))?;
            let Some(next) = redirection(&response) else {
                let server = get.url.origin().ascii_serialization();
                return Ok(Reply::new(response, name, at_home, self.volume.clone(), server));
            };
            at_home &= is_same_host(&url, &next);
            url = next;
            // The path of a redirect can be a signed one, so only its host is named.
            let host = url.origin().ascii_serialization();
            name = format!("{} (redirected to {host})", show(get.url));
        }
        Err(Reason::SourceUnavailable
            .persistent(format!("{name} redirects over {} times; check the URL", limits::REDIRECTS))
            .into())
    }

    async fn admit(&self, url: &Url, name: &str, allows_plain: bool) -> Result<(), Failure> {
        let refused = |cause| Err(Reason::SourceRefused.terminal(format!("{name} {cause}")).into());
        match url.scheme() {
            "http" if !allows_plain => refused("uses plain HTTP; give a `digest`, or use HTTPS"),
            "http" | "https" => {
                self.guard.check(url).await.map_err(|guarded| Failure::guarded(name, &guarded))
            }
            _ => refused("is neither HTTPS nor HTTP; use one of those"),
        }
    }
}

fn client(tls: rustls::ClientConfig, guard: Guard) -> Result<Client, Fault> {
    Client::builder()
        .user_agent(concat!("stanchion/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls)
        .dns_resolver(guard)
        .redirect(redirect::Policy::none())
        .connect_timeout(limits::CONNECT)
        .read_timeout(limits::SILENCE)
        .build()
        .map_err(|error| Failure::of_request("the source", error).into())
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
    use std::net::{IpAddr, Ipv4Addr};

    use axum::{Router, response::Redirect};
    use tokio::net::TcpListener;

    use super::*;

    /// The guards here refuse a loopback address, so that a broken one reaches only this test.
    async fn refusal(refuses: fn(IpAddr) -> bool, url: String) -> Fault {
        let (roots, access) = (RootCertStore::empty(), Access::default());
        let http = Http::with_guard(&roots, &access, Volume::default(), Guard { refuses });
        let place = Place { url: url.parse().unwrap(), login: None, mirrored: false };
        http.unwrap().get(Get::of(&place, true)).await.err().unwrap().into()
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
        let fault = refusal(|ip| ip.is_loopback(), format!("http://localhost:{port}/")).await;
        assert_eq!(fault.reason, Reason::SourceRefused, "{fault}");
    }

    #[tokio::test]
    async fn a_redirect_to_a_guarded_address_is_refused() {
        let target = format!("http://127.0.0.2:{}/", serve("127.0.0.2", Router::new()).await);
        let redirect = Router::new().fallback(async move || Redirect::temporary(&target));
        let url = format!("http://127.0.0.1:{}/", serve("127.0.0.1", redirect).await);
        let fault = refusal(|ip| ip == Ipv4Addr::new(127, 0, 0, 2), url).await;
        assert_eq!(fault.reason, Reason::SourceRefused, "{fault}");
        assert!(fault.message.contains("redirected to http://127.0.0.2"), "{fault}");
    }
}
