//! The controller of Installations, called the engine.
//!
//! One loop takes in messages (`intake`), plans the namespaces that they affect, and starts what is
//! decided (`dispatch`). It does not reconcile one resource at a time as the other controllers do,
//! because the Installations of a namespace are planned together.

mod dispatch;
mod engine;
mod inbox;
mod intake;
mod message;
mod references;
mod state_repair;
mod status;
mod tracked;
mod uptime;
mod watches;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;

pub(super) use self::engine::Engine;
use crate::task;

/// The shortest pause that the timer can make.
const TICK: Duration = Duration::from_millis(1);

/// Runs until it is dropped.
pub(super) async fn run(mut engine: Engine, namespaces: &BTreeSet<Option<String>>) {
    let Engine { clusters, store, events, inbox, .. } = &engine;
    let _watches = watches::watch_hub(clusters, store, inbox, namespaces);
    let _repair = task::spawn(state_repair::run(
        store.clone(),
        inbox.clone(),
        events.clone(),
        clusters.operator_namespace().to_owned(),
    ));
    loop {
        let next = engine.wakes.values().min().map(|wake| Timestamp::now().duration_until(*wake));
        let pause = next.map_or(Duration::MAX, |pause| pause.try_into().unwrap_or_default());
        tokio::time::timeout(pause, engine.inbox.wait()).await.ok();
        for message in engine.inbox.take_all() {
            intake::handle(&mut engine, message);
        }
        let now = Timestamp::now();
        let due = engine.wakes.extract_if(.., |_, wake| *wake <= now);
        engine.dirty.extend(due.map(|(namespace, _)| namespace));
        let began = Instant::now();
        for namespace in std::mem::take(&mut engine.dirty) {
            dispatch::plan(&mut engine, &namespace, now);
        }
        // With hundreds of Installations in progress there is always a message. Letting messages
        // gather keeps planning to a third of one core.
        let spent = began.elapsed();
        if spent > TICK {
            tokio::time::sleep(spent * 2).await;
        } else {
            tokio::task::yield_now().await;
        }
    }
}
