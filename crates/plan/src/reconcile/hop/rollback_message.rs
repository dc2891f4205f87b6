//! What the recorded failure says once a rollback has ended.

use stanchion_api::{
    Reason,
    state::{FailedHop, Hop, Record},
};
use stanchion_model::enumerate;

/// Words the recorded failure for a rollback that has reached its end.
pub(super) fn set_outcome(record: &mut Record, hop: &Hop) {
    let (Some(failure), Some(failed)) = (&mut record.failure, &hop.undoes) else { return };
    let version = &hop.to.version;
    (failure.reason, failure.message) = if failed.unrestored.is_empty() {
        (Reason::RolledBack, format!("{}. It was rolled back to {version}", failed.cause))
    } else {
        let what = format!("the rollback to {version} put back all but {}", unrestored(failed));
        (Reason::RollbackFailed, format!("{what}. It was begun because {}", failed.cause))
    };
}

/// The message for a rollback that has failed: why, what else it left, and why it was begun.
pub(super) fn failed(hop: &Hop, cause: &str) -> String {
    let mut message = format!("the rollback to {} failed: {cause}", hop.to.version);
    if let Some(failed) = &hop.undoes {
        if !failed.unrestored.is_empty() {
            message += &format!(". It could not put back {}", unrestored(failed));
        }
        message += &format!(". It was begun because {}", failed.cause);
    }
    message
}

fn unrestored(failed: &FailedHop) -> String {
    enumerate(failed.unrestored.iter().map(|(id, why)| format!("{id} ({why})")))
}
