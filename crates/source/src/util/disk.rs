//! The disk space that the downloads of one process share, until they are unpacked.
//!
//! Nothing waits for this space: a download that waited could hold up, or be held up by, a slow
//! server. One that does not fit fails, and is tried again.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::util::limits;

/// Bytes in use, by the server that they come from. Clones share them.
#[derive(Clone, Default)]
pub struct DiskBudget(Arc<Mutex<BTreeMap<String, u64>>>);

/// One download's bytes of the disk budget, until this is dropped.
pub struct DiskReservation {
    disk: DiskBudget,
    server: String,
    bytes: u64,
}

impl DiskBudget {
    pub fn empty_reservation(&self, server: &str) -> DiskReservation {
        DiskReservation { disk: self.clone(), server: server.to_owned(), bytes: 0 }
    }

    fn used(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DiskReservation {
    /// A server gets less than half of what the others leave, and its large downloads are refused
    /// before its small ones. So a slow server leaves room for both.
    pub fn grow_to(&mut self, bytes: u64) -> io::Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let mut used = self.disk.used();
        let free = limits::DISK_BUDGET - (used.values().sum::<u64>() - self.bytes);
        let same_server = used.get(&self.server).map_or(0, |all| all - self.bytes);
        if same_server + 3 * bytes > free {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        used.insert(self.server.clone(), same_server + bytes);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for DiskReservation {
    fn drop(&mut self) {
        let mut used = self.disk.used();
        used.entry(self.server.clone()).and_modify(|all| *all -= self.bytes);
        used.retain(|_, all| *all > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::limits::MIB;

    #[test]
    fn downloads_of_unknown_size_never_outgrow_the_volume_and_some_finish() {
        for servers in [1, 3, 40] {
            let disk = DiskBudget::default();
            let start = |number: u64| disk.empty_reservation(&(number % servers).to_string());
            let mut downloads = Vec::from_iter((0..40).map(start));
            for size in 1..=60 {
                downloads.retain_mut(|download| download.grow_to(size * MIB).is_ok());
                assert!(downloads.len() as u64 * size * MIB <= limits::DISK_BUDGET);
            }
            assert!(downloads.len() >= 3, "{} from {servers} servers", downloads.len());
            disk.empty_reservation("another").grow_to(16 * MIB).unwrap();
            downloads.clear();
            assert!(disk.used().is_empty());
        }
    }
}
