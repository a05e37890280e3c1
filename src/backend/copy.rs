//! Copies planes within host memory, on several threads if they are large.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::{PlaneSize, Threads};

/// The bytes that a thread copies at a time.
const CHUNK_BYTES: usize = 256 << 10;
/// This many threads saturate the memory bus.
const MAX_THREADS: usize = 8;

/// Rows that are `stride` bytes apart.
pub(crate) struct Strided<T> {
    pub bytes: T,
    pub stride: usize,
}

impl Threads {
    /// Copies a plane that fits within both slices, in reverse row order if `is_flipped`.
    pub fn copy(&self, source: Strided<&[u8]>, destination: Strided<&mut [u8]>, size: PlaneSize, is_flipped: bool) {
        let source = Strided { bytes: &raw const *source.bytes, stride: source.stride };
        let destination = Strided { bytes: &raw mut *destination.bytes, stride: destination.stride };
        // SAFETY: both slices are borrowed for the call.
        unsafe { self.copy_raw(source, destination, size, is_flipped) }
    }

    /// Like [`Self::copy`], but the bytes between rows are not borrowed.
    ///
    /// # Safety
    ///
    /// The source's rows must be readable, and the destination's writable and not accessed by anything else.
    pub unsafe fn copy_raw(
        &self,
        source: Strided<*const [u8]>,
        destination: Strided<*mut [u8]>,
        (row_bytes, row_count): PlaneSize,
        is_flipped: bool,
    ) {
        let strides = [source.stride, destination.stride];
        let lengths = strides.map(|stride| stride * (row_count - 1) + row_bytes);
        assert!(lengths[0] <= source.bytes.len() && lengths[1] <= destination.bytes.len() && strides[1] >= row_bytes);
        // Atomic pointers can be shared between threads.
        let starts = [source.bytes.cast_mut(), destination.bytes].map(|bytes| AtomicPtr::new(bytes.cast::<u8>()));
        let chunk_rows = CHUNK_BYTES.div_ceil(row_bytes);
        let next_row = AtomicUsize::new(0);
        self.run((row_count / chunk_rows).clamp(1, self.count().min(MAX_THREADS)), &|_| {
            let [from, to] = starts.each_ref().map(|start| start.load(Relaxed));
            while let first_row = next_row.fetch_add(chunk_rows, Relaxed)
                && first_row < row_count
            {
                for y in first_row..row_count.min(first_row + chunk_rows) {
                    let source_y = if is_flipped { row_count - 1 - y } else { y };
                    // SAFETY: both planes have these rows, and only this thread writes row `y`.
                    unsafe { to.add(y * strides[1]).copy_from(from.add(source_y * strides[0]), row_bytes) };
                }
            }
        });
    }
}
