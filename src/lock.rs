//! Mutex locking that ignores poisoning.
//!
//! Input: a mutex. Output: its guard, even if a thread panicked while holding it. Invariant, which callers uphold: the
//! protected data is consistent at every point where a panic can occur.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, whether or not it is poisoned.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
