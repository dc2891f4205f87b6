//! Turns a package into objects: Helm, Kustomize, variables, provider transforms and image mirrors.
//!
//! Charts and kustomizations are untrusted programs, so the real `helm` and `kustomize` run them as
//! subprocesses with limits on time, memory and output. `pipeline` has the steps in order.
//!
//! This API is internal to Stanchion and may change in any release.

mod definitions;
mod fault;
mod helm;
mod input;
mod kustomize;
mod output;
mod pipeline;
mod provider;
mod sandbox;
mod variables;

use std::sync::Arc;

use stanchion_api::{Fault, Reason, snapshot::Render};
use stanchion_model::package::Content;
use tokio::sync::Semaphore;

use self::sandbox::{MemoryGate, RenderSandbox};
pub use self::{input::RenderInput, sandbox::RenderLimits};

/// Two subprocesses at their memory limit leave room for a small operator in its pod. If the
/// operator is larger, they run one at a time.
const MAX_CONCURRENT: usize = 2;

/// Renders a few packages at a time. Clones share that limit.
#[derive(Clone)]
pub struct Renderer {
    limits: RenderLimits,
    with_programs: Arc<Semaphore>,
    /// Plain manifests do not queue behind charts that loop.
    without_programs: Arc<Semaphore>,
    gate: Arc<MemoryGate>,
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
            limits: RenderLimits::default(),
            with_programs: Arc::new(Semaphore::new(MAX_CONCURRENT)),
            without_programs: Arc::new(Semaphore::new(MAX_CONCURRENT)),
            gate: Arc::default(),
        }
    }

    pub fn with_limits(self, limits: RenderLimits) -> Self {
        Self { limits, ..self }
    }

    /// Dropping the future stops the work and kills its subprocess.
    pub async fn render(&self, request: RenderInput) -> Result<Render, Fault> {
        let is_plain = matches!(request.package.content, Content::Manifests(_))
            && request.inputs.patches.is_empty();
        let queue = if is_plain { &self.without_programs } else { &self.with_programs };
        let permit = queue.clone().acquire_owned().await.expect("the queue is never closed");
        let caller = Arc::new(());
        let (limits, gate, weak_caller) = (self.limits, self.gate.clone(), Arc::downgrade(&caller));
        let span = tracing::Span::current();
        let work = tokio::task::spawn_blocking(move || {
            // Hold the permit until the subprocess is gone, even if the future is dropped sooner.
            let _permit = permit;
            let _span = span.enter();
            pipeline::render(&RenderSandbox::open(limits, &gate, weak_caller), request)
        });
        work.await.unwrap_or_else(|_| {
            Err(Reason::RenderFailed.persistent("the render was cut short; see the operator's log"))
        })
    }
}
