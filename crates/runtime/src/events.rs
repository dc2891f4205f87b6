//! Where Events go.

use stanchion_model::Object;

/// Takes the Events about Stanchion's resources.
pub trait EventSink: Send + Sync {
    /// Must return at once, because the caller may be in the middle of a hop. An Event may be lost.
    fn publish(&self, regarding: &Object, type_: EventType, reason: &str, message: &str);
}

/// The names of the variants are published as the Event's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}
