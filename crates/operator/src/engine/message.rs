//! All that can happen, as far as the engine is concerned.

use std::collections::HashMap;

use jiff::SignedDuration;
use stanchion_api::Fault;
use stanchion_cluster::{store::Damage, watch::WatchEvent};
use stanchion_model::{GroupKind, Object, ObjectId};
use stanchion_plan::{ClusterIdentity, InstallationKey, driver::WorkResult};

use crate::{read::Reading, site::SiteId};

pub(crate) type News = tokio::sync::mpsc::UnboundedSender<Message>;

/// A `version` is a `resourceVersion`, or `None` for an object that has left its watch.
pub(crate) enum Message {
    Installations {
        within: Option<String>,
        event: WatchEvent<Object>,
    },
    /// Something on the hub that an Installation could refer to, or a state Secret.
    Reference {
        id: ObjectId,
        version: Option<String>,
    },
    /// Changes to a kind of reference may have been missed.
    ReferencesUnsure(GroupKind),
    /// A stored snapshot, backup or record has a chunk that is missing or damaged.
    Damaged {
        damage: Damage,
        reply: tokio::sync::oneshot::Sender<Option<super::chunks::Spare>>,
    },
    /// A managed object.
    Touched {
        site: SiteId,
        id: ObjectId,
        version: Option<String>,
    },
    /// All managed objects of a kind.
    Swept {
        site: SiteId,
        kind: GroupKind,
        listed: HashMap<ObjectId, String>,
    },
    /// `None` if the cluster did not answer.
    Checked {
        site: SiteId,
        found: Option<ClusterIdentity>,
    },
    /// Time during which the cluster was there.
    Pulse {
        site: SiteId,
        time: SignedDuration,
    },
    /// `uid` tells the Installation from an earlier one of the same name.
    Done {
        key: InstallationKey,
        uid: String,
        work: Work,
    },
}

pub(crate) enum Work {
    Read(Box<Reading>),
    /// The wait before another reading.
    Rested,
    Answered {
        component: String,
        answer: WorkResult,
    },
    Released(Result<(), Fault>),
}
