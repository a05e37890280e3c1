//! The CPU back end: runs a plan as vector code on the host's cores.
//!
//! - Input: a [`Plan`](crate::Plan), and frames in host memory at any stride and alignment.
//! - Output: the same samples as any other back end. A frame is complete when its runner returns.
//! - Invariants: nothing here knows a filter. Whatever a plan computes, every load and store stays inside its buffer.
//!
//! ```text
//! passes ─► row functions ─► kernels ─┬─► strip interpreter
//! (tiles)   (addresses)      (arrays) └─► jit: machine code
//! ```
//!
//! A pass divides its plane into tiles, which threads share. It computes a tile by calling row functions. A row
//! function resolves rows, strides and edges, so that its kernel is a plain function from arrays to arrays.

mod backend;
mod jit;
mod kernel;
mod lowering;
mod memory;
mod passes;
mod program;
mod row;
mod runner;
#[cfg(feature = "compiler")]
mod shader;

pub(crate) use backend::CpuBackend;
