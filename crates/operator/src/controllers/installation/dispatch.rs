//! Plans one namespace, and starts what the planner decided.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use stanchion_plan::{
    Event, InstallationKey,
    driver::{self, Round, Work, WorkRequest, WorkResult},
};
use stanchion_runtime::{
    concurrency::panic_fault,
    events::EventType,
    execute::{self, ExecutionContext},
};

use super::{engine::Engine, message::TaskResult, tracked::ComponentTasks, uptime};
use crate::{metrics::StepMetric, task};

pub(super) fn plan(engine: &mut Engine, namespace: &str, now: Timestamp) {
    invalidate_changed_records(engine, namespace);
    let advance = AssertUnwindSafe(|| driver::advance(&mut engine.world, namespace, now));
    let Ok(rounds) = catch_unwind(advance) else { return reset_namespace(engine, namespace) };
    match rounds.iter().filter_map(|round| round.wake).min() {
        Some(wake) => engine.wakes.insert(namespace.to_owned(), wake),
        None => engine.wakes.remove(namespace),
    };
    for round in rounds {
        start_round(engine, round);
    }
}

fn start_round(engine: &mut Engine, round: Round) {
    let Some(tracked) = engine.tracked.get_mut(&round.key) else { return };
    let Some(state) = engine.world.get(&round.key) else { return };
    let Some(connected) = &tracked.connected else { return };
    if round.timed {
        engine.uptime_samplers.entry(connected.accessor.id).or_insert_with(|| {
            let may_count = *engine.passed_probation.borrow();
            task::spawn(uptime::sample(connected.accessor.clone(), may_count, engine.inbox.clone()))
        });
    }
    tracked.components.retain(|name, tasks| {
        let Some(observed) = state.components.get(name) else { return false };
        tasks.preparations.retain(|(key, _)| observed.is_preparing(key));
        true
    });
    if connected.resolved.deleting && state.components.is_empty() {
        return engine.finalize(&round.key);
    }
    if let Some(status) = round.status {
        tracked.status.set(status);
    }
    for work in round.work {
        start_work(engine, &round.key, work);
    }
}

fn start_work(engine: &mut Engine, key: &InstallationKey, Work { owner, request }: Work) {
    let Some(tracked) = engine.tracked.get_mut(key) else { return };
    let Some(observed) = driver::observed(&engine.world, &owner) else { return };
    let Some(connected) = tracked.connected.clone() else { return };
    let context = ExecutionContext::new(
        engine.store.clone(),
        engine.tools.clone(),
        connected,
        &owner.component,
        observed,
    );
    let (preparation_key, events, step_metrics) = match &request {
        WorkRequest::Step(step, events) => {
            (None, events.clone(), StepMetric::of(step, events, observed.record()))
        }
        WorkRequest::Preparation(key, _) => (Some(key.clone()), Vec::new(), Vec::new()),
    };
    let (sink, installation) = (engine.events.clone(), tracked.object.clone());
    let (metrics, installation_metrics) = (engine.metrics.clone(), tracked.status.metrics.clone());
    let component = owner.component.clone();
    let task = tracked.spawn(async move {
        let execution = execute::run(context, request).await;
        if matches!(&execution.result, WorkResult::Step(Ok(outcome)) if outcome.is_success()) {
            for metric in step_metrics {
                metric.record(&metrics, &installation_metrics, &component);
            }
            for Event { reason, message } in events {
                let message = format!("{component}: {message}");
                sink.publish(&installation, EventType::Normal, &reason.to_string(), &message);
            }
        }
        TaskResult::Executed { component, execution }
    });

    let tasks = tracked.components.entry(owner.component.clone());
    let tasks = tasks.or_insert_with(|| ComponentTasks::new(engine.store.head_id(&owner)));
    match preparation_key {
        Some(key) => tasks.preparations.push((key, task)),
        None => tasks.step = Some(task),
    }
}

/// Tells the planner of the records that someone else has changed.
fn invalidate_changed_records(engine: &mut Engine, namespace: &str) {
    for (key, tracked) in engine.tracked.range_mut(InstallationKey::first_in(namespace)..) {
        if key.namespace != namespace {
            break;
        }
        let Some(state) = engine.world.get_mut(key) else { continue };
        for (name, tasks) in &mut tracked.components {
            if tasks.step.is_none()
                && let Some(version) = tasks.record_event.take()
                && !engine.store.is_known_version(&key.owner(name), version.as_deref())
                && let Some(observed) = state.components.get_mut(name)
            {
                observed.invalidate_record();
            }
        }
    }
}

/// After a panic of the planner, drops all that is known of one namespace and resolves it again
/// later, as a new process would. The other namespaces go on.
fn reset_namespace(engine: &mut Engine, namespace: &str) {
    let keys = engine.tracked.keys().filter(|key| key.namespace == namespace);
    for key in keys.cloned().collect::<Vec<_>>() {
        if let Some(tracked) = engine.tracked.get_mut(&key) {
            tracked.components.clear();
            tracked.connected = None;
            // The longest delay, since the planner will probably panic again.
            tracked.retries = u32::MAX;
        }
        if let Some(state) = engine.world.get_mut(&key) {
            state.resolved = None;
            state.components.clear();
        }
        engine.mark_unreadable(&key, &panic_fault());
    }
    engine.wakes.remove(namespace);
}
