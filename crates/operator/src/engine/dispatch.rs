//! Plans one namespace, and starts what the planner decided.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::meta::Owner;
use stanchion_cluster::Cluster;
use stanchion_model::Object;
use stanchion_plan::{
    Event, InstallationKey, ObservedState,
    driver::{self, WorkRequest, WorkResult},
};

use super::{
    Engine,
    entry::{Entry, Lanes},
    message::{Message, Work},
};
use crate::{
    context::Context,
    execute::Executor,
    metrics::Milestone,
    report::{self, Severity},
    site::Site,
    task::{Task, bug},
};

const PULSE: Duration = Duration::from_secs(1);

impl Engine {
    pub(super) fn plan(&mut self, namespace: &str, now: Timestamp) {
        self.hear_of_records(namespace);
        let advance = AssertUnwindSafe(|| driver::advance(&mut self.world, namespace, now));
        let Ok(rounds) = catch_unwind(advance) else { return self.start_over(namespace) };
        let wake = rounds.iter().filter_map(|round| round.wake).min();
        for round in rounds {
            let Some((entry, subject)) =
                self.entries.get_mut(&round.key).zip(self.world.get(&round.key))
            else {
                continue;
            };
            let Some(session) = entry.session.clone() else { continue };
            if round.timed {
                self.pulses
                    .entry(session.site.id)
                    .or_insert_with(|| pulse(&self.context, session.site.clone()));
            }
            entry.lanes.retain(|name, lanes| {
                let Some(seen) = subject.components.get(name) else { return false };
                lanes
                    .preparations
                    .retain(|(preparation_key, _)| seen.is_preparing(preparation_key));
                true
            });
            for driver::Work { owner, request } in round.work {
                if let Some(seen) = subject.components.get(&owner.component) {
                    start(&self.context, entry, owner, seen, request);
                }
            }
            match round.status {
                _ if session.resolved.deleting && subject.components.is_empty() => {
                    entry.release(&self.context)
                }
                Some(status) => entry.reporter.publish(status),
                None => {}
            }
        }
        match wake {
            Some(wake) => self.wakes.insert(namespace.to_owned(), wake),
            None => self.wakes.remove(namespace),
        };
    }

    /// Tells the planner of the records that someone else has changed.
    fn hear_of_records(&mut self, namespace: &str) {
        for (key, entry) in self.entries.range_mut(InstallationKey::first_in(namespace)..) {
            if key.namespace != namespace {
                break;
            }
            let Some(subject) = self.world.get_mut(key) else { continue };
            for (name, lanes) in entry.lanes.iter_mut().filter(|(_, lanes)| lanes.step.is_none()) {
                if let Some(version) = lanes.head_news.take()
                    && !self.context.store.knows(&key.owner(name), version.as_deref())
                    && let Some(seen) = subject.components.get_mut(name)
                {
                    seen.invalidate_record();
                }
            }
        }
    }

    /// After a panic of the planner, drops all that is known of one namespace and reads it again
    /// later, as a new process would. The other namespaces go on.
    fn start_over(&mut self, namespace: &str) {
        let keys = self.entries.keys().filter(|key| key.namespace == namespace);
        for key in keys.cloned().collect::<Vec<_>>() {
            if let Some((entry, subject)) = self.entries.get_mut(&key).zip(self.world.get_mut(&key))
            {
                entry.lanes.clear();
                entry.session = None;
                entry.misses = u32::MAX;
                subject.resolved = None;
                subject.components.clear();
            }
            self.unreadable(&key, &bug());
        }
        self.wakes.remove(namespace);
    }
}

fn start(
    context: &Arc<Context>,
    entry: &mut Entry,
    owner: Owner,
    seen: &ObservedState,
    request: WorkRequest,
) {
    let Some(session) = &entry.session else { return };
    let executor = Executor::new(context.clone(), session.clone(), &owner.component, seen);
    let (preparation_key, events, milestones) = match &request {
        WorkRequest::Step(step, events) => {
            (None, events.clone(), Milestone::of(step, events, seen.record()))
        }
        WorkRequest::Preparation(preparation_key, _) => {
            (Some(preparation_key.clone()), Vec::new(), Vec::new())
        }
    };
    let (hub, installation) = (context.hub.clone(), entry.object.clone());
    let (metrics, tally) = (context.metrics.clone(), entry.reporter.tally.clone());
    let component = owner.component.clone();
    let task = entry.spawn(context, async move {
        let answer = executor.answer(request).await;
        if matches!(&answer, WorkResult::Step(Ok(outcome)) if outcome.is_success()) {
            for milestone in milestones {
                milestone.count(&metrics, &tally, &component);
            }
            if !events.is_empty() {
                tokio::spawn(publish(hub, installation, component.clone(), events));
            }
        }
        Work::Answered { component, answer }
    });

    let head = context.store.head_id(&owner);
    let idle = Lanes { step: None, preparations: Vec::new(), head, head_news: None };
    let lanes = entry.lanes.entry(owner.component).or_insert(idle);
    match preparation_key {
        Some(preparation_key) => lanes.preparations.push((preparation_key, task)),
        None => lanes.step = Some(task),
    }
}

async fn publish(hub: Cluster, installation: Arc<Object>, component: String, events: Vec<Event>) {
    for Event { reason, message } in events {
        let message = format!("{component}: {message}");
        report::event(&hub, &installation, Severity::Normal, &reason.to_string(), &message).await;
    }
}

/// Measures a moment, which counts toward timeouts only if the cluster answers before and after it.
fn pulse(context: &Context, site: Arc<Site>) -> Task {
    let news = context.news.clone();
    let passed_probation = *context.passed_probation.borrow();
    Task::spawn(async move {
        let there = passed_probation && site.cluster.version().await.is_ok();
        let began = Instant::now();
        tokio::time::sleep(PULSE).await;
        let counts = there && site.cluster.version().await.is_ok();
        // Any longer, and it was the operator that was away.
        let time = if counts { began.elapsed().min(PULSE * 2) } else { Duration::ZERO };
        news.send(Message::Pulse {
            site: site.id,
            time: SignedDuration::try_from(time).unwrap_or_default(),
        })
        .ok();
    })
}
