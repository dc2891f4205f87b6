//! The entry point: one fetch, from a request to a package.

use std::{path::PathBuf, sync::Arc, time::Duration};

use rustls::RootCertStore;
use stanchion_api::{Fault, Reason, SourceKind, meta::Owner};
use stanchion_model::{
    Digest,
    package::{Content, Package},
};
use tokio::sync::OnceCell;

use crate::{
    backend,
    content::{
        archive::ArchiveError,
        cache::Cache,
        tree::{FileTree, SelectedContent, TreeError},
    },
    fetch_context::{Download, FetchContext},
    http::{Cooldowns, HttpClient, endpoint, tls},
    mirror::MirrorCopy,
    request::FetchRequest,
    sharing::{recent_tags::RecentTags, single_flight::SingleFlight},
    util::{
        blocking,
        budget::{MemoryBudget, Permit},
        disk::DiskBudget,
        limits, memory,
    },
    verify::cosign::PublicKeys,
};

/// Fetches sources. One serves a whole process; fetches share no connection and no token.
pub struct Fetcher {
    cache: Cache,
    downloads: SingleFlight<Result<Download, Fault>>,
    recent_tags: RecentTags,
    cooldowns: Cooldowns,
    system_roots: OnceCell<RootCertStore>,
    memory_budget: Arc<MemoryBudget>,
    disk: DiskBudget,
    deadline: Duration,
}

impl Fetcher {
    /// The folder is made when it is first needed. If it cannot be written, nothing is cached.
    pub fn new(cache_dir: PathBuf) -> Self {
        let disk = DiskBudget::default();
        Self {
            cache: Cache::new(cache_dir, limits::CACHE, disk.clone()),
            disk,
            downloads: SingleFlight::new(),
            recent_tags: RecentTags::default(),
            cooldowns: Cooldowns::default(),
            system_roots: OnceCell::new(),
            memory_budget: Arc::default(),
            deadline: limits::FETCH,
        }
    }

    /// Drop or render each package before waiting for the next, which may need its memory.
    pub async fn fetch(&self, request: &FetchRequest) -> Result<Package, Fault> {
        self.package(&self.new_context(request, None, self.disk.clone()).await?).await
    }

    /// As [`Self::fetch`], but an unpinned tag that was just resolved for another component is not
    /// asked for again.
    pub async fn fetch_for(&self, owner: &Owner, request: &FetchRequest) -> Result<Package, Fault> {
        self.package(&self.new_context(request, Some(owner), self.disk.clone()).await?).await
    }

    /// Fetches and verifies a source, and gives its digest and all that was downloaded for it.
    pub async fn copy(&self, request: &FetchRequest) -> Result<(Digest, MirrorCopy), Fault> {
        // With an empty cache, since what is found there is not downloaded.
        let empty = tempfile::tempdir().map_err(|error| {
            Reason::SourceUnavailable.persistent(format!("making a temporary folder: {error}"))
        })?;
        // And with a disk budget of its own, since a mirror keeps every download until it is saved.
        let disk = DiskBudget::default();
        let cache = Cache::new(empty.path().to_owned(), 0, disk.clone()).scope(request);
        let context = FetchContext {
            cache,
            recent_tag: RecentTags::default().of(Digest::of(""), None),
            copy: Some(Default::default()),
            ..self.new_context(request, None, disk).await?
        };
        let digest = self.package(&context).await?.digest;
        Ok((digest, context.copy.and_then(|copy| copy.into_inner().ok()).unwrap_or_default()))
    }

    async fn with_deadline<T>(
        &self,
        context: &FetchContext<'_>,
        download: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        tokio::time::timeout(self.deadline, download).await.unwrap_or_else(|_| {
            Err(Reason::SourceUnavailable.transient(format!(
                "{} did not arrive within {} s; check the server, or use a mirror",
                context.name,
                self.deadline.as_secs()
            )))
        })
    }

    async fn download(&self, context: &FetchContext<'_>) -> Result<Download, Fault> {
        // A mirror must see each request, and a ConfigMap's name does not tell its content.
        if context.copy.is_some() || context.request.source.config_map_ref.is_some() {
            return backend::download(context).await;
        }
        let key = Digest::of_json(&(context.cache.key(), context.request.digest));
        let download = self.downloads.run(key, Box::pin(backend::download(context))).await;
        context.recent_tag.mark_given();
        download
    }

    async fn package(&self, context: &FetchContext<'_>) -> Result<Package, Fault> {
        let request = context.request;
        let kind = request.source.kind()?;
        let download = self.with_deadline(context, self.download(context)).await?;
        let (SelectedContent { mut content, metadata }, mut permit) =
            unpack(context, &download).await?;
        if matches!(kind, SourceKind::Helm(_)) && !matches!(content, Content::Chart(_)) {
            return Err(Reason::SourceRefused.terminal(format!(
                "{} has no Chart.yaml, so it is not a chart; use a `url` or `oci` source for it",
                context.name
            )));
        }
        let metadata = match (metadata, kind) {
            _ if !request.with_metadata => None,
            (Some(metadata), _) => {
                context.check_metadata(Digest::of(&metadata))?;
                Some(metadata)
            }
            (None, SourceKind::Url(url)) => {
                // Other fetches must not wait for this memory while a slow server answers.
                drop((content, permit));
                let metadata =
                    self.with_deadline(context, backend::metadata_beside(context, url)).await?;
                (SelectedContent { content, .. }, permit) = unpack(context, &download).await?;
                Some(metadata)
            }
            (None, _) => {
                return Err(Reason::SourceRefused.terminal(format!(
                    "{} has no metadata.yaml; a provider needs one beside its components",
                    context.name
                )));
            }
        };
        let Download { digest, warning, .. } = download;
        Ok(Package { digest, content, metadata, warning, permit: Some(Box::new(permit)) })
    }

    async fn new_context<'a>(
        &self,
        request: &'a FetchRequest,
        owner: Option<&Owner>,
        disk: DiskBudget,
    ) -> Result<FetchContext<'a>, Fault> {
        let roots = self.system_roots.get_or_try_init(|| blocking(|| Ok(tls::system_roots())));
        let cache = self.cache.scope(request);
        Ok(FetchContext {
            request,
            name: endpoint::describe(&request.source),
            http: HttpClient::new(
                roots.await?,
                &request.access,
                disk,
                self.cooldowns.of(cache.key()),
            )?,
            recent_tag: self.recent_tags.of(cache.key(), owner),
            cache,
            memory_budget: self.memory_budget.clone(),
            keys: PublicKeys::required_by(request)?,
            copy: None,
        })
    }
}

/// A permit never grows, since two fetches that waited for more could deadlock. A package that
/// outgrows its permit releases it, and is unpacked again with a larger one.
async fn unpack(
    context: &FetchContext<'_>,
    download: &Download,
) -> Result<(SelectedContent, Permit), Fault> {
    let mut wanted = limits::FIRST_PERMIT;
    loop {
        let (path, with_metadata) =
            (context.request.source.path.clone(), context.request.with_metadata);
        let parts = download.parts.clone();
        // Moved in, since the work goes on even if the fetch is cancelled.
        let mut permit = context.memory_budget.acquire(wanted).await;
        let attempt = move || {
            let tree = FileTree::unpack(parts, permit.allowance().min(memory::free()))?;
            let selection = tree.select(path.as_deref(), with_metadata)?;
            permit.shrink_to(selection.size());
            Ok((selection, permit))
        };
        match blocking(|| Ok(attempt())).await? {
            Ok(unpacked) => return Ok(unpacked),
            // This fetch holds the whole budget, so no other package can release memory.
            Err(TreeError::ArchiveError(ArchiveError::NeedsMemory(_)))
                if wanted >= limits::MEMORY_BUDGET =>
            {
                let message = format!("{}, once unpacked, {}", context.name, memory::shortage());
                return Err(Reason::SourceRefused.persistent(message));
            }
            Err(TreeError::ArchiveError(ArchiveError::NeedsMemory(bytes))) => {
                wanted = bytes.max(2 * wanted)
            }
            Err(refusal) => {
                return Err(Reason::SourceRefused.terminal(format!("{} {refusal}", context.name)));
            }
        }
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
