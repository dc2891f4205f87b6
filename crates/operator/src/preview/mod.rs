//! The operator's reading, rendering and preflight, for the command line. It writes nothing.

mod forecast;
mod resolved;

use std::{collections::BTreeMap, io, sync::Arc};

pub use forecast::PlanPreview;
pub use resolved::Resolved;
use stanchion_cluster::Cluster;
use stanchion_model::{Object, ObjectId};
use stanchion_source::Fetcher;
use tempfile::TempDir;

pub use crate::read::vet;
use crate::{context::Context, metrics::Metrics, read::data};

/// Objects that are not applied yet, and are read in place of the cluster's.
pub(crate) type Drafts = BTreeMap<ObjectId, Object>;

pub struct Preview(Setting);

enum Setting {
    Cluster(Arc<Context>),
    Files { drafts: Drafts, operator_namespace: String, fetcher: Box<Fetcher>, _cache: TempDir },
}

impl Preview {
    /// Knows only `drafts` and the catalog.
    pub fn of_files(drafts: Vec<Object>, operator_namespace: &str) -> io::Result<Self> {
        let cache = TempDir::with_prefix("stanchion-sources-")?;
        Ok(Self(Setting::Files {
            drafts: drafts.into_iter().map(|draft| (draft.id(), draft)).collect(),
            operator_namespace: operator_namespace.to_owned(),
            fetcher: Box::new(Fetcher::new(cache.path().to_owned())),
            _cache: cache,
        }))
    }

    /// Reads from `hub` whatever `drafts` lack.
    pub async fn of_cluster(
        hub: Cluster,
        drafts: Vec<Object>,
        operator_namespace: &str,
    ) -> io::Result<Self> {
        // Nobody listens for news: a preview is over before it could matter.
        let (news, _) = tokio::sync::mpsc::unbounded_channel();
        let metrics = Arc::new(Metrics::new(hub.traffic()));
        let mut context = Context::new(hub, operator_namespace.to_owned(), news, metrics)?;
        for draft in drafts {
            if !is_applied(&context.hub, &draft).await {
                context.drafts.insert(draft.id(), draft);
            }
        }
        Ok(Self(Setting::Cluster(Arc::new(context))))
    }

    pub fn fetcher(&self) -> &Fetcher {
        match &self.0 {
            Setting::Cluster(context) => &context.fetcher,
            Setting::Files { fetcher, .. } => fetcher,
        }
    }
}

/// A plan's hash knows a Secret or ConfigMap by its UID and version, which only the live one has.
async fn is_applied(hub: &Cluster, draft: &Object) -> bool {
    matches!(draft.id().kind.pair(), ("", "Secret" | "ConfigMap"))
        && matches!(hub.get("v1", &draft.id()).await, Ok(Some(live)) if data(&live) == data(draft))
}
