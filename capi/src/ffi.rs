//! Converts C strings, arrays, structs and handles. Pointers to single objects arrive as `Option<&T>` instead.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr, slice};

use pixjit::{Error, ErrorKind, Result};

/// No struct will grow to this many bytes, so a larger `size` is uninitialised.
const MAX_STRUCT_SIZE: usize = 4096;

pub fn usage_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

pub fn require_non_null<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| usage_error(format!("`{name}` is null")))
}

pub fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `text` is null or a C string that outlives `'a`.
pub unsafe fn read_optional_str<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: it is not null here, and the caller guarantees the rest.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(CStr::to_str).transpose().map_err(|_| usage_error(format!("`{name}` is not UTF-8")))
}

/// # Safety
/// As for [`read_optional_str`].
pub unsafe fn read_str<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller meets the same requirements.
    require_non_null(unsafe { read_optional_str(text, name) }?, name)
}

/// # Safety
/// `first` is null or points at `count` values that outlive `'a`.
pub unsafe fn read_slice<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: it is not null here, and the caller guarantees the rest.
    require_non_null((!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, count) }), name)
}

/// Creates an object and transfers its ownership to C through `result`.
pub fn export_new<T>(result: Option<&mut *mut T>, name: &str, create: impl FnOnce() -> Result<T>) -> Result<()> {
    let result = require_non_null(result, name)?;
    *result = Box::into_raw(Box::new(create()?));
    Ok(())
}

/// Takes back the ownership of an object from C, and sets its handle to null.
///
/// # Safety
/// The handle is null or came from [`export_new`], and nothing else uses it.
pub unsafe fn take_object<T>(handle: Option<&mut *mut T>) -> Option<Box<T>> {
    let object = mem::replace(handle?, ptr::null_mut());
    // SAFETY: it came from Box::into_raw, and C no longer uses it.
    (!object.is_null()).then(|| unsafe { Box::from_raw(object) })
}

/// # Safety
/// As for [`take_object`].
pub unsafe fn free_object<T>(handle: Option<&mut *mut T>) {
    // SAFETY: the caller meets the same requirements.
    let object = unsafe { take_object(handle) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(object)));
}

/// A public struct, which callers built against other versions pass with other sizes.
///
/// # Safety
/// It is `repr(C)`, starts with its size as a `usize`, and is valid when zeroed.
pub unsafe trait SizedStruct: Copy {
    /// The size of its first version. A struct that gains a field overrides this.
    const MIN_SIZE: usize = size_of::<Self>();
}

/// # Safety
/// `source` is null or points at a struct that is as long as its `size` says.
unsafe fn read_size<T: SizedStruct>(source: *const T, name: &str) -> Result<usize> {
    // SAFETY: a SizedStruct starts with a usize.
    let size = *require_non_null(unsafe { source.cast::<usize>().as_ref() }, name)?;
    if (T::MIN_SIZE..MAX_STRUCT_SIZE).contains(&size) && size.is_multiple_of(align_of::<T>()) {
        return Ok(size);
    }
    Err(usage_error(format!("the `size` of `{name}` is {size}; set it to the struct's sizeof")))
}

/// Copies the caller's struct, with zero in the fields that its version lacks.
///
/// # Safety
/// As for [`read_size`].
pub unsafe fn read_struct<T: SizedStruct>(source: *const T, name: &str) -> Result<T> {
    // SAFETY: the caller guarantees `size` bytes, no more than fit are copied, and zero is valid for the rest.
    unsafe {
        let size = read_size(source, name)?;
        let common_size = size.min(size_of::<T>());
        if slice::from_raw_parts(source.cast::<u8>().add(common_size), size - common_size).iter().any(|&byte| byte != 0)
        {
            return Err(usage_error(format!("`{name}` sets a field that this version of pixjit lacks")));
        }
        let mut value: T = mem::zeroed();
        ptr::copy_nonoverlapping(source.cast::<u8>(), (&raw mut value).cast(), common_size);
        Ok(value)
    }
}

/// # Safety
/// `first` points at `count` structs, each as for [`read_size`].
pub unsafe fn read_struct_array<T: SizedStruct>(first: *const T, count: usize, name: &str) -> Result<Vec<T>> {
    // SAFETY: the first struct's size is the array's stride, and the caller guarantees `count` of them.
    (0..count).map(|index| unsafe { read_struct(first.byte_add(index * read_size(first, name)?), name) }).collect()
}

/// Writes the fields that both versions of the struct have, and preserves the caller's `size`.
///
/// # Safety
/// As for [`read_size`], and the struct is writable.
pub unsafe fn write_struct<T: SizedStruct>(destination: *mut T, name: &str, value: T) -> Result<()> {
    // SAFETY: the caller guarantees `size` bytes, and no more than that are written.
    unsafe {
        let size = read_size(destination, name)?;
        ptr::copy_nonoverlapping((&raw const value).cast::<u8>(), destination.cast(), size.min(size_of::<T>()));
        destination.cast::<usize>().write(size);
    }
    Ok(())
}
