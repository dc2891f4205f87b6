//! Takes each message into the engine's state, and notes what must be planned.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{Fault, Reason, Retry};
use stanchion_cluster::watch::WatchEvent;
use stanchion_model::{Object, ObjectId};
use stanchion_plan::{
    Freshness, InstallationKey, InstallationState, ObservedState,
    driver::{self, WorkResult},
    status,
};

use super::{
    Engine,
    entry::{Entry, Reader},
    message::{Message, Work},
};
use crate::{
    read::{self, Reading, Verdict, finalizer},
    report,
    site::SiteId,
};

/// The longest waits before reading again: after a fault that should pass, and after one that
/// needs a change which no watch reports, such as a granted right.
const SOON: Duration = Duration::from_secs(10);
const LATER: Duration = Duration::from_secs(60);

impl Engine {
    pub(super) fn take_in(&mut self, message: Message) {
        match message {
            Message::Installations { within, event } => {
                self.installations(within.as_deref(), event)
            }
            Message::Reference { id, version } => self.reference(&id, version),
            Message::ReferencesUnsure(kind) => {
                self.read_where(|entry| {
                    matches!(entry.reader, Reader::Busy { .. })
                        || entry.references.iter().any(|id| id.kind == kind)
                });
            }
            Message::Damaged { damage, reply } => drop(reply.send(self.spare(&damage))),
            Message::Touched { site, id, version } => {
                self.tell(site, |seen| seen.on_watch_event(&id, version.as_deref()))
            }
            Message::Swept { site, kind, listed } => {
                self.tell(site, |seen| seen.on_relist(&kind, &listed))
            }
            Message::Checked { site, found } => self.read_where(|entry| {
                let known = entry.session.as_ref().map(|session| &session.resolved.target);
                // With the hub out of reach there is nothing to read, and nobody to tell.
                entry.is_on(site)
                    && matches!(entry.reader, Reader::Idle)
                    && known != found.as_ref()
                    && (found.is_some() || site.is_some())
            }),
            Message::Pulse { site, time } => {
                self.pulses.remove(&site);
                self.tell(site, |seen| seen.count_time(time));
            }
            Message::Done { key, uid, work } => {
                if self.entries.get(&key).is_some_and(|entry| entry.object.uid() == uid) {
                    self.done(&key, work);
                    self.dirty.insert(key.namespace);
                }
            }
        }
    }

    fn installations(&mut self, within: Option<&str>, event: WatchEvent<Object>) {
        match event {
            WatchEvent::Changed(object) => self.installation(object),
            WatchEvent::Removed(object) => self.forget(&read::key_of(&object)),
            WatchEvent::Listed(all) => {
                let listed: std::collections::BTreeSet<InstallationKey> =
                    all.iter().map(read::key_of).collect();
                let covered = self
                    .entries
                    .keys()
                    .filter(|key| within.is_none_or(|namespace| key.namespace == namespace));
                let gone: Vec<InstallationKey> =
                    covered.filter(|key| !listed.contains(key)).cloned().collect();
                gone.iter().for_each(|key| self.forget(key));
                all.into_iter().for_each(|object| self.installation(object));
            }
        }
    }

    fn forget(&mut self, key: &InstallationKey) {
        self.entries.remove(key);
        self.world.remove(key);
        self.dirty.insert(key.namespace.clone());
    }

    fn installation(&mut self, mut object: Object) {
        object.remove("/metadata/managedFields");
        let (key, object) = (read::key_of(&object), Arc::new(object));
        let crd_providers = read::crd_providers(&object);
        let wish = |object: &Object| {
            (
                object["metadata"]["generation"].as_i64(),
                object.is_terminating(),
                read::instructions(object),
            )
        };
        match self.entries.get_mut(&key).filter(|entry| entry.object.uid() == object.uid()) {
            Some(entry) => {
                let before = std::mem::replace(&mut entry.object, object.clone());
                entry.reporter.observe(object.clone());
                let stripped = finalizer::is_on(&before)
                    && !finalizer::is_on(&object)
                    && !object.is_terminating();
                if wish(&before) == wish(&object) && !stripped {
                    return;
                }
                entry.misses = 0;
            }
            None => {
                let target =
                    Deserialize::deserialize(&object["spec"]["target"]).unwrap_or_default();
                self.world.insert(
                    key.clone(),
                    InstallationState { target, ..InstallationState::default() },
                );
                self.entries.insert(key.clone(), Entry::new(&self.context, object));
            }
        }
        self.world.entry(key.clone()).and_modify(|subject| subject.crd_providers = crd_providers);
        self.read(&key);
    }

    fn read(&mut self, key: &InstallationKey) {
        let Some((entry, subject)) = self.entries.get_mut(key).zip(self.world.get_mut(key)) else {
            return;
        };
        entry.read(&self.context);
        if subject.freshness == Freshness::Current {
            subject.freshness = Freshness::Reading;
        }
    }

    fn read_where(&mut self, concerned: impl Fn(&Entry) -> bool) {
        let keys: Vec<InstallationKey> = self
            .entries
            .iter()
            .filter(|(_, entry)| concerned(entry))
            .map(|(key, _)| key.clone())
            .collect();
        keys.iter().for_each(|key| self.read(key));
    }

    fn reference(&mut self, id: &ObjectId, version: Option<String>) {
        let is_operators = id.namespace.as_ref() == Some(&self.context.namespace);
        for (key, entry) in self
            .entries
            .iter_mut()
            .filter(|(key, _)| is_operators || id.namespace.as_ref() == Some(&key.namespace))
        {
            if let Reader::Busy { heard, .. } = &mut entry.reader {
                heard.insert(id.clone());
            }
            if let Some(lanes) = entry.lanes.values_mut().find(|lanes| lanes.head == *id) {
                lanes.head_news = Some(version.clone());
                self.dirty.extend(lanes.step.is_none().then(|| key.namespace.clone()));
            }
        }
        self.read_where(|entry| {
            !matches!(entry.reader, Reader::Busy { .. }) && entry.references.contains(id)
        });
    }

    /// Passes a watch's news to every component on a site. `news` says whether to plan it.
    fn tell(&mut self, site: SiteId, news: impl Fn(&mut ObservedState) -> bool) {
        for ((key, subject), _) in
            self.world.iter_mut().zip(self.entries.values()).filter(|(_, entry)| entry.is_on(site))
        {
            let concerned =
                subject.components.values_mut().map(&news).filter(|&concerned| concerned).count();
            if concerned > 0 && !self.dirty.contains(&key.namespace) {
                self.dirty.insert(key.namespace.clone());
            }
        }
    }

    fn done(&mut self, key: &InstallationKey, work: Work) {
        let Some((entry, subject)) = self.entries.get_mut(key).zip(self.world.get_mut(key)) else {
            return;
        };
        match work {
            Work::Read(reading) => self.was_read(key, *reading),
            Work::Rested => self.read(key),
            Work::Answered { component, answer } => {
                if let Some(lanes) = entry.lanes.get_mut(&component) {
                    match &answer {
                        WorkResult::Step(_) => lanes.step = None,
                        WorkResult::Preparation(preparation_key, _) => {
                            lanes.preparations.retain(|(other, _)| other != preparation_key);
                        }
                    }
                }
                if matches!(&answer, WorkResult::Step(Err(fault)) if fault.reason == Reason::TargetUnreachable)
                    && subject.target.is_some()
                {
                    entry.rest(&self.context, SOON);
                }
                driver::deliver(&mut self.world, &key.owner(&component), answer, Timestamp::now());
            }
            Work::Released(Ok(())) => {}
            Work::Released(Err(fault)) => {
                entry.release = None;
                self.unreadable(key, &fault);
            }
        }
    }

    fn was_read(&mut self, key: &InstallationKey, reading: Reading) {
        let Some((entry, subject)) = self.entries.get_mut(key).zip(self.world.get_mut(key)) else {
            return;
        };
        let outdated = match std::mem::replace(&mut entry.reader, Reader::Idle) {
            Reader::Busy { heard, .. } => !heard.is_disjoint(&reading.references),
            Reader::Idle | Reader::Resting { .. } => true,
        };
        // A reading that was replaced may have ended just before, and be of the spec before.
        let replaced = matches!(&reading.verdict, Ok(Verdict::Read(session, _))
            if entry.object["metadata"]["generation"] != session.resolved.generation || session.resolved.annotations != read::instructions(&entry.object));
        entry.references = reading.references;
        if outdated || replaced {
            return self.read(key);
        }
        match reading.verdict {
            Ok(Verdict::Read(session, recorded)) => {
                let mut faults = session
                    .resolved
                    .components
                    .values()
                    .filter_map(|listed| listed.desired.as_ref().err());
                match faults.any(|fault| fault.reason == Reason::Forbidden) {
                    true => entry.rest(&self.context, LATER),
                    false => entry.misses = 0,
                }
                let known = subject.resolved.as_ref().map(|resolved| &resolved.target.uid);
                if !entry.is_on(session.site.id) || known != Some(&session.resolved.target.uid) {
                    subject.components.values_mut().for_each(ObservedState::invalidate_cache);
                }
                subject.set_resolved(session.resolved.clone(), recorded);
                entry.session = Some(Arc::new(session));
            }
            Ok(Verdict::Abandoned) => {
                subject.freshness = Freshness::Unreadable;
                entry.lanes.clear();
                entry.release(&self.context);
            }
            Err(fault) => self.unreadable(key, &fault),
        }
    }

    pub(super) fn unreadable(&mut self, key: &InstallationKey, fault: &Fault) {
        let Some((entry, subject)) = self.entries.get_mut(key).zip(self.world.get_mut(key)) else {
            return;
        };
        tracing::debug!(installation = %key, %fault, "cannot be read");
        match fault.retry {
            Retry::Soon => entry.rest(&self.context, SOON),
            Retry::Later => entry.rest(&self.context, LATER),
            Retry::Never => {}
        }
        // A status about the hub being away could only be written once it is no longer true.
        if subject.target.is_none() && fault.reason == Reason::TargetUnreachable {
            subject.freshness = Freshness::Reading;
            return;
        }
        subject.freshness = Freshness::Unreadable;
        let generation = entry.object["metadata"]["generation"].as_i64().unwrap_or_default();
        entry.reporter.publish(status::unreadable(
            report::status_of(&entry.object).as_ref(),
            fault,
            generation,
            Timestamp::now(),
        ));
    }
}
