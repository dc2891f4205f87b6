//! The input of the preflight rules.

use stanchion_api::snapshot::Snapshot;

use crate::{
    decision::Decision,
    view::{Claims, ComponentView, NamespaceView, NextHop},
};

pub(crate) struct PreflightCheck<'a> {
    pub namespace: &'a NamespaceView<'a>,
    pub component: &'a ComponentView<'a>,
    pub next: &'a NextHop<'a>,
    /// The render to judge.
    pub snapshot: &'a Snapshot,
    /// What this plan has decided so far, by component index.
    pub earlier: &'a [Decision],
    /// Set once a rule has gone by another component's claims, which must then be rendered.
    pub needs_claims: bool,
}

impl<'a> PreflightCheck<'a> {
    pub fn claims_of(&mut self, other: &ComponentView<'a>) -> Claims<'a> {
        self.needs_claims = true;
        Claims::of(other)
    }
}
