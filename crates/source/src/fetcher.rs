//! The way in: one fetch, from a request to a package.

use std::{path::PathBuf, sync::Arc, time::Duration};

use rustls::RootCertStore;
use stanchion_api::{Fault, Reason};
use stanchion_model::{
    Digest,
    package::{Content, Package},
};
use tokio::sync::OnceCell;

use crate::{
    Copy, FetchRequest,
    archive::Unsafe,
    cache::Cache,
    config_map,
    cosign::Keys,
    file, helm,
    job::{Download, Job, blocking, check_metadata},
    limits, memory,
    net::{Http, tls},
    oci, place,
    room::{Claim, Room},
    tree::{Refusal, Selection, Tree},
    volume::Volume,
};

/// Fetches sources. One serves a whole process; fetches share no connection and no token.
pub struct Fetcher {
    cache: Cache,
    system_roots: OnceCell<RootCertStore>,
    room: Arc<Room>,
    volume: Volume,
    deadline: Duration,
}

impl Fetcher {
    /// The folder is made when it is first needed. If it cannot be written, nothing is cached.
    pub fn new(cache_dir: PathBuf) -> Self {
        let volume = Volume::default();
        Self {
            cache: Cache::new(cache_dir, limits::CACHE, volume.clone()),
            volume,
            system_roots: OnceCell::new(),
            room: Arc::default(),
            deadline: limits::FETCH,
        }
    }

    /// Drop or render each package before waiting for the next, which may need its memory.
    pub async fn fetch(&self, request: &FetchRequest) -> Result<Package, Fault> {
        self.package(&self.job(request, self.volume.clone()).await?).await
    }

    /// Fetches and verifies a source, and gives its digest and all that was downloaded for it.
    pub async fn copy(&self, request: &FetchRequest) -> Result<(Digest, Copy), Fault> {
        // With an empty cache, since what is found there is not downloaded.
        let empty = tempfile::tempdir().map_err(|error| {
            Reason::SourceUnavailable.persistent(format!("making a temporary folder: {error}"))
        })?;
        // And with a volume of its own, since a mirror keeps every download until it is saved.
        let volume = Volume::default();
        let cache = Cache::new(empty.path().to_owned(), 0, volume.clone()).scope(request);
        let job = Job { cache, copy: Some(Default::default()), ..self.job(request, volume).await? };
        let digest = self.package(&job).await?.digest;
        Ok((digest, job.copy.and_then(|copy| copy.into_inner().ok()).unwrap_or_default()))
    }

    async fn in_time<T>(
        &self,
        job: &Job<'_>,
        download: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        tokio::time::timeout(self.deadline, download).await.unwrap_or_else(|_| {
            Err(Reason::SourceUnavailable.transient(format!(
                "{} did not arrive within {} s; check the server, or use a mirror",
                job.name,
                self.deadline.as_secs()
            )))
        })
    }

    async fn package(&self, job: &Job<'_>) -> Result<Package, Fault> {
        let request = job.request;
        let download = self.in_time(job, download(job)).await?;
        let (Selection { mut content, metadata }, mut claim) = unpack(job, &download).await?;
        if request.source.helm.is_some() && !matches!(content, Content::Chart(_)) {
            return Err(Reason::SourceRefused.terminal(format!(
                "{} has no Chart.yaml, so it is not a chart; use a `url` or `oci` source for it",
                job.name
            )));
        }
        let metadata = match (metadata, &request.source.url) {
            _ if !request.with_metadata => None,
            (Some(metadata), _) => {
                check_metadata(job, Digest::of(&metadata))?;
                Some(metadata)
            }
            (None, Some(url)) => {
                // Others must not wait for this memory while a server takes its time.
                drop((content, claim));
                let metadata = self.in_time(job, file::metadata(job, url)).await?;
                (Selection { content, .. }, claim) = unpack(job, &download).await?;
                Some(metadata)
            }
            (None, None) => {
                return Err(Reason::SourceRefused.terminal(format!(
                    "{} has no metadata.yaml; a provider needs one beside its components",
                    job.name
                )));
            }
        };
        Ok(Package { digest: download.digest, content, metadata, claim: Some(Box::new(claim)) })
    }

    async fn job<'a>(&self, request: &'a FetchRequest, volume: Volume) -> Result<Job<'a>, Fault> {
        let roots = self.system_roots.get_or_try_init(|| blocking(|| Ok(tls::system_roots())));
        Ok(Job {
            request,
            name: place::describe(&request.source),
            http: Http::new(roots.await?, &request.access, volume)?,
            cache: self.cache.scope(request),
            room: self.room.clone(),
            keys: Keys::required_by(request)?,
            copy: None,
        })
    }
}

/// A claim is never added to, since two that waited for more could wait for each other. What
/// outgrows its claim gives it back and starts again with a larger one.
async fn unpack(job: &Job<'_>, download: &Download) -> Result<(Selection, Claim), Fault> {
    let mut wanted = limits::FIRST_CLAIM;
    loop {
        let (path, with_metadata) = (job.request.source.path.clone(), job.request.with_metadata);
        let parts = download.parts.clone();
        // Moved in, since the work goes on even if the fetch is cancelled.
        let mut claim = job.room.claim(wanted).await;
        let attempt = move || {
            let tree = Tree::unpack(parts, claim.allowance().min(memory::free()))?;
            let selection = tree.select(path.as_deref(), with_metadata)?;
            claim.shrink_to(selection.size());
            Ok((selection, claim))
        };
        match blocking(|| Ok(attempt())).await? {
            Ok(unpacked) => return Ok(unpacked),
            // With the whole room claimed, no other package is left to give memory back.
            Err(Refusal::Unsafe(Unsafe::NeedsRoom(_))) if wanted >= limits::ROOM => {
                let message = format!("{}, once unpacked, {}", job.name, memory::shortage());
                return Err(Reason::SourceRefused.persistent(message));
            }
            Err(Refusal::Unsafe(Unsafe::NeedsRoom(bytes))) => wanted = bytes.max(2 * wanted),
            Err(refusal) => {
                return Err(Reason::SourceRefused.terminal(format!("{} {refusal}", job.name)));
            }
        }
    }
}

async fn download(job: &Job<'_>) -> Result<Download, Fault> {
    let source = &job.request.source;
    match (&source.url, &source.helm, &source.oci, &source.config_map_ref) {
        (Some(url), None, None, None) => file::download(job, url).await,
        (None, Some(chart), None, None) => helm::download(job, chart).await,
        (None, None, Some(reference), None) => oci::download(job, reference).await,
        (None, None, None, Some(_)) => config_map::read(job),
        _ => Err(Reason::InvalidSpec
            .terminal("a source needs exactly one of url, helm, oci and configMapRef")),
    }
}

#[cfg(test)]
mod tests {
    use stanchion_api::{Retry, Source};
    use stanchion_model::Version;

    use super::*;

    #[tokio::test]
    async fn a_server_that_never_answers_is_given_up_on() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/a.yaml", silent.local_addr().unwrap());
        let request = FetchRequest {
            source: Source { url: Some(url), ..Source::default() },
            version: Version::new(1, 0, 0),
            digest: None,
            mirrors: Vec::new(),
            credentials_reach_mirrors: true,
            access: Default::default(),
            with_metadata: false,
            metadata_digest: None,
        };
        let cache = tempfile::tempdir().unwrap();
        let deadline = Duration::from_secs(1);
        let fetcher = Fetcher { deadline, ..Fetcher::new(cache.path().into()) };
        // Spawned, which also proves that a fetch may move between threads.
        let fetch = tokio::spawn(async move { fetcher.fetch(&request).await });
        let fault = fetch.await.unwrap().unwrap_err();
        assert_eq!((fault.reason, fault.retry), (Reason::SourceUnavailable, Retry::Soon));
        assert!(fault.message.contains("within 1 s"), "{fault}");
    }
}
