//! Where a request goes once mirrors are applied, and which credentials go with it.

use stanchion_api::{Fault, Mirror, Reason, Source, SourceKind};
use url::{Position, Url};

use super::{authorization::Login, credentials};
use crate::request::FetchRequest;

/// A URL without userinfo, and the login that may be sent to it.
#[derive(Clone)]
pub struct SourceEndpoint {
    pub url: Url,
    pub login: Option<Login>,
    pub mirrored: bool,
}

impl SourceEndpoint {
    /// Where to get a URL that the source itself names.
    pub fn of_source(text: &str, request: &FetchRequest) -> Result<Self, Fault> {
        let mut endpoint = Self::rewritten(text, request)?;
        if endpoint.may_log_in(request)
            && let Some(secret) = &request.access.credentials
            && let Some(login) = credentials::login(secret, &endpoint.url)?
        {
            // The Secret's login wins over one in the URL.
            endpoint.login = Some(login);
        }
        Ok(endpoint)
    }

    /// Where to get a URL that the index at this endpoint names.
    pub fn of_link(&self, link: &str, request: &FetchRequest) -> Result<Self, Fault> {
        let mut endpoint = match Url::parse(link) {
            Ok(_) => Self::rewritten(link, request)?,
            Err(_) => {
                let mut url = self.url.join(link).map_err(invalid)?;
                // As in Helm: a repository's query is often the signature that opens its files.
                if is_same_host(&self.url, &url) {
                    inherit_query(&mut url, &self.url);
                }
                if self.mirrored {
                    Self::new(url, true)
                } else {
                    Self::rewritten(url.as_str(), request)?
                }
            }
        };
        if is_same_host(&self.url, &endpoint.url)
            && endpoint.may_log_in(request)
            && let Some(login) = &self.login
        {
            // The index's login wins over one in the link.
            endpoint.login = Some(login.clone());
        }
        Ok(endpoint)
    }

    /// Another file in the same folder.
    pub fn beside(&self, name: &str) -> Self {
        let folder = self.url.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        let mut endpoint = self.clone();
        endpoint.url.set_path(&format!("{folder}/{name}"));
        endpoint
    }

    pub fn file_name(&self) -> &str {
        self.url.path().rsplit('/').next().unwrap_or_default()
    }

    fn new(mut url: Url, mirrored: bool) -> Self {
        Self { login: Login::take_from(&mut url), url, mirrored }
    }

    fn rewritten(text: &str, request: &FetchRequest) -> Result<Self, Fault> {
        let own = Self::new(Url::parse(text).map_err(invalid)?, false);
        // Prefixes match the text as it was typed, but a password is not part of a mirror's path.
        let text = if own.login.is_some() { own.url.as_str() } else { text };
        // A query can be a credential. The query is dropped before the match, or a prefix that ends inside it
        // would move the rest into the mirror's path.
        let text = match text.split_once('?') {
            Some((public, _)) if !request.credentials_reach_mirrors => public,
            _ => text,
        };
        let Some(rewritten) = rewrite(text, &request.mirrors) else { return Ok(own) };
        let url = Url::parse(&rewritten).map_err(|error| {
            Reason::InvalidSpec.terminal(format!(
                "the mirror of {} is not a URL ({error}); correct `mirrors.sources`",
                display_url(&own.url)
            ))
        })?;
        Ok(Self::new(url, true))
    }

    /// Not even a mirror on the source's own host counts as the source: its path is the tenant's.
    fn may_log_in(&self, request: &FetchRequest) -> bool {
        !self.mirrored || request.credentials_reach_mirrors
    }
}

/// Adds the parameters of `from` that `url` does not set, as they are written: they may be signed.
fn inherit_query(url: &mut Url, from: &Url) {
    let Some(inherited) = from.query() else { return };
    let name = |pair: &str| pair.split('=').next().map(str::to_owned);
    let own = Vec::from_iter(url.query().into_iter().flat_map(|query| query.split('&')));
    let added = inherited.split('&').filter(|pair| own.iter().all(|own| name(own) != name(pair)));
    let query = Vec::from_iter(own.iter().copied().chain(added)).join("&");
    url.set_query(Some(&query));
}

fn invalid(error: url::ParseError) -> Fault {
    Reason::InvalidSpec.terminal(format!("a URL of the source is not valid ({error}); correct it"))
}

/// Applies the mirror with the longest matching prefix.
fn rewrite(text: &str, mirrors: &[Mirror]) -> Option<String> {
    let matches = mirrors.iter().filter_map(|mirror| {
        let rest = text.strip_prefix(&mirror.from)?;
        // Or `https://example.com` would take in `https://example.com.test`.
        let has_path = mirror.from.split_once("://")?.1.contains('/');
        let host_ends = mirror.from.ends_with('/') || rest.is_empty() || rest.starts_with('/');
        (has_path || host_ends).then_some((mirror, rest))
    });
    matches.min_by_key(|(_, rest)| rest.len()).map(|(mirror, rest)| mirror.followed_by(rest))
}

/// Whether credentials meant for `from` may go to `to`: the same origin, or its upgrade to HTTPS.
pub fn is_same_host(from: &Url, to: &Url) -> bool {
    let upgraded = (from.scheme(), to.scheme(), to.port()) == ("http", "https", None);
    from.host() == to.host()
        && from.port() == to.port()
        && (from.scheme() == to.scheme() || upgraded)
}

/// A URL without the parts that can be secret.
pub fn display_url(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// A source, as messages may name it.
pub fn describe(source: &Source) -> String {
    let shown = |text: &str| {
        let url = Url::parse(text).ok().filter(Url::has_host);
        url.map_or_else(|| "the source".to_owned(), |url| display_url(&url))
    };
    match source.kind() {
        Ok(SourceKind::Helm(helm)) => {
            format!("chart {} of {}", helm.chart, shown(&helm.repository))
        }
        Ok(SourceKind::Url(url) | SourceKind::Oci(url)) => shown(url),
        Ok(SourceKind::ConfigMap(_)) | Err(_) => source.location(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_wins_and_never_ends_inside_a_host() {
        let mirrors = [
            ("https://a.test", "https://m.test/a/"),
            ("https://a.test/charts/", "https://charts.test"),
            ("https://a.test/tools-", "https://m.test/t-"),
            ("oci://r.test/team", "oci://m.test/copy"),
        ]
        .map(|(from, to)| Mirror { from: from.into(), to: to.into() });
        for (url, expected) in [
            ("https://a.test/x.yaml", Some("https://m.test/a/x.yaml")),
            ("https://a.test/charts/index.yaml", Some("https://charts.test/index.yaml")),
            ("https://a.test/tools-1.yaml", Some("https://m.test/t-1.yaml")),
            ("oci://r.test/team/shop", Some("oci://m.test/copy/shop")),
            ("https://a.test.example/x.yaml", None),
            ("https://a.test:8443/x.yaml", None),
        ] {
            assert_eq!(rewrite(url, &mirrors).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn another_port_or_a_downgrade_is_another_host() {
        for (from, to, same) in [
            ("https://a.test/x", "https://a.test:443/y", true),
            ("http://a.test/x", "https://a.test/x", true),
            ("https://a.test/x", "http://a.test/x", false),
            ("https://a.test/x", "https://a.test:8443/x", false),
            ("https://a.test/x", "https://cdn.a.test/x", false),
        ] {
            assert_eq!(is_same_host(&from.parse().unwrap(), &to.parse().unwrap()), same, "{to}");
        }
    }

    #[test]
    fn a_description_has_no_userinfo_and_no_query() {
        let named = |url: &str| describe(&Source { url: Some(url.into()), ..Source::default() });
        assert_eq!(named("https://me:hush@a.test:8443/x?token=hush#hush"), "https://a.test:8443/x");
        assert_eq!(named("https://me:hush@a.test:port/x"), "the source");
        assert_eq!(named("me:hush@a.test/x"), "the source");
    }
}
