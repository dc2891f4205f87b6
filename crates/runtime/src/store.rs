//! Where the components' records, snapshots and backups are kept.

use futures::future::BoxFuture;
use stanchion_api::{Fault, meta::Owner, snapshot::Snapshot, state::Record};
use stanchion_cluster::store::{Blob, Store};
use stanchion_model::Digest;

type StoreFuture<'a, T> = BoxFuture<'a, Result<T, Fault>>;

/// The state that resolving and executing read and write. [`Store`] keeps it in Secrets.
pub trait StateStore: Send + Sync {
    /// The names of an Installation's components that have a record.
    fn components<'a>(
        &'a self,
        namespace: &'a str,
        installation: &'a str,
    ) -> StoreFuture<'a, Vec<String>>;

    fn get<'a>(&'a self, owner: &'a Owner) -> StoreFuture<'a, Option<Record>>;

    /// Fails if the stored record is not the one that was last read or committed.
    fn commit<'a>(&'a self, owner: &'a Owner, record: &'a Record) -> StoreFuture<'a, ()>;

    /// Deletes a component's record, with its snapshots and backups.
    fn delete<'a>(&'a self, owner: &'a Owner) -> StoreFuture<'a, ()>;

    fn load<'a>(&'a self, owner: &'a Owner, digest: Digest) -> StoreFuture<'a, Snapshot>;

    /// Saves a snapshot or a backup. That must come before the commit of a record that names it.
    fn save<'a>(&'a self, owner: &'a Owner, blob: &'a Blob) -> StoreFuture<'a, ()>;

    /// Copies a snapshot or a backup to another component.
    fn copy<'a>(&'a self, from: &'a Owner, to: &'a Owner, digest: Digest) -> StoreFuture<'a, ()>;
}

impl StateStore for Store {
    fn components<'a>(
        &'a self,
        namespace: &'a str,
        installation: &'a str,
    ) -> StoreFuture<'a, Vec<String>> {
        Box::pin(Store::components(self, namespace, installation))
    }

    fn get<'a>(&'a self, owner: &'a Owner) -> StoreFuture<'a, Option<Record>> {
        Box::pin(Store::get(self, owner))
    }

    fn commit<'a>(&'a self, owner: &'a Owner, record: &'a Record) -> StoreFuture<'a, ()> {
        Box::pin(Store::commit(self, owner, record))
    }

    fn delete<'a>(&'a self, owner: &'a Owner) -> StoreFuture<'a, ()> {
        Box::pin(Store::delete(self, owner))
    }

    fn load<'a>(&'a self, owner: &'a Owner, digest: Digest) -> StoreFuture<'a, Snapshot> {
        Box::pin(Store::load(self, owner, digest))
    }

    fn save<'a>(&'a self, owner: &'a Owner, blob: &'a Blob) -> StoreFuture<'a, ()> {
        Box::pin(Store::save(self, owner, blob))
    }

    fn copy<'a>(&'a self, from: &'a Owner, to: &'a Owner, digest: Digest) -> StoreFuture<'a, ()> {
        Box::pin(Store::copy(self, from, to, digest))
    }
}
