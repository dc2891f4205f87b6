//! Rewrites state chunks that were deleted or damaged, and reports those that are not in memory.

use std::{collections::HashSet, sync::Arc, time::Duration};

use stanchion_cluster::store::{Blob, Damage, RepairOutcome, Store};
use stanchion_model::Backoff;
use stanchion_runtime::{EventSink, events::EventType};
use tokio::{sync::oneshot, task::spawn_blocking, time::sleep};

use super::{
    inbox::Inbox,
    message::{Message, RepairSource},
};

/// How long watch events gather before a check. A commit in progress has mostly ended by then.
const GATHER: Duration = Duration::from_secs(1);
const RETRY: Backoff = Backoff::from_millis(5_000, 10_000);

/// Runs until it is dropped.
pub(super) async fn run(
    store: Arc<Store>,
    inbox: Inbox,
    events: Arc<dyn EventSink>,
    namespace: String,
) {
    let (mut reported, mut retries) = (HashSet::new(), 0_u32);
    loop {
        store.chunks_changed().await;
        sleep(GATHER).await;
        let found = match store.find_damage().await {
            Ok(found) => found,
            Err(fault) => {
                tracing::debug!(%fault, "cannot check the state chunks");
                continue;
            }
        };
        let mut failed = None;
        for damage in found {
            if !repair(&store, &inbox, &*events, &namespace, &damage, &mut reported).await {
                failed = Some(damage.owner);
            }
        }
        let Some(owner) = failed else {
            retries = 0;
            continue;
        };
        sleep(RETRY.delay(retries, owner)).await;
        retries = retries.saturating_add(1);
        store.recheck_all_chunks();
    }
}

/// `false` if the repair must be tried again. `reported` holds the Secrets that have had a Warning.
async fn repair(
    store: &Store,
    inbox: &Inbox,
    events: &dyn EventSink,
    namespace: &str,
    damage: &Damage,
    reported: &mut HashSet<String>,
) -> bool {
    let (reply, answer) = oneshot::channel();
    inbox.send(Message::StateDamaged { damage: damage.clone(), reply });
    let Ok(Some(RepairSource { installation, snapshot, record })) = answer.await else {
        return true;
    };
    let pack = move || match snapshot {
        Some(snapshot) => Some(Blob::of(&snapshot)),
        None => record.as_ref().map(Blob::of),
    };
    let copy = spawn_blocking(pack).await.ok().flatten();
    let result = store.repair(damage, copy.as_ref()).await;

    let secrets = damage.secrets();
    let (type_, reason, outcome) = match &result {
        Ok(RepairOutcome::Needless) => return true,
        Ok(RepairOutcome::Rewritten) => {
            reported.remove(&secrets);
            (EventType::Normal, "StateRepaired", "it was rewritten from memory".to_owned())
        }
        _ if !reported.insert(secrets.clone()) => return result.is_ok(),
        Ok(RepairOutcome::Impossible) => {
            let what = if damage.is_backup { "a migration's backup" } else { "a saved render" };
            let outcome = format!("{what} is lost, unless you restore that Secret");
            (EventType::Warning, "StateDamaged", outcome)
        }
        Err(fault) => {
            let outcome = format!("it cannot be rewritten yet: {}", fault.message);
            (EventType::Warning, "StateDamaged", outcome)
        }
    };
    let message = format!(
        "{}: a state Secret {}/{secrets} was deleted or damaged; {outcome}",
        damage.owner.component, namespace
    );
    events.publish(&installation, type_, reason, &message);
    result.is_ok()
}
