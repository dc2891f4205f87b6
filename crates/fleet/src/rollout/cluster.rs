//! One cluster of a set, and where it stands in the rollout.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{
    API_VERSION, InstallationSpec, InstallationStatus, Reason, StatusCondition, meta,
};
use stanchion_model::{Digest, Object};

use super::{
    RolloutAction,
    annotations::{ABSENT_SINCE, HELD, READY_SINCE, RELEASED, SELECTED_BY},
    template::{Rules, member_name},
};

pub(super) struct Seat<'a> {
    pub cluster: &'a str,
    pub name: String,
    pub wave: usize,
    pub standing: Standing,
    pub status: InstallationStatus,
    pub member: Option<&'a Object>,
    wanted: Value,
    soak: SignedDuration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It has no Installation, or one with another spec.
    Behind,
    Changing,
    Failed,
    /// Since then.
    Ready(Timestamp),
    /// It was ready from then on for its whole soak, and is now out of reach. That says nothing
    /// against the spec, and must not keep new clusters from getting it.
    Away(Timestamp),
}

impl<'a> Seat<'a> {
    pub fn new(
        set: &str,
        rules: &Rules,
        secret: &'a Object,
        member: Option<&'a Object>,
        now: Timestamp,
    ) -> Self {
        let wave = rules.wave_of(secret);
        let status =
            member.and_then(|member| InstallationStatus::deserialize(&member["status"]).ok());
        let mut seat = Self {
            cluster: secret.name(),
            name: member_name(set, secret.name()),
            wave,
            standing: Standing::Behind,
            status: status.unwrap_or_default(),
            member,
            wanted: rules.spec_for(secret),
            soak: rules.wave(wave).soak.map(|soak| soak.get()).unwrap_or_default(),
        };
        seat.standing = seat.judge(now);
        seat
    }

    fn judge(&self, now: Timestamp) -> Standing {
        let Some(member) = self.member else { return Standing::Behind };
        if member.is_terminating() {
            return Standing::Changing;
        }
        let revision = revision(&self.wanted);
        if self::revision(&member["spec"]) != revision {
            return Standing::Behind;
        }
        let noted = member
            .annotation(READY_SINCE)
            .and_then(|note| note.strip_prefix(&revision)?.trim_start().parse::<Timestamp>().ok());
        let soaked = noted.filter(|since| self.end_of_soak(*since) <= now);
        match (self.readiness(), soaked) {
            (Some(ready), _) if ready.status == "True" => Standing::Ready(noted.unwrap_or(now)),
            (Some(ready), _) if ready.reason.is_stalled() => Standing::Failed,
            (Some(ready), Some(since)) if ready.reason == Reason::TargetUnreachable => {
                Standing::Away(since)
            }
            _ => Standing::Changing,
        }
    }

    /// Its Installation's condition `Ready`, unless that is about an earlier spec.
    pub fn readiness(&self) -> Option<&StatusCondition> {
        let member = self.member.filter(|member| !member.is_terminating())?;
        self.status.readiness(member)
    }

    /// Lower goes first. One that is broken or in mid-change takes a place of `maxConcurrent`
    /// before a sound one is disturbed, and one that is out of reach would only sit on it.
    pub fn urgency(&self) -> u8 {
        match self.readiness() {
            Some(ready) if ready.reason == Reason::TargetUnreachable => 2,
            Some(ready) if ready.status == "True" => 1,
            _ => u8::from(self.member.is_none()),
        }
    }

    fn end_of_soak(&self, since: Timestamp) -> Timestamp {
        since.checked_add(self.soak).unwrap_or(Timestamp::MAX)
    }

    /// When it stops holding up the next wave, if that is known.
    pub fn soaked_at(&self) -> Option<Timestamp> {
        match self.standing {
            Standing::Ready(since) | Standing::Away(since) => Some(self.end_of_soak(since)),
            Standing::Behind | Standing::Changing | Standing::Failed => None,
        }
    }

    /// A new Installation is known by a label and has no owner reference: after a restore from
    /// backup, the garbage collector would delete it, and so retire its records.
    pub fn start(&self, set: &Object, selection: &str) -> RolloutAction<'a> {
        let spec = self.wanted.clone();
        if let Some(member) = self.member {
            return RolloutAction::Update { member, spec };
        }
        let metadata = json!({
            "name": self.name,
            "namespace": set.namespace(),
            "labels": {meta::SET: set.name()},
            "annotations": {SELECTED_BY: selection},
        });
        RolloutAction::Create(Object::new(API_VERSION, "Installation", metadata).with("spec", spec))
    }

    /// Brings its Installation's annotations in line with its standing.
    pub fn notes(&self, selection: &str) -> Vec<RolloutAction<'a>> {
        let Some(member) = self.member.filter(|member| !member.is_terminating()) else {
            return Vec::new();
        };
        let ready_since = match self.standing {
            Standing::Ready(since) | Standing::Away(since) => {
                Some(Some(format!("{} {since}", revision(&self.wanted))))
            }
            // Whatever it says of an earlier spec is true again if the template is taken back.
            Standing::Behind => None,
            Standing::Changing if self.readiness().is_none() => None,
            Standing::Changing | Standing::Failed => Some(None),
        };
        let notes = ready_since.map(|value| (READY_SINCE, value)).into_iter();
        notes
            .chain([(SELECTED_BY, Some(selection.to_owned()))])
            .chain([ABSENT_SINCE, HELD, RELEASED].map(|key| (key, None)))
            .filter(|(key, value)| member.annotation(key) != value.as_deref())
            .map(|(key, value)| RolloutAction::Note { member, key, value })
            .collect()
    }
}

/// The same for two specs that ask for the same, `suspend` aside.
fn revision(spec: &Value) -> String {
    let digest = match InstallationSpec::deserialize(spec) {
        Ok(spec) => Digest::of_json(&InstallationSpec { suspend: false, ..spec }),
        Err(_) => Digest::of_json(spec),
    };
    digest.short(12)
}
