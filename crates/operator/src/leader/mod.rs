//! Leader election on a Lease.
//!
//! No two clocks are compared. A leader may write for three quarters of the Lease's duration,
//! counted from before it sent its last renewal. A standby waits the whole duration, counted from
//! after it first saw that renewal. Every change of the Lease is a compare-and-swap.

mod lease;
mod probation;
mod standby;

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use stanchion_cluster::{Cluster, Error, Fence, store::Store};
use stanchion_model::Object;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use self::{
    lease::LeaseLock,
    probation::{PROBATION, Probation},
};
use crate::engine_thread::Heartbeat;

/// How often a standby reads the Lease, and a leader tries again.
const POLL: Duration = Duration::from_secs(1);
/// How long giving up the Lease may take. That is well within a pod's grace period.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Election {
    /// Unique among the processes that run. One that takes a dead one's name need not wait for it.
    pub identity: Option<String>,
    /// How long the others wait for a leader that has gone silent.
    pub duration: Duration,
    /// The same for the pods of one pod template. `None` if this process needs no probation.
    pub revision: Option<String>,
}

pub(crate) struct LeaderElector {
    hub: Cluster,
    store: Store,
    lock: LeaseLock,
    revision: Option<String>,
    /// Whether this process has passed its probation, or needs none. It never turns false again.
    passed: watch::Sender<bool>,
    /// The Lease as this process last wrote it.
    held: Option<Object>,
    has_led: bool,
}

/// Why a process stops leading.
enum TermEnd {
    Lost(&'static str),
    AskedBy(String),
}

impl LeaderElector {
    pub fn new(hub: &Cluster, namespace: &str, election: Election) -> Self {
        let process = format!("{:016x}", RandomState::new().hash_one(0));
        let lock = LeaseLock {
            id: lease::id(namespace),
            identity: election.identity.unwrap_or_else(|| format!("stanchion-{process}")),
            duration: election.duration,
            process,
        };
        let hub = hub.with_priority();
        Self {
            store: Store::new(hub.clone(), namespace),
            hub,
            lock,
            passed: watch::Sender::new(election.revision.is_none()),
            revision: election.revision,
            held: None,
            has_led: false,
        }
    }

    /// Turns true once probation no longer keeps this process from being ready.
    pub fn passed(&self) -> watch::Receiver<bool> {
        self.passed.subscribe()
    }

    fn needs_probation(&self) -> bool {
        !*self.passed.borrow()
    }

    /// Renews the Lease, and ends, with the fence closed, once it is lost or handed to a new pod.
    pub async fn hold(&mut self, fence: &Fence, engine: Heartbeat) {
        let end = tokio::select! {
            () = fence.expired() => TermEnd::Lost("it could not be renewed in time"),
            end = self.keep_renewing(fence, engine) => end,
        };
        fence.close();
        let identity = &self.lock.identity;
        match end {
            TermEnd::Lost(why) => tracing::warn!(identity, "lost the Lease: {why}"),
            TermEnd::AskedBy(pod) => {
                tracing::info!(identity, "stepping aside for the probation of {pod}");
                self.resign(fence).await;
            }
        }
    }

    async fn keep_renewing(&mut self, fence: &Fence, engine: Heartbeat) -> TermEnd {
        let (period, probation_ends) = (self.lock.duration / 12, Instant::now() + PROBATION);
        loop {
            let is_urgent = self.held.is_none() || self.needs_probation();
            sleep(if is_urgent { period.min(POLL) } else { period }).await;
            let has_passed = !self.needs_probation() || *engine.borrow() >= probation_ends;
            let held = self.held.take();
            let (lease, deadline) = match self.with_timeout(self.renew(held, has_passed)).await {
                Ok(Some(renewed)) => renewed,
                Ok(None) => return TermEnd::Lost("another process holds it"),
                Err(error) => {
                    tracing::warn!(%error, "cannot renew the Lease");
                    continue;
                }
            };
            fence.extend(deadline);
            if has_passed && !self.passed.send_replace(true) {
                tracing::info!(identity = self.lock.identity, "passed its probation");
            }
            if let Some(pod) = Probation::on(&lease).and_then(|probation| probation.asking) {
                return TermEnd::AskedBy(pod);
            }
            self.held = Some(lease);
        }
    }

    /// `None` if the Lease is another's. After a failure, `held` is unknown and is read again.
    async fn renew(
        &self,
        held: Option<Object>,
        has_passed: bool,
    ) -> Result<Option<(Object, Instant)>, Error> {
        let write = async |lease: Option<&Object>| {
            let probation = lease.and_then(Probation::on).unwrap_or_default();
            self.write(lease, probation, has_passed).await.map(Some)
        };
        if let Some(lease) = &held {
            match write(Some(lease)).await {
                // A new pod may have asked for the Lease.
                Err(error) if error.is_conflict() => {}
                result => return result,
            }
        }
        match self.read().await? {
            Some(lease) if !self.lock.holds(&lease) => Ok(None),
            lease => write(lease.as_ref()).await,
        }
    }

    /// Stops writing and frees the Lease. If a write is still in flight, the Lease is left to run out.
    pub async fn resign(&self, fence: &Fence) {
        let release = async {
            fence.drain().await;
            loop {
                let lease = self.read().await?.filter(|lease| self.lock.holds(lease));
                let Some(lease) = lease else { return Ok(()) };
                match self.hub.replace(&lease::released(lease)).await {
                    // A renewal that was cut short has arrived after all, or a new pod has asked.
                    Err(error) if error.is_conflict() => {}
                    result => return result.map(drop),
                }
            }
        };
        match within(RELEASE_TIMEOUT, release).await {
            Ok(()) => tracing::info!(identity = self.lock.identity, "gave up the Lease"),
            Err(error) => tracing::warn!(%error, "cannot give up the Lease, which will run out"),
        }
    }

    async fn read(&self) -> Result<Option<Object>, Error> {
        self.hub.get(lease::API_VERSION, &self.lock.id).await
    }

    /// Takes or renews the Lease as it was read. Gives the result, and until when it allows writes.
    async fn write(
        &self,
        before: Option<&Object>,
        mut probation: Probation,
        has_passed: bool,
    ) -> Result<(Object, Instant), Error> {
        let deadline = Instant::now() + self.lock.duration * 3 / 4;
        let mut lease = self.lock.acquired(before, jiff::Timestamp::now());
        if has_passed {
            probation.hold_as_passed(&self.lock.identity, self.revision.as_deref());
        } else {
            probation.hold_on_probation(&self.lock.identity);
        }
        probation.write_to(&mut lease);
        let stored = match before {
            Some(_) => self.hub.replace(&lease).await?,
            None => self.hub.create(&lease).await?,
        };
        Ok((stored, deadline))
    }

    /// Allows for a slow API server, yet leaves time for another try when one hangs.
    async fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        within(self.lock.duration / 2, work).await
    }
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    timeout(time, work)
        .await
        .map_err(|_| Error::Unreachable(format!("no answer within {time:?}")))?
}
