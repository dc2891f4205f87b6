//! The results of fetching, rendering and preflight, cached until their inputs change.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{Fault, observation::Finding};
use stanchion_model::{Backoff, Digest, Version};

use super::retry::RetryState;
use crate::step::{PreparationResult, RenderResult};

const PREFLIGHT_BACKOFF: Backoff = Backoff::from_millis(2_000, 300_000);

/// What a preparation is for. When any part changes, the preparation starts over.
#[derive(Clone, Debug, PartialEq)]
pub struct PreparationKey {
    pub(crate) retry_digest: Option<Digest>,
    pub(crate) access: Option<Digest>,
    pub(crate) retry: [Option<String>; 2],
    pub(crate) version: Version,
    pub(crate) after_revision: u64,
    pub(crate) is_upgrade: bool,
    pub(crate) stage: PreparationStage,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PreparationStage {
    /// Fetches every version of the route before the first hop, and again after an approval.
    Route { versions: Vec<Version>, approval: [Option<String>; 2] },
    /// Renders the requested version, to learn which objects the component will have. A render
    /// that fails may succeed once more of its dependencies are in sync.
    Claims { dependencies_in_sync: usize },
    /// Renders and checks a hop that waits at a gate. The cluster may change before it starts.
    Preview,
    /// Renders and checks a hop that may start.
    Start,
    /// Preflight during a hop, at this task: after migrations and hooks, or before a rollback.
    Recheck { task: usize },
}

impl PreparationStage {
    pub fn renders(&self) -> bool {
        matches!(self, Self::Claims { .. } | Self::Preview | Self::Start)
    }
}

#[derive(Debug)]
pub(crate) struct PreparationState {
    pub key: PreparationKey,
    pub is_running: bool,
    pub fetched: Option<BTreeMap<Version, Digest>>,
    pub rendered: Option<RenderResult>,
    pub findings: Option<Vec<Finding>>,
    /// When to run preflight again, if `findings` refuse the hop.
    pub next_preflight: Timestamp,
    pub preflights: u32,
    pub retry: Option<RetryState>,
    /// How long the preparation has been failing.
    pub elapsed: SignedDuration,
}

impl PreparationState {
    pub fn new(key: PreparationKey) -> Self {
        Self {
            key,
            is_running: false,
            fetched: None,
            rendered: None,
            findings: None,
            next_preflight: Timestamp::MIN,
            preflights: 0,
            retry: None,
            elapsed: SignedDuration::ZERO,
        }
    }

    pub fn finish(&mut self, result: Result<PreparationResult, Fault>, now: Timestamp) {
        self.is_running = false;
        let previous = self.retry.take();
        if result.is_ok() {
            self.elapsed = SignedDuration::ZERO;
        }
        match result {
            Ok(PreparationResult::Fetched(digests)) => self.fetched = Some(digests),
            Ok(PreparationResult::Rendered(rendered)) => self.rendered = Some(rendered),
            Ok(PreparationResult::Preflighted(findings)) => {
                self.findings = Some(findings);
                self.preflights += 1;
                self.next_preflight = now + PREFLIGHT_BACKOFF.delay(self.preflights, now);
            }
            Err(fault) => {
                self.findings = None;
                self.retry = Some(RetryState::after(previous.as_ref(), fault, now));
            }
        }
    }

    pub fn retry_now(&mut self) {
        self.next_preflight = Timestamp::MIN;
        if let Some(retry) = &mut self.retry {
            retry.due = Timestamp::MIN;
        }
    }
}
