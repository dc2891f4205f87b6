//! What the files of this module share.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) type Labels<const N: usize> = [(&'static str, String); N];

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
