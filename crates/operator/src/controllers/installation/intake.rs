//! Takes each message into the engine's state, and notes what must be planned.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use stanchion_api::Reason;
use stanchion_cluster::store::Damage;
use stanchion_model::{GroupKind, Object, ObjectId};
use stanchion_plan::{
    ClusterIdentity, Freshness, InstallationKey, InstallationState, ObservedState, StepOutcome,
    driver::{self, WorkResult},
};
use stanchion_runtime::{
    clusters::ConnectionId,
    execute::Execution,
    resolve::{
        ConnectedInstallation, ReferenceVersions, Resolution, ResolveOutcome, generation,
        instructions,
    },
};

use super::{
    engine::Engine,
    message::{Message, RepairSource, TaskResult, WatchScope},
    references,
    status::StatusWriter,
    tracked::{RETRY_LATER, RETRY_SOON, ResolveState, TrackedInstallation},
    uptime,
};
use crate::{finalizer, task};

pub(super) fn handle(engine: &mut Engine, message: Message) {
    match message {
        Message::InstallationChanged(object) => on_installation_changed(engine, object),
        Message::InstallationRemoved(key) => on_installation_removed(engine, &key),
        Message::InstallationsListed { namespace, all } => {
            on_installations_listed(engine, namespace.as_deref(), all)
        }
        Message::ReferenceChanged { id, version } => on_reference_changed(engine, &id, version),
        Message::ReferencesRelisted(scope) => on_references_relisted(engine, scope),
        Message::ReferencesChecked(_, current) => on_references_checked(engine, &current),
        Message::ObjectChanged { cluster, id, version } => {
            update_components(engine, cluster, |it| it.on_watch_event(&id, version.as_deref()));
        }
        Message::ObjectsListed { cluster, kind, listed } => {
            update_components(engine, cluster, |it| on_objects_listed(it, &kind, &listed));
        }
        Message::ClusterProbed { cluster, identity } => {
            on_cluster_probed(engine, cluster, identity.as_ref())
        }
        Message::Uptime { cluster, time } => uptime::count(engine, cluster, time),
        Message::StateDamaged { damage, reply } => drop(reply.send(repair_source(engine, &damage))),
        Message::TaskEnded { key, uid, result } => {
            if engine.tracked.get(&key).is_some_and(|tracked| tracked.object.uid() == uid) {
                on_task_ended(engine, &key, result);
                engine.dirty.insert(key.namespace);
            }
        }
    }
}

fn on_installations_listed(engine: &mut Engine, namespace: Option<&str>, all: Vec<Object>) {
    let listed: BTreeSet<InstallationKey> = all.iter().map(InstallationKey::of).collect();
    let is_covered = |key: &InstallationKey| namespace.is_none_or(|it| key.namespace == it);
    let gone = engine.tracked.keys().filter(|key| is_covered(key) && !listed.contains(key));
    for key in gone.cloned().collect::<Vec<_>>() {
        on_installation_removed(engine, &key);
    }
    for object in all {
        on_installation_changed(engine, object);
    }
}

fn on_installation_removed(engine: &mut Engine, key: &InstallationKey) {
    engine.tracked.remove(key);
    engine.world.remove(key);
    engine.dirty.insert(key.namespace.clone());
}

fn on_installation_changed(engine: &mut Engine, mut object: Object) {
    object.remove("/metadata/managedFields");
    let (key, object) = (InstallationKey::of(&object), Arc::new(object));
    if let Some(tracked) = engine.tracked.get_mut(&key)
        && tracked.object.uid() == object.uid()
        && let Some(state) = engine.world.get_mut(&key)
    {
        let before = std::mem::replace(&mut tracked.object, object.clone());
        tracked.status.observe(object.clone());
        let intent = |it: &Object| (generation(it), it.is_terminating(), instructions(it));
        let lost_finalizer =
            finalizer::is_on(&before) && !finalizer::is_on(&object) && !object.is_terminating();
        if intent(&before) == intent(&object) && !lost_finalizer {
            return;
        }
        tracked.retries = 0;
        state.update_from(&object);
    } else {
        let (hub, metrics) = (engine.clusters.hub().clone(), engine.metrics.for_installation(&key));
        let status = StatusWriter::new(hub, engine.events.clone(), object.clone(), metrics);
        engine.world.insert(key.clone(), InstallationState::unresolved(&object));
        engine
            .tracked
            .insert(key.clone(), TrackedInstallation::new(object, status, engine.inbox.clone()));
    }
    engine.resolve(&key);
}

fn on_reference_changed(engine: &mut Engine, id: &ObjectId, version: Option<String>) {
    let is_shared = id.namespace.as_deref() == Some(engine.clusters.operator_namespace());
    for (key, tracked) in &mut engine.tracked {
        if !is_shared && id.namespace.as_ref() != Some(&key.namespace) {
            continue;
        }
        if let ResolveState::Running { changed, .. } = &mut tracked.resolving {
            changed.insert(id.clone());
        }
        if let Some(tasks) = tracked.components.values_mut().find(|it| it.record_secret == *id) {
            tasks.record_event = Some(version.clone());
            if tasks.step.is_none() {
                engine.dirty.insert(key.namespace.clone());
            }
        }
    }
    engine.resolve_where(|tracked| !tracked.is_resolving() && tracked.references.contains_key(id));
}

fn on_references_relisted(engine: &mut Engine, scope: WatchScope) {
    // What an attempt in progress has read is not known yet, and may be outdated already.
    engine.resolve_where(TrackedInstallation::is_resolving);
    let mut reads = BTreeSet::new();
    for tracked in engine.tracked.values() {
        let ids = tracked.references.keys().filter(|id| scope.covers(id));
        reads.extend(ids.map(|id| references::ReferenceRead::new(&tracked.object, id)));
    }
    let (clusters, inbox, checked) = (engine.clusters.clone(), engine.inbox.clone(), scope.clone());
    let check = task::spawn(async move {
        let current = references::read_versions(&clusters, reads).await;
        inbox.send(Message::ReferencesChecked(checked, current));
    });
    engine.reference_checks.insert(scope, check);
}

fn on_references_checked(engine: &mut Engine, current: &ReferenceVersions) {
    let mut outdated = Vec::new();
    for (key, tracked) in &mut engine.tracked {
        // An attempt in progress began after the relist, so it has missed nothing.
        if !tracked.is_resolving() && references::update(&mut tracked.references, current) {
            outdated.push(key.clone());
        }
    }
    for key in outdated {
        engine.resolve(&key);
    }
}

/// Says whether to plan the component.
fn on_objects_listed(
    observed: &mut ObservedState,
    kind: &GroupKind,
    listed: &HashMap<ObjectId, String>,
) -> bool {
    let mut must_plan = observed.on_relist(kind, listed);
    // `on_relist` covers only a render's objects. A migration's or hook's Job may also have ended
    // between its last read and this list.
    if (kind.is_job() || kind.pair() == ("", "Pod"))
        && let Some(record) = observed.record()
        && record.hop.is_some()
    {
        let jobs: Vec<ObjectId> =
            record.inventory.iter().filter(|id| id.kind == *kind).cloned().collect();
        for id in jobs {
            must_plan |= observed.on_watch_event(&id, listed.get(&id).map(String::as_str));
        }
    }
    must_plan
}

fn on_cluster_probed(
    engine: &mut Engine,
    cluster: ConnectionId,
    identity: Option<&ClusterIdentity>,
) {
    // With the hub out of reach nothing can be read, and no status can be written.
    if cluster == ConnectionId::Hub && identity.is_none() {
        return;
    }
    engine.resolve_where(|tracked| {
        let known = tracked.connected.as_ref().map(|connected| &connected.resolved.target);
        tracked.is_on(cluster)
            && matches!(tracked.resolving, ResolveState::Idle)
            && known != identity
    });
}

/// Calls `update` for every component on a cluster. Its result says whether to plan the component.
fn update_components(
    engine: &mut Engine,
    cluster: ConnectionId,
    update: impl Fn(&mut ObservedState) -> bool,
) {
    for (key, _) in engine.tracked.iter().filter(|(_, tracked)| tracked.is_on(cluster)) {
        let Some(state) = engine.world.get_mut(key) else { continue };
        for observed in state.components.values_mut() {
            if update(observed) && !engine.dirty.contains(&key.namespace) {
                engine.dirty.insert(key.namespace.clone());
            }
        }
    }
}

fn repair_source(engine: &Engine, damage: &Damage) -> Option<RepairSource> {
    let observed = driver::observed(&engine.world, &damage.owner)?;
    let stored = observed.snapshots().find(|stored| stored.digest == damage.digest);
    Some(RepairSource {
        installation: engine.tracked.get(&InstallationKey::from(&damage.owner))?.object.clone(),
        snapshot: stored.map(|stored| stored.content.clone()),
        record: observed.record().cloned(),
    })
}

fn on_task_ended(engine: &mut Engine, key: &InstallationKey, result: TaskResult) {
    match result {
        TaskResult::Resolved(resolution) => on_resolved(engine, key, *resolution),
        TaskResult::RetryDue => engine.resolve(key),
        TaskResult::Executed { component, execution } => {
            on_executed(engine, key, &component, execution)
        }
        TaskResult::Finalized(Ok(())) => {}
        TaskResult::Finalized(Err(fault)) => {
            if let Some(tracked) = engine.tracked.get_mut(key) {
                tracked.finalizing = None;
            }
            engine.mark_unreadable(key, &fault);
        }
    }
}

fn on_executed(engine: &mut Engine, key: &InstallationKey, component: &str, execution: Execution) {
    let Some(tracked) = engine.tracked.get_mut(key) else { return };
    let Execution { result, kinds } = execution;
    let is_spoke = engine.world.get(key).is_some_and(|state| state.target.is_some());
    if is_spoke
        && matches!(&result, WorkResult::Step(Err(fault)) if fault.reason == Reason::TargetUnreachable)
    {
        tracked.resolve_later(RETRY_SOON);
    }
    let has_committed = matches!(result, WorkResult::Step(Ok(StepOutcome::Committed)));
    let mut tasks = tracked.components.get_mut(component);
    if let Some(tasks) = &mut tasks {
        match &result {
            WorkResult::Step(_) => tasks.step = None,
            WorkResult::Preparation(ended, _) => tasks.preparations.retain(|(key, _)| key != ended),
        }
    }
    let owner = key.owner(component);
    driver::deliver(&mut engine.world, &owner, result, Timestamp::now());

    let (Some(tasks), Some(connected)) = (tasks, &tracked.connected) else { return };
    for kind in kinds {
        tasks.watches.entry(kind).or_insert_with_key(|kind| engine.watches.watch(connected, kind));
    }
    if has_committed && let Some(observed) = driver::observed(&engine.world, &owner) {
        tasks.drop_unused_watches(observed);
    }
}

fn on_resolved(engine: &mut Engine, key: &InstallationKey, resolution: Resolution) {
    let Some(tracked) = engine.tracked.get_mut(key) else { return };
    let Resolution { outcome, references: mut versions } = resolution;
    let references_changed = match std::mem::replace(&mut tracked.resolving, ResolveState::Idle) {
        ResolveState::Running { changed, .. } => changed.iter().any(|id| versions.contains_key(id)),
        ResolveState::Idle | ResolveState::AwaitingRetry { .. } => true,
    };
    // An attempt that was cancelled may have ended just before, with the previous spec.
    let spec_changed = matches!(&outcome, Ok(ResolveOutcome::Connected(connected, _))
        if connected.resolved.generation != generation(&tracked.object)
            || connected.resolved.annotations != instructions(&tracked.object));
    references::fill_unknown(&mut versions, &tracked.references);
    tracked.references = versions;
    if references_changed || spec_changed {
        return engine.resolve(key);
    }
    match outcome {
        Ok(ResolveOutcome::Connected(connected, recorded)) => {
            on_connected(engine, connected, recorded)
        }
        Ok(ResolveOutcome::Abandoned) => {
            tracked.components.clear();
            if let Some(state) = engine.world.get_mut(key) {
                state.freshness = Freshness::Unreadable;
                invalidate_caches(state);
            }
            engine.finalize(key);
        }
        Err(fault) => engine.mark_unreadable(key, &fault),
    }
}

fn on_connected(engine: &mut Engine, connected: Arc<ConnectedInstallation>, recorded: Vec<String>) {
    let Some(tracked) = engine.tracked.get_mut(&connected.key) else { return };
    let Some(state) = engine.world.get_mut(&connected.key) else { return };
    let resolved = &connected.resolved;
    let mut faults = resolved.components.values().filter_map(|it| it.desired.as_ref().err());
    if faults.any(|fault| fault.reason == Reason::Forbidden) {
        tracked.resolve_later(RETRY_LATER);
    } else {
        tracked.retries = 0;
    }
    let known_uid = state.resolved.as_ref().map(|known| &known.target.uid);
    if !tracked.is_on(connected.accessor.id) || known_uid != Some(&resolved.target.uid) {
        invalidate_caches(state);
        for tasks in tracked.components.values_mut() {
            tasks.watches.clear();
        }
    }
    state.set_resolved(resolved.clone(), recorded);
    tracked.probe = Some(engine.watches.probe(connected.accessor.clone()));
    tracked.connected = Some(connected);
}

/// Must go with dropping the components' watches. The reads that follow start new ones.
fn invalidate_caches(state: &mut InstallationState) {
    for observed in state.components.values_mut() {
        observed.invalidate_cache();
    }
}
