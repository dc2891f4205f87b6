//! Turns a package into objects: Helm, Kustomize, variables, provider transforms and image mirrors.
//!
//! Charts and kustomizations are untrusted programs, so the real `helm` and `kustomize` run them as
//! watched subprocesses. This API is internal to Stanchion and may change in any release.

mod definitions;
mod helm;
mod kustomize;
mod output;
mod pipeline;
mod provider;
mod variables;
mod workshop;

use std::sync::Arc;

use secrecy::SecretString;
use stanchion_api::{
    Fault, Provider, Reason,
    snapshot::{Inputs, Render},
};
use stanchion_model::{
    Version,
    package::{Content, Package},
};
use tokio::sync::Semaphore;
pub use workshop::Limits;
use workshop::{Floor, Workshop};

/// Two programs at their memory limit leave room for a small operator in its pod. Beside a larger
/// one they take turns.
const AT_ONCE: usize = 2;

pub struct RenderInput {
    pub package: Package,
    pub version: Version,
    pub namespace: String,
    pub release_name: String,
    pub is_upgrade: bool,
    pub inputs: Inputs,
    pub provider: Option<Provider>,
    /// The contents of a kubeconfig, for Helm's `lookup` and capabilities. `None` renders offline.
    pub kubeconfig: Option<SecretString>,
}

/// Renders a few packages at a time. Clones share that allowance.
#[derive(Clone)]
pub struct Renderer {
    limits: Limits,
    with_programs: Arc<Semaphore>,
    /// Plain manifests do not queue behind charts that loop.
    without_programs: Arc<Semaphore>,
    floor: Arc<Floor>,
}

impl Default for Renderer {
    fn default() -> Self {
        Self::new()
    }
}

impl Renderer {
    /// Takes `helm` and `kustomize` from `PATH`, and works under `TMPDIR`.
    pub fn new() -> Self {
        Self {
            limits: Limits::default(),
            with_programs: Arc::new(Semaphore::new(AT_ONCE)),
            without_programs: Arc::new(Semaphore::new(AT_ONCE)),
            floor: Arc::default(),
        }
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Dropping the future stops the work and kills its subprocess.
    pub async fn render(&self, request: RenderInput) -> Result<Render, Fault> {
        let is_plain = matches!(request.package.content, Content::Manifests(_))
            && request.inputs.patches.is_empty();
        let queue = if is_plain { &self.without_programs } else { &self.with_programs };
        let turn = queue.clone().acquire_owned().await.expect("the queue is never closed");
        let waiting = Arc::new(());
        let (limits, floor, wanted) = (self.limits, self.floor.clone(), Arc::downgrade(&waiting));
        let work = tokio::task::spawn_blocking(move || {
            // The turn lasts until the subprocess is gone, even if the future goes sooner.
            let _turn = turn;
            pipeline::render(&Workshop::open(limits, &floor, wanted), request)
        });
        work.await.unwrap_or_else(|_| {
            Err(Reason::RenderFailed.persistent("the render was cut short; see the operator's log"))
        })
    }
}

/// A fault of the package or its inputs.
fn refuse(message: impl Into<String>) -> Fault {
    Reason::RenderFailed.terminal(message)
}
