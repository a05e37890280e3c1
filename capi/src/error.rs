//! Statuses and errors.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pixjit::{Error, ErrorKind, Result};

use self::pixjit_status::*;
use crate::ffi::{free_object, read_str, to_c_string, usage_error};

/// The result code of a call. Failures are negative.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum pixjit_status {
    /// Success.
    PIXJIT_OK = 0,
    /// The output has no frame yet: send a frame to an input, or flush it.
    PIXJIT_AGAIN = 1,
    /// An output has no more frames.
    PIXJIT_END = 2,
    /// A graph, option or formula is invalid.
    PIXJIT_ERROR_TEXT = -1,
    /// The input exceeds a documented limit, or a memory or time budget.
    PIXJIT_ERROR_LIMIT = -2,
    /// A formula failed at run time, such as a loop that exceeded its iteration limit.
    PIXJIT_ERROR_FORMULA = -3,
    /// The call had an invalid argument or was out of order.
    PIXJIT_ERROR_USAGE = -4,
    /// The device, or this build of the library, does not support the operation.
    PIXJIT_ERROR_UNSUPPORTED = -5,
    /// There is no Vulkan device, or it failed.
    PIXJIT_ERROR_DEVICE = -6,
    /// Host or device memory ran out.
    PIXJIT_ERROR_MEMORY = -7,
    /// A file is unreadable, corrupt or of an unknown version.
    PIXJIT_ERROR_FILE = -8,
    /// A bug in pixjit. Free the objects that were passed to the call.
    PIXJIT_ERROR_INTERNAL = -9,
    /// `pixjit_cancel_handle_cancel` stopped the frame.
    PIXJIT_ERROR_CANCELLED = -10,
}

const STATUSES: [(ErrorKind, pixjit_status); 10] = [
    (ErrorKind::Text, PIXJIT_ERROR_TEXT),
    (ErrorKind::Limit, PIXJIT_ERROR_LIMIT),
    (ErrorKind::Formula, PIXJIT_ERROR_FORMULA),
    (ErrorKind::Usage, PIXJIT_ERROR_USAGE),
    (ErrorKind::Unsupported, PIXJIT_ERROR_UNSUPPORTED),
    (ErrorKind::Device, PIXJIT_ERROR_DEVICE),
    (ErrorKind::Memory, PIXJIT_ERROR_MEMORY),
    (ErrorKind::File, PIXJIT_ERROR_FILE),
    (ErrorKind::Internal, PIXJIT_ERROR_INTERNAL),
    (ErrorKind::Cancelled, PIXJIT_ERROR_CANCELLED),
];

/// A failure. The library allocates it, so it has no `size`; read it and call `pixjit_error_free`.
#[repr(C)]
pub struct pixjit_error {
    /// The status that the call returned.
    pub code: pixjit_status,
    /// The cause, in one line.
    pub message: *const c_char,
    /// How to fix it, or an empty string.
    pub help: *const c_char,
    /// The byte offset at which the error's span starts in the text that you passed, or -1.
    pub start: isize,
    /// The byte offset just after the span, or -1.
    pub end: isize,
}

/// What C sees as a `pixjit_error`, with the strings that it points at.
#[repr(C)]
struct OwnedError {
    public: pixjit_error,
    strings: [CString; 2],
}

/// Frees an error and its strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_error_free(error: *mut *mut pixjit_error) {
    // SAFETY: every pixjit_error is the first field of an OwnedError that `guard_call` boxed.
    unsafe { free_object(error.cast::<*mut OwnedError>().as_mut()) }
}

/// Fails with `code`, one of `PIXJIT_ERROR_*`, and a copy of `message`. With it a wrapper around this API, such as
/// pixjit_avframe.h, reports its own failures as pixjit does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_error_set(
    code: i32,
    message: *const c_char,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let entry = STATUSES.iter().find(|&&(_, status)| status as i32 == code);
        let &(kind, _) =
            entry.ok_or_else(|| usage_error(format!("`code` is {code}, expected one of PIXJIT_ERROR_*")))?;
        // SAFETY: the header's rule for strings holds.
        Err(Error::new(kind, unsafe { read_str(message, "message") }?))
    })
}

/// Runs the body of a call whose only success status is `PIXJIT_OK`.
pub(crate) fn guard_call(error: Option<&mut *mut pixjit_error>, body: impl FnOnce() -> Result<()>) -> pixjit_status {
    guard_call_with_status(error, || body().map(|()| pixjit_status::PIXJIT_OK))
}

/// Runs the body of a call, and converts its error or panic to a status.
pub(crate) fn guard_call_with_status(
    details: Option<&mut *mut pixjit_error>,
    body: impl FnOnce() -> Result<pixjit_status>,
) -> pixjit_status {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(status)) => return status,
        Ok(Err(error)) => error,
        Err(panic) => {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Error::new(ErrorKind::Internal, format!("internal error in pixjit: {}", cause.unwrap_or("a panic")))
        }
    };
    let code = STATUSES.iter().find(|(kind, _)| *kind == error.kind()).map_or(PIXJIT_ERROR_INTERNAL, |&(_, code)| code);
    if let Some(details) = details.filter(|details| details.is_null()) {
        let strings = [error.message(), error.help().unwrap_or("")].map(to_c_string);
        let (start, end) = error.span().map_or((-1, -1), |span| (span.start as isize, span.end as isize));
        let public = pixjit_error { code, message: strings[0].as_ptr(), help: strings[1].as_ptr(), start, end };
        *details = Box::into_raw(Box::new(OwnedError { public, strings })).cast();
    }
    code
}
