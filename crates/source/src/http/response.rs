//! A response: what its status means, and its body within a limit.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    Response, StatusCode,
    header::{self, HeaderName},
};
use stanchion_api::{Fault, Reason};
use url::Url;

use super::{RequestError, authorization::Login, cooldown};
use crate::{
    content::blob::{BlobWriter, SourceBlob},
    util::{
        disk::DiskBudget,
        limits::{self, MIB},
    },
};

pub struct HttpResponse {
    response: Response,
    name: String,
    same_host: bool,
    login_advice: &'static str,
    received: u64,
    disk: DiskBudget,
    /// The origin that was asked first, which the body counts against.
    server: String,
}

impl HttpResponse {
    pub(super) fn new(
        response: Response,
        name: String,
        same_host: bool,
        login_advice: &'static str,
        disk: DiskBudget,
        server: String,
    ) -> Self {
        Self { response, name, same_host, login_advice, received: 0, disk, server }
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// False once a redirect has led to another host.
    pub fn is_from_same_host(&self) -> bool {
        self.same_host
    }

    /// All values of a header, as one list.
    pub fn header(&self, name: HeaderName) -> String {
        let values = self.response.headers().get_all(name).into_iter();
        Vec::from_iter(values.map(|value| String::from_utf8_lossy(value.as_bytes()))).join(", ")
    }

    /// Where a list goes on, by the `Link` header.
    pub fn next_page(&self) -> Option<Url> {
        let mut next = self.response.url().join(next_link(&self.header(header::LINK))?).ok()?;
        // The client would turn userinfo into a header of its own.
        Login::take_from(&mut next);
        Some(next)
    }

    /// How long the server asks to be left alone. GitHub does that with a 403 too.
    pub(super) fn postponement(&self) -> Option<(Duration, Fault)> {
        let status = self.status();
        if !self.is_transient() && status != StatusCode::FORBIDDEN {
            return None;
        }
        let wait = cooldown::retry_after(self.response.headers())?;
        let fault = Reason::SourceUnavailable.transient(format!(
            "{} answered {status} with Retry-After; it will be tried again after {} s",
            self.name,
            wait.as_secs()
        ));
        Some((wait, fault))
    }

    /// Whether the status says nothing about what was asked for.
    pub fn is_transient(&self) -> bool {
        matches!(self.status().as_u16(), 408 | 429 | 500..)
    }

    pub fn success(self) -> Result<Self, Fault> {
        if matches!(self.status().as_u16(), 200 | 203) { Ok(self) } else { Err(self.fault()) }
    }

    /// An error's body is never quoted: the URL may be any service inside the cluster.
    pub fn fault(&self) -> Fault {
        let reason = Reason::SourceUnavailable;
        match self.status().as_u16() {
            _ if self.is_transient() => reason.transient(self.message("it will be tried again")),
            401 | 403 => self.login_fault(),
            407 => reason
                .persistent(self.message("check the credentials in the operator's proxy settings")),
            _ => reason.persistent(self.message("check the URL and the version")),
        }
    }

    pub fn login_fault(&self) -> Fault {
        let advice = if self.same_host {
            self.login_advice
        } else {
            "credentials do not follow a redirect, so name that host"
        };
        Reason::SourceUnavailable.persistent(self.message(advice))
    }

    fn message(&self, advice: &str) -> String {
        format!("{} answered {}; {advice}", self.name, self.status())
    }

    /// The next piece of the body, which in all may not be over `limit`.
    pub async fn chunk(&mut self, limit: u64) -> Result<Option<Bytes>, Fault> {
        if self.received == 0 {
            self.check(self.response.content_length().unwrap_or(0), limit)?;
        }
        let chunk = self.response.chunk().await;
        let chunk = chunk.map_err(|error| RequestError::of_request(&self.name, error))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.check(self.received, limit)?;
        Ok(chunk)
    }

    pub async fn bytes(self, limit: u64) -> Result<Bytes, Fault> {
        self.blob(limit).await?.load().await
    }

    pub async fn blob(mut self, limit: u64) -> Result<SourceBlob, Fault> {
        let announced = self.response.content_length().unwrap_or(0);
        let mut writer = BlobWriter::new(self.disk.empty_reservation(&self.server));
        while let Some(chunk) = self.chunk(limit).await? {
            writer.reserve(announced.max(self.received)).map_err(|_| self.no_room())?;
            writer = writer.with(chunk).await?;
        }
        Ok(writer.finish())
    }

    fn no_room(&self) -> Fault {
        Reason::SourceUnavailable.transient(format!(
            "{} does not fit beside the downloads in progress, which share {} MiB of disk; \
             it will be tried again",
            self.name,
            limits::DISK_BUDGET / MIB
        ))
    }

    fn check(&self, size: u64, limit: u64) -> Result<(), Fault> {
        if size <= limit {
            return Ok(());
        }
        Err(Reason::SourceRefused.terminal(format!(
            "{} is over the download limit of {} MiB; publish something smaller",
            self.name,
            limit.div_ceil(MIB)
        )))
    }
}

/// The target of the link whose `rel` is `next`. Some registries send one link, with no `rel`.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| {
        let parameters = parameters.to_ascii_lowercase();
        let has = |word| parameters.split(|c: char| !c.is_alphabetic()).any(|each| each == word);
        has("next") || !has("rel")
    })?;
    Some(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_link_to_the_next_page_is_followed() {
        for (header, next) in [
            (r#"</v2/a?last=b,c>; rel="next""#, Some("/v2/a?last=b,c")),
            (r#"<?p=1>; rel="prev", <?p=3>;REL=Next"#, Some("?p=3")),
            ("<?p=2>", Some("?p=2")),
            (r#"<?next=1>; rel="first""#, None),
            ("", None),
        ] {
            assert_eq!(next_link(header), next, "{header}");
        }
    }
}
