//! What is different about the component that is the operator itself.
//!
//! One process begins its hop and another ends it. So nothing that depends on which of the two
//! runs, such as its version, may go into a fingerprint: the second would take the first's failure
//! for another attempt's, and try again.

mod lockout;

use jiff::Timestamp;
use stanchion_api::{OPERATOR_NAME, Phase, Reason};
use stanchion_model::ObjectId;

pub(crate) use self::lockout::{irreplaceable, lockout};
use crate::{Decision, Freshness, component, member::Member, outline, scope::Scope, turn::Turn};

/// The operator's component, if it is on the move, so that the others of its namespace must wait.
///
/// It is asked, not second-guessed: one that has failed, was refused, or waits for a person or for
/// another component holds nobody up.
pub(crate) fn mover(scope: &Scope, now: Timestamp) -> Option<usize> {
    (0..scope.members.len()).find(|&index| {
        let me = &scope.members[index];
        if !me.is_operator() || me.is_current() || me.freshness == Freshness::Unreadable {
            return false;
        }
        let outline = outline::plan(scope, scope.family(index));
        let mut turn = Turn {
            scope,
            index,
            me,
            seen: me.seen,
            plan_hash: outline.as_ref().map(|outline| outline.hash.as_str()),
            earlier: &[],
            now,
            decision: Decision::default(),
        };
        component::decide(&mut turn).is_some_and(|report| {
            report.reason == Reason::Progressing
                && matches!(report.phase, Phase::Installing | Phase::Upgrading | Phase::RollingBack)
        })
    })
}

/// Whether an object is the operator's Deployment, and something else is asked for than was last
/// applied. A person may have just put it back by hand, and a repair would end the very process
/// that is to carry out the rest.
pub(crate) fn may_be_rescued(me: &Member, id: &ObjectId) -> bool {
    me.is_operator()
        && !me.is_current()
        && me.standing_failure().is_none()
        && *id == deployment(&me.owner.namespace)
}

fn deployment(home: &str) -> ObjectId {
    ObjectId::new("apps/v1", "Deployment", Some(home), OPERATOR_NAME)
}
