//! A hop in preparation.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{Fault, observation::Finding};
use stanchion_model::{Digest, Version};

use super::Setback;
use crate::{PreparationResult, RenderResult};

/// What a preparation is for. When any of it changes, the preparation starts over.
#[derive(Clone, Debug, PartialEq)]
pub struct PreparationKey {
    pub(crate) retry_digest: Option<Digest>,
    pub(crate) access: Option<Digest>,
    pub(crate) retry: [Option<String>; 2],
    pub(crate) version: Version,
    pub(crate) after_revision: u64,
    pub(crate) is_upgrade: bool,
    pub(crate) stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    /// To check every stop before the first hop. An approval has them fetched again.
    Route {
        stops: Vec<Version>,
        approval: [Option<String>; 2],
    },
    /// To learn which objects the component is to have in the end. A render that fails may succeed
    /// once more of its dependencies have arrived.
    Claims {
        arrived: usize,
    },
    /// To show or to compare, while the hop must wait. The cluster may change before it starts.
    Preview,
    Start,
    /// In a hop, at this task: once its migrations and hooks have run, or before a rollback.
    Recheck {
        task: usize,
    },
}

impl Stage {
    pub fn renders(&self) -> bool {
        matches!(self, Self::Claims { .. } | Self::Preview | Self::Start)
    }
}

#[derive(Debug)]
pub(crate) struct Candidate {
    pub preparation_key: PreparationKey,
    pub busy: bool,
    pub fetched: Option<BTreeMap<Version, Digest>>,
    pub rendered: Option<RenderResult>,
    /// With the time at which they were made.
    pub findings: Option<(Vec<Finding>, Timestamp)>,
    /// How often preflight has run.
    pub trials: u32,
    pub setback: Option<Setback>,
    /// How long it has been failing.
    pub spent: SignedDuration,
}

impl Candidate {
    pub fn new(preparation_key: PreparationKey) -> Self {
        let (fetched, rendered, findings, setback) = (None, None, None, None);
        let spent = SignedDuration::ZERO;
        Self {
            preparation_key,
            busy: false,
            fetched,
            rendered,
            findings,
            trials: 0,
            setback,
            spent,
        }
    }

    pub fn absorb(&mut self, result: Result<PreparationResult, Fault>, now: Timestamp) {
        self.busy = false;
        let previous = self.setback.take();
        if result.is_ok() {
            self.spent = SignedDuration::ZERO;
        }
        match result {
            Ok(PreparationResult::Fetched(digests)) => self.fetched = Some(digests),
            Ok(PreparationResult::RenderResult(rendered)) => self.rendered = Some(rendered),
            Ok(PreparationResult::Preflighted(findings)) => {
                self.findings = Some((findings, now));
                self.trials += 1;
            }
            Err(fault) => {
                self.findings = None;
                self.setback = Some(Setback::after(previous.as_ref(), fault, now));
            }
        }
    }
}
