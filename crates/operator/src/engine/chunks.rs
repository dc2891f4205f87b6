//! Rewrites state chunks that were deleted or damaged, and reports those that are not in memory.

use std::{collections::HashSet, sync::Arc, time::Duration};

use stanchion_api::{snapshot::Snapshot, state::Record};
use stanchion_cluster::store::{Blob, Damage, Repair, Store};
use stanchion_model::Object;
use stanchion_plan::InstallationKey;
use tokio::{sync::oneshot, task::spawn_blocking, time::sleep};

use super::{Engine, Message};
use crate::{
    context::Context,
    report::{self, Severity},
};

/// How long news gathers before a check. A commit under way has mostly ended by then.
const GATHER: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(10);

/// What the engine has in memory for a damaged blob.
pub(crate) struct Spare {
    installation: Arc<Object>,
    snapshot: Option<Arc<Snapshot>>,
    /// A record that is too large for its head is a blob too.
    record: Option<Record>,
}

impl Engine {
    pub(super) fn spare(&self, damage: &Damage) -> Option<Spare> {
        let owner = &damage.owner;
        let key = InstallationKey {
            namespace: owner.namespace.clone(),
            name: owner.installation.clone(),
        };
        let seen = self.world.get(&key)?.components.get(&owner.component)?;
        let stored = seen.snapshots().find(|stored| stored.digest == damage.digest);
        Some(Spare {
            installation: self.entries.get(&key)?.object.clone(),
            snapshot: stored.map(|stored| stored.content.clone()),
            record: seen.record().cloned(),
        })
    }
}

/// Tells the store what the watch of Secrets tells the engine.
pub(super) fn overhear(store: &Store, message: &Message) {
    match message {
        Message::Reference { id, version } if id.kind.pair() == ("", "Secret") => {
            store.hear(id, version.as_deref());
        }
        Message::ReferencesUnsure(kind) if kind.pair() == ("", "Secret") => store.doubt_chunks(),
        _ => {}
    }
}

/// Runs until it is dropped.
pub(super) async fn check(context: Arc<Context>) {
    let mut reported = HashSet::new();
    loop {
        context.store.chunks_changed().await;
        sleep(GATHER).await;
        let found = match context.store.find_damage().await {
            Ok(found) => found,
            Err(fault) => {
                tracing::debug!(%fault, "cannot check the state chunks");
                continue;
            }
        };
        let mut failed = false;
        for damage in found {
            failed |= !repair(&context, damage, &mut reported).await;
        }
        if failed {
            sleep(RETRY).await;
            context.store.doubt_chunks();
        }
    }
}

/// Says whether it needs no other try. `reported` holds the Secrets that have had their Warning.
async fn repair(context: &Context, damage: Damage, reported: &mut HashSet<String>) -> bool {
    let (reply, answer) = oneshot::channel();
    context.news.send(Message::Damaged { damage: damage.clone(), reply }).ok();
    let Ok(Some(Spare { installation, snapshot, record })) = answer.await else { return true };
    let pack = move || match snapshot {
        Some(snapshot) => Some(Blob::of(&snapshot)),
        None => record.as_ref().map(Blob::of),
    };
    let copy = spawn_blocking(pack).await.ok().flatten();
    let result = context.store.repair(&damage, copy.as_ref()).await;

    let secrets = damage.secrets();
    let (severity, reason, outcome) = match &result {
        Ok(Repair::Needless) => return true,
        Ok(Repair::Rewritten) => {
            reported.remove(&secrets);
            (Severity::Normal, "StateRepaired", "it was rewritten from memory".to_owned())
        }
        _ if !reported.insert(secrets.clone()) => return result.is_ok(),
        Ok(Repair::Impossible) => {
            let what = if damage.is_backup { "a migration's backup" } else { "a saved render" };
            let outcome = format!("{what} is lost, unless you restore that Secret");
            (Severity::Warning, "StateDamaged", outcome)
        }
        Err(fault) => {
            let outcome = format!("it cannot be rewritten yet: {}", fault.message);
            (Severity::Warning, "StateDamaged", outcome)
        }
    };
    let message = format!(
        "{}: a state Secret {}/{secrets} was deleted or damaged; {outcome}",
        damage.owner.component, context.namespace
    );
    report::event(&context.hub, &installation, severity, reason, &message).await;
    result.is_ok()
}
