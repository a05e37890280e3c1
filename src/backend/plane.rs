//! Views of the planes in a back end's memory.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::Backend;
use crate::error::usage_error;
use crate::{Error, ErrorKind, Result};

/// Where a frame's samples are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Residence {
    /// In host memory that the device can access. The caller can read and write them.
    #[default]
    Host,
    /// In the device's own memory, where kernels are fastest.
    Device,
}

/// How the host accesses a plane.
#[derive(Clone, Copy)]
pub(crate) enum HostAccess {
    Read,
    Write,
}

/// The bytes per row, without padding, and the row count.
pub(crate) type PlaneSize = (usize, usize);

/// A block of a back end's memory.
///
/// # Safety
///
/// Unless it is null, [`Self::host_address`] must point to [`Self::size`] bytes that stay valid as long as `self`. The
/// back end's [`Backend::wait_for`] must wait for every conflicting access by the device.
pub(crate) unsafe trait Allocation: Any + Send + Sync {
    fn size(&self) -> usize;

    /// The address of the first byte, or null if the host cannot access it.
    fn host_address(&self) -> *mut u8;

    /// Whether the application owns the memory.
    fn is_external(&self) -> bool;

    /// The counter that [`Lease`] maintains. It starts at 0.
    fn lease_count(&self) -> &AtomicUsize;

    /// Called when the last lease has been dropped, possibly while the device still uses the memory.
    fn recycle(self: Arc<Self>);
}

/// A counted reference to the contents of an allocation.
pub(crate) struct Lease(Arc<dyn Allocation>);

impl Lease {
    pub fn new(allocation: Arc<dyn Allocation>) -> Self {
        allocation.lease_count().fetch_add(1, Relaxed);
        Self(allocation)
    }

    /// A reference that keeps the memory alive but does not prevent its reuse.
    pub fn allocation(&self) -> &Arc<dyn Allocation> {
        &self.0
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.0.lease_count().fetch_sub(1, AcqRel) == 1 {
            self.0.clone().recycle();
        }
    }
}

/// A strided view of one plane. Clones share the memory.
#[derive(Clone)]
pub(crate) struct PlaneView {
    lease: Lease,
    offset: usize,
    stride: usize,
    row_bytes: usize,
    row_count: usize,
}

impl PlaneView {
    /// Creates a view at byte `offset`. Fails if the rows overlap or exceed the allocation.
    pub fn new(lease: Lease, offset: usize, stride: usize, (row_bytes, row_count): PlaneSize) -> Result<Self> {
        let size = lease.0.size();
        let end = || stride.checked_mul(row_count.checked_sub(1)?)?.checked_add(row_bytes)?.checked_add(offset);
        if stride < row_bytes {
            return Err(usage_error(format!("a stride of {stride} is less than a row's {row_bytes} bytes")));
        }
        if end().is_none_or(|end| end > size) {
            let message =
                format!("{row_count} rows with a stride of {stride} do not fit in {size} bytes at offset {offset}");
            return Err(usage_error(message));
        }
        Ok(Self { lease, offset, stride, row_bytes, row_count })
    }

    /// Returns a view with the same start and stride, and another size.
    pub fn resized(&self, size: PlaneSize) -> Result<Self> {
        self.reshaped(self.stride, size)
    }

    /// Returns a view with the same start, and another stride and size.
    pub fn reshaped(&self, stride: usize, size: PlaneSize) -> Result<Self> {
        Self::new(self.lease.clone(), self.offset, stride, size)
    }

    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// The byte offset of the first row in the allocation.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn size(&self) -> PlaneSize {
        (self.row_bytes, self.row_count)
    }

    /// The byte count from the first row to the end of the allocation.
    pub fn capacity(&self) -> usize {
        self.lease.0.size() - self.offset
    }

    /// The byte count from the first row to the end of the last, without the last row's padding.
    pub fn unpadded_len(&self) -> usize {
        self.stride * (self.row_count - 1) + self.row_bytes
    }

    /// The byte count of all rows with their padding, clamped to [`Self::capacity`].
    pub fn padded_len(&self) -> usize {
        self.stride.saturating_mul(self.row_count).min(self.capacity())
    }

    /// Whether the application owns the memory, in which case row padding must not be written.
    pub fn is_external(&self) -> bool {
        self.lease.0.is_external()
    }

    pub fn is_shared(&self) -> bool {
        self.lease.0.lease_count().load(Acquire) > 1
    }

    pub fn has_same_start(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.lease.0, &other.lease.0) && self.offset == other.offset
    }

    /// The bytes, without waiting for the device.
    pub fn host_slice(&self) -> Result<*mut [u8]> {
        let address = self.lease.0.host_address();
        if address.is_null() {
            return Err(Error::new(ErrorKind::Internal, "the host cannot access device-local memory"));
        }
        let length = if self.is_external() { self.unpadded_len() } else { self.padded_len() };
        Ok(std::ptr::slice_from_raw_parts_mut(address.wrapping_add(self.offset), length))
    }

    /// [`Self::host_slice`], extended to the end of the allocation unless the application owns that.
    pub fn host_slice_with_padding(&self) -> Result<*mut [u8]> {
        let bytes = self.host_slice()?;
        Ok(if self.is_external() { bytes } else { std::ptr::slice_from_raw_parts_mut(bytes.cast(), self.capacity()) })
    }

    /// Waits for the device's writes, then returns the bytes.
    pub fn read(&self, backend: &dyn Backend) -> Result<&[u8]> {
        backend.wait_for(self, HostAccess::Read)?;
        // SAFETY: the range is within the allocation, and nothing writes to a plane while it is borrowed.
        Ok(unsafe { &*self.host_slice()? })
    }

    /// Waits for the device's reads and writes, then returns the bytes. Fails if the plane is shared.
    pub fn write(&mut self, backend: &dyn Backend) -> Result<&mut [u8]> {
        if self.is_shared() {
            return Err(Error::new(ErrorKind::Internal, "cannot write to a shared plane"));
        }
        backend.wait_for(self, HostAccess::Write)?;
        // SAFETY: the range is within the allocation, and this is the only lease on it.
        Ok(unsafe { &mut *self.host_slice()? })
    }
}
