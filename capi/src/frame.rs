//! Frames.

use std::ptr;

use pixjit::{Frame, Rational, Residence, Result, Stream};

use crate::context::pixjit_context;
use crate::error::{guard_call, guard_call_with_status, pixjit_error, pixjit_status};
use crate::ffi::{self, export_new, free_object, require_non_null};
use crate::stream::{pixjit_planes, pixjit_stream};

/// Samples in memory that the device can access, with a timestamp. The device may still be processing a frame: a
/// call that accesses its samples waits for the last work on its memory, and not for later work.
pub struct pixjit_frame(pub(crate) Frame);

/// Converts a timestamp from C, where `PIXJIT_NO_PTS` is none.
pub(crate) fn to_optional_pts(pts: i64) -> Option<i64> {
    Some(pts).filter(|&pts| pts != i64::MIN)
}

/// Allocates a frame of the stream's format, size and colour from the context's pool. It is in host memory that the
/// device reads in place, so decoding into `pixjit_frame_map_write`'s planes costs no copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_new(
    context: Option<&pixjit_context>,
    stream: *const pixjit_stream,
    frame: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rules for structs and strings hold.
        let picture = unsafe { pixjit_stream::read_picture(stream) }?;
        let context = &require_non_null(context, "context")?.context;
        export_new(frame, "frame", || Frame::new(context, picture, Residence::Host).map(pixjit_frame))
    })
}

/// Releases a frame, without waiting for its work. A graph that still needs its samples retains them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_free(frame: Option<&mut *mut pixjit_frame>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(frame) }
}

/// Sets the format, size, pixel aspect and colour tags of `stream` to the frame's. Its frame rate and time base are
/// not changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_describe(
    frame: Option<&pixjit_frame>,
    stream: *mut pixjit_stream,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let picture = require_non_null(frame, "frame")?.0.picture();
        // SAFETY: the header's rule for structs holds.
        let pixjit_stream { frame_rate, time_base, .. } = unsafe { ffi::read_struct(stream, "stream") }?;
        let description = pixjit_stream { frame_rate, time_base, ..Stream::new(picture, Rational::new(1, 1)).into() };
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(stream, "stream", description) }
    })
}

/// A received frame's timestamp, in its output's time base, which a crop of it keeps; otherwise `PIXJIT_NO_PTS`.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_frame_pts(frame: Option<&pixjit_frame>) -> i64 {
    frame.and_then(|frame| frame.0.pts).unwrap_or(i64::MIN)
}

/// Sets the frame's index in its stream, which formulas read as N, for a host that starts mid-stream. By default
/// the index is that of the previous frame plus one.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_frame_set_index(
    frame: Option<&mut pixjit_frame>,
    index: u64,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || require_non_null(frame, "frame").map(|frame| frame.0.index = Some(index)))
}

/// Points `planes` at a host frame's samples, for reading only, until the frame is freed or written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_map(
    frame: Option<&pixjit_frame>,
    planes: *mut pixjit_planes,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let frame = &require_non_null(frame, "frame")?.0;
        let data = collect_plane_addresses(frame.picture(), |plane| Ok(frame.plane(plane)?.as_ptr().cast_mut()))?;
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(planes, "planes", describe_planes(frame, data)) }
    })
}

/// Points `planes` at a host frame's samples, for writing, until the frame is sent or freed. Samples that a
/// graph still needs are copied first, so it is fastest to allocate a new frame for each picture.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_map_write(
    frame: Option<&mut pixjit_frame>,
    planes: *mut pixjit_planes,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let frame = &mut require_non_null(frame, "frame")?.0;
        let data = collect_plane_addresses(frame.picture(), |plane| Ok(frame.plane_mut(plane)?.as_mut_ptr()))?;
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(planes, "planes", describe_planes(frame, data)) }
    })
}

/// Copies your planes into a host frame, on several threads if they are large.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_write(
    frame: Option<&mut pixjit_frame>,
    planes: *const pixjit_planes,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for structs holds, and the planes are the caller's own.
    guard_call(error, || unsafe {
        ffi::read_struct(planes, "planes")?.copy_to(&mut require_non_null(frame, "frame")?.0)
    })
}

/// Copies a frame, from the host or the device, into your planes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_read(
    frame: Option<&pixjit_frame>,
    planes: *const pixjit_planes,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let frame = require_non_null(frame, "frame")?.0.to(Residence::Host)?;
        // SAFETY: the header's rule for structs holds, and the planes are the caller's own.
        unsafe { ffi::read_struct(planes, "planes")?.copy_from(&frame) }
    })
}

/// Returns `PIXJIT_OK` if the device has finished with the frame, and `PIXJIT_AGAIN` if not.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_frame_poll(
    frame: Option<&pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    let to_status = |ready| if ready { pixjit_status::PIXJIT_OK } else { pixjit_status::PIXJIT_AGAIN };
    guard_call_with_status(error, || require_non_null(frame, "frame")?.0.is_ready().map(to_status))
}

/// Waits until the device has finished with the frame.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_frame_wait(
    frame: Option<&pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || require_non_null(frame, "frame")?.0.wait())
}

fn collect_plane_addresses(
    picture: pixjit::Picture,
    mut get_address: impl FnMut(usize) -> Result<*mut u8>,
) -> Result<[*mut u8; 4]> {
    let mut data = [ptr::null_mut(); 4];
    for (plane, data) in data.iter_mut().enumerate().take(picture.format.planes()) {
        *data = get_address(plane)?;
    }
    Ok(data)
}

fn describe_planes(frame: &Frame, data: [*mut u8; 4]) -> pixjit_planes {
    let picture = frame.picture();
    let stride = std::array::from_fn(|plane| frame.stride(plane) as isize);
    pixjit_planes { size: 0, width: picture.width, height: picture.height, data, stride }
}
