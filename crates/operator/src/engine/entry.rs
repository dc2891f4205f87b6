//! The engine's hold on one Installation: its object, and the work under way for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use stanchion_model::{Object, ObjectId};
use stanchion_plan::PreparationKey;

use super::message::{Message, Work};
use crate::{
    context::Context,
    read::{self, Reading, Session, finalizer},
    report::Reporter,
    site::SiteId,
    task::{Task, contained},
};

pub(super) struct Entry {
    pub object: Arc<Object>,
    pub session: Option<Arc<Session>>,
    pub references: BTreeSet<ObjectId>,
    pub reader: Reader,
    pub reporter: Reporter,
    pub lanes: BTreeMap<String, Lanes>,
    /// The removal of the finalizer, once that has begun.
    pub release: Option<Task>,
    /// Readings in a row that left something to try again.
    pub misses: u32,
}

pub(super) enum Reader {
    Idle,
    /// Until it is time to try again.
    Resting {
        _timer: Task,
    },
    /// `heard` is what has changed meanwhile, and may turn out to be among its references.
    Busy {
        _task: Task,
        heard: BTreeSet<ObjectId>,
    },
}

/// The work under way for one component.
pub(super) struct Lanes {
    pub step: Option<Task>,
    pub preparations: Vec<(Box<PreparationKey>, Task)>,
    /// The Secret that holds its record.
    pub head: ObjectId,
    /// News of that Secret, which cannot be told from the echo of a commit until the step has ended.
    pub head_news: Option<Option<String>>,
}

impl Entry {
    pub fn new(context: &Context, object: Arc<Object>) -> Self {
        let tally = context.metrics.tally(&read::key_of(&object));
        let reporter = Reporter::new(context.hub.clone(), object.clone(), tally);
        Self {
            object,
            session: None,
            references: BTreeSet::new(),
            reader: Reader::Idle,
            reporter,
            lanes: BTreeMap::new(),
            release: None,
            misses: 0,
        }
    }

    pub fn is_on(&self, site: SiteId) -> bool {
        self.session.as_ref().is_some_and(|session| session.site.id == site)
    }

    /// Runs work whose result goes back to the engine.
    pub fn spawn(
        &self,
        context: &Context,
        work: impl Future<Output = Work> + Send + 'static,
    ) -> Task {
        let (news, key, uid) =
            (context.news.clone(), read::key_of(&self.object), self.object.uid().to_owned());
        Task::spawn(async move {
            news.send(Message::Done { work: work.await, key, uid }).ok();
        })
    }

    /// Starts a reading, in place of any that is under way.
    pub fn read(&mut self, context: &Arc<Context>) {
        let (shared, object) = (context.clone(), self.object.clone());
        let task = self.spawn(context, async move {
            let reading = contained(async {
                finalizer::add(&shared.hub, &object).await?;
                Ok(read::read(&shared, &object).await)
            });
            let failed = |fault| Reading { verdict: Err(fault), references: BTreeSet::new() };
            Work::Read(Box::new(reading.await.unwrap_or_else(failed)))
        });
        self.reader = Reader::Busy { _task: task, heard: BTreeSet::new() };
    }

    /// Reads again after a while, which grows with each miss up to `longest`.
    pub fn rest(&mut self, context: &Context, longest: Duration) {
        let pause = Duration::from_millis(500 << self.misses.min(10)).min(longest);
        self.misses = self.misses.saturating_add(1);
        let timer = self.spawn(context, async move {
            tokio::time::sleep(pause).await;
            Work::Rested
        });
        self.reader = Reader::Resting { _timer: timer };
    }

    pub fn release(&mut self, context: &Arc<Context>) {
        if self.release.is_none() && finalizer::is_on(&self.object) {
            let (shared, object) = (context.clone(), self.object.clone());
            self.release = Some(self.spawn(context, async move {
                Work::Released(finalizer::release(&shared, &object).await)
            }));
        }
    }
}
