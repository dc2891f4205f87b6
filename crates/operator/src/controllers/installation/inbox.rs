//! The engine's queue. A message replaces a waiting one about the same thing.
//!
//! So the queue holds a message for each watched object and each running task at most, however far
//! the engine falls behind. Sending never waits, so the engine cannot deadlock on its own queue.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use stanchion_model::{GroupKind, ObjectId};
use stanchion_plan::InstallationKey;
use stanchion_runtime::clusters::ConnectionId;
use tokio::sync::Notify;

use super::message::{Message, WatchScope};
use crate::finalizer;

#[derive(Clone, Default)]
pub(super) struct Inbox {
    queue: Arc<Mutex<MessageQueue>>,
    has_messages: Arc<Notify>,
}

#[derive(Default)]
struct MessageQueue {
    /// By position.
    messages: BTreeMap<u64, Message>,
    positions: HashMap<MessageKey, u64>,
    next_position: u64,
}

/// Of two messages with the same key, the later one says all that the engine needs.
#[derive(PartialEq, Eq, Hash)]
enum MessageKey {
    /// The engine must see that the finalizer was there, to notice that someone has removed it.
    Installation {
        key: InstallationKey,
        has_finalizer: bool,
    },
    InstallationList(Option<String>),
    Reference(ObjectId),
    ReferenceList(WatchScope),
    ReferenceCheck(WatchScope),
    Object(ConnectionId, ObjectId),
    ObjectList(ConnectionId, GroupKind),
    ClusterProbe(ConnectionId),
}

/// `None` for the one message of a task that the engine has started and waits for.
fn key_of(message: &Message) -> Option<MessageKey> {
    Some(match message {
        Message::InstallationChanged(object) => MessageKey::Installation {
            key: InstallationKey::of(object),
            has_finalizer: finalizer::is_on(object),
        },
        Message::InstallationRemoved(key) => {
            MessageKey::Installation { key: key.clone(), has_finalizer: false }
        }
        Message::InstallationsListed { namespace, .. } => {
            MessageKey::InstallationList(namespace.clone())
        }
        Message::ReferenceChanged { id, .. } => MessageKey::Reference(id.clone()),
        Message::ReferencesRelisted(scope) => MessageKey::ReferenceList(scope.clone()),
        Message::ReferencesChecked(scope, _) => MessageKey::ReferenceCheck(scope.clone()),
        Message::ObjectChanged { cluster, id, .. } => MessageKey::Object(*cluster, id.clone()),
        Message::ObjectsListed { cluster, kind, .. } => {
            MessageKey::ObjectList(*cluster, kind.clone())
        }
        Message::ClusterProbed { cluster, .. } => MessageKey::ClusterProbe(*cluster),
        Message::Uptime { .. } | Message::StateDamaged { .. } | Message::TaskEnded { .. } => {
            return None;
        }
    })
}

impl Inbox {
    /// The message goes to the back even if it replaces one, or an older list could overrule it.
    pub fn send(&self, message: Message) {
        let key = key_of(&message);
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let position = queue.next_position;
        queue.next_position += 1;
        if let Some(key) = key
            && let Some(replaced) = queue.positions.insert(key, position)
        {
            queue.messages.remove(&replaced);
        }
        queue.messages.insert(position, message);
        self.has_messages.notify_one();
    }

    /// Ends once a message has been sent since the last wait ended.
    pub async fn wait(&self) {
        self.has_messages.notified().await;
    }

    /// Oldest first.
    pub fn take_all(&self) -> impl Iterator<Item = Message> + use<> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *queue).messages.into_values()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_api::{API_VERSION, meta::FINALIZER};
    use stanchion_model::Object;

    use super::{super::message::TaskResult, *};

    fn installation(finalizers: &[&str]) -> Object {
        Object::new(API_VERSION, "Installation", json!({"name": "a", "finalizers": finalizers}))
    }

    #[test]
    fn a_flood_leaves_the_latest_version_of_each_object_behind_an_older_list() {
        let (inbox, cluster) = (Inbox::default(), ConnectionId::Hub);
        for version in 0..10_000 {
            let id = ObjectId::new("v1", "Service", None, ["a", "b"][version % 2]);
            if version == 5_000 {
                inbox.send(Message::ObjectsListed {
                    cluster,
                    kind: id.kind.clone(),
                    listed: HashMap::new(),
                });
            }
            inbox.send(Message::ObjectChanged { cluster, id, version: Some(version.to_string()) });
        }
        let waiting = inbox.take_all().map(|message| match message {
            Message::ObjectChanged { id, version, .. } => {
                format!("{} {}", id.name, version.unwrap())
            }
            _ => "list".to_owned(),
        });
        assert_eq!(Vec::from_iter(waiting), ["list", "a 9998", "b 9999"]);
        assert_eq!(inbox.take_all().count(), 0);
    }

    #[test]
    fn the_removal_of_a_finalizer_is_not_merged_away() {
        let inbox = Inbox::default();
        for finalizers in [&[][..], &[FINALIZER], &[FINALIZER], &[]] {
            inbox.send(Message::InstallationChanged(installation(finalizers)));
        }
        let held = inbox
            .take_all()
            .map(|it| matches!(it, Message::InstallationChanged(it) if finalizer::is_on(&it)));
        assert_eq!(Vec::from_iter(held), [true, false]);
    }

    #[test]
    fn no_result_of_a_task_is_dropped() {
        let (inbox, key) = (Inbox::default(), InstallationKey::of(&installation(&[])));
        for _ in 0..3 {
            inbox.send(Message::TaskEnded {
                key: key.clone(),
                uid: String::new(),
                result: TaskResult::RetryDue,
            });
        }
        assert_eq!(inbox.take_all().count(), 3);
    }
}
