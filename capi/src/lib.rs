//! libpixjit, the C API. `include/pixjit.h` is generated from these files and is the reference manual.
//!
//! Input: graph text or a bundle, stream descriptions, and frames in host memory or on a Vulkan device.
//!
//! Output: filtered frames, a `pixjit_status` from each call that can fail, and a `pixjit_error` with the details.
//!
//! Invariants:
//! - No panic crosses into C: `error::guard_call` converts it to `PIXJIT_ERROR_INTERNAL`.
//! - A null pointer is an error or a documented default, and is never dereferenced.
//! - Results are written only on success.
//! - A struct that the caller allocates starts with its size and only gains fields at the end, so programs built
//!   against an older header keep working.

#![allow(non_camel_case_types, reason = "the names are those that C sees")]
#![allow(clippy::missing_safety_doc, reason = "the header states the rules for pointers once")]

mod ffi;

// In the order of the header.
pub mod error;

pub mod context;

pub mod stream;

#[cfg(feature = "compiler")]
pub mod parse;

pub mod bundle;

pub mod graph;

pub mod cancel;

pub mod frame;

pub mod crop;

pub mod memory;

#[cfg(feature = "vulkan")]
pub mod vulkan;

#[cfg(feature = "compiler")]
pub mod library;

#[cfg(feature = "compiler")]
pub mod builder;
