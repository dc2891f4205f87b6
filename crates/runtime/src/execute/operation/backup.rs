//! The migration step that saves objects.

use stanchion_api::{Fault, ObjectSelector, Reason, observation::Progress};
use stanchion_cluster::store::{Blob, Packer};

use super::selection::{objects, select};
use crate::{concurrency::blocking, execute::context::ExecutionContext};

const BACKUP_BYTES: usize = 16 << 20;
/// Before compression; it bounds the memory that reading a backup takes.
const BACKUP_RAW_BYTES: usize = 96 << 20;

pub(super) async fn save(
    context: &ExecutionContext,
    target: &ObjectSelector,
    namespace: &str,
) -> Result<Progress, Fault> {
    let (count, blob) = pack_backup(context, target, namespace).await?;
    if count > 0 {
        context.store.save(&context.owner, &blob).await?;
    }
    Ok(Progress::Done {
        output: format!("saved {}", objects(count)),
        backup: (count > 0).then(|| blob.digest()),
    })
}

/// A backup, with the number of its objects. Its only terminal fault is to be too large.
pub(in crate::execute) async fn pack_backup(
    context: &ExecutionContext,
    target: &ObjectSelector,
    namespace: &str,
) -> Result<(usize, Blob), Fault> {
    let too_large = || {
        Reason::MigrationFailed.terminal(format!("the backup of {target} is over 16 MiB compressed, or 96 MiB as it is; narrow its target"))
    };

    let (mut packer, mut count, mut bytes) = (Packer::default(), 0, 0);
    packer.add("[");
    let mut matches = select(context, target, namespace).await?;
    while let Some(page) = matches.next_page().await? {
        let pack = move || {
            for mut object in page {
                object.remove("/metadata/managedFields");
                let json = object.json().to_string();
                packer.add(if count == 0 { "" } else { "," });
                packer.add(&json);
                (count, bytes) = (count + 1, bytes + json.len());
            }
            (packer, count, bytes)
        };
        (packer, count, bytes) = blocking(pack).await;
        if bytes > BACKUP_RAW_BYTES || packer.size() > BACKUP_BYTES {
            return Err(too_large());
        }
    }
    packer.add("]");
    let blob = packer.finish();
    if blob.bytes().len() > BACKUP_BYTES { Err(too_large()) } else { Ok((count, blob)) }
}
