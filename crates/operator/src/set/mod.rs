//! The controller of InstallationSets. It only writes Installations; the engine does the rest.

mod members;
mod secrets;
mod status;
mod teardown;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{API_VERSION, Fault, InstallationSetSpec, Reason, Retry, meta};
use stanchion_cluster::{
    Cluster,
    watch::{Depth, Stub, Watch, WatchEvent},
};
use stanchion_fleet::rollout::{self, Candidate, Fleet, note::APPROVED_DEPARTURE};
use stanchion_model::{GroupKind, Object};
use tokio::{sync::Notify, time::sleep};

pub(crate) use self::teardown::is_disbanded;
use crate::{
    context::Context,
    controller::Latest,
    read::finalizer,
    task::{Task, contained},
};

pub(crate) const KIND: &str = "InstallationSet";
/// The least time between two passes, which gathers the news of a busy fleet.
const PACE: Duration = Duration::from_millis(300);
/// The waits after a fault that should pass, and after one that needs a change which no watch
/// reports, such as a granted right.
const SOON: Duration = Duration::from_secs(2);
const LATER: Duration = Duration::from_secs(10);

/// Looks after one set.
pub(crate) async fn attend(context: Arc<Context>, mut latest: Latest) {
    loop {
        let set = latest.borrow_and_update().clone();
        tokio::select! {
            () = Attendant::new(&context, &set).run() => {}
            changed = latest.wait_for(|now| orders(now) != orders(&set)) => {
                if changed.is_err() {
                    return;
                }
            }
        }
    }
}

/// All that the user asks of a set.
fn orders(set: &Object) -> impl PartialEq {
    let annotations = (set.annotation(APPROVED_DEPARTURE), meta::is_kept(set));
    (set["metadata"]["generation"].as_i64(), set.is_terminating(), annotations)
}

/// The work on a set, for as long as its orders stay the same.
struct Attendant<'a> {
    context: &'a Context,
    set: &'a Object,
    /// The hub, as the template's identity.
    home: Cluster,
    news: Arc<Notify>,
    secrets: Vec<Candidate>,
    secrets_changed: Arc<AtomicBool>,
}

impl<'a> Attendant<'a> {
    fn new(context: &'a Context, set: &'a Object) -> Self {
        let namespace = set.namespace().unwrap_or_default();
        Self {
            home: context.acting_as(namespace, set.text("/spec/template/serviceAccountName")),
            context,
            set,
            news: Arc::default(),
            secrets: Vec::new(),
            secrets_changed: Arc::new(true.into()),
        }
    }

    async fn run(mut self) {
        let wish = wish(self.set);
        let members = members::selector(self.set);
        let _members = self.watch(API_VERSION, "Installation", &members, Arc::default());
        let _secrets = (wish.as_ref()).map(|(_, selector)| {
            self.watch("v1", "Secret", selector, self.secrets_changed.clone())
        });
        loop {
            let passed = match &wish {
                _ if self.set.is_terminating() => contained(self.last_pass()).await,
                Ok((spec, selector)) => contained(self.pass(spec, selector)).await,
                Err(fault) => Err(fault.clone()),
            };
            let pause = match passed {
                Ok(wake) => wake.map_or(Duration::MAX, |wake| {
                    Timestamp::now().duration_until(wake).try_into().unwrap_or_default()
                }),
                Err(fault) => self.complain(&fault).await,
            };
            sleep(PACE).await;
            tokio::time::timeout(pause.saturating_sub(PACE), self.news.notified()).await.ok();
        }
    }

    /// With the operator's rights, but only to learn that it is time to read. The API server does
    /// the selecting, so nothing is heard of other Secrets.
    fn watch(&self, api_version: &str, kind: &str, selector: &str, flag: Arc<AtomicBool>) -> Task {
        let watch = Watch {
            kind: GroupKind::new(api_version, kind),
            namespace: self.set.namespace().map(str::to_owned),
            selector: Some(selector.to_owned()),
            depth: Depth::Changes,
        };
        let news = self.news.clone();
        Task::spawn(watch.run(self.context.hub.clone(), move |_: WatchEvent<Stub>| {
            flag.store(true, Ordering::Release);
            news.notify_one();
        }))
    }

    /// Reads, plans, writes and reports. Gives the time at which to do so again.
    async fn pass(
        &mut self,
        spec: &InstallationSetSpec,
        selector: &str,
    ) -> Result<Option<Timestamp>, Fault> {
        if self.secrets_changed.swap(false, Ordering::Acquire) {
            let listed = secrets::list(&self.home, self.set.namespace(), selector).await;
            self.secrets =
                listed.inspect_err(|_| self.secrets_changed.store(true, Ordering::Release))?;
        }
        let members = members::list(&self.home, self.set).await?;
        let leaders = members::leaders(&self.home, self.set, &members).await;
        let Some(set) = self.current().await? else { return Ok(None) };
        let hub = &self.context.hub;
        finalizer::add(hub, &set).await?;

        let fleet =
            Fleet { set: &set, spec, secrets: &self.secrets, members: &members, leaders: &leaders };
        let now = Timestamp::now();
        let plan = rollout::plan(&fleet, now)?;
        for change in plan.moves {
            members::carry_out(hub, &self.home, &set, change).await?;
        }
        status::publish(hub, &set, &plan.status).await?;
        // No watch tells what becomes of the leaders.
        let again = now.checked_add(LATER).ok().filter(|_| !leaders.is_empty());
        Ok(plan.wake.into_iter().chain(again).min())
    }

    async fn last_pass(&self) -> Result<Option<Timestamp>, Fault> {
        let Some(set) = self.current().await? else { return Ok(None) };
        teardown::disband(self.context, &self.home, &set).await.map(|()| None)
    }

    /// The set as it is stored, unless that is no longer what this attends to.
    async fn current(&self) -> Result<Option<Object>, Fault> {
        let found = self.context.hub.get(API_VERSION, &self.set.id()).await;
        let found = found.map_err(|error| error.fault(Reason::InternalError, "reading the set"))?;
        Ok(found.filter(|set| set.uid() == self.set.uid() && orders(set) == orders(self.set)))
    }

    /// Reports a fault, and gives the time to wait before the next try.
    async fn complain(&self, fault: &Fault) -> Duration {
        tracing::debug!(set = %self.set.id(), %fault, "a pass failed");
        let report = async {
            let Some(set) = self.current().await? else { return Ok(()) };
            status::publish(&self.context.hub, &set, &status::failed(&set, fault)).await
        };
        match fault.retry {
            Retry::Soon if fault.reason == Reason::Progressing => Duration::ZERO,
            _ if report.await.is_err() => SOON,
            Retry::Soon => SOON,
            Retry::Later => LATER,
            Retry::Never => Duration::MAX,
        }
    }
}

/// The spec, and its `clusterSelector` as the API server takes it.
fn wish(set: &Object) -> Result<(InstallationSetSpec, String), Fault> {
    let spec = InstallationSetSpec::deserialize(&set["spec"]).map_err(|error| {
        Reason::InvalidSpec.terminal(format!("the spec cannot be read: {error}"))
    })?;
    let selector = rollout::selector("clusterSelector", &spec.cluster_selector)?;
    Ok((spec, selector))
}
