//! Answers a rehearsal's questions with the operator's own executor.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{API_VERSION, Fault, Reason, state::Record};
use stanchion_model::{Object, ObjectId};
use stanchion_plan::{
    Currency, Key, Subject, World,
    driver::Work,
    forecast::{Difference, Evidence, Forecast, Passage, Rehearsal},
};

use super::{Preview, Resolved, Setting};
use crate::{
    context::Context,
    execute::Executor,
    read::{key_of, leaders},
    task::fan_out,
};

/// What would become of one Installation.
pub struct Outlook {
    pub key: Key,
    pub forecast: Forecast,
    /// For each step of the forecast.
    pub differences: Vec<Vec<Difference>>,
    /// The Secrets and ConfigMaps that must be applied before the hash can be known.
    pub unapplied: Vec<ObjectId>,
}

impl Preview {
    /// Plans Installations of one namespace, together with the others that the cluster has there.
    pub async fn forecast(&self, wanted: &[Object]) -> Result<Vec<Outlook>, Fault> {
        let (Setting::Cluster(context), Some(first)) = (&self.0, wanted.first()) else {
            return Ok(Vec::new());
        };
        let namespace = key_of(first).namespace;
        let mut all = live(context, &namespace).await?;
        for draft in wanted {
            let merged = over(draft, all.get(&key_of(draft)));
            all.insert(key_of(draft), merged);
        }
        let keys: BTreeSet<Key> = wanted.iter().map(key_of).collect();
        let is_purging = |it: &Object| it["spec"]["deletionPolicy"] == "Purge";
        let purges = all.iter().any(|(key, it)| key.namespace == namespace && is_purging(it));

        let (mut world, mut resolved) = (World::new(), BTreeMap::new());
        for (key, installation) in all {
            let (currency, leaders) = (Currency::Unreadable, leaders(&installation));
            let target =
                Deserialize::deserialize(&installation["spec"]["target"]).unwrap_or_default();
            let mut subject = Subject { currency, leaders, target, ..Subject::default() };
            // Of another namespace's, it matters that they exist, and to a purge what they use.
            if key.namespace != namespace {
                if purges && subject.target.is_none() {
                    subject = Subject::of_records(None, records(context, &key).await?);
                }
            } else {
                match self.resolve(&installation).await {
                    Ok(read) => {
                        subject.declare(read.declared.clone(), read.recorded.clone());
                        resolved.insert(key.clone(), read);
                    }
                    Err(fault) if keys.contains(&key) => {
                        return Err(Fault {
                            message: format!("{key}: {}", fault.message),
                            ..fault
                        });
                    }
                    Err(_) => {}
                }
            }
            world.insert(key, subject);
        }

        let mut rehearsal = Rehearsal::new(world, &namespace, Timestamp::now());
        loop {
            let questions = rehearsal.advance();
            if questions.is_empty() {
                break;
            }
            answer(context, &resolved, &mut rehearsal, questions).await;
        }

        let mut outlooks = Vec::new();
        for read in keys.iter().filter_map(|key| resolved.get(key)) {
            let forecast = rehearsal.forecast(&read.key);
            let differences = forecast.steps.iter().map(async |(step, passage)| {
                let Some(passage) = passage else { return Vec::new() };
                passage.differences(&evidence(read, &step.component, passage, &rehearsal).await)
            });
            let differences = fan_out(differences).await;
            let unapplied = inputs(read).filter(|id| context.drafts.contains_key(id));
            let unapplied = Vec::from_iter(unapplied.collect::<BTreeSet<_>>());
            outlooks.push(Outlook { key: read.key.clone(), forecast, differences, unapplied });
        }
        Ok(outlooks)
    }
}

/// Those of all namespaces, for whoever may list them.
async fn live(context: &Context, namespace: &str) -> Result<BTreeMap<Key, Object>, Fault> {
    let list = |within| context.hub.list_all(API_VERSION, "Installation", within, None);
    let listed = match list(None).await {
        Err(error) if error.is_unauthorized_by_rbac() => list(Some(namespace)).await,
        listed => listed,
    };
    match listed {
        Ok(all) => Ok(all.into_iter().map(|each| (key_of(&each), each)).collect()),
        // Stanchion is not installed yet.
        Err(error) if error.is_absence() => Ok(BTreeMap::new()),
        Err(error) => Err(error.fault(Reason::TargetUnreachable, "listing the Installations")),
    }
}

async fn records(context: &Context, key: &Key) -> Result<Vec<(String, Record)>, Fault> {
    let mut records = Vec::new();
    for name in context.store.components(&key.namespace, &key.name).await? {
        records.extend(context.store.recall(&key.owner(&name)).await?.map(|record| (name, record)));
    }
    Ok(records)
}

/// A draft as it would be once applied: an approval or a retry that was given stays.
fn over(draft: &Object, live: Option<&Object>) -> Object {
    let mut merged = draft.clone();
    let annotations = live.and_then(|live| live["metadata"]["annotations"].as_object());
    for (key, value) in annotations.into_iter().flatten() {
        if key.contains("stanchion.dev/") && draft.annotation(key).is_none() {
            merged.set_annotation(key, value.as_str().unwrap_or_default());
        }
    }
    merged
}

async fn answer(
    context: &std::sync::Arc<Context>,
    resolved: &BTreeMap<Key, Resolved<'_>>,
    rehearsal: &mut Rehearsal,
    questions: Vec<Work>,
) {
    let mut answers = Vec::new();
    for Work { owner, request } in questions {
        let session = resolved.get(&Key::from(&owner)).and_then(|read| read.session.clone());
        let Some((session, seen)) = session.zip(rehearsal.observed(&owner)) else { continue };
        let executor = Executor::new(context.clone(), session, &owner.component, seen)
            .foreseeing(rehearsal.definitions());
        answers.push(async move { (owner, executor.answer(request).await) });
    }
    for (owner, answer) in fan_out(answers).await {
        rehearsal.answer(&owner, answer);
    }
}

/// What cannot be had is left out: the plan stands without it.
async fn evidence(
    read: &Resolved<'_>,
    component: &str,
    passage: &Passage,
    rehearsal: &Rehearsal,
) -> Evidence {
    let mut evidence = Evidence::default();
    if let Some(recipe) = passage.recipe.clone().filter(|_| passage.changes_a_secret()) {
        let second = read.render(component, recipe, rehearsal.definitions()).await;
        evidence.second = second.ok().map(|rendered| rendered.snapshot.content);
    }
    if let Some((session, after)) = read.session.as_ref().zip(passage.after.as_ref()) {
        let taken = passage.taken.iter().filter_map(|id| after.content.get(id));
        let live = fan_out(taken.map(|new| session.target.get(new.api_version(), new.id()))).await;
        evidence.live.extend(live.into_iter().flatten().flatten().map(|live| (live.id(), live)));
    }
    evidence
}

fn inputs<'a>(read: &'a Resolved) -> impl Iterator<Item = ObjectId> + 'a {
    let components = read.declared.spec.components.iter();
    components.flat_map(|component| component.inputs(&read.key.namespace))
}
