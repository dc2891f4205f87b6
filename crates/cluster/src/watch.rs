//! Watches that keep no cache, and that no silent connection can stall.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use stanchion_model::{Backoff, GroupKind, ObjectId};
use tokio::time::{Instant, sleep, timeout};

use crate::{Cluster, Error, error::MAX_RESPONSE_BYTES, objects::METADATA, request::ApiRequest};

/// The server ends each watch after about this long; one that outlasts it by `GRACE` is dead.
const TIMEOUT_SECONDS: u64 = 30;
const GRACE: Duration = Duration::from_secs(5);
/// How often everything is listed again, to catch what a watch missed.
const RELIST_INTERVAL: Duration = Duration::from_secs(600);

const RETRY: Backoff = Backoff::from_millis(100, 4_000);
const RETRY_FORBIDDEN: Backoff = Backoff::from_millis(100, 10_000);
const RETRY_NOT_SERVED: Backoff = Backoff::from_millis(100, 30_000);

pub struct Watch {
    pub kind: GroupKind,
    /// `None` for all.
    pub namespace: Option<String>,
    pub selector: Option<String>,
    pub depth: WatchDepth,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WatchDepth {
    Objects,
    Metadata,
    /// Metadata, with every [`WatchEvent::Listed`] empty: for kinds with many objects and few of interest.
    Changes,
}

pub enum WatchEvent<T> {
    /// All that there is. Anything may have happened since the last event.
    Listed(Vec<T>),
    Changed(T),
    /// The object was deleted, or no longer matches the selector.
    Removed(T),
}

/// The little that is read of an object's metadata. Annotations, which can hold a Secret's whole
/// contents, are not among it.
#[derive(Debug, Deserialize)]
pub struct MetadataStub {
    pub metadata: StubMetadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StubMetadata {
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: String,
}

/// What a watch of [`MetadataStub`]s reports: identities and `resourceVersion`s.
pub enum ResourceVersions {
    All(HashMap<ObjectId, String>),
    /// `None` if the object has left the watch.
    One(ObjectId, Option<String>),
}

impl WatchEvent<MetadataStub> {
    pub fn versions(self, kind: &GroupKind) -> ResourceVersions {
        let is_there = !matches!(self, Self::Removed(_));
        let split = |stub: MetadataStub| {
            let StubMetadata { name, namespace, resource_version } = stub.metadata;
            (ObjectId { kind: kind.clone(), namespace, name }, resource_version)
        };
        match self {
            Self::Listed(all) => ResourceVersions::All(all.into_iter().map(split).collect()),
            Self::Changed(stub) | Self::Removed(stub) => {
                let (id, version) = split(stub);
                ResourceVersions::One(id, is_there.then_some(version))
            }
        }
    }
}

#[derive(Deserialize)]
struct WatchLine<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Where a watch can be resumed.
struct Bookmark {
    version: String,
    listed: Instant,
}

impl Watch {
    /// Runs until it is dropped. A kind that is not served counts as having no objects.
    pub async fn run<T: DeserializeOwned>(
        self,
        cluster: Cluster,
        mut report: impl FnMut(WatchEvent<T>),
    ) {
        let cluster = cluster.throttled_apart();
        let heartbeat = cluster.meter.watch(&self.kind);
        let mut report = |event| {
            heartbeat.beat();
            report(event);
        };
        let mut bookmark = None;
        let (mut failures, mut unserved) = (0_u32, false);
        loop {
            let (started, mut forbidden) = (Instant::now(), false);
            let ended = self.list_and_watch(&cluster, &mut bookmark, &mut report).await;
            if matches!(ended, Ok(()) | Err(Error::NotServed(_))) {
                heartbeat.beat();
            }
            match ended {
                Ok(()) => (failures, unserved) = (0, false),
                Err(error) => {
                    tracing::debug!(kind = %self.kind, %error, "watch interrupted");
                    failures = if started.elapsed() > GRACE { 0 } else { failures + 1 };
                    let was_unserved =
                        std::mem::replace(&mut unserved, matches!(error, Error::NotServed(_)));
                    // Without the permission to watch, each empty list makes the caller poll its objects.
                    forbidden =
                        error.is_unauthorized_by_rbac() && self.depth == WatchDepth::Metadata;
                    if forbidden || (unserved && !was_unserved) {
                        report(WatchEvent::Listed(Vec::new()));
                    }
                    // A new list would add to the load that a 429 is about.
                    if !matches!(error, Error::Unreachable(_)) && error.code() != Some(429) {
                        bookmark = None;
                    }
                }
            }
            let backoff = if unserved {
                RETRY_NOT_SERVED
            } else if forbidden {
                RETRY_FORBIDDEN
            } else {
                RETRY
            };
            let seed = (&cluster.connection.transport.config.server, &self.kind, &self.namespace);
            let pause = backoff.delay(failures, seed);
            sleep(pause.saturating_sub(started.elapsed())).await;
        }
    }

    /// Lists if need be, then follows one watch to its end.
    async fn list_and_watch<T: DeserializeOwned>(
        &self,
        cluster: &Cluster,
        bookmark: &mut Option<Bookmark>,
        report: &mut impl FnMut(WatchEvent<T>),
    ) -> Result<(), Error> {
        let resource = cluster.preferred(&self.kind).await?;
        bookmark.take_if(|bookmark| bookmark.listed.elapsed() > RELIST_INTERVAL);
        let bookmark = match bookmark {
            Some(bookmark) => bookmark,
            None => {
                let mut listing = cluster.list(
                    resource.clone(),
                    self.namespace.as_deref(),
                    self.selector.as_deref(),
                );
                listing = match self.depth {
                    WatchDepth::Objects => listing,
                    WatchDepth::Metadata => listing.metadata_only(),
                    WatchDepth::Changes => listing.metadata_only().limit(1),
                };
                let mut all = Vec::new();
                while let Some(page) = listing.next_as::<T>().await? {
                    // The list is then only read for its `resourceVersion`.
                    if self.depth == WatchDepth::Changes {
                        break;
                    }
                    all.extend(page);
                }
                report(WatchEvent::Listed(all));
                bookmark.insert(Bookmark { version: listing.version, listed: Instant::now() })
            }
        };
        // Spread out, so that the watches of a process do not all renew together.
        let timeout_seconds = TIMEOUT_SECONDS + RandomState::new().hash_one(0) % 8;
        let request = ApiRequest::get(resource.collection(self.namespace.as_deref()))
            .accept(if self.depth == WatchDepth::Objects { "application/json" } else { METADATA })
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("labelSelector", self.selector.as_deref())
            .with("resourceVersion", bookmark.version.as_str())
            .with("timeoutSeconds", timeout_seconds.to_string().as_str());
        let body = cluster.open(request).await;
        let body = body.map_err(|error| cluster.invalidate_if_not_served(&resource, error))?;
        let silent = |_| Error::Unreachable("the watch went silent".to_owned());
        let deadline = Duration::from_secs(timeout_seconds) + GRACE;
        timeout(deadline, follow(body, bookmark, report)).await.map_err(silent)?
    }
}

async fn follow<T: DeserializeOwned>(
    mut body: Incoming,
    bookmark: &mut Bookmark,
    report: &mut impl FnMut(WatchEvent<T>),
) -> Result<(), Error> {
    let mut line = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|error| Error::unreachable(&error))?.into_data() else {
            continue;
        };
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if line.len() > MAX_RESPONSE_BYTES {
                return Err(Error::TooLarge);
            }
            if piece.ends_with(b"\n") {
                bookmark.version = deliver(&std::mem::take(&mut line), report)?;
            }
        }
    }
    Ok(())
}

/// Reports one line of a watch, and gives the `resourceVersion` to go on from.
fn deliver<T: DeserializeOwned>(
    line: &[u8],
    report: &mut impl FnMut(WatchEvent<T>),
) -> Result<String, Error> {
    let line: WatchLine = serde_json::from_slice(line).map_err(Error::garbled)?;
    let object = || serde_json::from_str(line.object.get()).map_err(Error::garbled);
    match line.r#type {
        "ERROR" => return Err(Error::from_response(410, line.object.get().as_bytes())),
        "BOOKMARK" => {}
        "DELETED" => report(WatchEvent::Removed(object()?)),
        _ => report(WatchEvent::Changed(object()?)),
    }
    let stub: MetadataStub = serde_json::from_str(line.object.get()).map_err(Error::garbled)?;
    Ok(stub.metadata.resource_version)
}
