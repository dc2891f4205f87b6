//! An edit of `mirrors.images` renders only those components again whose images it changes.

use stanchion_api::{
    images,
    snapshot::Snapshot,
    state::{Record, Revision},
};

use super::planner::ComponentPlanner;
use crate::step::StoredSnapshot;

/// Records the new mirrors with the old render, if they are all that differs and would give the
/// same images. Says whether it does so, or cannot tell yet.
pub(super) fn keep_render(planner: &mut ComponentPlanner) -> bool {
    let component = planner.component;
    let (Some(desired), Some(record @ Record { healthy: Some(healthy), hop: None, .. })) =
        (component.desired(), component.record())
    else {
        return false;
    };
    let kept = Revision { render_digest: desired.render_digest, ..healthy.clone() };
    if component.requests(healthy) || !component.requests(&kept) {
        return false;
    }
    let Some(stored) = planner.load_snapshot(healthy.snapshot) else { return true };
    let (old, new) = (&stored.content.inputs.image_mirrors, &desired.inputs.image_mirrors);
    if old == new
        || desired.render_digest_with(old) != healthy.render_digest
        || !stored.content.everything().all(|each| images::is_same_under(each, old, new))
    {
        return false;
    }

    if !planner.is_busy() {
        let mut snapshot = Snapshot::clone(&stored.content);
        snapshot.inputs.image_mirrors.clone_from(new);
        let snapshot = StoredSnapshot::from(snapshot);
        let healthy = Some(Revision { snapshot: snapshot.digest, ..kept });
        planner.commit_with(Record { healthy, ..record.clone() }, Some(snapshot), Vec::new());
    }
    true
}
