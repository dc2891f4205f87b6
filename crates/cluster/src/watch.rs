//! Watches that keep no cache, and that no silent connection can stall.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use http_body_util::BodyExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use stanchion_model::{GroupKind, ObjectId};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Cluster, Error, Resource, error::MAX_RESPONSE_BYTES, objects::METADATA, request::Request,
};

/// The server ends each watch after about this long; one that outlasts it by `GRACE` is dead.
const TERM_SECONDS: u64 = 30;
const GRACE: Duration = Duration::from_secs(5);
/// How often everything is listed again, to catch what a watch missed.
const SWEEP: Duration = Duration::from_secs(600);

pub struct Watch {
    pub kind: GroupKind,
    /// `None` for all.
    pub namespace: Option<String>,
    pub selector: Option<String>,
    pub depth: Depth,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Objects,
    Metadata,
    /// Metadata, with every [`WatchEvent::Listed`] empty: for kinds with many objects and few of interest.
    Changes,
}

pub enum WatchEvent<T> {
    /// All that there is. Anything may have happened since the last event.
    Listed(Vec<T>),
    Changed(T),
    /// It was deleted, or no longer matches the selector.
    Removed(T),
}

/// The little that is read of an object's metadata. Annotations, which can hold a Secret's whole
/// contents, are not among it.
#[derive(Debug, Deserialize)]
pub struct Stub {
    pub metadata: StubMetadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StubMetadata {
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: String,
}

/// What a watch of [`Stub`]s tells: identities and `resourceVersion`s.
pub enum Versions {
    All(HashMap<ObjectId, String>),
    /// `None` if it has left the watch.
    One(ObjectId, Option<String>),
}

impl WatchEvent<Stub> {
    pub fn versions(self, kind: &GroupKind) -> Versions {
        let is_there = !matches!(self, Self::Removed(_));
        let split = |stub: Stub| {
            let StubMetadata { name, namespace, resource_version } = stub.metadata;
            (ObjectId { kind: kind.clone(), namespace, name }, resource_version)
        };
        match self {
            Self::Listed(all) => Versions::All(all.into_iter().map(split).collect()),
            Self::Changed(stub) | Self::Removed(stub) => {
                let (id, version) = split(stub);
                Versions::One(id, is_there.then_some(version))
            }
        }
    }
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Where a watch can be taken up again.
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
        let heartbeat = cluster.meter.watch(&self.kind);
        let mut report = |event| {
            heartbeat.beat();
            report(event);
        };
        let mut bookmark = None;
        let (mut failures, mut unserved) = (0_u32, false);
        loop {
            let (started, mut forbidden) = (Instant::now(), false);
            let ended = self.follow(&cluster, &mut bookmark, &mut report).await;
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
                    // Without the right to watch, the objects are read one by one, again and again.
                    forbidden = error.is_unauthorized_by_rbac() && self.depth == Depth::Metadata;
                    if forbidden || (unserved && !was_unserved) {
                        report(WatchEvent::Listed(Vec::new()));
                    }
                    if !matches!(error, Error::Unreachable(_)) {
                        bookmark = None;
                    }
                }
            }
            let longest = if unserved {
                30_000
            } else if forbidden {
                10_000
            } else {
                4_000
            };
            let pause = Duration::from_millis((100 << failures.min(10)).min(longest));
            sleep(pause.saturating_sub(started.elapsed())).await;
        }
    }

    /// Lists if need be, then follows one watch to its end.
    async fn follow<T: DeserializeOwned>(
        &self,
        cluster: &Cluster,
        bookmark: &mut Option<Bookmark>,
        report: &mut impl FnMut(WatchEvent<T>),
    ) -> Result<(), Error> {
        let resource = cluster.preferred(&self.kind).await?;
        bookmark.take_if(|bookmark| bookmark.listed.elapsed() > SWEEP);
        let bookmark = match bookmark {
            Some(bookmark) => bookmark,
            None => {
                let mut listing = cluster.list(
                    resource.clone(),
                    self.namespace.as_deref(),
                    self.selector.as_deref(),
                );
                listing = match self.depth {
                    Depth::Objects => listing,
                    Depth::Metadata => listing.metadata_only(),
                    Depth::Changes => listing.metadata_only().limit(1),
                };
                let mut all = Vec::new();
                while let Some(page) =
                    listing.next_as::<T>().await?.filter(|_| self.depth != Depth::Changes)
                {
                    all.extend(page);
                }
                report(WatchEvent::Listed(all));
                bookmark.insert(Bookmark { version: listing.version, listed: Instant::now() })
            }
        };
        // Spread out, so that the watches of a process do not all renew together.
        let term = TERM_SECONDS + RandomState::new().hash_one(0) % 8;
        let stream = self.stream(cluster, &resource, term, bookmark, report);
        let silent = |_| Error::Unreachable("the watch went silent".to_owned());
        timeout(Duration::from_secs(term) + GRACE, stream).await.map_err(silent)?
    }

    async fn stream<T: DeserializeOwned>(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        term: u64,
        bookmark: &mut Bookmark,
        report: &mut impl FnMut(WatchEvent<T>),
    ) -> Result<(), Error> {
        let request = Request::get(resource.collection(self.namespace.as_deref()))
            .accept(if self.depth == Depth::Objects { "application/json" } else { METADATA })
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("labelSelector", self.selector.as_deref())
            .with("resourceVersion", bookmark.version.as_str())
            .with("timeoutSeconds", term.to_string().as_str());
        let mut body =
            cluster.open(request).await.map_err(|error| cluster.explain(resource, error))?;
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
}

/// Reports one line of a watch, and gives the `resourceVersion` to go on from.
fn deliver<T: DeserializeOwned>(
    line: &[u8],
    report: &mut impl FnMut(WatchEvent<T>),
) -> Result<String, Error> {
    let line: Line = serde_json::from_slice(line).map_err(Error::garbled)?;
    let object = || serde_json::from_str(line.object.get()).map_err(Error::garbled);
    match line.r#type {
        "ERROR" => return Err(Error::from_response(410, line.object.get().as_bytes())),
        "BOOKMARK" => {}
        "DELETED" => report(WatchEvent::Removed(object()?)),
        _ => report(WatchEvent::Changed(object()?)),
    }
    let stub: Stub = serde_json::from_str(line.object.get()).map_err(Error::garbled)?;
    Ok(stub.metadata.resource_version)
}
