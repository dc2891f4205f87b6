//! A response: what its status means, and its body within a limit.

use bytes::Bytes;
use reqwest::{Response, StatusCode, header::HeaderName};
use stanchion_api::{Fault, Reason};

use super::RequestError;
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
        disk: DiskBudget,
        server: String,
    ) -> Self {
        Self { response, name, same_host, received: 0, disk, server }
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// The values of a header, unless a redirect led to another host.
    pub fn own_headers(&self, name: HeaderName) -> impl Iterator<Item = &str> {
        let values = self.same_host.then(|| self.response.headers().get_all(name));
        values.into_iter().flatten().filter_map(|value| value.to_str().ok())
    }

    /// An error's body is never quoted: the URL may be any service inside the cluster.
    pub fn success(self) -> Result<Self, Fault> {
        let status = self.status();
        let say = |advice| format!("{} answered {status}; {advice}", self.name);
        let reason = Reason::SourceUnavailable;
        Err(match status.as_u16() {
            200 | 203 => return Ok(self),
            401 | 403 if self.same_host => reason.persistent(say("check `credentialsSecretRef`")),
            401 | 403 => {
                reason.persistent(say("credentials do not follow a redirect, so name that host"))
            }
            407 => reason.persistent(say("check the credentials in the operator's proxy settings")),
            408 | 429 | 500.. => reason.transient(say("it will be tried again")),
            _ => reason.persistent(say("check the URL and the version")),
        })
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
