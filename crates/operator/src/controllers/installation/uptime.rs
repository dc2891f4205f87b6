//! The time that counts toward timeouts: that in which the API server answered, and let requests in.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::SignedDuration;
use stanchion_runtime::clusters::{ClusterAccessor, ConnectionId};

use super::{engine::Engine, inbox::Inbox, message::Message};

const SAMPLE: Duration = Duration::from_secs(1);

/// Measures a second, which counts toward timeouts only if the cluster answers before and after it.
pub(super) async fn sample(accessor: Arc<ClusterAccessor>, may_count: bool, inbox: Inbox) {
    let was_up = may_count && accessor.client.version().await.is_ok();
    let began = Instant::now();
    tokio::time::sleep(SAMPLE).await;
    let counts = was_up && accessor.client.version().await.is_ok();
    // A longer sample means that the operator itself was paused.
    let time = if counts { began.elapsed().min(SAMPLE * 2) } else { Duration::ZERO };
    let time = SignedDuration::try_from(time).unwrap_or_default();
    inbox.send(Message::Uptime { cluster: accessor.id, time });
}

/// Counts a sample for each Installation on the cluster, unless a 429 held up its requests there,
/// or the writes of its state on the hub.
pub(super) fn count(engine: &mut Engine, cluster: ConnectionId, time: SignedDuration) {
    engine.uptime_samplers.remove(&cluster);
    let began = Instant::now() - time.unsigned_abs();
    let is_hub_throttled = engine.clusters.hub().was_throttled_since(began);
    for (key, tracked) in engine.tracked.iter().filter(|(_, tracked)| tracked.is_on(cluster)) {
        let Some(state) = engine.world.get_mut(key) else { continue };
        let is_throttled = is_hub_throttled
            || tracked.connected.as_ref().is_some_and(|it| it.was_throttled_since(began));
        let time = if is_throttled { SignedDuration::ZERO } else { time };
        for observed in state.components.values_mut() {
            if observed.count_time(time) && !engine.dirty.contains(&key.namespace) {
                engine.dirty.insert(key.namespace.clone());
            }
        }
    }
}
