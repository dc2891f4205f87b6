//! Logs Events, and writes them to the hub through a bounded queue.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use serde_json::json;
use stanchion_cluster::Cluster;
use stanchion_model::{Object, abridge};
use stanchion_runtime::{EventSink, events::EventType};
use tokio::sync::mpsc;

/// Enough for a fleet that starts at once. An Event takes at most about 2 KiB.
const CAPACITY: usize = 4096;
/// Few, so that Events leave room for the requests of hops.
const CONCURRENT_WRITES: usize = 4;

/// While the queue is full, a new Event is only logged.
pub(crate) struct EventQueue(mpsc::Sender<Event>);

impl EventQueue {
    /// Also gives the work that writes the Events.
    pub fn new(hub: Cluster) -> (Self, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel(CAPACITY);
        let events = stream::poll_fn(move |context| receiver.poll_recv(context));
        let writer =
            events.for_each_concurrent(CONCURRENT_WRITES, move |event| write(hub.clone(), event));
        (Self(sender), writer)
    }
}

impl EventSink for EventQueue {
    fn publish(&self, regarding: &Object, type_: EventType, reason: &str, message: &str) {
        let (namespace, name) = (regarding.namespace().unwrap_or_default(), regarding.name());
        match type_ {
            EventType::Normal => {
                tracing::info!(namespace, installation = name, reason, "{message}")
            }
            EventType::Warning => {
                tracing::warn!(namespace, installation = name, reason, "{message}")
            }
        }
        if self.0.try_send(new_event(regarding, type_, reason, message)).is_err() {
            tracing::warn!(
                namespace,
                installation = name,
                reason,
                "dropped an Event, as too many are waiting"
            );
        }
    }
}

fn new_event(regarding: &Object, type_: EventType, reason: &str, message: &str) -> Event {
    let (namespace, name) = (regarding.namespace().map(str::to_owned), regarding.name());
    let now = Timestamp::now();
    let stem = name[..name.len().min(200)].trim_end_matches(['.', '-']);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{stem}.{:x}", now.as_nanosecond())),
            namespace: namespace.clone(),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(regarding.api_version().to_owned()),
            kind: Some(regarding.kind().to_owned()),
            namespace,
            name: Some(name.to_owned()),
            uid: Some(regarding.uid().to_owned()),
            ..ObjectReference::default()
        },
        type_: Some(format!("{type_:?}")),
        reason: Some(reason.to_owned()),
        message: Some(abridge(message, 1024)),
        source: Some(EventSource { component: Some("stanchion".to_owned()), host: None }),
        count: Some(1),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        ..Event::default()
    }
}

/// Tries once: the log has the Event already.
async fn write(hub: Cluster, event: Event) {
    let object = Object::try_from(json!(event)).expect("an Event has a kind and a name");
    if let Err(error) = hub.create(&object).await {
        tracing::debug!(%error, "cannot publish an Event");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_writer_publishing_neither_waits_nor_grows_the_queue_past_its_capacity() {
        let (sender, mut receiver) = mpsc::channel(CAPACITY);
        let queue = EventQueue(sender);
        let regarding = Object::new("v1", "Pod", json!({"name": "a", "namespace": "b"}));
        for number in 0..CAPACITY + 10 {
            queue.publish(&regarding, EventType::Warning, "Tested", &number.to_string());
        }
        assert_eq!(receiver.len(), CAPACITY);

        let first = Object::try_from(json!(receiver.try_recv().unwrap())).unwrap();
        assert_eq!((first.kind(), first.namespace()), ("Event", Some("b")));
        assert_eq!((first.text("/type"), first.text("/message")), (Some("Warning"), Some("0")));
    }
}
