//! Frames in memory that the caller registers once.

use std::ffi::c_void;
use std::sync::Arc;

use pixjit::{Owner, Registration};

use crate::context::pixjit_context;
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{self, export_new, free_object, require_non_null, usage_error};
use crate::frame::pixjit_frame;
use crate::stream::{pixjit_planes, pixjit_stream};

/// Your own host memory, registered so that the device can access it.
pub struct pixjit_memory(Registration);

/// A callback that runs once, on any thread, when pixjit has finished with a frame's memory. It is called during a
/// later call on the context or its objects, or immediately if the frame cannot be created. It may be NULL, and must not call
/// pixjit.
pub type pixjit_release = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// Calls `release` when it is dropped.
struct ReleaseGuard {
    release: unsafe extern "C" fn(*mut c_void),
    user_address: usize,
}

impl Drop for ReleaseGuard {
    fn drop(&mut self) {
        // SAFETY: the header requires the callback to accept its user pointer once, on any thread.
        unsafe { (self.release)(std::ptr::with_exposed_provenance_mut(self.user_address)) }
    }
}

pub(crate) fn make_owner(release: pixjit_release, user: *mut c_void) -> Option<Owner> {
    release.map(|release| -> Owner { Arc::new(ReleaseGuard { release, user_address: user.expose_provenance() }) })
}

/// Lets the device access the `length` readable and writable bytes at `start`, which must outlive `memory`. On
/// "cpu" this costs nothing. On Vulkan it takes about as long as copying them, so register a buffer once and use it
/// for many frames. A device that cannot import host memory returns `PIXJIT_ERROR_UNSUPPORTED`; use
/// `pixjit_frame_write` and `pixjit_frame_read` there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_memory_register(
    context: Option<&pixjit_context>,
    start: *mut c_void,
    length: usize,
    memory: Option<&mut *mut pixjit_memory>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let context = &require_non_null(context, "context")?.context;
        // SAFETY: the caller keeps the memory alive, as the header asks.
        export_new(memory, "memory", || unsafe { context.register(start.cast(), length) }.map(pixjit_memory))
    })
}

/// Waits for the work in flight and ends a registration. First free its frames and the graphs that received them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_memory_free(memory: Option<&mut *mut pixjit_memory>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(memory) }
}

/// Creates a frame from planes inside the registered `memories`, with no copy. Send it, or provide it for an
/// output. Strides must be positive. "cpu" uses any rows in place; a Vulkan device does if they are aligned to 64
/// bytes, and copies others.
///
/// Do not write the planes until `release` is called. If the frame is provided for an output, do not read them
/// either until `pixjit_frame_wait` has returned on the received frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_wrap(
    memories: *const Option<&pixjit_memory>,
    memory_count: usize,
    stream: *const pixjit_stream,
    planes: *const pixjit_planes,
    release: pixjit_release,
    user: *mut c_void,
    frame: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    let owner = make_owner(release, user);
    // SAFETY: the header's rules for arrays, structs and strings hold, and those above for the planes.
    guard_call(error, || unsafe {
        let memories = ffi::read_slice(memories, memory_count, "memories")?;
        let picture = pixjit_stream::read_picture(stream)?;
        let planes = ffi::read_struct(planes, "planes")?;
        let locate_plane = |plane: usize| {
            let data = planes.data[plane];
            let stride = planes.stride[plane].try_into();
            let memory = memories.iter().flatten().find(|memory| memory.0.contains(data));
            let memory = memory.ok_or_else(|| usage_error(format!("`data[{plane}]` is in none of `memories`")))?;
            Ok((&memory.0, data, stride.map_err(|_| usage_error(format!("`stride[{plane}]` is negative")))?))
        };
        let planes = (0..planes.to_raw_planes(picture)?.len()).map(locate_plane).collect::<pixjit::Result<Vec<_>>>()?;
        export_new(frame, "frame", || Registration::frame(picture, &planes, owner).map(pixjit_frame))
    })
}
