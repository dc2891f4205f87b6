//! An edit of `mirrors.images` renders only those components again whose images it changes.

use stanchion_api::{
    images,
    snapshot::Snapshot,
    state::{Record, Revision},
};

use crate::{StoredSnapshot, turn::Turn};

/// Records the new mirrors with the old render, if they are all that differs and would give the
/// same images. Says whether it does so, or cannot tell yet.
pub(crate) fn carry_over(turn: &mut Turn, record: &Record) -> bool {
    let me = turn.me;
    let Some((desired, healthy)) = me.desired().zip(record.healthy.as_ref()) else { return false };
    let carried = Revision { render_digest: desired.render_digest, ..healthy.clone() };
    if record.hop.is_some() || me.asks_for(healthy) || !me.asks_for(&carried) {
        return false;
    }
    let Some(stored) = turn.snapshot(healthy.snapshot) else { return true };
    let (old, new) = (&stored.content.inputs.image_mirrors, &desired.inputs.image_mirrors);
    if old == new
        || desired.render_digest_with(old) != healthy.render_digest
        || !stored.content.everything().all(|each| images::is_same_under(each, old, new))
    {
        return false;
    }
    if turn.is_free() {
        let mut snapshot = Snapshot::clone(&stored.content);
        snapshot.inputs.image_mirrors.clone_from(new);
        let snapshot = StoredSnapshot::from(snapshot);
        let healthy = Some(Revision { snapshot: snapshot.digest, ..carried });
        turn.commit(Record { healthy, ..record.clone() }, Some(snapshot), Vec::new());
    }
    true
}
