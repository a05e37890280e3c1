//! Host memory: the pool of planes, and each thread's scratch space.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::{MmapMut, MmapRaw};

use crate::backend::{Allocation, Lease, PlaneSize, PlaneView};
use crate::lock::lock;
use crate::{Error, ErrorKind, Result};

/// The size of a cache line, and of the widest vector.
pub(super) const ALIGNMENT: usize = 64;
/// The bytes that follow each pooled plane, so that a table of bytes can be loaded whole.
pub(super) const PADDING_BYTES: usize = 256;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Aligned bytes that grow on demand.
#[derive(Default)]
pub(super) struct Scratch(Vec<u64>);

impl Scratch {
    fn offset(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % ALIGNMENT
    }

    /// Returns `length` bytes. Growing discards the contents.
    #[inline]
    pub fn reserve(&mut self, length: usize) -> &mut [u8] {
        if 8 * self.0.len() < length + ALIGNMENT {
            self.0 = vec![0; (length + ALIGNMENT).div_ceil(8)];
        }
        let offset = self.offset();
        &mut cast_slice_mut(&mut self.0)[offset..offset + length]
    }

    /// At least the bytes that were reserved.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        cast_slice(&self.0).get(self.offset()..).unwrap_or_default()
    }
}

/// Recycles the memory of planes.
#[derive(Default)]
pub(super) struct Pool {
    /// From the least recently used.
    unused: Mutex<Vec<Arc<Block>>>,
    max_unused_bytes: usize,
    pub allocation_count: AtomicU64,
    /// The size of all blocks, used or not.
    pub total_bytes: AtomicUsize,
}

struct Block {
    pages: MmapRaw,
    /// The offset of the block in the pages.
    offset: usize,
    size: usize,
    lease_count: AtomicUsize,
    pool: Weak<Pool>,
}

impl Pool {
    pub fn new(max_unused_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_unused_bytes, ..Self::default() })
    }

    /// Returns a plane with unspecified contents.
    pub fn allocate_plane(self: &Arc<Self>, stride: usize, size: PlaneSize) -> Result<PlaneView> {
        let bytes = stride * size.1 + PADDING_BYTES;
        let recycled = {
            let mut unused = lock(&self.unused);
            unused.iter().rposition(|block| block.size == bytes).map(|index| unused.remove(index))
        };
        PlaneView::new(Lease::new(recycled.map_or_else(|| self.allocate_block(bytes), Ok)?), 0, stride, size)
    }

    fn allocate_block(self: &Arc<Self>, size: usize) -> Result<Arc<Block>> {
        // Huge pages save most of the page faults and address translations of a large plane.
        let alignment = if size >= HUGE_PAGE_BYTES * 3 / 4 { HUGE_PAGE_BYTES } else { ALIGNMENT };
        // Planes that start at the same offset in a page would compete for cache sets.
        let skew = self.allocation_count.fetch_add(1, Relaxed) as usize * 17 % 64 * ALIGNMENT;
        let length = (skew + size).next_multiple_of(alignment) + alignment;
        let pages = MmapRaw::from(MmapMut::map_anon(length).map_err(|error| {
            Error::new(ErrorKind::Memory, format!("cannot allocate {size} bytes of host memory: {error}"))
        })?);
        #[cfg(target_os = "linux")]
        if alignment == HUGE_PAGE_BYTES {
            _ = pages.advise(memmap2::Advice::HugePage);
        }
        let offset = pages.as_ptr().addr().wrapping_neg() % alignment + skew;
        self.total_bytes.fetch_add(size, Relaxed);
        Ok(Arc::new(Block { pages, offset, size, lease_count: 0.into(), pool: Arc::downgrade(self) }))
    }
}

// SAFETY: the address has `size` bytes after it until the block is dropped, and no work outlives the call that starts it.
unsafe impl Allocation for Block {
    fn size(&self) -> usize {
        self.size
    }

    fn host_address(&self) -> *mut u8 {
        self.pages.as_mut_ptr().wrapping_add(self.offset)
    }

    fn is_external(&self) -> bool {
        false
    }

    fn lease_count(&self) -> &AtomicUsize {
        &self.lease_count
    }

    fn recycle(self: Arc<Self>) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut unused = lock(&pool.unused);
        unused.push(self);
        let mut unused_bytes: usize = unused.iter().map(|block| block.size).sum();
        while unused_bytes > pool.max_unused_bytes {
            unused_bytes -= unused.remove(0).size;
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.total_bytes.fetch_sub(self.size, Relaxed);
        }
    }
}
