//! The host's memory: its size, and planes in the application's part of it.

use std::any::Any;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::{Allocation, Lease, PlaneView};

/// The physical memory of a system that has no `/proc`.
const ASSUMED_MEMORY_BYTES: u64 = 16 << 30;

/// Keeps a frame's external memory alive. It is dropped, during some call on the context, once no frame, graph or
/// work in flight uses that memory. Work in flight holds it, so an owner that holds the context, or a
/// [`Registration`](crate::Registration), keeps the context open until that work has been waited for.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// A range of the application's memory that a device can access. Dropping it waits for the work in flight.
pub(crate) trait ImportedMemory: Send + Sync {
    /// Returns an allocation that ends where the range does, and holds `owner`.
    fn create_lease(&self, owner: Option<Owner>) -> Lease;
}

/// Application memory that the host's cores access directly.
pub(crate) struct HostMemory {
    address: AtomicPtr<u8>,
    size: usize,
    lease_count: AtomicUsize,
    owner: OnceLock<Owner>,
}

impl HostMemory {
    /// # Safety
    ///
    /// `bytes` must stay valid until the value is dropped or [relocated](Self::relocate).
    pub unsafe fn new(bytes: *mut [u8], owner: Option<Owner>) -> Self {
        let owner = owner.map_or_default(OnceLock::from);
        Self { address: bytes.cast::<u8>().into(), size: bytes.len(), lease_count: 0.into(), owner }
    }

    /// Redirects every view to `copy`. With no copy, accessing a view is an error from now on.
    ///
    /// # Safety
    ///
    /// The bytes must not be borrowed, and nothing else may use `copy`.
    pub unsafe fn relocate(&self, copy: Option<PlaneView>) {
        let bytes = copy.as_ref().and_then(|copy| copy.host_slice().ok()).filter(|bytes| bytes.len() >= self.size);
        let is_owned = self.owner.set(Arc::new(copy)).is_ok();
        self.address.store(bytes.filter(|_| is_owned).map_or_default(<*mut [u8]>::cast), Relaxed);
    }
}

// SAFETY: the callers of `new` and `relocate` guarantee the address, and no work outlives the call that starts it.
unsafe impl Allocation for HostMemory {
    fn size(&self) -> usize {
        self.size
    }

    fn host_address(&self) -> *mut u8 {
        self.address.load(Relaxed)
    }

    fn is_external(&self) -> bool {
        true
    }

    fn lease_count(&self) -> &AtomicUsize {
        &self.lease_count
    }

    fn recycle(self: Arc<Self>) {}
}

impl ImportedMemory for HostMemory {
    fn create_lease(&self, owner: Option<Owner>) -> Lease {
        let bytes = std::ptr::slice_from_raw_parts_mut(self.host_address(), self.size);
        // SAFETY: `Context::register` requires the memory to outlive every frame in it.
        Lease::new(Arc::new(unsafe { Self::new(bytes, owner) }))
    }
}

/// The smallest of the physical memory, the control group's limit and the unused address space, in bytes.
pub(crate) fn query_memory_limit() -> u64 {
    let limits = [read_number("/sys/fs/cgroup/memory.max", ""), query_unused_address_space()];
    let physical_bytes = read_kibibytes("/proc/meminfo", "MemTotal:").unwrap_or(ASSUMED_MEMORY_BYTES);
    limits.into_iter().flatten().fold(physical_bytes, u64::min)
}

/// The bytes of address space that are left under `ulimit -v`, or `None` if there is no such limit.
pub(crate) fn query_unused_address_space() -> Option<u64> {
    let limit: Option<u64> = cfg_select! {
        unix => rlimit::Resource::AS.get_soft().ok().filter(|&limit| limit != rlimit::INFINITY),
        _ => None,
    };
    Some(limit?.saturating_sub(read_kibibytes("/proc/self/status", "VmSize:").unwrap_or(0)))
}

/// Like [`read_number`], for a size in KiB. It returns bytes.
fn read_kibibytes(path: &str, key: &str) -> Option<u64> {
    Some(read_number(path, key)? << 10)
}

/// The number that follows `key` in the file at `path`.
fn read_number(path: &str, key: &str) -> Option<u64> {
    fs::read_to_string(path).ok()?.split_once(key)?.1.split_whitespace().next()?.parse().ok()
}
