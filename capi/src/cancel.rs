//! Cancelling a graph's frames from another thread.

use pixjit::CancelHandle;

use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{export_new, free_object};
use crate::graph::{pixjit_graph, require_configured};

/// Cancels a graph's frames, while another thread has the graph. It may outlive the graph.
pub struct pixjit_cancel_handle(CancelHandle);

/// Creates a handle for a configured graph.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_cancel_handle_new(
    graph: Option<&mut pixjit_graph>,
    handle: Option<&mut *mut pixjit_cancel_handle>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        export_new(handle, "handle", || Ok(pixjit_cancel_handle(require_configured(graph)?.cancel_handle())))
    })
}

/// Stops the frame that the graph is computing or, if there is none, the next one, without waiting. The call that
/// computes it returns `PIXJIT_ERROR_CANCELLED`, and the graph continues with the frame after it. `handle` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_cancel_handle_cancel(handle: Option<&pixjit_cancel_handle>) {
    handle.into_iter().for_each(|handle| handle.0.cancel());
}

/// Withdraws a cancellation that has not stopped a frame yet. `handle` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_cancel_handle_reset(handle: Option<&pixjit_cancel_handle>) {
    handle.into_iter().for_each(|handle| handle.0.reset());
}

/// Frees a handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_cancel_handle_free(handle: Option<&mut *mut pixjit_cancel_handle>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(handle) }
}
