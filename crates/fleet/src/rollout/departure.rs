//! The members of a set that it no longer selects.
//!
//! Leaving retires a cluster's records, which cannot be taken back. So what looks like a mistake is
//! held, until each of those clusters is selected again or the user consents.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use stanchion_api::Departure;
use stanchion_model::{Digest, Object, enumerate};

use super::{
    RolloutAction, RolloutInput,
    annotations::{ABSENT_SINCE, APPROVED_DEPARTURE, HELD, SELECTED_BY},
};

/// Some tools rotate a Secret by deleting it and making it anew, which must not cost the record.
pub(super) const GRACE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub(super) struct Departures<'a> {
    pub moves: Vec<RolloutAction<'a>>,
    pub listed: Vec<Departure>,
    /// What to tell the user, if they are held.
    pub held: Option<String>,
}

/// `absent`: by cluster, the members whose Secrets `selection` does not find.
pub(super) fn plan<'a>(
    input: &RolloutInput<'a>,
    mut absent: BTreeMap<&str, &'a Object>,
    selection: &str,
    now: Timestamp,
) -> Departures<'a> {
    absent.retain(|_, member| !member.is_terminating());
    let consent = input.set.annotation(APPROVED_DEPARTURE);
    let is_approved = |member: &Object| consent.is_some() && member.annotation(HELD) == consent;
    let mut doubtful = absent.clone();
    doubtful.retain(|_, member| !is_approved(member));
    let size = input.members.iter().filter(|it| !it.is_terminating() && !is_approved(it)).count();
    let token = looks_mistaken(&doubtful, size, selection).then(|| token(&doubtful, now));

    let mut departures = Departures::default();
    for (cluster, member) in absent {
        let mut note = |key, value: String| {
            let is_new = member.annotation(key) != Some(&value);
            departures.moves.extend(is_new.then_some(RolloutAction::Note {
                member,
                key,
                value: Some(value),
            }));
        };
        let due = match &token {
            _ if is_approved(member) => Some(now),
            Some(token) => {
                note(HELD, token.clone());
                None
            }
            None => {
                let noted = member.annotation(ABSENT_SINCE).and_then(|text| text.parse().ok());
                let since: Timestamp = noted.unwrap_or(now);
                note(ABSENT_SINCE, since.to_string());
                since.checked_add(GRACE).ok()
            }
        };
        let leaves_at = due.filter(|_| !input.is_suspended());
        if leaves_at.is_some_and(|due| due <= now) {
            departures.moves.push(RolloutAction::Orphan(member));
        } else {
            let (cluster, installation) = (cluster.to_owned(), member.name().to_owned());
            departures.listed.push(Departure { cluster, installation, leaves_at });
        }
    }
    departures.held = token.map(|token| {
        format!(
            "{} of {size} clusters would leave the set, so none is changed, added or let go. Correct clusterSelector or the Secrets; or, to orphan these and retire their records, annotate the set with {APPROVED_DEPARTURE}={token}. No longer selected: {}",
            doubtful.len(),
            enumerate(doubtful.keys())
        )
    });
    departures
}

fn looks_mistaken(absent: &BTreeMap<&str, &Object>, size: usize, selection: &str) -> bool {
    // A hold lasts, or the last Secrets of a slow restore would cost their clusters' records.
    let is_suspect = |member: &&Object| {
        member.annotation(HELD).is_some()
            || member.annotation(SELECTED_BY).is_some_and(|earlier| earlier != selection)
    };
    (absent.len() > 1 && absent.len() * 4 > size) || absent.values().any(is_suspect)
}

/// It is new whenever a cluster joins the hold, so consent covers only those that the user saw.
fn token(held: &BTreeMap<&str, &Object>, now: Timestamp) -> String {
    let mut noted: Vec<_> = held.values().map(|member| member.annotation(HELD)).collect();
    noted.dedup();
    match noted[..] {
        [Some(token)] => token.to_owned(),
        _ => Digest::of_json(&(Vec::from_iter(held.keys()), now)).short(12),
    }
}
