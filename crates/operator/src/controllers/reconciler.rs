//! The controller loop of InstallationSets and VirtualClusters: one task for each resource.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use stanchion_api::{API_VERSION, Fault, Retry};
use stanchion_cluster::{
    Cluster,
    watch::{Watch, WatchDepth, WatchEvent},
};
use stanchion_model::{Backoff, GroupKind, Object};
use stanchion_runtime::concurrency::catch_panic;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::task;

/// After a fault that should pass.
const RETRY_SOON: Backoff = Backoff::from_millis(250, 4_000);
/// After a fault that needs a change which no watch reports, such as a granted right.
const RETRY_LATER: Backoff = Backoff::from_millis(1_000, 10_000);

/// Asks for a reconcile. Requests that arrive during one are merged into a single next one.
pub(super) type Trigger = Arc<Notify>;

/// When to reconcile again, unless a [`Trigger`] comes first.
#[derive(Clone, Copy, Debug)]
pub(super) enum Requeue {
    AwaitChange,
    After(Duration),
    /// The delay grows with each reconcile that no change asked for.
    WithBackoff(Backoff),
}

/// What an update of the resource itself leads to.
pub(super) enum OnUpdate {
    Ignore,
    Reconcile,
    /// Cancel any reconcile in progress, and start with a new [`Reconciler`].
    Restart,
}

/// Looks after one resource.
pub(super) trait Reconciler: Send + 'static {
    const KIND: &str;
    /// The least time between two reconciles, during which changes gather.
    const MIN_INTERVAL: Duration;

    fn on_update(old: &Object, new: &Object) -> OnUpdate;

    fn reconcile(
        &mut self,
        resource: &Object,
    ) -> impl Future<Output = Result<Requeue, Fault>> + Send;

    /// Runs in place of `reconcile` once the resource is being deleted, and removes the finalizer.
    fn cleanup(&mut self, resource: &Object)
    -> impl Future<Output = Result<Requeue, Fault>> + Send;

    /// Shows a fault of `reconcile` or `cleanup` in the status.
    fn report(
        &mut self,
        resource: &Object,
        fault: &Fault,
    ) -> impl Future<Output = Result<(), Fault>> + Send;
}

fn error_policy(fault: &Fault, is_reported: bool) -> Requeue {
    if !is_reported {
        return Requeue::WithBackoff(RETRY_SOON);
    }
    match fault.retry {
        Retry::Soon => Requeue::WithBackoff(RETRY_SOON),
        Retry::Later => Requeue::WithBackoff(RETRY_LATER),
        Retry::Never => Requeue::AwaitChange,
    }
}

/// Runs a reconciler for each resource, from its creation until it is gone or the result is dropped.
pub(super) fn start<R: Reconciler>(
    hub: &Cluster,
    namespaces: &BTreeSet<Option<String>>,
    new_reconciler: impl Fn(&Object, Trigger) -> R + Clone + Send + 'static,
) -> Vec<AbortOnDropHandle<()>> {
    let mut watches = Vec::new();
    for namespace in namespaces.iter().cloned() {
        let kind = GroupKind::new(API_VERSION, R::KIND);
        let resources = Watch { kind, namespace, selector: None, depth: WatchDepth::Objects };
        let new_reconciler = new_reconciler.clone();
        let mut by_uid: HashMap<String, (watch::Sender<Object>, AbortOnDropHandle<()>)> =
            HashMap::new();
        watches.push(task::spawn(resources.run(hub.clone(), move |event: WatchEvent<Object>| {
            let changed = match event {
                WatchEvent::Removed(resource) => return drop(by_uid.remove(resource.uid())),
                WatchEvent::Changed(resource) => vec![resource],
                WatchEvent::Listed(all) => {
                    by_uid.retain(|uid, _| all.iter().any(|resource| resource.uid() == uid));
                    all
                }
            };
            for resource in changed {
                if let Some((latest, _)) = by_uid.get(resource.uid()) {
                    latest.send_replace(resource);
                    continue;
                }
                let uid = resource.uid().to_owned();
                let (sender, latest) = watch::channel(resource);
                by_uid.insert(uid, (sender, task::spawn(run(new_reconciler.clone(), latest))));
            }
        })));
    }
    watches
}

async fn run<R: Reconciler>(
    new_reconciler: impl Fn(&Object, Trigger) -> R,
    mut latest: watch::Receiver<Object>,
) {
    loop {
        let (mut resource, trigger) = (latest.borrow_and_update().clone(), Trigger::default());
        let reconciler = new_reconciler(&resource, trigger.clone());
        let mut reconciling =
            std::pin::pin!(keep_reconciling(reconciler, latest.clone(), &trigger));
        loop {
            tokio::select! {
                biased;
                changed = latest.changed() => if changed.is_err() { return },
                () = &mut reconciling => return,
            }
            let new = latest.borrow_and_update().clone();
            match R::on_update(&resource, &new) {
                OnUpdate::Ignore => {}
                OnUpdate::Reconcile => trigger.notify_one(),
                OnUpdate::Restart => break,
            }
            resource = new;
        }
    }
}

async fn keep_reconciling<R: Reconciler>(
    mut reconciler: R,
    latest: watch::Receiver<Object>,
    trigger: &Trigger,
) {
    let mut retries = 0_u32;
    loop {
        let resource = latest.borrow().clone();
        let result = if resource.is_terminating() {
            catch_panic(reconciler.cleanup(&resource)).await
        } else {
            catch_panic(reconciler.reconcile(&resource)).await
        };
        let requeue = match result {
            Ok(requeue) => requeue,
            Err(fault) => {
                tracing::debug!(resource = %resource.id(), %fault, "a reconcile failed");
                error_policy(&fault, reconciler.report(&resource, &fault).await.is_ok())
            }
        };
        let delay = match requeue {
            Requeue::AwaitChange => Duration::MAX,
            Requeue::After(delay) => delay,
            Requeue::WithBackoff(backoff) => backoff.delay(retries, resource.uid()),
        };
        sleep(R::MIN_INTERVAL).await;
        retries = match timeout(delay.saturating_sub(R::MIN_INTERVAL), trigger.notified()).await {
            Ok(()) => 0,
            Err(_) => retries.saturating_add(1),
        };
    }
}

#[cfg(test)]
mod tests {
    use stanchion_api::Reason;

    use super::*;

    #[test]
    fn a_terminal_fault_is_retried_only_until_the_status_shows_it() {
        let fault = Reason::InvalidSpec.terminal("no");
        assert!(matches!(error_policy(&fault, true), Requeue::AwaitChange));
        assert!(matches!(error_policy(&fault, false), Requeue::WithBackoff(_)));
    }
}
