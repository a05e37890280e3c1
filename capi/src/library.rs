//! The sources from which a context's graphs import templates and functions.

use std::ffi::{c_char, c_void};
use std::{io, ptr};

use crate::context::pixjit_context;
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{read_slice, read_str, require_non_null, to_c_string};

/// Registers `contents` under `name`, replacing any earlier contents, for `template=name` and `import name;`. The
/// contents are a module file from `pixjit module`, SPIR-V, WGSL if `name` ends in ".wgsl", or else formula
/// functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_add_import(
    context: Option<&pixjit_context>,
    name: *const c_char,
    contents: *const u8,
    byte_count: usize,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rule for strings holds, and the caller guarantees that many bytes.
        let (name, contents) = unsafe { (read_str(name, "name")?, read_slice(contents, byte_count, "contents")?) };
        require_non_null(context, "context")?.context.library().add(name, contents)
    })
}

/// Lets graphs import the files in `directory` and its subdirectories. By default they can read no file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_add_folder(
    context: Option<&pixjit_context>,
    directory: *const c_char,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rule for strings holds.
        require_non_null(context, "context")?
            .context
            .library()
            .add_folder(unsafe { read_str(directory, "directory") }?);
        Ok(())
    })
}

/// Lets graphs import through a callback. `resolve` returns the contents of `name` and sets `*byte_count`, or
/// returns NULL if the name is unknown. The contents must stay valid until `resolve` is called again or the pixjit
/// call that needed them returns. It runs on the thread of that call, one call at a time, until the context and all
/// objects created from it are freed. It must not call pixjit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_add_resolver(
    context: Option<&pixjit_context>,
    resolve: Option<unsafe extern "C" fn(user: *mut c_void, name: *const c_char, byte_count: *mut usize) -> *const u8>,
    user: *mut c_void,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let resolve = require_non_null(resolve, "resolve")?;
        let user = user.expose_provenance();
        require_non_null(context, "context")?.context.library().add_resolver(move |name| {
            let mut byte_count = 0;
            // SAFETY: the header requires `user` to be valid for the context's lifetime, and the result to be readable.
            let contents = unsafe {
                let first =
                    resolve(ptr::with_exposed_provenance_mut(user), to_c_string(name).as_ptr(), &raw mut byte_count);
                (!first.is_null()).then(|| read_slice(first, byte_count, "contents"))
            };
            Ok(contents.transpose().map_err(io::Error::other)?.map(Vec::from))
        });
        Ok(())
    })
}
