//! Delays process exit until pipeline compilations have finished.
//!
//! An application may exit without dropping its context. A compiler thread would then crash in a driver whose
//! globals are being destroyed.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use crate::{Error, ErrorKind, Result};

/// Read-locked for the duration of each compilation, and write-locked by the exit handler.
static IS_EXITING: RwLock<bool> = RwLock::new(false);
/// The process that owns the compiler threads. A forked child has none to wait for.
static PROCESS_ID: OnceLock<u32> = OnceLock::new();
static REGISTER_CALL_COUNT: AtomicU64 = AtomicU64::new(0);

// SAFETY: the signature matches the C library's, and `atexit` accepts any function.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

extern "C" fn wait_for_compilations() {
    if PROCESS_ID.get() == Some(&std::process::id()) {
        *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

/// Registers the exit handler again. Handlers run in reverse order of registration, and a driver registers its own
/// lazily, so this keeps ours first. It backs off exponentially because handlers cannot be removed.
fn register_exit_handler() {
    let call_count = REGISTER_CALL_COUNT.fetch_add(1, Relaxed);
    if call_count < 128 || call_count.is_power_of_two() {
        atexit(wait_for_compilations);
    }
}

/// A guard that blocks process exit while a compilation runs.
pub(crate) struct ExitDelay(#[expect(dead_code, reason = "held for its destructor")] RwLockReadGuard<'static, bool>);

impl ExitDelay {
    /// Fails if the process is already exiting.
    pub fn new() -> Result<Self> {
        PROCESS_ID.get_or_init(std::process::id);
        let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
        if *is_exiting {
            return Err(Error::new(ErrorKind::Device, "the process is exiting"));
        }
        register_exit_handler();
        Ok(Self(is_exiting))
    }
}

impl Drop for ExitDelay {
    fn drop(&mut self) {
        register_exit_handler();
    }
}
