//! The limits that keep untrusted input from exhausting the host.
//!
//! They apply to graph text, formulas, modules and frame sizes. Invariants: every limit is inclusive, and input that
//! exceeds one produces an [`Error`](crate::Error) instead of truncated output.

/// The maximum width and height of a frame, in pixels.
pub const FRAME_SIDE: u32 = 16_384;
/// The maximum number of bytes in a graph or formula.
pub const TEXT_BYTES: usize = 1 << 20;
/// The maximum nesting depth of parentheses and calls in a formula.
pub const NESTING: usize = 2_000;
/// The maximum nesting depth of `while`, `taylor` and `root`.
pub const LOOP_NESTING: usize = 12;
/// The maximum number of operations in a formula, with its functions inlined.
pub const FORMULA_OPERATIONS: usize = 200_000;
/// The maximum number of operations in code that cannot be split into several kernels, such as one loop, with
/// functions such as `sin` inlined.
pub const KERNEL_OPERATIONS: usize = 16_000;
/// The maximum total of such operations in the distinct kernels of a graph.
pub const GRAPH_OPERATIONS: usize = 200_000;
/// The maximum number of iterations of a loop per sample, including those of nested loops.
pub const LOOP_TURNS: u32 = 1 << 20;
/// The maximum radius of `window`, in samples.
pub const WINDOW_RADIUS: i32 = 127;
/// The maximum number of times that `boxblur` blurs a plane.
pub const BLUR_POWER: i32 = 100;
/// The maximum number of filters in a graph.
pub const FILTERS: usize = 1_000;
/// The maximum number of files and modules that a formula imports, directly or transitively.
pub const IMPORTS: usize = 128;
/// The maximum number of bytes in a module file, or in the SPIR-V that one is compiled from.
pub const MODULE_BYTES: usize = 4 << 20;
/// The maximum nesting depth of blocks and calls in a module.
pub const MODULE_NESTING: usize = 64;
/// The maximum number of instructions that all loops on the host execute for one frame.
pub const HOST_LOOP_STEPS: usize = 1 << 29;
