//! Frames in application memory that is registered once.

use std::ops::Range;

use crate::backend::{ImportedMemory, PlaneView};
use crate::error::usage_error;
use crate::{Context, Frame, Owner, Picture, Residence, Result};

/// Application memory imported into the device. Dropping it waits for the work in flight.
pub struct Registration {
    memory: Box<dyn ImportedMemory>,
    /// The registered address range.
    range: Range<usize>,
    context: Context,
}

impl Context {
    /// Imports `length` bytes of application memory at `start`, so that frames stored there need no CPU copy. On `cpu`
    /// this costs nothing. On Vulkan it is slow: register a buffer once and use it for many frames.
    ///
    /// If the device cannot import the memory, the error is [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported);
    /// use [`Frame::write_plane`] and [`Frame::read_plane`] instead.
    ///
    /// # Safety
    ///
    /// The memory must be readable and writable until the registration has been dropped, after all
    /// the frames created from it and the graphs that were given them.
    pub unsafe fn register(&self, start: *mut u8, length: usize) -> Result<Registration> {
        let end = start.addr().checked_add(length);
        let end =
            end.filter(|_| !start.is_null() && (1..isize::MAX as usize / 2).contains(&length)).ok_or_else(|| {
                usage_error(format!(
                    "cannot register {length} bytes at {start:p}: the range is null, empty or too long"
                ))
            })?;
        // SAFETY: the caller guarantees the memory.
        let memory =
            unsafe { self.0.backend.clone().import_memory(std::ptr::slice_from_raw_parts_mut(start, length)) }?;
        Ok(Registration { memory, range: start.addr()..end, context: self.clone() })
    }
}

impl Registration {
    /// Whether `address` is within the registered range.
    pub fn contains(&self, address: *const u8) -> bool {
        self.range.contains(&address.addr())
    }

    /// Creates a host frame in registered memory. Each plane is given as its registration, the address of its first
    /// row and its stride. Send the frame to a graph, or [provide](crate::Graph::provide) it for an output.
    ///
    /// `cpu` accesses rows in place at any alignment. A Vulkan device does if they are aligned to 16 bytes and to
    /// `minStorageBufferOffsetAlignment`, and otherwise copies them. No byte outside the rows is ever written.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, the caller may write the rows only through the frame. From when it is
    /// provided for an output until [`Frame::wait`] returns on the received frame, nothing else may
    /// read them either, clones of the frame included.
    pub unsafe fn frame(picture: Picture, planes: &[(&Self, *mut u8, usize)], owner: Option<Owner>) -> Result<Frame> {
        let context = &planes.first().ok_or_else(|| usage_error("a frame needs at least one plane"))?.0.context;
        Frame::from_planes(context, picture, Residence::Host, planes.len(), |plane, size| {
            let (registration, first_row, stride) = planes[plane];
            if !registration.context.ptr_eq(context) || !registration.contains(first_row) {
                return Err(usage_error("a plane is outside the memory registered with its context"));
            }
            let lease = registration.memory.create_lease(owner.clone());
            let offset = first_row.addr() - lease.allocation().host_address().addr();
            PlaneView::new(lease, offset, stride, size)
        })
    }
}
