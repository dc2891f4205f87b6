//! The event loop: it takes in news, plans the namespaces concerned, and starts what is decided.

mod chunks;
mod dispatch;
mod entry;
mod intake;
mod message;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use stanchion_cluster::watch::{Depth, Stub, Versions, Watch, WatchEvent};
use stanchion_model::GroupKind;
use stanchion_plan::{InstallationKey, World};
use tokio::sync::mpsc::UnboundedReceiver;

use self::entry::Entry;
pub(crate) use self::message::{Message, News};
use crate::{context::Context, site::SiteId, task::Task};

/// How many messages are taken in before planning, so that a flood of them cannot starve it.
const BATCH: usize = 4096;
/// The shortest pause that the timer can make.
const TICK: Duration = Duration::from_millis(1);

pub(crate) struct Engine {
    context: Arc<Context>,
    /// What the planner knows of each Installation.
    world: World,
    /// What only the engine knows of it. It has the same keys.
    entries: BTreeMap<InstallationKey, Entry>,
    /// The namespaces to plan now, and those to plan later.
    dirty: BTreeSet<String>,
    wakes: BTreeMap<String, Timestamp>,
    /// The sites whose time is being measured.
    pulses: HashMap<SiteId, Task>,
    _watches: Vec<Task>,
}

impl Engine {
    pub fn new(context: Arc<Context>, watched: &[String]) -> Self {
        let _watches = watch_hub(&context, watched);
        Self {
            context,
            world: World::new(),
            entries: BTreeMap::new(),
            dirty: BTreeSet::new(),
            wakes: BTreeMap::new(),
            pulses: HashMap::new(),
            _watches,
        }
    }

    pub async fn run(mut self, mut inbox: UnboundedReceiver<Message>) {
        let mut messages = Vec::new();
        loop {
            let next = self.wakes.values().min().map(|wake| Timestamp::now().duration_until(*wake));
            let pause = next.map_or(Duration::MAX, |pause| pause.try_into().unwrap_or_default());
            tokio::time::timeout(pause, inbox.recv_many(&mut messages, BATCH)).await.ok();
            for message in messages.drain(..) {
                self.take_in(message);
            }
            let now = Timestamp::now();
            self.dirty.extend(
                self.wakes.extract_if(.., |_, wake| *wake <= now).map(|(namespace, _)| namespace),
            );
            let began = Instant::now();
            for namespace in std::mem::take(&mut self.dirty) {
                self.plan(&namespace, now);
            }
            // With hundreds of Installations in motion there is always news. Letting it gather keeps
            // planning to a third of one core.
            match began.elapsed() {
                spent if spent > TICK => tokio::time::sleep(spent * 2).await,
                _ => tokio::task::yield_now().await,
            }
        }
    }
}

/// Watches the Installations, and the kinds that they can refer to.
fn watch_hub(context: &Arc<Context>, watched: &[String]) -> Vec<Task> {
    let served: BTreeSet<Option<String>> = if watched.is_empty() {
        [None].into()
    } else {
        watched.iter().cloned().map(Some).collect()
    };
    let mut referred = served.clone();
    if !watched.is_empty() {
        referred.insert(Some(context.namespace.clone()));
    }
    let watch = |api_version, kind, namespace: &Option<String>, depth| Watch {
        kind: GroupKind::new(api_version, kind),
        namespace: namespace.clone(),
        selector: None,
        depth,
    };

    let mut tasks = vec![Task::spawn(chunks::check(context.clone()))];
    for namespace in &served {
        let (news, within) = (context.news.clone(), namespace.clone());
        let installations =
            watch(stanchion_api::API_VERSION, "Installation", namespace, Depth::Objects);
        tasks.push(Task::spawn(installations.run(context.hub.clone(), move |event| {
            news.send(Message::Installations { within: within.clone(), event }).ok();
        })));
    }
    let kinds = [
        ("v1", "Secret"),
        ("v1", "ConfigMap"),
        (stanchion_api::API_VERSION, "Bundle"),
        (stanchion_api::API_VERSION, "Stack"),
    ];
    for (namespace, (api_version, kind)) in
        referred.iter().flat_map(|namespace| kinds.map(|kind| (namespace, kind)))
    {
        let references = watch(api_version, kind, namespace, Depth::Changes);
        let (shared, kind) = (context.clone(), references.kind.clone());
        tasks.push(Task::spawn(references.run(
            context.hub.clone(),
            move |event: WatchEvent<Stub>| {
                let message = match event.versions(&kind) {
                    Versions::All(_) => Message::ReferencesUnsure(kind.clone()),
                    Versions::One(id, version) => Message::Reference { id, version },
                };
                chunks::overhear(&shared.store, &message);
                shared.news.send(message).ok();
            },
        )));
    }
    tasks
}
